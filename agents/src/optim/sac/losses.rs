//! SAC's two losses. A row of input is an observation, its task's latents `z`, and an action.

use quickpaw_bayes::{Device, Graph, Var};
use quickpaw_nn::{Matrix, MlpTrace, Params, View};

use super::Networks;
use crate::optim::{Loss, forward_on_graph, lesser, rows_on_graph, side_by_side};
use crate::policy::squashed::{self, Draw};
use crate::vector::narrow;

/// Room for the passes over one minibatch.
pub(crate) struct Traces {
    actor: MlpTrace,
    critics: [MlpTrace; 2],
    by_inputs: [Matrix; 2],
    draws: Vec<Draw>,
}

impl Traces {
    pub fn new(networks: &Networks, rows: usize) -> Self {
        Self {
            actor: networks.actor.trace(rows),
            critics: networks.critics.each_ref().map(|critic| critic.trace(rows)),
            by_inputs: [(); 2].map(|()| Matrix::zeros(rows, networks.row_size())),
            draws: vec![],
        }
    }

    /// Replaces the action of each of `rows` by the actor's for `noise`, and has both critics value it.
    pub(super) fn act_and_value(
        &mut self,
        networks: &Networks,
        [actor, critics]: [&Params; 2],
        rows: &mut [f32],
        noise: &[f32],
    ) {
        let size = networks.row_size();
        let outputs = networks.actor.forward(actor, View::dense(rows, size), &mut self.actor);
        self.draws.clear();
        let noises = noise.chunks_exact(networks.actions.len());
        for (row, (values, noise)) in rows.chunks_exact_mut(size).zip(noises).enumerate() {
            for (index, (action, &noise)) in
                values[networks.actions.clone()].iter_mut().zip(noise).enumerate()
            {
                let draw = Draw::new(outputs.row(row), index, noise);
                *action = draw.action;
                self.draws.push(draw);
            }
        }
        for (critic, trace) in networks.critics.iter().zip(&mut self.critics) {
            critic.forward(critics, View::dense(rows, size), trace);
        }
    }

    /// After [`Self::act_and_value`], `min Q − α ln π` of each row.
    pub(super) fn soft_values(&self, actions: usize, temperature: f32) -> impl Iterator<Item = f32> {
        self.draws.chunks_exact(actions).enumerate().map(move |(row, draws)| {
            let [first, second] = self.critics.each_ref().map(|trace| trace.outputs().row(row)[0]);
            first.min(second) - temperature * draws.iter().map(|draw| draw.log_density).sum::<f32>()
        })
    }
}

/// The mean of `(Q₁ − y)² + (Q₂ − y)²`.
pub(crate) struct Bellman<'a> {
    pub networks: &'a Networks,
    pub traces: &'a mut Traces,
    pub rows: &'a [f32],
    pub targets: &'a [f32],
}

impl Bellman<'_> {
    /// The gradient of each row's latents at `params`: on `device`, or else from the last pass by hand.
    pub fn by_latents(&mut self, params: &Params, device: Option<&Device>) -> Vec<f32> {
        let Networks { critics, critic_layout, latents, .. } = self.networks;
        let count = self.targets.len();
        if let Some(device) = device {
            return device.run(|graph| {
                let leaves = graph.matrices(&params.to_vec(), None, &critic_layout.shapes());
                let all = rows_on_graph(graph, self.rows, count);
                let own = graph.matrix(&all.columns(latents.clone()).values(), [count, latents.len()]);
                let parts = [all.columns(0..latents.start), own, all.columns(self.networks.actions.clone())];
                narrow(&graph.gradient(self.of_rows(graph, &leaves, side_by_side(graph, &parts)), &[own]))
            });
        }
        let Traces { critics: traces, by_inputs, .. } = self.traces;
        for ((critic, trace), by_inputs) in critics.iter().zip(&*traces).zip(&mut *by_inputs) {
            critic.input_gradient(params, trace, count, by_inputs);
        }
        let sum = |row: usize, column: usize| by_inputs[0].row(row)[column] + by_inputs[1].row(row)[column];
        (0..count).flat_map(|row| latents.clone().map(move |column| sum(row, column))).collect()
    }

    fn of_rows<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>], rows: Var<'a>) -> Var<'a> {
        let targets = rows_on_graph(graph, self.targets, self.targets.len());
        let [first, second] = self.networks.values_on_graph(leaves, rows);
        ((first - targets).square() + (second - targets).square()).sum() * (1.0 / self.targets.len() as f64)
    }
}

