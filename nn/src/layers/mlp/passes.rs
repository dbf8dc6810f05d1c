//! A perceptron's kernel: its forward, tangent and backward passes, and the tangent of the last.
//!
//! Buffer `l` belongs to the output of layer `l`. A dot marks a tangent, and `d` is the gradient
//! with respect to what a layer computes before its nonlinearity.

use super::norm::Normed;
use super::{Gate, Mlp, Multiplier};
use crate::activation::Finish;
use crate::matrix::add;
use crate::product::Term;
use crate::{Activation, Block, Matrix, Params, Register, Start, View, with_simd};

/// A last layer of fewer outputs would fill little of a register, so its gradient is taken transposed.
const NARROW: usize = 32;

/// What the passes over some rows need that no tangent changes. Only Hessian products need more than `hidden`.
#[derive(Default)]
pub struct Activations {
    /// `h`, of the hidden layers.
    pub hidden: Vec<Matrix>,
    /// `d`, from the second layer on. The caller writes the last.
    pub gradients: Vec<Matrix>,
    /// What the curvature of tanh adds to `ḋ`, per unit of `ḣ`. The last is the caller's own.
    pub curves: Vec<Matrix>,
    /// For each hidden layer, under RMSNorm.
    pub normed: Vec<Normed>,
}

/// What the passes over some rows leave for one another.
#[derive(Default)]
pub struct MlpTrace {
    /// What a caller may keep from one product to the next.
    pub activations: Activations,
    /// What the last layer gives.
    pub outputs: Matrix,
    /// `ḣ`.
    pub tangents: Vec<Matrix>,
    /// What goes backward: `d`, or in a Hessian product `ḋ`. The caller writes the last.
    pub pulled: Vec<Matrix>,
    /// `z − 1`, and `z ∘ h`. They have no rows without a multiplicative layer.
    gate: Matrix,
    gated: Matrix,
    weight_noise: Option<Matrix>,
    /// The tangent or the gradient of `z`.
    gate_derivative: Matrix,
    /// Room for a product that is then added elsewhere.
    product: Matrix,
    /// The shape of the last backward pass's inputs.
    input_shape: [usize; 2],
}

impl MlpTrace {
    /// The room for the outputs' gradient, which starts a backward pass.
    pub fn grad_outputs(&mut self) -> &mut Matrix {
        self.pulled.last_mut().expect("there is a layer")
    }

    /// Has every forward pass use these particles and this noise.
    pub fn multiply_by(&mut self, Multiplier { mut particles, weight_noise }: Multiplier<Matrix>) {
        (0..particles.rows).for_each(|row| particles.row_mut(row).iter_mut().for_each(|z| *z -= 1.0));
        self.gated = particles.clone();
        self.gate = particles;
        self.weight_noise = weight_noise;
    }
}

/// What layer `index` reads, if that is not the network's input.
fn below<'a>(index: usize, hidden: &'a [Matrix], gated: &'a Matrix) -> Option<&'a Matrix> {
    Some(if index == 1 && gated.rows > 0 { gated } else { &hidden[index.checked_sub(1)?] })
}

/// Sets `target` to `finish` of one product or two.
fn multiply(target: &mut Matrix, start: Start, first: Term, second: Option<Term>, finish: Finish) {
    let terms = [first, second.unwrap_or(first)];
    target.multiply_then(start, &terms[..1 + usize::from(second.is_some())], finish);
}

impl Mlp {
    fn last(&self) -> usize {
        self.layers.len() - 1
    }

    fn buffers(&self, rows: impl Fn(usize) -> usize) -> Vec<Matrix> {
        self.widths[1..].iter().enumerate().map(|(layer, &width)| Matrix::zeros(rows(layer), width)).collect()
    }

