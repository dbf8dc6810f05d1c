//! The posterior of `w`. In units of the noise, a step says that `z = φ·w + ε`, with `z = (r − m) / s` and
//! `φ = ψ / s`. An episode's memory is `Σ φz` and then `Σ φφᵀ`, over the trial so far.

use nalgebra::{DMatrix, DVector};
use quickpaw_envs::Spaces;
use quickpaw_nn::{Mlp, MlpTrace, Params, View};

use crate::acting::{Filter, Tracking};
use crate::data::{Digest, write_transition};
use crate::models::Scales;
use crate::rollout::{Pooling, Slot, Transitions};
use crate::vector::{add_scaled, dot, mean, widen};

/// The least noise of a standardised reward. Steps that follow each other are not independent, and rewards
/// that the model knew exactly would leave a belief that no later step could move.
pub(super) const MIN_NOISE: f64 = 0.2;

/// One step in units of its noise `s = MIN_NOISE + eˡ`.
pub(super) struct Whitened {
    pub noise: f64,
    pub z: f64,
    pub features: Vec<f64>,
}

impl Whitened {
    /// From the network's `m`, `l` and `ψ`.
    pub fn new(outputs: &[f32], reward: f32) -> Self {
        let noise = MIN_NOISE + f64::from(outputs[1]).exp();
        let features = outputs[2..].iter().map(|&feature| f64::from(feature) / noise).collect();
        Self { noise, z: f64::from(reward - outputs[0]) / noise, features }
    }
}

/// A Gaussian over `w`.
pub(super) struct Posterior {
    pub mean: Vec<f64>,
    covariance: Vec<f64>,
}

impl Posterior {
    /// The posterior over so many `features` that `memory` stands for: the prior if it is empty.
    pub fn new(features: usize, memory: &[f64]) -> Self {
        let mut precision = DMatrix::identity(features, features);
        let mut sums = DVector::zeros(features);
        add_scaled(sums.as_mut_slice(), 1.0, memory);
        add_scaled(precision.as_mut_slice(), 1.0, memory.get(features..).unwrap_or_default());
        // Only a memory that is not finite has no factor, and the rollout then says so.
        let covariance =
            precision.cholesky().map_or(DMatrix::repeat(features, features, f64::NAN), |own| own.inverse());
        Self { mean: (&covariance * sums).data.into(), covariance: covariance.data.into() }
    }

    /// The covariance times `features`.
    pub fn gain(&self, features: &[f64]) -> Vec<f64> {
        self.covariance.chunks_exact(features.len()).map(|row| dot(row, features)).collect()
    }

    /// Kalman's update. Returns `−ln p(z)` before it, less a constant.
    pub fn observe(&mut self, step: &Whitened) -> f64 {
        let gain = self.gain(&step.features);
        let variance = 1.0 + dot(&gain, &step.features);
        let error = step.z - dot(&self.mean, &step.features);
        add_scaled(&mut self.mean, error / variance, &gain);
        for (row, own) in self.covariance.chunks_exact_mut(gain.len()).zip(&gain) {
            add_scaled(row, -own / variance, &gain);
        }
        0.5 * (variance.ln() + error * error / variance)
    }

    fn variances(&self) -> impl ExactSizeIterator<Item = f64> {
        self.covariance.iter().copied().step_by(self.mean.len() + 1)
    }

    /// The means, and then the variances.
    fn belief(&self) -> impl Iterator<Item = f32> {
        self.mean.iter().copied().chain(self.variances()).map(|value| value as f32)
    }
}

/// The model at fixed parameters.
pub(crate) struct Kernel {
    pub(super) network: Mlp,
    pub(super) params: Params,
    pub(super) scales: Scales,
    pub(super) spaces: Spaces,
}

impl Kernel {
    fn features(&self) -> usize {
        self.network.widths[self.network.layers.len()] - 2
    }
}

impl Filter for Kernel {
    const POOLING: Pooling = Pooling::Sum;

    fn start(&self, slots: &[Slot]) -> Box<dyn Tracking + '_> {
        let features = self.features();
        let sums = |slot: &Slot| {
            let mut sums = slot.memory.to_vec();
            sums.resize(features * (1 + features), 0.0);
            sums
        };
        Box::new(Beliefs {
            kernel: self,
            posteriors: slots.iter().map(|slot| Posterior::new(features, slot.memory)).collect(),
            sums: slots.iter().map(sums).collect(),
            trace: self.network.trace(slots.len()),
            rows: vec![],
        })
    }

    fn held(&self, memory: &[f64]) -> Vec<f64> {
        widen(&Vec::from_iter(Posterior::new(self.features(), memory).belief()))
    }

    fn spread(&self, memory: &[f64]) -> Option<f64> {
        Some(mean(Posterior::new(self.features(), memory).variances().map(f64::sqrt)))
    }
}

struct Beliefs<'a> {
    kernel: &'a Kernel,
    /// For each slot, its posterior, and its memory.
    posteriors: Vec<Posterior>,
    sums: Vec<Vec<f64>>,
    trace: MlpTrace,
    /// Room for the transitions.
    rows: Vec<f32>,
}

impl Tracking for Beliefs<'_> {
    fn write_input(&self, slot: usize, row: &mut Vec<f32>) {
        row.extend(self.posteriors[slot].belief());
    }

    fn write_belief(&self, slot: usize, row: &mut Vec<f32>) {
        self.write_input(slot, row);
    }

    fn observe(&mut self, transitions: &Transitions) {
        let Kernel { network, params, scales, spaces } = self.kernel;
        self.rows.clear();
        for transition in transitions.iter() {
            write_transition(spaces, transition, &mut self.rows);
            // A digest's last column, which this network does not read.
            self.rows.push(0.0);
        }
        scales.apply(&mut self.rows);
        let rows = View::dense(&self.rows, Digest::row_size(spaces));
        let outputs = network.forward(params, rows.columns(1..rows.shape[1]), &mut self.trace);
        for (slot, _) in transitions.iter().enumerate().filter(|(_, transition)| transition.is_some()) {
            let step = Whitened::new(outputs.row(slot), rows.row(slot)[0]);
            self.posteriors[slot].observe(&step);
            let factors = [step.z].into_iter().chain(step.features.iter().copied());
            for (sums, factor) in self.sums[slot].chunks_exact_mut(step.features.len()).zip(factors) {
                add_scaled(sums, factor, &step.features);
            }
        }
    }

    fn memory(&self, slot: usize) -> Vec<f64> {
        self.sums[slot].clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::assert_close;

    #[test]
    fn the_recursion_and_the_sums_give_one_posterior() {
        let mut stepped = Posterior::new(2, &[]);
        for (z, features) in [(1.0, [1.0, 0.0]), (3.0, [1.0, 2.0])] {
            stepped.observe(&Whitened { noise: 1.0, z, features: features.into() });
        }
        // The precision is [[3, 2], [2, 5]], whose determinant is 11.
        for posterior in [stepped, Posterior::new(2, &[4.0, 6.0, 2.0, 2.0, 2.0, 4.0])] {
            assert_close(
                &widen(&Vec::from_iter(posterior.belief())),
                &[8.0, 10.0, 5.0, 3.0].map(|x| x / 11.0),
                1e-6,
            );
        }
    }
}
