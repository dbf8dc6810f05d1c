//! The NIAF over a few latents, for many samples at once: each lane holds one latent of one sample.
//! [`Niaf::sample`] is its reference.

use std::ops::Range;

use quickpaw_bayes::Niaf;
use quickpaw_nn::{Activation, Layout, Matrix, Mlp, MlpTrace, Params, Start};

use crate::backend::fused::sigmoidal;

/// Samples that go through the sigmoidal layers together, and stay in the first-level cache.
const TILE: usize = 16;

/// `ξ = G(ε; Γ, σ)`. Its blocks are those of [`Niaf::shapes`].
#[derive(Clone)]
pub(super) struct Flow {
    pub niaf: Niaf,
    /// From `[ε, Γ, σ]` to each latent's features.
    pub made: Mlp,
    /// The block that turns one latent's features into the parameters of `G`.
    last: usize,
    /// For each layer of the MADE, 1 where a weight may be other than 0.
    masks: [Matrix; 2],
}

/// Room for a fixed number of samples.
pub(super) struct FlowTrace {
    /// A row `[ε, Γ, σ]` for each sample, which the caller writes. The last two have every channel.
    pub inputs: Matrix,
    /// `ξ`, sample after sample.
    pub outputs: Vec<f32>,
    made: MlpTrace,
    /// A row for each feature, and then a row of ones.
    features: Matrix,
    parameters: Matrix,
    values: Matrix,
}

impl Flow {
    pub fn new(layout: &mut Layout, latents: usize, channels: usize) -> Self {
        let niaf = Niaf::new(latents, 2 * channels).rounding_up();
        let widths = vec![latents + 2 * channels, Niaf::HIDDEN, Niaf::FEATURES * latents];
        let made = Mlp::new(layout, "flow.", widths, Activation::Tanh);
        let last = layout.affine("flow.sigmoids", [Niaf::FEATURES, Niaf::FLOW_PARAMETERS]);
        let start = layout.range(made.layers.start).start;
        let mask = niaf.mask();
        let masks = [0, 1].map(|layer| {
            let range = layout.range(made.layers.start + layer);
            Matrix::from_rows(&mask[range.start - start..range.end - start], made.widths[layer + 1])
        });
        Self { niaf, made, last, masks }
    }

    /// Where the flow's parameters lie in the flat vector.
    pub fn range(&self, layout: &Layout) -> Range<usize> {
        layout.range(self.made.layers.start).start..layout.range(self.last).end
    }

    pub fn trace(&self, samples: usize) -> FlowTrace {
        let latents = self.niaf.dimensions();
        let lanes = |rows| Matrix::zeros(rows, TILE * latents);
        let mut features = lanes(Niaf::FEATURES + 1);
        features.row_mut(Niaf::FEATURES).fill(1.0);
        FlowTrace {
            inputs: Matrix::zeros(samples, self.made.widths[0]),
            outputs: vec![0.0; samples * latents],
            made: self.made.trace(samples),
            features,
            parameters: lanes(Niaf::FLOW_PARAMETERS),
            values: lanes(1),
        }
    }

    /// Fills [`FlowTrace::outputs`].
    pub fn forward(&self, params: &Params, trace: &mut FlowTrace) {
        let latents = self.niaf.dimensions();
        self.made.forward(params, trace.inputs.view(trace.inputs.rows), &mut trace.made);
        for samples in tiles(trace.inputs.rows) {
            self.condition(params, samples.clone(), trace);
            sigmoidal::transform(&trace.parameters, &mut trace.values);
            let outputs = &mut trace.outputs[samples.start * latents..samples.end * latents];
            outputs.copy_from_slice(&trace.values.row(0)[..outputs.len()]);
        }
    }

    /// After [`Self::forward`], takes the gradient of each `ξ` and that of `J = Σ ln ∂ξ/∂ε`. Adds
    /// the parameters' to `gradient`, and returns `J` and the gradient of the inputs' `Γ` and `σ`.
    pub fn backward(
        &self,
        params: &Params,
        trace: &mut FlowTrace,
        by_outputs: &[f32],
        by_log_slope: f32,
        gradient: &mut Params,
    ) -> (f64, Matrix) {
        let latents = self.niaf.dimensions();
        let rows = trace.inputs.rows;
        let mut cotangents = Matrix::zeros(2, TILE * latents);
        let mut by_features = Matrix::zeros(Niaf::FEATURES, TILE * latents);
        let mut features = Matrix::zeros(TILE * latents, Niaf::FEATURES + 1);
        let mut by_last = Matrix::zeros(Niaf::FLOW_PARAMETERS, Niaf::FEATURES + 1);
        let mut log_slope = 0.0;
        for samples in tiles(rows) {
            let lanes = samples.len() * latents;
            self.condition(params, samples.clone(), trace);
            cotangents.clear();
            cotangents.row_mut(0)[..lanes].copy_from_slice(&by_outputs[samples.start * latents..][..lanes]);
            cotangents.row_mut(1)[..lanes].fill(by_log_slope);
            sigmoidal::pull_back(&mut trace.parameters, &mut trace.values, &cotangents);
            log_slope += f64::from(trace.values.row(0)[..lanes].iter().sum::<f32>());

            features.transpose(&trace.features);
            by_last.multiply(Start::Keep, &[(trace.parameters.view(Niaf::FLOW_PARAMETERS), &features)]);
            by_features.multiply(Start::Zero, &[(params[self.last].view(Niaf::FEATURES), &trace.parameters)]);
            for (at, sample) in samples.enumerate() {
                for (feature, target) in
                    trace.made.head().2.row_mut(sample).chunks_exact_mut(latents).enumerate()
                {
                    target.copy_from_slice(&by_features.row(feature)[at * latents..][..latents]);
                }
            }
        }
        gradient[self.last].add_transposed(&by_last);
        self.made.backward(params, trace.inputs.view(rows), &mut trace.made, gradient);
        for (block, mask) in self.made.layers.clone().zip(&self.masks) {
            gradient[block].scale_cells(mask, mask.rows);
        }
        let mut by_inputs = Matrix::zeros(rows, self.made.widths[0]);
        self.made.input_gradient(params, &trace.made, rows, &mut by_inputs);
        (log_slope, by_inputs)
    }

    /// Spreads the noise of some `samples` over the lanes, and gives each lane its parameters of `G`.
    fn condition(&self, params: &Params, samples: Range<usize>, trace: &mut FlowTrace) {
        let latents = self.niaf.dimensions();
        trace.values.clear();
        for (at, sample) in samples.enumerate() {
            let lanes = at * latents..(at + 1) * latents;
            trace.values.row_mut(0)[lanes.clone()].copy_from_slice(&trace.inputs.row(sample)[..latents]);
            for (feature, values) in trace.made.outputs().row(sample).chunks_exact(latents).enumerate() {
                trace.features.row_mut(feature)[lanes.clone()].copy_from_slice(values);
            }
        }
        let last = params[self.last].view(Niaf::FEATURES + 1).transposed();
        trace.parameters.multiply(Start::Zero, &[(last, &trace.features)]);
    }
}

fn tiles(samples: usize) -> impl Iterator<Item = Range<usize>> {
    (0..samples).step_by(TILE).map(move |first| first..samples.min(first + TILE))
}
