//! The NIAF with hand-derived passes, for the many products of a TRPO step.

use quickpaw_bayes::Niaf;
use quickpaw_nn::{Activation, Finish, Matrix, Register, Start, View, with_simd};

use super::sigmoidal;
use crate::backend::{Draws, Sampler};
use crate::vector::narrow;

/// The three affine maps of [`Niaf::shapes`], each with its biases as a last row, or a tangent.
struct Maps([Matrix; 3]);

impl Maps {
    fn new(flow: Niaf, parameters: &[f64]) -> Self {
        let shapes = flow.shapes();
        let mut rest = parameters;
        Self([0, 2, 4].map(|block| {
            let [inputs, outputs] = shapes[block];
            let map;
            (map, rest) = rest.split_at((inputs + 1) * outputs);
            Matrix::from_rows(map, outputs)
        }))
    }

    fn masked(mut self, mask: &Self) -> Self {
        self.0.iter_mut().zip(&mask.0).for_each(|(map, mask)| map.scale_cells(mask, mask.rows));
        self
    }
}

pub(super) struct FusedSampler {
    flow: Niaf,
    mask: Maps,
    maps: Maps,
    /// The second map without its biases, transposed.
    from_features: Matrix,
}

/// The flow's derivatives at some draws, which all products of a step share.
pub(crate) struct Linearised {
    inputs: Vec<f32>,
    hidden: Matrix,
    samples: Vec<Slopes>,
}

/// The derivatives at one sample. Each has a column for every dimension.
struct Slopes {
    /// A row for each feature, then a row of ones.
    features: Matrix,
    /// `∂z/∂(flow parameters)`.
    by_parameters: Matrix,
    /// `∂z/∂features`.
    by_features: Matrix,
}

impl FusedSampler {
    pub fn new(flow: Niaf, parameters: &[f64]) -> Self {
        let mask = Maps::new(flow, &flow.mask());
        let maps = Maps::new(flow, parameters).masked(&mask);
        let mut from_features = Matrix::zeros(maps.0[1].columns, Niaf::HIDDEN);
        from_features.transpose(&maps.0[1]);
        Self { flow, mask, maps, from_features }
    }

    fn view<'a>(&self, inputs: &'a [f32]) -> View<'a> {
        View::dense(inputs, self.flow.dimensions() + self.flow.context())
    }

    fn rows(&self, rows: usize) -> Matrix {
        Matrix::zeros(rows, self.flow.dimensions())
    }

    /// Runs the MADE, and returns its hidden units. `each` gets every sample's features, flow
    /// parameters and noise.
    fn condition(&self, inputs: &[f32], mut each: impl FnMut(&Matrix, &mut Matrix, &mut Matrix)) -> Matrix {
        let [first, second, last] = &self.maps.0;
        let view = self.view(inputs);
        let [mut hidden, mut features] = [first, second].map(|map| Matrix::zeros(view.shape[0], map.columns));
        hidden.multiply_then(Start::Bias(first), &[(view, first)], Finish::Apply(Activation::Tanh));
        features.multiply(Start::Bias(second), &[(hidden.view(hidden.rows), second)]);
        let [mut own, mut parameters, mut noise] = [last.rows, last.columns, 1].map(|rows| self.rows(rows));
        own.row_mut(Niaf::FEATURES).fill(1.0);
        for (sample, input) in inputs.chunks_exact(view.shape[1]).enumerate() {
            noise.row_mut(0).copy_from_slice(&input[..self.flow.dimensions()]);
            unfold(features.row(sample), &mut own);
            parameters.multiply(Start::Zero, &[(last.view(last.rows).transposed(), &own)]);
            each(&own, &mut parameters, &mut noise);
        }
        hidden
    }

    fn linearised<'a>(&self, draws: &'a Draws) -> &'a Linearised {
        draws.linearised.get_or_init(|| {
            let inputs = narrow(&draws.inputs);
            let mut samples = Vec::new();
            let hidden = self.condition(&inputs, |features, parameters, noise| {
                sigmoidal::differentiate(parameters, noise);
                let mut by_features = self.rows(Niaf::FEATURES);
                by_features.multiply(Start::Zero, &[(self.maps.0[2].view(Niaf::FEATURES), parameters)]);
                samples.push(Slopes {
                    features: features.clone(),
                    by_parameters: parameters.clone(),
                    by_features,
                });
            });
            Linearised { inputs, hidden, samples }
        })
    }
}

