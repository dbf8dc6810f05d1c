//! How a BRUNO agent's belief moves while it acts in a task that it knows nothing of.

use super::group::{BeliefPath, Group};
use crate::Error;
use crate::evaluation::EvalSettings;
use crate::picture::{Figure, Series};
use crate::run::{Run, Which};
use crate::statistics::{Estimate, mean};

const TASKS: usize = 6;

/// None for an agent without beliefs.
pub(super) fn paths(run: &Run, which: Which, settings: &EvalSettings) -> Result<Vec<BeliefPath>, Error> {
    let (mut paths, settings) = (
        Vec::new(),
        EvalSettings { steps: 0, tasks: TASKS.min(settings.tasks), episodes: Some(1), ..settings.clone() },
    );
    if run.config.method() == "BRUNO" {
        run.evaluate_watched(which, &settings, |batch| {
            paths
                .push((batch.task.clone(), batch.episodes[0].beliefs().into_iter().map(Vec::from).collect()));
            Ok(())
        })?;
    }
    Ok(paths)
}

/// Of the latent in which the tasks end furthest apart.
pub(super) fn figure(title: &str, group: &Group) -> Option<Figure> {
    let ends: Vec<_> = group.beliefs.iter().filter_map(|(_, path)| path.last()).collect();
    let spread = |latent: usize| {
        let values = || ends.iter().map(move |end| f64::from(end[latent]));
        mean(values().map(|value| value * value)) - mean(values()).powi(2)
    };
    let latent = (0..ends.first()?.len() / 2).max_by(|&a, &b| spread(a).total_cmp(&spread(b)))?;
    let series = group.beliefs.iter().enumerate().map(|(index, (task, path))| {
        let points = path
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
