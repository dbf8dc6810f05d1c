//! Keeps what all products of one conjugate-gradient solve have in common, as far as a budget
//! allows. The rest is computed again each time, to the same bits.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::tile::Trace;
use crate::policy::Network;
use crate::workers::lock;

/// The most bytes that one agent keeps.
pub(crate) const CACHE_BUDGET: usize = 160_000_000;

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
            pool.idle.entry(trace.kind()).or_default().push(trace);
        }
    }
}
