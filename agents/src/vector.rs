//! Arithmetic on flat vectors, and minibatches of their rows.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Several sums, so that an addition need not wait for the one before.
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|at| sums[at] += a[at] * b[at]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

/// `target += factor · other`, over the length that they share.
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, other: &[f64]) {
    target.iter_mut().zip(other).for_each(|(target, other)| *target += factor * other);
}

pub(crate) fn scaled(factor: f64, values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| factor * value).collect()
}

pub(crate) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}

pub(crate) fn standard_normals(count: usize, rng: &mut impl Rng) -> Vec<f32> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

pub(crate) fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

pub(crate) fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

/// Rounds to what a checkpoint holds, so that a resumed run goes on from the very same numbers.
pub(crate) fn storable(values: &[f64]) -> Vec<f64> {
    widen(&narrow(values))
}

/// Shard `index` of `count` even ones.
pub(crate) fn shard<T>(all: &[T], index: usize, count: usize) -> &[T] {
    &all[index * all.len() / count..(index + 1) * all.len() / count]
}

/// The indices below `rows` in a random order, cut into the fewest even minibatches of at most `size`.
pub(crate) fn minibatches(rows: usize, size: usize, rng: &mut impl Rng) -> Vec<Vec<usize>> {
    let order = rand::seq::index::sample(rng, rows, rows).into_vec();
    let count = rows.div_ceil(size);
    (0..count).map(|index| shard(&order, index, count).to_vec()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minibatches_are_even_and_hold_each_row_once() {
        let batches = minibatches(11, 5, &mut quickpaw_envs::Stream::new(0).rng());
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [3, 4, 4]);
        let mut rows = batches.concat();
        assert!(!rows.is_sorted());
        rows.sort();
        assert!(rows.into_iter().eq(0..11));
    }
}
