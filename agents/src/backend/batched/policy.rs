//! The policies of several tasks on a graph, each layer as one batched product.

use std::iter::repeat;

use quickpaw_nn::{Graph, Multiplier, Var};

use super::resident::Resident;
use crate::backend::{Objective, TaskBatch};
use crate::policy::{Distribution, MULTIPLICATIVE, Network, TaskParams, gains};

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
        let mut leaves: Vec<_> = network.layout.shapes().into_iter().map(block).collect();
        let params = graph.bind_leaves(&network.layout, &leaves);
        let multiplier = (!batches[0].particles.is_empty()).then(|| {
            let particles: Vec<_> = batches.iter().map(|batch| batch.particles).collect();
            let particles =
                leaf(0, [resident.episodes, size], &particles, of_tangents(|point| &point.particles));
            leaves.push(particles);
            let each_step = graph.input(&vec![1.0; resident.steps], 1);
            let particles = particles.restack([tasks * resident.episodes, 1, size]) * each_step;
            let weight_noise = network.log_sigma.map(|block| {
                let [rows, columns] = network.layer_shape(MULTIPLICATIVE);
                let noise: Vec<_> = batches.iter().flat_map(|batch| batch.noise).copied().collect();
                params.weights(block).exp() * graph.input(&noise, columns).restack([tasks, rows, columns])
            });
            Multiplier {
                particles: particles.restack([tasks, resident.episodes * resident.steps, size]),
                weight_noise,
            }
        });
        let outputs = network.mlp.define_with(params, graph.stored(&resident.observations), multiplier);
        let distribution = network.distribution(params, outputs);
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
        let clip = if let Objective::Clipped(clip) = objective { Some(clip) } else { None };
        gains(log_likelihood - self.old().log_likelihood(actions), advantages, clip).sum()
    }

    pub fn divergence(&self) -> Var<'a> {
        (self.distribution.divergence(self.old()) * self.graph.stored(&self.resident.shares)).sum()
    }

    /// See [`Distribution::fisher_form`].
    pub fn fisher_form(&self) -> Var<'a> {
        (self.distribution.fisher_form() * self.graph.stored(&self.resident.shares)).sum()
    }
}
