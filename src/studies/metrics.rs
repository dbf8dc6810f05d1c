//! How good a set of predicted probabilities is.

use serde::Serialize;

use super::numerics::require_finite;
use super::output::with_margin;
use crate::Error;
use crate::statistics::{Estimate, mean};

const BINS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Metrics<T> {
    pub accuracy: T,
    /// The mean log-likelihood of an example, in nats.
    pub log_likelihood: T,
    /// The expected calibration error: over ten bins of confidence, how far the accuracy is from it.
    pub calibration_error: T,
}

impl Metrics<f64> {
    /// Scores `probabilities`, which has a row for each of `labels`.
    pub fn of(probabilities: &[f64], labels: &[usize]) -> Self {
        let rows = probabilities.chunks(probabilities.len() / labels.len()).zip(labels);
        let mut gaps = [0.0; BINS];
        let mut hits = 0.0;
        for (row, &label) in rows.clone() {
            let chosen = (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
            hits += f64::from(chosen == label);
            gaps[((row[chosen] * BINS as f64) as usize).min(BINS - 1)] +=
                f64::from(chosen == label) - row[chosen];
        }
        Self {
            accuracy: hits / labels.len() as f64,
            log_likelihood: mean(rows.map(|(row, &label)| row[label].max(1e-30).ln())),
            calibration_error: gaps.iter().map(|gap| gap.abs()).sum::<f64>() / labels.len() as f64,
        }
    }

    /// The mean of each metric over `repeats`, with its interval.
    pub fn pooled(repeats: &[Self]) -> Metrics<Estimate> {
        let over =
            |field: fn(&Self) -> f64| Estimate::student(&repeats.iter().map(field).collect::<Vec<_>>());
        Metrics {
            accuracy: over(|one| one.accuracy),
            log_likelihood: over(|one| one.log_likelihood),
            calibration_error: over(|one| one.calibration_error),
        }
    }
}

impl Metrics<Estimate> {
    pub const HEADER: [&str; 3] = ["accuracy (%)", "log-likelihood", "calibration error (%)"];

    /// Pools the metrics of each repeat's predictions, unless `method` diverged in one.
    pub fn of_repeats<'a>(
        repeats: impl IntoIterator<Item = &'a Predictions>,
        method: &str,
    ) -> Result<Self, Error> {
        let mut each = Vec::new();
        for Predictions { probabilities, labels } in repeats {
            require_finite(probabilities, method)?;
            each.push(Metrics::of(probabilities, labels));
        }
        Ok(Metrics::pooled(&each))
    }

    /// The mean lead of the first predictions over the second in each pair, with its interval.
    pub fn paired<'a>(pairs: impl IntoIterator<Item = [&'a Predictions; 2]>) -> Self {
        let lead = |pair: [&Predictions; 2]| {
            let [ours, theirs] = pair.map(|one| Metrics::of(&one.probabilities, &one.labels));
            Metrics {
                accuracy: ours.accuracy - theirs.accuracy,
                log_likelihood: ours.log_likelihood - theirs.log_likelihood,
                calibration_error: ours.calibration_error - theirs.calibration_error,
            }
        };
        Metrics::pooled(&pairs.into_iter().map(lead).collect::<Vec<_>>())
    }

    pub fn cells(&self) -> Vec<String> {
        vec![
            with_margin(self.accuracy, 100.0, 1),
            with_margin(self.log_likelihood, 1.0, 3),
            with_margin(self.calibration_error, 100.0, 1),
        ]
    }
}

/// What a classifier says of some examples, and the truth.
#[derive(Default)]
pub(super) struct Predictions {
    /// A row of class probabilities for each example.
    pub probabilities: Vec<f64>,
    pub labels: Vec<usize>,
}

impl Predictions {
    /// A header, and a row for each example: its label, and the probability of each class.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let Self { probabilities, labels } = self;
        let classes = probabilities.len() / labels.len();
        let header = std::iter::once("label".to_owned())
            .chain((0..classes).map(|class| format!("p{class}")))
            .collect();
        let row = |(row, label): (&[f64], &usize)| {
            std::iter::once(label.to_string()).chain(row.iter().map(f64::to_string)).collect()
        };
        std::iter::once(header).chain(probabilities.chunks(classes).zip(labels).map(row)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_cancel_within_a_bin_and_not_across_bins() {
        let probabilities = [[0.75, 0.25].repeat(4), vec![0.05, 0.95]].concat();
        let metrics = Metrics::of(&probabilities, &[0, 0, 0, 1, 0]);
        assert!((metrics.accuracy - 0.6).abs() + (metrics.calibration_error - 0.95 / 5.0).abs() < 1e-12);
        assert!((metrics.log_likelihood - (0.75f64.powi(3) * 0.25 * 0.05).ln() / 5.0).abs() < 1e-12);
    }
}
