//! Model-agnostic meta-learning (Finn et al. 2017): a prior that a few gradient steps adapt well.

use std::sync::Arc;

use quickpaw_envs::Error;

use crate::learner::{
    Adapted, Adapts, Agent, GradientAgent, InnerLoop, Learner, Method, MethodConfig, Solve,
};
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

/// A gradient step from the policies of `before`, on a batch of theirs.
pub(super) fn fine_tune(
    learner: &Learner,
    collector: &mut Collector,
    before: &Adapted,
) -> Result<Adapted, Error> {
    let agent = &learner.settings.agent;
    let samples = collector.collect(&before.actor, agent.inner_gae())?;
    // As in the paper, steps beyond those of training use half the rate.
    Ok(before.then(learner.adapt(&before.actor, &samples, agent.rate(before.steps, 0.5))))
}

impl InnerLoop for Maml {
    /// Algorithm 3.
    fn train(
        &mut self,
        learner: &Learner,
        prior: &[f64],
        collector: &mut Collector,
        solve: Solve,
    ) -> Result<Diagnostics, Error> {
        let agent = &learner.settings.agent;
        let steps = agent.inner_steps;
        let mut policies = vec![Arc::new(learner.policies(vec![prior.to_vec(); collector.tasks()]))];
        let mut batches = Vec::new();
        for done in 0..steps {
            batches.push(collector.collect(&policies[done].actor(), agent.inner_gae())?);
            policies.push(Arc::new(learner.step(&policies[done], &batches[done], agent.step.rate)));
        }
        let after = Round {
            policies: &policies[steps],
            samples: &learner.collect(collector, &policies[steps].actor())?,
        };
        let rounds =
            policies.iter().zip(&batches).map(|(policies, samples)| Round { policies, samples }).collect();
        Ok(solve(
            collector,
            &learner.problem(collector, Adaptation { rounds, ..Adaptation::default() }, after),
            after.samples,
        ))
    }

    fn start(&self, learner: &Learner, prior: &[f64], collector: &Collector, _episodes: usize) -> Actor {
        learner.actor(vec![prior.to_vec(); collector.tasks()])
    }

    fn step(
        &self,
        learner: &Learner,
        _prior: &[f64],
        collector: &mut Collector,
        before: &Adapted,
        _episodes: usize,
    ) -> Result<Adapted, Error> {
        fine_tune(learner, collector, before)
    }
}
