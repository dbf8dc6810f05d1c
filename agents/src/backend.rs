//! The network passes that the learner needs, whoever computes them.

use std::sync::OnceLock;

use quickpaw_bayes::Niaf;

use crate::fused::{Linearised, Memo};
use crate::samples::Samples;

/// The parameters of one task's policy. Tangents and gradients have the same form.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Point {
    /// Laid out as the [`crate::network::Network`] says.
    pub weights: Vec<f64>,
    /// A row `z` for each episode, or nothing for a plain network.
    pub particles: Vec<f64>,
}

/// One task's policy on one batch of its episodes.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub weights: &'a [f64],
    pub particles: &'a [f64],
    /// Standard normal `ξ` in `W = z·μ + σ·ξ`, or nothing without weight noise.
    pub noise: &'a [f32],
    pub samples: &'a Samples,
    /// For a job that is run many times: Hessian products alone, or gradients and Fisher products.
    pub memo: Option<&'a Memo>,
}

/// A mean over samples. At the policy that collected them, the two have equal gradients and
/// different Hessians.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Objective {
    /// `ln π · A`, as in the MAML code.
    LogLikelihood,
    /// `π / π_old · A`, which also credits the first batch's exploration.
    Ratio,
}

/// How a policy differs from the one that collected the samples.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) struct Change {
    /// The mean of `(π / π_old − 1) · A`.
    pub gain: f64,
    /// The mean of `KL(π_old ‖ π)`.
    pub kl: f64,
}

/// Each pass takes the jobs of one group of tasks, and gives a result for each.
pub(crate) trait Backend: Send + Sync {
    /// The size of a group.
    fn tasks_at_once(&self) -> usize;
    fn changes(&self, jobs: &[Job]) -> Vec<Change>;
    fn gradients(&self, jobs: &[Job], objective: Objective) -> Vec<Point>;
    fn hessian_products(&self, jobs: &[Job], objective: Objective, tangents: &[Point]) -> Vec<Point>;
    /// With the policy's Fisher information, averaged over the samples' observations.
    fn fisher_products(&self, jobs: &[Job], tangents: &[Point]) -> Vec<Point>;
    fn memo(&self) -> Option<Memo> {
        None
    }
    fn sampler(&self, flow: Niaf, parameters: &[f64]) -> Box<dyn Sampler>;
}

/// The inputs of many products with one sampler.
pub(crate) struct Draws {
    pub inputs: Vec<f64>,
    pub memo: OnceLock<Linearised>,
}

impl Draws {
    pub fn new(inputs: Vec<f64>) -> Self {
        Self { inputs, memo: OnceLock::new() }
    }
}

/// A NIAF at fixed parameters ψ. `inputs` has a row `[ε, Γ]` for each sample.
pub(crate) trait Sampler: Sync {
    fn sample(&self, inputs: &[f64]) -> Vec<f64>;
    /// `∂z/∂ψ · tangent`.
    fn push_forward(&self, draws: &Draws, tangent: &[f64]) -> Vec<f64>;
    /// `(∂z/∂ψ)ᵀ · cotangent`.
    fn pull_back(&self, draws: &Draws, cotangent: &[f64]) -> Vec<f64>;
}
