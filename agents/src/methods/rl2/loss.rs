//! PPO's loss through the GRU: `value_weight · (V − return)²` less the clipped objective, as a mean over steps.
//!
//! The objective is 0 where an update starts, so the loss that is reported is the value's part alone.

use quickpaw_bayes::{Graph, Var};
use quickpaw_nn::{Gru, GruTrace, Layout, Matrix, Mlp, MlpTrace, Params, View};

use crate::backend::batched::clipped_gain;
use crate::backend::fused::Distribution;
use crate::backend::{Objective, Surrogate};
use crate::data::Samples;
use crate::models::recurrence::step_on_graph;
use crate::optim::{Loss, forward_on_graph, rows_on_graph, side_by_side};
use crate::policy::{ActionKind, Network};
use crate::vector::{narrow, widen};

/// The policy, whose blocks come first in the layout, the value network and the GRU that both read.
pub(super) struct Networks {
    pub layout: Layout,
    pub policy: Network,
    pub value: Mlp,
    pub gru: Gru,
    pub clip: f32,
    pub value_weight: f32,
}

impl Networks {
    /// The columns of an input that are the GRU's state.
    fn state(&self) -> std::ops::Range<usize> {
        self.policy.input_size() - self.gru.width..self.policy.input_size()
    }

    /// The block of the log-std, if actions are continuous.
    pub fn log_std(&self) -> Option<usize> {
        (self.policy.actions == ActionKind::Continuous).then_some(self.policy.layers())
    }
}

/// Pieces of trials side by side: row `t · sequences + i` is step `t` of piece `i`.
#[derive(Default)]
pub(super) struct Minibatch {
    pub sequences: usize,
    pub samples: Samples,
    /// What the value network reads, which starts with what the policy reads. The states of the first step
    /// are those of the rollout, and the others are made anew.
    pub inputs: Vec<f32>,
    /// What the GRU reads after each step but the last.
    pub transitions: Vec<f32>,
    pub returns: Vec<f32>,
    /// 1 for a real step, and 0 after a piece's end.
    pub mask: Vec<f32>,
}

pub(super) struct Update<'a> {
    networks: &'a Networks,
    pub batch: Minibatch,
    memory: GruTrace,
    policy: MlpTrace,
    value: MlpTrace,
    by_inputs: [Matrix; 2],
}

impl<'a> Update<'a> {
    /// Room for minibatches of `sequences` pieces of `steps`.
    pub fn new(networks: &'a Networks, sequences: usize, steps: usize) -> Self {
        let rows = sequences * steps;
        Self {
            networks,
            batch: Minibatch::default(),
            memory: networks.gru.trace(sequences, steps - 1),
            policy: networks.policy.mlp.trace(rows),
            value: networks.value.trace(rows),
            by_inputs: [&networks.policy.mlp, &networks.value].map(|mlp| Matrix::zeros(rows, mlp.widths[0])),
        }
    }

    /// How far the policy at `params` is from the one that acted.
    pub fn surrogate(&mut self, params: &Params) -> Surrogate {
        let log_std = &self.act(params);
        let distribution =
            Distribution { network: &self.networks.policy, log_std, samples: &self.batch.samples };
        distribution.surrogate(self.policy.outputs())
    }

    /// Runs the GRU and the policy, and returns the log-std.
    fn act(&mut self, params: &Params) -> Vec<f64> {
        let Networks { policy, value, gru, .. } = self.networks;
        let Minibatch { sequences, inputs, transitions, .. } = &mut self.batch;
        let state = self.networks.state();
        for (row, input) in inputs.chunks_exact(value.widths[0]).take(*sequences).enumerate() {
            self.memory.states.row_mut(row).copy_from_slice(&input[state.clone()]);
        }
        gru.forward(params, View::dense(transitions, gru.input.widths[0]), &mut self.memory);
        for (row, input) in inputs.chunks_exact_mut(value.widths[0]).enumerate() {
            input[state.clone()].copy_from_slice(self.memory.states.row(row));
        }
        policy.mlp.forward(params, View::dense(inputs, value.widths[0]), &mut self.policy);
        self.networks.log_std().map_or(vec![], |block| widen(params[block].row(0)))
    }
}

