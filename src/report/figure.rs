//! The figures of each plot.

use std::collections::BTreeSet;

use quickpaw_agents::is_success;

use super::grid::Grid;
use super::group::{Group, Section};
use super::lines::{self, Line};
use super::plot::Plot;
use super::{belief, particles, posterior};
use crate::picture::{Figure, Limits, Marks, Series};
use crate::statistics::mean;

const ENV_STEPS: &str = "environment steps";

/// A figure, and what it is of.
pub(super) struct Panel {
    pub plot: Plot,
    pub env: String,
    /// All that the figure's title may have cut short.
    pub setting: String,
    pub figure: Figure,
}

/// One figure; for [`Plot::Goal`] one for each of the tasks' variables, for beliefs and particles those of
/// each group that has any, and none where there is nothing to show.
pub(super) fn panels(plot: &Plot, section: &Section, smooth: usize, grid: Option<&Grid>) -> Vec<Panel> {
    let panel = |figure: Figure, group: Option<&Group>| {
        let is_tested = !plot.is_of_training();
        let mut title = section.title(is_tested);
        let mut setting = section.setting(is_tested);
        if let Some(group) = group {
            title = format!("{title}, {}", group.label);
            setting.push(group.label.clone());
        }
        let figure = Figure { title, ..figure };
        Panel { plot: plot.clone(), env: section.env.to_owned(), setting: setting.join(", "), figure }
    };
    let of_each_group = |figures: fn(&Group) -> Vec<Figure>| {
        let of_group = |group| figures(group).into_iter().map(move |figure| (figure, group));
        section.groups.iter().flat_map(of_group).map(|(figure, group)| panel(figure, Some(group))).collect()
    };
    let figures = match plot {
        Plot::Belief => return of_each_group(|group| Vec::from_iter(belief::figure(group))),
        Plot::Particles => return of_each_group(particles::figures),
        Plot::Posterior => return of_each_group(posterior::figures),
        Plot::Calibration => Vec::from_iter(posterior::calibration(&section.groups)),
        Plot::Returns => {
            vec![figure(section, ENV_STEPS, "return", |group| lines::returns(group, "env_steps", smooth))]
        }
        Plot::Time => {
            vec![figure(section, "wall time (s)", "return", |group| lines::returns(group, "wall_s", smooth))]
        }
        Plot::Test => vec![Figure { marks: Marks::DottedLine, ..of_column(section, "return_test", 1) }],
        Plot::Column(name) => vec![of_column(section, name, smooth)],
        Plot::Adaptation => vec![of_steps(section, "adaptation steps", |_, step| step as f64)],
        Plot::AdaptedSuccess => Vec::from_iter(section.has_success().then(|| of_success(section))),
        Plot::Episodes => {
            let number = |group: &Group, step| (1 + step * group.episodes_in_step) as f64;
            vec![Figure { shows_zero: [false; 2], ..of_steps(section, "episode of the trial", number) }]
        }
        Plot::Experience => {
            let steps = |group: &Group, step: usize| {
                mean(group.evaluations.iter().map(|run| run.steps[step].adapt_env_steps))
            };
            vec![of_steps(section, "environment steps of adaptation, per task", steps)]
        }
        Plot::Goal => of_tasks(section, grid),
    };
    figures.into_iter().filter(|figure| !figure.series.is_empty()).map(|figure| panel(figure, None)).collect()
}

fn figure(section: &Section, x_label: &str, y_label: &str, lines: impl Fn(&Group) -> Vec<Line>) -> Figure {
    let series = section.groups.iter().flat_map(|group| {
        lines(group).into_iter().map(move |Line { quantity, stroke, mut points }| {
            points.retain(|(x, y)| [*x, y.value, y.low, y.high].iter().all(|number| number.is_finite()));
            Series {
                runs: group.runs.len(),
                quantity,
                stroke,
                ..Series::new(group.colour, &group.label, points)
            }
        })
    });
    Figure { sample: "seeds", ..Figure::new("", x_label, y_label, series.collect()) }
}

fn of_column(section: &Section, name: &str, smooth: usize) -> Figure {
    let y_label = match name {
        "kl" => "KL divergence of the update",
        "entropy" => "entropy of the policy (nats)",
        "return_pre" => "return before adaptation",
        "return_post" => "return after adaptation",
        "return_test" => "return on held-out tasks",
        "test_success" => "success rate on held-out tasks",
        "info_success" | "info_is_success" => "success rate",
        _ => name.strip_prefix("info_").unwrap_or(name),
    };
    let figure = figure(section, ENV_STEPS, y_label, |group| lines::column(group, name, smooth));
    let limits = [Limits::default(), if is_success(name) { Limits::RATE } else { Limits::default() }];
    Figure { shows_zero: [true, name == "kl"], limits, ..figure }
}

fn of_success(section: &Section) -> Figure {
    let mut figure = Figure {
        marks: Marks::DottedLine,
        counts: true,
        limits: [Limits::default(), Limits::RATE],
        sample: Group::sample(&section.groups),
        ..figure(section, "adaptation steps", "success rate", lines::success)
    };
    if figure.sample != "seeds" {
        figure.bands =
            Some("Mean and 95% interval: Wilson’s over a single run’s tasks, Student’s over seeds");
    }
    figure
}

/// The return after each adaptation step, against what `x` makes of that step.
fn of_steps(section: &Section, x_label: &str, x: impl Fn(&Group, usize) -> f64) -> Figure {
    let figure = figure(section, x_label, "return", |group| lines::by_step(group, |step| x(group, step)));
    Figure { marks: Marks::DottedLine, counts: true, sample: Group::sample(&section.groups), ..figure }
}

fn of_tasks(section: &Section, grid: Option<&Grid>) -> Vec<Figure> {
    if let Some(grid) = grid {
        let figure =
            figure(section, &grid.name, "return", |group| lines::by_task(&group.on_grid, &grid.name));
        let shade = grid.training_range(&section.groups);
        return vec![Figure { marks: Marks::DottedLine, shows_zero: [false; 2], shade, ..figure }];
    }
    let tasks = section.groups.iter().flat_map(|group| &group.evaluations[0].per_task);
    let names: BTreeSet<_> = tasks.flat_map(|task| task.task.values.keys()).collect();
    let of_name = |name: &String| Figure {
        marks: Marks::Dots,
        shows_zero: [false; 2],
        ..figure(section, name, "return", |group| lines::by_task(&group.evaluations, name))
    };
    names.into_iter().map(of_name).collect()
}
