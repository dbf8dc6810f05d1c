//! The multiplicative layer (Louizos and Welling 2017; DAMS's eq. 3): `W = z ∘ μ + σ ∘ ξ`, where a
//! particle `z` scales the layer's inputs, and `ξ` is standard normal noise.

use quickpaw_nn::{Activation, Gate, Init, Matrix, Register, with_simd};

use super::Network;

/// The layer whose inputs a particle scales.
pub(crate) const MULTIPLICATIVE: usize = 1;
/// Where `ln σ` starts.
const INITIAL_LOG_SIGMA: f64 = -9.0;
/// The deviation of `B` at first. It is large, so that the policy differs by task from the start.
const PARTICLE_SCALE: f64 = 0.7;
/// Under RMSNorm a particle cannot saturate the next layer, and each drift of the latents would reach the action.
const NORMED_PARTICLE_SCALE: f64 = 0.35;

/// The parameters of one task's policy. Tangents and gradients have the same form.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct TaskParams {
    /// Laid out as the [`Network`] says.
    pub weights: Vec<f64>,
    /// A row `z` for each episode, or nothing for a plain network.
    pub particles: Vec<f64>,
}

impl Network {
    /// The same network, with a learned `ln σ` for each weight of the multiplicative layer.
    pub fn with_weight_noise(mut self) -> Self {
        let name = format!("layer{MULTIPLICATIVE}.log_sigma");
        self.log_sigma =
            Some(self.layout.add(&name, self.layer_shape(MULTIPLICATIVE), Init::Constant(INITIAL_LOG_SIGMA)));
        self
    }

    /// The same network, whose particle is `z = 1 + yB` for `latents` numbers `y` after each observation.
    /// `gain` multiplies the first `B`.
    pub fn with_latents(mut self, latents: usize, gain: f64) -> Self {
        let columns = self.input_size()..self.input_size() + latents;
        let scale =
            if self.mlp.activation == Activation::RmsSilu { NORMED_PARTICLE_SCALE } else { PARTICLE_SCALE };
        let block =
            self.layout.add("particle_map", [latents, self.particle_size()], Init::Normal(gain * scale));
        self.mlp.gate = Some(Gate { block, columns });
        self
    }

    pub fn particle_size(&self) -> usize {
        self.mlp.widths[MULTIPLICATIVE]
    }

    /// Moves a `particle` into the weights that it scales.
    pub fn fold_particle(&self, particle: &[f64], weights: &mut [f64]) {
        let [_, outputs] = self.layer_shape(MULTIPLICATIVE);
        for (row, scale) in weights[self.layer(MULTIPLICATIVE)].chunks_exact_mut(outputs).zip(particle) {
            row.iter_mut().for_each(|weight| *weight *= scale);
        }
    }
}

/// Overwrites the leading rows of `noise` with `σ ∘ ξ = exp(log_sigma) ∘ draws`.
pub(crate) fn load_weight_noise(noise: &mut Matrix, log_sigma: &[f64], draws: &[f32]) {
    let inputs = log_sigma.len() / noise.columns;
    noise.load(log_sigma);
    with_simd!(|simd| {
        for cell in noise.cells_mut(simd, 0..inputs) {
            *cell = Register(simd, *cell).exp().1;
        }
        for (input, draws) in draws.chunks_exact(noise.columns).enumerate() {
            noise.row_mut(input).iter_mut().zip(draws).for_each(|(cell, draw)| *cell *= draw);
            noise.clear_padding(input);
        }
    });
}
