//! Transitions from the replay buffer, as SAC's networks read them.

use std::collections::VecDeque;
use std::sync::Arc;

use quickpaw_envs::{Outcome, Spaces};
use rand::{Rng, RngExt};

use crate::data::StoredTrial;
use crate::policy::squashed::stretches;
use crate::rollout::Standardiser;

/// Tasks one after another, each with equally many transitions.
#[derive(Clone)]
pub(crate) struct Minibatch {
    /// The `(mean, factor)` of each number of an observation.
    maps: Vec<(f32, f32)>,
    stretches: Vec<(f32, f32)>,
    discount: f32,
    n_step: usize,
    /// An observation, the task's latents, and the action within ±1.
    pub(super) rows: Vec<f32>,
    /// The same where the value is taken, with room for an action.
    pub(super) next_rows: Vec<f32>,
    /// The discounted sum of the rewards between the two.
    pub(super) rewards: Vec<f32>,
    /// What that value counts: nothing after the task's end.
    pub(super) discounts: Vec<f32>,
}

impl Minibatch {
    pub fn new(spaces: &Spaces, normaliser: Option<&Standardiser>, discount: f64, n_step: usize) -> Self {
        let identity = Standardiser::new(spaces.observation_size);
        Self {
            maps: normaliser.unwrap_or(&identity).maps().collect(),
            stretches: stretches(spaces),
            discount: discount as f32,
            n_step,
            rows: vec![],
            next_rows: vec![],
            rewards: vec![],
            discounts: vec![],
        }
    }

    pub fn clear(&mut self) {
        [&mut self.rows, &mut self.next_rows, &mut self.rewards, &mut self.discounts]
            .into_iter()
            .for_each(Vec::clear);
    }

    /// Appends a transition from one of a task's `trials`.
    pub fn draw(&mut self, trials: &VecDeque<Arc<StoredTrial>>, latents: &[f32], rng: &mut impl Rng) {
        let episodes = &trials[rng.random_range(0..trials.len())].episodes;
        let episode = &episodes[rng.random_range(0..episodes.len())];
        let first = rng.random_range(0..episode.rewards.len());
        let end = episode.rewards.len().min(first + self.n_step);
        let action = episode.actions[first * self.stretches.len()..].iter().zip(&self.stretches);
        let action = action
            .map(|(value, &(offset, factor))| if factor > 0.0 { (value - offset) / factor } else { 0.0 });
        for (rows, step) in [(&mut self.rows, first), (&mut self.next_rows, end)] {
            let observation = episode.observation(step).iter().zip(&self.maps);
            rows.extend(observation.map(|(value, (mean, factor))| (value - mean) * factor));
            rows.extend_from_slice(latents);
            rows.extend(action.clone());
        }
        self.rewards.push(
            episode.rewards[first..end].iter().rfold(0.0, |tail, reward| reward + self.discount * tail),
        );
        let has_ended = end == episode.rewards.len() && episode.outcome == Outcome::Terminated;
        self.discounts.push(if has_ended { 0.0 } else { self.discount.powi((end - first) as i32) });
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;

    use super::*;
    use crate::rollout::Episode;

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
            let trials = [Arc::new(StoredTrial::new(0, &[&episode]))].into();
            let mut batch = Minibatch::new(&spaces, None, 0.5, 2);
            let mut rng = Stream::new(0).rng();
            let expected = [
                [-1.0, 2.0, 2.0, 0.25],
                [0.0, 3.0, 4.0, 0.25 * at_the_end],
                [0.5, 3.0, 4.0, 0.5 * at_the_end],
            ];
            for _ in 0..20 {
                batch.clear();
                batch.draw(&trials, &[9.0], &mut rng);
                let found = [batch.rows[2], batch.next_rows[0], batch.rewards[0], batch.discounts[0]];
                assert_eq!((found, batch.rows[1]), (expected[batch.rows[0] as usize], 9.0));
            }
        }
    }
}
