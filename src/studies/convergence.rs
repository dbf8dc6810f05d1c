//! Runs samplers on a target whose exact distribution is known, and follows their MMD from it.

use quickpaw_bayes::{Sampler, Target};
use rand::Rng;

use crate::statistics::{Estimate, mean};

/// A target whose means of a Gaussian kernel can be computed exactly.
pub(super) trait ExactTarget: Target {
    /// The deviation of the kernel.
    fn kernel_width(&self) -> f64;
    /// Maps samples to the space where they are compared and shown.
    fn constrained(&self, samples: &[f64]) -> Vec<f64>;
    /// The kernel mean embedding at `point`: `E k(point, y)` over the target's `y`.
    fn mean_embedding(&self, point: &[f64]) -> f64;
    /// The squared norm of that embedding, `E k(y, y′)`.
    fn embedding_square_norm(&self) -> f64;

    /// The maximum mean discrepancy of `samples` from the target.
    fn mmd(&self, samples: &[f64]) -> f64 {
        let constrained = self.constrained(samples);
        let scale = -0.5 / self.kernel_width().powi(2);
        let points: Vec<_> = constrained.chunks(self.dimensions()).collect();
        let exponents = (0..points.len())
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .map(|(i, j)| scale * squared_distance(points[i], points[j]));
        let pairs = exponents.filter(|exponent| *exponent > -20.0).map(f64::exp).sum::<f64>();
        let count = points.len() as f64;
        let cross = mean(points.iter().map(|point| self.mean_embedding(point)));
        ((2.0 * pairs + count) / (count * count) - 2.0 * cross + self.embedding_square_norm()).max(0.0).sqrt()
    }
}

pub(super) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// One sampler's run.
pub(super) struct Trace {
    /// Iterations and the MMD after each: densely at first, and then about every tenth more.
    pub mmds: Vec<(usize, f64)>,
    /// The last samples, as [`ExactTarget::constrained`] gives them.
    pub samples: Vec<f64>,
}

impl Trace {
    pub fn run(
        sampler: &mut dyn Sampler,
        target: &impl ExactTarget,
        iterations: usize,
        rng: &mut dyn Rng,
        tick: &dyn Fn(),
    ) -> Self {
        let mut mmds = vec![(0, target.mmd(sampler.samples()))];
        for iteration in 1..=iterations {
            sampler.step(target, rng);
            let last = mmds[mmds.len() - 1].0;
            if iteration > last + last / 10 || iteration == iterations {
                mmds.push((iteration, target.mmd(sampler.samples())));
            }
            tick();
        }
        Self { mmds, samples: target.constrained(sampler.samples()) }
    }
}

/// The MMD by iteration, over repeats of one sampler.
pub(super) fn curve(traces: &[&Trace]) -> Vec<(f64, Estimate)> {
    let point = |at: usize| {
        let sample: Vec<_> = traces.iter().map(|trace| trace.mmds[at].1).collect();
        (traces[0].mmds[at].0 as f64, Estimate::student(&sample))
    };
    (0..traces[0].mmds.len()).map(point).collect()
}

/// The first iteration at which `curve` is at or below `goal`.
pub(super) fn iterations_to_goal(curve: &[(f64, Estimate)], goal: f64) -> Option<usize> {
    curve.iter().find(|point| point.1.value <= goal).map(|point| point.0 as usize)
}

pub(super) fn arrival_text(arrival: Option<usize>) -> String {
    arrival.map_or("never".to_owned(), |iteration| iteration.to_string())
}
