//! The fast backend: hand-derived passes in `f32` over tiles that stay in cache, with no tape.
//! [`crate::batched`] is its oracle.

mod activation;
mod coupling;
mod flow;
mod head;
mod inference;
mod layer;
mod matrix;
mod memo;
mod prefetch;
mod product;
mod sigmoidal;
mod simd;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;

use std::sync::{Arc, Mutex};

use quickpaw_bayes::Niaf;

pub(crate) use self::coupling::{Couplings, Encoder};
pub(crate) use self::flow::Linearised;
use self::head::{Head, head};
pub(crate) use self::inference::Inference;
use self::memo::Pool;
pub(crate) use self::memo::{MEMO_BUDGET, Memo};
pub(crate) use self::product::flops_on_this_thread;
pub use self::simd::instruction_set;
use self::sweep::{Passes, Sweep};
use crate::backend::{Backend, Change, Job, Objective, Point, Sampler};
use crate::network::Network;
use crate::workers::lock;

pub(crate) struct Fused {
    network: Network,
    /// Buffers that no job is using. There are never more than threads.
    idle: Mutex<Vec<Sweep>>,
    pool: Arc<Mutex<Pool>>,
}

impl Fused {
    pub fn new(network: Network) -> Self {
        Self { network, idle: Mutex::default(), pool: Arc::default() }
    }

    fn sweep<'a>(&self, job: Job<'a>, passes: Passes) -> (Point, Box<dyn Head + 'a>) {
        let mut head = head(&self.network, job, passes.tangent().map(|tangent| &tangent.weights[..]));
        let idle = lock(&self.idle).pop();
        let mut sweep = idle.unwrap_or_else(|| Sweep::new(&self.network));
        let point = sweep.run(job, passes, &mut *head);
        lock(&self.idle).push(sweep);
        (point, head)
    }

    fn differentiate(&self, job: Job, passes: Passes) -> Point {
        let (mut point, head) = self.sweep(job, passes);
        point.weights[self.network.log_std()].copy_from_slice(&head.log_std_gradient());
        point
    }

    pub fn change(&self, job: Job) -> Change {
        self.sweep(job, Passes::None).1.change()
    }

    pub fn gradient(&self, job: Job, objective: Objective) -> Point {
        self.differentiate(job, Passes::Backward(objective))
    }

    pub fn hessian_product(&self, job: Job, objective: Objective, tangent: &Point) -> Point {
        self.differentiate(job, Passes::Hessian(objective, tangent))
    }

    pub fn fisher_product(&self, job: Job, tangent: &Point) -> Point {
        self.differentiate(job, Passes::Fisher(tangent))
    }
}

impl Backend for Fused {
    /// A task's tiles then stay in cache from one pass to the next.
    fn tasks_at_once(&self) -> usize {
        1
    }

    fn changes(&self, jobs: &[Job]) -> Vec<Change> {
        jobs.iter().map(|&job| self.change(job)).collect()
    }

    fn gradients(&self, jobs: &[Job], objective: Objective) -> Vec<Point> {
        jobs.iter().map(|&job| self.gradient(job, objective)).collect()
    }

    fn hessian_products(&self, jobs: &[Job], objective: Objective, tangents: &[Point]) -> Vec<Point> {
        jobs.iter()
            .zip(tangents)
            .map(|(&job, tangent)| self.hessian_product(job, objective, tangent))
            .collect()
    }

    fn fisher_products(&self, jobs: &[Job], tangents: &[Point]) -> Vec<Point> {
        jobs.iter().zip(tangents).map(|(&job, tangent)| self.fisher_product(job, tangent)).collect()
    }

    fn memo(&self) -> Option<Memo> {
        Some(Memo::new(&self.pool))
    }

    fn sampler(&self, flow: Niaf, parameters: &[f64]) -> Box<dyn Sampler> {
        Box::new(flow::FusedSampler::new(flow, parameters))
    }
}
