//! Model-agnostic meta-learning (Finn et al. 2017): a prior that a few gradient steps adapt well.

use std::sync::Arc;

use quickpaw_envs::Error;

use crate::acting::TaskPolicies;
use crate::data::Samples;
use crate::learner::{Adapts, Agent, GradientAgent, InnerLoop, Learner, Method, MethodConfig, Solve};
use crate::optim::{Adaptation, Diagnostics, Round};
use crate::rollout::{Actor, Collector};

pub(super) fn method() -> Method {
    Method::of_config("maml", |_, _| Ok(Arc::new(Maml)))
}

/// It has only the keys that all methods share.
pub(crate) struct Maml;

impl MethodConfig for Maml {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(GradientAgent::new(learner, Self))
    }

    fn adapts(&self) -> Adapts {
        Adapts::ByGradient
    }
}

/// The inner loop of Algorithm 3: each task's policy after 0, 1, … `steps` gradient steps from
/// `prior`. `keep` gets the batch that each step was taken on.
fn inner_loop(
    learner: &Learner,
    prior: &[f64],
    collector: &mut Collector,
    steps: usize,
    mut keep: impl FnMut(Vec<Samples>),
) -> Result<Vec<Arc<TaskPolicies>>, Error> {
    let agent = &learner.settings.agent;
    let mut policies = vec![Arc::new(learner.policies(vec![prior.to_vec(); collector.tasks()]))];
    for done in 0..steps {
        let samples = collector.collect(&policies[done].actor(), agent.inner_gae())?;
        // As in the paper, steps beyond those of training use half the rate.
        policies.push(Arc::new(learner.step(&policies[done], &samples, agent.rate(done, 0.5))));
        keep(samples);
    }
    Ok(policies)
}

impl InnerLoop for Maml {
    fn train(
        &mut self,
        learner: &Learner,
        prior: &[f64],
        collector: &mut Collector,
        solve: Solve,
    ) -> Result<Diagnostics, Error> {
        let steps = learner.settings.agent.inner_steps;
        let mut batches = Vec::new();
        let policies = inner_loop(learner, prior, collector, steps, |samples| batches.push(samples))?;
        let after = Round {
            policies: &policies[steps],
            samples: &learner.collect(collector, &policies[steps].actor())?,
        };
        let rounds =
            policies.iter().zip(&batches).map(|(policies, samples)| Round { policies, samples }).collect();
        Ok(solve(
            &learner.problem(collector, Adaptation { rounds, ..Adaptation::default() }, after),
            after.samples,
        ))
    }

    fn adapt(
        &self,
        learner: &Learner,
        prior: &[f64],
        collector: &mut Collector,
        steps: usize,
        _episodes: usize,
    ) -> Result<Vec<Actor>, Error> {
        Ok(inner_loop(learner, prior, collector, steps, drop)?.iter().map(TaskPolicies::actor).collect())
    }
}
