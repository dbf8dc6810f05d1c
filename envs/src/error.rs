//! The error type of environments and of everything built on them.

use std::any::Any;

/// Why something could not be done.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, file or argument is wrong, and the user can correct it.
    #[error("{0}")]
    Input(String),
    /// The episode in one slot of a batch failed.
    #[error("slot {slot}: {cause}")]
    Episode {
        /// Index into the batch.
        slot: usize,
        /// What went wrong.
        cause: String,
    },
    /// A failure that is neither the user's input nor one episode's.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Turns the payload that `catch_unwind` returned into an error that carries its message.
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let message = (payload.downcast_ref::<String>().map(String::as_str))
            .or_else(|| payload.downcast_ref::<&str>().copied());
        Self::Failed(format!("panicked: {}", message.unwrap_or("no message")))
    }
}
