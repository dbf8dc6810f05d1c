//! TRPO's step by K-FAC with momentum (compare Wu et al. 2017). It takes one pass over the batch, where conjugate
//! gradient takes ten more. The step's length is searched so that the KL comes near its bound.

use quickpaw_envs::{Error, Spaces};
use quickpaw_nn::{Gradient, KroneckerFactors, Params, View};
use rand::{Rng, RngExt};

use super::Diagnostics;
use super::ppo::Clipped;
use crate::backend::Surrogate;
use crate::data::Samples;
use crate::policy::{ActionKind, Gaussian, Network, categorical};
use crate::tensors::{Loader, Saver, TRAINING};
use crate::vector::{add_scaled, dot, scaled, shard, storable};
use crate::workers::{UpdateContext, Workers};

const MOMENTUM: f64 = 0.7;
/// The least weight of a batch in the factors.
const FACTOR_RATE: f64 = 0.1;
/// The rows of a batch that measure the factors, and those that measure the KL.
const FACTOR_ROWS: usize = 384;
const KL_ROWS: usize = 512;
const MAX_SEARCHES: usize = 8;
/// A policy that has stopped varying could reach any KL only by growing without end.
const MAX_STRETCH: f64 = 3.0;
/// The weight of the squared distance by which a mean lies outside the bounds, where the noise would tell nothing.
const BOUND_WEIGHT: f64 = 0.3;

/// An approximation of a policy's Fisher matrix.
pub(crate) struct Curvature(KroneckerFactors);

impl Curvature {
    pub fn new(network: &Network) -> Self {
        Self(KroneckerFactors::new(&network.mlp, &network.layout))
    }

    /// Moves `share` of the way to the curvature at some rows of `inputs`.
    pub fn update(
        &mut self,
        network: &Network,
        params: &Params,
        inputs: &[f32],
        share: f64,
        rng: &mut impl Rng,
    ) {
        let gaussian = Gaussian::new(&network.log_std.map_or(vec![], |block| params[block].to_vec()));
        let draw_error = |outputs: &[f32], error: &mut [f32]| match network.actions {
            ActionKind::Continuous => {
                error
                    .iter_mut()
                    .zip(&gaussian.inverse_std)
                    .for_each(|(error, scale)| *error = if rng.random() { *scale } else { -scale });
            }
            ActionKind::Discrete => {
                error
                    .iter_mut()
                    .zip(categorical::log_probabilities(outputs))
                    .for_each(|(error, own)| *error = own.exp());
                error[categorical::action(outputs, rng.random()) as usize] -= 1.0;
            }
        };
        self.0.update(
            &network.mlp,
            params,
            View::dense(inputs, network.input_size()),
            share as f32,
            draw_error,
        );
    }

    /// The natural direction of `gradient`. What follows the network's parameters stays as it is.
    pub fn solve(&self, network: &Network, gradient: &[f64], workers: &Workers) -> Vec<f64> {
        let blocks = Params::new(&network.layout, gradient);
        let mut direction = gradient.to_vec();
        // The Fisher information of a log-std is 2.
        direction[network.range(network.log_std)].iter_mut().for_each(|slope| *slope /= 2.0);
        for (block, values) in workers.map(self.0.blocks(), |index| self.0.solve(index, &blocks)) {
            direction[network.layout.range(block)].copy_from_slice(&values);
        }
        direction
    }
}

/// Up to `count` of the rows, at random.
pub(crate) fn some_rows(samples: &Samples, count: usize, rng: &mut impl Rng) -> Vec<usize> {
    rand::seq::index::sample(rng, samples.rows(), count.min(samples.rows())).into_vec()
}

pub(crate) struct Kfac {
    curvature: Curvature,
    momentum: Vec<f64>,
    updates: f64,
    /// The last step's length, over the one that the curvature predicted.
    stretch: f64,
    /// For each output, 1 if it is the mean of an action within ±1.
    is_bounded: Vec<f32>,
}

impl Kfac {
    pub fn new(network: &Network, spaces: &Spaces) -> Self {
        let is_bounded = |(&(low, high), (offset, factor)): (&(f32, f32), (f32, f32))| {
            f32::from(
                spaces.choices.is_none()
                    && ((high - offset) / factor - 1.0).abs() < 1e-3
                    && ((offset - low) / factor - 1.0).abs() < 1e-3,
            )
        };
        let is_bounded = spaces.action_bounds.iter().zip(spaces.action_scales()).map(is_bounded);
        Self {
            curvature: Curvature::new(network),
            momentum: vec![0.0; network.parameter_count()],
            updates: 0.0,
            stretch: 1.0,
            is_bounded: is_bounded.cycle().take(network.output_size()).collect(),
        }
    }

