//! A perceptron, with its tangent and backward passes.
//!
//! It may have a multiplicative gate: some columns `y` of the input scale the first hidden layer's
//! outputs by `1 + yB`.

use std::ops::Range;

use crate::{Activation, Finish, Layout, Matrix, Params, Register, Start, View, with_simd};

/// The shape of a perceptron, and the blocks of a [`Layout`] that are its parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Mlp {
    /// The inputs, each hidden layer, and the outputs. Further columns of the input are not read.
    pub widths: Vec<usize>,
    /// What follows every layer but the last.
    pub activation: Activation,
    /// The blocks of the layers.
    pub layers: Range<usize>,
    /// The block of `B`, and the input's columns that are `y`.
    pub gate: Option<(usize, Range<usize>)>,
}

/// What the passes over some rows leave for one another. Buffer `l` belongs to layer `l`'s output.
pub struct MlpTrace {
    outputs: Vec<Matrix>,
    /// With respect to what each layer computes before its nonlinearity.
    gradients: Vec<Matrix>,
    tangents: Vec<Matrix>,
    /// `yB`.
    gate: Matrix,
    /// The first layer's outputs after the gate.
    gated: Matrix,
    /// The tangent or the gradient of `yB`.
    gate_derivative: Matrix,
}

impl MlpTrace {
    /// What the last layer gave.
    pub fn outputs(&self) -> &Matrix {
        &self.outputs[self.outputs.len() - 1]
    }

    /// The outputs, their tangent, and the room for their gradient, which starts the backward pass.
    pub fn head(&mut self) -> (&Matrix, &Matrix, &mut Matrix) {
        let last = self.outputs.len() - 1;
        (&self.outputs[last], &self.tangents[last], &mut self.gradients[last])
    }
}

impl Mlp {
    /// Adds the layers to `layout`, as `PREFIXlayer0` and so on.
    pub fn new(layout: &mut Layout, prefix: &str, widths: Vec<usize>, activation: Activation) -> Self {
        let mut layers = 0..0;
        for (index, pair) in widths.windows(2).enumerate() {
            let block = layout.affine(format!("{prefix}layer{index}"), [pair[0], pair[1]]);
            layers = block - index..block + 1;
        }
        Self { widths, activation, layers, gate: None }
    }

    /// Adds `B` to `layout` as `name`, for a gate that reads these `columns` of the input.
    pub fn gated(self, layout: &mut Layout, name: &str, columns: Range<usize>) -> Self {
        Self { gate: Some((layout.matrix(name, [columns.len(), self.widths[1]]), columns)), ..self }
    }

    /// Room for passes over up to `rows` rows.
    pub fn trace(&self, rows: usize) -> MlpTrace {
        let buffers = || self.widths[1..].iter().map(|&width| Matrix::zeros(rows, width)).collect();
        let gate = || Matrix::zeros(if self.gate.is_some() { rows } else { 0 }, self.widths[1]);
        MlpTrace {
            outputs: buffers(),
            gradients: buffers(),
            tangents: buffers(),
            gate: gate(),
            gated: gate(),
            gate_derivative: gate(),
        }
    }

