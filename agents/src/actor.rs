//! Policies as the rollout workers hold them: fixed parameters for each task.

use crate::backend::{Job, Point};
use crate::gaussian::Gaussian;
use crate::network::{MULTIPLICATIVE, Network};
use crate::samples::Samples;
use crate::{Policy, vector};

/// An immutable policy for each task of an [`crate::Arena`].
pub struct Actor {
    pub(crate) network: Network,
    pub(crate) points: Vec<Point>,
    /// Each task's weight noise. See [`Job::noise`].
    pub(crate) noise: Vec<Vec<f32>>,
}

impl Actor {
    /// A plain network with its own weights for each task.
    pub(crate) fn plain(network: &Network, weights: Vec<Vec<f64>>) -> Self {
        let points: Vec<_> =
            weights.into_iter().map(|weights| Point { weights, particles: vec![] }).collect();
        Self { network: network.clone(), noise: vec![vec![]; points.len()], points }
    }

    pub(crate) fn job<'a>(&'a self, task: usize, samples: &'a Samples) -> Job<'a> {
        let Point { weights, particles } = &self.points[task];
        Job { weights, particles, noise: &self.noise[task], samples, memo: None }
    }

    pub(crate) fn log_std(&self, task: usize) -> &[f64] {
        &self.points[task].weights[self.network.log_std()]
    }

    /// The mean entropy of an action, in nats.
    pub(crate) fn entropy(&self) -> f64 {
        vector::mean((0..self.points.len()).map(|task| Gaussian::new(self.log_std(task)).entropy()))
    }

    /// One task's policy as a plain network: at the mean of its particles, without weight noise.
    pub fn policy(&self, task: usize, action_bounds: &[(f32, f32)]) -> Policy {
        let Point { mut weights, particles } = self.points[task].clone();
        let [inputs, outputs] = self.network.layer_shape(MULTIPLICATIVE);
        if !particles.is_empty() {
            let rows = weights[self.network.layer(MULTIPLICATIVE)].chunks_exact_mut(outputs).take(inputs);
            for (input, row) in rows.enumerate() {
                let scale = vector::mean(particles[input..].iter().step_by(inputs).copied());
                row.iter_mut().for_each(|weight| *weight *= scale);
            }
        }
        weights.truncate(self.network.log_std().end);
        let network = Network { weight_noise: false, ..self.network.clone() };
        Policy::new(network, vector::storable(&weights), action_bounds.to_vec())
    }
}
