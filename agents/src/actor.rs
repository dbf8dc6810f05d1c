//! Policies as the rollout workers hold them: fixed parameters for each task.

use std::sync::Arc;

use quickpaw_envs::Spaces;

use crate::backend::{Job, Point};
use crate::bruno::{Beliefs, Evidence};
use crate::network::{MULTIPLICATIVE, Network};
use crate::standardiser::Standardiser;
use crate::vector::{self, add_scaled};
use crate::{Policy, Samples};

/// An immutable policy for each task of an [`crate::Arena`].
pub struct Actor {
    pub(crate) network: Network,
    pub(crate) points: Vec<Point>,
    /// Each task's weight noise. See [`Job::noise`].
    pub(crate) noise: Vec<Vec<f32>>,
    /// For observations. Without one of its own, it takes the arena's.
    pub(crate) normaliser: Option<Arc<Standardiser>>,
    /// If the network sees a belief after each observation.
    pub(crate) beliefs: Option<Beliefs>,
}

impl Actor {
    /// A plain network with its own weights for each task.
    pub(crate) fn plain(network: &Network, weights: Vec<Vec<f64>>) -> Self {
        let points: Vec<_> =
            weights.into_iter().map(|weights| Point { weights, particles: vec![] }).collect();
        Self {
            network: network.clone(),
            noise: vec![vec![]; points.len()],
            points,
            normaliser: None,
            beliefs: None,
        }
    }

    /// The weights of one task's network.
    pub fn weights(&self, task: usize) -> &[f64] {
        &self.points[task].weights
    }

    pub(crate) fn job<'a>(&'a self, task: usize, samples: &'a Samples) -> Job<'a> {
        let Point { weights, particles } = &self.points[task];
        Job { weights, particles, noise: &self.noise[task], samples, memo: None }
    }

    pub(crate) fn log_std(&self, task: usize) -> &[f64] {
        &self.points[task].weights[self.network.log_std()]
    }

    /// [`Self::policy_in`] spaces whose actions are not scaled.
    pub fn policy(&self, task: usize, action_bounds: &[(f32, f32)]) -> Policy {
        let beliefs = self.beliefs.as_ref().map_or(0, |beliefs| beliefs.filter.size());
        self.policy_in(
            task,
            &Spaces::new(self.network.observation_size() - beliefs, action_bounds.to_vec(), 1),
        )
    }

    /// One task's policy as a plain network from the environment's observations to its actions: at
    /// the mean of its particles, without weight noise, and with its belief held where it starts.
    pub fn policy_in(&self, task: usize, spaces: &Spaces) -> Policy {
        let Point { mut weights, particles } = self.points[task].clone();
        let mut network = self.network.clone();
        let [inputs, outputs] = network.layer_shape(MULTIPLICATIVE);
        if !particles.is_empty() {
            let rows = weights[network.layer(MULTIPLICATIVE)].chunks_exact_mut(outputs).take(inputs);
            for (input, row) in rows.enumerate() {
                let scale = vector::mean(particles[input..].iter().step_by(inputs).copied());
                row.iter_mut().for_each(|weight| *weight *= scale);
            }
        }
        weights.truncate(network.log_std().end);
        if !network.is_categorical {
            fold_action_scales(&network, spaces, &mut weights);
        }
        let first = self.first_layer(task, spaces.observation_size);
        weights.splice(network.layer(0), first);
        (network.widths[0], network.weight_noise) = (spaces.observation_size, false);
        Policy::new(network, vector::storable(&weights), spaces.action_bounds.clone())
    }

    /// With the normaliser and the belief in its weights and biases.
    fn first_layer(&self, task: usize, observation_size: usize) -> Vec<f64> {
        let layer = &self.points[task].weights[self.network.layer(0)];
        let width = self.network.widths[1];
        let mut seen = layer[..observation_size * width].to_vec();
        let mut biases = layer[layer.len() - width..].to_vec();
        for (row, (mean, factor)) in
            seen.chunks_exact_mut(width).zip(self.normaliser.iter().flat_map(|own| own.maps()))
        {
            row.iter_mut().for_each(|weight| *weight *= f64::from(factor));
            add_scaled(&mut biases, -f64::from(mean), row);
        }
        if let Some(Beliefs { filter, starts }) = &self.beliefs {
            let mut belief = vec![0.0; filter.size()];
            filter.belief([&starts[task][0], &Evidence::default()], &mut belief);
            for (row, value) in layer[seen.len()..].chunks_exact(width).zip(belief) {
                add_scaled(&mut biases, value.into(), row);
            }
        }
        [seen, biases].concat()
    }
}

fn fold_action_scales(network: &Network, spaces: &Spaces, weights: &mut [f64]) {
    let last = network.layer(network.layers() - 1);
    let size = network.action_size();
    for (action, (offset, factor)) in spaces.action_scales().enumerate() {
        weights[last.clone()][action..]
            .iter_mut()
            .step_by(size)
            .for_each(|weight| *weight *= f64::from(factor));
        weights[last.end - size + action] += f64::from(offset);
        weights[network.log_std().start + action] += f64::from(factor.max(f32::MIN_POSITIVE)).ln();
    }
}
