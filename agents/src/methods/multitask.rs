//! One policy for all tasks, which is blind to them. With `fine_tune` it takes gradient steps when it is tested, and is
//! the MAML paper's "pretrained" reference. With `env.oracle` it is that paper's oracle.

use std::sync::Arc;

use quickpaw_envs::Error;

use super::maml::fine_tune;
use crate::learner::{Adapted, Adapts, Agent, Algorithm, Learner, Method, MethodConfig, OnPolicy};
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector};
use crate::tensors::{Loader, Saver, Tensors};

pub(super) fn method() -> Method {
    Method::of_config("multitask", |table, _| {
        Ok(Arc::new(MultitaskConfig { fine_tunes: table.flag("fine_tune", false)? }))
    })
}

struct MultitaskConfig {
    fine_tunes: bool,
}

impl MethodConfig for MultitaskConfig {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(Multitask { algorithm: OnPolicy::new(&learner, None), learner, fine_tunes: self.fine_tunes })
    }

    fn adapts(&self) -> Adapts {
        if self.fine_tunes { Adapts::WhenTested } else { Adapts::Never }
    }
}

struct Multitask {
    learner: Learner,
    algorithm: OnPolicy,
    fine_tunes: bool,
}

impl Multitask {
    fn actor(&self, collector: &Collector) -> Actor {
        Actor::new(self.algorithm.behaviour(&self.learner), collector.tasks())
    }

    fn step(&self, collector: &mut Collector, before: &Adapted) -> Result<Adapted, Error> {
        if self.fine_tunes {
            return fine_tune(&self.learner, collector, before);
        }
        collector.run(&before.actor).map(|_| before.then(before.actor.clone()))
    }
}

impl Agent for Multitask {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let batches = collector.run(&self.actor(collector))?;
        Ok(self.algorithm.step(&self.learner, collector, batches, self.learner.spaces.horizon, Vec::new))
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        Adapted::actors(self.actor(collector), steps, |before| self.step(collector, before))
    }

    fn adapt_further(
        &self,
        collector: &mut Collector,
        before: &Adapted,
        _episodes: usize,
    ) -> Option<Result<Adapted, Error>> {
        Some(self.step(collector, before))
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
