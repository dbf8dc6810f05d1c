//! The `[agent]`, `[batch]` and `[trpo]` tables of a config.

use quickpaw_envs::{Error, Settings, Spaces, Stream};
use toml::Table;

use crate::backend::{Backend, Objective};
use crate::dams::{Dams, DamsSettings};
use crate::fused::{Fused, MEMO_BUDGET};
use crate::maml::Maml;
use crate::meta::InnerStep;
use crate::network::{Activation, Network};
use crate::reference::Reference;
use crate::trpo::Trpo;
use crate::{Agent, Workers};

const MAX_WIDTH: usize = 4096;
const MAX_LAYERS: usize = 16;
const KINDS: [(&str, Kind); 3] = [("dams", Kind::Dams), ("maml", Kind::Maml), ("multitask", Kind::Multitask)];
const OBJECTIVES: [(&str, Objective); 2] =
    [("log-likelihood", Objective::LogLikelihood), ("ratio", Objective::Ratio)];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Dams,
    Maml,
    /// Trains one policy on all tasks, and adapts only when it is tested.
    Multitask,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum BackendKind {
    Fused,
    Dfdx,
}

/// The keys that `[agent]` and every method's own table have in common.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Shared {
    hidden: Vec<usize>,
    activation: Activation,
    pub step: InnerStep,
    pub inner_gae_lambda: f64,
    pub gae_lambda: f64,
    pub discount: f64,
}

impl Shared {
    fn defaults(kind: Kind) -> Self {
        let (rate, inner_gae_lambda) = match kind {
            Kind::Dams => (0.0, 0.9),
            Kind::Maml | Kind::Multitask => (0.1, 1.0),
        };
        let step = InnerStep { rate, objective: Objective::LogLikelihood, first_order: false };
        Self {
            hidden: vec![100, 100],
            activation: Activation::Relu,
            step,
            inner_gae_lambda,
            gae_lambda: 1.0,
            discount: 0.99,
        }
    }

    /// `self`, overridden by what `table` gives.
    fn overridden(self, table: &mut Settings) -> Result<Self, Error> {
        let widths = format!("a list of 1 to {MAX_LAYERS} layer widths, each from 1 to {MAX_WIDTH}");
        let are_widths = |hidden: &Vec<usize>| {
            (1..=MAX_LAYERS).contains(&hidden.len())
                && hidden.iter().all(|width| (1..=MAX_WIDTH).contains(width))
        };
        Ok(Self {
            hidden: table.checked("hidden", self.hidden, &widths, are_widths)?,
            activation: table.choice("activation", Some(self.activation), &Activation::NAMES)?,
            step: InnerStep {
                rate: table.number("inner_lr", self.step.rate, 0.0..=100.0)?,
                objective: table.choice("inner_objective", Some(self.step.objective), &OBJECTIVES)?,
                first_order: table.flag("first_order", self.step.first_order)?,
            },
            inner_gae_lambda: table.number("inner_gae_lambda", self.inner_gae_lambda, 0.0..=1.0)?,
            gae_lambda: table.number("gae_lambda", self.gae_lambda, 0.0..=1.0)?,
            discount: table.number("discount", self.discount, 0.0..=1.0)?,
        })
    }

    pub fn network(&self, spaces: &Spaces, weight_noise: bool) -> Network {
        let widths = [&[spaces.observation_size], &self.hidden[..], &[spaces.action_size()]].concat();
        Network { widths, activation: self.activation, weight_noise }
    }
}

/// Everything that decides how an agent learns.
#[derive(Debug, Clone, PartialEq)]
pub struct LearnerSettings {
    kind: Kind,
    backend: BackendKind,
    tasks: usize,
    episodes: usize,
    pub(crate) shared: Shared,
    pub(crate) dams: DamsSettings,
    pub(crate) trpo: Trpo,
}

