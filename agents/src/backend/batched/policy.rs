//! The policies of several tasks on a graph, each layer as one batched product.

use std::iter::repeat;

use quickpaw_bayes::{Graph, Var};
use quickpaw_nn::Activation;

use super::resident::Resident;
use crate::backend::{Objective, TaskBatch};
use crate::data::Samples;
use crate::policy::{ActionKind, MIN_LOG_STD, MULTIPLICATIVE, Network, TaskParams};
use crate::vector::widen;

/// The distribution over the action at every row.
#[derive(Clone, Copy)]
enum Distribution<'a> {
    Gaussian { mean: Var<'a>, log_std: Var<'a> },
    Categorical { log_probabilities: Var<'a> },
}

impl<'a> Distribution<'a> {
    fn new(outputs: Var<'a>, log_std: Option<Var<'a>>) -> Self {
        match log_std {
            Some(log_std) => {
                Self::Gaussian { mean: outputs, log_std: (log_std + -MIN_LOG_STD).relu() + MIN_LOG_STD }
            }
            None => Self::Categorical { log_probabilities: outputs.log_softmax_rows() },
        }
    }

    /// `ln π(a)`, up to a constant.
    fn log_likelihood(self, actions: Var<'a>) -> Var<'a> {
        match self {
            Self::Gaussian { mean, log_std } => {
                (((actions - mean) * (log_std * -1.0).exp()).square() * -0.5 - log_std).row_sums()
            }
            Self::Categorical { log_probabilities } => (log_probabilities * actions).row_sums(),
        }
    }

    /// `KL(old ‖ self)`.
    fn divergence(self, old: Self) -> Var<'a> {
        match (self, old) {
            (Self::Gaussian { mean, log_std }, Self::Gaussian { mean: old_mean, log_std: old_log_std }) => {
                let growth = log_std - old_log_std;
                let shift = (old_mean - mean) * (log_std * -1.0).exp();
                shift.square().row_sums() * 0.5 + (((growth * -2.0).exp() + -1.0) * 0.5 + growth).row_sums()
            }
            (Self::Categorical { log_probabilities: new }, Self::Categorical { log_probabilities: old }) => {
                (old.exp() * (old - new)).row_sums()
            }
            _ => unreachable!("one network gave both"),
        }
    }

    /// A function whose gradient is the Fisher information times the tangent.
    fn fisher_form(self) -> Var<'a> {
        match self {
            Self::Gaussian { mean, log_std } => {
                let pull = mean.tangent().detach() * (log_std.detach() * -2.0).exp();
                (mean * pull).row_sums() + (log_std * log_std.tangent().detach()).row_sums() * 2.0
            }
            Self::Categorical { log_probabilities: own } => {
                (own * (own.detach().exp() * own.tangent().detach())).row_sums()
            }
        }
    }
}

/// Each of `gains`, but no more than a ratio of `1 ± clip` would give.
fn clipped<'a>(gains: Var<'a>, advantages: Var<'a>, clip: f32) -> Var<'a> {
    let most = (advantages.relu() + (advantages * -1.0).relu()) * f64::from(clip);
    gains - (gains - most).relu()
}

/// The sum of PPO's objective over `samples`, for a method that runs the network itself.
pub(crate) fn clipped_gain<'a>(
    graph: &'a Graph,
    outputs: Var<'a>,
    log_std: Option<Var<'a>>,
    samples: &Samples,
    clip: f32,
) -> Var<'a> {
    let shape @ [rows, size] = outputs.shape();
    let old_log_std = log_std.map(|_| graph.constant(&samples.log_std, [1, size]));
    let old = Distribution::new(graph.constant(&widen(&samples.outputs), shape), old_log_std);
    let one_hot =
        || (0..rows * size).map(|at| f64::from(samples.actions[at / size] as usize == at % size)).collect();
    let actions = graph.constant(&log_std.map_or_else(one_hot, |_| widen(&samples.actions)), shape);
    let advantages = graph.constant(&widen(&samples.advantages), [rows, 1]);
    let log_ratios =
        Distribution::new(outputs, log_std).log_likelihood(actions) - old.log_likelihood(actions);
    clipped((log_ratios.exp() + -1.0) * advantages, advantages, clip).sum()
}

/// Each figure is a stack of one number for each task.
pub(super) struct Policies<'a> {
    graph: &'a Graph,
    resident: &'a Resident,
    /// Each tensor of the network for all tasks, and then their particles if there are any.
    pub leaves: Vec<Var<'a>>,
    distribution: Distribution<'a>,
}

