//! The learner's tables of a config. They pick one method, and make its agents.

use std::fmt;
use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings, Spaces, Stream};
use toml::{Table, Value};

use crate::backend::BackendKind;
use crate::backend::batched::CPU_TASKS;
use crate::backend::fused::CACHE_BUDGET;
use crate::learner::{Agent, Common, Learner, Method, Normalised, OptimizerKind, Recipe, Shared, Workload};
use crate::methods;
use crate::optim::Schedule;
use crate::policy::Network;
use crate::rollout::{MAX_EPISODES, Standardiser};
use crate::tensors::{TRAINING, Tensors};
use crate::workers::Workers;

const BACKENDS: [(&str, BackendKind); 2] = [("fused", BackendKind::Fused), ("dfdx", BackendKind::Dfdx)];
/// Numbers that a Hessian product on dfdx keeps for each unit of the network and each step.
const TAPE_NUMBERS: f64 = 40.0;

/// Everything that decides how an agent learns.
#[derive(Debug, Clone, PartialEq)]
pub struct LearnerSettings {
    pub(crate) method: Chosen,
    pub(crate) common: Common,
}

/// The method in use.
#[derive(Clone)]
pub(crate) struct Chosen {
    kind: &'static str,
    is_built_in: bool,
    /// What its table resolved to.
    pub table: Table,
    recipe: Arc<dyn Recipe>,
}

impl fmt::Debug for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple(self.kind).field(&self.table).finish()
    }
}

impl PartialEq for Chosen {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.is_built_in, &self.table) == (other.kind, other.is_built_in, &other.table)
    }
}

impl LearnerSettings {
    /// The most episodes of one task in a batch. DAMS's particles interact in pairs.
    pub const MAX_EPISODES: usize = MAX_EPISODES;

    /// The names of the built-in methods, which are also the names of their tables under `[agent]`.
    pub fn methods() -> impl Iterator<Item = &'static str> {
        methods::built_in().into_iter().map(|method| method.kind)
    }

    /// Reads the learner's tables from `config`. For each method, later wins among: its defaults,
    /// `protocol` (an `[agent]` table), that table's own for the method, and the same two of `config`.
    ///
    /// # Errors
    /// If a key is unknown or has a wrong value.
    pub fn read(config: &mut Settings, protocol: Table) -> Result<Self, Error> {
        Self::read_with(config, protocol, &Registry::builtin())
    }

    /// Reads as [`Self::read`] does, with the [`Method`]s that `registry` has too.
    ///
    /// # Errors
    /// If a key is unknown or has a wrong value, or the registry has two methods of one name.
    pub fn read_with(config: &mut Settings, protocol: Table, registry: &Registry) -> Result<Self, Error> {
        let (method, shared, backend) =
            config.section("agent", |agent| read_agent(agent, &protocol, registry))?;
        let common = Common::read(config, shared, backend)?;
        if common.optimizer != OptimizerKind::Trpo && !method.is_built_in {
            return Err(Error::Input(format!(
                "`optimizer` is \"ppo\": expected \"trpo\", which is all that `{}` can use",
                method.kind
            )));
        }
        Ok(Self { method, common })
    }

    /// How many tasks an iteration has.
    pub fn tasks(&self) -> usize {
        self.common.tasks
    }

    /// How many episodes of each task a batch has.
    pub fn episodes(&self) -> usize {
        self.common.episodes
    }

    /// How many adaptation steps training takes.
    pub fn inner_steps(&self) -> usize {
        self.method.recipe.inner_steps(&self.common.shared)
    }

    /// Whether the method is ours, and so known to hold just what its state says.
    #[doc(hidden)]
    pub fn is_built_in(&self) -> bool {
        self.method.is_built_in
    }

    /// Whether the length of the run decides its numbers.
    #[doc(hidden)]
    pub fn has_schedule(&self) -> bool {
        self.common.schedule != Schedule::Constant || self.common.policy.final_std.is_some()
    }

    /// Whether adapting needs noisy actions.
    #[doc(hidden)]
    pub fn adapts_by_gradient(&self) -> bool {
        self.method.recipe.adapts_by_gradient()
    }

    /// The settings that were given and have no effect on training.
    #[doc(hidden)]
    pub fn warnings(&self) -> Vec<String> {
        let is_idle =
            self.common.value.hidden.is_some() && (self.adapts_by_gradient() || !self.method.is_built_in);
        Vec::from_iter(is_idle.then(|| {
            format!("[value] has no effect: this `{}` agent keeps the linear baseline", self.method.kind)
        }))
    }

    /// Drops from another run's `state` what belongs to that run's training, and not to its agent.
    #[doc(hidden)]
    pub fn forget_training(&self, state: &mut Tensors) {
        state.retain(|name, _| !(self.method.is_built_in && name.starts_with(TRAINING)));
    }

    /// A new agent, with its first parameters drawn from `stream`.
    pub fn agent(&self, spaces: &Spaces, stream: Stream, workers: Workers) -> Box<dyn Agent> {
        let agent = self.method.recipe.agent(self.learner(spaces, stream, workers));
        if !self.common.shared.normalize_observations {
            return agent;
        }
        Box::new(Normalised { agent, standardiser: Arc::new(Standardiser::new(spaces.observation_size)) })
    }

    pub(crate) fn learner(&self, spaces: &Spaces, stream: Stream, workers: Workers) -> Learner {
        Learner::new(self.common.clone(), self.network(spaces), spaces.clone(), stream, workers)
    }

    fn network(&self, spaces: &Spaces) -> Network {
        let Shared { hidden, activation, .. } = &self.common.shared;
        self.method.recipe.network(Network::for_spaces(spaces, hidden, *activation))
    }

    /// An upper estimate of the bytes that `rounds` batches of `tasks` × `episodes` take, together
    /// with their policies and the scratch space of `threads`.
    pub fn memory(&self, spaces: &Spaces, [rounds, tasks, episodes]: [usize; 3], threads: usize) -> f64 {
        let network = &self.network(spaces);
        let [rounds, tasks, episodes, threads] =
            [rounds, tasks, episodes, threads.min(tasks)].map(|count| count as f64);
        let steps = episodes * spaces.horizon as f64;
        let sees_more = network.input_size() > spaces.observation_size;
        let copies = if sees_more || self.common.shared.normalize_observations { 2 } else { 1 };
        let step = 4.0 * (copies * network.input_size() + 2 * network.output_size() + 2) as f64;
        let policy =
            8.0 * (network.parameter_count() as f64 + 6.0 * episodes * network.particle_size() as f64);
        let (step, tape) = match self.common.backend {
            BackendKind::Fused => (step, 0.0),
            BackendKind::Dfdx => (4.0 * step, 8.0 * CPU_TASKS as f64 * steps * tape_numbers(network)),
        };
        let baseline = 24.0 * (2.0 * network.input_size() as f64 + 5.0).powi(2);
        let scratch = 12.0 * policy + 24.0 * episodes * episodes + baseline + tape;
        let traces =
            (16 * network.mlp.widths.iter().map(|width| width + 16).sum::<usize>()) as f64 * tasks * steps;
        (rounds + 1.0) * tasks * (steps * step + policy)
            + (threads + 2.0) * scratch
            + traces.min(CACHE_BUDGET as f64)
            + self.optimizer_memory(network, rounds * tasks * steps)
            + self.method.recipe.memory(&Workload { spaces, network, tasks, episodes })
    }

    /// The bytes of PPO's and the value network's parameters, and of their copies of `rows` steps.
    fn optimizer_memory(&self, network: &Network, rows: f64) -> f64 {
        let hidden = self.common.value.hidden.as_deref();
        if hidden.is_none() && self.common.optimizer == OptimizerKind::Trpo {
            return 0.0;
        }
        let widths = [&[network.input_size()], hidden.unwrap_or_default()].concat();
        let parameters =
            network.parameter_count() + widths.windows(2).map(|pair| pair[0] * pair[1]).sum::<usize>();
        80.0 * parameters as f64 + rows * (16 * (network.input_size() + network.output_size() + 4)) as f64
    }

    /// An estimate of the bytes that an iteration takes on a GPU.
    pub fn device_memory(&self, spaces: &Spaces) -> f64 {
        let network = self.network(spaces);
        let tape = spaces.horizon as f64 * tape_numbers(&network);
        4.0 * (self.tasks() * self.episodes()) as f64 * self.method.recipe.device_numbers(&network, tape)
    }
}

