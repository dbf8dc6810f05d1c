//! Sorts runs into environments and groups of seeds, and names the groups.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use quickpaw_envs::Task;

use crate::Error;
use crate::config::Budget;
use crate::config::Flat;
use crate::evaluation::Evaluation;
use crate::run::Run;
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
    /// By run, all of one length.
    pub histories: Vec<Cow<'a, [Progress]>>,
    /// By run, once a plot needs them.
    pub evaluations: Vec<Evaluation>,
    /// Of the first run, once a plot needs them.
    pub beliefs: Vec<BeliefPath>,
}

/// How the belief moves through one episode.
pub(super) struct BeliefPath {
    pub task: Task,
    /// The belief before each step.
    pub beliefs: Vec<Vec<f32>>,
}

pub(super) fn sections<'a>(runs: &'a [Run], labels: &[String]) -> Result<Vec<Section<'a>>, Error> {
    let seeds = in_order_of_appearance(runs, |run| serde_json::json!(run.config.experiment()).to_string());
    if !labels.is_empty() && labels.len() != seeds.len() {
        let given = labels.len();
        let groups = seeds.len();
        return Err(Error::Input(format!(
            "--label: found {given}, expected {groups}: one for each group of seeds"
        )));
    }
    let labelled = seeds.into_iter().enumerate().map(|(at, runs)| (runs, labels.get(at)));
    in_order_of_appearance(labelled, |(runs, _)| runs[0].config.env_id().to_owned())
        .into_iter()
        .map(section)
        .collect()
}

fn in_order_of_appearance<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> String) -> Vec<Vec<T>> {
    let mut places = HashMap::new();
    let mut classes = Vec::<Vec<T>>::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert(classes.len());
        classes.resize_with(classes.len().max(place + 1), Vec::new);
        classes[place].push(item);
    }
    classes
}

fn section<'a>(members: Vec<(Vec<&'a Run>, Option<&String>)>) -> Result<Section<'a>, Error> {
    let configs: Vec<_> = members.iter().map(|(runs, _)| &runs[0].config).collect();
    let settings: Vec<_> = configs.iter().map(|config| config.experiment()).collect();
    let mut shared = configs[0].env_notes();
    shared.retain(|note| configs.iter().all(|config| config.env_notes().contains(note)));
    let own_notes =
        configs.iter().map(|config| config.env_notes().into_iter().filter(|note| !shared.contains(note)));
    let own_notes: Vec<Vec<_>> = own_notes.map(Iterator::collect).collect();
    let stems =
        configs.iter().zip(&own_notes).map(|(config, notes)| [vec![config.method()], notes.clone()].concat());
    let names = tell_apart(stems.map(|parts| parts.join(", ")).collect(), &settings);

    let env = configs[0].env_id();
    let mut notes = Vec::new();
    let mut groups = Vec::new();
    for (((runs, given), name), own_notes) in members.iter().zip(names).zip(own_notes) {
        // A label of the user's must not hide that the environments differ.
        let label = given.map_or(name, |given| [vec![given.clone()], own_notes].concat().join(", "));
        let mut histories = runs.iter().map(|run| run.progress()).collect::<Result<Vec<_>, _>>()?;
        let shortest = histories.iter().map(Vec::len).min().unwrap_or(0);
        if histories.iter().any(|rows| rows.len() > shortest) {
            notes.push(format!(
                "{label}: the training curves end with the shortest run, at iteration {shortest}"
            ));
            histories.iter_mut().for_each(|rows| rows.truncate(shortest));
        }
        if let Some(run) = runs.iter().find(|run| !run.is_finished()) {
            let done = run.iteration();
            let total = match run.config.budget {
                Budget::Iterations(total) => total.to_string(),
                Budget::EnvSteps(total) => format!("a budget of {total} steps"),
            };
            notes.push(format!(
                "{label}: seed {} is unfinished, at iteration {done} of {total}",
                run.config.seed
            ));
        }
        if runs.iter().map(|run| run.config.seed).collect::<HashSet<_>>().len() < runs.len() {
            notes.push(format!("{label}: some runs have the same seed, so the interval is too narrow"));
        }
        let histories = histories.into_iter().map(Cow::Owned).collect();
        groups.push(Group { label, runs: runs.clone(), histories, evaluations: vec![], beliefs: vec![] });
    }
    Ok(Section { env, title: [vec![env.to_owned()], shared].concat().join(", "), groups, notes })
}

/// The keys whose values are not all the same.
pub(super) fn differing(settings: &[Flat]) -> Vec<&str> {
    let mut seen = HashSet::new();
    let keys = settings.iter().flat_map(Flat::keys).filter(|key| seen.insert(*key));
    keys.filter(|key| settings.iter().any(|one| one.get(key) != settings[0].get(key))).collect()
}

/// Adds settings to `names` until no two are the same, each time the one that helps most.
fn tell_apart(mut names: Vec<String>, settings: &[Flat]) -> Vec<String> {
    let distinct = |names: &[String]| names.iter().collect::<HashSet<_>>().len();
    let keys = differing(settings);
    loop {
        let with_key = |key: &&str| -> Vec<String> {
            let extend = |(name, flat): (&String, &Flat)| match flat.get(key) {
                Some(value) => format!("{name}, {}={value}", key.rsplit('.').next().unwrap_or(key)),
                None => name.clone(),
            };
            names.iter().zip(settings).map(extend).collect()
        };
        match keys.iter().rev().map(with_key).max_by_key(|names| distinct(names)) {
            Some(longer) if distinct(&longer) > distinct(&names) => names = longer,
            _ => return names,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_only_the_settings_that_tell_groups_apart() {
        let settings = ["a.lr=1\nb=1\nc=1", "a.lr=2\nb=2\nc=1", "a.lr=1\nb=1\nc=3"]
            .map(|text| Flat::of(&text.parse().unwrap()));
        assert_eq!(
            tell_apart(["X", "X", "Y"].map(String::from).into(), &settings),
            ["X, lr=1", "X, lr=2", "Y, lr=1"]
        );
        assert_eq!(tell_apart(["X", "Y", "Z"].map(String::from).into(), &settings), ["X", "Y", "Z"]);
    }
}
