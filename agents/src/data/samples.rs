//! One task's episodes as the learner reads them: steps end to end, with no padding.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use quickpaw_envs::{Error, Stream};
use quickpaw_nn::View;
use rand::RngExt;

use super::{Gae, baseline};
use crate::policy::{Gaussian, categorical};
use crate::rollout::{Actor, Collector, Episode};
use crate::vector;
use crate::workers::{Phase, lock};

/// One task's batch, with the advantage of each step.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    /// Lets a backend recognise the batch that it has already copied to its device.
    pub(crate) identity: Arc<()>,
    /// What the network saw.
    pub(crate) inputs: Vec<f32>,
    /// What the policy drew, unclipped.
    pub(crate) actions: Vec<f32>,
    /// The outputs of the network that acted.
    pub(crate) outputs: Vec<f32>,
    /// The log-std of the policy that acted.
    pub(crate) log_std: Vec<f64>,
    /// Each step's advantage, standardised.
    pub(crate) advantages: Vec<f32>,
    /// The standard deviation that the advantages were divided by.
    pub(crate) advantage_scale: f64,
    /// The mean undiscounted return of the episodes.
    pub(crate) mean_return: f64,
    /// The rows of each episode.
    pub(crate) episodes: Vec<Range<usize>>,
}

impl Collector {
    /// The `batches` of each task, with advantages by GAE(`discount`, `lambda`). Rewards may be
    /// changed before this, as by a bonus for exploring. The episodes say all about their actor.
    ///
    /// # Panics
    /// If a batch is empty, or was not run by one of [`crate::Learner`]'s networks.
    pub fn samples(
        &self,
        _actor: &Actor,
        batches: Vec<Vec<Episode>>,
        discount: f64,
        lambda: f64,
    ) -> Vec<Samples> {
        self.with_linear_baseline(batches, Gae { discount, lambda, knows_horizon: false })
    }

    pub(crate) fn with_linear_baseline(&self, batches: Vec<Vec<Episode>>, gae: Gae) -> Vec<Samples> {
        let batches: Vec<_> = batches.into_iter().map(Mutex::new).collect();
        let of_task = |task: usize| {
            let episodes = std::mem::take(&mut *lock(&batches[task]));
            Samples::new(&episodes, baseline::advantages(&episodes, gae))
        };
        self.workers.during(Phase::Adaptation, || self.workers.map(batches.len(), of_task))
    }

    /// Several batches of each task as the samples of each round, with one baseline and one scale for
    /// all of a task's `episodes`. The mean of the rounds' gradients is then that of one large batch.
    /// `sizes` has the episodes of each round.
    pub(crate) fn pooled_rounds(
        &self,
        episodes: &[Vec<Episode>],
        sizes: &[usize],
        gae: Gae,
    ) -> Vec<Vec<Samples>> {
        let rounds = sizes.len();
        let of_task = |task: usize| {
            let (advantages, scale) = baseline::advantages(&episodes[task], gae);
            let mut left = advantages.iter();
            let mut later = &episodes[task][..];
            let of_round = |&size: &usize| {
                let batch;
                (batch, later) = later.split_at(size);
                let rows: usize = batch.iter().map(|episode| episode.rewards.len()).sum();
                let weight = (rows * rounds) as f32 / advantages.len() as f32;
                Samples::new(
                    batch,
                    (left.by_ref().take(rows).map(|advantage| weight * advantage).collect(), scale),
                )
            };
            sizes.iter().map(of_round).collect::<Vec<_>>().into_iter()
        };
        let mut tasks = self.workers.during(Phase::Adaptation, || self.workers.map(episodes.len(), of_task));
        (0..rounds).map(|_| tasks.iter_mut().filter_map(Iterator::next).collect()).collect()
    }

    /// Runs a batch of every task, and gives each step its advantage.
    pub(crate) fn collect(&mut self, actor: &Actor, gae: Gae) -> Result<Vec<Samples>, Error> {
        let batches = self.run(actor)?;
        Ok(self.with_linear_baseline(batches, gae))
    }
}

