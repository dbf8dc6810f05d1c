//! Refuses a config that would not fit in memory.

use std::num::NonZeroUsize;

use quickpaw_agents::BatchShape;
use quickpaw_nn::Device;

use super::Config;
use crate::{Error, machine};

/// What to lower where memory is short.
const REMEDY: &str = "batch.tasks, batch.episodes, env.horizon or agent.hidden";

impl Config {
    /// An estimate of the bytes that an iteration needs.
    pub(crate) fn training_memory(&self, threads: NonZeroUsize) -> f64 {
        let Self { learner, .. } = self;
        let batch = BatchShape {
            rounds: 1 + learner.inner_steps(),
            tasks: learner.tasks(),
            episodes: learner.episodes(),
        };
        learner.memory(batch, threads.get())
    }

    pub(crate) fn require_training_memory(&self, threads: NonZeroUsize) -> Result<(), Error> {
        machine::require_memory(self.training_memory(threads), REMEDY)
    }

    pub(crate) fn require_device_memory(&self, device: &Device) -> Result<(), Error> {
        let needed = self.learner.device_memory();
        match device.free_memory().filter(|&free| (free as f64) < needed) {
            None => Ok(()),
            Some(free) => Err(Error::Input(format!(
                "this needs about {:.1} GB on the GPU, which has {:.1} GB free: lower {}, or use --device cpu",
                needed / 1e9,
                free as f64 / 1e9,
                REMEDY
            ))),
        }
    }
}
