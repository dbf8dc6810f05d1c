//! What every method is, and what it is built from.

mod agent;
mod blocks;
mod method;
mod normalised;
mod shared;

pub use self::agent::Agent;
pub(crate) use self::blocks::Common;
pub use self::blocks::Learner;
pub use self::method::Method;
pub(crate) use self::method::{Recipe, Workload};
pub(crate) use self::normalised::Normalised;
pub(crate) use self::shared::Shared;
