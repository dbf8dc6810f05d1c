//! PPO through time, which trains a policy, its value network and the GRU that both read. The loss is
//! `value_weight · (V − return)²` less the clipped objective, as a mean over steps.

use std::ops::Range;

use quickpaw_nn::{Bound, Gradient, Gru, Params, Table, TrainState, Var};

use super::ppo::{Clipped, Epoch};
use super::value::Targets;
use super::{Diagnostics, Ppo, ValueNetwork};
use crate::backend::Surrogate;
use crate::data::Samples;
use crate::policy::Network;
use crate::vector::{mean, minibatches, shard};
use crate::workers::UpdateContext;

/// An iteration's trials end to end, with a row of each part for each step.
pub(crate) struct Recurrent<'a> {
    pub network: &'a Network,
    pub gru: &'a Gru,
    pub samples: &'a Samples,
    /// A row of their inputs is the observation, the GRU's state, and what only the value network reads.
    pub targets: &'a Targets,
    /// What the GRU read after the step.
    pub transitions: Table<'a>,
    /// The steps of each trial.
    pub lengths: Vec<usize>,
    /// The most steps that a gradient passes through.
    pub span: usize,
    pub value_weight: f64,
}

/// The rows of trials of these `lengths`, in pieces of at most `steps`.
fn pieces(lengths: &[usize], steps: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for length in lengths {
        let end = start + length;
        pieces.extend((start..end).step_by(steps).map(|first| first..end.min(first + steps)));
        start = end;
    }
    pieces
}

/// Pieces side by side: row `t · sequences + i` is step `t` of piece `i`.
struct Minibatch {
    sequences: usize,
    rows: Vec<usize>,
    /// What each row counts. After a piece's end its last row is repeated, and counts nothing.
    weights: Vec<f32>,
}

impl Minibatch {
    fn new(pieces: &[&Range<usize>], steps: usize) -> Self {
        let weight = 1.0 / (pieces.len() * steps) as f32;
        let of_step = |step: usize| {
            let cell = move |piece: &&Range<usize>| {
                (piece.start + step.min(piece.len() - 1), if step < piece.len() { weight } else { 0.0 })
            };
            pieces.iter().map(cell)
        };
        let (rows, weights) = (0..steps).flat_map(of_step).unzip();
        Self { sequences: pieces.len(), rows, weights }
    }
}

impl Recurrent<'_> {
    /// The value network's inputs, from the table of `all` the rollout's. The first states are those of the rollout,
    /// and the others are made anew.
    fn inputs<'g>(
        &self,
        memory: Bound<'g>,
        all: &Table,
        Minibatch { sequences, rows, .. }: &Minibatch,
    ) -> Var<'g> {
        let graph = memory.graph();
        let state = self.network.input_size() - self.gru.width..self.network.input_size();
        let mut states = all.rows(graph, &rows[..*sequences]).columns(state.clone());
        if rows.len() > *sequences {
            states =
                self.gru.apply(memory, states, self.transitions.rows(graph, &rows[..rows.len() - sequences]));
        }
        let own = all.rows(graph, rows);
        Var::concat(&[own.columns(0..state.start), states, own.columns(state.end..own.shape()[1])])
    }

    pub fn step(
        &self,
        ppo: &Ppo,
        policy: &mut TrainState,
        value: &mut ValueNetwork,
        memory: &mut TrainState,
        context: UpdateContext,
    ) -> Diagnostics {
        let UpdateContext { workers, device, lr_scale, stream } = context;
        let objective = Clipped::new(self.network, self.samples, ppo.clip, workers);
        let [all_inputs, returns, factors] = self.targets.tables();
        let span = self.span.min(self.lengths.iter().copied().max().unwrap_or(1));
        let pieces = pieces(&self.lengths, span);
        let sequences = ppo.minibatch.div_ceil(span);
        // Fewer than eight pieces side by side would leave the GRU's products too thin.
        let shards = workers.shards(pieces.len() / pieces.len().div_ceil(sequences), (200 / span).max(8));
        let minibatch = |chosen: &[usize], index: usize| {
            Minibatch::new(
                &Vec::from_iter(shard(chosen, index, shards).iter().map(|&piece| &pieces[piece])),
                span,
            )
        };
        let mut rng = stream.rng();
        let mut value_losses = Vec::new();
        let mut diagnostics = ppo.run_epochs(|| {
            value_losses.clear();
            let order = minibatches(pieces.len(), sequences, &mut rng);
            for chosen in &order {
                let mut states = [&mut *policy, &mut value.state, &mut *memory];
                let gradients = workers.map(shards, |index| {
                    let batch = minibatch(chosen, index);
                    device.run(|graph| {
                        let [of_policy, of_value, of_memory] =
                            states.each_ref().map(|state| graph.bind(&state.params));
                        let inputs = self.inputs(of_memory, &all_inputs, &batch);
                        let weights = graph.input(&batch.weights, 1);
                        let [returns, factors] = [&returns, &factors].map(|all| all.rows(graph, &batch.rows));
                        let error = ((value.mlp.apply(of_value, inputs) * factors - returns).square()
                            * weights)
                            .sum()
                            * self.value_weight;
                        let loss = error - (objective.gains(of_policy, inputs, &batch.rows) * weights).sum();
                        let value = error.values()[0];
                        let mut found = states
                            .each_ref()
                            .map(|state| Gradient { value, params: Params::zeros(state.params.layout()) });
                        let [first, second, third] = found.each_mut().map(|gradient| &mut gradient.params);
                        graph.add_gradients(
                            loss,
                            [(of_policy, first), (of_value, second), (of_memory, third)],
                        );
                        <(_, _, _)>::from(found)
                    })
                });
                let parts: (Vec<_>, Vec<_>, Vec<_>) = gradients.into_iter().collect();
                let parts = <[Vec<Gradient>; 3]>::from(parts).map(Gradient::mean);
                let norm = parts.iter().map(|part| part.params.norm()).fold(0.0, f32::hypot);
                states
                    .iter_mut()
                    .zip(&parts)
                    .for_each(|(state, part)| state.apply_part(&part.params, norm, lr_scale * ppo.lr));
                value_losses.push(parts[0].value);
            }
            let changes = workers.map(shards, |index| {
                let batch = minibatch(&order[order.len() - 1], index);
                device.run(|graph| {
                    let inputs = self.inputs(graph.bind_frozen(&memory.params), &all_inputs, &batch);
                    let real = Vec::from_iter((0..batch.rows.len()).filter(|&at| batch.weights[at] > 0.0));
                    let rows = Vec::from_iter(real.iter().map(|&at| batch.rows[at]));
                    objective.surrogate(graph.bind_frozen(&policy.params), inputs.rows(&real), &rows)
                })
            });
            let gain = mean(changes.iter().map(|change| change.gain));
            let surrogate = Surrogate { gain, kl: mean(changes.iter().map(|change| change.kl)) };
            Epoch { surrogate, gradient_norm: policy.gradient_norm }
        });
        diagnostics.push(("value_loss", mean(value_losses.into_iter())));
        diagnostics
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_piece_spans_two_trials() {
        assert_eq!(pieces(&[5, 1, 3], 3), [0..3, 3..5, 5..6, 6..9]);
    }
}
