//! Runs samplers on a target whose exact distribution is known, and follows their MMD from it.

use quickpaw_bayes::{Sampler, Target};
use rand::Rng;

use crate::statistics::{Estimate, mean};

/// The share of the exact mass near the modes that must be there, which one broad blob cannot reach.
const CONCENTRATION: f64 = 0.85;

/// The mass near one mode.
pub(super) struct Core {
    pub sampled: f64,
    pub exact: f64,
}

impl Core {
    pub fn is_found(&self) -> bool {
        self.sampled >= self.exact / 2.0
    }
}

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
    /// The mass near each mode, of `constrained` samples and of the target.
    fn cores(&self, constrained: &[f64]) -> Vec<Core>;

    /// Whether every mode has half its mass, and little lies between them.
    fn has_every_mode(&self, constrained: &[f64]) -> bool {
        let cores = self.cores(constrained);
        cores.iter().all(Core::is_found)
            && cores.iter().map(|core| core.sampled - CONCENTRATION * core.exact).sum::<f64>() >= 0.0
    }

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
    /// The first of those iterations at which the samples had every mode.
    pub found: Option<usize>,
    /// The last samples, as [`ExactTarget::constrained`] gives them.
    pub samples: Vec<f64>,
    /// The samples at the start, after 1, 4, 16 … iterations, and at the end.
    pub snapshots: Vec<(usize, Vec<f64>)>,
}

impl Trace {
    /// Follows a sampler for some iterations.
    pub fn of(
        sampler: &mut dyn Sampler,
        target: &impl ExactTarget,
        iterations: usize,
        rng: &mut dyn Rng,
        tick: &dyn Fn(),
    ) -> Self {
        let start = sampler.samples().to_vec();
        Self::run(&start, target, iterations, || {
            sampler.step(target, rng);
            tick();
            sampler.samples().to_vec()
        })
    }

    /// Follows a sampler from the samples at its `start`. `step` moves it, and gives its samples.
    pub fn run(
        start: &[f64],
        target: &impl ExactTarget,
        iterations: usize,
        mut step: impl FnMut() -> Vec<f64>,
    ) -> Self {
        let mut trace = Self { mmds: vec![], found: None, samples: vec![], snapshots: vec![] };
        for iteration in 0..=iterations {
            let samples = if iteration == 0 { start.to_vec() } else { step() };
            trace.samples = target.constrained(&samples);
            let is_end = iteration == 0 || iteration == iterations;
            if is_end || trace.mmds.last().is_some_and(|(last, _)| iteration > last + last / 10) {
                trace.mmds.push((iteration, target.mmd(&samples)));
                trace.found =
                    trace.found.or_else(|| target.has_every_mode(&trace.samples).then_some(iteration));
            }
            if is_end || (iteration.is_power_of_two() && iteration.ilog2().is_multiple_of(2)) {
                trace.snapshots.push((iteration, trace.samples.clone()));
            }
        }
        trace
    }

    /// The first iteration at which the MMD is at or below `goal`.
    pub fn arrival(&self, goal: f64) -> Option<usize> {
        self.mmds.iter().find(|point| point.1 <= goal).map(|point| point.0)
    }
}

/// The median of some arrivals, the later one of two. `None`, for never, is the latest.
pub(super) fn median(arrivals: impl IntoIterator<Item = Option<usize>>) -> Option<usize> {
    let mut sorted = Vec::from_iter(arrivals);
    sorted.sort_by_key(|arrival| arrival.unwrap_or(usize::MAX));
    sorted[sorted.len() / 2]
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
