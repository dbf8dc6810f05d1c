//! The built-in methods. Each has its keys, its estimate of memory and its way of acting.

mod bruno;
pub(crate) mod dams;
pub(crate) mod maml;
mod multitask;

use crate::learner::Method;

/// The first is the default.
pub(crate) fn built_in() -> [Method; 4] {
    [dams::method(), maml::method(), multitask::method(), bruno::method()]
}
