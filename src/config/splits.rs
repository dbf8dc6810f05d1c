//! The `[tasks]` table: fixed sets of tasks to train on and to test on.

use std::collections::BTreeMap;

use quickpaw_envs::{Family, Settings, Task};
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

/// The sets of tasks to train on and to test on, as a config asks for them.
#[derive(Debug, Clone)]
pub(crate) struct Splits {
    pub seed: u64,
    train: Wanted,
    test: Wanted,
    /// Whether a test has changed how tasks are drawn.
    pub is_redrawn: bool,
}

/// One set, as a config gives it.
#[derive(Debug, Clone)]
pub(super) enum Wanted {
    /// With 0 the set is not fixed: its tasks are drawn anew.
    Count(usize),
    List(Vec<TaskValues>),
}

/// The values that replace those that a task draws.
type TaskValues = BTreeMap<String, f64>;

impl Splits {
    pub fn read(table: &mut Settings, family: &dyn Family) -> Result<Self, Error> {
        if table.has("distinct") {
            return Err(Error::Input(
                "`tasks.distinct` is gone, and counted sets never repeat a task: delete the key. For repeats, list the sets, as in `train = [{}, {}]`".into(),
            ));
        }
        Ok(Self {
            seed: table.count("seed", 0, 0..=MAX_SEED as usize)? as u64,
            train: Wanted::read(table, "train", family)?,
            test: Wanted::read(table, "test", family)?,
            is_redrawn: false,
        })
    }

    pub(super) fn wanted(&self, split: Split) -> &Wanted {
        match split {
            Split::Train => &self.train,
            Split::Test => &self.test,
        }
    }

    /// The number of tasks in a set, or 0 if it is not fixed.
    pub fn size(&self, split: Split) -> usize {
        match self.wanted(split) {
            Wanted::Count(count) => *count,
            Wanted::List(list) => list.len(),
        }
    }

    /// The set that tests take unless they are told. Where training has only listed tasks, drawn ones would be of a
    /// distribution that it never met.
    pub fn usual(&self) -> Option<Split> {
        let is_listed = |split| self.size(split) > 0 && !self.is_drawn(split);
        let set = if is_listed(Split::Test) { Split::Test } else { Split::Train };
        (is_listed(Split::Train) && !self.is_redrawn).then_some(set)
    }

    /// Whether a set is fixed, and given as a count.
    pub(super) fn is_counted(&self, split: Split) -> bool {
        matches!(self.wanted(split), Wanted::Count(1..))
    }

    /// Whether a set has a task that the user has not chosen.
    pub(super) fn is_drawn(&self, split: Split) -> bool {
        self.is_counted(split)
            || matches!(self.wanted(split), Wanted::List(list) if list.iter().any(TaskValues::is_empty))
    }
}

impl Wanted {
    fn read(table: &mut Settings, key: &str, family: &dyn Family) -> Result<Self, Error> {
        match table.checked(key, Value::Integer(0), "", |_| true)? {
            Value::Array(list) if (1..=MAX_TASKS).contains(&list.len()) => {
                let example = family.task(0);
                let values = |task| {
                    listed(task, &example)
                        .map_err(|cause| Error::Input(format!("`tasks.{key}` has {task}: {cause}")))
                };
                list.iter().map(values).collect::<Result<_, _>>().map(Self::List)
            }
            other => match number(&other)
                .filter(|count| count.fract() == 0.0 && (0.0..=MAX_TASKS as f64).contains(count))
            {
                Some(count) => Ok(Self::Count(count as usize)),
                None => Err(Error::Input(format!(
                    "`tasks.{key}` is {:.80}: expected a count, or a list such as [{{ goal = 1.5 }}], of up to {MAX_TASKS} tasks",
                    other.to_string()
                ))),
            },
        }
    }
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