    /// Room for the activations of up to `rows` rows, and if `is_curved` for all that Hessian products keep.
    pub fn activations(&self, rows: usize, is_curved: bool) -> Activations {
        let mut hidden = self.buffers(|layer| rows * usize::from(layer < self.last()));
        hidden.pop();
        let has_curve = |layer| layer == self.last() || self.activation == Activation::Tanh;
        let normed = hidden.iter().filter(|_| self.activation == Activation::RmsSilu);
        Activations {
            normed: normed.map(|layer| Normed { values: layer.clone(), slopes: layer.clone() }).collect(),
            hidden,
            gradients: self.buffers(|layer| rows * usize::from(is_curved && layer > 0)),
            curves: self.buffers(|layer| rows * usize::from(is_curved && has_curve(layer))),
        }
    }

    /// Room for passes of first order over up to `rows` rows.
    pub fn trace(&self, rows: usize) -> MlpTrace {
        let gate = Matrix::zeros(rows * usize::from(self.gate.is_some()), self.widths[1]);
        MlpTrace {
            activations: self.activations(rows, false),
            outputs: Matrix::zeros(rows, self.output_size()),
            tangents: self.buffers(|_| 0),
            pulled: self.buffers(|_| rows),
            gated: gate.clone(),
            gate_derivative: gate.clone(),
            gate,
            ..MlpTrace::default()
        }
    }

    /// `h = f(x W + b)` of one layer.
    fn run_layer(&self, index: usize, params: &Params, inputs: View, trace: &mut MlpTrace) {
        let MlpTrace { activations, outputs, gated, weight_noise, .. } = trace;
        let rows = inputs.shape[0];
        let (lower, rest) = activations.hidden.split_at_mut(index);
        let (target, finish) = match rest.first_mut() {
            Some(hidden) => (hidden, Finish::Apply(self.activation)),
            None => (outputs, Finish::Nothing),
        };
        let weights = &params[self.layers[index]];
        let read = below(index, lower, gated).map_or(inputs.columns(0..self.widths[0]), |h| h.view(rows));
        let noise = weight_noise.as_ref().filter(|_| index == 1).map(|noise| (lower[0].view(rows), noise));
        multiply(target, Start::Bias(weights), (read, weights), noise, finish);
        activations.normed.get_mut(index).into_iter().for_each(|normed| normed.forward(target, rows));
    }

    /// The forward pass through the hidden layers. If the trace's activations `are_known`, it does only what
    /// follows from them.
    pub fn run_hidden(&self, params: &Params, inputs: View, trace: &mut MlpTrace, are_known: bool) {
        for index in 0..self.last() {
            if !are_known {
                self.run_layer(index, params, inputs, trace);
            }
            let MlpTrace { activations, gate, gated, .. } = trace;
            if index > 0 || gate.rows == 0 {
                continue;
            }
            if let Some(Gate { block, columns }) = &self.gate {
                gate.multiply(Start::Zero, &[(inputs.columns(columns.clone()), &params[*block])]);
            }
            let rows = 0..inputs.shape[0];
            with_simd!(|simd| {
                let factors = activations.hidden[0]
                    .cells(simd, rows.clone())
                    .iter()
                    .zip(gate.cells(simd, rows.clone()));
                for (cell, (&h, &gate)) in gated.cells_mut(simd, rows).iter_mut().zip(factors) {
                    *cell = Register(simd, h).fma(Register(simd, gate), Register(simd, h)).1;
                }
            });
        }
    }

    /// After [`Self::run_hidden`], applies the last layer.
    pub fn run_last(&self, params: &Params, inputs: View, trace: &mut MlpTrace) {
        self.run_layer(self.last(), params, inputs, trace);
    }

