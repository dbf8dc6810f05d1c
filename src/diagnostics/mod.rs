//! Measures this machine: how fast it trains, and whether a device computes what the CPU does.

pub(crate) mod agreement;
pub(crate) mod bench;
