//! `record.json`: what a run of a method that is not ours has in place of a checkpoint.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::migrate::{self, FORMAT};
use super::{Run, Which};
use crate::config::Split;
use crate::evaluation::{EvalSettings, Evaluation};
use crate::{Error, files};

const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    format: u32,
    /// What the method is called.
    pub name: String,
    /// Whether its program came to an end without an error.
    pub is_finished: bool,
    /// No two have the same protocol.
    evaluations: Vec<Kept>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Kept {
    protocol: Protocol,
    /// The rows that had been logged by then.
    pub iteration: usize,
    pub evaluation: Evaluation,
}

/// All that decides what an evaluation measures.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Protocol {
    steps: usize,
    tasks: usize,
    split: Option<String>,
    adapt_episodes: usize,
    episodes: usize,
    seed: u64,
    mean_actions: bool,
    /// `NAME=VALUE` for each value that replaces a drawn one.
    task: Vec<String>,
    /// `KEY=VALUE` for each setting that is not that of training.
    set: Vec<String>,
}

impl Protocol {
    fn of(run: &Run, settings: &EvalSettings) -> Self {
        let [adapt_episodes, episodes] = settings.episodes_for(&run.config);
        let values = settings.task_values.iter().flatten();
        let mut task = Vec::from_iter(values.map(|(name, value)| format!("{name}={value}")));
        task.sort();
        let [tested, trained] = [&run.config, &run.trained].map(|config| config.problem());
        let changed = tested.keys().filter(|key| tested.get(key) != trained.get(key));
        let set = changed.map(|key| format!("{key}={}", tested.get(key).unwrap_or_default())).collect();
        let EvalSettings { steps, tasks, seed, mean_actions, .. } = *settings;
        let split = settings.split.map(Split::name).map(String::from);
        Self { steps, tasks, split, adapt_episodes, episodes, seed, mean_actions, task, set }
    }

    /// As `eval` takes it.
    fn flags(&self) -> String {
        let Self { steps, tasks, adapt_episodes, episodes, seed, .. } = self;
        let mut flags = vec![format!(
            "--steps {steps} --tasks {tasks} --adapt-episodes {adapt_episodes} --episodes {episodes} --seed {seed}"
        )];
        flags.extend(self.split.iter().map(|split| format!("--split {split}")));
        flags.extend(self.mean_actions.then(|| "--mean-actions".to_owned()));
        flags.extend(self.task.iter().map(|value| format!("--task {}", files::quoted(value))));
        flags.extend(self.set.iter().map(|value| format!("--set {}", files::quoted(value))));
        flags.join(" ")
    }
}

impl Record {
    pub fn new(name: &str) -> Self {
        Self { format: FORMAT, name: name.to_owned(), is_finished: false, evaluations: vec![] }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let text = files::read_text(path, MAX_BYTES)?;
        let Version { format } = serde_json::from_str(&text).map_err(files::bad_input(path))?;
        migrate::require_readable(format, FORMAT).map_err(files::bad_input(path))?;
        let record: Self = serde_json::from_str(&text).map_err(files::bad_input(path))?;
        match record.evaluations.iter().all(Kept::is_whole) {
            true => Ok(record),
            false => Err(files::bad_input(path)("damaged: an evaluation lacks some of its returns")),
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        files::write(path, serde_json::to_string(self).map_err(files::cannot_write(path))? + "\n")
    }

    /// Keeps an `evaluation` of `run`, in place of any earlier one with the same `settings`.
    pub fn keep(&mut self, run: &Run, settings: &EvalSettings, iteration: usize, evaluation: Evaluation) {
        let protocol = Protocol::of(run, settings);
        self.evaluations.retain(|kept| kept.protocol != protocol);
        self.evaluations.push(Kept { protocol, iteration, evaluation });
    }

    /// The evaluation of `run` that was made with just these `settings`.
    pub(super) fn kept(&self, run: &Run, which: Which, settings: &EvalSettings) -> Result<&Kept, Error> {
        let wanted = Protocol::of(run, settings);
        let found = self.evaluations.iter().find(|kept| kept.protocol == wanted);
        let cause = match (found, &self.evaluations[..]) {
            _ if which != Which::Last => format!("has no checkpoint {which}: it is a recorded run"),
            (Some(kept), _) => return Ok(kept),
            (None, []) => "has kept no evaluation: call `evaluate` while it is recorded".to_owned(),
            (None, all) => format!(
                "has kept no evaluation with this protocol ({}), only with {}",
                wanted.flags(),
                Vec::from_iter(all.iter().map(|kept| kept.protocol.flags())).join("; or with ")
            ),
        };
        Err(files::bad_input(&run.folder)(cause))
    }
}

impl Kept {
    fn is_whole(&self) -> bool {
        let Evaluation { steps, per_task } = &self.evaluation;
        steps.len().checked_sub(1) == Some(self.protocol.steps)
            && per_task.len() == self.protocol.tasks
            && per_task.iter().all(|task| task.returns.len() == steps.len())
    }
}
