//! Policy networks and their distributions over actions, apart from any rollout or training.

pub(crate) mod categorical;
mod distribution;
mod export;
mod gaussian;
mod multiplicative;
mod network;
mod program;
pub(crate) mod squashed;

pub(crate) use self::distribution::{Distribution, gains};
pub use self::export::Policy;
pub(crate) use self::gaussian::{Gaussian, MIN_LOG_STD};
pub(crate) use self::multiplicative::{MULTIPLICATIVE, TaskParams, load_weight_noise};
pub(crate) use self::network::{ActionKind, Network, read_widths};
pub(crate) use self::program::{Delivered, deliver_on_tape};
pub use self::program::{Port, Program};
