//! Runs a chunk of episodes side by side, with one network pass per task and step.

use std::collections::BTreeMap;

use quickpaw_envs::{Batch, Error, Outcome, Spaces, Step, Stream, Task};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::bruno::Evidence;
use crate::fused::Inference;
use crate::gaussian::Gaussian;
use crate::standardiser::Standardiser;
use crate::{Actor, categorical};

/// One episode, a row per step.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Episode {
    /// What the environment showed before each action.
    pub observations: Vec<f32>,
    /// What the policy drew, before any scaling or clipping.
    pub actions: Vec<f32>,
    /// What each action earned.
    pub rewards: Vec<f32>,
    /// How the last step ended.
    pub outcome: Outcome,
    /// What the environment says of the whole episode, such as `success`.
    pub info: Vec<(String, f64)>,
    /// The network's outputs, which each action was drawn from.
    pub(crate) means: Vec<f32>,
    /// What the network saw, if that was not just the observations.
    pub(crate) inputs: Vec<f32>,
    /// After the last action.
    pub(crate) last_observation: Vec<f32>,
    /// What it revealed to an agent with beliefs.
    pub(crate) evidence: Evidence,
}

impl Episode {
    /// The undiscounted return.
    pub fn total_reward(&self) -> f64 {
        self.rewards.iter().map(|&reward| f64::from(reward)).sum()
    }

    /// The mean of each number in `info`, over the episodes that have it. One without `success`
    /// counts as a failure.
    pub fn mean_info<'a>(episodes: impl IntoIterator<Item = &'a Self>) -> BTreeMap<String, f64> {
        let mut sums = BTreeMap::<&str, (f64, f64)>::new();
        let mut all = 0.0;
        for (name, value) in episodes.into_iter().inspect(|_| all += 1.0).flat_map(|episode| &episode.info) {
            let (sum, count) = sums.entry(name).or_default();
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        let mean = |(name, (sum, count)): (&str, (f64, f64))| {
            (name.to_owned(), sum / if ["success", "is_success"].contains(&name) { all } else { count })
        };
        sums.into_iter().map(mean).collect()
    }

    /// BRUNO's belief before each action: each latent's posterior mean, then the fraction of each
    /// one's prior variance that is left. Other agents have none.
    pub fn beliefs(&self) -> Vec<&[f32]> {
        let seen = self.observations.len() / self.rewards.len();
        self.inputs()
            .chunks(self.input_size())
            .map(|input| &input[seen..])
            .filter(|belief| !belief.is_empty())
            .collect()
    }

    pub(crate) fn inputs(&self) -> &[f32] {
        if self.inputs.is_empty() { &self.observations } else { &self.inputs }
    }

    pub(crate) fn input_size(&self) -> usize {
        self.inputs().len() / self.rewards.len()
    }

    fn with_room(spaces: &Spaces, outputs: usize) -> Self {
        let room = |width| Vec::with_capacity(spaces.horizon * width);
        let observations = room(spaces.observation_size);
        let actions = room(spaces.action_size());
        Self { observations, actions, means: room(outputs), rewards: room(1), ..Self::default() }
    }
}

/// Turns what a policy drew into what the environment gets.
pub(crate) fn deliver(spaces: &Spaces, actions: &mut [f32]) {
    if spaces.scales_actions {
        for (action, (offset, factor)) in actions.iter_mut().zip(spaces.action_scales().cycle()) {
            *action = offset + factor * *action;
        }
    }
    spaces.clip(actions);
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
    pub normaliser: Option<&'a Standardiser>,
    pub slots: &'a [Slot<'a>],
}

