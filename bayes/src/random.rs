//! Random numbers.

/// `count` standard normal numbers.
pub(crate) fn normals(rng: &mut dyn rand::Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rand_distr::Distribution::sample(&rand_distr::StandardNormal, rng)).collect()
}

#[cfg(test)]
pub(crate) fn seeded(seed: u64) -> impl rand::Rng {
    <rand_xoshiro::Xoshiro256PlusPlus as rand::SeedableRng>::seed_from_u64(seed)
}
