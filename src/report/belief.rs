//! How an agent's belief moves while it acts in a task that it knows nothing of.

use super::group::{BeliefPath, Group};
use crate::Error;
use crate::evaluation::EvalSettings;
use crate::picture::{Figure, Series};
use crate::run::{Run, Which};
use crate::statistics::{Estimate, mean};

const TASKS: usize = 6;

/// Plays one episode in each of a few tasks. An agent without beliefs gives no paths.
pub(super) fn paths(run: &Run, which: Which, settings: &EvalSettings) -> Result<Vec<BeliefPath>, Error> {
    let mut paths = Vec::new();
    let settings =
        EvalSettings { steps: 0, tasks: TASKS.min(settings.tasks), episodes: Some(1), ..settings.clone() };
    run.evaluate_watched(which, &settings, |batch| {
        let beliefs: Vec<_> = batch.episodes[0].beliefs().into_iter().map(Vec::from).collect();
        if !beliefs.is_empty() {
            paths.push(BeliefPath { task: batch.task.clone(), beliefs });
        }
        Ok(())
    })?;
    Ok(paths)
}

/// Plots the latent in which the tasks end furthest apart.
pub(super) fn figure(title: &str, group: &Group) -> Option<Figure> {
    let ends: Vec<_> = group.beliefs.iter().filter_map(|path| path.beliefs.last()).collect();
    let spread = |latent: usize| {
        let values = || ends.iter().map(move |end| f64::from(end[latent]));
        mean(values().map(|value| value * value)) - mean(values()).powi(2)
    };
    let latent = (0..ends.first()?.len() / 2).max_by(|&a, &b| spread(a).total_cmp(&spread(b)))?;
    let series = group.beliefs.iter().enumerate().map(|(index, BeliefPath { task, beliefs })| {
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
    Some(Figure {
        counts: true,
        ..Figure::new(
            &format!("{title}, {}", group.label),
            "step of the first episode",
            &y_label,
            series.collect(),
        )
    })
}
