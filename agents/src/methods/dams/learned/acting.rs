//! Acting with a particle that follows the belief.

use quickpaw_envs::{Spaces, Stream};
use quickpaw_nn::{MlpTrace, Params, View};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::super::settings::SamplerKind;
use super::encoder::{Vote, belief, sums};
use super::flow::FlowTrace;
use super::model::Networks;
use crate::acting::{Filter, Tracking};
use crate::data::{Digest, write_transition};
use crate::models::Scales;
use crate::rollout::{Pooling, Slot, Transitions};
use crate::vector::mean;

/// The particles that stand for a belief: those that a user sees, and whose mean an exported policy has.
const CLOUD_SIZE: usize = 256;

/// The model at fixed parameters. The policy sees `y`, and turns it into its particle.
pub(crate) struct Posterior {
    pub(super) networks: Networks,
    pub(super) params: Params,
    pub(super) spaces: Spaces,
    pub(super) scales: Scales,
    /// Whether `y` follows the belief at every step, or stays as the episode began.
    pub(super) within_episode: bool,
}

/// The latents of episodes that run side by side.
pub(super) struct Particles<'a> {
    networks: &'a Networks,
    params: &'a Params,
    /// For each slot, each channel's sums.
    sums: Vec<Vec<[f64; 2]>>,
    flow: FlowTrace,
}

impl<'a> Particles<'a> {
    pub fn new(networks: &'a Networks, params: &'a Params, slots: &[Slot]) -> Self {
        let mut flow = networks.flow.trace(slots.len());
        if networks.sampler != SamplerKind::None {
            for (row, slot) in slots.iter().enumerate() {
                let mut rng = slot.stream.named("particle").rng();
                flow.inputs.row_mut(row)[..networks.latents()].fill_with(|| rng.sample(StandardNormal));
            }
        }
        let sums = slots.iter().map(|slot| sums(slot.memory, networks.channels())).collect();
        let mut particles = Self { networks, params, sums, flow };
        particles.follow_belief();
        particles
    }

    fn follow_belief(&mut self) {
        for (slot, sums) in self.sums.iter().enumerate() {
            let inputs = &mut self.flow.inputs.row_mut(slot)[self.networks.latents()..];
            for (channel, &own) in sums.iter().enumerate() {
                [inputs[channel], inputs[sums.len() + channel]] = belief(own);
            }
        }
        self.networks.draw(self.params, &mut self.flow);
    }

    /// The `Γ` and the `σ` that a slot's particle was drawn with.
    fn belief(&self, slot: usize) -> [&[f32]; 2] {
        let latents = self.networks.latents();
        [0, self.networks.channels()].map(|first| &self.flow.inputs.row(slot)[latents + first..][..latents])
    }

    /// A slot's `y`.
    pub fn latents(&self, slot: usize) -> impl Iterator<Item = f32> {
        let [means, deviations] = self.belief(slot);
        let shaped = &self.flow.outputs[slot * means.len()..];
        let scales =
            deviations.iter().map(|&deviation| if self.networks.is_scored() { 1.0 } else { deviation });
        means.iter().zip(scales).zip(shaped).map(|((mean, scale), shaped)| mean + scale * shaped)
    }
}

impl Posterior {
    /// Each `y` that the belief of `memory` gives, from noise that is always the same.
    fn cloud(&self, memory: &[f64]) -> Vec<Vec<f32>> {
        let slots: Vec<_> =
            (0..CLOUD_SIZE).map(|at| Slot::new(0, at, Stream::new(0).at(at), memory)).collect();
        let particles = Particles::new(&self.networks, &self.params, &slots);
        (0..slots.len()).map(|slot| particles.latents(slot).collect()).collect()
    }
}

impl Filter for Posterior {
    const POOLING: Pooling = Pooling::Sum;

    fn start(&self, slots: &[Slot]) -> Box<dyn Tracking + '_> {
        Box::new(Beliefs {
            posterior: self,
            particles: Particles::new(&self.networks, &self.params, slots),
            encoder: self.networks.encoder.trace(slots.len()),
            last_rewards: vec![None; slots.len()],
            rows: vec![],
        })
    }

    fn held(&self, memory: &[f64]) -> Vec<f64> {
        let all = self.cloud(memory);
        (0..all[0].len()).map(|latent| mean(all.iter().map(|y| y[latent].into()))).collect()
    }

    fn spread(&self, memory: &[f64]) -> Option<f64> {
        Some(mean(sums(memory, self.networks.latents()).into_iter().map(|sums| belief(sums)[1].into())))
    }
}

struct Beliefs<'a> {
    posterior: &'a Posterior,
    particles: Particles<'a>,
    encoder: MlpTrace,
    /// For each slot, the reward of the step before.
    last_rewards: Vec<Option<f32>>,
    /// Room for the encoder's inputs.
    rows: Vec<f32>,
}

impl Tracking for Beliefs<'_> {
    fn write_input(&self, slot: usize, row: &mut Vec<f32>) {
        row.extend(self.particles.latents(slot));
    }

    fn write_belief(&self, slot: usize, row: &mut Vec<f32>) {
        let [means, deviations] = self.particles.belief(slot);
        row.extend(means.iter().copied().chain(deviations.iter().map(|deviation| deviation * deviation)));
    }

    fn observe(&mut self, transitions: &Transitions) {
        let Posterior { networks, params, spaces, scales, within_episode } = self.posterior;
        self.rows.clear();
        for (transition, last) in transitions.iter().zip(&mut self.last_rewards) {
            let reward = transition.as_ref().map_or(0.0, |transition| transition.reward);
            write_transition(spaces, transition, &mut self.rows);
            self.rows.push(reward - last.replace(reward).unwrap_or(reward));
        }
        scales.apply(&mut self.rows);
        let rows = View::dense(&self.rows, Digest::row_size(spaces));
        let outputs = networks.encoder.forward(params, rows, &mut self.encoder);
        for (slot, _) in transitions.iter().enumerate().filter(|(_, transition)| transition.is_some()) {
            for (channel, sums) in self.particles.sums[slot].iter_mut().enumerate() {
                Vote::new(outputs.row(slot), channel, rows.row(slot)).add_to(sums);
            }
        }
        if *within_episode {
            self.particles.follow_belief();
        }
    }

    fn memory(&self, slot: usize) -> Vec<f64> {
        self.particles.sums[slot].concat()
    }

    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        let sums = &self.particles.sums[slot][..self.posterior.networks.latents()];
        let latents = sums.iter().map(|&sums| belief(sums));
        let variances = latents.clone().map(|[_, deviation]| deviation * deviation);
        Some(latents.map(|[mean, _]| mean).chain(variances).collect())
    }

    fn particles(&self, slot: usize) -> Option<Vec<Vec<f32>>> {
        Some(self.posterior.cloud(self.particles.sums[slot].as_flattened()))
    }
}
