//! The policy's passes under TRPO and under a meta-gradient, which need products of second order.

pub(crate) mod batched;
mod executor;
pub(crate) mod fused;

pub(crate) use self::executor::{BackendKind, Executor};
use self::fused::ActivationCache;
use crate::acting::TaskPolicies;
use crate::data::Samples;
use crate::policy::TaskParams;

/// One task's policy on one batch of its episodes.
#[derive(Clone, Copy)]
pub(crate) struct TaskBatch<'a> {
    pub weights: &'a [f64],
    pub particles: &'a [f64],
    /// Standard normal `ξ` in `W = z·μ + σ·ξ`, or nothing without weight noise.
    pub noise: &'a [f32],
    pub samples: &'a Samples,
    /// For a batch that is run many times: Hessian products alone, or gradients and Fisher products.
    pub cache: Option<&'a ActivationCache>,
}

impl<'a> TaskBatch<'a> {
    pub fn new(policies: &'a TaskPolicies, task: usize, samples: &'a Samples) -> Self {
        let TaskParams { weights, particles } = &policies.params[task];
        Self { weights, particles, noise: &policies.noise[task], samples, cache: None }
    }
}

/// A mean over samples. At the policy that collected them, all have the same gradient, but not
/// the same Hessian.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Objective {
    /// `ln π · A`, as in the MAML code.
    LogLikelihood,
    /// `π / π_old · A`, which also credits the first batch's exploration.
    Ratio,
    /// PPO's: `Ratio`, which gains nothing from moving further than this from 1.
    Clipped(f32),
}

impl Objective {
    /// The factor of `A ∇ ln π` in a sample's gradient.
    #[inline]
    pub fn factor(self, advantage: f32, ratio: impl FnOnce() -> f32) -> f32 {
        match self {
            Self::LogLikelihood => 1.0,
            Self::Ratio => ratio(),
            Self::Clipped(clip) => {
                Some(ratio()).filter(|ratio| advantage.signum() * (ratio - 1.0) <= clip).unwrap_or(0.0)
            }
        }
    }
}

/// TRPO's surrogate objective and constraint: how a policy differs from the one that collected.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) struct Surrogate {
    /// The mean of `(π / π_old − 1) · A`.
    pub gain: f64,
    /// The mean of `KL(π_old ‖ π)`.
    pub kl: f64,
}

/// Each pass takes the batches of one group of tasks, and gives a result for each.
pub(crate) trait Backend: Send + Sync {
    /// The most tasks in a group.
    fn tasks_at_once(&self) -> usize;
    fn surrogates(&self, batches: &[TaskBatch]) -> Vec<Surrogate>;
    fn gradients(&self, batches: &[TaskBatch], objective: Objective) -> Vec<TaskParams>;
    fn hessian_products(
        &self,
        batches: &[TaskBatch],
        objective: Objective,
        tangents: &[TaskParams],
    ) -> Vec<TaskParams>;
    /// The products with the policy's Fisher information, averaged over the samples' observations.
    fn fisher_products(&self, batches: &[TaskBatch], tangents: &[TaskParams]) -> Vec<TaskParams>;
    fn cache(&self) -> Option<ActivationCache> {
        None
    }
}
