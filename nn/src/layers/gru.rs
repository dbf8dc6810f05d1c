//! The gated recurrent unit (Cho et al. 2014), in the form that PyTorch has:
//!
//! ```text
//! r = σ(xr + h Ur + cr)      n = tanh(xn + r ∘ (h Un + cn))
//! z = σ(xz + h Uz + cz)      h′ = n + z ∘ (h − n)
//! ```
//!
//! The input's shares `xr`, `xz` and `xn` come from a perceptron. They do not depend on `h`, so one
//! pass gives those of all steps. Rows go step by step: row `t · sequences + i` is step `t` of sequence `i`.

use crate::{Block, Bound, Init, Layer, Layout, Matrix, Mlp, MlpTrace, Params, Start, Var, View, with_simd};

/// The first biases of the update gates run over this range, so that units start by remembering from one step
/// to about fifty.
const UPDATE_BIASES: std::ops::Range<f64> = -1.0..4.0;

/// The shape of a GRU, and the blocks of a [`Layout`] that are its parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Gru {
    /// Numbers in the state.
    pub width: usize,
    /// No gradient passes from a step whose index is a multiple of this to the state before it.
    pub span: usize,
    /// From an input, through a layer of ReLU, to its three shares.
    input: Mlp,
    /// From the state to its three shares.
    recurrence: Block,
}

/// Room for some sequences that step side by side.
#[derive(Default)]
pub struct GruTrace {
    /// The states before the first step and after each, and the gradient of each but for its effect on later ones.
    states: Matrix,
    grad_states: Matrix,
    input: MlpTrace,
    /// `r`, `z` and `n`.
    gates: Matrix,
    /// `h Un + cn` in the last third, and after the backward pass the gradient of the state's shares.
    recurrent: Matrix,
    /// The state's shares in one step.
    shares: Matrix,
    /// The gradient that reaches a state through the later ones.
    carried: Matrix,
}

impl Gru {
    /// A state fills whole registers of this many numbers.
    pub const ALIGNMENT: usize = 16;

    /// Adds a unit to `layout`, under names that start with `prefix`. `embedding` units come before it.
    ///
    /// # Panics
    /// If `width` is not a multiple of [`Self::ALIGNMENT`].
    pub fn new(layout: &mut Layout, prefix: &str, inputs: usize, embedding: usize, width: usize) -> Self {
        assert!(width.is_multiple_of(Self::ALIGNMENT));
        let input = Mlp::new(layout, prefix, &[inputs, embedding, 3 * width], 0.7);
        let rise = (UPDATE_BIASES.end - UPDATE_BIASES.start) / width as f64;
        let bias =
            |at: usize| if at / width == 1 { UPDATE_BIASES.start + rise * (at - width) as f64 } else { 0.0 };
        let biases = Init::Row((0..3 * width).map(bias).collect());
        let name = format!("{prefix}recurrence");
        let recurrence = layout.affine(&name, [width, 3 * width], Init::with_gain(0.5, width), biases);
        Self { width, span: usize::MAX, input, recurrence }
    }

    /// The `first` states of some sequences, and then their states after each step of `inputs`.
    pub fn apply<'g>(&self, params: Bound<'g>, first: Var<'g>, inputs: Var<'g>) -> Var<'g> {
        params.apply(self, &[inputs, first])
    }
}

/// The rows of all `parts` in turn. Halving keeps the work near linear.
fn stacked<'g>(parts: &[Var<'g>]) -> Var<'g> {
    if let [only] = parts {
        return *only;
    }
    let (upper, lower) = parts.split_at(parts.len() / 2);
    let [upper, lower] = [upper, lower].map(stacked);
    let middle = upper.shape()[0];
    let rows = 0..middle + lower.shape()[0];
    let is_upper = upper.graph().input(&Vec::from_iter(rows.clone().map(|row| f32::from(row < middle))), 1);
    upper.rows(&Vec::from_iter(rows.clone().map(|row| row % middle))) * is_upper
        + lower.rows(&Vec::from_iter(rows.map(|row| row.saturating_sub(middle)))) * (-is_upper + 1.0)
}

impl Layer for Gru {
    type Trace = GruTrace;

