//! One batch from start to end: unpacks its parameters, walks its rows by tiles, and gathers gradients.
//!
//! With particles each episode has a plain network of its own, `W = z ∘ μ + N`, so the passes over
//! tiles know nothing of the multiplicative layer.

use std::ops::Range;

use quickpaw_nn::{Matrix, View, prefetch};

use super::head::Head;
use super::layer::{Factors, Layer};
use super::tile::{Tile, Trace};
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

    fn is_hessian(self) -> bool {
        matches!(self, Self::Hessian(..))
    }
}

/// A network's parameters, or a tangent of them.
struct Unpacked {
    layers: Vec<Layer>,
    factors: Factors,
}

impl Unpacked {
    fn zeros(network: &Network) -> Self {
        let layers = (0..network.layers()).map(|layer| Layer::zeros(network.layer_shape(layer))).collect();
        Self { layers, factors: Factors::zeros(network.layer_shape(MULTIPLICATIVE)) }
    }

    fn load(&mut self, network: &Network, weights: &[f64], backward: bool) {
        for (index, layer) in self.layers.iter_mut().enumerate() {
            layer.weights.load(&weights[network.layer(index)]);
            if backward && index > 0 {
                layer.update_transposed();
            }
        }
    }
}

/// Every buffer that a batch needs, kept from one batch to the next.
pub(super) struct Workspace {
    network: Network,
    tile: Tile,
    /// Tiles of the current batch so far.
    walked: usize,
    values: Unpacked,
    tangents: Unpacked,
    /// Each layer's gradient. With particles, the multiplicative layer's is the current episode's.
    sums: Vec<Matrix>,
    /// The current episode's plain gradient of that layer, in a Hessian product.
    first_order: Matrix,
    /// The gradients of `μ` with the biases, and of `ln σ`.
    totals: [Matrix; 2],
}

impl Workspace {
    pub fn new(network: &Network) -> Self {
        let values = Unpacked::zeros(network);
        let sums: Vec<_> = values.layers.iter().map(|layer| layer.weights.clone()).collect();
        let like = || sums[MULTIPLICATIVE].clone();
        let first_order = like();
        let totals = [like(), like()];
        Self {
            network: network.clone(),
            tile: Tile::new(network),
            walked: 0,
            values,
            tangents: Unpacked::zeros(network),
            sums,
            first_order,
            totals,
        }
    }

    /// The log-std's gradient stays with `head`.
    pub fn run(&mut self, batch: TaskBatch, passes: Passes, head: &mut dyn Head) -> TaskParams {
        self.begin(batch, passes);
        let mut particles = vec![0.0; batch.particles.len()];
        if particles.is_empty() {
            self.walk(batch, passes, 0..batch.samples.rows(), head);
        }
        let size = self.network.particle_size();
        for (episode, gradient) in particles.chunks_exact_mut(size).enumerate() {
            self.begin_episode(batch, passes, episode * size..(episode + 1) * size);
            self.walk(batch, passes, batch.samples.episodes[episode].clone(), head);
            self.end_episode(passes, gradient);
        }
        if matches!(passes, Passes::None) {
            return TaskParams::default();
        }
        let mut weights = vec![0.0; batch.weights.len()];
        for (index, sum) in self.sums.iter().enumerate() {
            let is_composed = index == MULTIPLICATIVE && !particles.is_empty();
            if is_composed { &self.totals[0] } else { sum }.store(&mut weights[self.network.layer(index)]);
        }
        self.totals[1].store(&mut weights[self.network.log_sigma()]);
        TaskParams { weights, particles }
    }

