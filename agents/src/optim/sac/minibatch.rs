//! Transitions from the replay buffer, as SAC's networks read them.

use quickpaw_envs::{Outcome, Spaces};

use crate::policy::squashed::stretches;
use crate::rollout::{Episode, Standardiser};

/// Tasks one after another, each with equally many transitions.
#[derive(Clone, Default)]
pub(super) struct Minibatch {
    /// The `(mean, factor)` of each number of an observation.
    maps: Vec<(f32, f32)>,
    stretches: Vec<(f32, f32)>,
    discount: f32,
    n_step: usize,
    /// What is taken from every reward.
    pub reward_offset: f32,
    pub observations: Vec<f32>,
    /// Within ±1.
    pub actions: Vec<f32>,
    /// Where the value is taken.
    pub next_observations: Vec<f32>,
    /// The discounted sum of the rewards on the way there.
    pub rewards: Vec<f32>,
    /// What that value counts: nothing after the task's end.
    pub discounts: Vec<f32>,
}

impl Minibatch {
    pub fn new(spaces: &Spaces, standardiser: Option<&Standardiser>, discount: f64, n_step: usize) -> Self {
        let maps = standardiser.unwrap_or(&Standardiser::new(spaces.observation_size)).maps().collect();
        Self { maps, stretches: stretches(spaces), discount: discount as f32, n_step, ..Self::default() }
    }

    /// Appends the transition that starts at step `first`.
    pub fn push(&mut self, (episode, first): (&Episode, usize)) {
        let end = episode.rewards.len().min(first + self.n_step);
        let action = episode.actions[first * self.stretches.len()..].iter().zip(&self.stretches);
        self.actions
            .extend(action.map(
                |(value, &(offset, factor))| if factor > 0.0 { (value - offset) / factor } else { 0.0 },
            ));
        for (rows, step) in [(&mut self.observations, first), (&mut self.next_observations, end)] {
            let observation = episode.observation(step).iter().zip(&self.maps);
            rows.extend(observation.map(|(value, (mean, factor))| (value - mean) * factor));
        }
        self.rewards.push(
            episode.rewards[first..end]
                .iter()
                .rfold(0.0, |tail, reward| reward - self.reward_offset + self.discount * tail),
        );
        let has_ended = end == episode.rewards.len() && episode.outcome == Outcome::Terminated;
        self.discounts.push(if has_ended { 0.0 } else { self.discount.powi((end - first) as i32) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_limit_is_bootstrapped_and_an_ending_is_not() {
        let spaces = Spaces::new(1, vec![(0.0, 8.0)], 3);
        for (outcome, at_the_end) in [(Outcome::Truncated, 1.0), (Outcome::Terminated, 0.0)] {
            let episode = Episode {
                observations: vec![0.0, 1.0, 2.0],
                last_observation: vec![3.0],
                actions: vec![0.0, 4.0, 6.0],
                rewards: vec![1.0, 2.0, 4.0],
                outcome,
                ..Episode::default()
            };
            let mut batch = Minibatch::new(&spaces, None, 0.5, 2);
            (0..3).for_each(|step| batch.push((&episode, step)));
            let expected = [
                [-1.0, 0.0, 0.5],
                [2.0, 3.0, 3.0],
                [2.0, 4.0, 4.0],
                [0.25, 0.25 * at_the_end, 0.5 * at_the_end],
            ];
            assert_eq!([batch.actions, batch.next_observations, batch.rewards, batch.discounts], expected);
        }
    }
}
