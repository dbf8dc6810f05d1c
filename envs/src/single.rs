//! One episode at a time: the simple way to write an environment.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Batch, Error, Family, Outcome, Spaces, Step, Task, Tasks};

/// An environment that runs one episode at a time.
pub trait Environment: Send {
    /// Starts an episode of `task`, with all its randomness drawn from `seed`.
    ///
    /// # Errors
    /// If the episode cannot start, as when the task lacks a value. That ends the run.
    fn reset(&mut self, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error>;

    /// Takes an action that lies within the bounds, and writes the next observation.
    ///
    /// # Errors
    /// If the episode cannot go on. That ends the run, unlike an [`Outcome`].
    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error>;
}

/// A [`Batch`] of `slots` environments from `make`.
pub fn batch_of<E: Environment + 'static>(slots: usize, make: impl FnMut() -> E) -> Box<dyn Batch> {
    Box::new(EnvironmentBatch(std::iter::repeat_with(make).take(slots).collect()))
}

/// The family whose episodes run in environments from `make`.
pub fn family_of<E: Environment + 'static>(
    spaces: Spaces,
    tasks: Tasks,
    make: impl Fn() -> E + Send + Sync + 'static,
) -> Box<dyn Family> {
    Box::new(EnvironmentFamily { spaces, tasks, make })
}

struct EnvironmentFamily<F> {
    spaces: Spaces,
    tasks: Tasks,
    make: F,
}

impl<E: Environment + 'static, F: Fn() -> E + Send + Sync> Family for EnvironmentFamily<F> {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.tasks.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(batch_of(slots, &self.make))
    }
}

struct EnvironmentBatch<E>(Vec<E>);

impl<E: Environment> Batch for EnvironmentBatch<E> {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        in_slot(slot, || self.0[slot].reset(task, seed, observation))
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        let actions = actions.chunks_exact(actions.len() / steps.len());
        let observations = observations.chunks_exact_mut(observations.len() / steps.len());
        for (slot, (action, observation)) in actions.zip(observations).enumerate() {
            if steps[slot].outcome == Outcome::Continues {
                steps[slot] = in_slot(slot, || self.0[slot].step(action, observation))?;
            }
        }
        Ok(())
    }
}

/// Attributes an error or a panic of `work` to `slot`.
fn in_slot<T>(slot: usize, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
        .map_err(|error| Error::Episode { slot, cause: error.to_string() })
}
