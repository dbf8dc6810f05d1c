//! From episodes to what optimisers and models learn from.

mod baseline;
mod digest;
mod gae;
mod replay;
mod samples;
mod transitions;

pub(crate) use self::baseline::baseline_memory;
pub(crate) use self::digest::{Archive, Digest, Kept};
pub(crate) use self::gae::{gae, standardised};
pub use self::replay::ReplayBuffer;
pub(crate) use self::replay::StoredTrial;
pub use self::samples::Samples;
pub(crate) use self::transitions::{transition_size, write_step, write_transition};
