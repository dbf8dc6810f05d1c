//! What a quickpaw agent acts in: task families, robots and physics engines.
//!
//! A [`Family`] draws [`Task`]s and builds a [`Batch`] that steps many episodes at once. The
//! [`Registry`] makes families from their id and their `[env]` settings.

mod engine;
mod error;
mod family;
mod locomotion;
mod navigation;
mod oracle;
mod registry;
mod robot;
mod scene;
mod settings;
mod single;
mod stream;
mod task;

pub use error::Error;
pub use family::{Batch, Family, Outcome, Spaces, Step};
pub use locomotion::Replay;
pub use registry::{Entry, Registry};
pub use scene::{Scene, Segment};
pub use settings::{Settings, suggestion};
pub use single::{Environment, batch_of};
pub use stream::Stream;
pub use task::Task;

#[doc(hidden)]
pub mod kernels;