    /// What layer `index` reads.
    fn input<'a>(
        &self,
        index: usize,
        inputs: View<'a>,
        outputs: &'a [Matrix],
        gated: &'a Matrix,
    ) -> View<'a> {
        match index {
            0 => inputs.columns(0..self.widths[0]),
            1 if self.gate.is_some() => gated.view(inputs.shape[0]),
            _ => outputs[index - 1].view(inputs.shape[0]),
        }
    }

    /// `h = f(x W + b)`, layer by layer. Returns the outputs, in as many leading rows as `inputs` has.
    pub fn forward<'a>(&self, params: &Params, inputs: View, trace: &'a mut MlpTrace) -> &'a Matrix {
        let MlpTrace { outputs, gate, gated, .. } = trace;
        for (index, block) in self.layers.clone().enumerate() {
            let (below, rest) = outputs.split_at_mut(index);
            let finish = if rest.len() > 1 { Finish::Apply(self.activation) } else { Finish::Nothing };
            let terms = [(self.input(index, inputs, below, gated), &params[block])];
            rest[0].multiply_then(Start::Bias(&params[block]), &terms, finish);
            if let (0, Some((block, columns))) = (index, &self.gate) {
                gate.multiply(Start::Zero, &[(inputs.columns(columns.clone()), &params[*block])]);
                let rows = 0..inputs.shape[0];
                with_simd!(|simd| {
                    let factors =
                        rest[0].cells(simd, rows.clone()).iter().zip(gate.cells(simd, rows.clone()));
                    for (cell, (&h, &gate)) in gated.cells_mut(simd, rows).iter_mut().zip(factors) {
                        *cell = Register(simd, h).fma(Register(simd, gate), Register(simd, h)).1;
                    }
                });
            }
        }
        trace.outputs()
    }

    /// After [`Self::forward`], the outputs' derivative along `tangent`: `ḣ = f′ ∘ (x Ẇ + ḃ + ẋ W)`.
    pub fn push_forward(&self, params: &Params, tangent: &Params, inputs: View, trace: &mut MlpTrace) {
        let MlpTrace { outputs, tangents, gate, gated, gate_derivative, .. } = trace;
        let rows = inputs.shape[0];
        for (index, block) in self.layers.clone().enumerate() {
            let (below, rest) = tangents.split_at_mut(index);
            let finish = if rest.len() > 1 {
                Finish::Chain(self.activation, &outputs[index])
            } else {
                Finish::Nothing
            };
            let mut terms = vec![(self.input(index, inputs, outputs, gated), &tangent[block])];
            terms.extend(below.last().map(|below| (below.view(rows), &params[block])));
            rest[0].multiply_then(Start::Bias(&tangent[block]), &terms, finish);
            if let (0, Some((block, columns))) = (index, &self.gate) {
                gate_derivative.multiply(Start::Zero, &[(inputs.columns(columns.clone()), &tangent[*block])]);
                with_simd!(|simd| for row in 0..rows {
                    for register in 0..gate.width(simd) {
                        let own = rest[0].get(simd, row, register);
                        let scaled = own.fma(gate.get(simd, row, register), own);
                        let moved = gate_derivative.get(simd, row, register);
                        rest[0].set(row, register, moved.fma(outputs[0].get(simd, row, register), scaled));
                    }
                });
            }
        }
    }

    /// After [`Self::forward`], takes the outputs' gradient from [`MlpTrace::head`], and adds the
    /// parameters' to `gradient`.
    pub fn backward(&self, params: &Params, inputs: View, trace: &mut MlpTrace, gradient: &mut Params) {
        self.pull_back(params, inputs, trace, Some(gradient));
    }

    /// [`Self::backward`]. Without a `gradient` it does just what [`Self::input_gradient`] needs.
    pub fn pull_back(
        &self,
        params: &Params,
        inputs: View,
        trace: &mut MlpTrace,
        mut gradient: Option<&mut Params>,
    ) {
        let MlpTrace { outputs, gradients, gate, gated, gate_derivative, .. } = trace;
        let rows = inputs.shape[0];
        for (index, block) in self.layers.clone().enumerate().rev() {
            let (below, rest) = gradients.split_at_mut(index);
            if let Some(gradient) = &mut gradient {
                let read = self.input(index, inputs, outputs, gated);
                gradient[block].multiply(Start::Keep, &[(read.transposed(), &rest[0])]);
                gradient[block].add_to_last_row(&rest[0], rows);
            }

            let Some(below) = below.last_mut() else { break };
            let terms = [(rest[0].view(rows), params.transposed(block))];
            let chain = Finish::Chain(self.activation, &outputs[index - 1]);
            let (1, Some((block, columns))) = (index, &self.gate) else {
                below.multiply_then(Start::Zero, &terms, chain);
                continue;
            };
            below.multiply(Start::Zero, &terms);
            with_simd!(|simd| {
                for row in 0..rows {
                    for register in 0..gate.width(simd) {
                        let above = below.get(simd, row, register);
                        gate_derivative.set(row, register, above * outputs[0].get(simd, row, register));
                        below.set(row, register, above.fma(gate.get(simd, row, register), above));
                    }
                }
                chain.run(simd, below, 0..rows);
            });
            if let Some(gradient) = &mut gradient {
                let terms = [(inputs.columns(columns.clone()).transposed(), &*gate_derivative)];
                gradient[*block].multiply(Start::Keep, &terms);
            }
        }
    }

    /// After [`Self::backward`] on `rows` rows, writes the gradient of what the first layer read.
    pub fn input_gradient(&self, params: &Params, trace: &MlpTrace, rows: usize, gradient: &mut Matrix) {
        gradient
            .multiply(Start::Zero, &[(trace.gradients[0].view(rows), params.transposed(self.layers.start))]);
    }
}
