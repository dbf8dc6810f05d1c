//! Tasks, and the distributions that their values are drawn from.

use std::collections::BTreeMap;
use std::fmt;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::{Error, Settings, Stream};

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
pub(crate) enum Draw {
    Uniform(Vec<f64>),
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

/// The `[env.task]` table: a distribution for each named value.
#[derive(Debug, Clone)]
pub(crate) struct TaskDistribution(Vec<(&'static str, Draw)>);

impl TaskDistribution {
    pub fn read(env: &mut Settings, mut draws: Vec<(&'static str, Draw)>) -> Result<Self, Error> {
        env.section("task", |task| {
            for (name, draw) in &mut draws {
                *draw = task.checked(name, draw.clone(), Draw::EXPECTED, Draw::is_valid)?;
            }
            Ok(Self(draws))
        })
    }

    pub fn task(&self, seed: u64) -> Task {
        self.0.iter().fold(Task::new(seed), |task, (name, draw)| {
            task.with(name, draw.sample(Stream::new(seed).named(name)))
        })
    }
}
