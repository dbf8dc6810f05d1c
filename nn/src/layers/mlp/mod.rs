//! A perceptron. It may have a multiplicative layer, whose inputs `h` a particle `z` scales:
//! `(z ∘ h) μ + h N + b`, where `N` is the weights' noise, if they have any.

mod norm;
mod passes;

use std::ops::Range;

pub use self::passes::{Activations, MlpTrace};
use crate::{Activation, Block, Bound, Init, Layer, Layout, Params, Var, View};

/// The shape of a perceptron, and the blocks of a [`Layout`] that are its parameters.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Mlp {
    /// The inputs, each hidden layer, and the outputs. Further columns of the input are not read.
    pub widths: Vec<usize>,
    /// What follows every layer but the last.
    pub activation: Activation,
    /// The affine block of each layer.
    pub layers: Vec<Block>,
    /// What gives the particle of the second layer, if its input does.
    pub gate: Option<Gate>,
}

/// The particle `z = 1 + yB`, for some columns `y` of the input.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    /// `B`.
    pub block: Block,
    /// The columns that are `y`.
    pub columns: Range<usize>,
}

/// A particle for each row, and the weights' noise, from outside the network.
#[derive(Clone, Copy)]
pub struct Multiplier<T> {
    /// `z`.
    pub particles: T,
    /// `N`.
    pub weight_noise: Option<T>,
}

impl Mlp {
    /// Adds layers of ReLU to `layout`, as `PREFIXlayer0` and so on. They start with He's weights, but the
    /// last multiplies the size of its inputs by `output_gain`.
    pub fn new(layout: &mut Layout, prefix: &str, widths: &[usize], output_gain: f64) -> Self {
        let add = |(index, pair): (usize, &[usize])| {
            let gain = if index + 2 == widths.len() { output_gain } else { std::f64::consts::SQRT_2 };
            let weights = Init::with_gain(gain, pair[0]);
            layout.affine(&format!("{prefix}layer{index}"), [pair[0], pair[1]], weights, Init::Constant(0.0))
        };
        let layers = widths.windows(2).enumerate().map(add).collect();
        Self::of_layers(layout, layers, Activation::Relu)
    }

    /// The perceptron of some affine blocks of `layout`.
    pub fn of_layers(layout: &Layout, layers: Vec<Block>, activation: Activation) -> Self {
        let shape = |block: &Block| layout.0[block.0].shape;
        let widths = [shape(&layers[0])[0]].into_iter().chain(layers.iter().map(|block| shape(block)[1]));
        Self { widths: widths.collect(), activation, layers, gate: None }
    }

    /// Adds `B` to `layout` as `name`, for a gate that reads these `columns` of the input.
    pub fn gated(self, layout: &mut Layout, name: &str, columns: Range<usize>) -> Self {
        let block = layout.add(name, [columns.len(), self.widths[1]], Init::Normal(0.1));
        Self { gate: Some(Gate { block, columns }), ..self }
    }

    /// Under RMSNorm, gives the weights into each hidden unit a mean norm of 1, which changes no output. They would
    /// otherwise grow, and a step would turn them ever less.
    pub fn normalise_weights(&self, params: &mut Params) {
        for &block in
            self.layers[..self.layers.len() - 1].iter().filter(|_| self.activation == Activation::RmsSilu)
        {
            let weights = &mut params[block];
            let squares: f32 = weights.padded().iter().map(|weight| weight * weight).sum();
            let factor = (weights.columns as f32 / squares.max(f32::MIN_POSITIVE)).sqrt().min(1e6);
            weights.padded_mut().iter_mut().for_each(|weight| *weight *= factor);
        }
    }

    /// The numbers that it gives for each row.
    pub fn output_size(&self) -> usize {
        self.widths[self.layers.len()]
    }

    /// The outputs for each row of `inputs`.
    pub fn apply<'g>(&self, params: Bound<'g>, inputs: Var<'g>) -> Var<'g> {
        params.apply(self, &[inputs])
    }

    /// The definition, with a `multiplier` where the network has no gate.
    pub fn define_with<'g>(
        &self,
        params: Bound<'g>,
        inputs: Var<'g>,
        multiplier: Option<Multiplier<Var<'g>>>,
    ) -> Var<'g> {
        let gated = self.gate.as_ref().map(|Gate { block, columns }| Multiplier {
            particles: inputs.columns(columns.clone()).matmul(params.weights(*block)) + 1.0,
            weight_noise: None,
        });
        let mut x = params.affine(self.layers[0], inputs.columns(0..self.widths[0]));
        for (index, &block) in self.layers.iter().enumerate().skip(1) {
            let h = self.activation.define(x);
            x = match gated.or(multiplier).filter(|_| index == 1) {
                None => params.affine(block, h),
                Some(Multiplier { particles, weight_noise }) => {
                    let mean = params.affine(block, h * particles);
                    weight_noise.map_or(mean, |noise| mean + h.matmul(noise))
                }
            };
        }
        x
    }
}

impl Layer for Mlp {
    type Trace = MlpTrace;

    fn define<'g>(&self, params: Bound<'g>, inputs: &[Var<'g>]) -> Var<'g> {
        self.define_with(params, inputs[0], None)
    }

    fn output_shape(&self, inputs: &[[usize; 2]]) -> [usize; 2] {
        [inputs[0][0], self.output_size()]
    }

    fn forward(&self, params: &Params, inputs: &[View], trace: &mut MlpTrace, output: &mut [f32]) {
        if trace.outputs.rows < inputs[0].shape[0] {
            *trace = self.trace(inputs[0].shape[0]);
        }
        self.run(params, inputs[0], trace).add_to(output);
    }

    fn backward(
        &self,
        params: &Params,
        inputs: &[View],
        trace: &mut MlpTrace,
        grad_output: &[f32],
        grad_params: Option<&mut Params>,
    ) {
        trace.grad_outputs().copy_from(View::dense(grad_output, self.output_size()));
        self.pull_back(params, None, inputs[0], trace, grad_params);
    }

    fn add_input_gradient(
        &self,
        params: &Params,
        trace: &mut MlpTrace,
        _input: usize,
        grad_input: &mut [f32],
    ) {
        self.add_grad_inputs(params, trace, grad_input);
    }
}
