//! The behaviours of policy networks: one network for all tasks, or one for each.

mod draws;
mod inference;
mod per_task;
mod remembering;
mod shared;
mod squashed;

pub(crate) use self::inference::Inference;
pub(crate) use self::per_task::TaskPolicies;
pub(crate) use self::remembering::{Filter, Tracking};
pub(crate) use self::shared::SharedPolicy;
pub(crate) use self::squashed::SquashedPolicy;
