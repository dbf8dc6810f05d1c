//! Flows, particle samplers and exchangeable processes, and the automatic differentiation that they
//! are written in. This crate knows nothing of reinforcement learning.
//!
//! - To sample a posterior, implement [`Target`] and step a [`Sampler`]: [`Dams`] or a baseline.
//!   [`Classifier`] is the same method in its multiplicative form. These follow "Bayesian Meta
//!   Sampling for Fast Uncertainty Adaptation" (ICLR 2020), and equation numbers refer to it.
//! - [`Bruno`] is "Conditional BRUNO" (Korshunova et al.): a model of exchangeable observations.

mod adam;
mod adapter;
mod bruno;
mod classifier;
mod elbo;
mod graph;
mod niaf;
mod samplers;

pub use adam::Adam;
pub use adapter::Adapter;
pub use bruno::{Belief, Bruno, Process, RealNvp, Sequences};
pub use classifier::{Batch, Classifier, Cnn, Round};
pub use elbo::MultiplicativeLayer;
pub use graph::{Device, Graph, Stored, Var};
pub use niaf::Niaf;
pub use samplers::{Dams, Sampler, Sghmc, Sgld, StepInfo, Svgd, Target};

/// `count` standard normal numbers.
pub(crate) fn normals(rng: &mut dyn rand::Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rand_distr::Distribution::sample(&rand_distr::StandardNormal, rng)).collect()
}

#[cfg(test)]
pub(crate) fn seeded(seed: u64) -> impl rand::Rng {
    <rand_xoshiro::Xoshiro256PlusPlus as rand::SeedableRng>::seed_from_u64(seed)
}
