//! Each layer has its definition on the tape, and then its kernel.

mod gru;
mod mlp;
mod niaf;
#[cfg(test)]
mod tests;

pub use self::gru::Gru;
pub use self::mlp::{Activations, Gate, Mlp, MlpTrace, Multiplier};
pub use self::niaf::{Linearised, Niaf, NiafStart};
