//! Sorts runs into environments and groups of seeds.

use std::borrow::Cow;
use std::collections::HashMap;

use quickpaw_envs::Task;

use super::labels::{self, Candidate, Label, tell_apart};
use crate::Error;
use crate::config::{Budget, Flat};
use crate::evaluation::Evaluation;
use crate::run::{self, Run};
use crate::trainer::Progress;

/// The runs on one environment id. Only these share axes.
pub(super) struct Section<'a> {
    pub env: &'a str,
    /// The id, with the engine and the overrides that all groups have.
    pub title: String,
    pub groups: Vec<Group<'a>>,
    pub notes: Vec<String>,
}

/// Runs that differ in nothing but their seed and their length.
pub(super) struct Group<'a> {
    pub label: String,
    pub runs: Vec<&'a Run>,
    /// What its runs have in common.
    pub settings: Flat,
    /// By run, all of the same iterations.
    pub histories: Vec<Cow<'a, [Progress]>>,
    /// By run, once a plot needs them.
    pub evaluations: Vec<Evaluation>,
    /// Of the first run, once a plot needs them.
    pub beliefs: Vec<BeliefPath>,
}

/// How the belief moves in one task.
pub(super) struct BeliefPath {
    pub task: Task,
    /// What its steps are.
    pub axis: &'static str,
    /// The belief before each step.
    pub beliefs: Vec<Vec<f32>>,
}

impl Group<'_> {
    /// The names of its runs' folders.
    pub fn folders(&self) -> String {
        let name =
            |run: &&Run| run.folder.file_name().unwrap_or(run.folder.as_os_str()).display().to_string();
        self.runs.iter().map(name).collect::<Vec<_>>().join(", ")
    }
}

/// Groups come in the order of their first runs. `labels` are the values of `--label`.
pub(super) fn sections<'a>(runs: &'a [Run], labels: &[String]) -> Result<Vec<Section<'a>>, Error> {
    let described = runs.iter().map(|run| (run, run.experiment()));
    let groups = classes(described, |a, b| a.1 == b.1).into_iter().map(|seeds| Group {
        label: seeds[0].0.config.method(),
        runs: seeds.iter().map(|(run, _)| *run).collect(),
        settings: seeds[0].1.clone(),
        histories: vec![],
        evaluations: vec![],
        beliefs: vec![],
    });
    let groups: Vec<_> = groups.collect();
    let candidates: Vec<_> = groups.iter().map(|group| Candidate::of(&group.runs, &group.settings)).collect();
    let given = labels::assign(labels, &candidates)?;
    let labelled = groups.into_iter().zip(given);
    classes(labelled, |a, b| a.0.runs[0].config.env_id() == b.0.runs[0].config.env_id())
        .into_iter()
        .map(section)
        .collect()
}

/// Sorts `items` into classes, in the order of their appearance.
fn classes<T>(items: impl IntoIterator<Item = T>, are_alike: impl Fn(&T, &T) -> bool) -> Vec<Vec<T>> {
    let mut classes = Vec::<Vec<T>>::new();
    for item in items {
        match classes.iter_mut().find(|class| are_alike(&class[0], &item)) {
            Some(class) => class.push(item),
            None => classes.push(vec![item]),
        }
    }
    classes
}

fn section<'a>(members: Vec<(Group<'a>, Option<Label>)>) -> Result<Section<'a>, Error> {
    let (mut groups, given): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    let configs: Vec<_> = groups.iter().map(|group| &group.runs[0].config).collect();
    let mut shared = configs[0].env_notes();
    shared.retain(|note| configs.iter().all(|config| config.env_notes().contains(note)));
    // A label of the user's must not hide that the environments differ.
    let stems = groups.iter().zip(&given).map(|(group, given)| {
        let name = given.as_ref().map_or(&group.label, |label| &label.name).clone();
        let own_notes = group.runs[0].config.env_notes().into_iter().filter(|note| !shared.contains(note));
        [name].into_iter().chain(own_notes).collect::<Vec<_>>().join(", ")
    });
    let mut names: Vec<_> = stems.collect();
    // Groups without a label, and groups that one label names together, still have to be told apart.
    for class in classes(0..groups.len(), |&a, &b| given[a] == given[b]) {
        let settings: Vec<_> = class.iter().map(|&at| groups[at].settings.clone()).collect();
        let longer = tell_apart(class.iter().map(|&at| names[at].clone()).collect(), &settings);
        class.into_iter().zip(longer).for_each(|(at, name)| names[at] = name);
    }

    let env = configs[0].env_id();
    let mut notes = Vec::new();
    for (group, name) in groups.iter_mut().zip(names) {
        notes.extend(group.read_histories()?.into_iter().map(|note| format!("{name}: {note}")));
        group.label = name;
    }
    Ok(Section { env, title: [vec![env.to_owned()], shared].concat().join(", "), groups, notes })
}

impl Group<'_> {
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
                Budget::Iterations(total) => total.to_string(),
                Budget::EnvSteps(total) => format!("a budget of {total} steps"),
            };
            notes.push(format!(
                "seed {} is unfinished, at iteration {} of {total}",
                run.config.seed,
                run.iteration()
            ));
        }
        notes.extend(run::repeated_seed(&self.runs));
        Ok(notes)
    }
}