impl Chunk<'_> {
    /// `watch` sees the batch after every step.
    pub fn run(
        &self,
        batch: &mut dyn Batch,
        mut watch: impl FnMut(&dyn Batch),
    ) -> Result<Vec<Episode>, Error> {
        let count = self.slots.len();
        let seen = self.spaces.observation_size;
        let taken = self.spaces.action_size();
        let mut observations = vec![0.0; count * seen];
        for (index, (slot, observation)) in
            self.slots.iter().zip(observations.chunks_exact_mut(seen)).enumerate()
        {
            batch.reset(index, slot.task, slot.stream.named("reset").seed(), observation)?;
        }
        let mut networks = self.networks();
        let width = self.actor.network.observation_size();
        let outputs = self.actor.network.action_size();
        let gaussians: Vec<_> =
            self.slots.iter().map(|slot| Gaussian::new(self.actor.log_std(slot.index))).collect();
        let mut rngs: Vec<_> = self.slots.iter().map(|slot| slot.stream.named("actions").rng()).collect();
        let mut episodes: Vec<_> =
            self.slots.iter().map(|_| Episode::with_room(self.spaces, outputs)).collect();
        let mut means = vec![0.0; count * outputs];
        let mut actions = vec![0.0; count * taken];
        let mut steps = vec![Step::default(); count];
        let mut tracker = self
            .actor
            .beliefs
            .as_ref()
            .map(|own| own.track(self.slots.iter().map(|slot| (slot.index, slot.episode, slot.stream))));
        let maps: Vec<_> = self.normaliser.map_or_else(|| vec![(0.0, 1.0); seen], |own| own.maps().collect());
        let is_plain = self.normaliser.is_none() && tracker.is_none();
        let mut inputs = vec![0.0; if is_plain { 0 } else { count * width }];

        for time in 0..self.spaces.horizon {
            for (slot, (input, observation)) in
                inputs.chunks_exact_mut(width).zip(observations.chunks_exact(seen)).enumerate()
            {
                for ((input, value), (mean, factor)) in input.iter_mut().zip(observation).zip(&maps) {
                    *input = (value - mean) * factor;
                }
                tracker.iter().for_each(|tracker| tracker.belief(slot, &mut input[seen..]));
            }
            let mut first = 0;
            let read = if is_plain { &observations } else { &inputs };
            for (network, rows) in &mut networks {
                network.means(
                    &read[first * width..][..*rows * width],
                    &mut means[first * outputs..][..*rows * outputs],
                );
                first += *rows;
            }
            for (slot, episode) in running(&mut episodes) {
                let observation = &observations[slot * seen..][..seen];
                let mean = &means[slot * outputs..][..outputs];
                let action = &mut actions[slot * taken..][..taken];
                for (index, action) in action.iter_mut().enumerate() {
                    *action = match self.spaces.choices {
                        Some(_) => categorical::action(mean, rngs[slot].random()),
                        None => gaussians[slot].action(index, mean[index], rngs[slot].sample(StandardNormal)),
                    };
                }
                require_finite("the environment's observation", observation, slot, time)?;
                require_finite("the policy's action", action, slot, time)?;
                episode.observations.extend_from_slice(observation);
                episode.inputs.extend(inputs.chunks_exact(width).nth(slot).unwrap_or_default());
                episode.means.extend_from_slice(mean);
                episode.actions.extend_from_slice(action);
            }
            deliver(self.spaces, &mut actions);
            let before = tracker.is_some().then(|| observations.clone());
            batch.step(&actions, &mut observations, &mut steps)?;
            watch(batch);
            for (slot, episode) in running(&mut episodes) {
                require_finite("the environment's reward", &[steps[slot].reward], slot, time)?;
                episode.rewards.push(steps[slot].reward);
                episode.outcome = steps[slot].outcome;
                if episode.outcome != Outcome::Continues || time + 1 == self.spaces.horizon {
                    episode.last_observation = observations[slot * seen..][..seen].to_vec();
                    // Only a belief reads it.
                    let read = if tracker.is_some() { &episode.last_observation[..] } else { &[] };
                    require_finite("the environment's observation", read, slot, time + 1)?;
                }
            }
            if let Some((tracker, before)) = tracker.as_mut().zip(before) {
                let rewards: Vec<_> =
                    episodes.iter().map(|episode| episode.rewards.get(time).copied()).collect();
                tracker.observe(self.spaces, &rewards, [&before, &actions, &observations]);
            }
            if running(&mut episodes).next().is_none() {
                break;
            }
        }
        running(&mut episodes).for_each(|(_, episode)| episode.outcome = Outcome::Truncated);
        let mut evidence = tracker.into_iter().flat_map(|tracker| tracker.finish());
        for (slot, episode) in episodes.iter_mut().enumerate() {
            (episode.evidence, episode.info) = (evidence.next().unwrap_or_default(), batch.info(slot)?);
        }
        Ok(episodes)
    }

    /// For each task in the chunk, its network and its number of slots.
    fn networks(&self) -> Vec<(Inference, usize)> {
        let network = &self.actor.network;
        let size = self.actor.network.particle_size();
        let of_task = |slots: &[Slot]| {
            let point = &self.actor.points[slots[0].index];
            let noise = &self.actor.noise[slots[0].index];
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