    /// The gradient of `mean(A ln π)`, less the penalty on means outside the bounds.
    fn gradient(&self, objective: &Clipped, params: &Params, context: UpdateContext) -> Vec<f64> {
        let Clipped { network, samples, .. } = *objective;
        let rows = Vec::from_iter(0..samples.rows());
        let shards = context.workers.shards(rows.len(), 800);
        let gradients = context.workers.map(shards, |index| {
            let own = shard(&rows, index, shards);
            context.device.gradient_over_rows(params, own.len(), |params, tile| {
                let graph = params.graph();
                let rows = &own[tile];
                let outputs = network.mlp.apply(params, objective.inputs.rows(graph, rows));
                let likelihoods =
                    network.distribution(params, outputs).log_likelihood(objective.actions.rows(graph, rows));
                let excess = (outputs - outputs.clamp(-1.0, 1.0))
                    * graph.input(&self.is_bounded, self.is_bounded.len());
                let gain = (likelihoods * objective.advantages.rows(graph, rows)).sum();
                (gain - excess.square().sum() * BOUND_WEIGHT) * (1.0 / own.len() as f64)
            })
        });
        Gradient::mean(gradients).params.to_vec()
    }

    /// Moves the `params` that collected `samples` by a KL of about `max_kl`.
    pub fn step(
        &mut self,
        network: &Network,
        params: &mut Params,
        samples: &Samples,
        max_kl: f64,
        context: UpdateContext,
    ) -> Diagnostics {
        let mut rng = context.stream.rng();
        network.mlp.normalise_weights(params);
        let gradient = self.gradient(&Clipped::unmeasured(network, samples, 0.0), params, context);
        let norm = dot(&gradient, &gradient).sqrt();
        let mut change = Surrogate::default();
        if norm.is_finite() {
            self.momentum = scaled(MOMENTUM, &self.momentum);
            add_scaled(&mut self.momentum, 1.0, &gradient);
            self.momentum = storable(&self.momentum);
            self.updates = (self.updates + 1.0).min(1.0 / FACTOR_RATE);
            let inputs = View::dense(&samples.inputs, network.input_size()).gather(&some_rows(
                samples,
                FACTOR_ROWS,
                &mut rng,
            ));
            self.curvature.update(network, params, &inputs, 1.0 / self.updates, &mut rng);
            let direction = self.curvature.solve(network, &self.momentum, context.workers);
            let step = scaled((2.0 * max_kl / dot(&direction, &self.momentum)).sqrt(), &direction);
            let measured = samples.pick(&some_rows(samples, KL_ROWS, &mut rng));
            change = self.search(
                &Clipped::new(network, &measured, 0.0, context.workers),
                params,
                &step,
                max_kl,
                context,
            );
        }
        vec![("kl", change.kl), ("gain", change.gain), ("gradient_norm", norm)]
    }

    /// Takes the multiple of `step` whose KL is near `max_kl`. Where none is found that is not beyond it, nothing moves.
    fn search(
        &mut self,
        objective: &Clipped,
        params: &mut Params,
        step: &[f64],
        max_kl: f64,
        context: UpdateContext,
    ) -> Surrogate {
        let Clipped { network, samples, .. } = *objective;
        let rows = Vec::from_iter(0..samples.rows());
        let start = params.to_vec();
        let mut stretch = self.stretch;
        let mut taken = Surrogate::default();
        for _ in 0..if step.iter().all(|value| value.is_finite()) { MAX_SEARCHES } else { 0 } {
            let mut values = start.clone();
            add_scaled(&mut values, stretch, step);
            let trial = Params::new(&network.layout, &values);
            let change = context.device.run(|graph| {
                objective.surrogate(graph.bind_frozen(&trial), objective.inputs.rows(graph, &rows), &rows)
            });
            let share = change.kl / max_kl;
            if share <= 1.1 {
                (*params, taken) = (trial, change);
                self.stretch = (stretch.clamp(1e-3, MAX_STRETCH) as f32).into();
            }
            if (0.8..=1.1).contains(&share) || share < 0.8 && stretch >= MAX_STRETCH {
                break;
            }
            stretch *= if share.is_finite() { (0.95 / share.max(0.0)).sqrt().min(3.0) } else { 0.1 };
            stretch = stretch.min(MAX_STRETCH);
        }
        taken
    }

    pub fn save(&self, saver: &mut Saver) {
        if !saver.is_lean {
            saver.row(&format!("{TRAINING}kfac.factors"), &self.curvature.0.to_vec());
            saver.row(&format!("{TRAINING}kfac.momentum"), &self.momentum);
            saver.row(&format!("{TRAINING}kfac.search"), &[self.updates, self.stretch]);
        }
    }

    /// Without such a state, it stays as it is.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        if loader.has(&format!("{TRAINING}kfac.search")) {
            let factors = loader.row(&format!("{TRAINING}kfac.factors"), self.curvature.0.to_vec().len())?;
            self.curvature.0.load(&factors);
            self.momentum = loader.row(&format!("{TRAINING}kfac.momentum"), self.momentum.len())?;
            let search = loader.row(&format!("{TRAINING}kfac.search"), 2)?;
            (self.updates, self.stretch) = (search[0], search[1]);
        }
        Ok(())
    }
}
