//! Proximal policy optimisation (Schulman et al. 2017): epochs of Adam on the clipped objective.

use quickpaw_envs::{Error, Settings};
use quickpaw_nn::{Bound, Device, Gradient, Graph, Params, Table, TrainState, Var};

use super::{Diagnostics, MetaObjective};
use crate::backend::Surrogate;
use crate::data::Samples;
use crate::policy::{ActionKind, Distribution, Network, gains};
use crate::vector::{minibatches, scaled, shard};
use crate::workers::{UpdateContext, Workers};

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

/// The samples of the policy that acted, and the objective on them.
pub(super) struct Clipped<'a> {
    pub network: &'a Network,
    pub samples: &'a Samples,
    pub inputs: Table<'a>,
    /// A discrete one is one-hot.
    pub actions: Table<'a>,
    pub advantages: Table<'a>,
    outputs: Table<'a>,
    log_likelihoods: Table<'a>,
    clip: f32,
}

impl<'a> Clipped<'a> {
    /// Without the old likelihoods, which ratios need.
    pub fn unmeasured(network: &'a Network, samples: &'a Samples, clip: f32) -> Self {
        let size = network.output_size();
        let one_hot = |&action: &f32| (0..size).map(move |choice| f32::from(choice == action as usize));
        let actions = match network.actions {
            ActionKind::Discrete => {
                Table::new(Vec::from_iter(samples.actions.iter().flat_map(one_hot)), size)
            }
            ActionKind::Continuous => Table::new(&samples.actions, size),
        };
        Self {
            network,
            samples,
            inputs: Table::new(&samples.inputs, network.input_size()),
            actions,
            advantages: Table::new(&samples.advantages, 1),
            outputs: Table::new(&samples.outputs, size),
            log_likelihoods: Table::new(vec![], 1),
            clip,
        }
    }

    pub fn new(network: &'a Network, samples: &'a Samples, clip: f32, workers: &Workers) -> Self {
        let objective = Self::unmeasured(network, samples, clip);
        let of_chunk = |chunk: usize| {
            let rows = Vec::from_iter((chunk * MEASURED_ROWS..samples.rows()).take(MEASURED_ROWS));
            Device::cpu().run(|graph| {
                objective.old(graph, &rows).log_likelihood(objective.actions.rows(graph, &rows)).to_vec()
            })
        };
        let found = workers.map(samples.rows().div_ceil(MEASURED_ROWS), of_chunk).concat();
        Self { log_likelihoods: Table::new(found, 1), ..objective }
    }

    fn old<'g>(&self, graph: &'g Graph, rows: &[usize]) -> Distribution<'g> {
        let size = self.network.output_size();
        let log_std = self.network.log_std.map(|_| graph.constant(&self.samples.log_std, [1, size]));
        Distribution::new(self.outputs.rows(graph, rows), log_std)
    }

    fn policy<'g>(&self, params: Bound<'g>, inputs: Var<'g>) -> Distribution<'g> {
        self.network.distribution(params, self.network.mlp.apply(params, inputs))
    }

    fn gains_of<'g>(
        &self,
        policy: Distribution<'g>,
        graph: &'g Graph,
        rows: &[usize],
        clip: Option<f32>,
    ) -> Var<'g> {
        let [old, advantages] = [&self.log_likelihoods, &self.advantages].map(|all| all.rows(graph, rows));
        gains(policy.log_likelihood(self.actions.rows(graph, rows)) - old, advantages, clip)
    }

    /// The clipped gain of some `rows`, at which the policy has these `inputs`.
    pub fn gains<'g>(&self, params: Bound<'g>, inputs: Var<'g>, rows: &[usize]) -> Var<'g> {
        self.gains_of(self.policy(params, inputs), params.graph(), rows, Some(self.clip))
    }

    /// How far the policy is there from the one that acted.
    pub fn surrogate<'g>(&self, params: Bound<'g>, inputs: Var<'g>, rows: &[usize]) -> Surrogate {
        let policy = self.policy(params, inputs);
        let gain = self.gains_of(policy, params.graph(), rows, None).mean().values()[0];
        Surrogate { gain, kl: policy.divergence(self.old(params.graph(), rows)).mean().values()[0] }
    }
}

/// How an epoch ended.
pub(super) struct Epoch {
    pub surrogate: Surrogate,
    pub gradient_norm: f32,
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

    /// Improves the one `policy` that collected all `samples`.
    pub fn step(
        &self,
        network: &Network,
        policy: &mut TrainState,
        samples: &Samples,
        context: UpdateContext,
    ) -> Diagnostics {
        let UpdateContext { workers, device, lr_scale, stream } = context;
        let objective = Clipped::new(network, samples, self.clip, workers);
        let mut rng = stream.rng();
        let measured = &minibatches(samples.rows(), MEASURED_ROWS, &mut rng)[0];
        let shards = workers.shards(self.minibatch.min(samples.rows()), 224);
        self.run_epochs(|| {
            for rows in minibatches(samples.rows(), self.minibatch, &mut rng) {
                let gradients = workers.map(shards, |index| {
                    let rows = shard(&rows, index, shards);
                    device.gradient_over_rows(&policy.params, rows.len(), |params, tile| {
                        let own = &rows[tile];
                        objective.gains(params, objective.inputs.rows(params.graph(), own), own).sum()
                            * (-1.0 / rows.len() as f64)
                    })
                });
                policy.apply_gradients(&Gradient::mean(gradients), lr_scale * self.lr);
            }
            let surrogate = device.run(|graph| {
                objective.surrogate(
                    graph.bind_frozen(&policy.params),
                    objective.inputs.rows(graph, measured),
                    measured,
                )
            });
            Epoch { surrogate, gradient_norm: policy.gradient_norm }
        })
    }

    /// Improves a meta-objective, as ProMP does (Rothfuss et al. 2019). Adapting takes a task's whole
    /// batch, so an epoch is one step on all samples.
    pub fn meta_step(
        &self,
        objective: &dyn MetaObjective,
        state: &mut TrainState,
        lr_scale: f64,
    ) -> Diagnostics {
        self.run_epochs(|| {
            let uphill = objective.clipped_gradient(&state.params.to_vec(), self.clip);
            let params = Params::new(state.params.layout(), &scaled(-1.0, &uphill));
            state.apply_gradients(&Gradient { value: 0.0, params }, lr_scale * self.lr);
            Epoch {
                surrogate: objective.surrogate(&state.params.to_vec()),
                gradient_norm: state.gradient_norm,
            }
        })
    }

    pub(super) fn run_epochs(&self, mut epoch: impl FnMut() -> Epoch) -> Diagnostics {
        let mut last = epoch();
        let mut epochs = 1;
        while epochs < self.epochs && last.surrogate.kl <= self.max_kl {
            last = epoch();
            epochs += 1;
        }
        vec![
            ("kl", last.surrogate.kl),
            ("gain", last.surrogate.gain),
            ("gradient_norm", last.gradient_norm.into()),
            ("epochs", epochs as f64),
        ]
    }
}
