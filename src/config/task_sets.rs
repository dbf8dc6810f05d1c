//! Draws the sets of a config's `[tasks]`, and keeps held-out tasks out of training.

use std::collections::HashSet;

use quickpaw_envs::{Family, Stream, Task};

use super::Config;
use super::splits::{Split, Splits, Wanted};
use crate::Error;

const SPLITS: [Split; 2] = [Split::Train, Split::Test];
/// Draws that stand for a whole family.
const SAMPLE: usize = 1000;
/// Further draws for each task that is taken. One that is left, and as likely as those, is then missed
/// with a probability of e⁻²⁰.
const PATIENCE: usize = 20;

/// The fixed sets. An empty one is not fixed.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct TaskSets {
    train: Vec<Task>,
    test: Vec<Task>,
    /// What training passes over where it draws its tasks anew.
    held_out: Taken,
}

/// Tasks, told apart by their values. One without values counts as unlike any other.
#[derive(Debug, Default, PartialEq)]
struct Taken(HashSet<Vec<(String, u64)>>);

/// What equal tasks have in common.
pub(crate) fn task_key(task: &Task) -> Vec<(String, u64)> {
    // Adding zero turns −0 into 0.
    task.values.iter().map(|(name, value)| (name.clone(), (value + 0.0).to_bits())).collect()
}

impl Taken {
    fn of(tasks: &[Task]) -> Self {
        Self(tasks.iter().map(task_key).collect())
    }

    fn has(&self, task: &Task) -> bool {
        !task.values.is_empty() && self.0.contains(&task_key(task))
    }

    /// The first of `candidates` that is not taken, unless there seems to be none.
    fn first_free(&self, candidates: impl Iterator<Item = Task>) -> Option<Task> {
        candidates.take(SAMPLE + PATIENCE * self.0.len()).find(|task| !self.has(task))
    }
}

impl TaskSets {
    pub(super) fn draw(splits: &Splits, family: &dyn Family) -> Result<Self, Error> {
        let candidates = |split: Split| candidates(splits, family, split);
        let mut sets = SPLITS.map(|split| match splits.wanted(split) {
            Wanted::Count(_) => vec![],
            Wanted::List(list) => {
                let replaced = list.iter().zip(candidates(split)).map(|(values, mut task)| {
                    task.values.extend(values.clone());
                    task
                });
                replaced.collect::<Vec<_>>()
            }
        });
        let mut taken = Taken::of(&sets.concat());
        for (split, set) in SPLITS.into_iter().zip(&mut sets) {
            let mut candidates = candidates(split);
            while set.len() < splits.size(split) {
                let task =
                    taken.first_free(&mut candidates).ok_or_else(|| too_few(splits, split, set.len()))?;
                taken.0.insert(task_key(&task));
                set.push(task);
            }
        }
        let [train, test] = sets;
        let holds_out = train.is_empty() && splits.is_counted(Split::Test);
        let sets = Self { train, test, held_out: if holds_out { taken } else { Taken::default() } };
        if holds_out {
            sets.draw_for_training(family, Stream::new(splits.seed))?;
        }
        Ok(sets)
    }

    pub fn get(&self, split: Split) -> &[Task] {
        match split {
            Split::Train => &self.train,
            Split::Test => &self.test,
        }
    }

    /// Whether training passes over `task`, where it draws its tasks anew.
    pub(super) fn holds_out(&self, task: &Task) -> bool {
        self.held_out.has(task)
    }

    /// The task that belongs to `stream`, or another if that one is held out.
    pub fn draw_for_training(&self, family: &dyn Family, stream: Stream) -> Result<Task, Error> {
        let streams = [stream].into_iter().chain((0..).map(|attempt| stream.named("redraw").at(attempt)));
        self.held_out.first_free(streams.map(|stream| draw_task(family, stream))).ok_or_else(|| {
            Error::Input(format!(
                "`tasks.test` is {}, which leaves no task to train on: lower it, or list the sets",
                self.test.len()
            ))
        })
    }
}

/// The tasks that a set is taken from, in order.
fn candidates(splits: &Splits, family: &dyn Family, split: Split) -> impl Iterator<Item = Task> {
    let stream = Stream::new(splits.seed).named(split.name());
    (0..).map(move |index| family.task(stream.at(index).seed()))
}

fn too_few(splits: &Splits, split: Split, found: usize) -> Error {
    Error::Input(format!(
        "`tasks.{}` is {}, but the environment gives only {found} that differ from one another and from \
         the other set: lower the counts, or list the sets",
        split.name(),
        splits.size(split)
    ))
}

