//! One batch from start to end: unpacks its parameters, walks its rows by tiles, and gathers gradients.
//!
//! With particles each episode has a plain network of its own, `W = z ∘ μ + N`, so the passes over
//! tiles know nothing of the multiplicative layer.

use std::ops::Range;

use quickpaw_nn::{Activations, Block, Matrix, Params, Start, View, prefetch};

use super::cache::{Tile, Trace};
use super::head::Head;
use super::layer::Factors;
use crate::backend::{Objective, TaskBatch};
use crate::policy::{ActionKind, MULTIPLICATIVE, Network, TaskParams, load_weight_noise};
use crate::workers::lock;

/// The passes that follow the forward one.
#[derive(Clone, Copy)]
pub(super) enum Passes<'a> {
    None,
    Backward(Objective),
    /// Along a tangent, then backward.
    Fisher(&'a TaskParams),
    /// Along a tangent, then backward with the tangent of that.
    Hessian(Objective, &'a TaskParams),
}

impl<'a> Passes<'a> {
    pub fn tangent(self) -> Option<&'a TaskParams> {
        match self {
            Self::Fisher(tangent) | Self::Hessian(_, tangent) => Some(tangent),
            Self::None | Self::Backward(_) => None,
        }
    }

    fn is_backward(self) -> bool {
        !matches!(self, Self::None)
    }

    fn is_hessian(self) -> bool {
        matches!(self, Self::Hessian(..))
    }
}

/// A network's parameters, or a tangent of them.
struct Unpacked {
    params: Params,
    factors: Factors,
}

/// Every buffer that a batch needs, kept from one batch to the next.
pub(super) struct Workspace {
    network: Network,
    /// The block of the multiplicative layer.
    block: Block,
    tile: Tile,
    /// Tiles of the current batch so far.
    walked: usize,
    values: Unpacked,
    tangents: Unpacked,
    /// With particles, the multiplicative layer's is the current episode's.
    gradient: Params,
    /// The current episode's plain gradient of that layer, in a Hessian product.
    first_order: Matrix,
    /// The gradient of `μ` with the biases, and that of `ln σ`.
    grad_means: Matrix,
    grad_log_sigma: Matrix,
}

impl Workspace {
    pub fn new(network: &Network) -> Self {
        let shape @ [inputs, outputs] = network.layer_shape(MULTIPLICATIVE);
        let unpacked = || Unpacked { params: Params::zeros(&network.layout), factors: Factors::zeros(shape) };
        Self {
            network: network.clone(),
            block: network.mlp.layers[MULTIPLICATIVE],
            tile: Tile::new(network),
            walked: 0,
            values: unpacked(),
            tangents: unpacked(),
            gradient: Params::zeros(&network.layout),
            first_order: Matrix::zeros(inputs + 1, outputs),
            grad_means: Matrix::zeros(inputs + 1, outputs),
            grad_log_sigma: Matrix::zeros(inputs, outputs),
        }
    }

    /// The log-std's gradient stays with `head`.
    pub fn run(&mut self, batch: TaskBatch, passes: Passes, head: &mut dyn Head) -> TaskParams {
        self.values.params.load(batch.weights);
        passes.tangent().iter().for_each(|tangent| self.tangents.params.load(&tangent.weights));
        self.gradient.clear();
        self.walked = 0;
        let mut particles = vec![0.0; batch.particles.len()];
        if particles.is_empty() {
            self.walk(batch, passes, 0..batch.samples.rows(), head);
        } else {
            self.load_factors(batch, passes);
            let size = self.network.particle_size();
            for (episode, gradient) in particles.chunks_exact_mut(size).enumerate() {
                self.begin_episode(batch, passes, episode * size..(episode + 1) * size);
                self.walk(batch, passes, batch.samples.episodes[episode].clone(), head);
                self.end_episode(passes, gradient);
            }
            std::mem::swap(&mut self.gradient[self.block], &mut self.grad_means);
            if let Some(block) = self.network.log_sigma {
                std::mem::swap(&mut self.gradient[block], &mut self.grad_log_sigma);
            }
        }
        if passes.is_backward() {
            TaskParams { weights: self.gradient.to_vec(), particles }
        } else {
            TaskParams::default()
        }
    }

    fn load_factors(&mut self, batch: TaskBatch, passes: Passes) {
        let Self { network, values, tangents, .. } = self;
        let log_sigma = network.range(network.log_sigma);
        values.factors.load(&values.params, self.block, passes.is_backward());
        if !batch.noise.is_empty() {
            load_weight_noise(
                &mut values.factors.noise.weights,
                &batch.weights[log_sigma.clone()],
                batch.noise,
            );
            values.factors.noise.update_transposed();
        }
        if let Some(tangent) = passes.tangent() {
            tangents.factors.load(&tangents.params, self.block, passes.is_hessian());
            if !batch.noise.is_empty() {
                tangents.factors.load_noise_tangent(&tangent.weights[log_sigma], &values.factors);
            }
            if !batch.noise.is_empty() && passes.is_hessian() {
                tangents.factors.noise.update_transposed();
            }
        }
        self.grad_means.clear();
        self.grad_log_sigma.clear();
    }

