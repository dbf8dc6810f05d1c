//! The negative log-likelihood of each trial's rewards, with `w` integrated out, as a mean over steps.
//!
//! With the trial's posterior `N(μ, Σ)` and a step's residual `e = z − φ·μ`, the gradient by `z` is `e`, and that
//! by `φ` is `Σφ − eμ`.

use quickpaw_bayes::{Graph, Var};
use quickpaw_nn::{Layout, Mlp, MlpTrace, Params, View};

use super::posterior::{MIN_NOISE, Posterior, Whitened};
use crate::optim::{Loss, forward_on_graph, rows_on_graph};
use crate::vector::{add_scaled, dot};

pub(super) struct Likelihood<'a> {
    network: &'a Mlp,
    layout: &'a Layout,
    trials: usize,
    /// The steps of each trial.
    steps: usize,
    /// Standardised transitions, trial after trial.
    pub rows: Vec<f32>,
    trace: MlpTrace,
}

impl<'a> Likelihood<'a> {
    pub fn new(network: &'a Mlp, layout: &'a Layout, trials: usize, steps: usize) -> Self {
        Self { network, layout, trials, steps, rows: vec![], trace: network.trace(trials * steps) }
    }
}

impl Loss for Likelihood<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let count = self.trials * self.steps;
        let rows = View::dense(&self.rows, self.rows.len() / count);
        let labels = rows.columns(1..rows.shape[1]);
        self.network.forward(params, labels, &mut self.trace);
        let (outputs, _, pulled) = self.trace.head();
        let mut loss = 0.0;
        for first in (0..count).step_by(self.steps) {
            let whiten = |row: usize| Whitened::new(outputs.row(row), rows.row(row)[0]);
            let steps: Vec<_> = (first..first + self.steps).map(whiten).collect();
            let mut posterior = Posterior::new(steps[0].features.len(), &[]);
            loss += steps.iter().map(|step| posterior.observe(step) + step.noise.ln()).sum::<f64>();
            for (row, Whitened { noise, z, features }) in (first..).zip(steps) {
                let residual = z - dot(&features, &posterior.mean);
                let mut by_features = posterior.gain(&features);
                add_scaled(&mut by_features, -residual, &posterior.mean);
                let by_l = (1.0 - residual * z - dot(&by_features, &features)) * (noise - MIN_NOISE);
                for (cell, by) in
                    pulled.row_mut(row).iter_mut().zip([-residual, by_l].into_iter().chain(by_features))
                {
                    *cell = (by / (noise * count as f64)) as f32;
                }
            }
        }
        self.network.backward(params, labels, &mut self.trace, gradient);
        loss / count as f64
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let count = self.trials * self.steps;
        let rows = rows_on_graph(graph, &self.rows, count);
        let outputs = forward_on_graph(self.network, self.layout, leaves, rows.columns(1..rows.shape()[1]));
        let size = outputs.shape()[1] - 2;
        let log_noise = (outputs.columns(1..2).exp() + MIN_NOISE).ln();
        let precision = (log_noise * -1.0).exp();
        let zs =
            ((rows.columns(0..1) - outputs.columns(0..1)) * precision).reshape([self.trials, self.steps]);
        let all = (outputs.columns(2..2 + size) * precision).reshape([self.trials, self.steps * size]);

        // Kalman's filter for all trials at once.
        let mut mean = graph.constant(&vec![0.0; self.trials * size], [self.trials, size]);
        let identity = (0..self.trials * size * size).map(|at| f64::from(at % size == at / size % size));
        let stack = [self.trials, size, size];
        let mut covariance =
            graph.constant(&Vec::from_iter(identity), [self.trials, size * size]).restack(stack);
        let mut loss = log_noise.sum();
        for step in 0..self.steps {
            let features = all.columns(step * size..(step + 1) * size);
            let gain =
                features.restack([self.trials, 1, size]).matmul(covariance).restack([1, self.trials, size]);
            let log_variance = ((gain * features).row_sums() + 1.0).ln();
            let inverse = (log_variance * -1.0).exp();
            let error = zs.columns(step..step + 1) - (mean * features).row_sums();
            loss = loss + (log_variance + error.square() * inverse).sum() * 0.5;
            mean = mean + gain * (error * inverse);
            let scaled = (gain * inverse).restack([self.trials, 1, size]);
            covariance = covariance - gain.restack([self.trials, size, 1]).matmul(scaled);
        }
        loss * (1.0 / count as f64)
    }
}
