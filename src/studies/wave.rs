//! The posterior of a sine wave's frequency, given its heights at three evenly spaced times.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use quickpaw_bayes::Target;
use rand::{Rng, RngExt};

use super::convergence::{Core, ExactTarget};
use super::numerics::normals;
use crate::statistics::Estimate;

/// Of the noise on a height.
const VARIANCE: f64 = 0.125;
/// The prior is uniform from 0 to this.
const TOP: f64 = 2.0;
const GRID: usize = 400;
/// The deviation of the logit of a uniform number, so that a cold start is about the prior.
pub(super) const SPREAD: f64 = 1.7;
/// The MMD that counts as arrived. Five hundred exact samples have about 0.04.
pub(super) const GOAL: f64 = 0.1;

/// The score of the prior.
pub(super) fn prior(u: f64) -> f64 {
    -(u / 2.0).tanh()
}

/// Samplers work on `u`, with the frequency `f = 2σ(u)`, so that they cannot leave the prior.
pub(super) struct Posterior {
    /// The times are 0, this, and twice this.
    spacing: f64,
    /// At the two later times.
    heights: [f64; 2],
    /// Frequencies, and the mass around each.
    pub grid: Vec<(f64, f64)>,
    square_norm: OnceLock<f64>,
}

impl Posterior {
    pub fn new(spacing: f64, heights: [f64; 2]) -> Self {
        let misfit = |f: f64, k: usize| ((TAU * f * (k + 1) as f64 * spacing).sin() - heights[k]).powi(2);
        let likelihood = |f: f64| (-(misfit(f, 0) + misfit(f, 1)) / (2.0 * VARIANCE)).exp();
        let frequencies = (0..GRID).map(|at| TOP * (at as f64 + 0.5) / GRID as f64);
        let total: f64 = frequencies.clone().map(likelihood).sum();
        let grid = frequencies.map(|f| (f, likelihood(f) / total)).collect();
        Self { spacing, heights, grid, square_norm: OnceLock::new() }
    }

    /// The posterior from noisy heights of a wave from the prior, at a spacing from 0.4 to 0.8.
    pub fn random(rng: &mut dyn Rng) -> Self {
        let spacing = rng.random_range(0.4..0.8);
        let turn = TAU * rng.random_range(0.0..TOP) * spacing;
        let noise = normals(rng, 2, VARIANCE.sqrt());
        Self::new(spacing, [turn.sin() + noise[0], (2.0 * turn).sin() + noise[1]])
    }

    /// For heights of 0, each mode's frequency, and the share of the weighted `points` within a quarter of
    /// the way to the next.
    pub fn masses(&self, points: impl Iterator<Item = (f64, f64)> + Clone) -> Vec<(f64, f64)> {
        let period = 0.5 / self.spacing;
        let total = points.clone().map(|point| point.1).sum::<f64>();
        let near = |mode: f64| {
            points.clone().filter(|(f, _)| (f - mode).abs() < period / 4.0).map(|point| point.1).sum::<f64>()
        };
        (0..=(TOP / period) as usize)
            .map(|k| k as f64 * period)
            .map(|mode| (mode, near(mode) / total))
            .collect()
    }

    /// The density in bins, of the weighted `points`.
    pub fn histogram(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, Estimate)> {
        let mut bins = [0.0; 50];
        let width = TOP / 50.0;
        points.for_each(|(f, weight)| bins[((f / width) as usize).min(49)] += weight);
        let total: f64 = bins.iter().sum();
        bins.iter()
            .enumerate()
            .map(|(at, mass)| ((at as f64 + 0.5) * width, Estimate::alone(mass / total / width)))
            .collect()
    }
}

impl Target for Posterior {
    fn dimensions(&self) -> usize {
        1
    }

    fn scores(&self, particles: &[f64], _: &mut dyn Rng) -> Vec<f64> {
        let score = |f: f64| {
            let slopes = [0, 1].map(|k| {
                let turn = TAU * (k + 1) as f64 * self.spacing;
                let (sin, cos) = (turn * f).sin_cos();
                (self.heights[k] - sin) * turn * cos / VARIANCE
            });
            (slopes[0] + slopes[1]) * f * (1.0 - f / TOP) + 1.0 - 2.0 * f / TOP
        };
        self.constrained(particles).into_iter().map(score).collect()
    }

    fn context(&self) -> Vec<f64> {
        vec![(self.spacing - 0.6) * 10.0, self.heights[0], self.heights[1]]
    }
}

impl ExactTarget for Posterior {
    fn kernel_width(&self) -> f64 {
        0.1
    }

    fn constrained(&self, samples: &[f64]) -> Vec<f64> {
        samples.iter().map(|u| TOP / (1.0 + (-u).exp())).collect()
    }

    fn mean_embedding(&self, point: &[f64]) -> f64 {
        self.grid
            .iter()
            .map(|(f, mass)| mass * (-0.5 * ((f - point[0]) / self.kernel_width()).powi(2)).exp())
            .sum()
    }

    fn embedding_square_norm(&self) -> f64 {
        *self
            .square_norm
            .get_or_init(|| self.grid.iter().map(|(f, mass)| mass * self.mean_embedding(&[*f])).sum())
    }

    fn cores(&self, constrained: &[f64]) -> Vec<Core> {
        let sampled = self.masses(constrained.iter().map(|&f| (f, 1.0)));
        let exact = self.masses(self.grid.iter().copied());
        sampled
            .iter()
            .zip(exact)
            .map(|(sampled, exact)| Core { sampled: sampled.1, exact: exact.1 })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prior_covers_every_mode_and_has_found_none() {
        let target = Posterior::new(0.6, [0.0; 2]);
        let even: Vec<_> = target.grid.iter().map(|point| point.0).collect();
        let copies = |&(f, mass): &(f64, f64)| vec![f; (2000.0 * mass).round() as usize];
        let exact: Vec<_> = target.grid.iter().flat_map(copies).collect();
        assert!(target.cores(&even).iter().all(Core::is_found) && !target.has_every_mode(&even));
        assert!(target.has_every_mode(&exact) && !target.has_every_mode(&exact[..1200]));
    }

    #[test]
    fn the_exact_masses_are_the_known_ones_and_the_score_is_the_densitys_slope() {
        let known: [&[f64]; 3] = [&[0.323, 0.646], &[0.196, 0.392, 0.392], &[0.140, 0.280, 0.280, 0.279]];
        for (target, known) in
            [0.4, 0.6, 0.8].map(|spacing| Posterior::new(spacing, [0.0; 2])).iter().zip(known)
        {
            let masses = target.masses(target.grid.iter().copied());
            assert!(
                masses.len() == known.len() && masses.iter().zip(known).all(|(a, b)| (a.1 - b).abs() < 0.005),
                "{masses:?}"
            );
        }
        let mut rng = quickpaw_envs::Stream::new(0).rng();
        for target in [Posterior::new(0.4, [0.0; 2]), Posterior::random(&mut rng)] {
            let [(u, below), (v, above)] = [150, 151]
                .map(|at| target.grid[at])
                .map(|(f, mass)| ((f / (TOP - f)).ln(), (mass * f * (TOP - f)).ln()));
            let score = target.scores(&[(u + v) / 2.0], &mut rng)[0];
            assert!((score - (above - below) / (v - u)).abs() < 0.02);
        }
    }
}
