//! Estimates and their 95% intervals.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use quickpaw_envs::Stream;
use rand::RngExt;

const RESAMPLES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub(crate) struct Estimate {
    #[serde(rename = "mean")]
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// A single number says nothing of its spread.
    pub fn alone(value: f64) -> Self {
        Self { value, low: value, high: value }
    }

    /// The mean, with Student's interval.
    pub fn student(sample: &[f64]) -> Self {
        let value = mean(sample.iter().copied());
        let freedom = sample.len() - 1;
        if freedom == 0 {
            return Self::alone(value);
        }
        let variance = sample.iter().map(|x| (x - value).powi(2)).sum::<f64>() / freedom as f64;
        let margin = student_factor(freedom) * (variance / sample.len() as f64).sqrt();
        Self { value, low: value - margin, high: value + margin }
    }

    /// The interquartile mean, with a percentile bootstrap interval (Agarwal et al. 2021).
    pub fn bootstrap(sample: &[f64]) -> Self {
        let mut sorted = sample.to_vec();
        let value = interquartile_mean(&mut sorted);
        if sample.len() == 1 {
            return Self::alone(value);
        }
        let mut rng = Stream::new(0).named("bootstrap").rng();
        let mut resample = sorted.clone();
        let mut estimates = [0.0; RESAMPLES].map(|_| {
            resample.fill_with(|| sorted[rng.random_range(0..sorted.len())]);
            interquartile_mean(&mut resample)
        });
        estimates.sort_unstable_by(f64::total_cmp);
        Self { value, low: estimates[RESAMPLES / 40], high: estimates[RESAMPLES - 1 - RESAMPLES / 40] }
    }
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The mean without the lowest and the highest quarter, each rounded down. Sorts `sample`.
fn interquartile_mean(sample: &mut [f64]) -> f64 {
    sample.sort_unstable_by(f64::total_cmp);
    let quarter = sample.len() / 4;
    mean(sample[quarter..sample.len() - quarter].iter().copied())
}

/// The `t` with `P(|T| < t) = 0.95`, by bisection on the angle `θ = atan(t / √ν)`, in which that
/// probability is a finite series.
fn student_factor(freedom: usize) -> f64 {
    let probability = |angle: f64| {
        let odd = freedom % 2;
        let (sin, cos) = angle.sin_cos();
        let mut term = cos.powi(odd as i32);
        let mut series = 0.0;
        for power in (odd..freedom - 1).step_by(2) {
            series += term;
            term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
        }
        if odd == 1 { FRAC_2_PI * (angle + sin * series) } else { sin * series }
    };
    let mut low = 0.0;
    let mut high = FRAC_PI_2;
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        if probability(middle) < 0.95 { low = middle } else { high = middle }
    }
    (freedom as f64).sqrt() * low.tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_factor_matches_the_tables() {
        for (freedom, factor) in
            [(1, 12.7062), (2, 4.3027), (3, 3.1824), (4, 2.7764), (39, 2.0227), (1000, 1.9623)]
        {
            assert!((student_factor(freedom) - factor).abs() < 1e-4, "{freedom}");
        }
        let Estimate { value, low, high } = Estimate::student(&[1.0, 2.0, 3.0]);
        assert!((value - 2.0).abs() + (low + 0.4841).abs() + (high - 4.4841).abs() < 2e-4);
    }

    #[test]
    fn the_interquartile_mean_ignores_outliers_and_the_order_of_runs() {
        let estimate = Estimate::bootstrap(&[1e6, 3.0, 5.0, 4.0, -1e3, 2.0, 6.0, 1.0]);
        assert_eq!(estimate.value, 3.5);
        assert!(estimate.low < 3.5 && estimate.high > 3.5);
        assert_eq!(estimate, Estimate::bootstrap(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, -1e3, 1e6]));
    }

    #[test]
    fn the_bootstrap_interval_covers_the_truth_about_as_often_as_it_claims() {
        let mut rng = Stream::new(1).rng();
        let covers = |_: &usize| {
            let estimate = Estimate::bootstrap(&[0.0; 20].map(|_| rng.random_range(-1.0..1.0)));
            (estimate.low..estimate.high).contains(&0.0)
        };
        assert!((178..=198).contains(&(0..200).filter(covers).count()));
    }
}
