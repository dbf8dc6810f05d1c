//! What an adapted agent takes the task to be, against what it is.

use std::collections::BTreeSet;

use super::group::{Group, Particles};
use crate::evaluation::TestBatch;
use crate::picture::{Figure, Marks, Series};
use crate::statistics::{Estimate, correlation};

/// Of one task. More would only cover one another.
const MAX_PARTICLES: usize = 50;

/// For each episode of `batch`, the mean of the belief as it ends, or else its particle.
pub(super) fn of(batch: &TestBatch) -> Particles {
    let mean = |belief: &[f32]| belief[..belief.len() / 2].iter().map(|&latent| latent.into()).collect();
    let beliefs: Vec<_> =
        batch.episodes.iter().filter_map(|episode| episode.beliefs().pop()).map(mean).collect();
    let (kind, mut rows) = match beliefs[..] {
        [] => ("particle", batch.actor.task_particles(batch.place)),
        _ => ("belief", beliefs),
    };
    rows.truncate(MAX_PARTICLES);
    Particles { task: batch.task.clone(), kind, rows }
}

/// A figure for each of the tasks' variables, of the dimension that is most correlated with it.
pub(super) fn figures(group: &Group) -> Vec<Figure> {
    let names: BTreeSet<_> = group.particles.iter().flat_map(|own| own.task.values.keys()).collect();
    names.into_iter().filter_map(|name| figure(group, name)).collect()
}

fn figure(group: &Group, name: &str) -> Option<Figure> {
    let tasks = group.particles.iter().filter_map(|own| Some((*own.task.values.get(name)?, &own.rows)));
    let (values, rows): (Vec<_>, Vec<_>) =
        tasks.flat_map(|(value, rows)| rows.iter().map(move |row| (value, row))).unzip();
    let dimensions = rows.first()?.len();
    let strength = |at: usize| correlation(&values, &Vec::from_iter(rows.iter().map(|row| row[at]))).abs();
    let best = (0..dimensions).max_by(|&a, &b| strength(a).total_cmp(&strength(b)))?;
    let quantity = format!("{}, dimension {best}", group.particles[0].kind);
    let points = values.iter().zip(&rows).map(|(value, row)| (*value, Estimate::alone(row[best])));
    let label = format!(
        "seed {}: of {dimensions} dimensions, the most correlated with {name}",
        group.runs[0].config.seed
    );
    let series = Series { quantity: quantity.clone(), ..Series::new(group.colour, &label, points.collect()) };
    Some(Figure {
        marks: Marks::Cloud,
        shows_zero: [false; 2],
        ..Figure::new("", name, &quantity, vec![series])
    })
}
