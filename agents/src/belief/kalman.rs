//! Bayesian linear regression, by Kalman's filter. A step is a row `[z, φ]`, which says that `z = φ·w + ε` for
//! standard normal `w` and `ε`. The sums of some steps are `Σ φz` and then `Σ φφᵀ`.

use nalgebra::{DMatrix, DVector};
use quickpaw_nn::{Bound, Layer, Params, Var, View};

use crate::vector::{add_scaled, dot, widen};

/// A Gaussian over `w`.
pub(super) struct Kalman {
    mean: Vec<f64>,
    covariance: Vec<f64>,
}

impl Kalman {
    /// The posterior over so many `features` that `sums` stand for: the prior if they are empty.
    pub fn new(features: usize, sums: &[f64]) -> Self {
        let mut precision = DMatrix::identity(features, features);
        let mut moments = DVector::zeros(features);
        add_scaled(moments.as_mut_slice(), 1.0, sums);
        add_scaled(precision.as_mut_slice(), 1.0, sums.get(features..).unwrap_or_default());
        // Only sums that are not finite have no factor, and the rollout then says so.
        let covariance =
            precision.cholesky().map_or(DMatrix::repeat(features, features, f64::NAN), |own| own.inverse());
        Self { mean: (&covariance * moments).data.into(), covariance: covariance.data.into() }
    }

    /// Adds a `step` to `sums`.
    pub fn add(step: &[f64], sums: &mut [f64]) {
        for (sums, &factor) in sums.chunks_exact_mut(step.len() - 1).zip(step) {
            add_scaled(sums, factor, &step[1..]);
        }
    }

    /// The covariance times `features`.
    fn gain(&self, features: &[f64]) -> Vec<f64> {
        self.covariance.chunks_exact(features.len()).map(|row| dot(row, features)).collect()
    }

    /// Takes in a `step`. Returns `−ln p(z)` before it, less a constant.
    pub fn observe(&mut self, step: &[f64]) -> f64 {
        let gain = self.gain(&step[1..]);
        let variance = 1.0 + dot(&gain, &step[1..]);
        let error = step[0] - dot(&self.mean, &step[1..]);
        add_scaled(&mut self.mean, error / variance, &gain);
        for (row, own) in self.covariance.chunks_exact_mut(gain.len()).zip(&gain) {
            add_scaled(row, -own / variance, &gain);
        }
        0.5 * (variance.ln() + error * error / variance)
    }

    /// The means, and then the variances.
    pub fn moments(&self) -> impl Iterator<Item = &f64> {
        self.mean.iter().chain(self.covariance.iter().step_by(self.mean.len() + 1))
    }
}

/// [`Kalman::observe`] on the tape, for a stack of trials. Returns twice what that does.
pub(super) fn define_step<'g>(
    mean: &mut Var<'g>,
    covariance: &mut Var<'g>,
    target: Var<'g>,
    features: Var<'g>,
) -> Var<'g> {
    let gain = features.matmul(*covariance);
    let variance = (gain * features).row_sums() + 1.0;
    let error = target - (*mean * features).row_sums();
    *mean = *mean + gain * (error / variance);
    *covariance = *covariance - gain.transpose().matmul(gain / variance);
    variance.ln() + error.square() / variance
}

/// The negative log-likelihood of trials of so many `steps`, end to end, with each one's `w` integrated out.
#[derive(Clone, PartialEq)]
pub(crate) struct MarginalLikelihood {
    pub steps: usize,
}

impl Layer for MarginalLikelihood {
    /// The gradient of the inputs.
    type Trace = Vec<f32>;

    fn define<'g>(&self, params: Bound<'g>, inputs: &[Var<'g>]) -> Var<'g> {
        let [rows, width] = inputs[0].shape();
        let trials = rows / self.steps;
        let size = width - 1;
        let all = inputs[0].restack([trials, 1, self.steps * width]);
        let identity =
            Vec::from_iter((0..trials * size * size).map(|at| f32::from(at % size == at / size % size)));
        let mut covariance = params.graph().input(&identity, size).restack([trials, size, size]);
        let mut mean = params.graph().input(&vec![0.0; size], size);
        let mut loss = params.graph().input(&[0.0], 1);
        for first in (0..self.steps * width).step_by(width) {
            let features = all.columns(first + 1..first + width);
            loss = loss + define_step(&mut mean, &mut covariance, all.columns(first..first + 1), features);
        }
        loss.restack([1, 1, trials]).sum() * 0.5
    }

    fn output_shape(&self, _inputs: &[[usize; 2]]) -> [usize; 2] {
        [1, 1]
    }

    /// With a trial's posterior `N(μ, Σ)` and a step's residual `e = z − φ·μ`, the gradient is `[e, Σφ − eμ]`.
    fn forward(&self, _params: &Params, inputs: &[View], gradient: &mut Vec<f32>, output: &mut [f32]) {
        let [rows, width] = inputs[0].shape;
        gradient.clear();
        for first in (0..rows).step_by(self.steps) {
            let steps: Vec<_> = (first..first + self.steps).map(|row| widen(inputs[0].row(row))).collect();
            let mut posterior = Kalman::new(width - 1, &[]);
            output[0] += steps.iter().map(|step| posterior.observe(step)).sum::<f64>() as f32;
            for step in steps {
                let residual = step[0] - dot(&step[1..], &posterior.mean);
                let mut grad_features = posterior.gain(&step[1..]);
                add_scaled(&mut grad_features, -residual, &posterior.mean);
                gradient.extend([residual].into_iter().chain(grad_features).map(|slope| slope as f32));
            }
        }
    }

    fn backward(
        &self,
        _: &Params,
        _: &[View],
        gradient: &mut Vec<f32>,
        grad_output: &[f32],
        _: Option<&mut Params>,
    ) {
        gradient.iter_mut().for_each(|slope| *slope *= grad_output[0]);
    }

    fn add_input_gradient(&self, _: &Params, gradient: &mut Vec<f32>, _input: usize, grad_input: &mut [f32]) {
        grad_input.iter_mut().zip(gradient).for_each(|(sum, slope)| *sum += *slope);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::assert_close;

    #[test]
    fn the_recursion_and_the_sums_give_one_posterior() {
        let mut stepped = Kalman::new(2, &[]);
        let mut sums = [0.0; 6];
        for step in [[1.0, 1.0, 0.0], [3.0, 1.0, 2.0]] {
            stepped.observe(&step);
            Kalman::add(&step, &mut sums);
        }
        // The precision is [[3, 2], [2, 5]], whose determinant is 11.
        for posterior in [stepped, Kalman::new(2, &sums)] {
            assert_close(
                &Vec::from_iter(posterior.moments().copied()),
                &[8.0, 10.0, 5.0, 3.0].map(|x| x / 11.0),
                1e-9,
            );
        }
    }
}
