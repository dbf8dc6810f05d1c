//! The kernels on seeded inputs.

mod benches;
pub(crate) mod checks;
mod inputs;
mod losses;

pub use self::benches::each;
pub use self::checks::{device_errors, relative_error};
pub(crate) use self::inputs::{Inputs, normals};
pub(crate) use self::losses::losses;
