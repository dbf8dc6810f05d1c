//! The experiments of both papers that are not about control.

pub(crate) mod bnn;
mod chairs;
mod data;
pub(crate) mod few_shot;
pub(crate) mod logistic;
mod measures;
pub(crate) mod mixture;
mod race;
pub(crate) mod sine;
pub(crate) mod views;

use quickpaw_agents::Workers;
use quickpaw_bayes::Device;
use quickpaw_envs::Stream;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::Error;
use crate::statistics::Estimate;

/// What every experiment runs with.
pub(crate) struct Lab<'a> {
    pub stream: Stream,
    pub workers: Workers,
    pub threads: usize,
    pub device: Device,
    /// Announces the units of work, once the input has been checked.
    pub begin: &'a (dyn Fn(usize) + Sync),
    /// Counts one of them as done.
    pub tick: &'a (dyn Fn() + Sync),
}

/// What an experiment found.
pub(crate) struct Outcome {
    pub summary: serde_json::Value,
    /// The same in short, with a header.
    pub table: Vec<Vec<String>>,
    /// SVG, by the file's stem.
    pub pictures: Vec<(&'static str, String)>,
    /// With a header.
    pub samples: Vec<Vec<String>>,
    /// Any others, by name.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

/// A row of anything that can be shown.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
use row;

fn normals(rng: &mut dyn Rng, count: usize, deviation: f64) -> Vec<f64> {
    (0..count).map(|_| deviation * rng.sample::<f64, _>(StandardNormal)).collect()
}

/// Accepts whole numbers from 1 to `most`.
fn up_to(most: u64) -> clap::builder::RangedU64ValueParser<usize> {
    (1..=most).into()
}

fn parse_rate(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|rate| (1e-9..=10.0).contains(rate))
        .ok_or("expected a number from 1e-9 to 10".into())
}

/// `1` at the start of `steps`, falling along half a cosine to a twentieth at their end.
fn decay(step: usize, steps: usize) -> f64 {
    0.05 + 0.475 * (1.0 + (std::f64::consts::PI * step as f64 / steps as f64).cos())
}

/// The mean and half its interval, times `factor`.
fn with_margin(estimate: Estimate, factor: f64, decimals: usize) -> String {
    let (value, margin) = (factor * estimate.value, factor * (estimate.high - estimate.value));
    if margin > 0.0 {
        format!("{value:.decimals$} ± {margin:.decimals$}")
    } else {
        format!("{value:.decimals$}")
    }
}

fn require_finite(values: &[f64], what: &str) -> Result<(), Error> {
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err(Error::Failed(format!("{what} diverged: try a smaller rate"))),
    }
}
