//! The learner's tables of a config. They pick one method, and make its agents.

use std::fmt;
use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings, Spaces, Stream};
use toml::{Table, Value};

use crate::backend::BackendKind;
use crate::learner::{
    Agent, Common, Learner, Method, Normalised, OptimizerKind, Recipe, Shared, Workload, tape_numbers,
};
use crate::methods;
use crate::optim::Schedule;
use crate::policy::Network;
use crate::rollout::{MAX_EPISODES, Standardiser};
use crate::tensors::{TRAINING, Tensors};
use crate::workers::Workers;

const BACKENDS: [(&str, BackendKind); 2] = [("fused", BackendKind::Fused), ("dfdx", BackendKind::Dfdx)];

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
        if let Some(fault) = quickpaw_nn::simd::cap_fault() {
            return Err(Error::Failed(fault.into()));
        }
        let (method, shared, backend) =
            config.section("agent", |agent| read_agent(agent, &protocol, registry))?;
        let usable = if method.is_built_in { method.recipe.optimizers() } else { &[OptimizerKind::Trpo] };
        let common = Common::read(config, shared, backend, usable[0])?;
        if !usable.contains(&common.optimizer) {
            let names: Vec<_> = usable.iter().map(|kind| format!("{:?}", kind.name())).collect();
            let with_score = if method.kind == "dams" && method.recipe.adapts_by_gradient() {
                " with the score"
            } else {
                ""
            };
            return Err(Error::Input(format!(
                "`optimizer` is {:?}: expected {}, which is all that `{}`{with_score} can use",
                common.optimizer.name(),
                names.join(" or "),
                method.kind
            )));
        }
        if method.recipe.inner_steps(&common.shared) == 0 && !method.recipe.adapts_within_episode() {
            return Err(Error::Input(format!(
                "`agent.inner_steps` is 0: expected 1 to 100, since this `{}` agent adapts only between episodes",
                method.kind
            )));
        }
        Ok(Self { method, common })
    }

    /// Every value of `agent.kind`. The first is the default.
    #[doc(hidden)]
    pub fn kinds(registry: &Registry) -> Vec<&'static str> {
        let own = registry.attached::<Method>().map(|method| method.kind);
        Self::methods().chain(own.filter(|own| Self::methods().all(|kind| kind != *own))).collect()
    }

    /// Refuses actions that the optimiser cannot learn.
    ///
    /// # Errors
    /// If it is SAC, and they are discrete or unbounded.
    #[doc(hidden)]
    pub fn check(&self, spaces: &Spaces) -> Result<(), Error> {
        let is_unbounded = spaces.action_bounds.iter().any(|(low, high)| low.abs().max(high.abs()) >= 1e30);
        let fault = spaces.choices.map(|_| "are discrete").or(is_unbounded.then_some("have no bounds"));
        match fault.filter(|_| self.common.optimizer == OptimizerKind::Sac) {
            None => Ok(()),
            Some(fault) => Err(Error::Input(format!(
                "`{}` with SAC needs continuous actions within bounds, and this environment's {fault}",
                self.method.kind
            ))),
        }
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

    /// An estimate, within a factor of two, of the bytes that `rounds` batches of `tasks` × `episodes`
    /// take, together with their policies and the scratch space of `threads`.
    pub fn memory(&self, spaces: &Spaces, [rounds, tasks, episodes]: [usize; 3], threads: usize) -> f64 {
        let workload = Workload {
            settings: &self.common,
            spaces,
            network: &self.network(spaces),
            rounds: rounds as f64,
            tasks: tasks as f64,
            episodes: episodes as f64,
            threads: threads.min(tasks) as f64,
        };
        // Of a user's method nothing is known, so it is taken to be like MAML.
        let adapts_weights = self.adapts_by_gradient() || !self.method.is_built_in;
        workload.memory(adapts_weights) + self.method.recipe.memory(&workload)
    }

    /// An estimate of the bytes that an iteration takes on a GPU.
    pub fn device_memory(&self, spaces: &Spaces) -> f64 {
        let network = self.network(spaces);
        let tape = spaces.horizon as f64 * tape_numbers(&network);
        4.0 * (self.tasks() * self.episodes()) as f64 * self.method.recipe.device_numbers(&network, tape)
    }
}

/// Reads `[agent]`, and the table of every method that is in use, given or of the first release.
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
        if !(is_built_in && index < methods::FIRST_RELEASED) && index != chosen && !agent.has(method.kind) {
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
