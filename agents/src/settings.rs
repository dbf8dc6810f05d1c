//! The learner's tables of a config. They pick one method, and make its agents.

use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings, Spaces, Stream};
use quickpaw_nn::Activation;
use toml::Table;

use crate::backend::BackendKind;
use crate::learner::{
    Adapts, Agent, AgentConfig, Learner, LearnerConfig, Method, MethodConfig, Normalised, OptimizerKind,
    Workload, tape_numbers,
};
use crate::methods;
use crate::optim::{Schedule, Solver};
use crate::policy::Network;
use crate::rollout::{MAX_EPISODES, Standardiser};
use crate::tensors::{TRAINING, Tensors};
use crate::workers::Workers;

const BACKENDS: [(&str, BackendKind); 2] = [("fused", BackendKind::Fused), ("dfdx", BackendKind::Dfdx)];

/// Everything that decides how an agent learns.
#[derive(Clone)]
pub struct LearnerSettings {
    kind: &'static str,
    method: Arc<dyn MethodConfig>,
    config: LearnerConfig,
    spaces: Spaces,
}

/// How much an iteration or an evaluation collects.
#[derive(Debug, Clone, Copy)]
pub struct BatchShape {
    /// Batches of each task.
    pub rounds: usize,
    /// Tasks in each.
    pub tasks: usize,
    /// Episodes of each task in a batch.
    pub episodes: usize,
    /// The steps of all iterations, which a replay buffer may keep. An evaluation has none.
    pub replayed: usize,
}

impl LearnerSettings {
    /// The most episodes of one task in a batch. DAMS's particles interact in pairs.
    pub const MAX_EPISODES: usize = MAX_EPISODES;

    /// Reads the learner's tables from `config`, for an environment with these `spaces`. For a key that all methods
    /// share, later wins among the method's default, `[agent]` and the method's own table.
    ///
    /// # Errors
    /// If a key is unknown or has a wrong value, if the optimiser cannot learn these actions, or if two methods have
    /// one name.
    pub fn read(config: &mut Settings, spaces: &Spaces, registry: &Registry) -> Result<Self, Error> {
        if let Some(fault) = quickpaw_nn::simd::cap_fault() {
            return Err(Error::Failed(fault.into()));
        }
        let Chosen { kind, method, agent, backend } =
            config.section("agent", |agent| read_agent(agent, spaces, registry))?;
        let config = LearnerConfig::read(config, agent, backend, method.optimizers()[0])?;
        let settings = Self { kind, method, config, spaces: spaces.clone() };
        settings.fault().map_or(Ok(settings), |fault| Err(Error::Input(fault)))
    }

    /// What does not go together.
    fn fault(&self) -> Option<String> {
        let Self { kind, method, config, spaces } = self;
        if !method.optimizers().contains(&config.optimizer) {
            let names: Vec<_> = method.optimizers().iter().map(|kind| format!("{:?}", kind.name())).collect();
            let with_score =
                if *kind == "dams" && self.adapts_by_gradient() { " with the score" } else { "" };
            return Some(format!(
                "`optimizer` is {:?}: expected {}, which is all that `{kind}`{with_score} can use",
                config.optimizer.name(),
                names.join(" or "),
            ));
        }
        if self.inner_steps() == 0 && !matches!(method.adapts(), Adapts::WithinEpisode | Adapts::Never) {
            return Some(format!(
                "`agent.inner_steps` is 0: expected 1 to 100, since this `{kind}` agent adapts only between episodes"
            ));
        }
        if !config.agent.sees_reward
            && matches!(method.adapts(), Adapts::ByGradient | Adapts::WhenTested | Adapts::Unknown)
        {
            return Some(format!(
                "`agent.sees_reward` is false, but this `{kind}` agent has no belief or memory, and adapts by its rewards"
            ));
        }
        let step = config.agent.step;
        if self.adapts_by_gradient()
            && step.rate > 0.0
            && !step.first_order
            && config.agent.activation == Activation::RmsSilu
        {
            return Some(format!(
                "`agent.activation` is \"rms-silu\": expected \"tanh\" or \"relu\", since `{kind}` needs second derivatives"
            ));
        }
        let is_unbounded = spaces.action_bounds.iter().any(|(low, high)| low.abs().max(high.abs()) >= 1e30);
        let fault = spaces.choices.map(|_| "are discrete").or(is_unbounded.then_some("have no bounds"))?;
        (config.optimizer == OptimizerKind::Sac).then(|| {
            format!(
                "`{kind}` with SAC needs continuous actions within bounds, and this environment's {fault}"
            )
        })
    }

