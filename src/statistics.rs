//! Estimates and their 95% intervals.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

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

    /// The mean of `rates` from 0 to 1, with Wilson's interval. That has a width even where all are 0 or 1.
    pub fn wilson(rates: &[f64]) -> Self {
        let value = mean(rates.iter().copied());
        let pull = 1.959_964_f64.powi(2) / rates.len() as f64;
        let centre = (value + pull / 2.0) / (1.0 + pull);
        let margin = (pull * value * (1.0 - value) + pull * pull / 4.0).sqrt() / (1.0 + pull);
        Self { value, low: (centre - margin).min(value), high: (centre + margin).max(value) }.as_rate()
    }

    /// The same with its interval kept between 0 and 1.
    pub fn as_rate(self) -> Self {
        Self { low: self.low.max(0.0), high: self.high.min(1.0), ..self }
    }

    /// A rate and its interval in percent, as in "82 (69 to 90)".
    pub fn percent_text(&self, is_signed: bool) -> String {
        let [value, low, high] = [self.value, self.low, self.high].map(|rate| (100.0 * rate).round() + 0.0);
        if is_signed {
            format!("{value:+} ({low:+} to {high:+})")
        } else {
            format!("{value} ({low} to {high})")
        }
    }

    /// The mean ± half the interval, if there is one. A difference `is_signed` even where it is positive.
    pub fn text(&self, decimals: usize, is_signed: bool) -> String {
        let Self { value, high, .. } = self;
        let mean = if is_signed { format!("{value:+.decimals$}") } else { format!("{value:.decimals$}") };
        if high > value { format!("{mean} ± {:.decimals$}", high - value) } else { mean }
    }
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Pearson's correlation, or 0 if either side is constant.
pub(crate) fn correlation(x: &[f64], y: &[f64]) -> f64 {
    let covariance = |a: &[f64], b: &[f64]| {
        let [centre_a, centre_b] = [a, b].map(|values| mean(values.iter().copied()));
        mean(a.iter().zip(b).map(|(a, b)| (a - centre_a) * (b - centre_b)))
    };
    let scale = (covariance(x, x) * covariance(y, y)).sqrt();
    if scale > 0.0 { covariance(x, y) / scale } else { 0.0 }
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
    use quickpaw_envs::Stream;
    use rand::RngExt;
    use rand_distr::StandardNormal;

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
    fn wilsons_interval_matches_newcombes_examples() {
        for (successes, trials, expected) in [(81, 263, [0.2553, 0.3662]), (0, 20, [0.0, 0.1611])] {
            let rates = Vec::from_iter((0..trials).map(|at| f64::from(at < successes)));
            let Estimate { low, high, .. } = Estimate::wilson(&rates);
            assert!((low - expected[0]).abs() + (high - expected[1]).abs() < 1e-4, "{low} to {high}");
        }
    }

    #[test]
    fn a_correlation_ignores_scale_and_shift() {
        assert!((correlation(&[1.0, 2.0, 3.0], &[70.0, 50.0, 60.0]) + 0.5).abs() < 1e-12);
        assert_eq!(correlation(&[1.0, 2.0], &[4.0, 4.0]), 0.0);
    }

    #[test]
    fn the_interval_covers_the_truth_as_often_as_it_claims_on_few_seeds() {
        let mut rng = Stream::new(1).rng();
        for seeds in [2, 3, 5, 10] {
            let covers = |_: &usize| {
                let sample: Vec<f64> = (0..seeds).map(|_| rng.sample(StandardNormal)).collect();
                let estimate = Estimate::student(&sample);
                (estimate.low..estimate.high).contains(&0.0)
            };
            let covered = (0..4000).filter(covers).count();
            assert!((3750..=3850).contains(&covered), "{covered} of 4000 with {seeds} seeds");
        }
    }
}
