//! Kinds of agent, built-in and users' alike.

use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings};

use super::{Agent, Learner, OptimizerKind, Shared, Workload};
use crate::policy::Network;

type Read = dyn Fn(&mut Settings) -> Result<Arc<dyn Recipe>, Error> + Send + Sync;

/// A value of `agent.kind`, with its own table of settings.
#[derive(Clone)]
pub struct Method {
    pub(crate) kind: &'static str,
    /// Its defaults for the keys that all methods share.
    pub(crate) defaults: Shared,
    pub(crate) read: Arc<Read>,
}

impl Method {
    /// Makes the method called `kind`. `read` takes its own keys from `[agent.KIND]`, and returns what
    /// makes its agents. The keys that all methods share, such as `hidden`, go into the [`Learner`].
    /// `read` may take those too, and its defaults for them then hold. One that adapts several times in an
    /// iteration should take the number from `inner_steps`, by which its memory is estimated.
    pub fn new<A, F>(
        kind: &'static str,
        read: impl Fn(&mut Settings) -> Result<F, Error> + Send + Sync + 'static,
    ) -> Self
    where
        A: Agent + 'static,
        F: Fn(Learner) -> A + Send + Sync + 'static,
    {
        Self::of_recipe(kind, read)
    }

    /// [`Self::new`] for a method that says more of itself than a closure can.
    pub(crate) fn of_recipe<R: Recipe + 'static>(
        kind: &'static str,
        read: impl Fn(&mut Settings) -> Result<R, Error> + Send + Sync + 'static,
    ) -> Self {
        let read = move |table: &mut Settings| Ok(Arc::new(read(table)?) as Arc<dyn Recipe>);
        Self { kind, defaults: Shared::default(), read: Arc::new(read) }
    }

    /// Makes this kind known to every config and command that gets the registry. It takes the place
    /// of a built-in method of its name.
    pub fn add_to(self, registry: Registry) -> Registry {
        registry.attach(self)
    }
}

/// A method with its own settings read.
pub(crate) trait Recipe: Send + Sync {
    fn agent(&self, learner: Learner) -> Box<dyn Agent>;

    /// The method's policy network, given the plain one from observations to actions.
    fn network(&self, plain: Network) -> Network {
        plain
    }

    /// The optimisers that it can use, of which the first is the default.
    fn optimizers(&self) -> &'static [OptimizerKind] {
        &[OptimizerKind::Trpo, OptimizerKind::Ppo]
    }

    /// The adaptation steps in training.
    fn inner_steps(&self, _shared: &Shared) -> usize {
        1
    }

    /// Whether its policy follows every step, so that a trial may have just one episode.
    fn adapts_within_episode(&self) -> bool {
        false
    }

    /// Whether it adapts by a policy gradient in training, which needs noisy actions and which a value
    /// network cannot see.
    fn adapts_by_gradient(&self) -> bool {
        false
    }

    /// An estimate of the bytes that it needs beside its batches and policies.
    fn memory(&self, _workload: &Workload) -> f64 {
        0.0
    }

    /// The numbers that it keeps on a GPU for each episode, if one batch's passes keep `tape`.
    fn device_numbers(&self, _network: &Network, tape: f64) -> f64 {
        tape
    }
}

impl<A: Agent + 'static, F: Fn(Learner) -> A + Send + Sync> Recipe for F {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(self(learner))
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        shared.inner_steps
    }
}
