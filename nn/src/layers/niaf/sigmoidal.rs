//! `G` as a layer, from the MADE's features and the noise.

use std::ops::Range;

use super::{FEATURES, FLOW_PARAMETERS, LAYERS, SIGMOIDS, mixture};
use crate::matrix::add;
use crate::{Block, Bound, Layer, Matrix, Params, Start, Var, View};

/// The lanes that go through `G` together, and stay in the first-level cache. Each is one dimension of one sample.
pub(super) const LANES: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) struct Sigmoidal {
    /// From one dimension's features to its parameters.
    pub block: Block,
    /// Whether each dimension's `ln ∂G/∂ε` follows the samples.
    pub with_slopes: bool,
}

/// Some lanes, of samples of so many dimensions.
#[derive(Clone)]
pub(super) struct Tile {
    pub lanes: Range<usize>,
    dimensions: usize,
}

impl Tile {
    pub fn all(samples: usize, dimensions: usize) -> impl Iterator<Item = Self> {
        let count = samples * dimensions;
        (0..count)
            .step_by(LANES)
            .map(move |first| Self { lanes: first..count.min(first + LANES), dimensions })
    }

    /// For each sample in the tile: its index, its first dimension there, and its lanes within the tile.
    fn runs(&self) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        let Range { start, end } = self.lanes;
        let size = self.dimensions;
        (start / size..end.div_ceil(size)).map(move |sample| {
            let first = start.max(sample * size);
            (sample, first - sample * size, first - start..end.min((sample + 1) * size) - start)
        })
    }

    /// Writes each sample's first `parts` groups of a number for each dimension to so many rows of `target`.
    pub fn gather(&self, source: View, parts: usize, target: &mut Matrix) {
        (0..parts).for_each(|part| target.row_mut(part)[self.lanes.len()..].fill(0.0));
        for (sample, first, lanes) in self.runs() {
            for part in 0..parts {
                let values = &source.row(sample)[part * self.dimensions + first..][..lanes.len()];
                target.row_mut(part)[lanes.clone()].copy_from_slice(values);
            }
        }
    }

    /// The other way: adds so many rows of `source` to samples that lie `stride` apart in `target`.
    pub fn scatter(&self, source: &Matrix, parts: usize, target: &mut [f32], stride: usize) {
        for (sample, first, lanes) in self.runs() {
            for part in 0..parts {
                let sums = &mut target[sample * stride + part * self.dimensions + first..][..lanes.len()];
                add(sums, &source.row(part)[lanes.clone()]);
            }
        }
    }
}

/// Room for one tile.
pub(super) struct Lanes {
    /// A row for each feature, and then a row of ones.
    pub features: Matrix,
    pub parameters: Matrix,
    pub values: Matrix,
    /// The gradients of the two inputs.
    grad_inputs: [Vec<f32>; 2],
}

impl Default for Lanes {
    fn default() -> Self {
        let [mut features, parameters, values] =
            [FEATURES + 1, FLOW_PARAMETERS, 2].map(|rows| Matrix::zeros(rows, LANES));
        features.row_mut(FEATURES).fill(1.0);
        Self { features, parameters, values, grad_inputs: Default::default() }
    }
}

impl Lanes {
    /// Gives each lane its noise, and its parameters of `G` by the affine `map`.
    pub fn condition(&mut self, tile: &Tile, map: &Matrix, features: View, noise: View) {
        tile.gather(features, FEATURES, &mut self.features);
        tile.gather(noise, 1, &mut self.values);
        self.parameters.multiply(Start::Zero, &[(map.view(FEATURES + 1).transposed(), &self.features)]);
    }
}

impl Sigmoidal {
    fn parts(&self) -> usize {
        1 + usize::from(self.with_slopes)
    }
}

impl Layer for Sigmoidal {
    type Trace = Lanes;

