//! What a quickpaw agent acts in: task families, robots and physics engines.
//!
//! A [`Family`] draws [`Task`]s and builds a [`Batch`] that steps many episodes at once, and a
//! [`VectorEnv`] runs that within the horizon and the action bounds. The [`Registry`] makes families
//! from their id and their `[env]` settings. To add your own, implement [`Environment`], and hand it
//! to [`family_of`] in an [`Entry`]. [`check`] tests the result.

mod check;
mod described;
mod engine;
mod error;
mod family;
mod locomotion;
mod navigation;
mod python;
mod registry;
mod robot;
mod scene;
mod settings;
mod simulator;
mod single;
mod stream;
mod task;
mod vector;
mod wrapped;

pub use check::{Checkup, Finding, check};
pub use error::Error;
pub use family::{Batch, Family, Outcome, Spaces, Step};
#[doc(hidden)]
pub use python::serve;
pub use registry::{Entry, Registry};
pub use scene::{Face, Scene, Segment};
pub use settings::{Settings, suggestion};
pub use simulator::Simulator;
pub use single::{Environment, batch_of, family_of};
pub use stream::Stream;
pub use task::{Draw, Task, Tasks};
pub use vector::VectorEnv;

/// The former name of [`Simulator`].
#[deprecated(note = "renamed to `Simulator`")]
pub type Replay = Simulator;

#[doc(hidden)]
pub mod kernels;