    fn begin_episode(&mut self, batch: TaskBatch, passes: Passes, particle: Range<usize>) {
        let Unpacked { params, factors } = &mut self.values;
        factors.particle.load(&batch.particles[particle.clone()]);
        factors.noise.compose(
            [(&factors.particle, &factors.means)],
            params,
            self.block,
            passes.is_backward(),
        );
        if let Some(tangent) = passes.tangent() {
            let Unpacked { params, factors: moved } = &mut self.tangents;
            moved.particle.load(&tangent.particles[particle]);
            let terms = [(&moved.particle, &factors.means), (&factors.particle, &moved.means)];
            moved.noise.compose(terms, params, self.block, passes.is_hessian());
        }
    }

    /// Gives each tile the trace that the batch's cache has for it, or can make room for.
    fn walk(&mut self, batch: TaskBatch, passes: Passes, rows: Range<usize>, head: &mut dyn Head) {
        for first in rows.clone().step_by(Tile::ROWS) {
            let rows = first..rows.end.min(first + Tile::ROWS);
            let Some(cache) = batch.cache else {
                self.pass(batch, passes, rows, head, false);
                continue;
            };
            let mut traces = lock(&cache.traces);
            let is_new = traces.len() == self.walked;
            if is_new {
                traces.push(cache.lease(&self.network, rows.len(), passes.is_hessian()));
            }
            prefetch::queue(traces.get(self.walked + 1).into_iter().flatten().flat_map(Trace::matrices));
            match &mut traces[self.walked] {
                None => self.pass(batch, passes, rows, head, false),
                Some(trace) => {
                    self.tile.swap(trace);
                    self.pass(batch, passes, rows, head, !is_new);
                    self.tile.swap(trace);
                }
            }
            self.walked += 1;
        }
    }

    fn pass(
        &mut self,
        batch: TaskBatch,
        passes: Passes,
        rows: Range<usize>,
        head: &mut dyn Head,
        is_traced: bool,
    ) {
        let Self { network, tile, gradient, .. } = self;
        let mlp = &network.mlp;
        let params = &self.values.params;
        let tangent = &self.tangents.params;
        let inputs = View::dense(&batch.samples.inputs, network.input_size()).rows(rows.clone());
        let count = rows.len();
        let last = tile.last();
        let trace = &mut tile.mlp;
        mlp.run_hidden(params, inputs, trace, is_traced);
        match passes {
            Passes::None => {
                mlp.run_last(params, inputs, trace);
                head.measure(&trace.outputs, rows);
            }
            Passes::Backward(objective) => {
                mlp.run_last(params, inputs, trace);
                head.score(objective, &trace.outputs, &mut trace.pulled[last], rows);
                mlp.pull_back(params, None, inputs, trace, Some(gradient));
            }
            Passes::Fisher(_) => {
                if network.actions == ActionKind::Discrete {
                    mlp.run_last(params, inputs, trace);
                }
                mlp.push_forward(params, tangent, inputs, trace);
                head.apply_fisher(&trace.outputs, &trace.tangents[last], &mut trace.pulled[last], count);
                mlp.pull_back(params, None, inputs, trace, Some(gradient));
            }
            Passes::Hessian(objective, _) => {
                if !is_traced {
                    mlp.run_last(params, inputs, trace);
                    head.trace(objective, tile, rows.clone());
                    mlp.curve(params, count, &mut tile.mlp.activations);
                }
                mlp.push_forward(params, tangent, inputs, &mut tile.mlp);
                head.score_tangent(objective, tile, rows);
                mlp.pull_back(params, Some(tangent), inputs, &mut tile.mlp, Some(gradient));
                if !batch.particles.is_empty() {
                    let Activations { hidden, gradients, .. } = &tile.mlp.activations;
                    let inputs = hidden[MULTIPLICATIVE - 1].view(count).transposed();
                    self.first_order.multiply(Start::Keep, &[(inputs, &gradients[MULTIPLICATIVE])]);
                }
            }
        }
    }

    fn end_episode(&mut self, passes: Passes, particle: &mut [f64]) {
        if !passes.is_backward() {
            return;
        }
        let Self { grad_means, grad_log_sigma, .. } = self;
        let sum = &mut self.gradient[self.block];
        let biases = particle.len();
        self.values.factors.distribute(sum, grad_means, grad_log_sigma, particle);
        grad_means.row_mut(biases).iter_mut().zip(sum.row(biases)).for_each(|(total, sum)| *total += sum);
        sum.clear();
        if passes.is_hessian() {
            self.tangents.factors.distribute(&self.first_order, grad_means, grad_log_sigma, particle);
            self.first_order.clear();
        }
    }
}
