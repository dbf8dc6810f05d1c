//! Random numbers.

use rand::{Rng, RngExt};

/// `count` standard normal numbers.
pub(crate) fn normals(rng: &mut dyn Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rand_distr::Distribution::sample(&rand_distr::StandardNormal, rng)).collect()
}

#[cfg(test)]
pub(crate) fn seeded(seed: u64) -> impl rand::Rng {
    <rand_xoshiro::Xoshiro256PlusPlus as rand::SeedableRng>::seed_from_u64(seed)
}

/// A standard normal number from each of `count` equally likely stretches, in a random order.
pub(crate) fn stratified_normals(rng: &mut dyn Rng, count: usize) -> Vec<f64> {
    let order = rand::seq::index::sample(rng, count, count);
    order.iter().map(|at| normal_quantile((at as f64 + rng.random_range(1e-9..1.0)) / count as f64)).collect()
}

/// Within 0.00045 (Abramowitz and Stegun, 26.2.23).
fn normal_quantile(share: f64) -> f64 {
    let t = (-2.0 * share.min(1.0 - share).max(1e-15).ln()).sqrt();
    let size = t
        - (2.515_517 + t * (0.802_853 + t * 0.010_328))
            / (1.0 + t * (1.432_788 + t * (0.189_269 + t * 0.001_308)));
    size.copysign(share - 0.5)
}
