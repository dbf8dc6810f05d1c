//! One job from start to end: unpacks its parameters, walks its rows by tiles, and gathers gradients.
//!
//! With particles each episode has a plain network of its own, `W = z ∘ μ + N`, so the passes over
//! tiles know nothing of the multiplicative layer.

use std::ops::Range;

use super::layer::{Factors, Layer};
use super::matrix::{Matrix, View};
use super::tile::Tile;
use crate::backend::{Job, Point};
use crate::network::{MULTIPLICATIVE, Network};

/// The passes that follow the forward one.
#[derive(Clone, Copy)]
pub(super) enum Passes<'a> {
    None,
    Backward,
    /// Along a tangent, then backward.
    Fisher(&'a Point),
    /// Along a tangent, then backward with the tangent of that.
    Hessian(&'a Point),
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

/// Every buffer that a job needs, kept from one job to the next.
pub(super) struct Sweep {
    network: Network,
    tile: Tile,
    values: Unpacked,
    tangents: Unpacked,
    /// Each layer's gradient. With particles, the multiplicative layer's is the current episode's.
    sums: Vec<Matrix>,
    /// The current episode's plain gradient of that layer, in a Hessian product.
    first_order: Matrix,
    /// The gradients of `μ` with the biases, and of `ln σ`.
    totals: [Matrix; 2],
}

impl Sweep {
    pub fn new(network: &Network) -> Self {
        let values = Unpacked::zeros(network);
        let sums: Vec<_> = values.layers.iter().map(|layer| layer.weights.clone()).collect();
        let like = || sums[MULTIPLICATIVE].clone();
        let (first_order, totals) = (like(), [like(), like()]);
        Self {
            network: network.clone(),
            tile: Tile::new(network),
            values,
            tangents: Unpacked::zeros(network),
            sums,
            first_order,
            totals,
        }
    }

    /// Runs the passes. Between the forward and the backward ones, `head` gets the tile and its
    /// rows, and writes the last layer's gradients. The log-std's gradient is left at zero.
    pub fn run(&mut self, job: Job, passes: Passes, mut head: impl FnMut(&mut Tile, Range<usize>)) -> Point {
        self.begin(job, passes);
        let mut particles = vec![0.0; job.particles.len()];
        if particles.is_empty() {
            self.walk(job, passes, 0..job.samples.rows(), &mut head);
        }
        let size = self.network.particle_size();
        for (episode, gradient) in particles.chunks_exact_mut(size).enumerate() {
            self.begin_episode(job, passes, episode * size..(episode + 1) * size);
            self.walk(job, passes, job.samples.episodes[episode].clone(), &mut head);
            self.end_episode(passes, gradient);
        }
        if matches!(passes, Passes::None) {
            return Point::default();
        }
        let mut weights = vec![0.0; job.weights.len()];
        for (index, sum) in self.sums.iter().enumerate() {
            let is_composed = index == MULTIPLICATIVE && !particles.is_empty();
            if is_composed { &self.totals[0] } else { sum }.store(&mut weights[self.network.layer(index)]);
        }
        self.totals[1].store(&mut weights[self.network.log_sigma()]);
        Point { weights, particles }
    }

    fn begin(&mut self, job: Job, passes: Passes) {
        let Self { network, values, tangents, .. } = self;
        let (backward, is_hessian) = (!matches!(passes, Passes::None), matches!(passes, Passes::Hessian(_)));
        values.load(network, job.weights, backward);
        if !job.particles.is_empty() {
            values.factors.load(&values.layers[MULTIPLICATIVE]);
        }
        if !job.noise.is_empty() {
            values.factors.load_noise(&job.weights[network.log_sigma()], job.noise);
            values.factors.noise.update_transposed();
        }
        if let Passes::Fisher(tangent) | Passes::Hessian(tangent) = passes {
            tangents.load(network, &tangent.weights, is_hessian);
            if !job.particles.is_empty() {
                tangents.factors.load(&tangents.layers[MULTIPLICATIVE]);
            }
            if !job.noise.is_empty() {
                tangents.factors.load_noise_tangent(&tangent.weights[network.log_sigma()], &values.factors);
            }
            if !job.noise.is_empty() && is_hessian {
                tangents.factors.noise.update_transposed();
            }
        }
        self.sums.iter_mut().chain(&mut self.totals).for_each(Matrix::clear);
    }

    fn begin_episode(&mut self, job: Job, passes: Passes, particle: Range<usize>) {
        let Unpacked { layers, factors } = &mut self.values;
        factors.particle.load(&job.particles[particle.clone()]);
        layers[MULTIPLICATIVE].compose(
            &factors.noise,
            [(&factors.particle, &factors.means)],
            !matches!(passes, Passes::None),
        );
        if let Passes::Fisher(tangent) | Passes::Hessian(tangent) = passes {
            let Unpacked { layers, factors: moved } = &mut self.tangents;
            moved.particle.load(&tangent.particles[particle]);
            let terms = [(&moved.particle, &factors.means), (&factors.particle, &moved.means)];
            layers[MULTIPLICATIVE].compose(&moved.noise, terms, matches!(passes, Passes::Hessian(_)));
        }
    }

    fn walk(
        &mut self,
        job: Job,
        passes: Passes,
        rows: Range<usize>,
        head: &mut impl FnMut(&mut Tile, Range<usize>),
    ) {
        let (tile, layers, tangents) = (&mut self.tile, &self.values.layers, &self.tangents.layers);
        let size = self.network.observation_size();
        for first in rows.clone().step_by(Tile::ROWS) {
            let rows = first..rows.end.min(first + Tile::ROWS);
            let observations =
                View::dense(&job.samples.observations[rows.start * size..rows.end * size], size);
            // A Gaussian's Fisher information does not depend on its mean.
            tile.forward(
                observations,
                &layers[..layers.len() - usize::from(matches!(passes, Passes::Fisher(_)))],
            );
            if let Passes::Fisher(_) | Passes::Hessian(_) = passes {
                tile.push_forward(observations, layers, tangents);
            }
            head(tile, rows.clone());
            match passes {
                Passes::None => {}
                Passes::Backward | Passes::Fisher(_) => tile.pull_back(observations, layers, &mut self.sums),
                Passes::Hessian(_) => {
                    tile.pull_back_tangent(observations, layers, tangents, &mut self.sums);
                    if !job.particles.is_empty() {
                        tile.add_multiplicative_gradient(rows.len(), &mut self.first_order);
                    }
                }
            }
        }
    }

    fn end_episode(&mut self, passes: Passes, particle: &mut [f64]) {
        if matches!(passes, Passes::None) {
            return;
        }
        let (sum, biases) = (&mut self.sums[MULTIPLICATIVE], particle.len());
        self.values.factors.distribute(sum, self.totals.each_mut(), particle);
        self.totals[0].row_mut(biases).iter_mut().zip(sum.row(biases)).for_each(|(total, sum)| *total += sum);
        sum.clear();
        if let Passes::Hessian(_) = passes {
            self.tangents.factors.distribute(&self.first_order, self.totals.each_mut(), particle);
            self.first_order.clear();
        }
    }
}
