//! Small neural networks, on the processor's best vector instructions or on dfdx's devices.
//!
//! A [`Layout`] names the blocks of a model's parameters, and [`Params`] holds them. A loss is written
//! once, with [`Var`]s on a [`Graph`], and any [`Device`] differentiates it. On the CPU, a [`Layer`] such as an
//! [`Mlp`] is one node of the tape, which runs its own kernel. A [`TrainState`] follows the gradient.
//!
//! This crate serves quickpaw alone. Only what quickpaw re-exports is stable.

mod activation;
mod kronecker;
mod layers;
mod layout;
mod matrix;
mod optimizer;
mod params;
pub mod prefetch;
mod product;
pub mod simd;
mod soap;
mod tape;

pub use activation::Activation;
pub use kronecker::KroneckerFactors;
pub use layers::{Activations, Gate, Gru, Linearised, Mlp, MlpTrace, Multiplier, Niaf, NiafStart};
pub use layout::{Block, Init, Layout};
pub use matrix::{Matrix, View};
pub use optimizer::{Adam, Gradient, Optimizer, TrainState};
pub use params::Params;
pub use product::{Start, flops_on_this_thread};
pub use pulp;
pub use simd::Register;
pub use soap::Soap;
pub use tape::{Binary, Bound, Device, Graph, Layer, Node, Operation, Stored, Table, Trace, Unary, Var};
