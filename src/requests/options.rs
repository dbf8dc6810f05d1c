//! Flags that several commands share.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;

use clap::{Args, ValueEnum};
use quickpaw_nn::Device;

use crate::config::{Config, Draft, Split, split_assignment};
use crate::evaluation::EvalSettings;
use crate::run::{Run, Which};
use crate::{Error, Listener, Registry, machine};

/// Beyond any one machine's cores.
const MAX_THREADS: usize = 4096;

/// How many cores to use.
#[derive(Args, Default)]
pub struct Threads {
    /// Worker threads; results do not depend on them [default: all cores]
    #[arg(long, value_name = "N", global = true)]
    pub threads: Option<usize>,
}

impl Threads {
    pub(crate) fn get(&self) -> Result<NonZeroUsize, Error> {
        let Some(count) = self.threads else { return Ok(machine::all_cores()) };
        let threads = NonZeroUsize::new(count).filter(|_| count <= MAX_THREADS);
        threads.ok_or_else(|| Error::Input(format!("--threads is {count}: expected 1 to {MAX_THREADS}")))
    }
}

/// Where the learner runs.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
#[non_exhaustive]
pub enum DeviceName {
    /// The processor
    #[default]
    Cpu,
    /// An NVIDIA GPU
    Cuda,
    /// The code that runs on a GPU, on dfdx's CPU device
    #[value(hide = true)]
    CpuDfdx,
}

impl DeviceName {
    /// Opens the device, or gives `None` for the CPU's own fast code.
    pub(crate) fn open(self) -> Result<Option<Device>, Error> {
        match self {
            Self::Cpu => Ok(None),
            Self::CpuDfdx => Ok(Some(Device::exact())),
            Self::Cuda => {
                Device::cuda().map(Some).map_err(|cause| Error::Input(format!("--device cuda: {cause}")))
            }
        }
    }

    pub(crate) fn open_for_graphs(self) -> Result<Device, Error> {
        Ok(self.open()?.unwrap_or_else(Device::cpu))
    }
}

/// Leave to run code.
#[derive(Args, Default)]
pub struct Trust {
    /// Let a run from elsewhere run the Python environment that it names, now and from now on
    #[arg(long)]
    pub trust: bool,
}

impl Trust {
    pub(crate) fn grant(&self, runs: &[Run]) {
        runs.iter().filter(|_| self.trust).for_each(Run::trust);
    }
}

/// Changes to a config.
#[derive(Args, Default)]
#[non_exhaustive]
pub struct Overrides {
    /// The physics engine: rapier, or simd, which is the faster
    #[arg(long)]
    pub engine: Option<String>,
    /// Change a setting, such as agent.kind=maml; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl Overrides {
    /// The config called `name`, with these changes.
    pub(crate) fn draft(&self, name: &Path, registry: &Registry) -> Result<Draft, Error> {
        self.over(Draft::for_new_run(name, registry)?)
    }

    pub(crate) fn over(&self, draft: Draft) -> Result<Draft, Error> {
        let mut draft = draft.with(&self.set)?;
        self.engine
            .iter()
            .try_for_each(|engine| draft.set_by("--engine", "env.engine", engine.as_str().into()))?;
        Ok(draft)
    }

    pub(crate) fn apply(&self, run: Run, registry: &Registry) -> Result<Run, Error> {
        self.over(run.draft())?;
        let engine = self.engine.as_ref().map(|engine| format!("env.engine={engine}"));
        run.with(&self.set.iter().chain(&engine).map(String::as_str).collect::<Vec<_>>(), registry)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.engine.is_none() && self.set.is_empty()
    }

    pub(crate) fn apply_all(&self, runs: Vec<Run>, registry: &Registry) -> Result<Vec<Run>, Error> {
        runs.into_iter().map(|run| self.apply(run, registry)).collect()
    }
}

/// How a trained agent adapts.
#[derive(Args, Default)]
#[non_exhaustive]
pub struct Adaptation {
    /// Episodes that each adaptation step learns from [default: as in training]
    #[arg(long, value_name = "N")]
    pub adapt_episodes: Option<usize>,
    /// Decides the tasks and all other randomness
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Act without noise, in adaptation too
    #[arg(long)]
    pub mean_actions: bool,
    /// See [`Trust`].
    #[command(flatten)]
    pub trust: Trust,
    /// last, best (by smoothed return), or an iteration that keep_every kept
    #[arg(long, default_value = "last")]
    pub checkpoint: Which,
    /// See [`Threads`].
    #[command(flatten)]
    pub threads: Threads,
}

impl Adaptation {
    pub(crate) fn settings(&self, steps: usize) -> Result<EvalSettings, Error> {
        let Self { adapt_episodes, seed, mean_actions, .. } = *self;
        Ok(EvalSettings {
            steps,
            adapt_episodes,
            seed,
            mean_actions,
            threads: self.threads.get()?,
            ..EvalSettings::default()
        })
    }
}

/// How a trained agent is measured.
#[derive(Args, Default)]
#[non_exhaustive]
pub struct Measurement {
    /// Adaptation steps [default: 3]
    #[arg(long, value_name = "K")]
    pub steps: Option<usize>,
    /// Tasks to adapt to [default: 40, or all of a set, and a small one several times]
    #[arg(long, value_name = "N")]
    pub tasks: Option<usize>,
    /// Take the tasks from a set of the config's [tasks], instead of drawing new ones [default: if its tasks are listed]
    #[arg(long)]
    pub split: Option<Split>,
    /// Episodes that each return is measured on [default: as in training]
    #[arg(long, value_name = "N")]
    pub episodes: Option<usize>,
    /// Give every task this value, such as goal=2.5; its other values are still drawn
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parse_task_value)]
    pub task: Vec<(String, f64)>,
    /// See [`Adaptation`].
    #[command(flatten)]
    pub adaptation: Adaptation,
}

pub(super) fn parse_task_value(assignment: &str) -> Result<(String, f64), String> {
    let (name, text) = split_assignment(assignment).map_err(|cause| cause.to_string())?;
    Ok((name.to_owned(), text.parse().map_err(|_| "expected a number")?))
}

impl Measurement {
    /// Warns of each method among `runs` that cannot adapt as it is asked to.
    pub(crate) fn warn(&self, runs: &[Run], listener: &dyn Listener) {
        let is_stuck = |run: &&Run| {
            self.adaptation.mean_actions
                && self.steps != Some(0)
                && run.record.is_none()
                && run.config.learner.adapts_by_gradient()
        };
        let methods: BTreeSet<_> = runs.iter().filter(is_stuck).map(|run| run.config.method()).collect();
        for method in methods {
            listener.warning(&format!(
                "{method} learns a task from the noise of its actions, so with --mean-actions it cannot adapt"
            ));
        }
    }

    /// What gives the settings for a run's config.
    pub(crate) fn settings(&self) -> Result<impl Fn(&Config) -> EvalSettings, Error> {
        let usual = self.adaptation.settings(self.steps.unwrap_or(EvalSettings::default().steps))?;
        let split = |config: &Config| self.split.or(config.splits.usual());
        Ok(move |config: &Config| EvalSettings {
            tasks: self.tasks.unwrap_or_else(|| EvalSettings::tasks_for(config, split(config))),
            split: split(config),
            episodes: self.episodes,
            task_values: vec![self.task.clone()],
            ..usual.clone()
        })
    }
}
