//! From episodes to what optimisers and models learn from.

mod baseline;
mod columns;
mod gae;
mod labelled;
mod replay;
mod samples;
mod trial_sample;

pub(crate) use self::baseline::baseline_memory;
pub use self::columns::Column;
pub(crate) use self::columns::{RowFormat, step_count};
pub(crate) use self::gae::{Gae, discount_in_place, standardised};
pub(crate) use self::labelled::{Labelled, Queue};
pub use self::replay::ReplayBuffer;
pub(crate) use self::replay::StoredTrial;
pub use self::samples::Samples;
pub(crate) use self::trial_sample::{Archive, Sampling, TrialSample};
