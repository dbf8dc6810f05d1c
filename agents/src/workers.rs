//! Spreads numbered jobs over threads, and takes their results in order, so that the number of
//! threads never changes a sum.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use quickpaw_bayes::Device;

use crate::fused::flops_on_this_thread;

/// A part of an iteration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// Acting and simulating.
    Rollout,
    /// Advantages, and the step from the prior to the adapted policies.
    Adaptation,
    /// The meta-gradient.
    Gradient,
    /// The conjugate-gradient solve.
    Fisher,
    /// Trying steps.
    LineSearch,
    /// Training BRUNO's model.
    Model,
}

impl Phase {
    /// For tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rollout => "rollout",
            Self::Adaptation => "adaptation",
            Self::Gradient => "gradient",
            Self::Fisher => "fisher",
            Self::LineSearch => "line_search",
            Self::Model => "model",
        }
    }
}

/// What a phase has cost.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Cost {
    /// Wall time.
    pub seconds: f64,
    /// The part of it that more threads could share.
    pub parallel_seconds: f64,
    /// In the calling thread's matrix products, without padding. With one thread that is all.
    pub flops: f64,
}

#[derive(Default)]
struct Ledger {
    parallel_seconds: f64,
    phases: BTreeMap<Phase, Cost>,
}

/// A budget of threads, the calling one included, and the record of what they spent.
#[derive(Clone)]
pub struct Workers {
    threads: usize,
    device: Option<Device>,
    ledger: Arc<Mutex<Ledger>>,
}

impl Workers {
    /// Up to `threads` at a time.
    pub fn new(threads: NonZeroUsize) -> Self {
        Self { threads: threads.get(), device: None, ledger: Arc::default() }
    }

    /// The same, with the learner on one of dfdx's devices. The threads still run the episodes.
    pub fn on(self, device: Option<Device>) -> Self {
        Self { device, ..self }
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// The cost of each phase since the last call.
    pub fn take_costs(&self) -> BTreeMap<Phase, Cost> {
        std::mem::take(&mut lock(&self.ledger).phases)
    }

    /// Books `work` under `phase`.
    pub(crate) fn during<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let parallel = lock(&self.ledger).parallel_seconds;
        let flops = flops_on_this_thread();
        let result = work();
        let mut ledger = lock(&self.ledger);
        let parallel = ledger.parallel_seconds - parallel;
        let cost = ledger.phases.entry(phase).or_default();
        cost.seconds += start.elapsed().as_secs_f64();
        cost.parallel_seconds += parallel;
        cost.flops += (flops_on_this_thread() - flops) as f64;
        result
    }

    /// `work(0)`, `work(1)`, … in that order, whichever thread computes each.
    pub fn map<T: Send>(&self, jobs: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let mut results = Vec::with_capacity(jobs);
        self.run(jobs, work, |result| results.push(result));
        results
    }

    /// Hands `work(0)`, `work(1)`, … to `take` in that order, each as soon as it can be, so that few
    /// results are alive at once. A panic in a job reaches the caller when the others have ended.
    pub(crate) fn run<T: Send>(
        &self,
        jobs: usize,
        work: impl Fn(usize) -> T + Sync,
        take: impl FnMut(T) + Send,
    ) {
        let start = Instant::now();
        let next = AtomicUsize::new(0);
        let queue = Mutex::new((take, 0, BTreeMap::new()));
        let worker = || {
            while let job = next.fetch_add(1, Ordering::Relaxed)
                && job < jobs
            {
                let result = work(job);
                let (take, taken, waiting) = &mut *lock(&queue);
                waiting.insert(job, result);
                while let Some(result) = waiting.remove(taken) {
                    take(result);
                    *taken += 1;
                }
            }
        };
        let outcome = crossbeam::scope(|scope| {
            for _ in 1..self.threads.min(jobs) {
                // Where the system refuses a thread, the others do its share.
                drop(scope.builder().spawn(|_| worker()));
            }
            worker();
        });
        if let Err(panic) = outcome {
            std::panic::resume_unwind(panic);
        }
        lock(&self.ledger).parallel_seconds += start.elapsed().as_secs_f64();
    }
}

/// A poisoned lock is still usable here: the panic that poisoned it is on its way to the caller.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_panics_arrive() {
        let workers = Workers::new(NonZeroUsize::new(5).unwrap());
        let squares = workers.map(200, |job| {
            std::thread::yield_now();
            job * job
        });
        assert_eq!(squares, (0..200).map(|job| job * job).collect::<Vec<_>>());
        assert!(std::panic::catch_unwind(|| workers.map(50, |job| assert_ne!(job, 31))).is_err());
    }
}
