//! The shape of a policy network, and where its parameters lie in a flat vector.

use std::ops::Range;

use rand::{Rng, RngExt};

/// Where `ln σ` of the multiplicative layer's weights starts.
const INITIAL_LOG_SIGMA: f64 = -9.0;

/// The nonlinearity of hidden layers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// Each with its name in configs and files.
    pub const NAMES: [(&str, Self); 2] = [("relu", Self::Relu), ("tanh", Self::Tanh)];
}

/// A perceptron that gives the mean of a Gaussian over actions, or the logits of discrete ones.
///
/// Its parameters are each layer's `[inputs, outputs]` weights and its biases, then the actions'
/// log-std unless they are discrete, then with weight noise the `ln σ` of each weight of the multiplicative layer.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Network {
    /// The observation, the hidden layers and the action.
    pub widths: Vec<usize>,
    pub activation: Activation,
    pub weight_noise: bool,
    pub is_categorical: bool,
}

/// The layer whose inputs a particle scales (eq. 3).
pub(crate) const MULTIPLICATIVE: usize = 1;

impl Network {
    pub fn layers(&self) -> usize {
        self.widths.len() - 1
    }

    pub fn observation_size(&self) -> usize {
        self.widths[0]
    }

    /// The outputs: one for each action dimension, or for each discrete action.
    pub fn action_size(&self) -> usize {
        self.widths[self.layers()]
    }

    pub fn particle_size(&self) -> usize {
        self.widths[MULTIPLICATIVE]
    }

    pub fn layer_shape(&self, layer: usize) -> [usize; 2] {
        [self.widths[layer], self.widths[layer + 1]]
    }

    fn start(&self, layer: usize) -> usize {
        self.widths[..=layer].windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum()
    }

    /// A layer's weights and then its biases, which makes `inputs + 1` rows.
    pub fn layer(&self, layer: usize) -> Range<usize> {
        self.start(layer)..self.start(layer + 1)
    }

    pub fn log_std(&self) -> Range<usize> {
        let start = self.start(self.layers());
        start..start + if self.is_categorical { 0 } else { self.action_size() }
    }

    /// Empty without weight noise.
    pub fn log_sigma(&self) -> Range<usize> {
        let start = self.log_std().end;
        let [inputs, outputs] = self.layer_shape(MULTIPLICATIVE);
        start..start + if self.weight_noise { inputs * outputs } else { 0 }
    }

    pub fn parameter_count(&self) -> usize {
        self.log_sigma().end
    }

    /// The name and shape of each block of parameters, in order.
    pub fn blocks(&self) -> Vec<(String, [usize; 2])> {
        let mut blocks = Vec::new();
        for layer in 0..self.layers() {
            blocks.push((format!("layer{layer}.weight"), self.layer_shape(layer)));
            blocks.push((format!("layer{layer}.bias"), [1, self.widths[layer + 1]]));
        }
        if !self.is_categorical {
            blocks.push(("log_std".to_owned(), [1, self.action_size()]));
        }
        if self.weight_noise {
            blocks.push((format!("layer{MULTIPLICATIVE}.log_sigma"), self.layer_shape(MULTIPLICATIVE)));
        }
        blocks
    }

    pub fn shapes(&self) -> Vec<[usize; 2]> {
        self.blocks().into_iter().map(|(_, shape)| shape).collect()
    }

    /// Xavier-uniform weights, zero biases and a log-std of zero.
    pub fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        let mut parameters = vec![0.0; self.parameter_count()];
        for layer in 0..self.layers() {
            let [inputs, outputs] = self.layer_shape(layer);
            let limit = (6.0 / (inputs + outputs) as f64).sqrt();
            parameters[self.layer(layer)][..inputs * outputs].fill_with(|| rng.random_range(-limit..limit));
        }
        parameters[self.log_sigma()].fill(INITIAL_LOG_SIGMA);
        parameters
    }
}
