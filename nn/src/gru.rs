//! The gated recurrent unit (Cho et al. 2014), in the form that PyTorch has:
//!
//! ```text
//! r = σ(xr + h Ur + cr)      n = tanh(xn + r ∘ (h Un + cn))
//! z = σ(xz + h Uz + cz)      h′ = n + z ∘ (h − n)
//! ```
//!
//! The input's shares `xr`, `xz` and `xn` come from a perceptron. They do not depend on `h`, so one
//! pass gives those of all steps. Rows go step by step: row `t · sequences + i` is step `t` of sequence `i`.

use crate::{Activation, Layout, Matrix, Mlp, MlpTrace, Params, Start, View, with_simd};

/// The shape of a GRU, and the blocks of a [`Layout`] that are its parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Gru {
    /// Numbers in the state.
    pub width: usize,
    /// From an input, through a layer of ReLU, to its three shares.
    pub input: Mlp,
    /// The block that maps the state to its three shares.
    pub recurrence: usize,
}

/// Room for some sequences that step side by side.
pub struct GruTrace {
    /// The states before the first step, which the caller writes, and after each.
    pub states: Matrix,
    /// The gradient of each state but for its effect on later ones, which the caller writes.
    pub by_states: Matrix,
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

    /// Adds a unit to `layout`, under names that start with `prefix`.
    ///
    /// # Panics
    /// If `width` is not a multiple of [`Self::ALIGNMENT`].
    pub fn new(layout: &mut Layout, prefix: &str, inputs: usize, embedding: usize, width: usize) -> Self {
        assert!(width.is_multiple_of(Self::ALIGNMENT));
        let input = Mlp::new(layout, prefix, vec![inputs, embedding, 3 * width], Activation::Relu);
        Self { width, input, recurrence: layout.affine(format!("{prefix}recurrence"), [width, 3 * width]) }
    }

    /// Room for up to `steps` steps of `sequences`, whose first states are 0.
    pub fn trace(&self, sequences: usize, steps: usize) -> GruTrace {
        let rows = steps * sequences;
        GruTrace {
            states: Matrix::zeros(rows + sequences, self.width),
            by_states: Matrix::zeros(rows + sequences, self.width),
            input: self.input.trace(rows),
            gates: Matrix::zeros(rows, 3 * self.width),
            recurrent: Matrix::zeros(rows, 3 * self.width),
            shares: Matrix::zeros(sequences, 3 * self.width),
            carried: Matrix::zeros(sequences, self.width),
        }
    }

    /// Takes every step that `inputs` has rows for.
    pub fn forward(&self, params: &Params, inputs: View, trace: &mut GruTrace) {
        let GruTrace { states, input, gates, recurrent, shares, .. } = trace;
        let sequences = shares.rows;
        let of_inputs = self.input.forward(params, inputs, input);
        let weights = &params[self.recurrence];
        for first in (0..inputs.shape[0]).step_by(sequences) {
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
    }

    /// After [`Self::forward`], takes [`GruTrace::by_states`] and adds the parameters' gradient to `gradient`.
    /// None of it passes back through a step whose index is a multiple of `span` to the state before it.
    pub fn backward(
        &self,
        params: &Params,
        inputs: View,
        span: usize,
        trace: &mut GruTrace,
        gradient: &mut Params,
    ) {
        let GruTrace { states, by_states, input, gates, recurrent, carried, .. } = trace;
        let sequences = carried.rows;
        let rows = inputs.shape[0];
        let by_inputs = input.head().2;
        carried.clear();
        for step in (0..rows / sequences).rev() {
            let first = step * sequences;
            with_simd!(|simd| for sequence in 0..sequences {
                let row = first + sequence;
                let width = states.width(simd);
                for at in 0..width {
                    let [update, new] = [width + at, 2 * width + at];
                    let above = by_states.get(simd, row + sequences, at) + carried.get(simd, sequence, at);
                    let r = gates.get(simd, row, at);
                    let z = gates.get(simd, row, update);
                    let n = gates.get(simd, row, new);
                    let by_new = (above - above * z) * n.tanh_slope();
                    let by_update = above * (states.get(simd, row, at) - n) * (z - z * z);
                    let by_reset = by_new * recurrent.get(simd, row, new) * (r - r * r);
                    by_inputs.set(row, at, by_reset);
                    by_inputs.set(row, update, by_update);
                    by_inputs.set(row, new, by_new);
                    recurrent.set(row, at, by_reset);
                    recurrent.set(row, update, by_update);
                    recurrent.set(row, new, by_new * r);
                    carried.set(sequence, at, above * z);
                }
            });
            if step.is_multiple_of(span) {
                carried.clear();
            } else {
                let by_shares = recurrent.view(rows).rows(first..first + sequences);
                carried.multiply(Start::Keep, &[(by_shares, params.transposed(self.recurrence))]);
            }
        }
        gradient[self.recurrence].multiply(Start::Keep, &[(states.view(rows).transposed(), recurrent)]);
        gradient[self.recurrence].add_to_last_row(recurrent, rows);
        self.input.backward(params, inputs, input, gradient);
    }
}
