//! Model-agnostic meta-learning (Finn et al. 2017): a prior that a few gradient steps adapt well.

use std::sync::Arc;

use quickpaw_envs::Error;

use crate::acting::TaskPolicies;
use crate::data::Samples;
use crate::learner::{Agent, Learner, Method, Optimizer, Recipe, Shared};
use crate::optim::{Adaptation, Diagnostics, MetaProblem, Round};
use crate::rollout::{Actor, Collector};
use crate::tensors::{Loader, Saver, Tensors};

pub(super) fn method() -> Method {
    Method::of_recipe("maml", |_| Ok(MamlSettings))
}

/// MAML has only the keys that all methods share.
struct MamlSettings;

impl Recipe for MamlSettings {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(Maml::new(learner))
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        shared.inner_steps
    }

    fn adapts_by_gradient(&self) -> bool {
        true
    }
}

pub(crate) struct Maml {
    learner: Learner,
    /// The prior, θ.
    pub weights: Vec<f64>,
    optimizer: Optimizer,
}

/// The inner loop of Algorithm 3: each task's policy after 0, 1, … `steps` gradient steps from
/// `prior`. `keep` gets the batch that each step was taken on.
pub(super) fn inner_loop(
    learner: &Learner,
    prior: &[f64],
    collector: &mut Collector,
    steps: usize,
    mut keep: impl FnMut(Vec<Samples>),
) -> Result<Vec<Arc<TaskPolicies>>, Error> {
    let shared = &learner.settings.shared;
    let mut policies = vec![Arc::new(learner.policies(vec![prior.to_vec(); collector.tasks()]))];
    for done in 0..steps {
        let samples = collector.collect(&policies[done].actor(), shared.discount, shared.inner_gae_lambda)?;
        // As in the paper, steps beyond those of training use half the rate.
        policies.push(Arc::new(learner.step(&policies[done], &samples, shared.rate(done, 0.5))));
        keep(samples);
    }
    Ok(policies)
}

impl Maml {
    pub fn new(learner: Learner) -> Self {
        let optimizer = Optimizer::for_meta(&learner, learner.network.layout.clone());
        Self { weights: learner.initial_weights(), optimizer, learner }
    }

    /// Collects an iteration's batches, and hands their meta-objective to `solve`.
    pub fn collect_problem<T>(
        &self,
        collector: &mut Collector,
        solve: impl FnOnce(&MetaProblem, &Collector) -> T,
    ) -> Result<T, Error> {
        let learner = &self.learner;
        let steps = learner.settings.shared.inner_steps;
        let mut batches = Vec::new();
        let policies = inner_loop(learner, &self.weights, collector, steps, |samples| batches.push(samples))?;
        let after = Round {
            policies: &policies[steps],
            samples: &learner.collect(collector, &policies[steps].actor())?,
        };
        let rounds =
            policies.iter().zip(&batches).map(|(policies, samples)| Round { policies, samples }).collect();
        Ok(solve(
            &learner.problem(collector, Adaptation { rounds, ..Adaptation::default() }, after),
            collector,
        ))
    }
}

impl Agent for Maml {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let mut weights = self.weights.clone();
        let mut optimizer = self.optimizer.clone();
        let diagnostics = self.collect_problem(collector, |problem, collector| {
            optimizer.improve_meta(&self.learner, collector, &mut weights, problem, problem.after.samples)
        })?;
        self.weights = weights;
        self.optimizer = optimizer;
        Ok(diagnostics)
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        Ok(inner_loop(&self.learner, &self.weights, collector, steps, drop)?
            .iter()
            .map(TaskPolicies::actor)
            .collect())
    }

    fn state(&self) -> Tensors {
        let mut saver = Saver(self.learner.state(&self.weights));
        self.optimizer.save(&mut saver);
        saver.0
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.weights = loader.blocks("", &self.learner.network.layout)?;
        self.optimizer.load(&mut loader)?;
        loader.finish()
    }
}
