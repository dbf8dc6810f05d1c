//! Posterior sampling. An episode's memory is `Σ pᵢ` and `Σ pᵢ mᵢ` of each latent, over the trial so far.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Mlp, MlpTrace, Params, View};

use super::encoder::precision;
use crate::acting::{Filter, Tracking};
use crate::data::{Digest, write_transition};
use crate::models::Scales;
use crate::rollout::{Pooling, Slot, Transitions};
use crate::vector::{mean, standard_normals};

/// The encoder at fixed parameters.
pub(crate) struct Posterior {
    pub(super) encoder: Mlp,
    pub(super) params: Params,
    pub(super) scales: Scales,
    pub(super) spaces: Spaces,
}

impl Posterior {
    fn latents(&self) -> usize {
        self.encoder.widths[self.encoder.layers.len()] / 2
    }

    /// Each latent's mean and variance: the prior's, until there are factors.
    fn moments(&self, memory: &[f64]) -> Vec<[f64; 2]> {
        let of_sums = |latent: usize| match memory.get(2 * latent..2 * latent + 2) {
            Some(&[total, weighted]) if total > 0.0 => [weighted / total, 1.0 / total],
            _ => [0.0, 1.0],
        };
        (0..self.latents()).map(of_sums).collect()
    }

    fn belief(&self, memory: &[f64]) -> Vec<f32> {
        let moments = self.moments(memory);
        [0, 1].iter().flat_map(|&moment| moments.iter().map(move |own| own[moment] as f32)).collect()
    }
}

impl Filter for Posterior {
    const POOLING: Pooling = Pooling::Sum;

    fn start(&self, slots: &[Slot]) -> Box<dyn Tracking + '_> {
        let track = |slot: &Slot| {
            let noise = standard_normals(self.latents(), &mut slot.stream.named("particle").rng());
            let drawn = self.moments(slot.memory).into_iter().zip(noise);
            let mut sums = slot.memory.to_vec();
            sums.resize(2 * self.latents(), 0.0);
            Track {
                latents: drawn
                    .map(|([mean, variance], noise)| mean as f32 + variance.sqrt() as f32 * noise)
                    .collect(),
                first_belief: self.belief(slot.memory),
                sums,
            }
        };
        let trace = self.encoder.trace(slots.len());
        Box::new(Tracks { posterior: self, tracks: slots.iter().map(track).collect(), trace, rows: vec![] })
    }

    fn held(&self, memory: &[f64]) -> Vec<f64> {
        self.moments(memory).into_iter().map(|[mean, _]| mean).collect()
    }

    fn spread(&self, memory: &[f64]) -> Option<f64> {
        Some(mean(self.moments(memory).into_iter().map(|[_, variance]| variance.sqrt())))
    }
}

struct Track {
    latents: Vec<f32>,
    /// The belief that they were drawn from.
    first_belief: Vec<f32>,
    sums: Vec<f64>,
}

struct Tracks<'a> {
    posterior: &'a Posterior,
    tracks: Vec<Track>,
    trace: MlpTrace,
    /// Room for the encoder's inputs.
    rows: Vec<f32>,
}

impl Tracking for Tracks<'_> {
    fn write_input(&self, slot: usize, row: &mut Vec<f32>) {
        row.extend_from_slice(&self.tracks[slot].latents);
    }

    fn write_belief(&self, slot: usize, row: &mut Vec<f32>) {
        row.extend_from_slice(&self.tracks[slot].first_belief);
    }

    fn observe(&mut self, transitions: &Transitions) {
        let Posterior { encoder, params, scales, spaces } = self.posterior;
        self.rows.clear();
        for transition in transitions.iter() {
            write_transition(spaces, transition, &mut self.rows);
            // A digest's last column, which this encoder does not read.
            self.rows.push(0.0);
        }
        scales.apply(&mut self.rows);
        let outputs =
            encoder.forward(params, View::dense(&self.rows, Digest::row_size(spaces)), &mut self.trace);
        for (slot, _) in transitions.iter().enumerate().filter(|(_, transition)| transition.is_some()) {
            let (means, ls) = outputs.row(slot).split_at(self.posterior.latents());
            for (sums, (mean, &l)) in self.tracks[slot].sums.chunks_exact_mut(2).zip(means.iter().zip(ls)) {
                let precision = precision(l);
                sums[0] += f64::from(precision);
                sums[1] += f64::from(precision * mean);
            }
        }
    }

    fn memory(&self, slot: usize) -> Vec<f64> {
        self.tracks[slot].sums.clone()
    }

    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        Some(self.posterior.belief(&self.tracks[slot].sums))
    }
}
