//! Proximal policy optimisation (Schulman et al. 2017): epochs of Adam on the clipped objective.

use quickpaw_envs::{Error, Settings, Stream};
use quickpaw_nn::{Adam, Layout, Params};

use super::descent::{MAX_NORM, minibatches, shard};
use super::{Diagnostics, MetaObjective};
use crate::backend::{Executor, Objective, Surrogate, TaskBatch};
use crate::data::Samples;
use crate::vector::{add_scaled, scaled};

/// About this many rows measure the KL after each epoch.
const MEASURED_ROWS: usize = 512;

/// `[ppo]`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ppo {
    pub epochs: usize,
    pub minibatch: usize,
    pub lr: f64,
    pub clip: f32,
    /// No epoch follows one that ends beyond this KL.
    pub max_kl: f64,
}

/// The parameters that a step moves, and its optimiser.
pub(crate) struct Ascent<'a> {
    pub layout: &'a Layout,
    pub adam: &'a mut Adam,
    pub parameters: &'a mut Vec<f64>,
}

impl Ppo {
    pub fn read(ppo: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            epochs: ppo.count("epochs", 3, 1..=1000)?,
            minibatch: ppo.count("minibatch", 512, 1..=100_000_000)?,
            lr: ppo.number("lr", 7e-4, 0.0..=1.0)?,
            clip: ppo.number("clip", 0.2, 1e-3..=10.0)? as f32,
            max_kl: ppo.number("max_kl", 0.1, 1e-8..=1000.0)?,
        })
    }

    /// These settings at `share` of the rate.
    pub fn at(self, share: f64) -> Self {
        Self { lr: share * self.lr, ..self }
    }

    /// Improves the one policy that collected all `samples`, on minibatches drawn from `stream`.
    pub fn step(
        &self,
        executor: &Executor,
        samples: &Samples,
        ascent: Ascent,
        stream: Stream,
    ) -> Diagnostics {
        fn batch<'a>(weights: &'a [f64], samples: &'a Samples) -> [TaskBatch<'a>; 1] {
            [TaskBatch { weights, particles: &[], noise: &[], samples, cache: None }]
        }
        let mut rng = stream.rng();
        let measured = samples.pick(&minibatches(samples.rows(), MEASURED_ROWS, &mut rng)[0]);
        let Executor { backend, workers, .. } = executor;
        let count = executor.shards(self.minibatch.min(samples.rows()), 512);
        let gradient = |weights: &[f64], rows: Vec<usize>| {
            let of_shard = |index: usize| {
                let own = samples.pick(shard(&rows, index, count));
                backend.gradients(&batch(weights, &own), Objective::Clipped(self.clip)).remove(0).weights
            };
            let mut mean = vec![0.0; weights.len()];
            workers.run(count, of_shard, |gradient| add_scaled(&mut mean, 1.0 / count as f64, &gradient));
            mean
        };
        let epoch = || minibatches(samples.rows(), self.minibatch, &mut rng);
        self.ascend(ascent, epoch, gradient, |weights| backend.surrogates(&batch(weights, &measured))[0])
    }

    /// Improves a meta-objective, as ProMP does (Rothfuss et al. 2019). Adapting takes a task's whole
    /// batch, so an epoch is one step on all samples.
    pub fn meta_step(&self, objective: &dyn MetaObjective, ascent: Ascent) -> Diagnostics {
        let gradient = |parameters: &[f64], ()| objective.clipped_gradient(parameters, self.clip);
        self.ascend(ascent, || vec![()], gradient, |parameters| objective.surrogate(parameters))
    }

    fn ascend<M>(
        &self,
        Ascent { layout, adam, parameters }: Ascent,
        mut epoch: impl FnMut() -> Vec<M>,
        gradient: impl Fn(&[f64], M) -> Vec<f64>,
        measure: impl Fn(&[f64]) -> Surrogate,
    ) -> Diagnostics {
        let mut params = Params::new(layout, parameters);
        let mut surrogate = Surrogate::default();
        let mut norm = 0.0;
        let mut epochs = 0;
        while epochs < self.epochs && surrogate.kl <= self.max_kl {
            for minibatch in epoch() {
                let downhill = Params::new(layout, &scaled(-1.0, &gradient(parameters, minibatch)));
                norm = adam.descend(&mut params, &downhill, self.lr as f32, MAX_NORM);
                *parameters = params.to_vec();
            }
            surrogate = measure(parameters);
            epochs += 1;
        }
        vec![
            ("kl", surrogate.kl),
            ("gain", surrogate.gain),
            ("gradient_norm", norm.into()),
            ("epochs", epochs as f64),
        ]
    }
}
