//! Acting with a particle that follows the belief.

use std::sync::Arc;

use quickpaw_envs::Stream;
use quickpaw_nn::{MlpTrace, View};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::super::settings::SamplerKind;
use super::encoder::{Evidence, Vote, belief, row_size};
use super::flow::FlowTrace;
use super::model::Posterior;
use crate::data::write_transition;
use crate::policy::Policy;
use crate::rollout::{Acting, Behaviour, Episode, Slot, Transitions};
use crate::vector::mean;

/// The particles that stand for a belief: those that a user sees, and whose mean an exported policy has.
const CLOUD_SIZE: usize = 256;

/// A policy that sees `y` after each observation, and turns it into its particle.
pub(super) struct ParticlePolicy {
    pub policy: Arc<dyn Behaviour>,
    pub posterior: Posterior,
    /// Whether `y` follows the belief at every step, or stays as the episode began.
    pub within_episode: bool,
}

/// The latents of episodes that run side by side.
struct Particles<'a> {
    posterior: &'a Posterior,
    /// For each slot, each latent's sums.
    sums: Vec<Vec<[f64; 2]>>,
    flow: FlowTrace,
}

impl<'a> Particles<'a> {
    fn new(posterior: &'a Posterior, slots: &[Slot]) -> Self {
        let latents = posterior.networks.latents();
        let mut flow = posterior.networks.flow.trace(slots.len());
        if posterior.networks.sampler != SamplerKind::None {
            for (row, slot) in slots.iter().enumerate() {
                let mut rng = slot.stream.named("particle").rng();
                flow.inputs.row_mut(row)[..latents].fill_with(|| rng.sample(StandardNormal));
            }
        }
        let sums = slots.iter().map(|slot| Evidence(slot.memory).sums(latents)).collect();
        let mut particles = Self { posterior, sums, flow };
        particles.follow_belief();
        particles
    }

    fn follow_belief(&mut self) {
        for (slot, sums) in self.sums.iter().enumerate() {
            let inputs = self.flow.inputs.row_mut(slot);
            for (latent, &own) in sums.iter().enumerate() {
                [inputs[sums.len() + latent], inputs[2 * sums.len() + latent]] = belief(own);
            }
        }
        self.posterior.networks.draw(&self.posterior.params, &mut self.flow);
    }

    /// The `Γ` and the `σ` that a slot's particle was drawn with.
    fn belief(&self, slot: usize) -> (&[f32], &[f32]) {
        let latents = self.sums[slot].len();
        self.flow.inputs.row(slot)[latents..].split_at(latents)
    }

    /// A slot's `y`.
    fn latents(&self, slot: usize) -> impl Iterator<Item = f32> {
        let (means, deviations) = self.belief(slot);
        let shaped = &self.flow.outputs[slot * means.len()..];
        means.iter().zip(deviations).zip(shaped).map(|((mean, deviation), shaped)| mean + deviation * shaped)
    }
}

impl ParticlePolicy {
    /// Each `y` that the belief of `memory` gives, from noise that is always the same.
    fn cloud(&self, memory: &[f64]) -> Vec<Vec<f32>> {
        let slots: Vec<_> =
            (0..CLOUD_SIZE).map(|at| Slot::new(0, at, Stream::new(0).at(at), memory)).collect();
        let particles = Particles::new(&self.posterior, &slots);
        (0..slots.len()).map(|slot| particles.latents(slot).collect()).collect()
    }
}

impl Behaviour for ParticlePolicy {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        Box::new(Episodes {
            behaviour: self,
            policy: self.policy.start(slots),
            particles: Particles::new(&self.posterior, slots),
            encoder: self.posterior.networks.encoder.trace(slots.len()),
            beliefs: vec![vec![]; slots.len()],
            last_rewards: vec![None; slots.len()],
            rows: vec![],
        })
    }

    fn weights(&self, task: usize) -> &[f64] {
        self.policy.weights(task)
    }

    fn export(&self, task: usize, memory: &[f64]) -> Option<Policy> {
        let all = self.cloud(memory);
        let centre: Vec<_> =
            (0..all[0].len()).map(|latent| mean(all.iter().map(|y| y[latent].into()))).collect();
        self.policy.export(task, &centre)
    }
}

struct Episodes<'a> {
    behaviour: &'a ParticlePolicy,
    policy: Box<dyn Acting + 'a>,
    particles: Particles<'a>,
    encoder: MlpTrace,
    /// For each slot, `Γ` and `σ²` at every step.
    beliefs: Vec<Vec<f32>>,
    /// For each slot, the reward of the step before.
    last_rewards: Vec<Option<f32>>,
    /// Room for the policy's inputs, or for the encoder's.
    rows: Vec<f32>,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        self.rows.clear();
        let observations = observations.chunks_exact(self.behaviour.posterior.spaces.observation_size);
        for (slot, (observation, beliefs)) in observations.zip(&mut self.beliefs).enumerate() {
            self.rows.extend_from_slice(observation);
            self.rows.extend(self.particles.latents(slot));
            let (means, deviations) = self.particles.belief(slot);
            beliefs.extend(
                means.iter().copied().chain(deviations.iter().map(|deviation| deviation * deviation)),
            );
        }
        self.policy.act(&self.rows, actions);
    }

    fn observe(&mut self, transitions: &Transitions) {
        let Posterior { networks, params, spaces, scales } = &self.behaviour.posterior;
        self.rows.clear();
        for (transition, last) in transitions.iter().zip(&mut self.last_rewards) {
            let reward = transition.as_ref().map_or(0.0, |transition| transition.reward);
            write_transition(spaces, transition, &mut self.rows);
            self.rows.push(reward - last.replace(reward).unwrap_or(reward));
        }
        scales.apply(&mut self.rows);
        let rows = View::dense(&self.rows, row_size(spaces));
        let outputs = networks.encoder.forward(params, rows, &mut self.encoder);
        for (slot, _) in transitions.iter().enumerate().filter(|(_, transition)| transition.is_some()) {
            for (latent, sums) in self.particles.sums[slot].iter_mut().enumerate() {
                Vote::new(outputs.row(slot), latent, rows.row(slot)).add_to(sums);
            }
        }
        if self.behaviour.within_episode {
            self.particles.follow_belief();
        }
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.policy.finish(slot, episode);
        episode.memory = self.particles.sums[slot].concat();
        let mut beliefs = std::mem::take(&mut self.beliefs[slot]);
        beliefs.truncate(episode.rewards.len() * episode.memory.len());
        episode.beliefs = Some(beliefs);
    }

    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        let latents = self.particles.sums[slot].iter().map(|&sums| belief(sums));
        let variances = latents.clone().map(|[_, deviation]| deviation * deviation);
        Some(latents.map(|[mean, _]| mean).chain(variances).collect())
    }

    fn particles(&self, slot: usize) -> Option<Vec<Vec<f32>>> {
        Some(self.behaviour.cloud(self.particles.sums[slot].as_flattened()))
    }
}
