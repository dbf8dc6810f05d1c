//! Samplers that need only the gradient of a log-density. Each holds a set of particles.

mod baselines;
mod dams;
#[cfg(test)]
mod tests;

use rand::Rng;

pub use self::baselines::{Sghmc, Sgld, Svgd};
pub use self::dams::Dams;

/// A distribution to sample.
pub trait Target {
    /// Numbers in one sample.
    fn dimensions(&self) -> usize;

    /// `∇ ln p` at each row of `particles`, in the same layout. A target with much data may estimate
    /// it from a minibatch that it draws with `rng`.
    fn scores(&self, particles: &[f64], rng: &mut dyn Rng) -> Vec<f64>;

    /// Numbers of about unit size that tell this target from others of its family, such as its data.
    /// Only a [conditioned](Dams::conditioned) sampler reads them.
    fn context(&self) -> Vec<f64> {
        Vec::new()
    }
}

/// Moves particles toward a target. The target may change between steps: that is adaptation.
pub trait Sampler {
    /// One update, which takes the scores once.
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo;

    /// The particles, a row each.
    fn samples(&self) -> &[f64];
}

/// What a sampler reports of one step.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct StepInfo {
    /// The root mean square of the scores. If it is not finite, the step size is too large.
    pub score_size: f64,
}

impl StepInfo {
    fn of(scores: &[f64]) -> Self {
        Self {
            score_size: (scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64).sqrt(),
        }
    }
}
