//! From episodes to what optimisers and models learn from.

mod baseline;
mod gae;
mod samples;
mod transitions;

pub(crate) use self::baseline::baseline_memory;
pub(crate) use self::gae::{gae, standardised};
pub use self::samples::Samples;
pub(crate) use self::transitions::{transition_size, write_step, write_transition};
