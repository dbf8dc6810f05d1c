//! How an agent's belief moves while it acts in a task that it knows nothing of.

use super::group::{BeliefPath, Group};
use crate::Error;
use crate::evaluation::EvalSettings;
use crate::picture::{Figure, Series};
use crate::run::{Run, Which};
use crate::statistics::{Estimate, mean};

const TASKS: usize = 6;

/// Follows the belief through a first episode in each of a few tasks, or through the adaptation steps if it
/// moves only between episodes. An agent without beliefs gives no paths.
pub(super) fn paths(run: &Run, which: Which, settings: &EvalSettings) -> Result<Vec<BeliefPath>, Error> {
    let follow = |steps: usize, of_each_episode: usize, axis| {
        let tasks = TASKS.min(settings.tasks);
        let settings = EvalSettings { steps, tasks, episodes: Some(1), ..settings.clone() };
        let mut paths = Vec::new();
        run.evaluate_watched(which, &settings, |batch| {
            if batch.step == 0 {
                paths.push(BeliefPath { task: batch.task.clone(), axis, beliefs: vec![] });
            }
            let beliefs = batch.episodes[0].beliefs().into_iter().take(of_each_episode);
            paths[batch.index].beliefs.extend(beliefs.map(Vec::from));
            Ok(())
        })?;
        paths.retain(|path| !path.beliefs.is_empty());
        Ok(paths)
    };
    let within = follow(0, usize::MAX, "step of the first episode")?;
    let moves = |path: &BeliefPath| path.beliefs.iter().any(|belief| *belief != path.beliefs[0]);
    if within.is_empty() || within.iter().any(moves) {
        return Ok(within);
    }
    follow(settings.steps, 1, "adaptation steps")
}

/// Plots the latent in which the tasks end furthest apart.
pub(super) fn figure(group: &Group) -> Option<Figure> {
    let ends: Vec<_> = group.beliefs.iter().filter_map(|path| path.beliefs.last()).collect();
    let spread = |latent: usize| {
        let values = || ends.iter().map(move |end| f64::from(end[latent]));
        mean(values().map(|value| value * value)) - mean(values()).powi(2)
    };
    let latent = (0..ends.first()?.len() / 2).max_by(|&a, &b| spread(a).total_cmp(&spread(b)))?;
    let series = group.beliefs.iter().enumerate().map(|(index, BeliefPath { task, beliefs, .. })| {
        let points = beliefs
            .iter()
            .enumerate()
            .map(|(step, belief)| (step as f64, Estimate::alone(belief[latent].into())));
        Series {
            quantity: format!("latent {latent}"),
            ..Series::new(index, &task.to_string(), points.collect())
        }
    });
    let y_label = format!("belief: posterior mean of latent {latent}");
    Some(Figure { counts: true, ..Figure::new("", group.beliefs[0].axis, &y_label, series.collect()) })
}
