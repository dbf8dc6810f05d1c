//! Discrete actions: derivatives with respect to the logits `m`, with `p = softmax(m)`.

use std::ops::Range;

use quickpaw_nn::Matrix;

use super::super::cache::Tile;
use super::Head;
use crate::backend::{Objective, Surrogate};
use crate::data::Samples;
use crate::policy::categorical::{log_normaliser, log_probabilities};

pub(super) struct CategoricalHead<'a> {
    samples: &'a Samples,
    sums: Surrogate,
}

impl<'a> CategoricalHead<'a> {
    pub fn new(samples: &'a Samples) -> Self {
        Self { samples, sums: Surrogate::default() }
    }

    /// The action, and the logits that it was drawn from.
    fn sample(&self, row: usize, size: usize) -> (usize, &'a [f32]) {
        (self.samples.actions[row] as usize, &self.samples.outputs[row * size..][..size])
    }

    fn ratio(&self, row: usize, logits: &[f32]) -> f32 {
        let (action, old) = self.sample(row, logits.len());
        (logits[action] - old[action] - (log_normaliser(logits) - log_normaliser(old))).exp()
    }

    /// Writes `w · (1ₐ − p)`, and returns `w`, the factor of `∇ ln π` in the objective's gradient.
    fn write_gradient(&self, objective: Objective, row: usize, logits: &[f32], gradient: &mut [f32]) -> f32 {
        let ratio = objective.factor(self.samples.advantages[row], || self.ratio(row, logits));
        let weight = ratio * self.samples.advantages[row] / self.samples.rows() as f32;
        gradient
            .iter_mut()
            .zip(log_probabilities(logits))
            .for_each(|(cell, log_p)| *cell = -weight * log_p.exp());
        gradient[self.samples.actions[row] as usize] += weight;
        weight
    }
}

impl Head for CategoricalHead<'_> {
    fn measure(&mut self, outputs: &Matrix, rows: Range<usize>) {
        for (at, row) in rows.enumerate() {
            let logits = outputs.row(at);
            let pairs = log_probabilities(self.sample(row, logits.len()).1).zip(log_probabilities(logits));
            // Adding Σ (p − p_old), which is 0, keeps the normalisers' rounding out of a small KL.
            self.sums.kl += pairs
                .map(|(old, new)| f64::from(old.exp() * (old - new) + new.exp() - old.exp()))
                .sum::<f64>();
            self.sums.gain += f64::from((self.ratio(row, logits) - 1.0) * self.samples.advantages[row]);
        }
    }

    fn score(&mut self, objective: Objective, outputs: &Matrix, pulled: &mut Matrix, rows: Range<usize>) {
        for (at, row) in rows.enumerate() {
            self.write_gradient(objective, row, outputs.row(at), pulled.row_mut(at));
        }
    }

    /// The trace keeps `p`.
    fn trace(&self, objective: Objective, tile: &mut Tile, rows: Range<usize>) {
        let last = tile.last();
        let trace = &mut tile.mlp.activations;
        for (at, row) in rows.enumerate() {
            let logits = tile.mlp.outputs.row(at);
            tile.weights[at] = self.write_gradient(objective, row, logits, trace.gradients[last].row_mut(at));
            trace.curves[last]
                .row_mut(at)
                .iter_mut()
                .zip(log_probabilities(logits))
                .for_each(|(p, log_p)| *p = log_p.exp());
        }
    }

    /// From `ṗ = p ∘ (ṁ − p·ṁ)`.
    fn score_tangent(&mut self, objective: Objective, tile: &mut Tile, rows: Range<usize>) {
        let last = tile.last();
        for (at, row) in rows.enumerate() {
            let shifts = tile.mlp.tangents[last].row(at);
            let probabilities = tile.mlp.activations.curves[last].row(at);
            let weight = tile.weights[at];
            let action = self.samples.actions[row] as usize;
            let pulled = tile.mlp.pulled[last].row_mut(at);
            let mean: f32 = probabilities.iter().zip(shifts).map(|(p, shift)| p * shift).sum();
            let moved =
                if objective != Objective::LogLikelihood { weight * (shifts[action] - mean) } else { 0.0 };
            for ((cell, p), shift) in pulled.iter_mut().zip(probabilities).zip(shifts) {
                *cell = -p * (moved + weight * (shift - mean));
            }
            pulled[action] += moved;
        }
    }

    /// It is `diag(p) − p pᵀ`, so it needs the outputs.
    fn apply_fisher(&mut self, outputs: &Matrix, tangents: &Matrix, pulled: &mut Matrix, rows: usize) {
        let share = 1.0 / self.samples.rows() as f32;
        for at in 0..rows {
            let shifts = tangents.row(at);
            let pulled = pulled.row_mut(at);
            pulled.iter_mut().zip(log_probabilities(outputs.row(at))).for_each(|(p, log_p)| *p = log_p.exp());
            let mean: f32 = pulled.iter().zip(shifts).map(|(p, shift)| p * shift).sum();
            pulled.iter_mut().zip(shifts).for_each(|(p, shift)| *p *= share * (shift - mean));
        }
    }

    fn surrogate(&self) -> Surrogate {
        let rows = self.samples.rows() as f64;
        Surrogate { gain: self.sums.gain / rows, kl: self.sums.kl / rows }
    }

    fn log_std_gradient(&self) -> Vec<f64> {
        vec![]
    }
}
