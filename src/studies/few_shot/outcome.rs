//! What each method of few-shot classification achieved, as a table, a summary and a plot.

use serde_json::{Value, json};

use super::Method;
use crate::Error;
use crate::picture::{Figure, Series};
use crate::statistics::{Estimate, mean};
use crate::studies::metrics::{Metrics, Predictions};
use crate::studies::output::row;

pub(super) struct Outcome {
    pub method: Method,
    /// Of each iteration of meta-training.
    pub objectives: Vec<f64>,
    /// For each number of adaptation steps, the predictions in each group of tasks.
    pub tests: Vec<(usize, Vec<Predictions>)>,
}

/// The table, and the summary's lists. A method that diverged is marked so, and costs no other its rows.
pub(super) fn tabulate(outcomes: &[Outcome]) -> Result<(Vec<Vec<String>>, Value), Error> {
    let mut rows = Vec::new();
    for Outcome { method, tests, .. } in outcomes {
        rows.extend(
            tests
                .iter()
                .map(|(steps, groups)| (*method, *steps, groups, Metrics::of_repeats(groups, method.name()))),
        );
    }
    if let Some((.., Err(cause))) = rows.first().filter(|_| rows.iter().all(|row| row.3.is_err())) {
        return Err(cause.clone());
    }
    rows.sort_by_key(|&(method, steps, ..)| (method == Method::Encoder, steps));
    let mut table = vec![[row!["method", "steps"], Metrics::HEADER.map(String::from).into()].concat()];
    let mut summary = json!({ "results": [], "dams_minus_maml": [], "encoder_minus_maml": [] });
    let mut list = |key: &str, entry: Value| summary[key].as_array_mut().expect("it is a list").push(entry);
    for (method, steps, _, metrics) in &rows {
        let cells = metrics.as_ref().map_or(row!["diverged", "-", "-"], Metrics::cells);
        table.push([row![method.name(), steps], cells].concat());
        let quality = metrics.as_ref().ok();
        list("results", json!({ "method": method.key(), "steps": steps, "quality": quality }));
    }
    let sound = || rows.iter().filter(|row| row.3.is_ok());
    for (_, steps, theirs, _) in sound().filter(|row| row.0 == Method::Maml) {
        for (method, _, ours, _) in
            sound().filter(|row| row.0 != Method::Maml && [0, *steps].contains(&row.1))
        {
            let lead = Metrics::paired(ours.iter().zip(*theirs).map(Into::into));
            table.push([row![format!("{} − MAML", method.name()), steps], lead.cells()].concat());
            list(&format!("{}_minus_maml", method.key()), json!({ "steps": steps, "quality": lead }));
        }
    }
    Ok((table, summary))
}

pub(super) fn figure(title: &str, outcomes: &[Outcome]) -> Figure {
    let series = |Outcome { method, objectives, .. }: &Outcome| {
        let window = objectives.len().div_ceil(50);
        let point = |(at, part): (usize, &[f64])| {
            ((at * window + part.len()) as f64, Estimate::alone(mean(part.iter().copied())))
        };
        let points = objectives.chunks(window).enumerate().map(point);
        Series::new(
            *method as usize,
            method.name(),
            points.filter(|point| point.1.value.is_finite()).collect(),
        )
    };
    Figure::new(
        title,
        "iterations",
        "objective on training tasks, after adapting",
        outcomes.iter().map(series).collect(),
    )
}
