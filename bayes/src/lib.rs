//! Particle samplers and exchangeable processes. This crate knows nothing of reinforcement learning.
//!
//! - To sample a posterior, implement [`Target`] and step a [`Sampler`]: [`Dams`] or a baseline.
//!   [`Classifier`] is the same method in its multiplicative form. These follow "Bayesian Meta
//!   Sampling for Fast Uncertainty Adaptation" (ICLR 2020), and equation numbers refer to it.
//! - [`Bruno`] is "Conditional BRUNO" (Korshunova et al.): a model of exchangeable observations.

mod bruno;
mod classifier;
mod dams;
mod random;
mod samplers;

pub use bruno::{Belief, Bruno, BrunoModel, Process, RealNvp, Sequences};
pub use classifier::{Batch, Classifier, Cnn, EncodedClassifier, PosteriorDraw};
pub use dams::{Adapter, MultiplicativeLayer};
pub use samplers::{Dams, Sampler, Sghmc, Sgld, StepInfo, Svgd, Target};
