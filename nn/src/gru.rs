//! The gated recurrent unit (Cho et al. 2014), in the form that PyTorch has:
//!
//! ```text
//! r = σ(x Wr + br + h Ur + cr)      n = tanh(x Wn + bn + r ∘ (h Un + cn))
//! z = σ(x Wz + bz + h Uz + cz)      h′ = n + z ∘ (h − n)
//! ```

use crate::{Layout, Matrix, Params, Start, View, with_simd};

/// The blocks of a [`Layout`] that are a GRU's parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Gru {
    width: usize,
    /// For `r`, `z` and `n`: the affine map of the input, and that of the state.
    gates: [[usize; 2]; 3],
}

/// One step of some sequences, a row each, with what its backward pass needs.
pub struct GruStep {
    /// The new state, `h′`.
    pub state: Matrix,
    /// For `r`, `z` and `n`: the input's share and the state's, and after the backward pass their gradients.
    shares: [[Matrix; 2]; 3],
}

impl Gru {
    /// Adds a unit with a state of `width` numbers to `layout`, under names that start with `prefix`.
    pub fn new(layout: &mut Layout, prefix: &str, inputs: usize, width: usize) -> Self {
        let gates = ["reset", "update", "new"].map(|gate| {
            [("input", inputs), ("state", width)]
                .map(|(source, size)| layout.affine(format!("{prefix}{gate}.{source}"), [size, width]))
        });
        Self { width, gates }
    }

    /// Room for a step of `rows` sequences. Its state is 0, as before a first step.
    pub fn step(&self, rows: usize) -> GruStep {
        let zeros = || Matrix::zeros(rows, self.width);
        GruStep { state: zeros(), shares: self.gates.map(|_| [zeros(), zeros()]) }
    }

    /// Takes `step` from the `previous` state.
    pub fn forward(&self, params: &Params, inputs: View, previous: &Matrix, step: &mut GruStep) {
        let rows = inputs.shape[0];
        for (shares, blocks) in step.shares.iter_mut().zip(self.gates) {
            for ((share, block), source) in shares.iter_mut().zip(blocks).zip([inputs, previous.view(rows)]) {
                share.multiply(Start::Bias(&params[block]), &[(source, &params[block])]);
            }
        }
        // The input's shares make way for the gates themselves.
        let [[reset, reset_state], [update, update_state], [new, new_state]] = &mut step.shares;
        with_simd!(|simd| for row in 0..rows {
            for at in 0..previous.width(simd) {
                let r = (reset.get(simd, row, at) + reset_state.get(simd, row, at)).sigmoid();
                let z = (update.get(simd, row, at) + update_state.get(simd, row, at)).sigmoid();
                let n = r.fma(new_state.get(simd, row, at), new.get(simd, row, at)).tanh();
                step.state.set(row, at, z.fma(previous.get(simd, row, at) - n, n));
                reset.set(row, at, r);
                update.set(row, at, z);
                new.set(row, at, n);
            }
        });
    }

    /// Undoes [`Self::forward`], once: turns `by_state` from the gradient of the step's state into
    /// that of the `previous` one, and adds the parameters' to `gradient`.
    pub fn backward(
        &self,
        params: &Params,
        inputs: View,
        previous: &Matrix,
        step: &mut GruStep,
        by_state: &mut Matrix,
        gradient: &mut Params,
    ) {
        let rows = inputs.shape[0];
        let [[reset, reset_state], [update, update_state], [new, new_state]] = &mut step.shares;
        with_simd!(|simd| for row in 0..rows {
            for at in 0..previous.width(simd) {
                let above = by_state.get(simd, row, at);
                let r = reset.get(simd, row, at);
                let z = update.get(simd, row, at);
                let n = new.get(simd, row, at);
                let by_new = (above - above * z) * n.tanh_slope();
                let by_update = above * (previous.get(simd, row, at) - n) * (z - z * z);
                let by_reset = by_new * new_state.get(simd, row, at) * (r - r * r);
                reset.set(row, at, by_reset);
                reset_state.set(row, at, by_reset);
                update.set(row, at, by_update);
                update_state.set(row, at, by_update);
                new.set(row, at, by_new);
                new_state.set(row, at, by_new * r);
                by_state.set(row, at, above * z);
            }
        });
        for (shares, blocks) in step.shares.iter().zip(self.gates) {
            for ((share, block), source) in shares.iter().zip(blocks).zip([inputs, previous.view(rows)]) {
                gradient[block].multiply(Start::Keep, &[(source.transposed(), share)]);
                gradient[block].add_to_last_row(share, rows);
            }
            by_state.multiply(Start::Keep, &[(shares[1].view(rows), params.transposed(blocks[1]))]);
        }
    }
}
