//! The forward pass of one task's network: a few rows at a time, each from another episode.

use quickpaw_nn::{Activation, Finish, Matrix, Start, View};

use crate::policy::{MULTIPLICATIVE, Network, load_weight_noise};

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
    /// `particles` has a row for each episode and `noise` is `ξ`. A plain network has neither.
    pub fn new(network: &Network, weights: &[f64], particles: &[f64], noise: &[f32], rows: usize) -> Self {
        let widths = &network.mlp.widths;
        let layer = |index: usize| Matrix::from_rows(&weights[network.layer(index)], widths[index + 1]);
        let noise = (!noise.is_empty()).then(|| {
            let [inputs, outputs] = network.layer_shape(MULTIPLICATIVE);
            let mut scaled = Matrix::zeros(inputs, outputs);
            load_weight_noise(&mut scaled, &weights[network.log_sigma()], noise);
            scaled
        });
        Self {
            activation: network.mlp.activation,
            layers: (0..network.layers()).map(layer).collect(),
            outputs: widths[1..].iter().map(|&width| Matrix::zeros(rows, width)).collect(),
            particles: (!particles.is_empty())
                .then(|| [(); 2].map(|()| Matrix::from_rows(particles, network.particle_size()))),
            noise,
        }
    }

    /// The network's outputs for each row of `observations`.
    pub fn forward(&mut self, observations: &[f32]) -> &Matrix {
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
        &self.outputs[last]
    }
}
