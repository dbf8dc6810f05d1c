//! The `[agent]`, `[batch]` and `[trpo]` tables of a config.

mod shared;

use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings, Spaces, Stream};
use toml::Table;

pub(crate) use self::shared::Shared;
use crate::backend::Backend;
use crate::batched::{Batched, CPU_TASKS};
use crate::bruno::{Bruno, BrunoSettings};
use crate::dams::{Dams, DamsSettings};
use crate::fused::{Fused, MEMO_BUDGET};
use crate::maml::Maml;
use crate::method::Maker;
use crate::network::Network;
use crate::normalised::Normalised;
use crate::standardiser::Standardiser;
use crate::trpo::Trpo;
use crate::{Agent, Learner, Method, Workers};

const KINDS: [(&str, Kind); 4] =
    [("dams", Kind::Dams), ("maml", Kind::Maml), ("multitask", Kind::Multitask), ("bruno", Kind::Bruno)];
/// Numbers that a Hessian product on dfdx keeps for each unit of the network and each step.
const TAPE_NUMBERS: f64 = 40.0;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Dams,
    Maml,
    /// Trains one policy on all tasks, and adapts only when it is tested.
    Multitask,
    Bruno,
    /// By its place among those that users have registered.
    Other(usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum BackendKind {
    Fused,
    Dfdx,
}

/// What the methods' own tables say.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Own {
    pub dams: DamsSettings,
    bruno: BrunoSettings,
    /// If a user's method is the one in use.
    other: Option<Maker>,
}

/// Everything that decides how an agent learns.
#[derive(Debug, Clone, PartialEq)]
pub struct LearnerSettings {
    kind: Kind,
    backend: BackendKind,
    tasks: usize,
    episodes: usize,
    pub(crate) shared: Shared,
    pub(crate) own: Own,
    pub(crate) trpo: Trpo,
}

impl LearnerSettings {
    /// The most episodes of one task in a batch. DAMS's particles interact in pairs.
    pub const MAX_EPISODES: usize = 5000;