    /// Every value of `agent.kind`, which also names a table under `[agent]`. The first is the default.
    pub fn kinds(registry: &Registry) -> Vec<&'static str> {
        all_methods(registry).iter().map(|method| method.kind).collect()
    }

    /// How many tasks an iteration has, while episodes last to the horizon.
    pub fn tasks(&self) -> usize {
        self.tasks_for(self.spaces.horizon as f64, f64::INFINITY)
    }

    /// The same where episodes have this mean `length`, in a `budget` of steps.
    pub fn tasks_for(&self, length: f64, budget: f64) -> usize {
        self.config.tasks_for(length, budget)
    }

    /// How many episodes of each task a batch has.
    pub fn episodes(&self) -> usize {
        self.config.episodes
    }

    /// How many adaptation steps training takes.
    pub fn inner_steps(&self) -> usize {
        self.method.inner_steps(&self.config.agent)
    }

    /// Whether the agent is one of ours, and so known to hold just what its state says.
    pub fn has_known_state(&self) -> bool {
        self.method.adapts() != Adapts::Unknown
    }

    /// Whether the length of the run decides its numbers.
    pub fn has_schedule(&self) -> bool {
        self.config.schedule != Schedule::Constant || self.config.policy.noise.has_own_schedule()
    }

    /// Whether adapting needs noisy actions.
    pub fn adapts_by_gradient(&self) -> bool {
        self.method.adapts() == Adapts::ByGradient
    }

    /// Whether its policy follows every step, so that even a first episode adapts.
    pub fn adapts_within_episode(&self) -> bool {
        self.method.adapts() == Adapts::WithinEpisode
    }

    /// Whether what it has learned of a task outlasts that task, in an environment whose tasks change.
    pub fn misses_changes(&self) -> bool {
        self.spaces.task_changes > 0.0 && !self.method.forgets()
    }

    /// Whether an episode that the environment truncates is given the value of going on.
    pub fn bootstraps(&self) -> bool {
        self.config.optimizer == OptimizerKind::Sac
            || self.has_value_network()
                && (self.config.value.bootstrap || self.config.value.knows_horizon && !self.method.explores())
    }

    fn has_value_network(&self) -> bool {
        let is_on_policy = !self.adapts_by_gradient()
            && self.has_known_state()
            && self.config.optimizer != OptimizerKind::Sac;
        is_on_policy && (self.config.value.hidden.is_some() || self.method.trains_through_time())
    }

    /// The tables and the keys that all methods share, and that this one does not read.
    pub fn idle_keys(&self) -> Vec<&'static str> {
        let optimizer = self.config.optimizer;
        let is_sac = optimizer == OptimizerKind::Sac;
        let has_own_loop = self.adapts_by_gradient() || !self.has_known_state();
        let idle: [(bool, &[&str]); 13] = [
            (optimizer != OptimizerKind::Trpo, &["trpo"]),
            (
                self.config.trpo.solver == Solver::Kfac && !has_own_loop,
                &[
                    "trpo.fisher_fraction",
                    "trpo.cg_steps",
                    "trpo.cg_damping",
                    "trpo.backtracks",
                    "trpo.backtrack_ratio",
                ],
            ),
            (optimizer != OptimizerKind::Ppo, &["ppo"]),
            (!is_sac, &["sac"]),
            (
                is_sac,
                &[
                    "policy.final_std",
                    "policy.entropy_bonus",
                    "policy.weight_scale",
                    "policy.output_scale",
                    "agent.gae_lambda",
                ],
            ),
            (self.spaces.choices.is_some(), &["policy.initial_std", "policy.final_std"]),
            (has_own_loop, &["policy.entropy_bonus", "ppo.minibatch"]),
            (has_own_loop || is_sac, &["value.hidden"]),
            (
                !self.has_value_network(),
                &[
                    "value.lr",
                    "value.epochs",
                    "value.minibatch",
                    "value.optimizer",
                    "value.bootstrap",
                    "value.sees_reward",
                ],
            ),
            (
                self.method.trains_through_time(),
                &["value.optimizer", "value.lr", "value.epochs", "value.minibatch"],
            ),
            (!has_own_loop, &["agent.first_order"]),
            (
                !has_own_loop && self.method.adapts() != Adapts::WhenTested,
                &["agent.inner_lr", "agent.eval_lr", "agent.inner_objective", "agent.inner_gae_lambda"],
            ),
            (self.method.adapts() == Adapts::Never, &["agent.inner_steps"]),
        ];
        idle.into_iter().filter(|(is_idle, _)| *is_idle).flat_map(|(_, keys)| keys).copied().collect()
    }

    /// Drops from another run's `state` what belongs to that run's training, and not to its agent.
    pub fn forget_training(&self, state: &mut Tensors) {
        state.retain(|name, _| !(self.has_known_state() && name.starts_with(TRAINING)));
    }

    /// A new agent, with its first parameters drawn from `stream`.
    pub fn agent(&self, stream: Stream, workers: Workers) -> Box<dyn Agent> {
        let agent = self.method.agent(self.learner(stream, workers));
        if !self.config.agent.normalize_observations {
            return agent;
        }
        Box::new(Normalised {
            agent,
            standardiser: Arc::new(Standardiser::new(self.spaces.observation_size)),
        })
    }

    pub(crate) fn learner(&self, stream: Stream, workers: Workers) -> Learner {
        Learner::new(self.config.clone(), self.network(), self.spaces.clone(), stream, workers)
    }

    fn network(&self) -> Network {
        let AgentConfig { hidden, activation, .. } = &self.config.agent;
        self.method.network(Network::for_spaces(&self.spaces, hidden, *activation))
    }

    /// An estimate, within a factor of two, of the bytes that some batches take, together with their policies and
    /// the scratch space of `threads`.
    pub fn memory(
        &self,
        BatchShape { rounds, tasks, episodes, replayed }: BatchShape,
        threads: usize,
    ) -> f64 {
        let workload = Workload {
            settings: &self.config,
            spaces: &self.spaces,
            network: &self.network(),
            rounds: rounds as f64,
            tasks: tasks as f64,
            episodes: episodes as f64,
            threads: threads.min(tasks) as f64,
            replayed,
        };
        // Of a user's own loop nothing is known, so it is taken to be like MAML.
        workload.memory(self.adapts_by_gradient() || !self.has_known_state()) + self.method.memory(&workload)
    }

    /// About the rows times the parameters of the largest passes in an update of the policy.
    pub fn update_work(&self) -> f64 {
        let LearnerConfig { optimizer, ppo, sac, .. } = &self.config;
        let steps = self.tasks() * self.episodes() * self.spaces.horizon * (1 + self.inner_steps());
        let policy = self.network().parameter_count();
        let critic: usize = sac.hidden.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let (rows, parameters) = match optimizer {
            OptimizerKind::Sac => (sac.rows(), policy + 4 * critic),
            OptimizerKind::Ppo if !self.adapts_by_gradient() => (ppo.minibatch.min(steps), policy),
            _ => (steps, policy),
        };
        rows as f64 * parameters as f64
    }

    /// An estimate of the bytes that an iteration takes on a GPU.
    pub fn device_memory(&self) -> f64 {
        let network = self.network();
        let tape = self.spaces.horizon as f64 * tape_numbers(&network);
        4.0 * (self.tasks() * self.episodes()) as f64 * self.method.device_numbers(&network, tape)
    }
}

