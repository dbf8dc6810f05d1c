//! The NIAF with hand-derived passes, for the many products of a TRPO step.

use quickpaw_bayes::Niaf;

use super::matrix::{Matrix, View};
use super::product::Start;
use super::sigmoidal;
use super::simd::{Register, with_simd};
use crate::Activation;
use crate::backend::Sampler;
use crate::vector::narrow;

/// The three affine maps of [`Niaf::shapes`], each with its biases as a last row, or a tangent.
struct Maps([Matrix; 3]);

impl Maps {
    fn new(flow: Niaf, mask: &[f64], parameters: &[f64]) -> Self {
        let masked: Vec<_> = parameters.iter().zip(mask).map(|(value, mask)| value * mask).collect();
        let (shapes, mut rest) = (flow.shapes(), &masked[..]);
        Self([0, 2, 4].map(|block| {
            let [inputs, outputs] = shapes[block];
            let map;
            (map, rest) = rest.split_at((inputs + 1) * outputs);
            Matrix::from_rows(map, outputs)
        }))
    }

    /// The last map as the left factor of one sample's features.
    fn to_flow(&self) -> View<'_> {
        self.0[2].view(Niaf::FEATURES + 1).transposed()
    }
}

pub(super) struct FusedSampler {
    flow: Niaf,
    mask: Vec<f64>,
    maps: Maps,
    /// The second map without its biases, transposed.
    from_features: Matrix,
}

/// The MADE's activations for some samples, and room for one sample's flow.
struct Pass {
    inputs: Vec<f32>,
    hidden: Matrix,
    features: Matrix,
    /// The current sample's: a row for each feature, then a row of ones.
    own_features: Matrix,
    parameters: Matrix,
    /// One row.
    x: Matrix,
    /// One row, of ones at first.
    scale: Matrix,
}

impl FusedSampler {
    pub fn new(flow: Niaf, parameters: &[f64]) -> Self {
        let mask = flow.mask();
        let maps = Maps::new(flow, &mask, parameters);
        let mut from_features = Matrix::zeros(maps.0[1].columns, Niaf::HIDDEN);
        from_features.transpose(&maps.0[1]);
        Self { flow, mask, maps, from_features }
    }