impl Loss for Bellman<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let rows = View::dense(self.rows, self.networks.row_size());
        let share = 1.0 / self.targets.len() as f32;
        let mut loss = 0.0;
        for (critic, trace) in self.networks.critics.iter().zip(&mut self.traces.critics) {
            critic.forward(params, rows, trace);
            let (values, _, pulled) = trace.head();
            for (row, target) in self.targets.iter().enumerate() {
                let error = values.row(row)[0] - target;
                pulled.row_mut(row)[0] = 2.0 * share * error;
                loss += f64::from(share * error * error);
            }
            critic.backward(params, rows, trace, gradient);
        }
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        self.of_rows(graph, leaves, rows_on_graph(graph, self.rows, self.targets.len()))
    }
}

/// The mean of `α ln π(a) − min Q(a)`, for actions that the policy draws from `noise`.
pub(crate) struct SoftValue<'a> {
    pub networks: &'a Networks,
    pub traces: &'a mut Traces,
    pub critics: &'a Params,
    /// Their actions are overwritten.
    pub rows: &'a mut [f32],
    pub noise: &'a [f32],
    pub temperature: f32,
}

impl SoftValue<'_> {
    /// The mean of `−ln π(a)` at `params`, or in the last pass if that was by hand.
    pub(super) fn entropy(&mut self, params: &Params, was_by_hand: bool) -> f32 {
        if !was_by_hand {
            self.traces.act_and_value(self.networks, [params, self.critics], self.rows, self.noise);
        }
        let count = self.noise.len() / self.networks.actions.len();
        -self.traces.draws.iter().map(|draw| draw.log_density).sum::<f32>() / count as f32
    }
}

impl Loss for SoftValue<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let Networks { actor, critics, actions, .. } = self.networks;
        self.traces.act_and_value(self.networks, [params, self.critics], self.rows, self.noise);
        let rows = View::dense(self.rows, self.networks.row_size());
        let count = rows.shape[0];
        let share = 1.0 / count as f32;
        let total: f64 = self.traces.soft_values(actions.len(), self.temperature).map(f64::from).sum();

        let Traces { actor: actor_trace, critics: traces, by_inputs, draws } = self.traces;
        let [(first, _, by_first), (second, _, by_second)] = traces.each_mut().map(MlpTrace::head);
        for row in 0..count {
            let is_first = first.row(row)[0] <= second.row(row)[0];
            by_first.row_mut(row)[0] = if is_first { -share } else { 0.0 };
            by_second.row_mut(row)[0] = if is_first { 0.0 } else { -share };
        }
        for ((critic, trace), by_inputs) in critics.iter().zip(traces).zip(&mut *by_inputs) {
            critic.pull_back(self.critics, rows, trace, None);
            critic.input_gradient(self.critics, trace, count, by_inputs);
        }
        let by_outputs = actor_trace.head().2;
        for (row, draws) in draws.chunks_exact(actions.len()).enumerate() {
            for (index, (draw, column)) in draws.iter().zip(actions.clone()).enumerate() {
                let by_action = by_inputs[0].row(row)[column] + by_inputs[1].row(row)[column];
                draw.pull_back(index, by_action, share * self.temperature, by_outputs.row_mut(row));
            }
        }
        actor.backward(params, rows, actor_trace, gradient);
        -total / count as f64
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let Networks { actor, actor_layout, critic_layout, actions, .. } = self.networks;
        let count = self.noise.len() / actions.len();
        let given = rows_on_graph(graph, self.rows, count).columns(0..actions.start);
        let outputs = forward_on_graph(actor, actor_layout, leaves, given);
        let [drawn, log_densities] = squashed::on_graph(outputs, rows_on_graph(graph, self.noise, count));
        let critics = graph.matrices(&self.critics.to_vec(), None, &critic_layout.shapes());
        let [first, second] = self.networks.values_on_graph(&critics, side_by_side(graph, &[given, drawn]));
        (log_densities * f64::from(self.temperature) - lesser(first, second)).sum() * (1.0 / count as f64)
    }
}
