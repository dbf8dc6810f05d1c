//! What the training loop and the evaluation ask of a method.

use std::any::Any;
use std::sync::Arc;

use quickpaw_envs::Error;

use crate::data::ReplayBuffer;
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector};
use crate::tensors::Tensors;

/// How far an agent has adapted to its tasks.
#[derive(Clone)]
pub struct Adapted {
    pub(crate) actor: Actor,
    pub(crate) steps: usize,
    /// What the next step needs beside the actor.
    pub(crate) evidence: Option<Arc<dyn Any + Send + Sync>>,
}

impl Adapted {
    pub(crate) fn prior(actor: Actor) -> Self {
        Self { actor, steps: 0, evidence: None }
    }

    /// The next step, which has given this `actor`.
    pub(crate) fn then(&self, actor: Actor) -> Self {
        Self { actor, steps: self.steps + 1, evidence: None }
    }

    /// `prior`, and the actor after each of so many `steps`.
    pub(crate) fn actors(
        prior: Actor,
        steps: usize,
        mut step: impl FnMut(&Self) -> Result<Self, Error>,
    ) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![prior.clone()];
        let mut adapted = Self::prior(prior);
        for _ in 0..steps {
            adapted = step(&adapted)?;
            actors.push(adapted.actor.clone());
        }
        Ok(actors)
    }
}

/// A meta-learner. It sees observations and rewards, and never the task.
pub trait Agent: Send + Sync {
    /// One iteration: acts in `collector`, adapts, acts again, and improves the prior.
    ///
    /// # Errors
    /// If an episode fails.
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error>;

    /// Adapts to the collector's tasks `steps` times, and returns the policies after 0, 1, … steps,
    /// each ready to run `episodes` episodes of every task. Each step collects one batch.
    ///
    /// # Errors
    /// If an episode fails.
    fn adapt(&self, collector: &mut Collector, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error>;

    /// One more step of [`Self::adapt`], at a cost that does not grow with those `before`, if the agent has that.
    #[doc(hidden)]
    fn adapt_further(
        &self,
        _collector: &mut Collector,
        _before: &Adapted,
        _episodes: usize,
    ) -> Option<Result<Adapted, Error>> {
        None
    }

    /// Everything that training changes. Draw all randomness from [`Collector::stream`], and a resumed
    /// run equals an unbroken one.
    fn state(&self) -> Tensors;

    /// The [`Self::state`], less any of what only training needs. It is taken far more often than that.
    #[doc(hidden)]
    fn lean_state(&self) -> Tensors {
        self.state()
    }

    /// Takes over the [`Self::state`] of an agent with the same shape.
    ///
    /// # Errors
    /// If a tensor is missing or does not fit.
    fn restore(&mut self, state: &Tensors) -> Result<(), Error>;

    /// The past trials that training goes on learning from, which are no part of the [`Self::state`].
    #[doc(hidden)]
    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        None
    }
}
