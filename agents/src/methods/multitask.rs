//! The MAML paper's "pretrained" reference: one policy for all tasks, which adapts only when it is
//! tested. With `env.oracle` it is that paper's oracle.

use std::sync::Arc;

use quickpaw_envs::Error;

use super::maml::Maml;
use crate::learner::{Adapts, Agent, Algorithm, InnerLoop, Learner, Method, MethodConfig, OnPolicy};
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector};
use crate::tensors::{Loader, Saver, Tensors};

pub(super) fn method() -> Method {
    Method::of_config("multitask", |_, _| Ok(Arc::new(MultitaskConfig)))
}

struct MultitaskConfig;

impl MethodConfig for MultitaskConfig {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(Multitask { algorithm: OnPolicy::new(&learner, None), learner })
    }

    fn adapts(&self) -> Adapts {
        Adapts::BetweenEpisodes
    }
}

struct Multitask {
    learner: Learner,
    algorithm: OnPolicy,
}

impl Agent for Multitask {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let batches =
            collector.run(&Actor::new(self.algorithm.behaviour(&self.learner), collector.tasks()))?;
        Ok(self.algorithm.step(&self.learner, collector, batches, Vec::new))
    }

    /// Fine-tunes as MAML would.
    fn adapt(&self, collector: &mut Collector, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        Maml.adapt(&self.learner, &self.algorithm.policy.params.to_vec(), collector, steps, episodes)
    }

    fn state(&self) -> Tensors {
        Saver::gather(false, |saver| self.algorithm.save(saver))
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.algorithm.load(&mut loader)?;
        loader.finish()
    }
}
