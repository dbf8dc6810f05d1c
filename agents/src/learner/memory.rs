//! Estimates of memory. Their factors are counts of buffers, and `tests/memory.rs` holds them to
//! measured peaks.

use quickpaw_envs::Spaces;

use super::{LearnerConfig, OptimizerKind};
use crate::backend::BackendKind;
use crate::backend::batched::CPU_TASKS;
use crate::backend::fused::CACHE_BUDGET;
use crate::data::{ReplayBuffer, baseline_memory};
use crate::optim::{Solver, sac};
use crate::policy::Network;

/// The bytes of a run's config, environments and files.
const OVERHEAD: f64 = 5e5;
/// The bytes of an episode with no steps.
const EPISODE: f64 = 300.0;
/// The bytes of one parameter with its copies in an optimiser and in a checkpoint.
pub(crate) const PARAMETER: f64 = 80.0;
/// The bytes that a thread's passes take for each parameter.
const PARAMETER_SCRATCH: f64 = 32.0;
/// The bytes that they take for each unit of the network.
const UNIT_SCRATCH: f64 = 2000.0;
/// Numbers that a Hessian product on dfdx keeps for each unit of the network and each step.
const TAPE_NUMBERS: f64 = 40.0;

/// The bytes that K-FAC takes for each pair of a layer's units, in two or three factors and their saved copies.
const FACTOR_CELL: f64 = 50.0;

/// What an iteration or an evaluation works on.
pub(crate) struct Workload<'a> {
    pub settings: &'a LearnerConfig,
    pub spaces: &'a Spaces,
    pub network: &'a Network,
    /// Batches of each task.
    pub rounds: f64,
    pub tasks: f64,
    /// Episodes of each task in a batch.
    pub episodes: f64,
    pub threads: f64,
    /// The most steps that a replay buffer is given.
    pub replayed: usize,
}

impl Workload<'_> {
    /// The bytes that every method needs. One that `adapts_weights` has a network for each task.
    pub fn memory(&self, adapts_weights: bool) -> f64 {
        let settings = self.settings;
        if settings.optimizer == OptimizerKind::Sac {
            let networks = sac::Networks::new(&settings.sac, self.network, self.spaces);
            let layout = networks.actor_layout.then(&networks.critic_layout);
            return OVERHEAD
                + self.batches(settings, false)
                + PARAMETER * layout.size() as f64
                + 16.0 * layout.units() as f64 * settings.sac.rows() as f64
                + ReplayBuffer::memory(self.spaces, settings.sac.capacity, self.replayed);
        }
        let value = settings.value.hidden.as_deref().filter(|_| !adapts_weights);
        OVERHEAD
            + self.batches(settings, value.is_some())
            + self.parameters(settings, adapts_weights, value)
            + self.activations(settings, adapts_weights)
            + self.threads * self.scratch(settings)
    }

    /// The steps of one round.
    pub fn steps(&self) -> f64 {
        self.tasks * self.episodes * self.spaces.horizon as f64
    }

    fn batches(&self, settings: &LearnerConfig, has_value_network: bool) -> f64 {
        let row = 4.0 * (self.network.input_size() + 2 * self.network.output_size() + 1) as f64;
        // A value network holds episodes, samples and its own inputs at once. Without one, only the
        // round that is being collected is there twice.
        let copies = if has_value_network { 4.0 * self.rounds } else { self.rounds + 0.5 };
        let on_device = if settings.backend == BackendKind::Dfdx { 3.0 * self.rounds } else { 0.0 };
        (copies + on_device) * self.steps() * row + self.tasks * self.episodes * EPISODE
    }

    fn parameters(&self, settings: &LearnerConfig, adapts_weights: bool, value: Option<&[usize]>) -> f64 {
        let for_each_task = match settings.optimizer {
            OptimizerKind::Trpo if adapts_weights => self.rounds + 1.0,
            // Each epoch adapts anew, beside the policies that collected the batches.
            OptimizerKind::Ppo if adapts_weights => 3.0 * self.rounds + 1.0,
            OptimizerKind::Trpo => f64::from(value.is_none()),
            _ => 0.0,
        };
        let widths = [&[self.network.input_size()], value.unwrap_or_default()].concat();
        let of_value: usize = widths.windows(2).map(|pair| pair[0] * pair[1]).sum();
        // One policy under PPO has no copies in `f64`.
        let own = if settings.optimizer == OptimizerKind::Ppo && !adapts_weights {
            PARAMETER / 4.0
        } else {
            PARAMETER
        };
        self.network.parameter_count() as f64 * (own + 8.0 * for_each_task * self.tasks)
            + PARAMETER * of_value as f64
    }

    /// What TRPO keeps from one Fisher product to the next.
    fn activations(&self, settings: &LearnerConfig, adapts_weights: bool) -> f64 {
        if settings.optimizer != OptimizerKind::Trpo {
            return 0.0;
        }
        let squares: usize = self.network.mlp.widths.iter().map(|width| width * width).sum();
        let factors = if settings.trpo.solver == Solver::Kfac { FACTOR_CELL * squares as f64 } else { 0.0 };
        if factors > 0.0 && !adapts_weights {
            return factors;
        }
        let step = settings.agent.step;
        let has_hessians = adapts_weights && step.rate > 0.0 && !step.first_order;
        let copies = 1.0 + if has_hessians { 2.0 * (self.rounds - 1.0) } else { 0.0 };
        let units = self.network.layout.units();
        factors
            + (4.0 * units as f64 * copies * self.steps() * settings.trpo.fisher_fraction)
                .min(CACHE_BUDGET as f64)
    }

    fn scratch(&self, settings: &LearnerConfig) -> f64 {
        let network = self.network;
        let tape = match settings.backend {
            BackendKind::Fused => 0.0,
            BackendKind::Dfdx => {
                8.0 * self.tasks.min(CPU_TASKS as f64) * self.steps() / self.tasks * tape_numbers(network)
            }
        };
        PARAMETER_SCRATCH * network.parameter_count() as f64
            + UNIT_SCRATCH * network.mlp.widths.iter().sum::<usize>() as f64
            + baseline_memory(network.input_size())
            + tape
    }
}

/// The numbers that a Hessian product on dfdx keeps for each step.
pub(crate) fn tape_numbers(network: &Network) -> f64 {
    TAPE_NUMBERS * network.mlp.widths.iter().sum::<usize>() as f64
}
