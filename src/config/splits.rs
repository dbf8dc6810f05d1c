//! The `[tasks]` table: fixed sets of tasks to train on and to test on.

use std::collections::BTreeMap;

use quickpaw_envs::{Family, Settings, Stream, Task};
use toml::Value;

use super::keys::MAX_SEED;
use crate::Error;

const MAX_TASKS: usize = 100_000;

/// One of the sets of tasks in a config's `[tasks]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Split {
    /// The tasks that training draws from
    Train,
    /// The tasks that are held out
    Test,
}

impl Split {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Test => "test",
        }
    }
}

/// The sets of tasks to train on and to test on. An empty set is not fixed: its tasks are drawn anew.
#[derive(Debug, Clone)]
pub(crate) struct Splits {
    pub seed: u64,
    train: Vec<TaskValues>,
    test: Vec<TaskValues>,
}

/// The values that replace those that a task draws.
type TaskValues = BTreeMap<String, f64>;

impl Splits {
    pub fn read(table: &mut Settings, family: &dyn Family) -> Result<Self, Error> {
        let seed = table.count("seed", 0, 0..=MAX_SEED as usize)? as u64;
        let mut set = |key: &str| match table.checked(key, Value::Integer(0), "", |_| true)? {
            Value::Array(list) if (1..=MAX_TASKS).contains(&list.len()) => {
                let example = family.task(0);
                let values = |task| {
                    listed(task, &example)
                        .map_err(|cause| Error::Input(format!("`tasks.{key}` has {task}: {cause}")))
                };
                list.iter().map(values).collect()
            }
            other => match number(&other)
                .filter(|count| count.fract() == 0.0 && (0.0..=MAX_TASKS as f64).contains(count))
            {
                Some(count) => Ok(vec![BTreeMap::new(); count as usize]),
                None => Err(Error::Input(format!(
                    "`tasks.{key}` is {:.80}: expected a count, or a list such as [{{ goal = 1.5 }}], of up to {MAX_TASKS} tasks",
                    other.to_string()
                ))),
            },
        };
        Ok(Self { seed, train: set("train")?, test: set("test")? })
    }

    fn set(&self, split: Split) -> &[TaskValues] {
        match split {
            Split::Train => &self.train,
            Split::Test => &self.test,
        }
    }

    /// The number of tasks in a set, or 0 if it is not fixed.
    pub fn size(&self, split: Split) -> usize {
        self.set(split).len()
    }

    /// Task `index` of a set, which starts again past its end.
    ///
    /// # Panics
    /// If the set is not fixed.
    pub fn task(&self, family: &dyn Family, split: Split, index: usize) -> Task {
        let index = index % self.size(split);
        let mut task = family.task(Stream::new(self.seed).named(split.name()).at(index).seed());
        task.values.extend(self.set(split)[index].clone());
        task
    }
}

/// The task that belongs to `stream`, and the stream of everything that happens in it.
pub(crate) fn draw_task(family: &dyn Family, stream: Stream) -> (Task, Stream) {
    (family.task(stream.named("task").seed()), stream)
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64)).filter(|number| number.abs() <= 1e6)
}

/// Reads a task of a list: a table of values, or one number where `example` has only one value.
fn listed(task: &Value, example: &Task) -> Result<TaskValues, String> {
    let names: Vec<_> = example.values.keys().map(String::as_str).collect();
    let mut example = example.clone();
    let mut entry = |(name, value): (&str, &Value)| {
        let number = number(value);
        // A wrong name is reported before a wrong number.
        example.set(name, number.unwrap_or_default()).map_err(|cause| cause.to_string())?;
        Ok((name.to_owned(), number.ok_or("expected numbers within ±1e6")?))
    };
    match (task, &names[..]) {
        (Value::Table(values), _) => values.iter().map(|(name, value)| entry((name, value))).collect(),
        (_, [only]) => Ok([entry((only, task))?].into()),
        _ => Err(format!("expected a table with some of a task's values, which are [{}]", names.join(", "))),
    }
}
