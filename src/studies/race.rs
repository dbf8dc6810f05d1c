//! Runs samplers on a target whose exact distribution is known, and follows their MMD from it.

use quickpaw_bayes::{Dams, Sampler, StepInfo, Target};
use rand::Rng;

use crate::statistics::{Estimate, mean};

/// A target whose means of a Gaussian kernel can be computed exactly.
pub(super) trait Known: Target {
    /// The deviation of the kernel.
    fn width(&self) -> f64;
    /// Samples in the space where they are compared.
    fn shown(&self, samples: &[f64]) -> Vec<f64>;
    /// `E k(point, y)` over the target's `y`.
    fn attraction(&self, point: &[f64]) -> f64;
    /// `E k(y, y′)`.
    fn cohesion(&self) -> f64;

    /// The maximum mean discrepancy of `samples` from the target.
    fn discrepancy(&self, samples: &[f64]) -> f64 {
        let (shown, scale) = (self.shown(samples), -0.5 / self.width().powi(2));
        let points: Vec<_> = shown.chunks(self.dimensions()).collect();
        let exponents = (0..points.len())
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .map(|(i, j)| scale * squared_distance(points[i], points[j]));
        let (pairs, count) =
            (exponents.filter(|exponent| *exponent > -20.0).map(f64::exp).sum::<f64>(), points.len() as f64);
        let cross = mean(points.iter().map(|point| self.attraction(point)));
        ((2.0 * pairs + count) / (count * count) - 2.0 * cross + self.cohesion()).max(0.0).sqrt()
    }
}

pub(super) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The power that a tempered density starts from.
const HOTTEST: f64 = 0.1;

/// How DAMS approaches each target.
#[derive(Clone, Copy, clap::Args)]
pub(super) struct Schedule {
    /// The share of the iterations over which DAMS's target goes from flattened to true, which lets it find new modes
    #[arg(long, default_value_t = 0.4, value_parser = |text: &str| text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected 0 to 1"))]
    anneal: f64,
    /// The weight of the ELBO's gradient beside the adapter's; 0 is the paper's eq. 8 alone
    #[arg(long, default_value_t = 1.0, value_parser = |text: &str| text.parse().ok().filter(|weight| (0.0..=1e3).contains(weight)).ok_or("expected 0 to 1000"))]
    elbo_weight: f64,
}

/// The score of one coordinate's prior.
type Prior = fn(f64) -> f64;

/// DAMS on one target, at a falling rate.
pub(super) struct Scheduled {
    pub dams: Dams,
    rate: f64,
    anneal: usize,
    prior: Prior,
    /// Done, and in all.
    iterations: [usize; 2],
}

impl Schedule {
    pub fn start(self, dams: &Dams, prior: Prior, rate: f64, iterations: usize) -> Scheduled {
        let mut dams = dams.clone();
        dams.elbo_weight = self.elbo_weight;
        Scheduled {
            dams,
            rate,
            anneal: (self.anneal * iterations as f64) as usize,
            prior,
            iterations: [0, iterations],
        }
    }
}

/// A density whose likelihood is raised to some power. Flattening the prior too would send mass to
/// the outer modes, where it would stay.
struct Tempered<'a>(&'a dyn Target, Prior, f64);

impl Target for Tempered<'_> {
    fn dimensions(&self) -> usize {
        self.0.dimensions()
    }

    fn scores(&self, particles: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let Self(target, prior, power) = self;
        let scores = target.scores(particles, rng);
        scores.iter().zip(particles).map(|(score, &z)| power * score + (1.0 - power) * prior(z)).collect()
    }
}

impl Sampler for Scheduled {
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo {
        let [done, all] = self.iterations;
        let power = HOTTEST.powf(self.anneal.saturating_sub(done) as f64 / self.anneal.max(1) as f64);
        (self.dams.rate, self.iterations[0]) = (self.rate * super::decay(done, all), done + 1);
        self.dams.step(&Tempered(target, self.prior, power), rng)
    }

    fn samples(&self) -> &[f64] {
        self.dams.samples()
    }
}

/// One sampler's run.
pub(super) struct Lap {
    /// By iteration: densely at first, and then about every tenth more.
    pub discrepancies: Vec<(usize, f64)>,
    /// The last ones, as they are shown.
    pub samples: Vec<f64>,
}

impl Lap {
    pub fn run(
        sampler: &mut dyn Sampler,
        target: &impl Known,
        iterations: usize,
        rng: &mut dyn Rng,
        tick: &dyn Fn(),
    ) -> Self {
        let mut discrepancies = vec![(0, target.discrepancy(sampler.samples()))];
        for iteration in 1..=iterations {
            sampler.step(target, rng);
            let last = discrepancies[discrepancies.len() - 1].0;
            if iteration > last + last / 10 || iteration == iterations {
                discrepancies.push((iteration, target.discrepancy(sampler.samples())));
            }
            tick();
        }
        Self { discrepancies, samples: target.shown(sampler.samples()) }
    }
}

/// By iteration, over repeats of one sampler.
pub(super) fn curve(laps: &[&Lap]) -> Vec<(f64, Estimate)> {
    let point = |at: usize| {
        let sample: Vec<_> = laps.iter().map(|lap| lap.discrepancies[at].1).collect();
        (laps[0].discrepancies[at].0 as f64, Estimate::bootstrap(&sample))
    };
    (0..laps[0].discrepancies.len()).map(point).collect()
}

/// The first iteration at which `curve` is at or below `goal`.
pub(super) fn arrival(curve: &[(f64, Estimate)], goal: f64) -> Option<usize> {
    curve.iter().find(|point| point.1.value <= goal).map(|point| point.0 as usize)
}

pub(super) fn arrival_text(arrival: Option<usize>) -> String {
    arrival.map_or("never".to_owned(), |iteration| iteration.to_string())
}
