//! Which columns of another program's log hold its steps, its returns and its runs.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use quickpaw_envs::suggestion;

use crate::spreadsheet::dialect::{Record, SEPARATORS, sample};

/// What programs call the steps of training, as [`plain`] spells it. Of several in one file, the first counts.
const STEPS: [&str; 12] = [
    "env_steps",
    // Stable-Baselines3
    "time/total_timesteps",
    // rlkit, in its three ages
    "exploration/num_steps_total",
    "expl/num_steps_total",
    "number_of_env_steps_total",
    // garage
    "totalenvsteps",
    // Tianshou
    "env_step",
    // Weights & Biases, and TensorBoard
    "global_step",
    "total_steps",
    "timesteps",
    "_step",
    "step",
];
/// The same for the return.
const RETURNS: [&str; 14] = [
    "return",
    "return_post",
    // Stable-Baselines3
    "rollout/ep_rew_mean",
    "eval/mean_reward",
    // rlkit, and PEARL's copy of it
    "evaluation/average_returns",
    "eval/average_returns",
    "averagereturn_all_test_tasks",
    "averagereturn",
    // garage
    "metatest/average/averagereturn",
    "average/averagereturn",
    "evaluation/averagereturn",
    // Tianshou
    "rew",
    "reward",
    // TensorBoard
    "value",
];
const RUNS: [&str; 2] = ["seed", "run"];
/// The most letters of a header that a message shows.
const SHOWN: usize = 400;

/// The value of `--columns`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Columns {
    pub(super) steps: String,
    pub(super) returns: String,
    run: Option<String>,
}

impl FromStr for Columns {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let names = Vec::from_iter(text.split(',').map(|name| name.trim().to_owned()));
        match &names[..] {
            [steps, returns, run @ ..] if run.len() < 2 && !names.contains(&String::new()) => {
                Ok(Self { steps: steps.clone(), returns: returns.clone(), run: run.first().cloned() })
            }
            _ => Err("expected the names of two or three columns: STEPS,RETURN[,SEED]"),
        }
    }
}

/// A log's header, and the places of the columns that matter.
pub(super) struct Header {
    pub separator: u8,
    pub record: Record,
    pub steps: usize,
    /// Whether that column has each episode's length, and not their running sum.
    pub has_lengths: bool,
    /// One column, or one for each run.
    pub returns: Vec<usize>,
    pub run: Option<usize>,
    /// Which of the user's `--columns` it follows.
    pub chosen: Option<usize>,
}

impl Header {
    /// The first record that names both columns. Whatever stands above it is a title.
    pub fn find(text: &str, chosen: &[Columns]) -> Result<Self, String> {
        let candidates = || {
            SEPARATORS
                .into_iter()
                .flat_map(|separator| sample(text, separator).flatten().map(move |row| (separator, row)))
        };
        let as_chosen = |(separator, record)| Self::as_chosen(separator, record, chosen);
        let as_known = |(separator, record)| Self::as_known(separator, record);
        let found = candidates().find_map(as_chosen).or_else(|| candidates().find_map(as_known));
        let header = found.ok_or_else(|| unknown(candidates().map(|(_, record)| record), chosen))?;
        let names = names(&header.record);
        let mut counts = HashMap::<_, usize>::new();
        names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
        let used = header.returns.iter().chain([&header.steps]).chain(&header.run);
        let doubled = used.map(|&at| &names[at]).find(|name| counts[name] > 1);
        match doubled {
            Some(name) => Err(format!("it has two columns called `{name:.80}`")),
            None => Ok(header),
        }
    }

    fn as_chosen(separator: u8, record: Record, chosen: &[Columns]) -> Option<Self> {
        let names = names(&record);
        let place = |name: &str| place(&names, &[&plain(name)]);
        let (chosen, steps, returns, run) = chosen.iter().enumerate().find_map(|(at, columns)| {
            let run = match &columns.run {
                Some(name) => Some(place(name)?),
                None => RUNS.into_iter().find_map(place),
            };
            Some((Some(at), place(&columns.steps)?, vec![place(&columns.returns)?], run))
        })?;
        let has_lengths = is_monitor(&names) && names[steps] == "l";
        Some(Self { separator, record, steps, has_lengths, returns, run, chosen })
    }

