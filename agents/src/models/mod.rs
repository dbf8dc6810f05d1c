//! The parts that models of tasks are built from.

mod decoder;
mod fitted;
pub(crate) mod recurrence;

pub(crate) use self::decoder::{Decoder, DecoderTrace, Predicted};
pub(crate) use self::fitted::{Fit, Fitted, Scales};
