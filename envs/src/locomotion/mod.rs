//! Families in which a simulated robot moves.

pub(crate) mod cheetah;
pub(crate) mod formula;
