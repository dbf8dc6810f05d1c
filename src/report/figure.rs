//! What each plot shows: the points, before any drawing.

use std::collections::BTreeSet;

use clap::ValueEnum;

use super::group::{Group, Section};
use crate::evaluation::Evaluation;
use crate::picture::{Figure, Marks, Series};
use crate::statistics::{Estimate, mean};
use crate::trainer::Progress;

/// A longer curve is thinned to this many points.
const MAX_POINTS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub(crate) enum Plot {
    /// Return before and after adaptation, against environment steps
    Returns,
    /// The same against wall time
    Time,
    /// Return against adaptation steps
    Adaptation,
    /// Return against the experience that adaptation took
    Experience,
    /// Return against the task's goal
    Goal,
    /// KL divergence of each update
    Kl,
    /// Entropy of the policy
    Entropy,
    /// Return on held-out tasks, where `eval_every` logged it
    Test,
    /// The agent's belief as it meets a few tasks
    Belief,
}

/// A figure, and what it is of.
pub(super) struct Panel {
    pub plot: Plot,
    pub env: String,
    pub figure: Figure,
}

/// A quantity, whether it is from before adaptation, and its points.
type Line = (String, bool, Vec<(f64, Estimate)>);

impl Plot {
    pub(super) fn needs_evaluation(self) -> bool {
        matches!(self, Self::Adaptation | Self::Experience | Self::Goal)
    }

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// One figure; for [`Self::Goal`] one for each of the tasks' variables, for [`Self::Belief`] one
    /// for each group that has beliefs, and none where there is nothing to show.
    pub(super) fn figures(self, section: &Section, smooth: usize) -> Vec<Panel> {
        let figure = |x_label: &str, y_label: &str, lines: &dyn Fn(&Group) -> Vec<Line>| {
            let series = section.groups.iter().enumerate().flat_map(|(index, group)| {
                lines(group).into_iter().map(move |(quantity, is_before, mut points)| {
                    points.retain(|(x, y)| {
                        [*x, y.value, y.low, y.high].iter().all(|number| number.is_finite())
                    });
                    let label = group.label.clone();
                    let runs = group.histories.len();
                    Series { group: index, label, runs, quantity, is_dashed: is_before, points }
                })
            });
            let mut figure = Figure::new(&section.title, x_label, y_label, series.collect());
            figure.marks = match self {
                Self::Goal => Marks::Dots,
                Self::Adaptation | Self::Experience | Self::Test => Marks::DottedLine,
                _ => Marks::Line,
            };
            figure.shows_zero = [self != Self::Goal, self == Self::Kl];
            figure.counts = self == Self::Adaptation;
            let alone = section.groups.iter().filter(|group| group.runs.len() == 1).count();
            figure.sample = match self {
                Self::Adaptation | Self::Experience if alone == section.groups.len() => "tasks",
                Self::Adaptation | Self::Experience if alone > 0 => "seeds, or over tasks for a single run",
                _ => "seeds",
            };
            Panel { plot: self, env: section.env.to_owned(), figure }
        };
        let steps = |row: &Progress| row.env_steps as f64;
        let returns = |group: &Group, x: &dyn Fn(&Progress) -> f64| {
            vec![
                ("before adaptation".into(), true, curve(group, x, &|row| row.return_pre, smooth)),
                ("after adaptation".into(), false, curve(group, x, &|row| row.return_post, smooth)),
            ]
        };
        let diagnostic = |group: &Group| {
            let name = self.name();
            let points = curve(group, &steps, &|row| row.diagnostic(&name).unwrap_or(f64::NAN), smooth);
            vec![(name, false, points)]
        };
        vec![match self {
            Self::Returns => figure("environment steps", "return", &|group| returns(group, &steps)),
            Self::Time => figure("wall time (s)", "return", &|group| returns(group, &|row| row.wall_s)),
            Self::Kl => figure("environment steps", "KL divergence of the update", &diagnostic),
            Self::Entropy => figure("environment steps", "entropy of the policy (nats)", &diagnostic),
            Self::Adaptation => figure("adaptation steps", "return", &|group| by_step(group, false)),
            Self::Experience => {
                figure("environment steps of adaptation, per task", "return", &|group| by_step(group, true))
            }
            Self::Test if section.groups.iter().all(|group| tested(group).is_empty()) => return vec![],
            Self::Test => figure("environment steps", "return on held-out tasks", &|group| {
                vec![("return_test".into(), false, tested(group))]
            }),
            Self::Belief => {
                let figures =
                    section.groups.iter().filter_map(|group| super::belief::figure(&section.title, group));
                return figures
                    .map(|figure| Panel { plot: self, env: section.env.to_owned(), figure })
                    .collect();
            }
            Self::Goal => {
                let tasks = section.groups.iter().flat_map(|group| &group.evaluations[0].per_task);
                let names: BTreeSet<_> = tasks.flat_map(|task| task.task.values.keys()).collect();
                return names
                    .into_iter()
                    .map(|name| figure(name, "return", &|group| by_task(group, name)))
                    .collect();
            }
        }]
    }
}