impl<'a> Policies<'a> {
    pub fn new(
        graph: &'a Graph,
        network: &Network,
        resident: &'a Resident,
        batches: &[TaskBatch],
        tangents: Option<&[TaskParams]>,
    ) -> Self {
        let tasks = batches.len();
        let size = network.particle_size();
        // Each task's numbers from `start` on, padded with zeros.
        let leaf =
            |start: usize, [rows, columns]: [usize; 2], values: &[&[f64]], tangents: Option<Vec<&[f64]>>| {
                let cut = |all: &[&[f64]]| {
                    let of_task = |own: &&[f64]| {
                        Vec::from_iter(own[start..].iter().copied().chain(repeat(0.0)).take(rows * columns))
                    };
                    all.iter().map(of_task).collect::<Vec<_>>().concat()
                };
                graph.stack(&cut(values), tangents.map(|all| cut(&all)).as_deref(), [tasks, rows, columns])
            };
        let of_tangents =
            |part: fn(&TaskParams) -> &[f64]| tangents.map(|all| all.iter().map(part).collect());
        let weights: Vec<_> = batches.iter().map(|batch| batch.weights).collect();
        let mut end = 0;
        let block = |shape: [usize; 2]| {
            end += shape[0] * shape[1];
            leaf(end - shape[0] * shape[1], shape, &weights, of_tangents(|point| &point.weights))
        };
        let blocks: Vec<_> = network.layout.shapes().into_iter().map(block).collect();
        let mut leaves = blocks.clone();

        let rows = graph.stored(&resident.observations);
        let mut x = if network.mlp.gate.is_some() { rows.columns(0..network.mlp.widths[0]) } else { rows };
        for layer in 0..network.layers() {
            let mut inputs = x;
            let mut bias = blocks[2 * layer + 1];
            if layer == MULTIPLICATIVE && !batches[0].particles.is_empty() {
                if network.has_weight_noise() {
                    let log_sigma = blocks[blocks.len() - 1];
                    let [rows, columns] = network.layer_shape(layer);
                    let noise: Vec<_> =
                        batches.iter().flat_map(|batch| batch.noise).map(|&draw| draw.into()).collect();
                    let noise =
                        graph.constant(&noise, [tasks, rows * columns]).restack([tasks, rows, columns]);
                    bias = bias + x.matmul(log_sigma.exp() * noise);
                }
                let particles: Vec<_> = batches.iter().map(|batch| batch.particles).collect();
                let particles =
                    leaf(0, [resident.episodes, size], &particles, of_tangents(|point| &point.particles));
                leaves.push(particles);
                let scaled = x.restack([tasks * resident.episodes, resident.steps, size])
                    * particles.restack([tasks * resident.episodes, 1, size]);
                inputs = scaled.restack([tasks, resident.episodes * resident.steps, size]);
            }
            if let (MULTIPLICATIVE, Some((block, columns))) = (layer, &network.mlp.gate) {
                inputs = x
                    * (rows.columns(columns.clone()).matmul(blocks[network.layout.tensor_index(*block)])
                        + 1.0);
            }
            x = inputs.matmul(blocks[2 * layer]) + bias;
            if layer + 1 < network.layers() {
                x = if network.mlp.activation == Activation::Relu { x.relu() } else { x.tanh() };
            }
        }
        let distribution = Distribution::new(
            x,
            (network.actions == ActionKind::Continuous).then(|| blocks[2 * network.layers()]),
        );
        Self { graph, resident, leaves, distribution }
    }

    fn old(&self) -> Distribution<'a> {
        Distribution::new(
            self.graph.stored(&self.resident.means),
            self.resident.log_std.as_ref().map(|log_std| self.graph.stored(log_std)),
        )
    }

    pub fn objective(&self, objective: Objective) -> Var<'a> {
        let actions = self.graph.stored(&self.resident.actions);
        let advantages = self.graph.stored(&self.resident.advantages);
        let log_likelihood = self.distribution.log_likelihood(actions);
        if objective == Objective::LogLikelihood {
            return (log_likelihood * advantages).sum();
        }
        // In the padding the ratio could overflow, and infinity times no weight is NaN.
        let is_real = self.graph.stored(&self.resident.mask);
        let gains =
            (((log_likelihood - self.old().log_likelihood(actions)) * is_real).exp() + -1.0) * advantages;
        let Objective::Clipped(clip) = objective else { return gains.sum() };
        clipped(gains, advantages, clip).sum()
    }

    pub fn divergence(&self) -> Var<'a> {
        (self.distribution.divergence(self.old()) * self.graph.stored(&self.resident.shares)).sum()
    }

    /// See [`Distribution::fisher_form`].
    pub fn fisher_form(&self) -> Var<'a> {
        (self.distribution.fisher_form() * self.graph.stored(&self.resident.shares)).sum()
    }
}
