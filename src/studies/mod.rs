//! The experiments of both papers that are not about control, which `quickpaw bayes` runs.

mod context;
mod convergence;
mod data;
mod flags;
mod gaussians;
mod metrics;
mod nnsghmc;
mod numerics;
mod output;
mod snapshots;
mod tempering;
mod wave;

pub(crate) mod bnn;
pub(crate) mod family;
pub(crate) mod few_shot;
pub(crate) mod logistic;
pub(crate) mod mixture;
pub(crate) mod sine;
pub(crate) mod views;

pub(crate) use self::context::Context;
pub(crate) use self::output::Output;
