//! The backend on dfdx: one piece of code for every device. In `f64` it is the oracle of the fused
//! backend, and on a GPU it is the learner.

mod policy;
mod resident;

use std::sync::{Arc, Mutex};

use quickpaw_nn::{Device, Graph, Var};

use self::policy::Policies;
use self::resident::Resident;
use super::{Backend, Objective, Surrogate, TaskBatch};
use crate::policy::{Network, TaskParams};
use crate::workers::lock;

/// Tasks in one graph on a CPU core. More would only take more memory.
pub(crate) const CPU_TASKS: usize = 2;

pub(crate) struct Batched {
    network: Network,
    /// One for each thread.
    devices: Vec<Device>,
    tasks_at_once: usize,
    /// A batch goes to its device once, and stays until its samples are dropped.
    residents: Mutex<Vec<Arc<Resident>>>,
}

impl Batched {
    /// The backend in `f64`, on the CPU.
    pub fn exact(network: Network, threads: usize) -> Self {
        let devices = (0..threads).map(|_| Device::exact()).collect();
        Self { network, devices, tasks_at_once: CPU_TASKS, residents: Mutex::default() }
    }

    /// The backend on `device`, with all tasks in each product.
    pub fn on(network: Network, device: &Device) -> Self {
        Self {
            network,
            devices: vec![device.clone()],
            tasks_at_once: usize::MAX,
            residents: Mutex::default(),
        }
    }

    fn resident(&self, batches: &[TaskBatch]) -> Arc<Resident> {
        let mut residents = lock(&self.residents);
        residents.retain(|resident| resident.is_alive());
        residents.iter().find(|resident| resident.holds(batches)).cloned().unwrap_or_else(|| {
            let resident = Arc::new(Resident::new(
                &self.devices[residents.len() % self.devices.len()],
                &self.network,
                batches,
            ));
            residents.push(resident.clone());
            resident
        })
    }

    fn run<T: Send>(
        &self,
        batches: &[TaskBatch],
        tangents: Option<&[TaskParams]>,
        read: impl FnOnce(&Graph, &Policies) -> T + Send,
    ) -> T {
        let resident = self.resident(batches);
        resident
            .device
            .run(|graph| read(graph, &Policies::new(graph, &self.network, &resident, batches, tangents)))
    }

    fn differentiate(
        &self,
        batches: &[TaskBatch],
        tangents: Option<&[TaskParams]>,
        figure: impl for<'a> Fn(&Policies<'a>) -> Var<'a> + Sync,
    ) -> Vec<TaskParams> {
        let all =
            self.run(batches, tangents, |graph, policies| graph.gradient(figure(policies), &policies.leaves));
        let size = self.network.parameter_count();
        let (weights, particles) = all.split_at(batches.len() * size);
        let of_task = |task: usize| {
            let mut rest = weights;
            let tensor = |[rows, columns]: [usize; 2]| {
                let stack;
                (stack, rest) = rest.split_at(batches.len() * rows * columns);
                &stack[task * rows * columns..][..rows * columns]
            };
            self.network.layout.shapes().into_iter().map(tensor).collect::<Vec<_>>().concat()
        };
        let point = |(task, batch): (usize, &TaskBatch)| TaskParams {
            weights: of_task(task),
            particles: particles[task * particles.len() / batches.len()..][..batch.particles.len()].to_vec(),
        };
        batches.iter().enumerate().map(point).collect()
    }
}

impl Backend for Batched {
    fn tasks_at_once(&self) -> usize {
        self.tasks_at_once
    }

    fn surrogates(&self, batches: &[TaskBatch]) -> Vec<Surrogate> {
        self.run(batches, None, |_, policies| {
            let gains = policies.objective(Objective::Ratio).values().into_iter();
            gains.zip(policies.divergence().values()).map(|(gain, kl)| Surrogate { gain, kl }).collect()
        })
    }

    fn gradients(&self, batches: &[TaskBatch], objective: Objective) -> Vec<TaskParams> {
        self.differentiate(batches, None, |policies| policies.objective(objective))
    }

    fn hessian_products(
        &self,
        batches: &[TaskBatch],
        objective: Objective,
        tangents: &[TaskParams],
    ) -> Vec<TaskParams> {
        self.differentiate(batches, Some(tangents), |policies| policies.objective(objective).tangent())
    }

    fn fisher_products(&self, batches: &[TaskBatch], tangents: &[TaskParams]) -> Vec<TaskParams> {
        self.differentiate(batches, Some(tangents), |policies| policies.fisher_form())
    }
}
