//! Γ, the task information: a batch's score and mean return, standardised across tasks.

use quickpaw_envs::Error;

use crate::data::Samples;
use crate::policy::TaskParams;
use crate::tensors::{Loader, Saver};
use crate::vector::{add_scaled, mean, scaled, storable};

/// The share of a new batch in the running statistics.
const RATE: f64 = 0.1;
/// Standard deviations beyond which Γ is cut off, as for a task unlike any in training.
const LIMIT: f64 = 10.0;

/// What a batch from the prior reveals of a task.
#[derive(Debug, Clone)]
pub(super) struct Evidence {
    /// `g = Σ_i ∇_{z_i} mean(ln π · A)`, pooled over episodes, since one's is mostly noise. `A` is centred but not
    /// scaled: its size tells tasks apart too.
    score: Vec<f64>,
    mean_return: f64,
    /// The gradient for the inner step on the other weights.
    pub gradient: Vec<f64>,
}

impl Evidence {
    pub fn new(gradient: TaskParams, samples: &Samples, dimensions: usize) -> Self {
        let mut score = vec![0.0; dimensions];
        for particle in gradient.particles.chunks_exact(dimensions) {
            add_scaled(&mut score, samples.advantage_scale, particle);
        }
        Self { score, mean_return: samples.mean_return, gradient: gradient.weights }
    }

    /// Becomes the mean of itself and the `count` batches whose mean is `earlier`.
    pub fn pool(&mut self, earlier: &Self, count: usize) {
        let share = count as f64 / (count + 1) as f64;
        self.score = blend(&self.score, &earlier.score, share);
        self.gradient = blend(&self.gradient, &earlier.gradient, share);
        self.mean_return += share * (earlier.mean_return - self.mean_return);
    }
}

/// `(1 − share) · base + share · other`.
fn blend(base: &[f64], other: &[f64], share: f64) -> Vec<f64> {
    let mut blended = scaled(1.0 - share, base);
    add_scaled(&mut blended, share, other);
    blended
}

/// A running mean `μ`, and one running deviation `√ν` for all of its dimensions.
#[derive(Debug, Clone, PartialEq)]
struct Moments {
    mean: Vec<f64>,
    deviation: f64,
}

impl Moments {
    fn updated(&self, batch: &[&[f64]], rate: f64) -> Self {
        let mut centre = scaled(1.0 - rate, &self.mean);
        batch.iter().for_each(|row| add_scaled(&mut centre, rate / batch.len() as f64, row));
        let squares =
            |row: &&[f64]| mean(row.iter().zip(&centre).map(|(value, centre)| (value - centre).powi(2)));
        let variance = (1.0 - rate) * self.deviation.powi(2) + rate * mean(batch.iter().map(squares));
        let updated = Self { mean: storable(&centre), deviation: storable(&[variance.sqrt()])[0] };
        if updated.mean.iter().chain([&updated.deviation]).all(|value| value.is_finite()) {
            updated
        } else {
            self.clone()
        }
    }

    /// Zero where nothing has varied yet.
    fn standardise(&self, values: &[f64]) -> Vec<f64> {
        let scale = if self.deviation > 0.0 { 1.0 / self.deviation } else { 0.0 };
        values
            .iter()
            .zip(&self.mean)
            .map(|(value, mean)| ((value - mean) * scale).clamp(-LIMIT, LIMIT))
            .collect()
    }
}

/// The statistics of Γ across tasks. They are saved with the agent, and frozen at test time.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Statistics {
    score: Moments,
    mean_return: Moments,
    has_started: bool,
}

impl Statistics {
    pub(super) fn new(dimensions: usize) -> Self {
        let zeros = |size| Moments { mean: vec![0.0; size], deviation: 0.0 };
        Self { score: zeros(dimensions), mean_return: zeros(1), has_started: false }
    }

    /// The statistics after one more batch of tasks. The first batch sets them outright.
    pub(super) fn updated(&self, batch: &[Evidence]) -> Self {
        let rate = if self.has_started { RATE } else { 1.0 };
        let scores: Vec<_> = batch.iter().map(|evidence| &evidence.score[..]).collect();
        let returns: Vec<_> =
            batch.iter().map(|evidence| std::slice::from_ref(&evidence.mean_return)).collect();
        Self {
            score: self.score.updated(&scores, rate),
            mean_return: self.mean_return.updated(&returns, rate),
            has_started: true,
        }
    }

    /// The standardised score, then the standardised return.
    pub(super) fn context(&self, evidence: &Evidence) -> Vec<f64> {
        [self.score.standardise(&evidence.score), self.mean_return.standardise(&[evidence.mean_return])]
            .concat()
    }

    pub(super) fn save(&self, saver: &mut Saver) {
        for (name, moments) in [("score", &self.score), ("return", &self.mean_return)] {
            saver.row(&format!("context.{name}_mean"), &moments.mean);
            saver.row(&format!("context.{name}_std"), &[moments.deviation]);
        }
        saver.row("context.started", &[self.has_started.into()]);
    }

    pub(super) fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        for (name, moments) in [("score", &mut self.score), ("return", &mut self.mean_return)] {
            moments.mean = loader.row(&format!("context.{name}_mean"), moments.mean.len())?;
            moments.deviation = loader.row(&format!("context.{name}_std"), 1)?[0];
        }
        self.has_started = loader.row("context.started", 1)? != [0.0];
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(score: [f64; 2], mean_return: f64) -> Evidence {
        Evidence { score: score.into(), mean_return, gradient: vec![] }
    }

    #[test]
    fn the_first_batch_sets_the_statistics_and_later_ones_move_them() {
        let batch = [evidence([6.0, -1.0], 10.0), evidence([2.0, 3.0], 20.0)];
        let statistics = Statistics::new(2).updated(&batch);
        assert_eq!(statistics.context(&batch[0]), [1.0, -1.0, -1.0]);
        assert_eq!(statistics.updated(&[evidence([14.0, 1.0], 15.0)]).score.mean, [5.0, 1.0]);
        let mut saver = Saver::default();
        statistics.save(&mut saver);
        let mut restored = Statistics::new(2);
        restored.load(&mut Loader::new(&saver.tensors)).unwrap();
        assert_eq!(restored, statistics);
    }

    #[test]
    fn one_task_or_equal_tasks_give_a_finite_context() {
        let task = evidence([0.3, 0.7], -5.0);
        let statistics = Statistics::new(2).updated(std::slice::from_ref(&task));
        assert_eq!(statistics.context(&task), [0.0; 3]);
        let other = evidence([1e30, 0.7], -6.0);
        let context = statistics.updated(std::slice::from_ref(&other)).context(&other);
        assert!(context[0] > 1.0 && context.iter().all(|value| value.abs() <= LIMIT));
    }

    #[test]
    fn pooling_averages_over_batches() {
        let mut newest = evidence([3.0, 0.0], 9.0);
        newest.pool(&evidence([0.0, 3.0], 0.0), 2);
        assert!(
            (newest.score[0] - 1.0).abs() + (newest.score[1] - 2.0).abs() + (newest.mean_return - 3.0).abs()
                < 1e-12
        );
    }
}
