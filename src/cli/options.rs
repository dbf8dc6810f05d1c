//! Flags that several commands share.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;

use clap::Args;

use super::console;
use crate::config::{Config, Draft, Split, split_assignment};
use crate::evaluation::EvalSettings;
use crate::run::{Run, Which};
use crate::{Error, Registry, machine};

/// Beyond any one machine's cores.
const MAX_THREADS: usize = 4096;

#[derive(Args)]
pub(super) struct Threads {
    /// Worker threads; results do not depend on them [default: all cores]
    #[arg(long, value_name = "N", value_parser = parse_threads, global = true)]
    pub threads: Option<NonZeroUsize>,
}

impl Threads {
    pub fn get(&self) -> NonZeroUsize {
        self.threads.unwrap_or_else(machine::all_cores)
    }
}

fn parse_threads(text: &str) -> Result<NonZeroUsize, String> {
    let threads = text.parse().ok().filter(|threads: &NonZeroUsize| threads.get() <= MAX_THREADS);
    threads.ok_or(format!("expected 1 to {MAX_THREADS}"))
}

#[derive(Args)]
pub(super) struct Overrides {
    /// The physics engine: simd is the fast one
    #[arg(long, value_parser = ["rapier", "simd", "planar"])]
    pub engine: Option<String>,
    /// Change a setting, such as agent.kind=maml; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl Overrides {
    /// The config called `name`, with these flags applied.
    pub fn draft(&self, name: &Path, registry: &Registry) -> Result<Draft, Error> {
        self.over(Draft::find(name)?, registry)
    }

    pub fn over(&self, draft: Draft, registry: &Registry) -> Result<Draft, Error> {
        let draft = draft.with(&self.set)?;
        if self.engine.is_none() {
            return Ok(draft);
        }
        // A draft that is wrong as it stands gets the flag, and its error comes later.
        let assignment = match Config::resolve(&draft, registry) {
            Ok(config) => self.engine_for(&config),
            Err(_) => self.engine.as_ref().map(|engine| format!("env.engine={engine}")),
        };
        draft.with(assignment.as_slice())
    }

    pub fn apply(&self, run: Run, registry: &Registry) -> Result<Run, Error> {
        let engine = self.engine_for(&run.config);
        run.with(&self.set.iter().chain(&engine).map(String::as_str).collect::<Vec<_>>(), registry)
    }

    pub fn apply_all(&self, runs: Vec<Run>, registry: &Registry) -> Result<Vec<Run>, Error> {
        runs.into_iter().map(|run| self.apply(run, registry)).collect()
    }

    fn engine_for(&self, config: &Config) -> Option<String> {
        let engine = self.engine.as_ref()?;
        if config.engine().is_none() {
            console::note(format!(
                "note: {} has no physics engine, so --engine has no effect",
                config.env_id()
            ));
        }
        config.engine().map(|_| format!("env.engine={engine}"))
    }
}

/// How a trained agent adapts.
#[derive(Args)]
pub(super) struct Adaptation {
    /// Episodes that each adaptation step learns from [default: as in training]
    #[arg(long, value_name = "N")]
    adapt_episodes: Option<usize>,
    /// Decides the tasks and all other randomness
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Act without noise, in adaptation too
    #[arg(long)]
    mean_actions: bool,
    /// last, best (by smoothed return), or an iteration that keep_every kept
    #[arg(long, default_value = "last")]
    pub checkpoint: Which,
    #[command(flatten)]
    threads: Threads,
}

impl Adaptation {
    pub fn settings(&self, steps: usize) -> EvalSettings {
        let Self { adapt_episodes, seed, mean_actions, .. } = *self;
        EvalSettings {
            steps,
            adapt_episodes,
            seed,
            mean_actions,
            threads: self.threads.get(),
            ..EvalSettings::default()
        }
    }
}

/// How a trained agent is measured.
#[derive(Args)]
pub(super) struct Measurement {
    /// Adaptation steps
    #[arg(long, value_name = "K", default_value_t = 3)]
    steps: usize,
    /// Tasks to adapt to [default: 40, or all of --split]
    #[arg(long, value_name = "N")]
    tasks: Option<usize>,
    /// Take the tasks from a set of the config's [tasks], instead of drawing new ones
    #[arg(long)]
    split: Option<Split>,
    /// Episodes that each return is measured on [default: as in training]
    #[arg(long, value_name = "N")]
    episodes: Option<usize>,
    /// Give every task this value, such as goal=2.5; its other values are still drawn
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parse_task_value)]
    task: Vec<(String, f64)>,
    #[command(flatten)]
    pub adaptation: Adaptation,
}

pub(super) fn parse_task_value(assignment: &str) -> Result<(String, f64), String> {
    let (name, text) = split_assignment(assignment).map_err(|cause| cause.to_string())?;
    let value = text.parse().ok().filter(|value: &f64| (*value as f32).is_finite());
    Ok((name.to_owned(), value.ok_or("expected a number")?))
}

impl Measurement {
    /// Warns of each method among `runs` that cannot adapt as it is asked to.
    pub fn warn(&self, runs: &[Run]) {
        let is_stuck = |run: &&Run| {
            self.adaptation.mean_actions && self.steps > 0 && run.config.learner.adapts_by_gradient()
        };
        let methods: BTreeSet<_> = runs.iter().filter(is_stuck).map(|run| run.config.method()).collect();
        console::warn(methods.iter().map(|method| {
            format!(
                "{method} learns a task from the noise of its actions, so with --mean-actions it cannot adapt"
            )
        }));
    }

    pub fn settings(&self, config: &Config) -> EvalSettings {
        let usual =
            self.split.map_or(EvalSettings::default().tasks, |split| config.splits.size(split).max(1));
        EvalSettings {
            tasks: self.tasks.unwrap_or(usual),
            split: self.split,
            episodes: self.episodes,
            task_values: vec![self.task.clone()],
            ..self.adaptation.settings(self.steps)
        }
    }
}
