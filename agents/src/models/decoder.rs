//! The likelihood of some numbers of a transition, given others and the latents `y`.
//!
//! A network gives `c₀` and `c` for each number, and the prediction is `c₀ + c·y`. Each number is
//! Gaussian around that. Unless it is given, the variance is the likeliest on the minibatch, so that the
//! negative log-likelihood is `½ ln(mean squared error)`. What `y` explains well then counts most.

use std::ops::Range;

use quickpaw_bayes::{Graph, Var};
use quickpaw_envs::Spaces;
use quickpaw_nn::{Activation, Layout, Matrix, Mlp, MlpTrace, Params, View};

use crate::data::transition_size;
use crate::optim::{forward_on_graph, side_by_side};

/// The least variance of a standardised number.
const MIN_VARIANCE: f32 = 1e-4;

#[derive(Clone)]
pub(crate) struct Decoder {
    pub mlp: Mlp,
    /// The columns of a transition that it reads, and those that it predicts.
    given: Range<usize>,
    predicted: Range<usize>,
    /// What each predicted number counts in the loss.
    weight: f32,
}

/// Rows to predict.
#[derive(Clone, Copy)]
pub(crate) struct Predicted<Rows> {
    /// Standardised transitions, and any further columns, which are not read.
    pub transitions: Rows,
    pub latents: Rows,
    /// One over the variance, if that is given.
    pub precision: Option<f32>,
}

/// Room for a fixed number of rows.
pub(crate) struct DecoderTrace {
    inputs: Matrix,
    by_inputs: Matrix,
    mlp: MlpTrace,
}

impl Decoder {
    /// Adds to `layout` the decoder of the reward, and that of the observation's change unless it has no weight.
    pub fn all(layout: &mut Layout, spaces: &Spaces, sizes: [usize; 2], dynamics_weight: f64) -> Vec<Self> {
        let end = transition_size(spaces);
        let change = end - spaces.observation_size;
        let mut decoders = vec![Self::new(layout, "reward", [1..end, 0..1], sizes, 1.0)];
        if dynamics_weight > 0.0 {
            decoders.push(Self::new(layout, "dynamics", [1..change, change..end], sizes, dynamics_weight));
        }
        decoders
    }

    /// Its predicted numbers together count `weight`.
    fn new(
        layout: &mut Layout,
        name: &str,
        [given, predicted]: [Range<usize>; 2],
        [width, latents]: [usize; 2],
        weight: f64,
    ) -> Self {
        let widths = vec![given.len() + latents, width, width, (1 + latents) * predicted.len()];
        let mlp = Mlp::new(layout, &format!("{name}."), widths, Activation::Relu);
        Self { mlp, weight: weight as f32 / predicted.len() as f32, given, predicted }
    }

    pub fn trace(&self, rows: usize) -> DecoderTrace {
        let inputs = Matrix::zeros(rows, self.mlp.widths[0]);
        DecoderTrace { by_inputs: inputs.clone(), inputs, mlp: self.mlp.trace(rows) }
    }

    /// The loss. Adds to the gradients of both the parameters and the latents.
    pub fn gradient(
        &self,
        params: &Params,
        Predicted { transitions, latents, precision }: Predicted<View>,
        trace: &mut DecoderTrace,
        gradient: &mut Params,
        by_latents: &mut [f32],
    ) -> f64 {
        let rows = trace.inputs.rows;
        let size = self.predicted.len();
        for row in 0..rows {
            let (given, own) = trace.inputs.row_mut(row).split_at_mut(self.given.len());
            given.copy_from_slice(&transitions.row(row)[self.given.clone()]);
            own.copy_from_slice(latents.row(row));
        }
        self.mlp.forward(params, trace.inputs.view(rows), &mut trace.mlp);
        let (outputs, _, pulled) = trace.mlp.head();

        // The room for the gradient of `c₀` holds the errors until their variances are known.
        let mut variances = vec![MIN_VARIANCE; size];
        for row in 0..rows {
            let errors = &mut pulled.row_mut(row)[..size];
            let (offsets, slopes) = outputs.row(row).split_at(size);
            for ((error, offset), target) in
                errors.iter_mut().zip(offsets).zip(&transitions.row(row)[self.predicted.clone()])
            {
                *error = offset - target;
            }
            for (slopes, y) in slopes.chunks_exact(size).zip(latents.row(row)) {
                errors.iter_mut().zip(slopes).for_each(|(error, slope)| *error += slope * y);
            }
            variances
                .iter_mut()
                .zip(errors)
                .for_each(|(variance, error)| *variance += *error * *error / rows as f32);
        }
        let factor = |variance: &f32| self.weight / (precision.map_or(*variance, f32::recip) * rows as f32);
        let factors: Vec<_> = variances.iter().map(factor).collect();
        for (row, by_latents) in by_latents.chunks_exact_mut(latents.shape[1]).enumerate() {
            let (by_offsets, by_slopes) = pulled.row_mut(row).split_at_mut(size);
            by_offsets.iter_mut().zip(&factors).for_each(|(error, factor)| *error *= factor);
            let slopes = outputs.row(row)[size..].chunks_exact(size).zip(by_slopes.chunks_exact_mut(size));
            for ((slopes, by_slopes), (y, by_latent)) in slopes.zip(latents.row(row).iter().zip(by_latents)) {
                for ((slope, by_slope), by_offset) in slopes.iter().zip(by_slopes).zip(&*by_offsets) {
                    *by_slope = by_offset * y;
                    *by_latent += by_offset * slope;
                }
            }
        }
        self.mlp.backward(params, trace.inputs.view(rows), &mut trace.mlp, gradient);
        self.mlp.input_gradient(params, &trace.mlp, rows, &mut trace.by_inputs);
        for (row, by_latents) in by_latents.chunks_exact_mut(latents.shape[1]).enumerate() {
            let through_network = &trace.by_inputs.row(row)[self.given.len()..];
            by_latents.iter_mut().zip(through_network).for_each(|(sum, part)| *sum += part);
        }
        let term = |variance: &f32| precision.map_or(variance.ln(), |precision| precision * variance);
        variances.iter().map(|variance| f64::from(0.5 * self.weight * term(variance))).sum()
    }

    /// The same loss on a graph, whose `leaves` are the tensors of `layout`.
    pub fn on_graph<'a>(
        &self,
        graph: &'a Graph,
        layout: &Layout,
        leaves: &[Var<'a>],
        Predicted { transitions, latents, precision }: Predicted<Var<'a>>,
    ) -> Var<'a> {
        let size = self.predicted.len();
        let [rows, count] = latents.shape();
        let inputs = side_by_side(graph, &[transitions.columns(self.given.clone()), latents]);
        let outputs = forward_on_graph(&self.mlp, layout, leaves, inputs);
        let mut errors = outputs.columns(0..size) - transitions.columns(self.predicted.clone());
        for latent in 0..count {
            let slopes = outputs.columns((latent + 1) * size..(latent + 2) * size);
            errors = errors + slopes * latents.columns(latent..latent + 1);
        }
        let variances =
            errors.square().transpose().row_sums() * (1.0 / rows as f64) + f64::from(MIN_VARIANCE);
        precision.map_or(variances.ln(), |precision| variances * f64::from(precision)).sum()
            * (0.5 * f64::from(self.weight))
    }
}
