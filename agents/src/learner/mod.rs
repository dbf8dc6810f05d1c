//! What every method is, and what it is built from.

mod agent;
mod blocks;
mod common;
mod memory;
mod method;
mod normalised;
mod off_policy;
mod on_policy;
mod optimizer;
mod shared;
mod task_model;

pub use self::agent::Agent;
pub use self::blocks::Learner;
pub(crate) use self::common::{Common, OptimizerKind};
pub(crate) use self::memory::{PARAMETER, Workload, tape_numbers};
pub use self::method::Method;
pub(crate) use self::method::Recipe;
pub(crate) use self::normalised::Normalised;
pub(crate) use self::off_policy::OffPolicy;
pub(crate) use self::on_policy::{OnPolicy, Returns};
pub(crate) use self::optimizer::Optimizer;
pub(crate) use self::shared::Shared;
pub(crate) use self::task_model::{Lesson, ReplayModel, TaskModel};
