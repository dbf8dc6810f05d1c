//! Draws particles from the NIAF, and carries their velocities back to its parameters (eq. 8).

use rand::Rng;

use quickpaw_nn::{Device, Graph, Layout, Niaf, NiafStart, Var};

use crate::random::{normals, stratified_normals};

/// `z = centre + spread · NIAF(ε; Γ)`, where Γ is a sample of the last round and its score, or describes the target.
#[derive(Debug, Clone)]
pub(crate) struct MetaSampler {
    pub layout: Layout,
    pub niaf: Niaf,
    centre: f64,
    pub spread: f64,
}

impl MetaSampler {
    /// For the many particles that multiply a network's weights, around 1.
    pub fn of_multipliers(dimensions: usize, spread: f64) -> Self {
        let mut layout = Layout::default();
        let niaf = Niaf::new(&mut layout, "", dimensions, 2 * dimensions, false, NiafStart::Smooth);
        Self { layout, niaf, centre: 1.0, spread }
    }

    /// For samples around 0, which may have several modes.
    pub fn of_samples(dimensions: usize, context: usize, spread: f64) -> Self {
        let mut layout = Layout::default();
        let niaf = Niaf::new(&mut layout, "", dimensions, context, true, NiafStart::Modes);
        Self { layout, niaf, centre: 0.0, spread }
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

    /// A row `[ε, Γ]` for each of `count` particles, with the same Γ in all. The noise is a Latin hypercube: mass
    /// moves between modes only through the few particles that lie between them, which independent draws often miss.
    pub fn inputs_given(&self, count: usize, context: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        assert_eq!(context.len(), self.niaf.context(), "the target's context has another size");
        let noise = Vec::from_iter((0..self.niaf.dimensions()).map(|_| stratified_normals(rng, count)));
        (0..count)
            .flat_map(|row| noise.iter().map(move |own| own[row]).chain(context.iter().copied()))
            .collect()
    }

    pub fn particles(&self, device: &Device, parameters: &[f64], inputs: &[f64]) -> Vec<f64> {
        device.run(|graph| {
            let (params, _) = graph.bind_vector(&self.layout, parameters, None);
            (self.niaf.transform(params, self.rows(graph, inputs)) * self.spread + self.centre).values()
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
            let (params, leaves) = graph.bind_vector(&self.layout, parameters, None);
            let (flowed, log_density) = self.niaf.sample(params, self.rows(graph, inputs));
            let pushed = (flowed * graph.constant(velocities, flowed.shape())).row_sums() * self.spread;
            graph.gradient(pushed - log_density * entropy_weight, &leaves)
        })
    }

    fn rows<'g>(&self, graph: &'g Graph, inputs: &[f64]) -> Var<'g> {
        let width = self.niaf.dimensions() + self.niaf.context();
        graph.constant(inputs, [inputs.len() / width, width])
    }
}
