//! The memory of RL² and VariBAD: a GRU that reads each transition, and whether it ends an episode.

use quickpaw_bayes::Var;
use quickpaw_envs::{Error, Outcome, Settings, Spaces, Stream};
use quickpaw_nn::{Gru, GruTrace, Layout, Mlp, MlpTrace, Params, View};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::Scales;
use crate::acting::{Filter, Tracking};
use crate::data::{transition_size, write_step, write_transition};
use crate::optim::{draw_weights, forward_on_graph};
use crate::rollout::{Episode, Pooling, Slot, Transitions};
use crate::vector::{narrow, widen};

/// The first biases of the update gates run from the one to the other, so that units start by
/// remembering from one step to about fifty.
const UPDATE_BIASES: [f64; 2] = [-1.0, 4.0];

/// The sizes of a GRU.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Sizes {
    /// Numbers in its state.
    pub memory: usize,
    /// Units in the layer before it.
    pub embedding: usize,
}

impl Sizes {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        let expected = format!("a multiple of {}, up to 1024", Gru::ALIGNMENT);
        let is_valid = |size: &usize| (1..=1024).contains(size) && size.is_multiple_of(Gru::ALIGNMENT);
        Ok(Self {
            memory: table.checked("memory", 64, &expected, is_valid)?,
            embedding: table.count("embedding", 64, 1..=1024)?,
        })
    }

    /// Adds the GRU to `layout`.
    pub fn gru(self, layout: &mut Layout, spaces: &Spaces) -> Gru {
        Gru::new(layout, "memory.", row_size(spaces), self.embedding, self.memory)
    }

    /// An estimate of the bytes that one step of one sequence takes in training.
    pub fn step_bytes(self, spaces: &Spaces) -> f64 {
        4.0 * (17 * self.memory + 3 * self.embedding + 2 * row_size(spaces)) as f64
    }
}

/// The numbers that the GRU reads at a step.
pub(crate) fn row_size(spaces: &Spaces) -> usize {
    transition_size(spaces) + 1
}

/// The rows of the first `most` steps of a trial.
pub(crate) fn rows_of<'a>(
    spaces: &Spaces,
    trial: impl IntoIterator<Item = &'a Episode>,
    most: usize,
) -> Vec<f32> {
    let mut rows = Vec::new();
    let steps =
        trial.into_iter().flat_map(|episode| (0..episode.rewards.len()).map(move |step| (episode, step)));
    for (episode, step) in steps.take(most) {
        write_step(spaces, episode, step, &mut rows);
        rows.push(f32::from(step + 1 == episode.rewards.len()));
    }
    rows
}

/// Draws the first parameters of `gru` within `values`.
pub(crate) fn draw_gru(gru: &Gru, layout: &Layout, rng: &mut impl Rng, values: &mut [f64]) {
    draw_weights(&gru.input, layout, 0.7, rng, values);
    let width = gru.width;
    let (weights, biases) = values[layout.range(gru.recurrence)].split_at_mut(3 * width * width);
    weights.fill_with(|| 0.5 * rng.sample::<f64, _>(StandardNormal) / (width as f64).sqrt());
    let [low, high] = UPDATE_BIASES;
    for (unit, bias) in biases[width..2 * width].iter_mut().enumerate() {
        *bias = low + (high - low) * unit as f64 / width as f64;
    }
}

/// One step of `gru` on a graph, whose `leaves` are the tensors of `layout`.
pub(crate) fn step_on_graph<'a>(
    gru: &Gru,
    layout: &Layout,
    leaves: &[Var<'a>],
    inputs: Var<'a>,
    state: Var<'a>,
) -> Var<'a> {
    let own = &leaves[layout.tensor_index(gru.recurrence)..];
    let shares = [forward_on_graph(&gru.input, layout, leaves, inputs), state.matmul(own[0]) + own[1]];
    let gates = |all: Var<'a>| [0, 1, 2].map(|gate| all.columns(gate * gru.width..(gate + 1) * gru.width));
    let [of_inputs, of_state] = shares.map(gates);
    let [reset, update] = [0, 1].map(|gate| (of_inputs[gate] + of_state[gate]).log_sigmoid().exp());
    let new = (of_inputs[2] + reset * of_state[2]).tanh();
    new + update * (state - new)
}