    fn define<'g>(&self, params: Bound<'g>, inputs: &[Var<'g>]) -> Var<'g> {
        let sequences = inputs[1].shape()[0];
        let shares = self.input.apply(params, inputs[0]);
        let operands = [shares, params.weights(self.recurrence), params.biases(self.recurrence), inputs[1]];
        if let Some(states) = params.graph().recurrence(operands, self.span) {
            return states;
        }
        let mut states = vec![inputs[1].detach()];
        for step in 0..shares.shape()[0] / sequences {
            let h = if step.is_multiple_of(self.span) { states[step].detach() } else { states[step] };
            let x = shares.rows(&Vec::from_iter((step * sequences..).take(sequences))).split::<3>();
            let u = params.affine(self.recurrence, h).split::<3>();
            let [r, z] = [0, 1].map(|gate| (x[gate] + u[gate]).sigmoid());
            let n = (x[2] + r * u[2]).tanh();
            states.push(n + z * (h - n));
        }
        stacked(&states)
    }

    fn output_shape(&self, inputs: &[[usize; 2]]) -> [usize; 2] {
        [inputs[0][0] + inputs[1][0], self.width]
    }

    fn forward(&self, params: &Params, inputs: &[View], trace: &mut GruTrace, output: &mut [f32]) {
        let rows = inputs[0].shape[0];
        let sequences = inputs[1].shape[0];
        let GruTrace { states, input, gates, recurrent, shares, .. } = trace;
        if input.outputs.rows < rows {
            *input = self.input.trace(rows);
        }
        states.resize(rows + sequences, self.width);
        gates.resize(rows, 3 * self.width);
        recurrent.resize(rows, 3 * self.width);
        shares.resize(sequences, 3 * self.width);
        states.copy_from(inputs[1]);
        let of_inputs = self.input.run(params, inputs[0], input);
        let weights = &params[self.recurrence];
        for first in (0..rows).step_by(sequences) {
            let previous = states.view(states.rows).rows(first..first + sequences);
            shares.multiply(Start::Bias(weights), &[(previous, weights)]);
            with_simd!(|simd| for sequence in 0..sequences {
                let row = first + sequence;
                let width = states.width(simd);
                for at in 0..width {
                    let [update, new] = [width + at, 2 * width + at];
                    let r = (of_inputs.get(simd, row, at) + shares.get(simd, sequence, at)).sigmoid();
                    let z = (of_inputs.get(simd, row, update) + shares.get(simd, sequence, update)).sigmoid();
                    let of_state = shares.get(simd, sequence, new);
                    let n = r.fma(of_state, of_inputs.get(simd, row, new)).tanh();
                    states.set(row + sequences, at, z.fma(states.get(simd, row, at) - n, n));
                    gates.set(row, at, r);
                    gates.set(row, update, z);
                    gates.set(row, new, n);
                    recurrent.set(row, new, of_state);
                }
            });
        }
        states.add_to(output);
    }

    fn backward(
        &self,
        params: &Params,
        inputs: &[View],
        trace: &mut GruTrace,
        grad_output: &[f32],
        grad_params: Option<&mut Params>,
    ) {
        let rows = inputs[0].shape[0];
        let sequences = inputs[1].shape[0];
        let GruTrace { states, grad_states, input, gates, recurrent, carried, .. } = trace;
        grad_states.resize(rows + sequences, self.width);
        grad_states.copy_from(View::dense(grad_output, self.width));
        carried.resize(sequences, self.width);
        let grad_inputs = input.grad_outputs();
        carried.clear();
        for step in (0..rows / sequences).rev() {
            let first = step * sequences;
            with_simd!(|simd| for sequence in 0..sequences {
                let row = first + sequence;
                let width = states.width(simd);
                for at in 0..width {
                    let [update, new] = [width + at, 2 * width + at];
                    let above = grad_states.get(simd, row + sequences, at) + carried.get(simd, sequence, at);
                    let r = gates.get(simd, row, at);
                    let z = gates.get(simd, row, update);
                    let n = gates.get(simd, row, new);
                    let grad_new = (above - above * z) * n.tanh_slope();
                    let grad_update = above * (states.get(simd, row, at) - n) * (z - z * z);
                    let grad_reset = grad_new * recurrent.get(simd, row, new) * (r - r * r);
                    grad_inputs.set(row, at, grad_reset);
                    grad_inputs.set(row, update, grad_update);
                    grad_inputs.set(row, new, grad_new);
                    recurrent.set(row, at, grad_reset);
                    recurrent.set(row, update, grad_update);
                    recurrent.set(row, new, grad_new * r);
                    carried.set(sequence, at, above * z);
                }
            });
            if step.is_multiple_of(self.span) {
                carried.clear();
            } else {
                let grad_shares = recurrent.view(rows).rows(first..first + sequences);
                carried.multiply(Start::Keep, &[(grad_shares, params.transposed(self.recurrence))]);
            }
        }
        let mut grad_params = grad_params;
        if let Some(gradient) = &mut grad_params {
            gradient[self.recurrence].multiply(Start::Keep, &[(states.view(rows).transposed(), recurrent)]);
            gradient[self.recurrence].add_to_last_row(recurrent, rows);
        }
        self.input.pull_back(params, None, inputs[0], input, grad_params);
    }

    fn add_input_gradient(
        &self,
        params: &Params,
        trace: &mut GruTrace,
        input: usize,
        grad_input: &mut [f32],
    ) {
        if input == 0 {
            self.input.add_grad_inputs(params, &mut trace.input, grad_input);
        }
    }
}
