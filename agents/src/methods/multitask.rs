//! The MAML paper's "pretrained" reference: one policy for all tasks, which adapts only when it is
//! tested. With `env.oracle` it is that paper's oracle.

use quickpaw_envs::Error;

use super::maml::inner_loop;
use crate::acting::TaskPolicies;
use crate::learner::{Agent, Learner, Method};
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector};
use crate::tensors::Tensors;

pub(super) fn method() -> Method {
    Method::new("multitask", |_| {
        Ok(|learner: Learner| Multitask { weights: learner.initial_weights(), learner })
    })
}

struct Multitask {
    learner: Learner,
    weights: Vec<f64>,
}

impl Agent for Multitask {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let actor = Actor::new(self.learner.behaviour(&self.weights), collector.tasks());
        let samples = self.learner.collect(collector, &actor)?;
        Ok(self.learner.improve(collector, &mut self.weights, &samples))
    }

    /// Fine-tunes as MAML would.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        Ok(inner_loop(&self.learner, &self.weights, collector, steps, drop)?
            .iter()
            .map(TaskPolicies::actor)
            .collect())
    }

    fn state(&self) -> Tensors {
        self.learner.state(&self.weights)
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        self.weights = self.learner.restore(state)?;
        Ok(())
    }
}
