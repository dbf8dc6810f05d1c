//! Running means and deviations of the columns of some rows.

use quickpaw_envs::Error;

use crate::tensors::{Loader, Saver};

/// The sums over some rows that a [`Standardiser`] learns from.
#[derive(Debug, Clone, Default)]
pub(crate) struct ColumnSums {
    rows: f64,
    /// For each column, the sum of its values and that of their squares.
    columns: Vec<[f64; 2]>,
}

impl ColumnSums {
    pub fn add_rows(&mut self, rows: &[f32], width: usize) {
        self.columns.resize(width, [0.0; 2]);
        for row in rows.chunks_exact(width) {
            self.rows += 1.0;
            for ([sum, squares], value) in
                self.columns.iter_mut().zip(row.iter().map(|&value| f64::from(value)))
            {
                (*sum, *squares) = (*sum + value, *squares + value * value);
            }
        }
    }
}

pub(crate) struct Moments {
    pub mean: f32,
    pub deviation: f32,
}

/// The identity until it has seen rows. It holds `f32`, which a checkpoint keeps exactly.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Standardiser {
    means: Vec<f32>,
    deviations: Vec<f32>,
    updates: f32,
    /// The columns that keep the mean of their first batch. Their deviation is measured from that.
    is_pinned: Vec<bool>,
}

impl Standardiser {
    pub fn new(width: usize) -> Self {
        Self::pinning(vec![false; width])
    }

    pub fn pinning(is_pinned: Vec<bool>) -> Self {
        Self {
            means: vec![0.0; is_pinned.len()],
            deviations: vec![0.0; is_pinned.len()],
            updates: 0.0,
            is_pinned,
        }
    }

    /// Gives `sums` the weight of each earlier one, or `least_weight` of the whole if that is more.
    pub fn update(&mut self, sums: &ColumnSums, least_weight: f64) {
        self.updates += 1.0;
        let weight = least_weight.max(1.0 / f64::from(self.updates));
        for (((mean, deviation), [sum, squares]), &is_pinned) in
            self.means.iter_mut().zip(&mut self.deviations).zip(&sums.columns).zip(&self.is_pinned)
        {
            let new_mean = sum / sums.rows;
            let old_mean = f64::from(*mean);
            let new_variance = (squares / sums.rows - new_mean * new_mean).max(0.0);
            let shift = new_mean - old_mean;
            let moved = if is_pinned && self.updates > 1.0 { 0.0 } else { weight * shift };
            let variance = (1.0 - weight) * (f64::from(*deviation).powi(2) + moved * moved)
                + weight * (new_variance + (shift - moved).powi(2));
            (*mean, *deviation) = ((old_mean + moved) as f32, variance.sqrt() as f32);
        }
    }

    /// Each column's `(mean, factor)`. A column that has not varied beyond rounding is only shifted.
    pub fn maps(&self) -> impl Iterator<Item = (f32, f32)> + Clone {
        let factor = |mean: f32, deviation: f32| {
            if deviation > 1e-6 * mean.abs() + 1e-12 { 1.0 / deviation } else { 1.0 }
        };
        self.means
            .iter()
            .zip(&self.deviations)
            .map(move |(&mean, &deviation)| (mean, factor(mean, deviation)))
    }

    pub fn moments(&self, column: usize) -> Moments {
        Moments { mean: self.means[column], deviation: self.deviations[column] }
    }

    /// How many batches it has taken in.
    pub fn updates(&self) -> f32 {
        self.updates
    }

    /// Writes `rows` to `standardised`, through the [`Self::maps`] of some standardiser.
    pub fn apply(maps: &[(f32, f32)], rows: &[f32], standardised: &mut [f32]) {
        for (row, target) in rows.chunks_exact(maps.len()).zip(standardised.chunks_exact_mut(maps.len())) {
            for ((target, value), (mean, factor)) in target.iter_mut().zip(row).zip(maps) {
                *target = (value - mean) * factor;
            }
        }
    }

    pub fn save(&self, name: &str, saver: &mut Saver) {
        for (part, values) in
            [("mean", &self.means[..]), ("std", &self.deviations), ("updates", &[self.updates])]
        {
            saver.matrix(&format!("{name}.{part}"), values.len(), values);
        }
    }

    pub fn load(&mut self, name: &str, loader: &mut Loader) -> Result<(), Error> {
        let updates = std::slice::from_mut(&mut self.updates);
        for (part, values) in
            [("mean", &mut self.means[..]), ("std", &mut self.deviations), ("updates", updates)]
        {
            values.copy_from_slice(loader.matrix(&format!("{name}.{part}"), [1, values.len()])?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_pool_and_a_constant_column_is_only_shifted() {
        let mut standardiser = Standardiser::new(2);
        assert!(standardiser.maps().eq([(0.0, 1.0); 2]));
        for rows in [[1.0, 0.3, 3.0, 0.3], [7.0, 0.3, 9.0, 0.3]] {
            let mut sums = ColumnSums::default();
            sums.add_rows(&rows, 2);
            standardiser.update(&sums, 0.0);
        }
        assert!(standardiser.maps().eq([(5.0, 1.0 / 10f32.sqrt()), (0.3, 1.0)]));
        let mut saver = Saver::default();
        standardiser.save("x", &mut saver);
        let mut restored = Standardiser::new(2);
        restored.load("x", &mut Loader::new(&saver.tensors)).unwrap();
        assert_eq!(restored, standardiser);
    }
}