/// A GRU at fixed parameters. An episode's memory is its last state, and then the mean of what the policy saw.
pub(crate) struct Recurrence {
    pub gru: Gru,
    /// From the state to the means and the log-variances of a belief. The policy then sees the means and the
    /// deviations, and otherwise the state itself.
    pub belief: Option<Mlp>,
    pub params: Params,
    pub scales: Scales,
    pub spaces: Spaces,
}

impl Filter for Recurrence {
    const POOLING: Pooling = Pooling::Apart;

    fn start(&self, slots: &[Slot]) -> Box<dyn Tracking + '_> {
        let mut trace = self.gru.trace(slots.len(), 1);
        for (row, slot) in slots.iter().enumerate().filter(|(_, slot)| !slot.memory.is_empty()) {
            trace.states.row_mut(row).copy_from_slice(&narrow(&slot.memory[..self.gru.width]));
        }
        let size = self.belief.as_ref().map_or(self.gru.width, |belief| belief.widths[1]);
        let mut states = States {
            recurrence: self,
            trace,
            belief: self.belief.as_ref().map(|belief| belief.trace(slots.len())),
            inputs: vec![vec![0.0; size]; slots.len()],
            sums: vec![vec![0.0; size]; slots.len()],
            steps: vec![0.0; slots.len()],
            rows: vec![],
        };
        states.follow();
        Box::new(states)
    }

    /// The last state has the phase of a gait too, which a mean has not.
    fn held(&self, memory: &[f64]) -> Vec<f64> {
        memory.get(self.gru.width..).map(Vec::from).unwrap_or_else(|| {
            let mut input = Vec::new();
            self.start(&[Slot::new(0, 0, Stream::new(0), &[])]).write_input(0, &mut input);
            widen(&input)
        })
    }
}

struct States<'a> {
    recurrence: &'a Recurrence,
    trace: GruTrace,
    belief: Option<MlpTrace>,
    /// For each slot: what the policy sees, its sum over the episode, and the steps in that sum.
    inputs: Vec<Vec<f32>>,
    sums: Vec<Vec<f32>>,
    steps: Vec<f32>,
    /// Room for the GRU's inputs.
    rows: Vec<f32>,
}

impl States<'_> {
    /// Makes the policy's inputs from the states.
    fn follow(&mut self) {
        let Recurrence { belief, params, .. } = self.recurrence;
        let states = self.trace.states.view(self.inputs.len());
        let Some((belief, trace)) = belief.as_ref().zip(self.belief.as_mut()) else {
            return self
                .inputs
                .iter_mut()
                .enumerate()
                .for_each(|(slot, own)| own.copy_from_slice(states.row(slot)));
        };
        let outputs = belief.forward(params, states, trace);
        for (slot, input) in self.inputs.iter_mut().enumerate() {
            input.copy_from_slice(outputs.row(slot));
            input[belief.widths[1] / 2..].iter_mut().for_each(|spread| *spread = (0.5 * *spread).exp());
        }
    }
}

impl Tracking for States<'_> {
    fn write_input(&self, slot: usize, row: &mut Vec<f32>) {
        row.extend_from_slice(&self.inputs[slot]);
    }

    fn write_belief(&self, slot: usize, row: &mut Vec<f32>) {
        if self.belief.is_some() {
            let (means, deviations) = self.inputs[slot].split_at(self.inputs[slot].len() / 2);
            row.extend(means.iter().copied().chain(deviations.iter().map(|deviation| deviation * deviation)));
        }
    }

    fn observe(&mut self, transitions: &Transitions) {
        let Recurrence { gru, params, scales, spaces, .. } = self.recurrence;
        self.rows.clear();
        for transition in transitions.iter() {
            write_transition(spaces, transition, &mut self.rows);
            self.rows.push(f32::from(transition.is_some_and(|own| own.outcome != Outcome::Continues)));
        }
        scales.apply(&mut self.rows);
        gru.forward(params, View::dense(&self.rows, row_size(spaces)), &mut self.trace);
        for (slot, _) in transitions.iter().enumerate().filter(|(_, transition)| transition.is_some()) {
            self.trace.states.copy_row(self.inputs.len() + slot, slot);
            self.sums[slot].iter_mut().zip(&self.inputs[slot]).for_each(|(sum, input)| *sum += input);
            self.steps[slot] += 1.0;
        }
        self.follow();
    }

    fn memory(&self, slot: usize) -> Vec<f64> {
        let means = self.sums[slot].iter().map(|sum| sum / self.steps[slot]);
        self.trace.states.row(slot).iter().copied().chain(means).map(f64::from).collect()
    }
}