/// `y` by iteration, as a trailing mean over `smooth` of them, at the runs' mean `x`.
fn curve(
    group: &Group,
    x: &dyn Fn(&Progress) -> f64,
    y: &dyn Fn(&Progress) -> f64,
    smooth: usize,
) -> Vec<(f64, Estimate)> {
    let length = group.histories[0].len();
    let point = |at: usize| {
        let window = (at + 1).saturating_sub(smooth)..=at;
        let sample: Vec<_> =
            group.histories.iter().map(|rows| mean(rows[window.clone()].iter().map(y))).collect();
        (mean(group.histories.iter().map(|rows| x(&rows[at]))), Estimate::student(&sample))
    };
    // Counted from the end, so that the last iteration is among them.
    (0..length).rev().step_by(length.div_ceil(MAX_POINTS).max(1)).rev().map(point).collect()
}

/// At the iterations in which every run was tested.
fn tested(group: &Group) -> Vec<(f64, Estimate)> {
    let point = |at: usize| {
        let sample: Option<Vec<_>> =
            group.histories.iter().map(|rows| rows[at].diagnostic("return_test")).collect();
        Some((
            mean(group.histories.iter().map(|rows| rows[at].env_steps as f64)),
            Estimate::student(&sample?),
        ))
    };
    (0..group.histories[0].len()).filter_map(point).collect()
}

/// A single run has its interval over tasks, as in `eval`.
fn by_step(group: &Group, against_experience: bool) -> Vec<Line> {
    let point = |step: usize| {
        let returns: Vec<_> = group.evaluations.iter().map(|evaluation| &evaluation.steps[step]).collect();
        let x = if against_experience {
            mean(returns.iter().map(|one| one.adapt_env_steps))
        } else {
            step as f64
        };
        match *returns {
            [one] => (x, Estimate { value: one.mean, low: one.low, high: one.high }),
            _ => (x, Estimate::student(&returns.iter().map(|one| one.mean).collect::<Vec<_>>())),
        }
    };
    vec![("return".into(), false, (0..group.evaluations[0].steps.len()).map(point).collect())]
}

/// Before the first step and after the last, against the tasks' variable `name`.
fn by_task(group: &Group, name: &str) -> Vec<Line> {
    let first = &group.evaluations[0];
    let tasks = first.per_task.iter().enumerate();
    let mut tasks: Vec<_> = tasks.filter_map(|(at, task)| Some((*task.task.values.get(name)?, at))).collect();
    tasks.sort_by(|a, b| a.0.total_cmp(&b.0));
    let points = |step: usize| {
        let point = |alike: &[(f64, usize)]| {
            let of_run = |run: &Evaluation| {
                mean(alike.iter().flat_map(|(_, at)| &run.per_task[*at].returns[step]).copied())
            };
            (alike[0].0, Estimate::student(&group.evaluations.iter().map(of_run).collect::<Vec<_>>()))
        };
        tasks.chunk_by(|a, b| a.0 == b.0).map(point).collect()
    };
    let last = first.steps.len() - 1;
    let after = (last > 0).then(|| (format!("after step {last}"), false, points(last)));
    [("before adaptation".into(), true, points(0))].into_iter().chain(after).collect()
}
