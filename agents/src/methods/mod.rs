//! The built-in methods.

mod bruno;
mod bruno_kernel;
pub(crate) mod dams;
pub(crate) mod maml;
mod multitask;
mod pearl;
mod rl2;
mod varibad;

use crate::learner::Method;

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
