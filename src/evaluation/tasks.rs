//! The tasks of an evaluation.

use std::collections::HashMap;

use quickpaw_envs::{Family, Stream, Task};

use super::settings::EvalSettings;
use crate::Error;
use crate::config::{Config, draw_task, task_key};

/// The draws that are looked at for each one that is taken, once a task has come twice.
const PATIENCE: usize = 20;
const LEAST_DRAWS: usize = 1000;

/// Each task, and the stream of everything that happens in it.
pub(crate) fn test_tasks(config: &Config, settings: &EvalSettings) -> Result<Vec<(Task, Stream)>, Error> {
    let lists = settings.task_values.len().max(1);
    let count = settings.tasks.div_ceil(lists);
    let stream = Stream::new(settings.seed).named("evaluation");
    let drawn = match settings.split.or(config.splits.usual()) {
        Some(split) => config.task_sets()?.get(split).iter().cycle().take(count).cloned().collect(),
        None => evenly(&*config.family, stream, count),
    };
    let task = |index: usize| {
        let mut task = drawn[index / lists].clone();
        for (name, value) in settings.task_values.get(index % lists).into_iter().flatten() {
            task.set(name, *value).map_err(|cause| Error::Input(format!("{}: {cause}", config.env_id())))?;
        }
        Ok((task, stream.at(index / lists)))
    };
    (0..settings.tasks).map(task).collect()
}

/// `count` draws. Of a finite set of equally likely tasks, none comes again before all have come.
fn evenly(family: &dyn Family, stream: Stream, count: usize) -> Vec<Task> {
    let draw = |index: usize| draw_task(family, stream.at(index));
    let mut counts = HashMap::new();
    // How often each draw's task had come before.
    let mut repeats = |task: &Task| {
        let seen = counts.entry(task_key(task)).or_insert(0_usize);
        std::mem::replace(seen, *seen + 1)
    };
    let first = Vec::from_iter((0..count).map(draw));
    let mut ranks = Vec::from_iter(first.iter().map(&mut repeats));
    if ranks.iter().all(|&rank| rank == 0) || first[0].values.is_empty() {
        return first;
    }
    ranks.extend((count..LEAST_DRAWS + PATIENCE * count).map(|index| repeats(&draw(index))));
    // Pearson's statistic has a mean of the number of tasks, and twice that variance. Where some are likelier than
    // others, meeting them evenly would change the mean.
    let tasks = counts.len() as f64;
    let expected = ranks.len() as f64 / tasks;
    let squares: usize = counts.values().map(|seen| seen * seen).sum();
    if squares as f64 / expected - ranks.len() as f64 > tasks + 5.0 * (2.0 * tasks).sqrt() + 5.0 {
        return first;
    }
    let mut order = Vec::from_iter(0..ranks.len());
    order.sort_by_key(|&index| ranks[index]);
    order[..count].iter().copied().map(draw).collect()
}
