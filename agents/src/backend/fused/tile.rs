//! The passes of a perceptron over a tile of rows, small enough to stay in cache between them.
//!
//! Buffer `l` belongs to the output of layer `l`. A dot marks a tangent, and `d` is the gradient
//! with respect to what a layer computes before its nonlinearity.

use quickpaw_nn::{Activation, Finish, Matrix, Start, Term, View};

use super::layer::Layer;
use crate::policy::{MULTIPLICATIVE, Network};

/// What a tile's passes need that no tangent changes. Only Hessian products need more than `outputs`.
pub(super) struct Trace {
    /// `h`, of the hidden layers.
    pub outputs: Vec<Matrix>,
    /// `d`, from the second layer on. The head writes the last.
    pub gradients: Vec<Matrix>,
    /// What [`Finish::Curve`] gives. The last is the head's own.
    pub curves: Vec<Matrix>,
    /// The factor of each row's `∇ ln π` in the gradient.
    pub weights: Vec<f32>,
}

impl Trace {
    pub fn new(network: &Network, rows: usize, is_curved: bool) -> Self {
        let last = network.layers() - 1;
        let buffers = |is_used: &dyn Fn(usize) -> bool| -> Vec<_> {
            let buffer =
                |layer| Matrix::zeros(if is_used(layer) { rows } else { 0 }, network.mlp.widths[layer + 1]);
            (0..=last).map(buffer).collect()
        };
        Self {
            outputs: buffers(&|layer| layer < last),
            gradients: buffers(&|layer| is_curved && layer > 0),
            curves: buffers(&|layer| {
                is_curved && (layer == last || network.mlp.activation == Activation::Tanh)
            }),
            weights: vec![0.0; if is_curved { rows } else { 0 }],
        }
    }

    /// The last two arguments of [`Self::new`].
    pub fn kind(&self) -> (usize, bool) {
        (self.outputs[0].rows, !self.weights.is_empty())
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.outputs.iter().chain(&self.gradients).chain(&self.curves)
    }
}

pub(super) struct Tile {
    activation: Activation,
    pub trace: Trace,
    /// What the last layer gives.
    pub means: Matrix,
    /// `ḣ`.
    pub tangents: Vec<Matrix>,
    /// What goes backward: `d`, or in a Hessian product `ḋ`. The head writes the last.
    pub pulled: Vec<Matrix>,
    /// The last layer's gradient, transposed.
    narrow: Matrix,
}

impl Tile {
    /// A multiple of every block height of the products.
    pub const ROWS: usize = 120;

    pub fn new(network: &Network) -> Self {
        let buffers =
            || network.mlp.widths[1..].iter().map(|&width| Matrix::zeros(Self::ROWS, width)).collect();
        let [inputs, outputs] = network.layer_shape(network.layers() - 1);
        Self {
            activation: network.mlp.activation,
            trace: Trace::new(network, Self::ROWS, true),
            means: Matrix::zeros(Self::ROWS, outputs),
            tangents: buffers(),
            pulled: buffers(),
            narrow: Matrix::zeros(outputs, inputs),
        }
    }

    pub fn last(&self) -> usize {
        self.pulled.len() - 1
    }

    /// `h = f(x W + b)`, through the hidden layers.
    pub fn forward(&mut self, observations: View, layers: &[Layer]) {
        for (index, Layer { weights, .. }) in layers[..self.last()].iter().enumerate() {
            let (below, rest) = self.trace.outputs.split_at_mut(index);
            let terms = [(input(observations, below), weights)];
            rest[0].multiply_then(Start::Bias(weights), &terms, Finish::Apply(self.activation));
        }
    }

    /// Applies the last layer.
    pub fn conclude(&mut self, rows: usize, layers: &[Layer]) {
        let inputs = self.trace.outputs[self.last() - 1].view(rows);
        let weights = &layers[self.last()].weights;
        self.means.multiply(Start::Bias(weights), &[(inputs, weights)]);
    }

    /// Completes the trace from the last layer's gradient.
    pub fn curve(&mut self, rows: usize, layers: &[Layer]) {
        let Trace { outputs, gradients, curves, .. } = &mut self.trace;
        for index in (0..layers.len() - 1).rev() {
            let [gradient, above] = gradients.get_disjoint_mut([index, index + 1]).expect("two layers");
            let terms = [(above.view(rows), &layers[index + 1].transposed)];
            if index > 0 {
                gradient.multiply_then(Start::Zero, &terms, Finish::Chain(self.activation, &outputs[index]));
            }
            if self.activation == Activation::Tanh {
                curves[index].multiply_then(Start::Zero, &terms, Finish::Curve(&outputs[index]));
            }
        }
    }