    /// The names of the built-in methods, which are also the names of their tables under `[agent]`.
    pub fn methods() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|kind| kind.0)
    }

    /// Reads the learner's tables from `config`. For each method, later wins among: its defaults,
    /// `protocol` (an `[agent]` table), that table's own for the method, and the same two of `config`.
    pub fn read(config: &mut Settings, protocol: Table) -> Result<Self, Error> {
        Self::read_with(config, protocol, &Registry::builtin())
    }

    /// The same, with the [`Method`]s that `registry` has too.
    pub fn read_with(config: &mut Settings, protocol: Table, registry: &Registry) -> Result<Self, Error> {
        let others: Vec<&Method> = registry.attached().collect();
        let mut kinds = KINDS.to_vec();
        for (index, method) in others.iter().enumerate() {
            if kinds.iter().any(|kind| kind.0.eq_ignore_ascii_case(method.kind)) {
                return Err(Error::Failed(format!("two methods are registered as `{}`", method.kind)));
            }
            kinds.push((method.kind, Kind::Other(index)));
        }
        let (kind, backend, shared, own) = config.section("agent", |agent| {
            let kind = agent.choice("kind", Some(Kind::Dams), &kinds)?;
            let unread = agent.clone();
            let mut shared = Shared::defaults(kind);
            let mut own = Own::default();
            Shared::defaults(kind).overridden(agent)?;
            let backends = [("fused", BackendKind::Fused), ("dfdx", BackendKind::Dfdx)];
            let backend = agent.choice("backend", Some(BackendKind::Fused), &backends)?;
            // Without the tables that nobody asked for, any build of quickpaw can open the run.
            kinds.retain(|&(name, method)| {
                !matches!(method, Kind::Other(_)) || method == kind || agent.has(name)
            });
            for &(name, method) in &kinds {
                let mut read = |settings: Shared, table: &mut Settings, is_last: bool| {
                    let settings = settings.overridden(table)?;
                    match method {
                        Kind::Dams => own.dams = own.dams.overridden(table)?,
                        Kind::Bruno => own.bruno = own.bruno.overridden(table)?,
                        Kind::Other(index) if is_last => {
                            own.other = Some(others[index].read(table)?)
                                .filter(|_| method == kind)
                                .or(own.other.take());
                        }
                        _ => {}
                    }
                    Ok(settings)
                };
                let mut protocol = Settings::new("agent", protocol.clone());
                let mut settings = Shared::defaults(method).overridden(&mut protocol)?;
                settings = protocol.section(name, |table| read(settings, table, false))?;
                settings = settings.overridden(&mut unread.clone())?;
                settings = agent.section(name, |table| read(settings, table, true))?;
                if method == kind {
                    shared = settings;
                }
            }
            Ok((kind, backend, shared, own))
        })?;
        let (tasks, episodes) = config.section("batch", |batch| {
            Ok((batch.count("tasks", 40, 1..=100_000)?, batch.count("episodes", 20, 1..=Self::MAX_EPISODES)?))
        })?;
        Ok(Self { kind, backend, tasks, episodes, shared, own, trpo: config.section("trpo", Trpo::read)? })
    }

    /// Tasks in an iteration.
    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// Episodes of each task in a batch.
    pub fn episodes(&self) -> usize {
        self.episodes
    }

    /// Adaptation steps in training.
    pub fn inner_steps(&self) -> usize {
        if matches!(self.kind, Kind::Dams | Kind::Maml) { self.shared.inner_steps } else { 1 }
    }

    /// A new agent, with its first parameters drawn from `stream`.
    pub fn agent(&self, spaces: &Spaces, stream: Stream, workers: Workers) -> Box<dyn Agent> {
        let learner = Learner::new(self, spaces, stream, workers);
        let agent: Box<dyn Agent> = match (self.kind, &self.own.other) {
            (_, Some(Maker(make))) => make(learner),
            (Kind::Dams, _) => Box::new(Dams::new(learner, self.own.dams)),
            (Kind::Bruno, _) => Box::new(Bruno::new(learner, self.own.bruno)),
            (Kind::Multitask, _) => Box::new(Maml::new(learner).without_meta_learning()),
            _ => Box::new(Maml::new(learner)),
        };
        match self.shared.normalize_observations {
            true => Box::new(Normalised {
                agent,
                standardiser: Arc::new(Standardiser::new(spaces.observation_size)),
            }),
            false => agent,
        }
    }

    /// An upper estimate of the bytes that `rounds` batches of `tasks` × `episodes` take, together
    /// with their policies and the scratch space of `threads`.
    pub fn memory(&self, spaces: &Spaces, [rounds, tasks, episodes]: [usize; 3], threads: usize) -> f64 {
        let network = Network { weight_noise: self.kind == Kind::Dams, ..self.network(spaces) };
        let [rounds, tasks, episodes, threads] =
            [rounds, tasks, episodes, threads.min(tasks)].map(|count| count as f64);
        let steps = episodes * spaces.horizon as f64;
        let copies = if self.kind == Kind::Bruno || self.shared.normalize_observations { 2 } else { 1 };
        let step = 4.0 * (copies * network.observation_size() + 2 * network.action_size() + 2) as f64;
        let policy =
            8.0 * (network.parameter_count() as f64 + 6.0 * episodes * network.particle_size() as f64);
        let (step, tape) = match self.backend {
            BackendKind::Fused => (step, 0.0),
            BackendKind::Dfdx => (4.0 * step, 8.0 * CPU_TASKS as f64 * steps * Self::tape_numbers(&network)),
        };
        let baseline = 24.0 * (2.0 * network.observation_size() as f64 + 5.0).powi(2);
        let scratch = 12.0 * policy + 24.0 * episodes * episodes + baseline + tape;
        let traces =
            (16 * network.widths.iter().map(|width| width + 16).sum::<usize>()) as f64 * tasks * steps;
        let own = match self.kind {
            Kind::Dams => tasks * episodes * 1000.0 * (network.particle_size() + 16) as f64,
            Kind::Bruno => self.own.bruno.memory(spaces, tasks),
            _ => 0.0,
        };
        (rounds + 1.0) * tasks * (steps * step + policy)
            + (threads + 2.0) * scratch
            + traces.min(MEMO_BUDGET as f64)
            + own
    }

    /// An estimate of the bytes that an iteration takes on a GPU.
    pub fn device_memory(&self, spaces: &Spaces) -> f64 {
        let network = self.network(spaces);
        let batches = if self.kind == Kind::Bruno { 2.0 } else { 1.0 };
        let particles = if self.kind == Kind::Dams { 5000.0 * network.particle_size() as f64 } else { 0.0 };
        4.0 * batches
            * (self.tasks * self.episodes) as f64
            * particles.max(spaces.horizon as f64 * Self::tape_numbers(&network))
    }

    fn tape_numbers(network: &Network) -> f64 {
        TAPE_NUMBERS * network.widths.iter().sum::<usize>() as f64
    }

    pub(crate) fn network(&self, spaces: &Spaces) -> Network {
        let inputs =
            spaces.observation_size + if self.kind == Kind::Bruno { self.own.bruno.belief_size() } else { 0 };
        Network {
            widths: [&[inputs], &self.shared.hidden[..], &[spaces.choices.unwrap_or(spaces.action_size())]]
                .concat(),
            activation: self.shared.activation,
            weight_noise: self.kind == Kind::Dams && self.own.dams.has_weight_noise(),
            is_categorical: spaces.choices.is_some(),
        }
    }

    pub(crate) fn backend(&self, network: &Network, workers: &Workers) -> Box<dyn Backend> {
        match (workers.device(), self.backend) {
            (Some(device), _) => Box::new(Batched::on(network.clone(), device)),
            (None, BackendKind::Fused) => Box::new(Fused::new(network.clone())),
            (None, BackendKind::Dfdx) => {
                Box::new(Batched::exact(network.clone(), workers.threads().min(self.tasks)))
            }
        }
    }
}
