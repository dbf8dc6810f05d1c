//! Targets that go from flattened to true, and DAMS on them at a falling rate.

use quickpaw_bayes::{Dams, Sampler, StepInfo, Target};
use rand::Rng;

use super::flags::parse_share;
use super::numerics::cosine_decay;

/// The power that a tempered density starts from.
const HOTTEST: f64 = 0.1;

/// How DAMS approaches each target.
#[derive(Clone, Copy, clap::Args)]
pub(super) struct Schedule {
    /// The share of the iterations over which DAMS's target goes from flattened to true, which lets it find new modes
    #[arg(long, default_value_t = 0.4, value_parser = parse_share)]
    anneal: f64,
    /// The same for a sampler that was meta-trained [default: as --anneal]
    #[arg(long, value_parser = parse_share)]
    adapted_anneal: Option<f64>,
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
    /// The iterations done so far.
    done: usize,
    /// The iterations in all.
    total: usize,
}

impl Schedule {
    /// The schedule of a sampler that was meta-trained.
    pub fn adapted(self) -> Self {
        Self { anneal: self.adapted_anneal.unwrap_or(self.anneal), ..self }
    }

    pub fn start(self, dams: &Dams, prior: Prior, rate: f64, iterations: usize) -> Scheduled {
        let mut dams = dams.clone();
        dams.elbo_weight = self.elbo_weight;
        Scheduled {
            dams,
            rate,
            anneal: (self.anneal * iterations as f64) as usize,
            prior,
            done: 0,
            total: iterations,
        }
    }
}

/// A density whose likelihood is raised to some power. Flattening the prior too would send mass to
/// the outer modes, where it would stay.
pub(super) struct Tempered<'a> {
    target: &'a dyn Target,
    prior: Prior,
    power: f64,
}

impl<'a> Tempered<'a> {
    /// The target after `done` iterations, if it becomes the true one after `anneal`.
    pub fn after(done: usize, anneal: usize, target: &'a dyn Target, prior: Prior) -> Self {
        Self { target, prior, power: HOTTEST.powf(anneal.saturating_sub(done) as f64 / anneal.max(1) as f64) }
    }
}

impl Target for Tempered<'_> {
    fn context(&self) -> Vec<f64> {
        self.target.context()
    }

    fn dimensions(&self) -> usize {
        self.target.dimensions()
    }

    fn scores(&self, particles: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let Self { target, prior, power } = self;
        let scores = target.scores(particles, rng);
        scores.iter().zip(particles).map(|(score, &z)| power * score + (1.0 - power) * prior(z)).collect()
    }
}

impl Sampler for Scheduled {
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo {
        let tempered = Tempered::after(self.done, self.anneal, target, self.prior);
        self.dams.rate = self.rate * cosine_decay(self.done, self.total);
        self.done += 1;
        self.dams.step(&tempered, rng)
    }

    fn samples(&self) -> &[f64] {
        self.dams.samples()
    }
}
