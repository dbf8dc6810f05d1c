//! The passes of a perceptron over a tile of rows, small enough to stay in cache between them.
//!
//! Buffer `l` belongs to the output of layer `l`. A dot marks a tangent, and `d` is the gradient
//! with respect to what a layer computes before its nonlinearity.

use super::layer::Layer;
use super::matrix::{Matrix, View};
use super::product::Start;
use crate::network::{Activation, MULTIPLICATIVE, Network};

pub(super) struct Tile {
    activation: Activation,
    /// `h`; the last is the actions' mean.
    pub outputs: Vec<Matrix>,
    /// `ḣ`.
    pub tangents: Vec<Matrix>,
    /// `d`. The caller writes the last.
    pub gradients: Vec<Matrix>,
    /// `ḋ`. The caller writes the last.
    pub gradient_tangents: Vec<Matrix>,
}

impl Tile {
    /// A multiple of every block height of the products.
    pub const ROWS: usize = 120;

    pub fn new(network: &Network) -> Self {
        let buffers = || network.widths[1..].iter().map(|&width| Matrix::zeros(Self::ROWS, width)).collect();
        Self {
            activation: network.activation,
            outputs: buffers(),
            tangents: buffers(),
            gradients: buffers(),
            gradient_tangents: buffers(),
        }
    }

    fn is_hidden(&self, layer: usize) -> bool {
        layer + 1 < self.outputs.len()
    }

    /// `h = f(x W + b)`, through as many `layers` as are given.
    pub fn forward(&mut self, observations: View, layers: &[Layer]) {
        for (index, Layer { weights, .. }) in layers.iter().enumerate() {
            let (below, rest) = self.outputs.split_at_mut(index);
            rest[0].multiply(Start::Bias(weights), &[(input(observations, below), weights)]);
            if self.is_hidden(index) {
                self.activation.apply(&mut self.outputs[index], observations.shape[0]);
            }
        }
    }

    /// `ḣ = f′ ∘ (x Ẇ + ḃ + ẋ W)`.
    pub fn push_forward(&mut self, observations: View, layers: &[Layer], tangents: &[Layer]) {
        let rows = observations.shape[0];
        for (index, (layer, tangent)) in layers.iter().zip(tangents).enumerate() {
            let (below, rest) = self.tangents.split_at_mut(index);
            let (start, direct) = (
                Start::Bias(&tangent.weights),
                (input(observations, &self.outputs[..index]), &tangent.weights),
            );
            match below.last() {
                None => rest[0].multiply(start, &[direct]),
                Some(below) => rest[0].multiply(start, &[direct, (below.view(rows), &layer.weights)]),
            }
            if self.is_hidden(index) {
                self.activation.chain(&self.outputs[index], &mut self.tangents[index], rows);
            }
        }
    }

    /// Adds `xᵀ d` to each layer's `sums`, and passes `f′ ∘ d Wᵀ` down.
    pub fn pull_back(&mut self, observations: View, layers: &[Layer], sums: &mut [Matrix]) {
        let rows = observations.shape[0];
        for (index, (layer, sum)) in layers.iter().zip(sums).enumerate().rev() {
            let (below, rest) = self.gradients.split_at_mut(index);
            sum.multiply(
                Start::Keep,
                &[(input(observations, &self.outputs[..index]).transposed(), &rest[0])],
            );
            sum.add_to_last_row(&rest[0], rows);
            if let Some(below) = below.last_mut() {
                below.multiply(Start::Zero, &[(rest[0].view(rows), &layer.transposed)]);
                self.activation.chain(&self.outputs[index - 1], below, rows);
            }
        }
    }

    /// The tangent of [`Self::pull_back`]: adds `xᵀ ḋ + ẋᵀ d` to `sums`.
    pub fn pull_back_tangent(
        &mut self,
        observations: View,
        layers: &[Layer],
        tangents: &[Layer],
        sums: &mut [Matrix],
    ) {
        let rows = observations.shape[0];
        for index in (1..layers.len()).rev() {
            let [below, gradient] = self.gradients.get_disjoint_mut([index - 1, index]).expect("two layers");
            let [moved_below, moved] =
                self.gradient_tangents.get_disjoint_mut([index - 1, index]).expect("two layers");
            let (inputs, input_tangents) = (&self.outputs[index - 1], &self.tangents[index - 1]);
            let terms = [
                (inputs.view(rows).transposed(), &*moved),
                (input_tangents.view(rows).transposed(), &*gradient),
            ];
            sums[index].multiply(Start::Keep, &terms);
            sums[index].add_to_last_row(moved, rows);

            let (weights, tangent) = (&layers[index].transposed, &tangents[index].transposed);
            moved_below.multiply(Start::Zero, &[(moved.view(rows), weights), (gradient.view(rows), tangent)]);
            if index == 1 && self.activation == Activation::Relu {
                // Without curvature nothing reads the first layer's own gradient.
                self.activation.chain(inputs, moved_below, rows);
            } else {
                below.multiply(Start::Zero, &[(gradient.view(rows), weights)]);
                self.activation.chain_twice([inputs, input_tangents], [below, moved_below], rows);
            }
        }
        sums[0].multiply(Start::Keep, &[(observations.transposed(), &self.gradient_tangents[0])]);
        sums[0].add_to_last_row(&self.gradient_tangents[0], rows);
    }

    /// After [`Self::pull_back_tangent`], adds the multiplicative layer's plain gradient to `sum`.
    pub fn add_multiplicative_gradient(&self, rows: usize, sum: &mut Matrix) {
        let inputs = self.outputs[MULTIPLICATIVE - 1].view(rows);
        sum.multiply(Start::Keep, &[(inputs.transposed(), &self.gradients[MULTIPLICATIVE])]);
    }
}

/// What the layer above `below` reads.
fn input<'a>(observations: View<'a>, below: &'a [Matrix]) -> View<'a> {
    below.last().map_or(observations, |outputs| outputs.view(observations.shape[0]))
}
