//! Kinds of agent, built-in and users' alike.

use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings, Spaces};
use quickpaw_nn::Layout;

use super::{Agent, AgentConfig, BeliefConfig, Learner, OptimizerKind, Workload};
use crate::belief::Belief;
use crate::policy::Network;

type Read = dyn Fn(&mut Settings, &Spaces) -> Result<Arc<dyn MethodConfig>, Error> + Send + Sync;

/// A value of `agent.kind`, with its own table of settings.
#[derive(Clone)]
pub struct Method {
    pub(crate) kind: &'static str,
    /// Its defaults for the keys that all methods share.
    pub(crate) defaults: AgentConfig,
    pub(crate) read: Arc<Read>,
}

impl Method {
    /// Makes the method called `kind`, whose policy sees a [`Belief`]. `build` takes its own keys from
    /// `[agent.KIND]`, and adds its parameters to the layout.
    pub fn with_belief<B: Belief + 'static>(
        kind: &'static str,
        build: impl Fn(&mut Settings, &Spaces, &mut Layout) -> Result<B, Error> + Send + Sync + 'static,
    ) -> Self {
        Self::of_config(kind, move |table, spaces| BeliefConfig::build(|layout| build(table, spaces, layout)))
    }

    /// Makes the method called `kind`, with a training loop of its own. `read` takes its own keys from
    /// `[agent.KIND]`, and returns what makes its agents. The keys that all methods share, such as `hidden`, go into
    /// the [`Learner`]. `read` may take those too, and its defaults for them then hold. One that adapts several times
    /// in an iteration should take the number from `inner_steps`, by which its memory is estimated.
    pub fn new<A, F>(
        kind: &'static str,
        read: impl Fn(&mut Settings) -> Result<F, Error> + Send + Sync + 'static,
    ) -> Self
    where
        A: Agent + 'static,
        F: Fn(Learner) -> A + Send + Sync + 'static,
    {
        Self::of_config(kind, move |table, _| Ok(Arc::new(read(table)?)))
    }

    pub(crate) fn of_config(
        kind: &'static str,
        read: impl Fn(&mut Settings, &Spaces) -> Result<Arc<dyn MethodConfig>, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { kind, defaults: AgentConfig::default(), read: Arc::new(read) }
    }

    /// Makes this kind known to every config and command that gets the registry. No other may have its name.
    pub fn add_to(self, registry: Registry) -> Registry {
        registry.attach(self)
    }
}

/// How a method adapts in training.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Adapts {
    /// By a policy gradient, which needs noisy actions and which a value network cannot see.
    ByGradient,
    /// Its policy follows every step, so that a trial may have just one episode.
    WithinEpisode,
    BetweenEpisodes,
    /// By a policy gradient, but not in training.
    WhenTested,
    Never,
    /// It has a user's own loop, and nothing is known of it or of its state.
    Unknown,
}

/// A method with its own settings read.
pub(crate) trait MethodConfig: Send + Sync {
    fn agent(&self, learner: Learner) -> Box<dyn Agent>;

    fn adapts(&self) -> Adapts;

    /// The method's policy network, given the plain one from observations to actions.
    fn network(&self, plain: Network) -> Network {
        plain
    }

    /// The optimisers that it can use, of which the first is the default.
    fn optimizers(&self) -> &'static [OptimizerKind] {
        &[OptimizerKind::Trpo, OptimizerKind::Ppo]
    }

    /// Whether its returns span a whole trial, unless they are bootstrapped.
    fn explores(&self) -> bool {
        false
    }

    /// Whether it can let go of a task that has changed.
    fn forgets(&self) -> bool {
        matches!(self.adapts(), Adapts::Never | Adapts::Unknown)
    }

    /// Whether PPO trains its memory, through a value network that it cannot do without.
    fn trains_through_time(&self) -> bool {
        false
    }

    /// The adaptation steps in training.
    fn inner_steps(&self, agent: &AgentConfig) -> usize {
        agent.inner_steps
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

impl<A: Agent + 'static, F: Fn(Learner) -> A + Send + Sync> MethodConfig for F {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(self(learner))
    }

    fn adapts(&self) -> Adapts {
        Adapts::Unknown
    }

    fn optimizers(&self) -> &'static [OptimizerKind] {
        &[OptimizerKind::Trpo]
    }
}