fn tape_numbers(network: &Network) -> f64 {
    TAPE_NUMBERS * network.mlp.widths.iter().sum::<usize>() as f64
}

/// Reads `[agent]`, and the table of every method that is built in, in use or given.
fn read_agent(
    agent: &mut Settings,
    protocol: &Table,
    registry: &Registry,
) -> Result<(Chosen, Shared, BackendKind), Error> {
    let mut methods = Vec::from(methods::built_in().map(|method| (method, true)));
    for own in registry.attached::<Method>() {
        match methods.iter_mut().find(|(method, _)| method.kind.eq_ignore_ascii_case(own.kind)) {
            Some((_, false)) => {
                return Err(Error::Failed(format!("two methods are registered as `{}`", own.kind)));
            }
            Some(built_in) => *built_in = (own.clone(), false),
            None => methods.push((own.clone(), false)),
        }
    }
    let kinds: Vec<_> = methods.iter().map(|(method, _)| method.kind).zip(0..).collect();
    let chosen = agent.choice("kind", Some(0), &kinds)?;
    let given = agent.clone();
    methods[chosen].0.defaults.clone().overridden(agent)?;
    let backend = agent.choice("backend", Some(BackendKind::Fused), &BACKENDS)?;
    let mut found = None;
    for (index, &(ref method, is_built_in)) in methods.iter().enumerate() {
        // Without the tables that nobody asked for, any build of quickpaw can open the run.
        if !is_built_in && index != chosen && !agent.has(method.kind) {
            continue;
        }
        let protocol_own = protocol.get(method.kind).and_then(Value::as_table).cloned().unwrap_or_default();
        let mut shared = method.defaults.clone().overridden(&mut Settings::new("agent", protocol.clone()))?;
        let mut layer = Settings::new(&format!("agent.{}", method.kind), protocol_own.clone());
        shared = shared.overridden(&mut layer)?.overridden(&mut given.clone())?;
        // A method may read a shared key too. It then sees what was given, and else its default holds for all.
        let mut inherited = Settings::new("", Table::new());
        shared.clone().overridden(&mut inherited)?;
        let mut inherited = inherited.finish()?;
        inherited
            .retain(|key, _| given.has(key) || protocol.contains_key(key) || protocol_own.contains_key(key));
        agent.section(method.kind, |table| {
            table.underlay(inherited);
            table.underlay(protocol_own);
            let recipe = (method.read)(table)?;
            let shared = shared.overridden(table)?;
            if index == chosen {
                let table = table.clone().finish()?;
                found = Some((Chosen { kind: method.kind, is_built_in, table, recipe }, shared, backend));
            }
            Ok(())
        })?;
    }
    Ok(found.expect("the chosen method's table was read"))
}