    fn view<'a>(&self, inputs: &'a [f32]) -> View<'a> {
        View::dense(inputs, self.flow.dimensions() + self.flow.context())
    }

    fn condition(&self, inputs: &[f64]) -> Pass {
        let (inputs, [first, second, _], dimensions) = (narrow(inputs), &self.maps.0, self.flow.dimensions());
        let count = self.view(&inputs).shape[0];
        let (mut hidden, mut features) =
            (Matrix::zeros(count, first.columns), Matrix::zeros(count, second.columns));
        hidden.multiply(Start::Bias(first), &[(self.view(&inputs), first)]);
        Activation::Tanh.apply(&mut hidden, count);
        features.multiply(Start::Bias(second), &[(hidden.view(count), second)]);
        let ones = |rows: usize| Matrix::from_rows(&vec![1.0; rows * dimensions], dimensions);
        let parameters = Matrix::zeros(Niaf::FLOW_PARAMETERS, dimensions);
        Pass {
            inputs,
            hidden,
            features,
            own_features: ones(Niaf::FEATURES + 1),
            parameters,
            x: ones(1),
            scale: ones(1),
        }
    }

    /// Loads one sample's noise, features and flow parameters.
    fn select(&self, pass: &mut Pass, sample: usize) {
        let start = sample * (self.flow.dimensions() + self.flow.context());
        pass.x.row_mut(0).copy_from_slice(&pass.inputs[start..][..self.flow.dimensions()]);
        unfold(pass.features.row(sample), &mut pass.own_features);
        pass.parameters.multiply(Start::Zero, &[(self.maps.to_flow(), &pass.own_features)]);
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
        let (mut pass, dimensions) = (self.condition(inputs), self.flow.dimensions());
        let mut samples = vec![0.0; pass.hidden.rows * dimensions];
        for (index, sample) in samples.chunks_exact_mut(dimensions).enumerate() {
            self.select(&mut pass, index);
            sigmoidal::transform(&pass.parameters, &mut pass.x);
            pass.x.store(sample);
        }
        samples
    }

    fn push_forward(&self, inputs: &[f64], tangent: &[f64]) -> Vec<f64> {
        let (mut pass, tangent) = (self.condition(inputs), Maps::new(self.flow, &self.mask, tangent));
        let (count, dimensions, [first, second, _]) = (pass.hidden.rows, self.flow.dimensions(), &tangent.0);
        let (mut hidden, mut features) = (pass.hidden.clone(), pass.features.clone());
        hidden.multiply(Start::Bias(first), &[(self.view(&pass.inputs), first)]);
        Activation::Tanh.chain(&pass.hidden, &mut hidden, count);
        features.multiply(
            Start::Bias(second),
            &[(pass.hidden.view(count), second), (hidden.view(count), &self.maps.0[1])],
        );

        let (mut own_features, mut parameters) =
            (Matrix::zeros(Niaf::FEATURES + 1, dimensions), pass.parameters.clone());
        let mut samples = vec![0.0; count * dimensions];
        for (index, sample) in samples.chunks_exact_mut(dimensions).enumerate() {
            self.select(&mut pass, index);
            unfold(features.row(index), &mut own_features);
            parameters.multiply(
                Start::Zero,
                &[(tangent.to_flow(), &pass.own_features), (self.maps.to_flow(), &own_features)],
            );
            sigmoidal::differentiate(&mut pass.parameters, &pass.x, &pass.scale);
            with_simd!(|simd| for register in 0..parameters.width(simd) {
                let mut sum = Register::splat(simd, 0.0);
                for row in 0..Niaf::FLOW_PARAMETERS {
                    sum = parameters
                        .get(simd, row, register)
                        .fma(pass.parameters.get(simd, row, register), sum);
                }
                pass.x.set(0, register, sum);
            });
            pass.x.store(sample);
        }
        samples
    }

    fn pull_back(&self, inputs: &[f64], cotangent: &[f64]) -> Vec<f64> {
        let (mut pass, dimensions) = (self.condition(inputs), self.flow.dimensions());
        let (count, mut hidden, mut features) =
            (pass.hidden.rows, pass.hidden.clone(), pass.features.clone());
        let mut own_features = Matrix::zeros(Niaf::FEATURES, dimensions);
        let mut by_dimension = Matrix::zeros(dimensions, Niaf::FEATURES + 1);
        let mut last_transposed = Matrix::zeros(Niaf::FLOW_PARAMETERS, Niaf::FEATURES + 1);
        for (index, cotangent) in cotangent.chunks_exact(dimensions).enumerate() {
            self.select(&mut pass, index);
            pass.scale.load(cotangent);
            sigmoidal::differentiate(&mut pass.parameters, &pass.x, &pass.scale);
            by_dimension.transpose(&pass.own_features);
            last_transposed
                .multiply(Start::Keep, &[(pass.parameters.view(Niaf::FLOW_PARAMETERS), &by_dimension)]);
            own_features.multiply(Start::Zero, &[(self.maps.0[2].view(Niaf::FEATURES), &pass.parameters)]);
            for (feature, values) in features.row_mut(index).chunks_exact_mut(dimensions).enumerate() {
                values.copy_from_slice(own_features.row(feature));
            }
        }
        hidden.multiply(Start::Zero, &[(features.view(count), &self.from_features)]);
        Activation::Tanh.chain(&pass.hidden, &mut hidden, count);

        let mut sums = self.maps.0.each_ref().map(|map| Matrix::zeros(map.rows, map.columns));
        for (sum, (inputs, gradient)) in
            sums.iter_mut().zip([(self.view(&pass.inputs), &hidden), (pass.hidden.view(count), &features)])
        {
            sum.multiply(Start::Zero, &[(inputs.transposed(), gradient)]);
            sum.add_to_last_row(gradient, count);
        }
        sums[2].transpose(&last_transposed);
        let (mut gradient, mut start) = (vec![0.0; self.mask.len()], 0);
        for sum in sums {
            sum.store(&mut gradient[start..][..sum.rows * sum.columns]);
            start += sum.rows * sum.columns;
        }
        gradient.iter_mut().zip(&self.mask).for_each(|(value, mask)| *value *= mask);
        gradient
    }
}
