//! Keeps what all products of one conjugate-gradient solve have in common, as far as a budget
//! allows. The rest is computed again each time, to the same bits.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use quickpaw_nn::{Activations, Matrix, MlpTrace};

use crate::policy::Network;
use crate::workers::lock;

/// The most bytes that one agent keeps.
pub(crate) const CACHE_BUDGET: usize = 160_000_000;

/// Rows that stay in cache between their passes.
pub(super) struct Tile {
    pub mlp: MlpTrace,
    /// The factor of each row's `∇ ln π` in the gradient.
    pub weights: Vec<f32>,
}

impl Tile {
    /// A multiple of every block height of the products.
    pub const ROWS: usize = 120;

    pub fn new(network: &Network) -> Self {
        let mut tile = Self { mlp: network.mlp.trace(Self::ROWS), weights: vec![] };
        tile.swap(&mut Trace::new(network, Self::ROWS, true));
        tile
    }

    /// The index of the last layer.
    pub fn last(&self) -> usize {
        self.mlp.pulled.len() - 1
    }

    pub fn swap(&mut self, trace: &mut Trace) {
        std::mem::swap(&mut self.mlp.activations, &mut trace.activations);
        std::mem::swap(&mut self.weights, &mut trace.weights);
    }
}

/// The parts of a [`Tile`] that no tangent changes.
pub(super) struct Trace {
    activations: Activations,
    weights: Vec<f32>,
}

impl Trace {
    fn new(network: &Network, rows: usize, is_curved: bool) -> Self {
        Self {
            activations: network.mlp.activations(rows, is_curved),
            weights: vec![0.0; if is_curved { rows } else { 0 }],
        }
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        let Activations { hidden, gradients, curves, normed } = &self.activations;
        hidden
            .iter()
            .chain(gradients)
            .chain(curves)
            .chain(normed.iter().flat_map(|own| [&own.values, &own.slopes]))
    }
}

/// Traces that no cache is using. Fresh memory would cost a page fault for every few rows.
#[derive(Default)]
pub(super) struct Pool {
    idle: BTreeMap<(usize, bool), Vec<Trace>>,
    bytes: usize,
}

/// The traces of one batch's tiles. It must not meet other weights, samples or objectives.
pub(crate) struct ActivationCache {
    pub(super) traces: Mutex<Vec<Option<Trace>>>,
    pool: Arc<Mutex<Pool>>,
}

impl ActivationCache {
    pub(super) fn new(pool: &Arc<Mutex<Pool>>) -> Self {
        Self { traces: Mutex::default(), pool: pool.clone() }
    }

    /// Room for a tile, unless the budget is spent.
    pub(super) fn lease(&self, network: &Network, rows: usize, is_curved: bool) -> Option<Trace> {
        let mut pool = lock(&self.pool);
        let rows = rows.next_multiple_of(4);
        if let Some(trace) = pool.idle.get_mut(&(rows, is_curved)).and_then(Vec::pop) {
            return Some(trace);
        }
        let trace = (pool.bytes < CACHE_BUDGET).then(|| Trace::new(network, rows, is_curved))?;
        pool.bytes += trace.matrices().map(|matrix| matrix.addresses().len()).sum::<usize>();
        Some(trace)
    }
}

impl Drop for ActivationCache {
    fn drop(&mut self) {
        let mut pool = lock(&self.pool);
        for trace in lock(&self.traces).drain(..).flatten() {
            pool.idle
                .entry((trace.activations.hidden[0].rows, !trace.weights.is_empty()))
                .or_default()
                .push(trace);
        }
    }
}