    fn begin(&mut self, batch: TaskBatch, passes: Passes) {
        let Self { network, values, tangents, .. } = self;
        let backward = !matches!(passes, Passes::None);
        let is_hessian = passes.is_hessian();
        values.load(network, batch.weights, backward);
        if !batch.particles.is_empty() {
            values.factors.load(&values.layers[MULTIPLICATIVE]);
        }
        if !batch.noise.is_empty() {
            load_weight_noise(
                &mut values.factors.noise.weights,
                &batch.weights[network.log_sigma()],
                batch.noise,
            );
            values.factors.noise.update_transposed();
        }
        if let Some(tangent) = passes.tangent() {
            tangents.load(network, &tangent.weights, is_hessian);
            if !batch.particles.is_empty() {
                tangents.factors.load(&tangents.layers[MULTIPLICATIVE]);
            }
            if !batch.noise.is_empty() {
                tangents.factors.load_noise_tangent(&tangent.weights[network.log_sigma()], &values.factors);
            }
            if !batch.noise.is_empty() && is_hessian {
                tangents.factors.noise.update_transposed();
            }
        }
        self.walked = 0;
        self.sums.iter_mut().chain(&mut self.totals).for_each(Matrix::clear);
    }

    fn begin_episode(&mut self, batch: TaskBatch, passes: Passes, particle: Range<usize>) {
        let Unpacked { layers, factors } = &mut self.values;
        factors.particle.load(&batch.particles[particle.clone()]);
        layers[MULTIPLICATIVE].compose(
            &factors.noise,
            [(&factors.particle, &factors.means)],
            !matches!(passes, Passes::None),
        );
        if let Some(tangent) = passes.tangent() {
            let Unpacked { layers, factors: moved } = &mut self.tangents;
            moved.particle.load(&tangent.particles[particle]);
            let terms = [(&moved.particle, &factors.means), (&factors.particle, &moved.means)];
            layers[MULTIPLICATIVE].compose(&moved.noise, terms, passes.is_hessian());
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
                    std::mem::swap(trace, &mut self.tile.trace);
                    self.pass(batch, passes, rows, head, !is_new);
                    std::mem::swap(trace, &mut self.tile.trace);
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
        let tile = &mut self.tile;
        let layers = &self.values.layers;
        let tangents = &self.tangents.layers;
        let size = self.network.input_size();
        let count = rows.len();
        let observations = View::dense(&batch.samples.inputs[rows.start * size..rows.end * size], size);
        let last = tile.last();
        if !is_traced {
            tile.forward(observations, layers);
        }
        match passes {
            Passes::None => {
                tile.conclude(count, layers);
                head.measure(&tile.means, rows);
            }
            Passes::Backward(objective) => {
                tile.conclude(count, layers);
                head.score(objective, &tile.means, &mut tile.pulled[last], rows);
                tile.pull_back(observations, layers, None, &mut self.sums);
            }
            Passes::Fisher(_) => {
                if self.network.actions == ActionKind::Discrete {
                    tile.conclude(count, layers);
                }
                tile.push_forward(observations, layers, tangents);
                head.apply_fisher(&tile.means, &tile.tangents[last], &mut tile.pulled[last], count);
                tile.pull_back(observations, layers, None, &mut self.sums);
            }
            Passes::Hessian(objective, _) => {
                if !is_traced {
                    tile.conclude(count, layers);
                    head.trace(objective, tile, rows.clone());
                    tile.curve(count, layers);
                }
                tile.push_forward(observations, layers, tangents);
                head.score_tangent(objective, tile, rows);
                tile.pull_back(observations, layers, Some(tangents), &mut self.sums);
                if !batch.particles.is_empty() {
                    tile.add_multiplicative_gradient(count, &mut self.first_order);
                }
            }
        }
    }

    fn end_episode(&mut self, passes: Passes, particle: &mut [f64]) {
        if matches!(passes, Passes::None) {
            return;
        }
        let sum = &mut self.sums[MULTIPLICATIVE];
        let biases = particle.len();
        self.values.factors.distribute(sum, self.totals.each_mut(), particle);
        self.totals[0].row_mut(biases).iter_mut().zip(sum.row(biases)).for_each(|(total, sum)| *total += sum);
        sum.clear();
        if passes.is_hessian() {
            self.tangents.factors.distribute(&self.first_order, self.totals.each_mut(), particle);
            self.first_order.clear();
        }
    }
}
