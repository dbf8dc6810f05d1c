//! Reads CSV files as people and their programs save them.

pub(crate) mod dialect;
pub(crate) mod marks;
