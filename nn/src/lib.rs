//! Small neural networks in `f32`, on the processor's best vector instructions and with no tape.
//!
//! A [`Layout`] names the blocks of a model's parameters, and [`Params`] holds them as the products
//! of [`Matrix`] read them. [`Mlp`] and [`Gru`] are layers with hand-derived derivatives, and
//! [`Adam`] follows those.
//!
//! This crate serves quickpaw alone. Only what quickpaw re-exports is stable.

mod activation;
mod adam;
mod gru;
mod layout;
mod matrix;
mod mlp;
mod params;
pub mod prefetch;
mod product;
pub mod simd;

pub use activation::{Activation, Finish};
pub use adam::Adam;
pub use gru::{Gru, GruTrace};
pub use layout::Layout;
pub use matrix::{Matrix, View};
pub use mlp::{Mlp, MlpTrace};
pub use params::Params;
pub use product::{Start, Term, flops_on_this_thread};
pub use pulp;
pub use simd::Register;