    /// The forward pass. Returns the outputs, in as many leading rows as `inputs` has.
    pub fn run<'a>(&self, params: &Params, inputs: View, trace: &'a mut MlpTrace) -> &'a Matrix {
        self.run_hidden(params, inputs, trace, false);
        self.run_last(params, inputs, trace);
        &trace.outputs
    }

    /// Completes the activations for Hessian products, from the last of their gradients.
    pub fn curve(&self, params: &Params, rows: usize, activations: &mut Activations) {
        let Activations { hidden, gradients, curves, normed } = activations;
        assert!(self.gate.is_none() && normed.is_empty(), "this network has no kernel for Hessian products");
        for index in (0..self.last()).rev() {
            let [gradient, above] = gradients.get_disjoint_mut([index, index + 1]).expect("two layers");
            let terms = [(above.view(rows), params.transposed(self.layers[index + 1]))];
            if index > 0 {
                gradient.multiply_then(Start::Zero, &terms, Finish::Chain(self.activation, &hidden[index]));
            }
            if self.activation == Activation::Tanh {
                curves[index].multiply_then(Start::Zero, &terms, Finish::Curve(&hidden[index]));
            }
        }
    }

    /// After [`Self::run_hidden`], the derivative along `tangent`: `ḣ = f′ ∘ (x Ẇ + ḃ + ẋ W)`.
    pub fn push_forward(&self, params: &Params, tangent: &Params, inputs: View, trace: &mut MlpTrace) {
        let MlpTrace {
            activations: Activations { hidden, normed, .. },
            tangents,
            gate,
            gated,
            gate_derivative,
            ..
        } = trace;
        let rows = inputs.shape[0];
        for (index, &block) in self.layers.iter().enumerate() {
            let (lower, rest) = tangents.split_at_mut(index);
            rest[0].resize(rows, self.widths[index + 1]);
            let finish = hidden.get(index).map_or(Finish::Nothing, |h| Finish::Chain(self.activation, h));
            let read =
                below(index, hidden, gated).map_or(inputs.columns(0..self.widths[0]), |h| h.view(rows));
            let moved = lower.last().map(|lower| (lower.view(rows), &params[block]));
            multiply(&mut rest[0], Start::Bias(&tangent[block]), (read, &tangent[block]), moved, finish);
            normed.get(index).inspect(|normed| normed.push_forward(&mut rest[0], rows));
            if let (0, Some(Gate { block, columns })) = (index, &self.gate) {
                gate_derivative.multiply(Start::Zero, &[(inputs.columns(columns.clone()), &tangent[*block])]);
                with_simd!(|simd| for row in 0..rows {
                    for register in 0..gate.width(simd) {
                        let own = rest[0].get(simd, row, register);
                        let scaled = own.fma(gate.get(simd, row, register), own);
                        let moved = gate_derivative.get(simd, row, register);
                        rest[0].set(row, register, moved.fma(hidden[0].get(simd, row, register), scaled));
                    }
                });
            }
        }
    }

    /// Takes [`MlpTrace::grad_outputs`], adds `xᵀ d` to each layer's `gradient`, and passes `f′ ∘ d Wᵀ` down. With
    /// a `tangent` it is the tangent of that pass, after [`Self::curve`] and [`Self::push_forward`]: it adds
    /// `xᵀ ḋ + ẋᵀ d`.
    pub fn pull_back(
        &self,
        params: &Params,
        tangent: Option<&Params>,
        inputs: View,
        trace: &mut MlpTrace,
        mut gradient: Option<&mut Params>,
    ) {
        trace.input_shape = inputs.shape;
        let MlpTrace { activations, tangents, pulled, gate, gated, gate_derivative, product, .. } = trace;
        let Activations { hidden, gradients, curves, normed } = &*activations;
        let rows = inputs.shape[0];
        for (index, &block) in self.layers.iter().enumerate().rev() {
            let (lower, rest) = pulled.split_at_mut(index);
            let d = &rest[0];
            let tangent = tangent.filter(|_| index > 0);
            let moved = tangent.map(|_| (&tangents[index - 1], &gradients[index]));
            if let Some(gradient) = &mut gradient {
                let sum = &mut gradient[block];
                match below(index, hidden, gated) {
                    Some(h) if index == self.last() && d.columns < NARROW.min(h.columns) => {
                        product.resize(d.columns, h.columns);
                        let second = moved.map(|(x, d)| (d.view(rows).transposed(), x));
                        multiply(
                            product,
                            Start::Zero,
                            (d.view(rows).transposed(), h),
                            second,
                            Finish::Nothing,
                        );
                        sum.add_transposed(product);
                    }
                    read => {
                        let read = read.map_or(inputs.columns(0..self.widths[0]), |h| h.view(rows));
                        let second = moved.map(|(x, d)| (x.view(rows).transposed(), d));
                        multiply(sum, Start::Keep, (read.transposed(), d), second, Finish::Nothing);
                    }
                }
                sum.add_to_last_row(d, rows);
            }

            let Some(lower) = lower.last_mut() else { break };
            let h = &hidden[index - 1];
            let first = (d.view(rows), params.transposed(block));
            let second = tangent.map(|tangent| (gradients[index].view(rows), tangent.transposed(block)));
            let finish = match (self.activation, tangent) {
                (Activation::Tanh, Some(_)) => Finish::ChainTangent {
                    outputs: h,
                    curves: &curves[index - 1],
                    tangents: &tangents[index - 1],
                },
                _ => Finish::Chain(self.activation, h),
            };
            let (1, Some(Gate { block, columns })) = (index, &self.gate) else {
                multiply(lower, Start::Zero, first, second, finish);
                normed.get(index - 1).inspect(|normed| normed.pull_back(lower, rows));
                continue;
            };
            lower.multiply(Start::Zero, &[first]);
            with_simd!(|simd| {
                for row in 0..rows {
                    for register in 0..gate.width(simd) {
                        let above = lower.get(simd, row, register);
                        gate_derivative.set(row, register, above * h.get(simd, row, register));
                        lower.set(row, register, above.fma(gate.get(simd, row, register), above));
                    }
                }
                finish.run(simd, lower, 0..rows);
            });
            normed.first().inspect(|normed| normed.pull_back(lower, rows));
            if let Some(gradient) = &mut gradient {
                let terms = [(inputs.columns(columns.clone()).transposed(), &*gate_derivative)];
                gradient[*block].multiply(Start::Keep, &terms);
            }
        }
    }

    /// After [`Self::pull_back`], each block with the inputs `x` and the errors `d` of which its gradient is `xᵀ d`.
    pub(crate) fn gradient_factors<'a>(
        &self,
        inputs: View<'a>,
        trace: &'a MlpTrace,
    ) -> Vec<(Block, View<'a>, &'a Matrix)> {
        let of_layer = |(index, &block): (usize, &Block)| {
            let below = below(index, &trace.activations.hidden, &trace.gated);
            (
                block,
                below.map_or(inputs.columns(0..self.widths[0]), |h| h.view(inputs.shape[0])),
                &trace.pulled[index],
            )
        };
        let gate = self
            .gate
            .iter()
            .map(|gate| (gate.block, inputs.columns(gate.columns.clone()), &trace.gate_derivative));
        self.layers.iter().enumerate().map(of_layer).chain(gate).collect()
    }

    /// After [`Self::pull_back`], adds the gradient of its inputs to `grad_inputs`.
    pub(crate) fn add_grad_inputs(&self, params: &Params, trace: &mut MlpTrace, grad_inputs: &mut [f32]) {
        let MlpTrace { pulled, gate_derivative, product, input_shape: [rows, width], .. } = trace;
        let gate = self.gate.iter().map(|gate| (&*gate_derivative, gate.block, gate.columns.clone()));
        for (d, block, columns) in [(&pulled[0], self.layers[0], 0..self.widths[0])].into_iter().chain(gate) {
            product.resize(*rows, columns.len());
            product.multiply(Start::Zero, &[(d.view(*rows), params.transposed(block))]);
            with_simd!(|_simd| for (row, sums) in grad_inputs.chunks_exact_mut(*width).enumerate() {
                add(&mut sums[columns.clone()], product.row(row));
            });
        }
    }
}
