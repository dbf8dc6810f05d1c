//! The distributions that the values of tasks are drawn from.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::{Error, Settings, Stream, Task};

/// Where one value of a task comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Draw {
    /// A value anywhere within `[low, high]`.
    Uniform(Vec<f64>),
    /// One of these values, each as likely as the others.
    Choice(Vec<f64>),
    /// A value within `[low, high]` whose logarithm is uniform.
    LogUniform(Vec<f64>),
    /// A Gaussian value with `[mean, deviation]`.
    Normal(Vec<f64>),
    /// A point anywhere within this distance of the origin. It gives two values, `NAME_x` and `NAME_y`.
    Disc(f64),
}

impl Draw {
    const EXPECTED: &str = "{ uniform = [low, high] }, { choice = [a, b, …] }, { log_uniform = [low, high] }, \
        { normal = [mean, deviation] } or { disc = radius }, within ±1e6";

    pub(crate) fn is_valid(&self) -> bool {
        let is_shaped = match (self, self.numbers()) {
            (Self::Uniform(_), [low, high]) => low <= high,
            (Self::LogUniform(_), &[low, high]) => 0.0 < low && low <= high,
            (Self::Normal(_), &[_, spread]) | (Self::Disc(_), &[spread]) => spread >= 0.0,
            (Self::Choice(options), _) => !options.is_empty(),
            _ => false,
        };
        is_shaped && self.numbers().iter().all(|value| value.abs() <= 1e6)
    }

    fn numbers(&self) -> &[f64] {
        match self {
            Self::Uniform(all) | Self::Choice(all) | Self::LogUniform(all) | Self::Normal(all) => all,
            Self::Disc(radius) => std::slice::from_ref(radius),
        }
    }

    /// What follows the draw's name in those of its values.
    pub(crate) fn suffixes(&self) -> &'static [&'static str] {
        if let Self::Disc(_) = self { &["_x", "_y"] } else { &[""] }
    }

    /// The least that a value can be.
    fn least(&self) -> f64 {
        match self {
            Self::Normal(numbers) if numbers[1] > 0.0 => f64::NEG_INFINITY,
            Self::Normal(numbers) => numbers[0],
            Self::Disc(radius) => -radius,
            _ => self.numbers().iter().copied().fold(f64::INFINITY, f64::min),
        }
    }

    /// A value for each of the [`Self::suffixes`].
    pub(crate) fn sample(&self, rng: &mut impl Rng) -> [f64; 2] {
        [match self {
            Self::Uniform(ends) => ends[0] + (ends[1] - ends[0]) * rng.random::<f64>(),
            Self::Choice(options) => options[rng.random_range(0..options.len())],
            Self::LogUniform(ends) => ends[0] * (ends[1] / ends[0]).powf(rng.random()),
            Self::Normal(numbers) => numbers[0] + numbers[1] * rng.sample::<f64, _>(StandardNormal),
            Self::Disc(radius) => {
                let (sin, cos) = (TAU * rng.random::<f64>()).sin_cos();
                let distance = radius * rng.random::<f64>().sqrt();
                return [distance * cos, distance * sin];
            }
        }; 2]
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

    /// Reads the table `key` as [`Self::read`] does, and adds any further values that it names.
    pub(crate) fn read_open(env: &mut Settings, key: &str, draws: Vec<(&str, Draw)>) -> Result<Self, Error> {
        env.section(key, |task| {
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

    /// Replaces the draw called `group`, if there is one, by a copy for each of `names` that has none of its own.
    pub(crate) fn expand(&mut self, group: &str, names: impl Iterator<Item = String>) {
        let Some(at) = self.0.iter().position(|(name, _)| name == group) else { return };
        let (_, draw) = self.0.remove(at);
        for name in names {
            if self.0.iter().all(|(other, _)| *other != name) {
                self.0.push((name, draw.clone()));
            }
        }
    }

    /// Whether some draw is called `name`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// Adds a value that is one of so many whole numbers from 0, unless it has a draw already.
    pub(crate) fn add_index(&mut self, name: &str, count: usize) {
        if !self.has(name) {
            self.0.push((name.into(), Draw::Choice((0..count).map(|index| index as f64).collect())));
        }
    }

    /// The values that `name` is drawn from, if it is a choice.
    pub(crate) fn choices(&self, name: &str) -> Option<&[f64]> {
        self.0.iter().find_map(|(own, draw)| match draw {
            Draw::Choice(options) if own == name => Some(&options[..]),
            _ => None,
        })
    }

    /// Each value's name, and the least that it can be.
    pub(crate) fn least(&self) -> impl Iterator<Item = (String, f64)> {
        self.0.iter().flat_map(|(name, draw)| {
            draw.suffixes().iter().map(move |suffix| (format!("{name}{suffix}"), draw.least()))
        })
    }

    /// The task that belongs to `seed`.
    pub fn task(&self, seed: u64) -> Task {
        self.0.iter().fold(Task::new(seed), |task, (name, draw)| {
            let values = draw.suffixes().iter().zip(draw.sample(&mut Stream::new(seed).named(name).rng()));
            values.fold(task, |task, (suffix, value)| task.with(&format!("{name}{suffix}"), value))
        })
    }
}
