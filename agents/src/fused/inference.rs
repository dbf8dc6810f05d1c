//! The forward pass for acting: a few rows at a time, each from another episode.

use super::activation::Finish;
use super::layer::{Factors, Layer};
use super::matrix::{Matrix, View};
use super::product::Start;
use crate::network::{Activation, MULTIPLICATIVE, Network};

/// One task's policy, ready for a fixed number of episodes.
pub(crate) struct Inference {
    activation: Activation,
    layers: Vec<Matrix>,
    outputs: Vec<Matrix>,
    /// A row for each episode, and the same times the multiplicative layer's inputs.
    particles: Option<[Matrix; 2]>,
    /// `σ ∘ ξ`.
    noise: Option<Matrix>,
}

impl Inference {
    /// `particles` and `noise` are as in [`crate::backend::Job`].
    pub fn new(network: &Network, weights: &[f64], particles: &[f64], noise: &[f32], rows: usize) -> Self {
        let layer =
            |index: usize| Matrix::from_rows(&weights[network.layer(index)], network.widths[index + 1]);
        let noise = (!noise.is_empty()).then(|| {
            let mut factors = Factors::zeros(network.layer_shape(MULTIPLICATIVE));
            factors.load_noise(&weights[network.log_sigma()], noise);
            let Layer { weights, .. } = factors.noise;
            weights
        });
        Self {
            activation: network.activation,
            layers: (0..network.layers()).map(layer).collect(),
            outputs: network.widths[1..].iter().map(|&width| Matrix::zeros(rows, width)).collect(),
            particles: (!particles.is_empty())
                .then(|| [(); 2].map(|()| Matrix::from_rows(particles, network.particle_size()))),
            noise,
        }
    }

    /// The mean action for each row of `observations`.
    pub fn means(&mut self, observations: &[f32], means: &mut [f32]) {
        let observations = View::dense(observations, self.layers[0].rows - 1);
        let rows = observations.shape[0];
        let last = self.layers.len() - 1;
        for (index, weights) in self.layers.iter().enumerate() {
            let (below, rest) = self.outputs.split_at_mut(index);
            let inputs = below.last().map_or(observations, |below| below.view(rows));
            let start = Start::Bias(weights);
            let finish = if index < last { Finish::Apply(self.activation) } else { Finish::Nothing };
            if let (MULTIPLICATIVE, Some([particles, scaled])) = (index, &mut self.particles) {
                scaled.multiply_cells(particles, &below[index - 1]);
                match &self.noise {
                    Some(noise) => {
                        rest[0].multiply_then(start, &[(scaled.view(rows), weights), (inputs, noise)], finish)
                    }
                    None => rest[0].multiply_then(start, &[(scaled.view(rows), weights)], finish),
                }
            } else {
                rest[0].multiply_then(start, &[(inputs, weights)], finish);
            }
        }
        for (row, mean) in means.chunks_exact_mut(self.outputs[last].columns).enumerate() {
            mean.copy_from_slice(self.outputs[last].row(row));
        }
    }
}
