//! One episode that somebody else steps: in another simulator, or again from its record.

use quickpaw_envs::{Outcome, Spaces, Step};

use super::{Acting, Actor, Episode, Slot, Standardiser, Transition, Transitions, deliver};

/// An actor in one episode, which is told each observation and each step.
pub(crate) struct Follower<'a> {
    pub acting: Box<dyn Acting + 'a>,
    spaces: &'a Spaces,
    /// What standardises the observations, if anything does.
    maps: Option<Vec<(f32, f32)>>,
}

impl<'a> Follower<'a> {
    pub fn new(actor: &'a Actor, spaces: &'a Spaces, slot: Slot) -> Self {
        let maps = actor.normaliser.as_ref().map(|normaliser| normaliser.maps().collect());
        Self { acting: actor.behaviour.start(&[slot]), spaces, maps }
    }

    /// What the policy draws, before any scaling or clipping.
    pub fn act(&mut self, observation: &[f32]) -> Vec<f32> {
        let mut standardised = observation.to_vec();
        if let Some(maps) = &self.maps {
            Standardiser::apply(maps, observation, &mut standardised);
        }
        let mut action = vec![0.0; self.spaces.action_size()];
        self.acting.act(&standardised, &mut action);
        action
    }

    pub fn observe(&mut self, transition: Transition) {
        self.acting.observe(&Transitions {
            spaces: self.spaces,
            observations: transition.observation,
            actions: transition.action,
            next_observations: transition.next_observation,
            steps: &[Some(Step::new(transition.reward, transition.outcome))],
        });
    }

    /// The record of the same steps, as it would be had this actor drawn their actions.
    pub fn replay(self, recorded: &Episode) -> Episode {
        self.watch(recorded, |_| ())
    }

    /// The same, while `look` sees the actor after each step.
    pub fn watch(mut self, recorded: &Episode, mut look: impl FnMut(&dyn Acting)) -> Episode {
        let size = self.spaces.observation_size;
        let observations = [&recorded.observations[..], &recorded.last_observation].concat();
        let mut actions = recorded.actions.clone();
        deliver(self.spaces, &mut actions);
        for (step, action) in actions.chunks_exact(self.spaces.action_size()).enumerate() {
            let (observation, next_observation) = observations[step * size..][..2 * size].split_at(size);
            let is_last = step + 1 == recorded.rewards.len();
            let outcome = if is_last { recorded.outcome } else { Outcome::Continues };
            let reward = recorded.rewards[step];
            self.act(observation);
            self.observe(Transition { observation, action, reward, next_observation, outcome });
            look(&*self.acting);
        }
        let mut episode = recorded.clone();
        self.acting.finish(0, &mut episode);
        episode
    }
}
