//! Runs a chunk of episodes side by side, with one call to the agent for each step.

use quickpaw_envs::{Error, Outcome, Spaces, Task, VectorEnv};

use super::{Behaviour, Episode, Slot, Standardiser, Transitions};

/// Turns what a policy drew into what the environment gets.
pub(crate) fn deliver(spaces: &Spaces, actions: &mut [f32]) {
    if spaces.scales_actions || spaces.choices.is_some() || !spaces.action_centres.is_empty() {
        for (action, (offset, factor)) in actions.iter_mut().zip(spaces.action_scales().cycle()) {
            *action = offset + factor * *action;
        }
    }
    spaces.clip(actions);
}

/// Consecutive episodes of consecutive tasks.
pub(super) struct Chunk<'a> {
    pub spaces: &'a Spaces,
    pub tasks: &'a [Task],
    pub behaviour: &'a dyn Behaviour,
    pub normaliser: Option<&'a Standardiser>,
    pub slots: &'a [Slot<'a>],
}

impl Chunk<'_> {
    /// Runs every episode to its end. `watch` sees the environment after every step.
    pub fn run(
        &self,
        env: &mut VectorEnv,
        mut watch: impl FnMut(&mut VectorEnv) -> Result<(), Error>,
    ) -> Result<Vec<Episode>, Error> {
        let spaces = self.spaces;
        let slot_count = self.slots.len();
        for (index, slot) in self.slots.iter().enumerate() {
            env.reset(index, &self.tasks[slot.task], slot.stream.named("reset").seed())?;
        }
        let mut acting = self.behaviour.start(self.slots);
        let maps: Option<Vec<_>> = self.normaliser.map(|normaliser| normaliser.maps().collect());
        let mut episodes: Vec<_> = self.slots.iter().map(|_| Episode::with_room(spaces)).collect();
        let mut observations = env.observations()[..slot_count * spaces.observation_size].to_vec();
        let mut standardised = observations.clone();
        let mut actions = vec![0.0; slot_count * spaces.action_size()];
        let mut steps = vec![None; slot_count];

        while running(&mut episodes).next().is_some() {
            if let Some(maps) = &maps {
                Standardiser::apply(maps, &observations, &mut standardised);
            }
            acting.act(if maps.is_some() { &standardised } else { &observations }, &mut actions);
            for (slot, episode) in running(&mut episodes) {
                let observation = &observations[slot * spaces.observation_size..][..spaces.observation_size];
                let action = &actions[slot * spaces.action_size()..][..spaces.action_size()];
                require_finite("the environment's observation", observation, slot, episode)?;
                require_finite("the policy's action", action, slot, episode)?;
                episode.observations.extend_from_slice(observation);
                episode.actions.extend_from_slice(action);
            }
            deliver(spaces, &mut actions);
            env.step(&actions)?;
            watch(env)?;
            steps.fill(None);
            for (slot, episode) in running(&mut episodes) {
                let step = *steps[slot].insert(env.steps()[slot]);
                require_finite("the environment's reward", &[step.reward], slot, episode)?;
                episode.rewards.push(step.reward);
                episode.outcome = step.outcome;
            }
            let next_observations = &env.observations()[..observations.len()];
            acting.observe(&Transitions {
                spaces,
                observations: &observations,
                actions: &actions,
                next_observations,
                steps: &steps,
            });
            observations.copy_from_slice(next_observations);
        }

        for (slot, episode) in episodes.iter_mut().enumerate() {
            episode.last_observation =
                observations[slot * spaces.observation_size..][..spaces.observation_size].into();
            episode.info = env.info(slot)?;
            acting.finish(slot, episode);
            episode.changes = env.changes(slot).into();
            // Only an agent that remembers has read the last observation.
            if !episode.memory.is_empty() {
                require_finite("the environment's observation", &episode.last_observation, slot, episode)?;
            }
        }
        Ok(episodes)
    }

    /// Says in which task and episode `error` arose.
    pub fn locate(&self, error: Error) -> Error {
        let name =
            |slot: &Slot| format!("task {} ({}), episode {}", slot.task, self.tasks[slot.task], slot.episode);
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

fn require_finite(what: &str, values: &[f32], slot: usize, episode: &Episode) -> Result<(), Error> {
    // Without an early exit the test is vectorised.
    if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        return Ok(());
    }
    let time = episode.rewards.len();
    Err(Error::Episode { slot, cause: format!("{what} is not finite at step {time}: {values:?}") })
}
