//! One task's episodes as the learner reads them: steps end to end, with no padding.

use std::ops::Range;
use std::sync::Arc;

use quickpaw_envs::Stream;
use rand::RngExt;

use crate::rollout::Episode;
use crate::{advantages, vector};

/// One task's batch, with the advantage of each step.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    /// Lets a backend recognise the batch that it has already copied to its device.
    pub(crate) identity: Arc<()>,
    /// As the network sees them.
    pub(crate) observations: Vec<f32>,
    /// Unclipped.
    pub(crate) actions: Vec<f32>,
    /// Of the policy that acted.
    pub(crate) means: Vec<f32>,
    /// Of the policy that acted.
    pub(crate) log_std: Vec<f64>,
    /// Standardised.
    pub(crate) advantages: Vec<f32>,
    /// The standard deviation that the advantages were divided by.
    pub(crate) advantage_scale: f64,
    /// The mean undiscounted return of the episodes.
    pub(crate) mean_return: f64,
    /// The rows of each episode.
    pub(crate) episodes: Vec<Range<usize>>,
}

impl Samples {
    pub(crate) fn new(episodes: Vec<Episode>, log_std: &[f64], discount: f64, lambda: f64) -> Self {
        let (advantages, advantage_scale) = advantages::standardised(&episodes, discount, lambda);
        let joined = |field: fn(&Episode) -> &[f32]| episodes.iter().map(field).collect::<Vec<_>>().concat();
        let spans = episodes.iter().scan(0, |end, episode| {
            *end += episode.rewards.len();
            Some(*end - episode.rewards.len()..*end)
        });
        Self {
            identity: Arc::default(),
            observations: joined(Episode::inputs),
            actions: joined(|episode| &episode.actions),
            means: joined(|episode| &episode.means),
            log_std: log_std.to_vec(),
            advantages,
            advantage_scale,
            mean_return: vector::mean(episodes.iter().map(Episode::total_reward)),
            episodes: spans.collect(),
        }
    }

    /// The mean undiscounted return of its episodes.
    pub fn mean_return(&self) -> f64 {
        self.mean_return
    }

    /// Of each step, episode after episode: GAE over a linear baseline, with mean 0 and deviation 1.
    pub fn advantages(&self) -> &[f32] {
        &self.advantages
    }

    /// The same batch with advantages of your own, one for each step.
    pub fn with_advantages(self, advantages: Vec<f32>) -> Self {
        assert_eq!(advantages.len(), self.rows(), "expected an advantage for each step");
        Self { advantages, identity: Arc::default(), ..self }
    }

    pub(crate) fn rows(&self) -> usize {
        self.advantages.len()
    }

    /// About `fraction` of each episode's steps, at least one, evenly spaced from a random start.
    pub(crate) fn subset(&self, fraction: f64, stream: Stream) -> Self {
        let mut rng = stream.rng();
        let mut rows = Vec::new();
        let mut episodes = Vec::new();
        for episode in &self.episodes {
            let count = ((episode.len() as f64 * fraction).round() as usize).max(1);
            let offset = rng.random_range(0..episode.len());
            episodes.push(rows.len()..rows.len() + count);
            rows.extend((0..count).map(|index| episode.start + (index * episode.len() + offset) / count));
        }
        let pick = |values: &[f32]| {
            let width = values.len() / self.rows();
            rows.iter().map(|row| &values[row * width..][..width]).collect::<Vec<_>>().concat()
        };
        Self {
            identity: Arc::default(),
            observations: pick(&self.observations),
            actions: pick(&self.actions),
            means: pick(&self.means),
            log_std: self.log_std.clone(),
            advantages: pick(&self.advantages),
            advantage_scale: self.advantage_scale,
            mean_return: self.mean_return,
            episodes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subset_keeps_rows_whole_and_within_their_episode() {
        let episodes = [1usize, 7, 100].map(|length| {
            let steps: Vec<_> = (0..length).map(|step| (1000 * length + step) as f32).collect();
            Episode {
                observations: steps.clone(),
                actions: steps.clone(),
                means: steps.clone(),
                rewards: steps,
                ..Episode::default()
            }
        });
        let samples = Samples::new(episodes.into(), &[0.0], 0.99, 1.0);
        assert_eq!(samples.episodes, [0..1, 1..8, 8..108]);
        for seed in 0..50 {
            let subset = samples.subset(0.2, Stream::new(seed));
            assert_eq!(subset.episodes, [0..1, 1..2, 2..22]);
            assert_eq!(subset.observations, subset.actions);
            assert!(subset.actions.is_sorted_by(|a, b| a < b));
            assert!((7000.0..7007.0).contains(&subset.actions[1]) && subset.actions[2] >= 1e5);
        }
    }
}
