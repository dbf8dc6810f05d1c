//! Flows, particle samplers and exchangeable processes, and the automatic differentiation that they
//! are written in. This crate knows nothing of reinforcement learning.
//!
//! - To sample a posterior, implement [`Target`] and step a [`Sampler`]: [`Dams`] or a baseline.
//!   [`Classifier`] is the same method in its multiplicative form. These follow "Bayesian Meta
//!   Sampling for Fast Uncertainty Adaptation" (ICLR 2020), and equation numbers refer to it.
//! - [`Bruno`] is "Conditional BRUNO" (Korshunova et al.): a model of exchangeable observations.

mod adam;
mod bruno;
mod classifier;
mod dams;
mod graph;
mod random;
mod samplers;

pub use adam::Adam;
pub use bruno::{Belief, Bruno, Process, RealNvp, Sequences};
pub use classifier::{Batch, Classifier, Cnn, PosteriorDraw};
pub use dams::{Adapter, MultiplicativeLayer, Niaf};
pub use graph::{Device, Graph, Stored, Var};
pub use samplers::{Dams, Sampler, Sghmc, Sgld, StepInfo, Svgd, Target};

/// The former name of [`PosteriorDraw`].
#[deprecated(note = "renamed to `PosteriorDraw`")]
pub type Round = PosteriorDraw;
