//! Evaluates the runs of a report, as far as its plots need it.

use super::group::{Group, Section};
use super::plot::Plot;
use super::{Request, belief, particles, posterior};
use crate::evaluation::TestBatch;
use crate::{Error, run};

pub(super) fn measure(
    sections: &mut [Section],
    plots: &[Plot],
    request: &Request,
    note: &dyn Fn(String),
) -> Result<(), Error> {
    let mut groups: Vec<_> = sections.iter_mut().flat_map(|section| &mut section.groups).collect();
    if plots.iter().all(Plot::is_of_training) {
        return Ok(());
    }
    // A fault in the last group should not wait for the evaluation of the first.
    for group in &groups {
        let settings = (request.evaluation)(&group.runs[0].config);
        let settings = request.grid.as_ref().map(|grid| grid.applied_to(&settings)).unwrap_or(settings);
        group
            .runs
            .iter()
            .try_for_each(|run| run.check_evaluation(request.checkpoint, &settings).map(drop))?;
    }
    groups.iter_mut().try_for_each(|group| measure_group(group, plots, request, note))
}

fn measure_group(
    group: &mut Group,
    plots: &[Plot],
    request: &Request,
    note: &dyn Fn(String),
) -> Result<(), Error> {
    let which = request.checkpoint;
    let settings = (request.evaluation)(&group.runs[0].config);
    let needs_returns = plots.iter().any(|plot| match plot {
        Plot::Goal => request.grid.is_none(),
        Plot::AdaptedSuccess => true,
        _ => plot.shows_returns() && !plot.is_of_training(),
    });
    let cautions = run::evaluation_cautions(&group.runs, which, &settings);
    cautions.iter().for_each(|text| note(format!("warning: {}: {text}", group.label)));
    group.episodes_in_step = settings.adapt_episodes.unwrap_or(group.runs[0].config.learner.episodes());
    for (index, run) in group.runs.iter().enumerate() {
        // The dimensions of one seed's particles mean nothing in another.
        let needs_particles = index == 0 && plots.contains(&Plot::Particles);
        if needs_returns || needs_particles || request.grid.is_some() {
            note(format!("evaluating {}", run.folder.display()));
        }
        if needs_returns || needs_particles {
            let watch = |batch: TestBatch| {
                group
                    .particles
                    .extend((needs_particles && batch.step == settings.steps).then(|| particles::of(&batch)));
                Ok(())
            };
            group.evaluations.push(run.evaluate_watched(which, &settings, watch)?);
        }
        if run.config.has_posterior() && plots.contains(&Plot::Calibration) {
            group.coverages.push(posterior::coverage(run, which, &settings)?);
        }
        if let Some(grid) = &request.grid {
            group.on_grid.push(run.evaluate(which, &grid.applied_to(&settings))?);
        }
    }
    if group.runs[0].config.has_posterior() && plots.contains(&Plot::Posterior) {
        group.posteriors = posterior::paths(group.runs[0], which, &settings)?;
    }
    if group.runs[0].record.is_none() && plots.contains(&Plot::Belief) {
        group.beliefs = belief::paths(group.runs[0], which, &settings)?;
    }
    Ok(())
}
