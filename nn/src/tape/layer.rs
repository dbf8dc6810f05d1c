//! Layers that have a kernel beside their definition.

use std::any::Any;

use super::{Bound, Var};
use crate::{Params, View};

/// A function of one or two matrices, which the CPU's tape records as one node: see [`Bound::apply`].
///
/// Write the definition first, and add a kernel only when a profile asks for it.
pub trait Layer: Clone + PartialEq + 'static {
    /// What the kernel's passes leave for one another. Later graphs reuse it.
    type Trace: Default;

    /// The definition. It runs on dfdx's devices and under tangents, and is the kernel's oracle.
    fn define<'g>(&self, params: Bound<'g>, inputs: &[Var<'g>]) -> Var<'g>;

    /// `[rows, columns]` of the output, from those of the inputs.
    fn output_shape(&self, inputs: &[[usize; 2]]) -> [usize; 2];

    /// Adds the output to zeros.
    fn forward(&self, params: &Params, inputs: &[View], trace: &mut Self::Trace, output: &mut [f32]);

    /// Takes the output's gradient, and adds the parameters' to `grad_params`.
    fn backward(
        &self,
        params: &Params,
        inputs: &[View],
        trace: &mut Self::Trace,
        grad_output: &[f32],
        grad_params: Option<&mut Params>,
    );

    /// After [`Self::backward`], adds the gradient of one `input`.
    fn add_input_gradient(
        &self,
        params: &Params,
        trace: &mut Self::Trace,
        input: usize,
        grad_input: &mut [f32],
    );
}

pub(super) struct Traced<L: Layer> {
    pub layer: L,
    pub trace: L::Trace,
}

/// A layer with its trace, whatever their types.
pub(super) trait Kernel: Any {
    fn forward(&mut self, params: &Params, inputs: &[View], output: &mut [f32]);
    fn backward(&mut self, params: &Params, inputs: &[View], grad_output: &[f32], grad: Option<&mut Params>);
    fn add_input_gradient(&mut self, params: &Params, input: usize, grad_input: &mut [f32]);
}

impl<L: Layer> Kernel for Traced<L> {
    fn forward(&mut self, params: &Params, inputs: &[View], output: &mut [f32]) {
        self.layer.forward(params, inputs, &mut self.trace, output);
    }

    fn backward(&mut self, params: &Params, inputs: &[View], grad_output: &[f32], grad: Option<&mut Params>) {
        self.layer.backward(params, inputs, &mut self.trace, grad_output, grad);
    }

    fn add_input_gradient(&mut self, params: &Params, input: usize, grad_input: &mut [f32]) {
        self.layer.add_input_gradient(params, &mut self.trace, input, grad_input);
    }
}