    /// In log space throughout, with a row for each dimension and sample, samples changing fastest.
    fn define<'g>(&self, params: Bound<'g>, inputs: &[Var<'g>]) -> Var<'g> {
        let [count, dimensions] = inputs[1].shape();
        let features = inputs[0].transpose().reshape([FEATURES, dimensions * count]).transpose();
        let mut x = inputs[1].transpose().reshape([dimensions * count, 1]);
        let mut log_slope = x * 0.0;
        for layer in 0..LAYERS {
            let [log_slopes, biases, logits] = [0, 1, 2].map(|part| {
                let own = (3 * layer + part) * SIGMOIDS..(3 * layer + part + 1) * SIGMOIDS;
                features.matmul(params.weights(self.block).columns(own.clone()))
                    + params.biases(self.block).columns(own)
            });
            let arguments = log_slopes.exp() * x + biases;
            let log_on = arguments.log_sigmoid();
            let log_off = log_on - arguments;
            // The weights' normaliser cancels in the output.
            let on = (logits + log_on).log_sum_exp_rows();
            let off = (logits + log_off).log_sum_exp_rows();
            x = on - off;
            if self.with_slopes {
                let rise = (logits + log_slopes + log_on + log_off).log_sum_exp_rows();
                log_slope = log_slope + rise + logits.log_sum_exp_rows() - on - off;
            }
        }
        let by_sample = |column: Var<'g>| column.reshape([dimensions, count]).transpose();
        if self.with_slopes { Var::concat(&[x, log_slope].map(by_sample)) } else { by_sample(x) }
    }

    fn output_shape(&self, inputs: &[[usize; 2]]) -> [usize; 2] {
        [inputs[1][0], self.parts() * inputs[1][1]]
    }

    fn forward(&self, params: &Params, inputs: &[View], lanes: &mut Lanes, output: &mut [f32]) {
        let [samples, dimensions] = inputs[1].shape;
        for tile in Tile::all(samples, dimensions) {
            lanes.condition(&tile, &params[self.block], inputs[0], inputs[1]);
            mixture::transform(&lanes.parameters, &mut lanes.values, self.with_slopes);
            tile.scatter(&lanes.values, self.parts(), output, self.parts() * dimensions);
        }
    }

    fn backward(
        &self,
        params: &Params,
        inputs: &[View],
        lanes: &mut Lanes,
        grad_output: &[f32],
        grad_params: Option<&mut Params>,
    ) {
        let [samples, dimensions] = inputs[1].shape;
        let [mut cotangents, mut grad_features] = [2, FEATURES].map(|rows| Matrix::zeros(rows, LANES));
        let [mut features, mut grad_map] =
            [LANES, FLOW_PARAMETERS].map(|rows| Matrix::zeros(rows, FEATURES + 1));
        lanes.grad_inputs = [FEATURES, 1].map(|parts| vec![0.0; samples * parts * dimensions]);
        for tile in Tile::all(samples, dimensions) {
            lanes.condition(&tile, &params[self.block], inputs[0], inputs[1]);
            tile.gather(View::dense(grad_output, self.parts() * dimensions), self.parts(), &mut cotangents);
            mixture::pull_back(&mut lanes.parameters, &mut lanes.values, &cotangents);
            features.transpose(&lanes.features);
            grad_map.multiply(Start::Keep, &[(lanes.parameters.view(FLOW_PARAMETERS), &features)]);
            grad_features.multiply(Start::Zero, &[(params[self.block].view(FEATURES), &lanes.parameters)]);
            tile.scatter(&grad_features, FEATURES, &mut lanes.grad_inputs[0], FEATURES * dimensions);
            tile.scatter(&lanes.values, 1, &mut lanes.grad_inputs[1], dimensions);
        }
        if let Some(gradient) = grad_params {
            gradient[self.block].add_transposed(&grad_map);
        }
    }

    fn add_input_gradient(&self, _: &Params, lanes: &mut Lanes, input: usize, grad_input: &mut [f32]) {
        add(grad_input, &lanes.grad_inputs[input]);
    }
}
