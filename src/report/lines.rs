//! The points of one group of seeds, before any drawing.

use std::ops::Range;

use quickpaw_agents::is_success;

use super::group::Group;
use crate::evaluation::Evaluation;
use crate::picture::Stroke;
use crate::statistics::{Estimate, mean};
use crate::trainer::Progress;

/// A longer curve is averaged down to this many points.
const MAX_POINTS: usize = 1000;
const BEFORE: &str = "before adaptation";

pub(super) struct Line {
    pub quantity: String,
    pub stroke: Stroke,
    pub points: Vec<(f64, Estimate)>,
}

impl Line {
    fn solid(quantity: &str, points: Vec<(f64, Estimate)>) -> Self {
        Self { quantity: quantity.to_owned(), stroke: Stroke::Solid, points }
    }

    fn before(points: Vec<(f64, Estimate)>) -> Self {
        Self { stroke: Stroke::Dashed, ..Self::solid(BEFORE, points) }
    }
}

/// The neighbours that each drawn point of a curve stands for, of `length` in all. The last stretch is a whole one.
pub(super) fn stretches(length: usize) -> impl Iterator<Item = Range<usize>> {
    let size = length.div_ceil(MAX_POINTS).max(1);
    (0..length).rev().step_by(size).rev().map(move |last| (last + 1).saturating_sub(size)..last + 1)
}

/// The returns before and after adaptation, against the column `x`.
pub(super) fn returns(group: &Group, x: &str, smooth: usize) -> Vec<Line> {
    vec![
        Line::before(curve(group, x, "return_pre", smooth)),
        Line::solid("after adaptation", curve(group, x, "return_post", smooth)),
    ]
}

/// The column `name` against environment steps, if the group has it.
pub(super) fn column(group: &Group, name: &str, smooth: usize) -> Vec<Line> {
    let points = curve(group, "env_steps", name, smooth);
    Vec::from_iter((!points.is_empty()).then(|| Line::solid(name, points)))
}

fn cell(row: &Progress, column: &str) -> Option<f64> {
    match column {
        "iteration" => Some(row.iteration as f64),
        "env_steps" => Some(row.env_steps as f64),
        "wall_s" => Some(row.wall_s),
        "return_pre" => Some(row.return_pre),
        "return_post" => Some(row.return_post),
        _ => row.diagnostic(column).filter(|value| value.is_finite()),
    }
}

/// The column `y` at the iterations in which every run has it, as a trailing mean over `smooth` of those,
/// against the runs' mean of the column `x`.
fn curve(group: &Group, x: &str, y: &str, smooth: usize) -> Vec<(f64, Estimate)> {
    let is_complete = |&at: &usize| group.histories.iter().all(|rows| cell(&rows[at], y).is_some());
    let complete: Vec<_> = (0..group.histories[0].len()).filter(is_complete).collect();
    let point = |stretch: Range<usize>| {
        let last = stretch.end - 1;
        let window = &complete[stretch.end.saturating_sub(smooth).min(stretch.start)..stretch.end];
        let of_run = |rows: &[Progress]| mean(window.iter().filter_map(|&at| cell(&rows[at], y)));
        let sample: Vec<_> = group.histories.iter().map(|rows| of_run(rows)).collect();
        let place = mean(group.histories.iter().filter_map(|rows| cell(&rows[complete[last]], x)));
        let estimate = Estimate::student(&sample);
        (place, if is_success(y) { estimate.as_rate() } else { estimate })
    };
    stretches(complete.len()).map(point).collect()
}

/// The return after each adaptation step, against what `x` makes of that step.
pub(super) fn by_step(group: &Group, x: impl Fn(usize) -> f64) -> Vec<Line> {
    let steps = 0..group.evaluations[0].steps.len();
    vec![Line::solid("return", steps.map(|step| (x(step), group.return_after(step))).collect())]
}

/// The success rate after each adaptation step.
pub(super) fn success(group: &Group) -> Vec<Line> {
    let steps = 0..group.evaluations[0].steps.len();
    vec![Line::solid("success", steps.map(|step| (step as f64, group.success_after(step))).collect())]
}

/// Before the first step and after the last, against the tasks' variable `name`.
pub(super) fn by_task(evaluations: &[Evaluation], name: &str) -> Vec<Line> {
    let first = &evaluations[0];
    let tasks = first.per_task.iter().enumerate();
    let mut tasks: Vec<_> = tasks.filter_map(|(at, task)| Some((*task.task.values.get(name)?, at))).collect();
    tasks.sort_by(|a, b| a.0.total_cmp(&b.0));
    let points = |step: usize| {
        let point = |alike: &[(f64, usize)]| {
            let of_run = |run: &Evaluation| {
                mean(alike.iter().flat_map(|(_, at)| &run.per_task[*at].returns[step]).copied())
            };
            (alike[0].0, Estimate::student(&evaluations.iter().map(of_run).collect::<Vec<_>>()))
        };
        tasks.chunk_by(|a, b| a.0 == b.0).map(point).collect()
    };
    let last = first.steps.len() - 1;
    let after = (last > 0).then(|| Line::solid(&format!("after step {last}"), points(last)));
    [Line::before(points(0))].into_iter().chain(after).collect()
}
