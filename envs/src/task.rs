//! Tasks, and the distributions that their values are drawn from.

use std::collections::BTreeMap;
use std::fmt;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::{Error, Settings, Stream, suggestion};

/// One member of a family: a seed, and the named values that follow from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The seed that the task was drawn from.
    pub seed: u64,
    /// Values such as `goal`.
    #[serde(flatten)]
    pub values: BTreeMap<String, f64>,
}

impl Task {
    /// A task with no named values.
    pub fn new(seed: u64) -> Self {
        Self { seed, values: BTreeMap::new() }
    }

    /// The same task with `name` set to `value`.
    pub fn with(mut self, name: &str, value: f64) -> Self {
        self.values.insert(name.to_owned(), value);
        self
    }

    /// Replaces the value called `name`. Unlike [`Self::with`], it never adds one.
    ///
    /// # Errors
    /// If the task has no such value. The message lists those that it has, and the nearest spelling.
    pub fn set(&mut self, name: &str, value: f64) -> Result<(), Error> {
        let Some(own) = self.values.get_mut(name) else {
            let names: Vec<_> = self.values.keys().map(String::as_str).collect();
            let hint = suggestion(name, &names);
            return Err(Error::Input(format!("a task has no `{name}`: it has [{}]{hint}", names.join(", "))));
        };
        *own = value;
        Ok(())
    }

    /// The value called `name`.
    pub fn value(&self, name: &str) -> Result<f64, Error> {
        let missing = || Error::Input(format!("the task has no value `{name}`"));
        self.values.get(name).copied().ok_or_else(missing)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.values.is_empty() {
            return write!(f, "seed={}", self.seed);
        }
        let values: Vec<_> = self.values.iter().map(|(name, value)| format!("{name}={value:.3}")).collect();
        f.write_str(&values.join(", "))
    }
}

/// Where one value of a task comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Draw {
    /// Anywhere within `[low, high]`.
    Uniform(Vec<f64>),
    /// One of these.
    Choice(Vec<f64>),
}

impl Draw {
    const EXPECTED: &str = "{ uniform = [low, high] } or { choice = [a, b, …] }, within ±1e6";

    fn is_valid(&self) -> bool {
        let (Self::Uniform(values) | Self::Choice(values)) = self;
        let shaped = match self {
            Self::Uniform(ends) => matches!(ends[..], [low, high] if low <= high),
            Self::Choice(options) => !options.is_empty(),
        };
        shaped && values.iter().all(|value| value.abs() <= 1e6)
    }

    fn sample(&self, stream: Stream) -> f64 {
        match self {
            Self::Uniform(ends) => ends[0] + (ends[1] - ends[0]) * stream.rng().random::<f64>(),
            Self::Choice(options) => options[stream.rng().random_range(0..options.len())],
        }
    }
}

/// A distribution for each named value of a task.
#[derive(Debug, Clone, Default)]
pub struct Tasks(Vec<(String, Draw)>);

impl Tasks {
    /// `draws`, or what the `[env.task]` table gives in their place.
    pub fn read(env: &mut Settings, draws: Vec<(&str, Draw)>) -> Result<Self, Error> {
        env.section("task", |task| Self::read_named(task, draws))
    }

    /// The same, with any further values that the table names.
    pub(crate) fn read_open(env: &mut Settings, draws: Vec<(&str, Draw)>) -> Result<Self, Error> {
        env.section("task", |task| {
            let (mut tasks, names) = (Self::read_named(task, draws)?, task.unread());
            let more = names.iter().map(|name| (&**name, Draw::Choice(vec![]))).collect();
            tasks.0.extend(Self::read_named(task, more)?.0);
            Ok(tasks)
        })
    }

    fn read_named(task: &mut Settings, draws: Vec<(&str, Draw)>) -> Result<Self, Error> {
        let read = |(name, draw): (&str, Draw)| {
            let draw = task.checked(name, draw, Draw::EXPECTED, Draw::is_valid)?;
            match name {
                "seed" => Err(Error::Input(
                    "`env.task.seed`: every task has a `seed` already; choose another name".into(),
                )),
                _ if !draw.is_valid() => {
                    Err(Error::Failed(format!("the draw of `{name}` is not {}", Draw::EXPECTED)))
                }
                _ => Ok((name.to_owned(), draw)),
            }
        };
        draws.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Each value's name, and the least that it can be.
    pub(crate) fn least(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, Draw::Uniform(values) | Draw::Choice(values))| {
            (&**name, values.iter().copied().fold(f64::INFINITY, f64::min))
        })
    }

    /// The task that belongs to `seed`.
    pub fn task(&self, seed: u64) -> Task {
        self.0.iter().fold(Task::new(seed), |task, (name, draw)| {
            task.with(name, draw.sample(Stream::new(seed).named(name)))
        })
    }
}
