//! Spreads numbered jobs over threads, and takes their results in order, so that the number of
//! threads never changes a sum.

mod costs;
mod pool;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use quickpaw_envs::Stream;
use quickpaw_nn::{Device, Params, flops_on_this_thread};

use self::costs::Ledger;
pub use self::costs::{Cost, Phase};
use self::pool::Pool;

/// Each shard of a minibatch holds a gradient.
const MAX_SHARDS: usize = 16;
/// Rows times parameters of a minibatch that takes one core a few milliseconds, as the launches for its graph would.
const LEAST_DEVICE_WORK: usize = 100_000_000;

/// What a part of an agent learns with in one iteration.
#[derive(Clone, Copy)]
pub(crate) struct UpdateContext<'a> {
    pub workers: &'a Workers,
    /// Where losses are differentiated.
    pub device: &'a Device,
    /// What the schedule multiplies each rate by.
    pub lr_scale: f64,
    pub stream: Stream,
}

impl<'a> UpdateContext<'a> {
    /// Where a network beside the policy learns, on minibatches of so many `rows`. A small one stays on the CPU, which
    /// trains it while the device improves the policy.
    pub fn device_for(&self, rows: usize, params: &Params) -> &'a Device {
        static CPU: Device = Device::cpu();
        let is_small = rows * params.layout().size() < self.workers.least_device_work;
        if self.workers.device.is_some() && is_small { &CPU } else { self.device }
    }
}

/// A budget of threads, the calling one included, and the record of what they spent.
#[derive(Clone)]
pub struct Workers {
    threads: usize,
    device: Option<Device>,
    least_device_work: usize,
    ledger: Arc<Mutex<Ledger>>,
    pool: Arc<Pool>,
}

impl Workers {
    /// Workers that use up to `threads` at a time.
    pub fn new(threads: NonZeroUsize) -> Self {
        Self {
            threads: threads.get(),
            device: None,
            least_device_work: LEAST_DEVICE_WORK,
            ledger: Arc::default(),
            pool: Arc::new(Pool::new(threads.get())),
        }
    }

    /// These workers, with the learner on one of dfdx's devices. The threads still run the episodes.
    pub fn on(self, device: Option<Device>) -> Self {
        Self { device, ..self }
    }

    /// The same, with every network on the device, however small it is.
    pub fn all_on(self, device: Option<Device>) -> Self {
        Self { least_device_work: 0, ..self.on(device) }
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Into how many shards of at least `least` rows a minibatch is cut, for threads to share. That never
    /// depends on the threads, so neither does any sum. A device takes it whole.
    pub(crate) fn shards(&self, rows: usize, least: usize) -> usize {
        if self.device.is_some() { 1 } else { (rows / least).clamp(1, MAX_SHARDS) }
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

    /// Does two pieces of work, side by side if there are two threads. Both are then booked under
    /// the first one's phase.
    pub(crate) fn join<A: Send, B: Send>(
        &self,
        (phase, first): (Phase, impl FnOnce() -> A + Send),
        (other_phase, second): (Phase, impl FnOnce() -> B + Send),
    ) -> (A, B) {
        if self.threads == 1 {
            return (self.during(phase, first), self.during(other_phase, second));
        }
        self.during(phase, || self.both(first, second))
    }

    /// The same without booking.
    pub(crate) fn both<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let mut results = (None, None);
        let jobs: [Box<dyn FnOnce() + Send>; 2] =
            [Box::new(|| results.0 = Some(first())), Box::new(|| results.1 = Some(second()))];
        let jobs = jobs.map(|job| Mutex::new(Some(job)));
        self.run(2, |job| lock(&jobs[job]).take().map(|job| job()), drop);
        drop(jobs);
        results.0.zip(results.1).expect("both jobs have run")
    }

    /// `work(0)`, `work(1)`, … in that order, whichever thread computes each.
    ///
    /// # Panics
    /// If a job does, once the others have ended.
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
        let parallel = lock(&self.ledger).parallel_seconds;
        let next = AtomicUsize::new(0);
        let queue = Mutex::new(InOrder { take, next_job: 0, finished: BTreeMap::new() });
        let worker = || {
            while let job = next.fetch_add(1, Ordering::Relaxed)
                && job < jobs
            {
                let result = work(job);
                lock(&queue).hand_over(job, result);
            }
        };
        self.pool.share(self.threads.min(jobs).saturating_sub(1), &worker);
        // Jobs may have run jobs, whose time is a part of this.
        lock(&self.ledger).parallel_seconds = parallel + start.elapsed().as_secs_f64();
    }
}

/// Passes results on in the order of their jobs.
struct InOrder<T, F> {
    take: F,
    next_job: usize,
    /// Results that came before their turn.
    finished: BTreeMap<usize, T>,
}

impl<T, F: FnMut(T)> InOrder<T, F> {
    fn hand_over(&mut self, job: usize, result: T) {
        self.finished.insert(job, result);
        while let Some(result) = self.finished.remove(&self.next_job) {
            (self.take)(result);
            self.next_job += 1;
        }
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
    fn results_keep_their_order() {
        let workers = Workers::new(NonZeroUsize::new(5).unwrap());
        let squares = workers.map(200, |job| {
            std::thread::yield_now();
            job * job
        });
        assert_eq!(squares, (0..200).map(|job| job * job).collect::<Vec<_>>());
    }

    #[test]
    fn the_same_threads_serve_every_call_and_calls_within_calls() {
        let workers = Workers::new(NonZeroUsize::new(3).unwrap());
        let mut threads = std::collections::HashSet::new();
        for _ in 0..20 {
            let all_started = std::sync::Barrier::new(3);
            threads.extend(workers.map(3, |job| {
                all_started.wait();
                assert_eq!(workers.map(9, |inner| job * inner)[8], 8 * job);
                std::thread::current().id()
            }));
        }
        assert_eq!(threads.len(), 3);
    }

    #[test]
    fn another_threads_panic_arrives_with_its_message() {
        let workers = Workers::new(NonZeroUsize::new(2).unwrap());
        let caller = std::thread::current().id();
        // Each thread must take one of the two jobs, and only the other thread's fails.
        let both_started = std::sync::Barrier::new(2);
        let job = |_| {
            both_started.wait();
            assert!(std::thread::current().id() == caller, "out of fuel");
        };
        let panic = std::panic::catch_unwind(|| workers.run(2, job, drop)).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"out of fuel"));
    }
}
