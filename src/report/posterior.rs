//! What an agent believes of its task's values through a trial, and whether its intervals hold what they claim.

use quickpaw_agents::Draws;
use quickpaw_envs::Task;

use super::group::Group;
use crate::Error;
use crate::evaluation::{DRAWS, EvalSettings, INTERVAL};
use crate::picture::{COLOURS, Figure, Marks, Series, Stroke};
use crate::run::{Run, Which};
use crate::statistics::{Estimate, mean};

const TASKS: usize = 4;
const MAX_FIGURES: usize = 8;
/// The most posteriors of an episode that are drawn, and that are checked.
const DRAWN: usize = 200;
const CHECKED: usize = 10;
const LEVELS: [f64; 12] = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0];

/// The posterior in one trial, by the steps taken.
pub(super) struct Path {
    /// The task in force at each of the posteriors.
    tasks: Vec<Task>,
    posteriors: Vec<(usize, Vec<Draws>)>,
}

/// Follows a trial in each of a few tasks. It is no longer than those of training, after which nothing moves.
pub(super) fn paths(run: &Run, which: Which, settings: &EvalSettings) -> Result<Vec<Path>, Error> {
    let spaces = run.config.family.spaces();
    let stride = spaces.horizon.div_ceil(DRAWN);
    let follow = |tasks: usize| {
        let steps = settings.steps.min(run.config.learner.inner_steps());
        let adapted = run.adapt_to_last(which, &EvalSettings { tasks, steps, ..settings.clone() })?;
        let mut posteriors = Vec::new();
        let mut tasks = Vec::new();
        let mut start = 0;
        for (actor, episode) in adapted.actors.iter().zip(adapted.trial()?) {
            let own = actor.posteriors(0, &episode, spaces, stride, DRAWS);
            tasks.extend((0..own.len()).map(|at| episode.task_at(at * stride, &adapted.task).clone()));
            posteriors.extend((start..).step_by(stride).zip(own));
            start += episode.rewards.len();
        }
        Ok(Path { tasks, posteriors })
    };
    (1..=TASKS.min(settings.tasks)).map(follow).collect()
}

/// A figure for each value.
pub(super) fn figures(group: &Group) -> Vec<Figure> {
    let figure = |(value, draws): (usize, &Draws)| {
        let of_task = |(index, Path { tasks, posteriors }): (usize, &Path)| {
            let truth = |(task, (step, _)): (&Task, &(usize, _))| {
                Some((*step as f64, Estimate::alone(*task.values.get(&draws.name)?)))
            };
            let truths: Vec<_> = tasks.iter().zip(posteriors).map(truth).collect::<Option<_>>()?;
            let point = |(step, posterior): &(usize, Vec<Draws>)| {
                let [low, value, high] = posterior[value].quantiles(INTERVAL);
                (*step as f64, Estimate { value, low, high })
            };
            let series = |quantity: &str, points| Series {
                quantity: quantity.into(),
                ..Series::new(index, &format!("task {}", index + 1), points)
            };
            let truth = match truths.iter().all(|(_, own)| own.value == truths[0].1.value) {
                true => Series { stroke: Stroke::Level, ..series("truth", truths[..1].into()) },
                false => Series { stroke: Stroke::Dashed, ..series("truth", truths) },
            };
            Some([truth, series("posterior", posteriors.iter().map(point).collect())])
        };
        let series = group.posteriors.iter().enumerate().filter_map(of_task).flatten().collect();
        Figure {
            counts: true,
            bands: Some("Median and 90% interval of the posterior"),
            ..Figure::new("", "step of the trial", &draws.name, series)
        }
    };
    let values = group.posteriors.first().into_iter().flat_map(|path| &path.posteriors[0].1);
    values.enumerate().take(MAX_FIGURES).map(figure).collect()
}

/// For each of the levels, how often the central interval holds the truth: over tasks, values and the steps of a trial.
pub(super) fn coverage(run: &Run, which: Which, settings: &EvalSettings) -> Result<Vec<f64>, Error> {
    let spaces = run.config.family.spaces();
    let mut ranks = Vec::new();
    run.evaluate_watched(which, settings, |batch| {
        let stride = batch.episodes[0].rewards.len().div_ceil(CHECKED);
        let posteriors = batch.actor.posteriors(batch.place, &batch.episodes[0], spaces, stride, DRAWS);
        for (at, posterior) in posteriors.iter().enumerate().skip(1) {
            let task = batch.episodes[0].task_at(at * stride, batch.task);
            ranks.extend(
                posterior.iter().filter_map(|draws| Some(rank(draws, *task.values.get(&draws.name)?))),
            );
        }
        Ok(())
    })?;
    Ok(LEVELS.map(|level| mean(ranks.iter().map(|&rank| share_within(rank, level)))).into())
}

/// The shares of the draws that lie below the truth, and not above it. They differ for a choice.
fn rank(draws: &Draws, truth: f64) -> [f64; 2] {
    let below = draws.values.iter().filter(|&&value| value < truth).count();
    let equal = draws.values.iter().filter(|&&value| value == truth).count();
    [below, below + equal + 1].map(|count| count as f64 / (draws.values.len() + 1) as f64)
}

/// The share of a `rank` that lies in the central interval of this `level`.
fn share_within([low, high]: [f64; 2], level: f64) -> f64 {
    (high.min(0.5 + level / 2.0) - low.max(0.5 - level / 2.0)).max(0.0) / (high - low)
}

pub(super) fn calibration(groups: &[Group]) -> Option<Figure> {
    let of_group = |group: &Group| {
        let point = |(at, level): (usize, f64)| {
            (level, Estimate::student(&Vec::from_iter(group.coverages.iter().map(|run| run[at]))))
        };
        Series {
            runs: group.runs.len(),
            ..Series::new(group.colour, &group.label, (0..).zip(LEVELS).map(point).collect())
        }
    };
    let mut series = Vec::from_iter(groups.iter().filter(|group| !group.coverages.is_empty()).map(of_group));
    series.first()?;
    let diagonal = [0.0, 1.0].map(|level| (level, Estimate::alone(level)));
    series.insert(
        0,
        Series { stroke: Stroke::Dashed, ..Series::new(COLOURS.len() - 1, "calibrated", diagonal.into()) },
    );
    let figure = Figure::new("", "level of the posterior's interval", "share that holds the truth", series);
    Some(Figure { marks: Marks::DottedLine, sample: "seeds", ..figure })
}