impl Samples {
    /// Takes the standardised advantages of the episodes' steps, and their former deviation.
    pub(crate) fn new(episodes: &[Episode], (advantages, advantage_scale): (Vec<f32>, f64)) -> Self {
        assert!(
            episodes.iter().all(|episode| !episode.outputs.is_empty()),
            "an episode has no outputs of a network: an `Acting` must pass `finish` on to the one that it wraps"
        );
        let joined = |field: fn(&Episode) -> &[f32]| episodes.iter().map(field).collect::<Vec<_>>().concat();
        let spans = episodes.iter().scan(0, |end, episode| {
            *end += episode.rewards.len();
            Some(*end - episode.rewards.len()..*end)
        });
        Self {
            identity: Arc::default(),
            inputs: joined(Episode::inputs),
            actions: joined(|episode| &episode.actions),
            outputs: joined(|episode| &episode.outputs),
            log_std: episodes[0].log_std.clone(),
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

    /// The advantage of each step, episode after episode:
    /// GAE over a linear baseline, with mean 0 and deviation 1.
    pub fn advantages(&self) -> &[f32] {
        &self.advantages
    }

    /// The same batch with advantages of your own, one for each step.
    ///
    /// # Panics
    /// If there are more or fewer.
    pub fn with_advantages(self, advantages: Vec<f32>) -> Self {
        assert_eq!(advantages.len(), self.rows(), "expected an advantage for each step");
        Self { advantages, identity: Arc::default(), ..self }
    }

    pub(crate) fn rows(&self) -> usize {
        self.advantages.len()
    }

    /// Adds `weight` times the entropy to the objective. Its gradient is that of the policy, with each
    /// action's surprise, less the mean one, for an advantage.
    pub(crate) fn reward_entropy(&mut self, weight: f32) {
        if weight == 0.0 {
            return;
        }
        let rows = self.rows();
        let gaussian = Gaussian::new(&self.log_std);
        let steps = self.outputs.chunks_exact(self.outputs.len() / rows);
        let steps = steps.zip(self.actions.chunks_exact(self.actions.len() / rows));
        for (advantage, (outputs, action)) in self.advantages.iter_mut().zip(steps) {
            let surprise = if self.log_std.is_empty() {
                categorical::log_normaliser(outputs)
                    - outputs[action[0] as usize]
                    - categorical::entropy(outputs) as f32
            } else {
                gaussian.mean_divergence(action, outputs) - 0.5 * action.len() as f32
            };
            *advantage += weight * surprise;
        }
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
        Self { episodes, ..self.pick(&rows) }
    }

    /// The fewest even pieces of at most `size` rows.
    pub(crate) fn shards(&self, size: usize) -> Vec<Self> {
        let count = self.rows().div_ceil(size);
        let shard = |index: usize| {
            self.pick(&Vec::from_iter(index * self.rows() / count..(index + 1) * self.rows() / count))
        };
        (0..count).map(shard).collect()
    }

    /// The rows of all `parts`, which one policy collected, as if they were one episode.
    pub(crate) fn joined(parts: Vec<Self>) -> Self {
        let join = |mut all: Self, part: Self| {
            all.inputs.extend(part.inputs);
            all.actions.extend(part.actions);
            all.outputs.extend(part.outputs);
            all.advantages.extend(part.advantages);
            all
        };
        let all = parts.into_iter().reduce(join).unwrap_or_default();
        Self { identity: Arc::default(), episodes: std::iter::once(0..all.rows()).collect(), ..all }
    }

    /// These `rows`, as if they were one episode.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        let pick = |values: &[f32]| View::dense(values, values.len() / self.rows()).gather(rows);
        Self {
            identity: Arc::default(),
            inputs: pick(&self.inputs),
            actions: pick(&self.actions),
            outputs: pick(&self.outputs),
            log_std: self.log_std.clone(),
            advantages: pick(&self.advantages),
            advantage_scale: self.advantage_scale,
            mean_return: self.mean_return,
            episodes: std::iter::once(0..rows.len()).collect(),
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
                outputs: steps.clone(),
                rewards: steps,
                ..Episode::default()
            }
        });
        let samples = Samples::new(&episodes, (vec![0.0; 108], 1.0));
        assert_eq!(samples.episodes, [0..1, 1..8, 8..108]);
        for seed in 0..50 {
            let subset = samples.subset(0.2, Stream::new(seed));
            assert_eq!(subset.episodes, [0..1, 1..2, 2..22]);
            assert_eq!(subset.inputs, subset.actions);
            assert!(subset.actions.is_sorted_by(|a, b| a < b));
            assert!((7000.0..7007.0).contains(&subset.actions[1]) && subset.actions[2] >= 1e5);
        }
    }
}
