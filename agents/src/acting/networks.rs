//! One network for all tasks, or one for each: with adapted weights, and perhaps a particle for each episode.

use std::ops::Range;
use std::sync::Arc;

use quickpaw_envs::Spaces;
use quickpaw_nn::{Matrix, MlpTrace, Multiplier, Params, Var, View};

use super::draws::ActionDraws;
use crate::policy::{MULTIPLICATIVE, Network, Policy, TaskParams, load_weight_noise};
use crate::rollout::{Acting, Actor, Behaviour, Episode, Slot};
use crate::vector::{mean, narrow};

/// It acts on rows of an observation and then what the agent remembers, if another behaviour puts those together.
#[derive(Clone)]
pub(crate) struct TaskPolicies {
    pub network: Network,
    spaces: Spaces,
    pub params: Vec<TaskParams>,
    /// Each task's standard normal `ξ` of the multiplicative layer, or nothing without weight noise.
    pub noise: Vec<Vec<f32>>,
    /// The weights of the first task, if they serve all.
    shared: Option<Params>,
}

impl TaskPolicies {
    /// Plain networks, with no particles and no weight noise.
    pub fn new(network: &Network, spaces: &Spaces, weights: Vec<Vec<f64>>) -> Self {
        let params: Vec<_> =
            weights.into_iter().map(|weights| TaskParams { weights, particles: vec![] }).collect();
        let noise = vec![vec![]; params.len()];
        Self { network: network.clone(), spaces: spaces.clone(), noise, params, shared: None }
    }

    /// One network for any number of tasks.
    pub fn shared(network: &Network, spaces: &Spaces, params: Params) -> Self {
        let policies = Self::new(network, spaces, vec![params.to_vec()]);
        Self { shared: Some(params), ..policies }
    }

    pub fn actor(self: &Arc<Self>) -> Actor {
        Actor::new(self.clone(), self.params.len())
    }

    fn index(&self, task: usize) -> usize {
        if self.shared.is_some() { 0 } else { task }
    }

    /// The network of one task, for some of its episodes.
    pub fn ready(&self, index: usize, episodes: Range<usize>) -> (Params, MlpTrace) {
        let network = &self.network;
        let TaskParams { weights, particles } = &self.params[index];
        let mut trace = network.mlp.trace(episodes.len());
        if !particles.is_empty() {
            let [inputs, outputs] = network.layer_shape(MULTIPLICATIVE);
            let weight_noise = network.log_sigma.map(|block| {
                let mut noise = Matrix::zeros(inputs, outputs);
                load_weight_noise(&mut noise, &weights[network.layout.range(block)], &self.noise[index]);
                noise
            });
            let particles =
                Matrix::from_rows(&particles[episodes.start * inputs..episodes.end * inputs], inputs);
            trace.multiply_by(Multiplier { particles, weight_noise });
        }
        (self.shared.clone().unwrap_or_else(|| Params::new(&network.layout, weights)), trace)
    }
}

impl Behaviour for TaskPolicies {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let mut first = 0;
        let group = |slots: &[Slot]| {
            let Slot { task, episode, .. } = slots[0];
            let (params, trace) = self.ready(self.index(task), episode..episode + slots.len());
            first += slots.len();
            Group { params, trace, slots: first - slots.len()..first }
        };
        let draws =
            |slot: &Slot| ActionDraws::new(&self.network, self.weights(slot.task), &self.spaces, slot);
        Box::new(Episodes {
            network: &self.network,
            groups: slots.chunk_by(|a, b| self.index(a.task) == self.index(b.task)).map(group).collect(),
            params: slots.iter().map(|slot| &self.params[self.index(slot.task)]).collect(),
            draws: slots.iter().map(draws).collect(),
        })
    }

    fn weights(&self, task: usize) -> &[f64] {
        &self.params[self.index(task)].weights
    }

    fn task_particles(&self, task: usize) -> Vec<Vec<f64>> {
        self.params[self.index(task)].particles.chunks(self.network.particle_size()).map(Vec::from).collect()
    }

    fn define<'g>(&self, inputs: Var<'g>) -> Option<Var<'g>> {
        Some(self.network.mlp.apply(inputs.graph().bind_frozen(self.shared.as_ref()?), inputs))
    }

    fn export(&self, task: usize, memory: &[f64]) -> Option<Policy> {
        let TaskParams { mut weights, particles } = self.params[self.index(task)].clone();
        let size = self.network.particle_size();
        if !particles.is_empty() {
            let centre = |at: usize| mean(particles[at..].iter().step_by(size).copied());
            self.network.fold_particle(&Vec::from_iter((0..size).map(centre)), &mut weights);
        }
        let fits = self.spaces.observation_size + memory.len() == self.network.input_size();
        fits.then(|| Policy::holding(&self.network, weights, memory))
    }
}

/// Slots that share their weights.
struct Group {
    params: Params,
    trace: MlpTrace,
    slots: Range<usize>,
}

struct Episodes<'a> {
    network: &'a Network,
    groups: Vec<Group>,
    /// For each slot, those of its task.
    params: Vec<&'a TaskParams>,
    draws: Vec<ActionDraws>,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, inputs: &[f32], actions: &mut [f32]) {
        let size = self.network.input_size();
        let action_size = self.network.action_size();
        assert_eq!(inputs.len(), self.draws.len() * size, "the network takes {size} numbers for each slot");
        let inputs = View::dense(inputs, size);
        for Group { params, trace, slots } in &mut self.groups {
            let outputs = self.network.mlp.run(params, inputs.rows(slots.clone()), trace);
            for (row, slot) in slots.clone().enumerate() {
                self.draws[slot].draw(
                    inputs.row(slot),
                    outputs.row(row),
                    &mut actions[slot * action_size..][..action_size],
                );
            }
        }
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.draws[slot].finish(episode);
    }

    fn particles(&self, slot: usize) -> Option<Vec<Vec<f32>>> {
        let particles = &self.params[slot].particles;
        (!particles.is_empty()).then(|| particles.chunks(self.network.particle_size()).map(narrow).collect())
    }
}
