//! The built-in methods. Each has its keys, its estimate of memory and its way of acting.

pub(crate) mod bruno;
pub(crate) mod dams;
pub(crate) mod maml;
mod multitask;
pub(crate) mod pearl;
pub(crate) mod rl2;
pub(crate) mod varibad;

use crate::learner::Method;

/// So many of the first methods have a table in every run's config.
pub(crate) const FIRST_RELEASED: usize = 4;

/// The first is the default.
pub(crate) fn built_in() -> [Method; 7] {
    [
        dams::method(),
        maml::method(),
        multitask::method(),
        bruno::method(),
        rl2::method(),
        varibad::method(),
        pearl::method(),
    ]
}
