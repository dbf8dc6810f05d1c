//! What a quickpaw agent acts in: task families, robots and physics engines.
//!
//! A [`Family`] draws [`Task`]s and builds a [`Batch`] that steps many episodes at once, and a
//! [`VectorEnv`] runs that within the horizon and the action bounds. The [`Registry`] makes families
//! from their id and their `[env]` settings. To add your own, implement [`Environment`], and hand it
//! to [`family_of`] in an [`Entry`]. [`check`] tests the result.

// Imports run one way. The contract at the top level comes first, then `robot`, `engine`,
// `locomotion` and `python`, and last `check`, `registry` and `kernels`. The one exception is
// `Simulator`, which `Family::simulator` returns.

mod changing;
mod check;
mod draw;
mod engine;
mod entry;
mod error;
mod exploration;
mod family;
mod image;
mod locomotion;
mod navigation;
mod python;
mod registry;
mod robot;
mod scene;
mod settings;
mod single;
mod spaces;
mod stream;
mod task;
mod vector;
mod wrapped;

pub use check::{Checkup, Finding, check, quick_check};
pub use draw::{Draw, Tasks};
pub use engine::Simulator;
pub use entry::{Entry, Plan};
pub use error::Error;
pub use family::{Batch, Family, Names, Outcome, Step};
#[doc(hidden)]
pub use image::Image;
#[doc(hidden)]
pub use python::{python_sources, serve, set_interpreter};
pub use registry::Registry;
pub use scene::{Bearing, Face, Scene, Segment, Target};
pub use settings::{Settings, suggestion};
pub use single::{Environment, batch_of, family_of};
pub use spaces::Spaces;
pub use stream::Stream;
pub use task::Task;
pub use vector::VectorEnv;

#[doc(hidden)]
pub mod kernels;