fn all_methods(registry: &Registry) -> Vec<Method> {
    methods::built_in().into_iter().chain(registry.attached::<Method>().cloned()).collect()
}

/// What `[agent]` says.
struct Chosen {
    kind: &'static str,
    method: Arc<dyn MethodConfig>,
    agent: AgentConfig,
    backend: BackendKind,
}

/// Reads `[agent]`, and the table of every method that is in use or given. It also reads those whose adaptation has
/// defaults of its own, so that a stored config still has them when its `kind` is changed.
fn read_agent(agent: &mut Settings, spaces: &Spaces, registry: &Registry) -> Result<Chosen, Error> {
    let methods = all_methods(registry);
    let kinds: Vec<_> = methods.iter().map(|method| method.kind).zip(0..).collect();
    if let Some((kind, _)) = kinds
        .iter()
        .find(|(kind, at)| kinds[..*at].iter().any(|earlier| earlier.0.eq_ignore_ascii_case(kind)))
    {
        return Err(Error::Failed(format!("two methods are called `{kind}`: give yours another name")));
    }
    let chosen = agent.network().choice("kind", Some(0), &kinds)?;
    let given = agent.clone();
    methods[chosen].defaults.clone().overridden(agent, spaces)?;
    // A method may read a shared key too. It then sees what was given, and else its default holds for all.
    let inherited: Table =
        agent.resolved().clone().into_iter().filter(|(key, _)| key != "kind" && given.has(key)).collect();
    let backend = agent.choice("backend", Some(BackendKind::Fused), &BACKENDS)?;
    let mut found = None;
    for (index, Method { kind, defaults, read }) in methods.into_iter().enumerate() {
        let own_adaptation =
            |method: Arc<dyn MethodConfig>| matches!(method.adapts(), Adapts::ByGradient | Adapts::Unknown);
        if index == chosen
            || agent.has(kind)
            || read(&mut Settings::new(kind, Table::new()), spaces).is_ok_and(own_adaptation)
        {
            agent.section(kind, |table| {
                table.underlay(inherited.clone());
                let own = Chosen {
                    kind,
                    method: read(table, spaces)?,
                    agent: defaults.overridden(table, spaces)?,
                    backend,
                };
                found = found.take().or((index == chosen).then_some(own));
                Ok(())
            })?;
        }
    }
    Ok(found.expect("the chosen method's table was read"))
}
