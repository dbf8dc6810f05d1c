//! The behaviours of policy networks.

mod draws;
mod networks;
mod played;
mod squashed;

pub(crate) use self::networks::TaskPolicies;
pub(crate) use self::squashed::SquashedPolicy;
