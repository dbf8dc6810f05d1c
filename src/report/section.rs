//! Sorts runs into environments and groups of seeds.

use super::group::{Group, Section};
use super::labels::{self, Candidate, Label, tell_apart};
use crate::Error;
use crate::evaluation::EvalSettings;
use crate::run::Run;

/// Groups come in the order of their first runs. `labels` are the values of `--label`, and `evaluation` says
/// which values of the task are fixed.
pub(crate) fn sections<'a>(
    runs: &'a [Run],
    labels: &[String],
    evaluation: &EvalSettings,
) -> Result<Vec<Section<'a>>, Error> {
    let described = runs.iter().map(|run| (run, run.experiment()));
    let groups = classes(described, |a, b| a.1 == b.1).into_iter().map(|seeds| Group {
        label: seeds[0].0.config.method(),
        runs: seeds.iter().map(|(run, _)| *run).collect(),
        settings: seeds[0].1.clone(),
        ..Group::default()
    });
    let groups: Vec<_> = groups.collect();
    let candidates: Vec<_> = groups.iter().map(|group| Candidate::of(&group.runs, &group.settings)).collect();
    let given = labels::assign(labels, &candidates)?;
    let labelled = groups.into_iter().zip(given);
    let by_env = classes(labelled, |a, b| a.0.runs[0].trained.env_id() == b.0.runs[0].trained.env_id());
    Ok(by_env.into_iter().map(|members| section(members, evaluation)).collect())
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

fn section<'a>(members: Vec<(Group<'a>, Option<Label>)>, evaluation: &EvalSettings) -> Section<'a> {
    let (mut groups, given): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    let first = groups[0].runs[0];
    let mut shared = first.trained.env_notes();
    shared.retain(|note| groups.iter().all(|group| group.runs[0].trained.env_notes().contains(note)));
    // A label of the user's must not hide that the environments differ.
    let stems = groups.iter().zip(&given).map(|(group, given)| {
        let name = given.as_ref().map_or(&group.label, |label| &label.name).clone();
        let own_notes = group.runs[0].trained.env_notes().into_iter().filter(|note| !shared.contains(note));
        [name].into_iter().chain(own_notes).collect::<Vec<_>>().join(", ")
    });
    let mut names: Vec<_> = stems.collect();
    // Groups without a label, and groups that one label names together, still have to be told apart.
    for class in classes(0..groups.len(), |&a, &b| given[a] == given[b]) {
        let settings: Vec<_> = class.iter().map(|&at| groups[at].settings.clone()).collect();
        let longer = tell_apart(class.iter().map(|&at| names[at].clone()).collect(), &settings);
        class.into_iter().zip(longer).for_each(|(at, name)| names[at] = name);
    }
    groups.iter_mut().zip(names).for_each(|(group, name)| group.label = name);

    let mut section = Section::new(&first.trained, shared, groups);
    section.changes = [first.changes.clone(), evaluation.fixed_values()].concat();
    section
}
