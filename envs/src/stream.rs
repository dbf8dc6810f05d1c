//! Random streams addressed by a path of keys, so that no draw depends on the order of work.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// A node in a tree of independent random streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(u64);

impl Stream {
    /// The root of the tree that belongs to `seed`.
    pub fn new(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed).next_u64())
    }

    /// The child for an iteration, a task, an episode or any other index.
    pub fn at(self, index: usize) -> Self {
        Self::new(self.0 ^ index as u64)
    }

    /// The child for a purpose.
    pub fn named(self, purpose: &str) -> Self {
        purpose.bytes().fold(self.at(usize::MAX), |stream, byte| stream.at(byte.into()))
    }

    /// A seed of 53 bits, which survives JSON readers that hold numbers as doubles.
    pub fn seed(self) -> u64 {
        self.0 >> 11
    }

    /// The generator of this node.
    pub fn rng(self) -> impl Rng + Send + use<> {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn different_paths_give_different_seeds() {
        let mut seeds = HashSet::new();
        for seed in 0..10 {
            for purpose in ["pre", "post", "erp"] {
                for path in 0..400 {
                    let stream = Stream::new(seed).named(purpose).at(path / 20).at(path % 20);
                    assert!(seeds.insert(stream.seed()));
                }
            }
        }
    }
}