/// The task that belongs to `stream`.
pub(crate) fn draw_task(family: &dyn Family, stream: Stream) -> Task {
    family.task(stream.named("task").seed())
}

/// Tasks that stand for a whole family.
pub(super) fn sample_tasks(family: &dyn Family) -> impl Iterator<Item = Task> {
    (0..SAMPLE).map(|index| draw_task(family, Stream::new(0).at(index)))
}

impl Config {
    /// The sets of `[tasks]`, or an error if the environment has too few tasks for them.
    pub(crate) fn task_sets(&self) -> Result<&TaskSets, Error> {
        let draw = || TaskSets::draw(&self.splits, &*self.family);
        self.drawn_sets.get_or_init(draw).as_ref().map_err(Error::clone)
    }

    pub(super) fn sample_tasks(&self) -> impl Iterator<Item = Task> {
        sample_tasks(&*self.family)
    }

    /// The least and the greatest value called `name` that training meets.
    pub(crate) fn training_range(&self, name: &str) -> Option<[f64; 2]> {
        let stated = || self.resolved["env"].get("task")?.get(name)?.get("uniform")?.clone().try_into().ok();
        let tasks = match (self.task_sets().ok()?.get(Split::Train), stated()) {
            ([], Some(range)) => return Some(range),
            ([], None) => self.sample_tasks().collect(),
            (fixed, _) => fixed.to_vec(),
        };
        let values = || tasks.iter().filter_map(|task| task.values.get(name).copied());
        Some([values().reduce(f64::min)?, values().reduce(f64::max)?])
    }

    /// Whether a draw is passed over, in a counted set or in training, because another set has that task.
    pub(crate) fn passes_over_tasks(&self) -> bool {
        let Ok(sets) = self.task_sets() else { return true };
        let skips = |split: Split| {
            let first = candidates(&self.splits, &*self.family, split);
            self.splits.is_counted(split)
                && sets.get(split).iter().zip(first).any(|(task, first)| *task != first)
        };
        SPLITS.into_iter().any(skips)
            || !sets.held_out.0.is_empty() && self.sample_tasks().any(|task| sets.held_out.has(&task))
    }

    /// What keeps the test set from being held out.
    pub(crate) fn split_warnings(&self) -> Vec<String> {
        let is_drawn = SPLITS.into_iter().any(|split| self.splits.is_drawn(split));
        let Some(sets) = is_drawn.then(|| self.task_sets().ok()).flatten() else {
            return vec![];
        };
        if sets.test.iter().any(|task| task.values.is_empty()) {
            return vec![
                "the tasks have no named values to tell them apart, so a test task may be a training task"
                    .into(),
            ];
        }
        let trained = match &sets.train[..] {
            [] => Taken::of(&self.sample_tasks().collect::<Vec<_>>()),
            train => Taken::of(train),
        };
        let leaked = sets.test.iter().filter(|task| trained.has(task) && !sets.held_out.has(task)).count();
        Vec::from_iter((leaked > 0).then(|| {
            format!(
                "{leaked} of the {} test tasks are training tasks, since a list stands as it is written",
                sets.test.len()
            )
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Registry;

    fn load(name: &str, assignments: &[&str]) -> Config {
        Config::load(name, assignments, &Registry::builtin()).unwrap()
    }

    #[test]
    fn counts_take_every_task_once_up_to_the_last() {
        for (seed, size) in (0..60).zip([2, 3, 10, 50].into_iter().cycle()) {
            let goals = format!("env.task.goal={{choice={:?}}}", Vec::from_iter(0..size));
            let train = 1 + seed % (size - 1);
            let with_test = |test: usize| {
                load("cheetah-vel", &[&goals, &format!("tasks={{seed={seed},train={train},test={test}}}")])
            };
            let config = with_test(size - train);
            let sets = config.task_sets().unwrap();
            assert_eq!(sets.train.len(), train);
            assert_eq!(Taken::of(&[&sets.train[..], &sets.test].concat()).0.len(), size);
            assert!(with_test(size - train + 1).task_sets().is_err());
        }
    }

    #[test]
    fn sets_that_are_distinct_by_themselves_are_the_plain_draws() {
        let config = load("cheetah-vel-pearl", &[]);
        for (split, size) in [(Split::Train, 100), (Split::Test, 30)] {
            let plain = |index| config.family.task(Stream::new(0).named(split.name()).at(index).seed());
            assert_eq!(config.task_sets().unwrap().get(split), Vec::from_iter((0..size).map(plain)));
        }
        assert!(!config.passes_over_tasks() && config.warnings().is_empty());
    }
}
