//! The steps of a [GRU](crate::Gru). They cannot be batched, so each does as little as it can: all else, in either
//! direction, is done for all steps at once. Stacks are `[step, sequence, …]`.

use super::stack::{Backend, Stack};

/// What the forward pass leaves for the backward one.
pub(super) struct Recurrence<B: Backend> {
    /// `r` and `z`.
    gates: Stack<B>,
    /// `h Un + cn`.
    of_state: Stack<B>,
    /// `n`.
    candidates: Stack<B>,
    weights: Stack<B>,
    identity: Stack<B>,
    span: usize,
}

impl<B: Backend> Recurrence<B> {
    /// The `first` states and those after each step, from the input's `shares`, `U` and `c`.
    pub fn run(
        [shares, weights, biases, first]: [Stack<B>; 4],
        identity: Stack<B>,
        span: usize,
    ) -> (Stack<B>, Self) {
        let [_, sequences, width] = first.shape();
        let steps = shares.shape()[1] / sequences;
        let shares = shares.reshape([steps, sequences, 3 * width]);
        let of_input = shares.columns(2 * width..3 * width);
        let nothing = Stack::zeros(first.0.device(), [steps, sequences, width]);
        let offsets = Stack::beside(&[shares.columns(0..2 * width), nothing]) + biases;
        let mut states = vec![first];
        let [mut gates, mut of_state, mut candidates] = [const { Vec::new() }; 3];
        for step in 0..steps {
            let h = states[step].clone();
            let sums = h.product(&weights, [false; 2]) + offsets.matrices(step..step + 1);
            of_state.push(sums.columns(2 * width..3 * width));
            gates.push(sums.map(|sums| sums.sigmoid()));
            let [r, z] = [0, width].map(|start| gates[step].columns(start..start + width));
            let n = (r * of_state[step].clone() + of_input.matrices(step..step + 1)).map(|sum| sum.tanh());
            states.push(z * (h - n.clone()) + n.clone());
            candidates.push(n);
        }
        let [gates, of_state, candidates] = [gates, of_state, candidates].map(|all| Stack::stacked(&all));
        (Stack::stacked(&states).unstacked(), Self { gates, of_state, candidates, weights, identity, span })
    }

    /// From the `gradient` of the `states`: those of the input's shares, of `U`, and of the state's shares.
    pub fn pull_back(&self, states: &Stack<B>, gradient: Stack<B>) -> [Stack<B>; 3] {
        let [steps, sequences, width] = self.candidates.shape();
        let [states, gradient] =
            [states.clone(), gradient].map(|all| all.reshape([steps + 1, sequences, width]));
        let h = states.matrices(0..steps);
        let n = self.candidates.clone();
        let [r, z] = [0, width].map(|start| self.gates.columns(start..start + width));
        let less = |x: Stack<B>| x * -1.0 + 1.0;
        // The slopes of a state by the sums under `n`, `z` and `r`.
        let by_new = less(z.clone()) * less(n.clone() * n.clone());
        let by_update = (h.clone() - n) * z.clone() * less(z.clone());
        let by_reset = by_new.clone() * self.of_state.clone() * r.clone() * less(r.clone());
        let slopes = Stack::beside(&[by_reset, by_update, by_new.clone() * r, z]);
        // With `z` for a fourth share, one product gives all that reaches the state before.
        let through = Stack::beside(&[self.weights.clone(), self.identity.clone()]);
        let times = |above: Stack<B>, slopes: Stack<B>| {
            let rows = above.size() / width;
            (slopes.reshape([rows, 4, width]) * above.reshape([rows, 1, width])).reshape([1, rows, 4 * width])
        };
        let mut totals = Vec::new();
        let mut carried = None;
        for step in (0..steps).rev() {
            let own = gradient.matrices(step + 1..step + 2);
            let above = carried.take().map_or(own.clone(), |carried| carried + own);
            if !step.is_multiple_of(self.span) {
                let shares = times(above.clone(), slopes.matrices(step..step + 1));
                carried = Some(shares.product(&through, [false, true]));
            }
            totals.push(above);
        }
        totals.reverse();
        let totals = Stack::stacked(&totals);
        let of_state = times(totals.clone(), slopes).columns(0..3 * width);
        let of_input = Stack::beside(&[of_state.columns(0..2 * width), (totals * by_new).unstacked()]);
        [of_input, h.unstacked().product(&of_state, [true, false]), of_state]
    }
}
