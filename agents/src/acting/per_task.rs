//! A network for each task: adapted weights, and perhaps a particle for each episode.

use std::ops::Range;
use std::sync::Arc;

use quickpaw_envs::Spaces;

use super::Inference;
use super::draws::ActionDraws;
use crate::policy::{Network, Policy, TaskParams};
use crate::rollout::{Acting, Actor, Behaviour, Episode, Slot};
use crate::vector::{mean, narrow};

#[derive(Clone)]
pub(crate) struct TaskPolicies {
    pub network: Network,
    spaces: Spaces,
    pub params: Vec<TaskParams>,
    /// Each task's standard normal `ξ` of the multiplicative layer, or nothing without weight noise.
    pub noise: Vec<Vec<f32>>,
}

impl TaskPolicies {
    /// Plain networks, with no particles and no weight noise.
    pub fn new(network: &Network, spaces: &Spaces, weights: Vec<Vec<f64>>) -> Self {
        let params: Vec<_> =
            weights.into_iter().map(|weights| TaskParams { weights, particles: vec![] }).collect();
        Self { network: network.clone(), spaces: spaces.clone(), noise: vec![vec![]; params.len()], params }
    }

    pub fn actor(self: &Arc<Self>) -> Actor {
        Actor::new(self.clone(), self.params.len())
    }
}

impl Behaviour for TaskPolicies {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let network = &self.network;
        let mut tasks = Vec::new();
        let mut first = 0;
        for slots in slots.chunk_by(|a, b| a.task == b.task) {
            let Slot { task, episode, .. } = slots[0];
            let TaskParams { weights, particles } = &self.params[task];
            let size = if particles.is_empty() { 0 } else { network.particle_size() };
            let particles = &particles[episode * size..][..slots.len() * size];
            let inference = Inference::new(network, weights, particles, &self.noise[task], slots.len());
            tasks.push((inference, first..first + slots.len()));
            first += slots.len();
        }
        let draws = |slot: &Slot| ActionDraws::new(network, self.weights(slot.task), &self.spaces, slot);
        let params = slots.iter().map(|slot| &self.params[slot.task]).collect();
        Box::new(Episodes { network, tasks, params, draws: slots.iter().map(draws).collect() })
    }

    fn weights(&self, task: usize) -> &[f64] {
        &self.params[task].weights
    }

    fn task_particles(&self, task: usize) -> Vec<Vec<f64>> {
        self.params[task].particles.chunks(self.network.particle_size().max(1)).map(Vec::from).collect()
    }

    fn export(&self, task: usize, _memory: &[f64]) -> Option<Policy> {
        let TaskParams { mut weights, particles } = self.params[task].clone();
        let size = self.network.particle_size();
        if !particles.is_empty() {
            let centre = |at: usize| mean(particles[at..].iter().step_by(size).copied());
            self.network.fold_particle(&Vec::from_iter((0..size).map(centre)), &mut weights);
        }
        Some(Policy::holding(&self.network, weights, &[]))
    }
}

struct Episodes<'a> {
    network: &'a Network,
    /// For each task in the chunk, its network and its slots.
    tasks: Vec<(Inference, Range<usize>)>,
    /// For each slot, those of its task.
    params: Vec<&'a TaskParams>,
    draws: Vec<ActionDraws>,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        let input_size = self.network.input_size();
        let action_size = self.network.action_size();
        for (inference, slots) in &mut self.tasks {
            let inputs = &observations[slots.start * input_size..slots.end * input_size];
            let outputs = inference.forward(inputs);
            for (row, (slot, input)) in slots.clone().zip(inputs.chunks_exact(input_size)).enumerate() {
                self.draws[slot].draw(
                    input,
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
