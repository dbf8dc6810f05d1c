//! Continuous actions: derivatives with respect to the mean `m` and the log-std `s`.
//! Below, `u = (a − m) / eˢ`.

use std::ops::Range;

use quickpaw_nn::{Activations, Matrix, Register, with_simd};

use super::super::cache::Tile;
use super::Head;
use crate::backend::{Objective, Surrogate};
use crate::data::Samples;
use crate::policy::Gaussian;
use crate::vector::{add_scaled, widen};

pub(super) struct GaussianHead<'a> {
    samples: &'a Samples,
    log_std: &'a [f64],
    new: Gaussian,
    old: Gaussian,
    /// One row each: `1 / eˢ`, `ṡ`, and a tile's share of the log-std's gradient.
    scale: Matrix,
    spread: Matrix,
    partial: Matrix,
    gradient: Vec<f64>,
    sums: Surrogate,
}

impl<'a> GaussianHead<'a> {
    pub fn new(log_std: &'a [f64], samples: &'a Samples, tangent: Option<&[f64]>) -> Self {
        let size = log_std.len();
        let new = Gaussian::new(log_std);
        let zeros = vec![0.0; size];
        let spread = Gaussian::where_free(log_std, tangent.unwrap_or(&zeros));
        Self {
            samples,
            log_std,
            old: Gaussian::new(&samples.log_std),
            scale: Matrix::from_rows(&widen(&new.inverse_std), size),
            spread: Matrix::from_rows(&spread, size),
            partial: Matrix::zeros(1, size),
            gradient: zeros,
            sums: Surrogate::default(),
            new,
        }
    }

    /// The action, and the mean that it was drawn around.
    #[inline]
    fn sample(&self, row: usize) -> [&'a [f32]; 2] {
        let samples = self.samples;
        let size = self.gradient.len();
        [&samples.actions[row * size..][..size], &samples.outputs[row * size..][..size]]
    }

    #[inline]
    fn ratio(&self, row: usize, mean: &[f32]) -> f32 {
        let [action, old_mean] = self.sample(row);
        self.new.log_ratio(mean, &self.old, old_mean, action).exp()
    }

    /// The factor of `∇ ln π` in the objective's gradient.
    #[inline]
    fn weight(&self, objective: Objective, row: usize, mean: &[f32]) -> f32 {
        let advantage = self.samples.advantages[row];
        advantage / self.samples.rows() as f32 * objective.factor(advantage, || self.ratio(row, mean))
    }
}

impl Head for GaussianHead<'_> {
    fn surrogate(&self) -> Surrogate {
        let rows = self.samples.rows() as f64;
        Surrogate {
            gain: self.sums.gain / rows,
            kl: self.sums.kl / rows + self.new.spread_divergence(&self.old),
        }
    }

    fn log_std_gradient(&self) -> Vec<f64> {
        Gaussian::where_free(self.log_std, &self.gradient)
    }

    fn measure(&mut self, outputs: &Matrix, rows: Range<usize>) {
        for (at, row) in rows.enumerate() {
            let mean = outputs.row(at);
            self.sums.gain += f64::from((self.ratio(row, mean) - 1.0) * self.samples.advantages[row]);
            self.sums.kl += f64::from(self.new.mean_divergence(mean, self.sample(row)[1]));
        }
    }

    /// The objective's gradient, from `∂ ln π/∂m = u / eˢ` and `∂ ln π/∂s = u² − 1`.
    fn score(&mut self, objective: Objective, outputs: &Matrix, pulled: &mut Matrix, rows: Range<usize>) {
        for (at, row) in rows.enumerate() {
            let mean = outputs.row(at);
            let weight = self.weight(objective, row, mean);
            let action = self.sample(row)[0];
            let targets = pulled.row_mut(at).iter_mut().zip(&mut self.gradient);
            for ((grad_mean, grad_log_std), ((action, mean), scale)) in
                targets.zip(action.iter().zip(mean).zip(&self.new.inverse_std))
            {
                let u = (action - mean) * scale;
                *grad_mean = weight * u * scale;
                *grad_log_std += f64::from(weight * (u * u - 1.0));
            }
        }
    }

    /// Writes the same gradient to the trace, with each row's weight and `u`.
    fn trace(&self, objective: Objective, tile: &mut Tile, rows: Range<usize>) {
        let last = tile.last();
        let weights = &mut tile.weights;
        let Activations { gradients, curves, .. } = &mut tile.mlp.activations;
        for (at, row) in rows.enumerate() {
            let mean = tile.mlp.outputs.row(at);
            let action = self.sample(row)[0];
            weights[at] = self.weight(objective, row, mean);
            let targets = gradients[last].row_mut(at).iter_mut().zip(curves[last].row_mut(at));
            for ((grad_mean, u), ((action, mean), scale)) in
                targets.zip(action.iter().zip(mean).zip(&self.new.inverse_std))
            {
                *u = (action - mean) * scale;
                *grad_mean = weights[at] * *u * scale;
            }
        }
    }

    /// The tangent of that gradient, from `u̇ = −ṁ / eˢ − u ṡ`.
    fn score_tangent(&mut self, objective: Objective, tile: &mut Tile, rows: Range<usize>) {
        let last = tile.last();
        let Self { scale, spread, partial, .. } = &mut *self;
        let shifts = &tile.mlp.tangents[last];
        let deviates = &tile.mlp.activations.curves[last];
        let pulled = &mut tile.mlp.pulled[last];
        partial.clear();
        with_simd!(|simd| for (at, &weight) in tile.weights[..rows.len()].iter().enumerate() {
            let mut moved = Register::splat(simd, 0.0);
            if objective != Objective::LogLikelihood {
                for register in 0..scale.width(simd) {
                    let u = deviates.get(simd, at, register);
                    let shift = shifts.get(simd, at, register);
                    moved = moved + u * shift * scale.get(simd, 0, register);
                    moved = moved + (u * u - 1.0) * spread.get(simd, 0, register);
                }
                moved = moved.all(weight * moved.sum());
            }
            for register in 0..scale.width(simd) {
                let u = deviates.get(simd, at, register);
                let scale = scale.get(simd, 0, register);
                let widening = u * spread.get(simd, 0, register);
                let fall = shifts.get(simd, at, register).fma(scale, widening);
                pulled.set(at, register, (moved * u - (fall + widening) * weight) * scale);
                let grad_log_std = moved * (u * u - 1.0) - u * fall * (2.0 * weight);
                partial.set(0, register, partial.get(simd, 0, register) + grad_log_std);
            }
        });
        add_scaled(&mut self.gradient, 1.0, &widen(self.partial.row(0)));
    }

    /// The Fisher information, which is diagonal: `1 / e²ˢ` for the mean and 2 for the log-std.
    fn apply_fisher(&mut self, _outputs: &Matrix, shifts: &Matrix, pulled: &mut Matrix, rows: usize) {
        let share = 1.0 / self.samples.rows() as f32;
        with_simd!(|simd| for register in 0..self.scale.width(simd) {
            let scale = self.scale.get(simd, 0, register);
            for at in 0..rows {
                pulled.set(at, register, shifts.get(simd, at, register) * (scale * scale * share));
            }
        });
        add_scaled(&mut self.gradient, 2.0 * rows as f64 * f64::from(share), &widen(self.spread.row(0)));
    }
}
