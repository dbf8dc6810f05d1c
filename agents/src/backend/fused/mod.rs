//! The fast backend: hand-derived passes in `f32` over tiles that stay in cache, with no tape.
//! [`super::batched`] is its oracle.

mod cache;
mod head;
mod layer;
mod workspace;

use std::sync::{Arc, Mutex};

use self::cache::Pool;
pub(crate) use self::cache::{ActivationCache, CACHE_BUDGET};
use self::head::{Head, head};
use self::workspace::{Passes, Workspace};
use super::{Backend, Objective, Surrogate, TaskBatch};
use crate::policy::{Network, TaskParams};
use crate::workers::lock;

pub(crate) struct Fused {
    network: Network,
    /// Buffers that no batch is using. There are never more than threads.
    idle: Mutex<Vec<Workspace>>,
    pool: Arc<Mutex<Pool>>,
}

impl Fused {
    pub fn new(network: Network) -> Self {
        Self { network, idle: Mutex::default(), pool: Arc::default() }
    }

    fn run<'a>(&self, batch: TaskBatch<'a>, passes: Passes) -> (TaskParams, Box<dyn Head + 'a>) {
        let tangent =
            passes.tangent().map(|tangent| &tangent.weights[self.network.range(self.network.log_std)]);
        let mut head = head(
            &self.network,
            &batch.weights[self.network.range(self.network.log_std)],
            batch.samples,
            tangent,
        );
        let idle = lock(&self.idle).pop();
        let mut workspace = idle.unwrap_or_else(|| Workspace::new(&self.network));
        let gradient = workspace.run(batch, passes, &mut *head);
        lock(&self.idle).push(workspace);
        (gradient, head)
    }

    fn differentiate(&self, batch: TaskBatch, passes: Passes) -> TaskParams {
        let (mut gradient, head) = self.run(batch, passes);
        gradient.weights[self.network.range(self.network.log_std)].copy_from_slice(&head.log_std_gradient());
        gradient
    }

    pub fn surrogate(&self, batch: TaskBatch) -> Surrogate {
        self.run(batch, Passes::None).1.surrogate()
    }

    pub fn gradient(&self, batch: TaskBatch, objective: Objective) -> TaskParams {
        self.differentiate(batch, Passes::Backward(objective))
    }

    pub fn hessian_product(
        &self,
        batch: TaskBatch,
        objective: Objective,
        tangent: &TaskParams,
    ) -> TaskParams {
        self.differentiate(batch, Passes::Hessian(objective, tangent))
    }

    pub fn fisher_product(&self, batch: TaskBatch, tangent: &TaskParams) -> TaskParams {
        self.differentiate(batch, Passes::Fisher(tangent))
    }
}

impl Backend for Fused {
    /// A task's tiles then stay in cache from one pass to the next.
    fn tasks_at_once(&self) -> usize {
        1
    }

    fn surrogates(&self, batches: &[TaskBatch]) -> Vec<Surrogate> {
        batches.iter().map(|&batch| self.surrogate(batch)).collect()
    }

    fn gradients(&self, batches: &[TaskBatch], objective: Objective) -> Vec<TaskParams> {
        batches.iter().map(|&batch| self.gradient(batch, objective)).collect()
    }

    fn hessian_products(
        &self,
        batches: &[TaskBatch],
        objective: Objective,
        tangents: &[TaskParams],
    ) -> Vec<TaskParams> {
        batches
            .iter()
            .zip(tangents)
            .map(|(&batch, tangent)| self.hessian_product(batch, objective, tangent))
            .collect()
    }

    fn fisher_products(&self, batches: &[TaskBatch], tangents: &[TaskParams]) -> Vec<TaskParams> {
        batches.iter().zip(tangents).map(|(&batch, tangent)| self.fisher_product(batch, tangent)).collect()
    }

    fn cache(&self) -> Option<ActivationCache> {
        Some(ActivationCache::new(&self.pool))
    }
}
