//! A run's agent, for a caller who steps the environment.

use std::num::NonZeroUsize;

use quickpaw_agents::{Trial, Workers};
use quickpaw_envs::Stream;

use super::{Run, Which};
use crate::Error;

impl Run {
    /// Starts a checkpoint's agent in one new task. `seed` decides its actions and its particles.
    ///
    /// # Errors
    /// [`Error::Input`] if the checkpoint is missing or damaged, or a Python environment is not trusted.
    pub fn start(&self, which: Which, seed: u64) -> Result<Trial, Error> {
        let run = self.ready()?;
        let (agent, _) = run.agent(which, Workers::new(NonZeroUsize::MIN))?;
        let episodes = NonZeroUsize::new(self.config.learner.episodes()).unwrap_or(NonZeroUsize::MIN);
        Trial::new(agent, run.config.family.clone(), episodes, Stream::new(seed).named("trial"))
    }
}
