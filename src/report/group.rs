//! Groups of seeds, and the sections that they stand in.

use std::borrow::Cow;
use std::collections::HashMap;

use quickpaw_envs::Task;

use super::posterior;
use crate::Error;
use crate::config::{Budget, Config, Flat};
use crate::evaluation::{Evaluation, StepReturn};
use crate::run::{self, Run};
use crate::statistics::{Estimate, mean};
use crate::trainer::Progress;

/// Iterations that the final returns are averaged over.
pub(crate) const FINAL_WINDOW: usize = 10;
/// Letters of settings that a title has room for.
const TITLE_ROOM: usize = 40;

/// The runs that were trained on one environment id. Only these share axes.
pub(crate) struct Section<'a> {
    pub(super) env: &'a str,
    /// Without an id, an environment's settings define it, and do not set it apart from a benchmark.
    has_id: bool,
    /// The engine and the overrides that all groups were trained with.
    shared: Vec<String>,
    /// What evaluation changes, as `KEY=VALUE`.
    pub(super) changes: Vec<String>,
    pub groups: Vec<Group<'a>>,
    pub(super) notes: Vec<String>,
}

/// Runs that differ in nothing but their seed, and how far they have come.
#[derive(Default)]
pub(crate) struct Group<'a> {
    pub label: String,
    pub runs: Vec<&'a Run>,
    /// By run, once they are evaluated.
    pub evaluations: Vec<Evaluation>,
    /// What its runs have in common.
    pub(super) settings: Flat,
    pub(super) colour: usize,
    /// By run, all of the same iterations, once they are read.
    pub(super) histories: Vec<Cow<'a, [Progress]>>,
    /// The episodes that an adaptation step of the evaluations learned from.
    pub(super) episodes_in_step: usize,
    /// By run, on the tasks of `--grid`.
    pub(super) on_grid: Vec<Evaluation>,
    /// Of the first run, if a plot needs them.
    pub(super) beliefs: Vec<BeliefPath>,
    pub(super) particles: Vec<Particles>,
    pub(super) posteriors: Vec<posterior::Path>,
    /// By run, the coverage of a posterior at each level.
    pub(super) coverages: Vec<Vec<f64>>,
}

/// How the belief moves in one task.
pub(super) struct BeliefPath {
    pub task: Task,
    /// What its steps are.
    pub axis: &'static str,
    /// The belief before each step.
    pub beliefs: Vec<Vec<f32>>,
}

/// What the adapted agent holds of one task.
pub(super) struct Particles {
    pub task: Task,
    /// What its rows are.
    pub kind: &'static str,
    /// One for each episode.
    pub rows: Vec<Vec<f64>>,
}

impl<'a> Section<'a> {
    pub(super) fn new(config: &'a Config, shared: Vec<String>, groups: Vec<Group<'a>>) -> Self {
        let has_id = config.resolved["env"].get("id").is_some();
        Self { env: config.env_id(), has_id, shared, changes: vec![], groups, notes: vec![] }
    }

    /// Everything that sets its environment apart, in training or as it `is_tested`.
    pub(super) fn setting(&self, is_tested: bool) -> Vec<String> {
        let tested = (is_tested && !self.changes.is_empty())
            .then(|| format!("tested with {}", self.changes.join(", ")));
        self.shared.iter().cloned().chain(tested).collect()
    }

    /// The environment and its engine, with as much of [`Self::setting`] as fits in a line.
    pub fn title(&self, is_tested: bool) -> String {
        let brief = |settings: &[String]| {
            let short =
                |text: &String| text.trim_start_matches("env.").trim_start_matches("task.").replace(' ', "");
            match settings.iter().map(short).collect::<Vec<_>>().join(", ") {
                text if text.chars().count() <= TITLE_ROOM => text,
                _ if settings.len() == 1 => {
                    format!("another {}", settings[0].split('=').next().unwrap_or_default())
                }
                _ => format!("{} changed settings", settings.len()),
            }
        };
        let (overrides, engine): (Vec<_>, Vec<_>) =
            self.shared.iter().cloned().partition(|note| note.contains('='));
        let mut parts = [vec![self.env.to_owned()], engine].concat();
        parts.extend((self.has_id && !overrides.is_empty()).then(|| brief(&overrides)));
        parts.extend(
            (is_tested && !self.changes.is_empty()).then(|| format!("tested with {}", brief(&self.changes))),
        );
        parts.join(", ")
    }

