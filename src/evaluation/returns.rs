//! What an evaluation finds.

use std::collections::BTreeMap;

use quickpaw_agents::mean_info;
use quickpaw_envs::Task;
use serde::Serialize;

use super::posterior::{Fits, PosteriorFit};
use crate::statistics::{Estimate, mean};

/// The mean undiscounted return after some adaptation.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepReturn {
    /// Adaptation steps taken.
    pub step: usize,
    /// The mean return over all tasks and episodes.
    pub mean: f64,
    /// The lower end of Student's 95% interval. With a single task it is the mean.
    pub low: f64,
    /// The upper end of that interval.
    pub high: f64,
    /// The environment steps that the adaptation took, per task.
    pub adapt_env_steps: f64,
    /// The mean of each number that the environment reports of an episode, such as `success`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub info: BTreeMap<String, f64>,
    /// For each value that the agent has a posterior over, how well that holds the truth.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub posterior: BTreeMap<String, PosteriorFit>,
}

impl StepReturn {
    pub(super) fn new(
        step: usize,
        sample: &[f64],
        adapt_env_steps: f64,
        infos: &[&BTreeMap<String, f64>],
        fits: &[Fits],
    ) -> Self {
        let Estimate { value, low, high } = Estimate::student(sample);
        let info = mean_info(infos.iter().copied());
        Self { step, mean: value, low, high, adapt_env_steps, info, posterior: PosteriorFit::means(fits) }
    }
}

/// Every return in one task.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TaskReturns {
    /// The task.
    pub task: Task,
    /// The undiscounted returns by adaptation step, then by episode.
    pub returns: Vec<Vec<f64>>,
}

/// What an evaluation found.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The mean return after 0, 1, … adaptation steps.
    pub steps: Vec<StepReturn>,
    /// The return of every episode, by task.
    pub per_task: Vec<TaskReturns>,
}

impl Evaluation {
    /// Several runs on the same tasks as one, with intervals over runs. Each task's episodes follow
    /// one another in the order of the runs.
    pub(crate) fn pooled(runs: &[Self]) -> Self {
        let mut pooled = runs[0].clone();
        for run in &runs[1..] {
            for (all, more) in pooled.per_task.iter_mut().zip(&run.per_task) {
                all.returns.iter_mut().zip(&more.returns).for_each(|(all, more)| all.extend(more));
            }
        }
        if runs.len() > 1 {
            for (index, step) in pooled.steps.iter_mut().enumerate() {
                let means: Vec<_> = runs.iter().map(|run| run.steps[index].mean).collect();
                *step = StepReturn::new(
                    index,
                    &means,
                    mean(runs.iter().map(|run| run.steps[index].adapt_env_steps)),
                    &runs.iter().map(|run| &run.steps[index].info).collect::<Vec<_>>(),
                    &runs.iter().map(|run| run.steps[index].posterior.clone()).collect::<Vec<_>>(),
                );
            }
        }
        pooled
    }
}
