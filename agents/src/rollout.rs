//! Runs a chunk of episodes side by side, with one network pass per task and step.

use quickpaw_envs::{Batch, Error, Outcome, Spaces, Step, Stream, Task};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Actor;
use crate::fused::Inference;
use crate::gaussian::Gaussian;

/// One episode, a row per step.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Episode {
    /// What the policy saw before each action.
    pub observations: Vec<f32>,
    /// What it drew, before clipping.
    pub actions: Vec<f32>,
    /// What each action earned.
    pub rewards: Vec<f32>,
    /// How the last step ended.
    pub outcome: Outcome,
    /// The mean that each action was drawn around.
    pub(crate) means: Vec<f32>,
}

impl Episode {
    /// The undiscounted return.
    pub fn total_reward(&self) -> f64 {
        self.rewards.iter().map(|&reward| f64::from(reward)).sum()
    }

    pub(crate) fn observation_size(&self) -> usize {
        self.observations.len() / self.rewards.len()
    }

    fn with_room(spaces: &Spaces) -> Self {
        let room = |width| Vec::with_capacity(spaces.horizon * width);
        let (observations, actions, means) =
            (room(spaces.observation_size), room(spaces.action_size()), room(spaces.action_size()));
        Self { observations, actions, means, rewards: room(1), outcome: Outcome::Continues }
    }
}

/// An episode that is yet to run.
pub(crate) struct Slot<'a> {
    pub task: &'a Task,
    /// Of the task, in the arena and the actor.
    pub index: usize,
    pub episode: usize,
    pub stream: Stream,
}

/// Consecutive episodes of consecutive tasks.
pub(crate) struct Chunk<'a> {
    pub spaces: &'a Spaces,
    pub actor: &'a Actor,
    pub slots: &'a [Slot<'a>],
}

impl Chunk<'_> {
    /// `watch` sees the batch after every step.
    pub fn run(
        &self,
        batch: &mut dyn Batch,
        mut watch: impl FnMut(&dyn Batch),
    ) -> Result<Vec<Episode>, Error> {
        let (count, seen, taken) =
            (self.slots.len(), self.spaces.observation_size, self.spaces.action_size());
        let mut observations = vec![0.0; count * seen];
        for (index, (slot, observation)) in
            self.slots.iter().zip(observations.chunks_exact_mut(seen)).enumerate()
        {
            batch.reset(index, slot.task, slot.stream.named("reset").seed(), observation)?;
        }
        let mut networks = self.networks();
        let gaussians: Vec<_> =
            self.slots.iter().map(|slot| Gaussian::new(self.actor.log_std(slot.index))).collect();
        let mut rngs: Vec<_> = self.slots.iter().map(|slot| slot.stream.named("actions").rng()).collect();
        let mut episodes: Vec<_> = self.slots.iter().map(|_| Episode::with_room(self.spaces)).collect();
        let (mut means, mut actions, mut steps) =
            (vec![0.0; count * taken], vec![0.0; count * taken], vec![Step::default(); count]);

        for time in 0..self.spaces.horizon {
            let mut first = 0;
            for (network, rows) in &mut networks {
                network.means(
                    &observations[first * seen..][..*rows * seen],
                    &mut means[first * taken..][..*rows * taken],
                );
                first += *rows;
            }
            for (slot, episode) in running(&mut episodes) {
                let observation = &observations[slot * seen..][..seen];
                let (mean, action) = (&means[slot * taken..][..taken], &mut actions[slot * taken..][..taken]);
                for (index, action) in action.iter_mut().enumerate() {
                    *action = gaussians[slot].action(index, mean[index], rngs[slot].sample(StandardNormal));
                }
                require_finite("the environment's observation", observation, slot, time)?;
                require_finite("the policy's action", action, slot, time)?;
                episode.observations.extend_from_slice(observation);
                episode.means.extend_from_slice(mean);
                episode.actions.extend_from_slice(action);
            }
            self.spaces.clip(&mut actions);
            batch.step(&actions, &mut observations, &mut steps)?;
            watch(batch);
            for (slot, episode) in running(&mut episodes) {
                require_finite("the environment's reward", &[steps[slot].reward], slot, time)?;
                episode.rewards.push(steps[slot].reward);
                episode.outcome = steps[slot].outcome;
            }
            if running(&mut episodes).next().is_none() {
                break;
            }
        }
        running(&mut episodes).for_each(|(_, episode)| episode.outcome = Outcome::Truncated);
        Ok(episodes)
    }

    /// For each task in the chunk, its network and its number of slots.
    fn networks(&self) -> Vec<(Inference, usize)> {
        let (network, size) = (&self.actor.network, self.actor.network.particle_size());
        let of_task = |slots: &[Slot]| {
            let (point, noise) = (&self.actor.points[slots[0].index], &self.actor.noise[slots[0].index]);
            let particles = if point.particles.is_empty() {
                &[]
            } else {
                &point.particles[slots[0].episode * size..][..slots.len() * size]
            };
            (Inference::new(network, &point.weights, particles, noise, slots.len()), slots.len())
        };
        self.slots.chunk_by(|a, b| a.index == b.index).map(of_task).collect()
    }

    /// Says in which task and episode `error` arose.
    pub fn locate(&self, error: Error) -> Error {
        let name = |slot: &Slot| format!("task {} ({}), episode {}", slot.index, slot.task, slot.episode);
        match error {
            Error::Episode { slot, cause } if slot < self.slots.len() => {
                Error::Failed(format!("{}: {cause}", name(&self.slots[slot])))
            }
            other => Error::Failed(format!(
                "{}, or one of the {} after it: {other}",
                name(&self.slots[0]),
                self.slots.len() - 1
            )),
        }
    }
}

fn running(episodes: &mut [Episode]) -> impl Iterator<Item = (usize, &mut Episode)> {
    episodes.iter_mut().enumerate().filter(|(_, episode)| episode.outcome == Outcome::Continues)
}

fn require_finite(what: &str, values: &[f32], slot: usize, time: usize) -> Result<(), Error> {
    // Without an early exit the test is vectorised.
    if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        return Ok(());
    }
    Err(Error::Episode { slot, cause: format!("{what} is not finite at step {time}: {values:?}") })
}