    fn as_known(separator: u8, record: Record) -> Option<Self> {
        let names = names(&record);
        let has_lengths = is_monitor(&names);
        let steps = place(&names, if has_lengths { &["l"] } else { &STEPS })?;
        let returns = match has_lengths {
            true => vec![place(&names, &["r"])?],
            false => columns_of_runs(&names).or_else(|| Some(vec![place(&names, &RETURNS)?]))?,
        };
        Some(Self { separator, record, steps, has_lengths, returns, run: place(&names, &RUNS), chosen: None })
    }

    pub fn name(&self, column: usize) -> &str {
        &self.record.cells[column]
    }
}

fn plain(name: &str) -> String {
    name.trim_start_matches(['#', ' ']).to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

pub(super) fn names(record: &Record) -> Vec<String> {
    record.cells.iter().map(|cell| plain(cell)).collect()
}

/// The place of the first of `wanted` that is among the `names`.
fn place(names: &[String], wanted: &[&str]) -> Option<usize> {
    wanted.iter().find_map(|name| names.iter().position(|own| own == name))
}

/// Whether it is the header of Stable-Baselines3's `Monitor`, which has a row for each episode.
fn is_monitor(names: &[String]) -> bool {
    ["r", "l", "t"].iter().all(|name| names.iter().any(|own| own == name))
}

/// The returns, where each run has a column: `rew:FILE` of Tianshou, or `RUN - METRIC` of Weights & Biases, which
/// has `RUN - METRIC__MIN` beside it. There are none if those are of several metrics.
fn columns_of_runs(names: &[String]) -> Option<Vec<usize>> {
    let of_tianshou = |name: &str| {
        name.split_once(':').is_some_and(|(metric, file)| RETURNS.contains(&metric) && file != "shaded")
    };
    let ranged: HashSet<_> = names.iter().filter_map(|name| name.strip_suffix("__min")).collect();
    let metric = |name: &'_ str| match name.split_once(':').filter(|_| of_tianshou(name)) {
        Some((metric, _)) => Some(metric.to_owned()),
        // The dash and its spaces have become three underscores.
        None => (name.rsplit_once("___").filter(|_| ranged.contains(name)))
            .map(|(_, metric)| metric.to_owned())
            .filter(|metric| !STEPS.contains(&&**metric)),
    };
    let (places, mut metrics): (Vec<_>, Vec<_>) =
        names.iter().enumerate().filter_map(|(at, name)| Some((at, metric(name)?))).unzip();
    metrics.dedup();
    (metrics.len() == 1).then_some(places)
}

/// Says that none of the `records` is a header that is known or `chosen`, and what the likeliest has instead.
fn unknown(records: impl Iterator<Item = Record>, chosen: &[Columns]) -> String {
    let [steps, returns] = chosen.first().map_or([STEPS[0], RETURNS[0]], |own| [&own.steps, &own.returns]);
    let expected = format!("expected a header with the columns `{steps}` and `{returns}`");
    let is_telling = |cell: &&str| ["step", "ret", "rew"].iter().any(|part| plain(cell).contains(part));
    let likeness = |cells: &Vec<String>| {
        (cells.iter().map(String::as_str).filter(is_telling).count().min(2), cells.len().min(2))
    };
    let rows = Vec::from_iter(records.map(|record| record.cells));
    let Some(nearest) = rows.iter().rev().max_by_key(|cells| likeness(cells)) else { return expected };
    let mut found = Vec::from_iter(nearest.iter().map(String::as_str));
    let missing = if found.iter().any(|cell| plain(cell) == plain(steps)) { returns } else { steps };
    let hint = suggestion(missing, &found);
    let is_long = found.join(", ").len() > SHOWN && found.iter().any(is_telling);
    found.retain(|cell| !is_long || is_telling(cell));
    let among = if is_long { " among others" } else { "" };
    format!(
        "{expected}, or --columns STEPS,RETURN to name its own; found [{:.shown$}]{among}{hint}",
        found.join(", "),
        shown = if is_long { 4 * SHOWN } else { SHOWN }
    )
}
