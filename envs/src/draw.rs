//! The distributions that the values of tasks are drawn from.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::{Error, Settings, Stream, Task};

/// Where one value of a task comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Draw {
    /// A value anywhere within `[low, high]`.
    Uniform(Vec<f64>),
    /// One of these values, each as likely as the others.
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
    /// Reads the `[env.task]` table, with `draws` for each value that it leaves out.
    ///
    /// # Errors
    /// If the table names a value that is not in `draws`, a value is called `seed`, or a draw is empty,
    /// reversed or beyond ±1e6.
    pub fn read(env: &mut Settings, draws: Vec<(&str, Draw)>) -> Result<Self, Error> {
        env.section("task", |task| Self::read_named(task, draws))
    }

    /// Reads as [`Self::read`] does, and adds any further values that the table names.
    pub(crate) fn read_open(env: &mut Settings, draws: Vec<(&str, Draw)>) -> Result<Self, Error> {
        env.section("task", |task| {
            let mut tasks = Self::read_named(task, draws)?;
            let names = task.unread();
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
