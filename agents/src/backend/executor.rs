//! A backend with the threads that run it.

use std::ops::Range;

use quickpaw_nn::Device;

use super::Backend;
use super::batched::Batched;
use super::fused::Fused;
use crate::policy::Network;
use crate::workers::Workers;

/// `agent.backend`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum BackendKind {
    Fused,
    Dfdx,
}

pub(crate) struct Executor {
    pub backend: Box<dyn Backend>,
    pub workers: Workers,
    /// Where losses are differentiated.
    pub device: Device,
}

impl Executor {
    /// For iterations of `tasks`. A device among the `workers` takes the place of `kind`.
    pub fn new(kind: BackendKind, network: &Network, workers: Workers, tasks: usize) -> Self {
        let network = network.clone();
        let backend: Box<dyn Backend> = match (workers.device(), kind) {
            (Some(device), _) => Box::new(Batched::on(network, device)),
            (None, BackendKind::Fused) => Box::new(Fused::new(network)),
            (None, BackendKind::Dfdx) => Box::new(Batched::exact(network, workers.threads().min(tasks))),
        };
        let on_cpu = if kind == BackendKind::Dfdx { Device::exact } else { Device::cpu };
        Self { backend, device: workers.device().cloned().unwrap_or_else(on_cpu), workers }
    }

    /// Hands `work` the tasks in the groups that the backend takes at once, and `take` what it
    /// gives for each task, in order.
    pub fn run_groups<T: Send>(
        &self,
        tasks: usize,
        work: impl Fn(Range<usize>) -> Vec<T> + Sync,
        mut take: impl FnMut(T) + Send,
    ) {
        let size = self.backend.tasks_at_once().min(tasks).max(1);
        let of_group = |group: usize| work(group * size..tasks.min((group + 1) * size));
        self.workers.run(tasks.div_ceil(size), of_group, |results| results.into_iter().for_each(&mut take));
    }

    pub fn map_groups<T: Send>(&self, tasks: usize, work: impl Fn(Range<usize>) -> Vec<T> + Sync) -> Vec<T> {
        let mut results = Vec::with_capacity(tasks);
        self.run_groups(tasks, work, |result| results.push(result));
        results
    }
}