    /// Whether its evaluations tell how often an episode succeeded.
    pub(super) fn has_success(&self) -> bool {
        self.groups.iter().flat_map(|group| &group.evaluations).any(Evaluation::has_success)
    }

    /// Reads the groups' logs, and takes note of what a reader should know of them.
    pub fn read_histories(&mut self) -> Result<(), Error> {
        for group in &mut self.groups {
            let notes = group.read_histories()?;
            self.notes.extend(notes.into_iter().map(|note| format!("{}: {note}", group.label)));
        }
        Ok(())
    }
}

impl Group<'_> {
    /// The names of its runs' folders.
    pub fn folders(&self) -> String {
        let name =
            |run: &&Run| run.folder.file_name().unwrap_or(run.folder.as_os_str()).display().to_string();
        self.runs.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    /// The evaluated return after `step` adaptation steps. A single run has its interval over tasks.
    pub(super) fn return_after(&self, step: usize) -> Estimate {
        self.pooled(step, StepReturn::returns)
    }

    /// The same for the success rate.
    pub(super) fn success_after(&self, step: usize) -> Estimate {
        self.pooled(step, StepReturn::success_rate).as_rate()
    }

    fn pooled(&self, step: usize, quantity: fn(&StepReturn) -> Estimate) -> Estimate {
        match &*Vec::from_iter(self.evaluations.iter().map(|run| quantity(&run.steps[step]))) {
            [one] => *one,
            many => Estimate::student(&Vec::from_iter(many.iter().map(|one| one.value))),
        }
    }

    /// What the intervals of [`Self::return_after`] are over.
    pub(super) fn sample<'a>(groups: impl IntoIterator<Item = &'a Group<'a>>) -> &'static str {
        let (alone, pooled): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.runs.len() == 1);
        match (&*alone, &*pooled) {
            ([], _) => "seeds",
            (_, []) => "tasks",
            _ => "seeds, or over tasks for a single run",
        }
    }

    /// The mean of `value` over the last iterations of training, if there were any.
    pub fn final_return(&self, value: fn(&Progress) -> f64) -> Option<Estimate> {
        let of_run = |rows: &Cow<[Progress]>| mean(rows.iter().rev().take(FINAL_WINDOW).map(value));
        (!self.histories[0].is_empty())
            .then(|| Estimate::student(&Vec::from_iter(self.histories.iter().map(of_run))))
    }

    /// Reads the rows of the iterations that all its runs have, and returns what a reader should know.
    fn read_histories(&mut self) -> Result<Vec<String>, Error> {
        let mut notes = Vec::new();
        let mut histories = Vec::new();
        for run in &self.runs {
            let history = run.history()?;
            if let Some(gap) = history.gap(run.iteration()) {
                notes.push(format!("seed {}: {gap}", run.config.seed));
            }
            histories.push(history.rows);
        }
        let mut counts = HashMap::<usize, usize>::new();
        histories.iter().flatten().for_each(|row| *counts.entry(row.iteration).or_default() += 1);
        histories.iter_mut().for_each(|rows| rows.retain(|row| counts[&row.iteration] == self.runs.len()));
        self.histories = histories.into_iter().map(Cow::Owned).collect();

        let shortest = self.runs.iter().map(|run| run.iteration()).min().unwrap_or(0);
        if self.runs.iter().any(|run| run.iteration() > shortest) {
            notes.push(format!("the training curves end with the shortest run, at iteration {shortest}"));
        }
        if let Some(run) = self.runs.iter().find(|run| !run.is_finished()) {
            let total = match run.config.budget {
                _ if run.record.is_some() => String::new(),
                Budget::Iterations(total) => format!(" of {total}"),
                Budget::EnvSteps(total) => format!(" of a budget of {total} steps"),
            };
            notes.push(format!(
                "seed {} is unfinished, at iteration {}{total}",
                run.config.seed,
                run.iteration()
            ));
        }
        notes.extend(run::repeated_seed(&self.runs));
        Ok(notes)
    }
}
