//! The MAML paper's "pretrained" reference: one policy for all tasks, which adapts only when it is
//! tested. With `env.oracle` it is that paper's oracle.

use quickpaw_envs::Error;

use super::maml::inner_loop;
use crate::acting::TaskPolicies;
use crate::learner::{Agent, Learner, Method, Optimizer};
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector};
use crate::tensors::{Loader, Saver, Tensors};

pub(super) fn method() -> Method {
    Method::new("multitask", |_| {
        Ok(|learner: Learner| Multitask {
            weights: learner.initial_weights(),
            optimizer: Optimizer::new(&learner),
            learner,
        })
    })
}

struct Multitask {
    learner: Learner,
    weights: Vec<f64>,
    optimizer: Optimizer,
}

impl Agent for Multitask {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let actor = Actor::new(self.learner.behaviour(&self.weights), collector.tasks());
        let batches = collector.run(&actor)?;
        Ok(self.optimizer.improve(&self.learner, collector, &mut self.weights, batches, Vec::new))
    }

    /// Fine-tunes as MAML would.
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