impl Loss for Update<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let Networks { policy, value, gru, clip, value_weight, .. } = self.networks;
        let log_std = &self.act(params);
        let Minibatch { samples, inputs, transitions, returns, mask, .. } = &self.batch;
        let inputs = View::dense(inputs, value.widths[0]);
        let rows = returns.len();

        let (outputs, _, pulled) = self.policy.head();
        let distribution = Distribution { network: policy, log_std, samples };
        let uphill = distribution.score(Objective::Clipped(*clip), outputs, pulled);
        pulled.padded_mut().iter_mut().for_each(|cell| *cell = -*cell);
        if let Some(block) = self.networks.log_std() {
            gradient[block]
                .row_mut(0)
                .iter_mut()
                .zip(narrow(&uphill))
                .for_each(|(cell, uphill)| *cell -= uphill);
        }

        value.forward(params, inputs, &mut self.value);
        let (values, _, pulled) = self.value.head();
        let mut loss = 0.0;
        for (row, (target, mask)) in returns.iter().zip(mask).enumerate() {
            let share = value_weight * mask / rows as f32;
            let error = values.row(row)[0] - target;
            pulled.row_mut(row)[0] = 2.0 * share * error;
            loss += f64::from(share * error * error);
        }

        let heads = [(&policy.mlp, &mut self.policy), (value, &mut self.value)];
        for ((mlp, trace), by_inputs) in heads.into_iter().zip(&mut self.by_inputs) {
            mlp.backward(params, inputs, trace, gradient);
            mlp.input_gradient(params, trace, rows, by_inputs);
        }
        for row in 0..rows {
            let [first, second] = self.by_inputs.each_ref().map(|by| &by.row(row)[self.networks.state()]);
            let sums = self.memory.by_states.row_mut(row).iter_mut().zip(first.iter().zip(second));
            sums.for_each(|(sum, (first, second))| *sum = first + second);
        }
        gru.backward(
            params,
            View::dense(transitions, gru.input.widths[0]),
            usize::MAX,
            &mut self.memory,
            gradient,
        );
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let Networks { layout, policy, value, gru, clip, value_weight } = self.networks;
        let Minibatch { sequences, samples, inputs, transitions, returns, mask } = &self.batch;
        let columns = self.networks.state();
        let log_std = self.networks.log_std().map(|block| leaves[layout.tensor_index(block)]);
        let of_step = |values: &[f32], width: usize, step: usize| {
            rows_on_graph(graph, &values[step * sequences * width..][..sequences * width], *sequences)
        };
        let mut state = of_step(inputs, value.widths[0], 0).columns(columns.clone());
        let mut loss = graph.constant(&[0.0], [1, 1]);
        for step in 0..returns.len() / sequences {
            if let Some(before) = step.checked_sub(1) {
                state = step_on_graph(
                    gru,
                    layout,
                    leaves,
                    of_step(transitions, gru.input.widths[0], before),
                    state,
                );
            }
            let given = of_step(inputs, value.widths[0], step);
            let parts = [given.columns(0..columns.start), state, given.columns(columns.end..value.widths[0])];
            let inputs = side_by_side(graph, &parts);
            let own = samples.pick(&Vec::from_iter((step * sequences..).take(*sequences)));
            let gain = clipped_gain(
                graph,
                forward_on_graph(&policy.mlp, layout, leaves, inputs),
                log_std,
                &own,
                *clip,
            );
            let errors = forward_on_graph(value, layout, leaves, inputs) - of_step(returns, 1, step);
            let squares = (errors.square() * of_step(mask, 1, step)).sum();
            loss = loss + squares * f64::from(*value_weight) - (gain - gain.detach());
        }
        loss * (1.0 / returns.len() as f64)
    }
}