impl LearnerSettings {
    /// The names of the methods, which are also the names of their tables under `[agent]`.
    pub fn methods() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|kind| kind.0)
    }

    /// Reads the learner's tables from `config`. For each method, later wins among: its defaults,
    /// `protocol` (an `[agent]` table), that table's own for the method, and the same two of `config`.
    pub fn read(config: &mut Settings, protocol: Table) -> Result<Self, Error> {
        let (kind, backend, shared, dams) = config.section("agent", |agent| {
            let kind = agent.choice("kind", Some(Kind::Dams), &KINDS)?;
            let (unread, mut shared, mut dams) =
                (agent.clone(), Shared::defaults(kind), DamsSettings::default());
            Shared::defaults(kind).overridden(agent)?;
            let backend = agent.choice(
                "backend",
                Some(BackendKind::Fused),
                &[("fused", BackendKind::Fused), ("dfdx", BackendKind::Dfdx)],
            )?;
            for (name, method) in KINDS {
                let mut settings = Shared::defaults(method);
                let mut own = |settings: Shared, table: &mut Settings| {
                    let settings = settings.overridden(table)?;
                    if method == Kind::Dams {
                        dams = dams.overridden(table)?;
                    }
                    Ok(settings)
                };
                let mut protocol = Settings::new("agent", protocol.clone());
                settings = settings.overridden(&mut protocol)?;
                settings = protocol.section(name, |table| own(settings, table))?;
                settings = settings.overridden(&mut unread.clone())?;
                settings = agent.section(name, |table| own(settings, table))?;
                if method == kind {
                    shared = settings;
                }
            }
            Ok((kind, backend, shared, dams))
        })?;
        let (tasks, episodes) = config.section("batch", |batch| {
            Ok((batch.count("tasks", 40, 1..=100_000)?, batch.count("episodes", 20, 1..=Self::MAX_EPISODES)?))
        })?;
        Ok(Self { kind, backend, tasks, episodes, shared, dams, trpo: config.section("trpo", Trpo::read)? })
    }

    /// The most episodes of one task in a batch. DAMS's particles interact in pairs.
    pub const MAX_EPISODES: usize = 5000;

    /// Tasks in an iteration.
    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// Episodes of each task in a batch.
    pub fn episodes(&self) -> usize {
        self.episodes
    }

    /// A new agent, with its first parameters drawn from `stream`.
    pub fn agent(&self, spaces: &Spaces, stream: Stream, workers: Workers) -> Box<dyn Agent> {
        match self.kind {
            Kind::Dams => Box::new(Dams::new(self, spaces, stream, workers)),
            Kind::Maml => Box::new(Maml::new(self, spaces, stream, workers)),
            Kind::Multitask => Box::new(Maml::new(self, spaces, stream, workers).without_meta_learning()),
        }
    }

    /// An upper estimate of the bytes that `rounds` batches of `tasks` × `episodes` take, together
    /// with their policies and the scratch space of `threads`.
    pub fn memory(&self, spaces: &Spaces, [rounds, tasks, episodes]: [usize; 3], threads: usize) -> f64 {
        let network = self.shared.network(spaces, self.kind == Kind::Dams);
        let [rounds, tasks, episodes, threads] =
            [rounds, tasks, episodes, threads.min(tasks)].map(|count| count as f64);
        let steps = episodes * spaces.horizon as f64;
        let step = 4.0 * (spaces.observation_size + 2 * spaces.action_size() + 2) as f64;
        let policy =
            8.0 * (network.parameter_count() as f64 + 6.0 * episodes * network.particle_size() as f64);
        let tape = match self.backend {
            BackendKind::Fused => 0.0,
            BackendKind::Dfdx => 250.0 * steps * network.widths.iter().sum::<usize>() as f64,
        };
        let scratch = 12.0 * policy + 12.0 * episodes * episodes + tape;
        let traces =
            (16 * network.widths.iter().map(|width| width + 16).sum::<usize>()) as f64 * tasks * steps;
        let slopes =
            if self.kind == Kind::Dams { 1000.0 * (network.particle_size() + 16) as f64 } else { 0.0 };
        let kept = traces.min(MEMO_BUDGET as f64) + tasks * episodes * slopes;
        (rounds + 1.0) * tasks * (steps * step + policy) + (threads + 2.0) * scratch + kept
    }

    pub(crate) fn backend(&self, network: &Network) -> Box<dyn Backend> {
        match self.backend {
            BackendKind::Fused => Box::new(Fused::new(network.clone())),
            BackendKind::Dfdx => Box::new(Reference::new(network.clone())),
        }
    }
}
