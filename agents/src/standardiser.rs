//! Running means and deviations of the columns of some rows.

use crate::vector::{narrow, widen};

/// Sums over rows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    rows: f64,
    /// Of each column, and of its square.
    sums: Vec<[f64; 2]>,
}

impl Tally {
    pub fn add_rows(&mut self, rows: &[f32], width: usize) {
        self.sums.resize(width, [0.0; 2]);
        for row in rows.chunks_exact(width) {
            self.rows += 1.0;
            for ([sum, squares], value) in self.sums.iter_mut().zip(row.iter().map(|&value| f64::from(value)))
            {
                (*sum, *squares) = (*sum + value, *squares + value * value);
            }
        }
    }
}

/// The identity until it has seen rows. It holds `f32`, which a checkpoint keeps exactly.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Standardiser {
    means: Vec<f32>,
    deviations: Vec<f32>,
    updates: f32,
}

impl Standardiser {
    pub fn new(width: usize) -> Self {
        Self::from_values(&vec![0.0; 2 * width + 1])
    }

    /// Gives `tally` the weight of each earlier one, or `least_weight` of the whole if that is more.
    pub fn update(&mut self, tally: &Tally, least_weight: f64) {
        self.updates += 1.0;
        let weight = least_weight.max(1.0 / f64::from(self.updates));
        for ((mean, deviation), [sum, squares]) in
            self.means.iter_mut().zip(&mut self.deviations).zip(&tally.sums)
        {
            let new_mean = sum / tally.rows;
            let old_mean = f64::from(*mean);
            let new_variance = (squares / tally.rows - new_mean * new_mean).max(0.0);
            let shift = new_mean - old_mean;
            let variance = (1.0 - weight) * (f64::from(*deviation).powi(2) + weight * shift * shift)
                + weight * new_variance;
            (*mean, *deviation) = ((old_mean + weight * shift) as f32, variance.sqrt() as f32);
        }
    }

    /// Each column's `(mean, factor)`. A column that has not varied beyond rounding is only shifted.
    pub fn maps(&self) -> impl Iterator<Item = (f32, f32)> + Clone {
        let factor = |mean: f32, deviation: f32| {
            if deviation > 1e-5 * mean.abs() + 1e-12 { 1.0 / deviation } else { 1.0 }
        };
        self.means
            .iter()
            .zip(&self.deviations)
            .map(move |(&mean, &deviation)| (mean, factor(mean, deviation)))
    }

    pub fn blocks(&self, prefix: &str) -> [(String, [usize; 2]); 3] {
        [("mean", self.means.len()), ("std", self.means.len()), ("updates", 1)]
            .map(|(name, size)| (format!("{prefix}.{name}"), [1, size]))
    }

    pub fn values(&self) -> Vec<f64> {
        widen(&[&self.means[..], &self.deviations, &[self.updates]].concat())
    }

    pub fn from_values(values: &[f64]) -> Self {
        let width = values.len() / 2;
        let values = narrow(values);
        Self {
            means: values[..width].to_vec(),
            deviations: values[width..2 * width].to_vec(),
            updates: values[2 * width],
        }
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
            let mut tally = Tally::default();
            tally.add_rows(&rows, 2);
            standardiser.update(&tally, 0.0);
        }
        assert!(standardiser.maps().eq([(5.0, 1.0 / 10f32.sqrt()), (0.3, 1.0)]));
        assert_eq!(Standardiser::from_values(&standardiser.values()), standardiser);
    }
}
