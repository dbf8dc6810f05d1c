//! Draws particles from the NIAF, and carries their velocities back to its parameters (eq. 8).

use rand::Rng;

use super::niaf::Niaf;
use crate::graph::{Device, Graph, Var};
use crate::random::normals;

/// `z = centre + spread · NIAF(ε; Γ)`, where Γ is a sample of the last round and its score, or describes the target.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MetaSampler {
    pub niaf: Niaf,
    centre: f64,
    spread: f64,
}

impl MetaSampler {
    pub fn new(dimensions: usize, centre: f64, spread: f64) -> Self {
        Self { niaf: Niaf::new(dimensions, 2 * dimensions), centre, spread }
    }

    /// A row `[ε, Γ]` for each of `count` particles. Without a last round, Γ = 0.
    pub fn inputs(&self, count: usize, last: Option<[&[f64]; 2]>, rng: &mut dyn Rng) -> Vec<f64> {
        let size = self.niaf.dimensions();
        let mut inputs = Vec::new();
        // Scores can have any size, and must not drown the noise however many there are.
        let squashed = |value: f64| value.tanh() / (size as f64).sqrt();
        for row in (0..count).map(|particle| particle * size..(particle + 1) * size) {
            inputs.extend(normals(rng, size));
            if let Some([samples, scores]) = last {
                inputs.extend(samples[row.clone()].iter().map(|z| squashed((z - self.centre) / self.spread)));
                inputs.extend(scores[row].iter().map(|score| squashed(score * self.spread)));
            } else {
                inputs.resize(inputs.len() + 2 * size, 0.0);
            }
        }
        inputs
    }

    /// A row `[ε, Γ]` for each of `count` particles, with the same Γ in all.
    pub fn inputs_given(&self, count: usize, context: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        assert_eq!(context.len(), self.niaf.context(), "the target's context has another size");
        (0..count).flat_map(|_| [&normals(rng, self.niaf.dimensions()), context].concat()).collect()
    }

    pub fn particles(&self, device: &Device, parameters: &[f64], inputs: &[f64]) -> Vec<f64> {
        device.run(|graph| {
            let (leaves, inputs) = self.record(graph, parameters, inputs);
            (self.niaf.transform(graph, &leaves, inputs) * self.spread + self.centre).values()
        })
    }

    /// Eq. 8, `Σ_i (∂z_i/∂ψ)ᵀ v_i`, plus `entropy_weight` times the gradient of `−Σ_i ln q(z_i)`.
    pub fn vector_jacobian_product(
        &self,
        device: &Device,
        parameters: &[f64],
        inputs: &[f64],
        velocities: &[f64],
        entropy_weight: f64,
    ) -> Vec<f64> {
        device.run(|graph| {
            let (leaves, inputs) = self.record(graph, parameters, inputs);
            let (flowed, log_density) = self.niaf.flow(graph, &leaves, inputs, entropy_weight != 0.0);
            let pushed = (flowed * graph.constant(velocities, flowed.shape())).row_sums() * self.spread;
            graph.gradient(
                log_density.map_or(pushed, |log_density| pushed - log_density * entropy_weight),
                &leaves,
            )
        })
    }

    /// The parameters and the inputs on `graph`.
    fn record<'a>(&self, graph: &'a Graph, parameters: &[f64], inputs: &[f64]) -> (Vec<Var<'a>>, Var<'a>) {
        let width = self.niaf.dimensions() + self.niaf.context();
        (
            graph.matrices(parameters, None, &self.niaf.shapes()),
            graph.constant(inputs, [inputs.len() / width, width]),
        )
    }
}
