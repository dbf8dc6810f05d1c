//! The flow's Jacobian by its parameters, for the many products of a conjugate-gradient solve.

use super::sigmoidal::{LANES, Lanes, Tile};
use super::{FEATURES, FLOW_PARAMETERS, Niaf, mixture};
use crate::{Matrix, MlpTrace, Params, Register, Start, View, with_simd};

/// A flow's derivatives at some inputs.
pub struct Linearised {
    niaf: Niaf,
    params: Params,
    inputs: Vec<f32>,
    made: MlpTrace,
    tiles: Vec<Slopes>,
}

/// The derivatives at some lanes.
struct Slopes {
    tile: Tile,
    /// A row for each feature, then a row of ones.
    features: Matrix,
    /// `∂z/∂(parameters of G)`, and `∂z/∂features`.
    by_parameters: Matrix,
    by_features: Matrix,
}

impl Linearised {
    /// The derivatives of `niaf` at `params`, for rows `[ε, Γ]` of `inputs`.
    pub fn new(niaf: &Niaf, params: &Params, inputs: Vec<f32>) -> Self {
        let rows = View::dense(&inputs, niaf.made.widths[0]);
        let mut made = niaf.made.trace(rows.shape[0]);
        let features = niaf.made.run(params, rows, &mut made).view(rows.shape[0]);
        let map = &params[niaf.sigmoids];
        let mut cotangents = Matrix::zeros(2, LANES);
        cotangents.row_mut(0).fill(1.0);
        let differentiate = |tile: Tile| {
            let mut lanes = Lanes::default();
            lanes.condition(&tile, map, features, rows);
            mixture::pull_back(&mut lanes.parameters, &mut lanes.values, &cotangents);
            let mut by_features = Matrix::zeros(FEATURES, LANES);
            by_features.multiply(Start::Zero, &[(map.view(FEATURES), &lanes.parameters)]);
            Slopes { tile, features: lanes.features, by_parameters: lanes.parameters, by_features }
        };
        let tiles = Tile::all(rows.shape[0], niaf.dimensions).map(differentiate).collect();
        Self { niaf: niaf.clone(), params: params.clone(), inputs, made, tiles }
    }

    /// The samples' derivative along `tangent`.
    pub fn push_forward(&mut self, tangent: &Params) -> Vec<f64> {
        let Self { niaf, params, inputs, made, tiles } = self;
        let rows = View::dense(inputs, niaf.made.widths[0]);
        niaf.made.push_forward(params, tangent, rows, made);
        let [mut moved, mut by_map, mut z] =
            [FEATURES, FEATURES + 1, 1].map(|rows| Matrix::zeros(rows, LANES));
        let mut tangents = Vec::new();
        for Slopes { tile, features, by_parameters, by_features } in &*tiles {
            tile.gather(made.tangents[1].view(rows.shape[0]), FEATURES, &mut moved);
            by_map.multiply(Start::Zero, &[(tangent[niaf.sigmoids].view(FEATURES + 1), by_parameters)]);
            with_simd!(|simd| for register in 0..z.width(simd) {
                let mut sum = Register::splat(simd, 0.0);
                for (left, right) in [(&moved, by_features), (&by_map, features)] {
                    for row in 0..left.rows {
                        sum = left.get(simd, row, register).fma(right.get(simd, row, register), sum);
                    }
                }
                z.set(0, register, sum);
            });
            tangents.extend(z.row(0)[..tile.lanes.len()].iter().map(|&value| f64::from(value)));
        }
        tangents
    }

    /// The parameters' gradient, from that of the samples.
    pub fn pull_back(&mut self, cotangent: &[f64]) -> Params {
        let Self { niaf, params, inputs, made, tiles } = self;
        let [mut weights, mut scaled] = [1, FEATURES + 1].map(|rows| Matrix::zeros(rows, LANES));
        let [mut transposed, mut grad_map] =
            [LANES, FLOW_PARAMETERS].map(|rows| Matrix::zeros(rows, FEATURES + 1));
        let grad_features = made.grad_outputs();
        grad_features.clear();
        let stride = grad_features.view(1).strides[0];
        for Slopes { tile, features, by_parameters, by_features } in &*tiles {
            weights.clear();
            weights
                .row_mut(0)
                .iter_mut()
                .zip(&cotangent[tile.lanes.clone()])
                .for_each(|(to, &x)| *to = x as f32);
            let scale = |source: &Matrix, scaled: &mut Matrix| {
                with_simd!(|simd| for row in 0..source.rows {
                    for at in 0..source.width(simd) {
                        scaled.set(row, at, source.get(simd, row, at) * weights.get(simd, 0, at));
                    }
                });
            };
            scale(by_features, &mut scaled);
            tile.scatter(&scaled, FEATURES, grad_features.padded_mut(), stride);
            scale(features, &mut scaled);
            transposed.transpose(&scaled);
            grad_map.multiply(Start::Keep, &[(by_parameters.view(FLOW_PARAMETERS), &transposed)]);
        }
        let mut gradient = Params::zeros(params.layout());
        gradient[niaf.sigmoids].add_transposed(&grad_map);
        niaf.made.pull_back(
            params,
            None,
            View::dense(inputs, niaf.made.widths[0]),
            made,
            Some(&mut gradient),
        );
        gradient.apply_masks();
        gradient
    }
}
