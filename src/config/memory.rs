//! Refuses a config that would not fit in memory.

use std::num::NonZeroUsize;

use quickpaw_agents::BatchShape;
use quickpaw_nn::Device;

use super::{Budget, Config};
use crate::{Error, machine};

/// What to lower where memory is short.
const REMEDY: &str = "batch.tasks, batch.episodes, env.horizon or agent.hidden";

impl Config {
    /// An estimate of the bytes that an iteration needs.
    pub(crate) fn training_memory(&self, threads: NonZeroUsize) -> f64 {
        let Self { learner, .. } = self;
        let replayed = match self.budget {
            Budget::EnvSteps(steps) => steps as usize,
            Budget::Iterations(iterations) => {
                let sizes = [
                    1 + learner.inner_steps(),
                    learner.tasks(),
                    learner.episodes(),
                    self.family.spaces().horizon,
                ];
                sizes.into_iter().fold(iterations as usize, usize::saturating_mul)
            }
        };
        let batch = BatchShape {
            replayed,
            rounds: 1 + learner.inner_steps(),
            tasks: learner.tasks(),
            episodes: learner.episodes(),
        };
        self.memory(batch, threads)
    }

    /// An estimate of the bytes that some batches need, with the environments that run them.
    pub(crate) fn memory(&self, batch: BatchShape, threads: NonZeroUsize) -> f64 {
        self.learner.memory(batch, threads.get()) + threads.get() as f64 * self.family.memory()
    }

    pub(crate) fn require_training_memory(&self, threads: NonZeroUsize) -> Result<(), Error> {
        let bytes = self.training_memory(threads);
        let untrained = Self { budget: Budget::Iterations(0), ..self.clone() };
        let remedy = if threads.get() as f64 * self.family.memory() > bytes / 2.0 {
            "--threads, or the pairs of geoms that can touch, by their contype and conaffinity"
        } else if untrained.training_memory(threads) < bytes / 2.0 {
            "the `capacity` or the `archive` that keeps earlier trials"
        } else {
            REMEDY
        };
        machine::require_memory(bytes, remedy)
    }

    /// What to know if the learner is moved to a GPU.
    pub(crate) fn device_warning(&self) -> Option<String> {
        // Such a pass takes one core some 60 ms, and several cores about what its launches and copies would take.
        const LEAST_WORK: f64 = 1e9;
        (self.learner.update_work() < LEAST_WORK).then(|| {
            "this config is too small to gain from a GPU: its updates are many small passes, and its episodes run on \
             the CPU in any case, so --device cpu is likely to be as fast or faster"
                .into()
        })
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