/// Spreads one sample's features over the leading rows of `rows`.
fn unfold(features: &[f32], rows: &mut Matrix) {
    for (feature, values) in features.chunks_exact(rows.columns).enumerate() {
        rows.row_mut(feature).copy_from_slice(values);
    }
}

impl Sampler for FusedSampler {
    fn sample(&self, inputs: &[f64]) -> Vec<f64> {
        let mut samples = Vec::new();
        self.condition(&narrow(inputs), |_, parameters, x| {
            sigmoidal::transform(parameters, x);
            samples.extend(x.row(0).iter().map(|&z| f64::from(z)));
        });
        samples
    }

    fn push_forward(&self, draws: &Draws, tangent: &[f64]) -> Vec<f64> {
        let Linearised { inputs, hidden, samples } = self.linearised(draws);
        let count = samples.len();
        let [first, second, last] = &Maps::new(self.flow, tangent).masked(&self.mask).0;
        let [mut moved, mut features] = [first, second].map(|map| Matrix::zeros(count, map.columns));
        let chain = Finish::Chain(Activation::Tanh, hidden);
        moved.multiply_then(Start::Bias(first), &[(self.view(inputs), first)], chain);
        features.multiply(
            Start::Bias(second),
            &[(hidden.view(count), second), (moved.view(count), &self.maps.0[1])],
        );

        let [mut own, mut by_map, mut z] = [Niaf::FEATURES, last.rows, count].map(|rows| self.rows(rows));
        for (index, slopes) in samples.iter().enumerate() {
            unfold(features.row(index), &mut own);
            by_map.multiply(Start::Zero, &[(last.view(last.rows), &slopes.by_parameters)]);
            with_simd!(|simd| for register in 0..z.width(simd) {
                let mut sum = Register::splat(simd, 0.0);
                for (left, right) in [(&own, &slopes.by_features), (&by_map, &slopes.features)] {
                    for row in 0..left.rows {
                        sum = left.get(simd, row, register).fma(right.get(simd, row, register), sum);
                    }
                }
                z.set(index, register, sum);
            });
        }
        let mut tangents = vec![0.0; count * z.columns];
        z.store(&mut tangents);
        tangents
    }

    fn pull_back(&self, draws: &Draws, cotangent: &[f64]) -> Vec<f64> {
        let Linearised { inputs, hidden, samples } = self.linearised(draws);
        let dimensions = self.flow.dimensions();
        let count = samples.len();
        let mut sums = self.maps.0.each_ref().map(|map| Matrix::zeros(map.rows, map.columns));
        let [mut by_hidden, mut by_features] = [0, 1].map(|map| Matrix::zeros(count, sums[map].columns));
        let [mut weighted, mut last] =
            [dimensions, Niaf::FLOW_PARAMETERS].map(|rows| Matrix::zeros(rows, sums[2].rows));
        let mut scaled = self.rows(sums[2].rows);
        for (index, (slopes, cotangent)) in
            samples.iter().zip(narrow(cotangent).chunks_exact(dimensions)).enumerate()
        {
            let scale = |target: &mut [f32], values: &[f32]| {
                target.iter_mut().zip(values).zip(cotangent).for_each(|((target, a), b)| *target = a * b);
            };
            for (feature, target) in by_features.row_mut(index).chunks_exact_mut(dimensions).enumerate() {
                scale(target, slopes.by_features.row(feature));
            }
            (0..scaled.rows).for_each(|feature| scale(scaled.row_mut(feature), slopes.features.row(feature)));
            weighted.transpose(&scaled);
            last.multiply(Start::Keep, &[(slopes.by_parameters.view(last.rows), &weighted)]);
        }
        let chain = Finish::Chain(Activation::Tanh, hidden);
        by_hidden.multiply_then(Start::Zero, &[(by_features.view(count), &self.from_features)], chain);
        for (sum, (inputs, gradient)) in
            sums.iter_mut().zip([(self.view(inputs), &by_hidden), (hidden.view(count), &by_features)])
        {
            sum.multiply(Start::Zero, &[(inputs.transposed(), gradient)]);
            sum.add_to_last_row(gradient, count);
        }
        sums[2].transpose(&last);

        let mut gradient = Vec::new();
        for sum in Maps(sums).masked(&self.mask).0 {
            let start = gradient.len();
            gradient.resize(start + sum.rows * sum.columns, 0.0);
            sum.store(&mut gradient[start..]);
        }
        gradient
    }
}