    /// `ḣ = f′ ∘ (x Ẇ + ḃ + ẋ W)`.
    pub fn push_forward(&mut self, observations: View, layers: &[Layer], tangents: &[Layer]) {
        let rows = observations.shape[0];
        let last = self.last();
        let outputs = &self.trace.outputs;
        for (index, (layer, tangent)) in layers.iter().zip(tangents).enumerate() {
            let (below, rest) = self.tangents.split_at_mut(index);
            let direct = (input(observations, &outputs[..index]), &tangent.weights);
            let terms = Terms::new(direct, below.last().map(|below| (below.view(rows), &layer.weights)));
            let finish =
                if index < last { Finish::Chain(self.activation, &outputs[index]) } else { Finish::Nothing };
            rest[0].multiply_then(Start::Bias(&tangent.weights), terms.all(), finish);
        }
    }

    /// Adds `xᵀ d` to each layer's `sums`, and passes `f′ ∘ d Wᵀ` down. With `tangents` of the layers
    /// it is the tangent of that pass, and adds `xᵀ ḋ + ẋᵀ d`.
    pub fn pull_back(
        &mut self,
        observations: View,
        layers: &[Layer],
        tangents: Option<&[Layer]>,
        sums: &mut [Matrix],
    ) {
        let rows = observations.shape[0];
        let last = self.last();
        let Trace { outputs, gradients, curves, .. } = &self.trace;
        for (index, sum) in sums.iter_mut().enumerate().rev() {
            let (below, rest) = self.pulled.split_at_mut(index);
            let pulled = &rest[0];
            let tangents = tangents.filter(|_| index > 0);
            let moved = tangents.map(|_| (&self.tangents[index - 1], &gradients[index]));
            if index == last {
                // A few actions would fill little of a register, and the layer's inputs fill them all.
                let second = moved.map(|(inputs, gradient)| (gradient.view(rows).transposed(), inputs));
                let terms = Terms::new((pulled.view(rows).transposed(), &outputs[index - 1]), second);
                self.narrow.multiply(Start::Zero, terms.all());
                sum.add_transposed(&self.narrow);
            } else {
                let second = moved.map(|(inputs, gradient)| (inputs.view(rows).transposed(), gradient));
                let terms = Terms::new((input(observations, &outputs[..index]).transposed(), pulled), second);
                sum.multiply(Start::Keep, terms.all());
            }
            sum.add_to_last_row(pulled, rows);

            let Some(below) = below.last_mut() else { break };
            let second = tangents.map(|tangents| (gradients[index].view(rows), &tangents[index].transposed));
            let terms = Terms::new((pulled.view(rows), &layers[index].transposed), second);
            let finish = match (self.activation, tangents) {
                (Activation::Tanh, Some(_)) => Finish::ChainTangent {
                    outputs: &outputs[index - 1],
                    curves: &curves[index - 1],
                    tangents: &self.tangents[index - 1],
                },
                _ => Finish::Chain(self.activation, &outputs[index - 1]),
            };
            below.multiply_then(Start::Zero, terms.all(), finish);
        }
    }

    /// After [`Self::curve`], adds the multiplicative layer's plain gradient to `sum`.
    pub fn add_multiplicative_gradient(&self, rows: usize, sum: &mut Matrix) {
        let inputs = self.trace.outputs[MULTIPLICATIVE - 1].view(rows);
        sum.multiply(Start::Keep, &[(inputs.transposed(), &self.trace.gradients[MULTIPLICATIVE])]);
    }
}

/// One term of a product, or two.
struct Terms<'a> {
    terms: [Term<'a>; 2],
    count: usize,
}

impl<'a> Terms<'a> {
    fn new(first: Term<'a>, second: Option<Term<'a>>) -> Self {
        Self { terms: [first, second.unwrap_or(first)], count: 1 + usize::from(second.is_some()) }
    }

    fn all(&self) -> &[Term<'a>] {
        &self.terms[..self.count]
    }
}

/// What the layer above `below` reads.
fn input<'a>(observations: View<'a>, below: &'a [Matrix]) -> View<'a> {
    below.last().map_or(observations, |outputs| outputs.view(observations.shape[0]))
}
