//! Trains a sweep's runs on this machine's cores.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use quickpaw_nn::Device;

use super::{Causes, Job};
use crate::trainer::Progress;
use crate::training::Training;
use crate::{Error, Listener, Registry, machine, text};

const LINE_EVERY: Duration = Duration::from_secs(30);

/// Runs as many jobs at once as `threads` and the memory allow, at `bytes` each. One that fails
/// does not stop the others.
pub(crate) fn train_here(
    jobs: &[Job],
    threads: NonZeroUsize,
    device: Option<&Device>,
    bytes: f64,
    registry: &Registry,
    listener: &dyn Listener,
) -> Causes {
    // A device's memory is checked for one run, and it computes one graph at a time.
    let most = if device.is_some() { 1 } else { threads.get() };
    let lanes = most.min(jobs.len()).min((machine::memory_limit() / bytes) as usize).max(1);
    let next = AtomicUsize::new(0);
    let lane = || {
        let mut causes = Causes::new();
        while let Some(job) =
            jobs.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !listener.is_stopped())
        {
            // The last runs take over the cores of lanes that are about to fall idle.
            let is_last_round = next.load(Ordering::Relaxed) > jobs.len() / lanes * lanes;
            let sharing = if is_last_round { (jobs.len() % lanes).max(1) } else { lanes };
            let share = NonZeroUsize::new(threads.get() / sharing).unwrap_or(NonZeroUsize::MIN);
            let outcome = catch_unwind(AssertUnwindSafe(|| train(job, share, device, registry, listener)));
            if let Err(cause) = outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                listener.status(&format!("{}: failed: {cause}", job.name()));
                causes.insert(job.index, cause.to_string());
            }
        }
        causes
    };
    thread::scope(|scope| {
        let lanes: Vec<_> = (0..lanes).map(|_| scope.spawn(lane)).collect();
        lanes.into_iter().flat_map(|lane| lane.join().expect("a lane catches its runs' panics")).collect()
    })
}

fn train(
    job: &Job,
    threads: NonZeroUsize,
    device: Option<&Device>,
    registry: &Registry,
    listener: &dyn Listener,
) -> Result<(), Error> {
    let mut training = Training::resume(&job.folder, None, threads, registry)?;
    if let Some(device) = device {
        training = training.on(device.clone())?;
    }
    let name = job.name();
    let budget = training.config().budget;
    let mut last_line = None::<Instant>;
    let mut warned = HashSet::new();
    training.notes.iter().for_each(|note| listener.status(&format!("{name}: note: {note}")));
    training.run(|progress @ Progress { return_pre, return_post, .. }| {
        if progress.exhausts(budget) || last_line.is_none_or(|last| last.elapsed() >= LINE_EVERY) {
            last_line = Some(Instant::now());
            let [before, after] = text::returns([*return_pre, *return_post]);
            let returns = format!("return {before} before, {after} after adapting");
            listener.status(&format!("{name}: {}: {returns}", progress.position(budget)));
        }
        for warning in progress.warnings().into_iter().filter(|warning| warned.insert(warning.clone())) {
            listener.status(&format!("{name}: warning: {warning}"));
        }
        if listener.is_stopped() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}
