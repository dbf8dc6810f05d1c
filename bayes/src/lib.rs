//! Flows and particle samplers, and the automatic differentiation that they are written in.
//!
//! This crate knows nothing of reinforcement learning. It follows "Bayesian Meta Sampling for Fast
//! Uncertainty Adaptation" (Wang et al., ICLR 2020), and equation numbers refer to that paper.

mod adapter;
mod elbo;
mod graph;
mod niaf;

pub use adapter::Adapter;
pub use elbo::MultiplicativeLayer;
pub use graph::{Graph, Var};
pub use niaf::Niaf;
