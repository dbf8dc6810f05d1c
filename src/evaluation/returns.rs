//! What an evaluation finds.

use std::collections::BTreeMap;

use quickpaw_agents::{is_success, mean_info};
use quickpaw_envs::{Stream, Task};
use serde::{Deserialize, Serialize};

use super::posterior::{Fits, PosteriorFit};
use crate::statistics::{Estimate, mean};

/// The mean undiscounted return after some adaptation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    /// How often an episode succeeded, if the environment says so.
    #[serde(flatten)]
    pub success: Option<SuccessRate>,
    /// The mean of each number that the environment reports of an episode, such as `success`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub info: BTreeMap<String, f64>,
    /// For each value that the agent has a posterior over, how well that holds the truth.
    #[serde(skip_deserializing, skip_serializing_if = "BTreeMap::is_empty")]
    pub posterior: BTreeMap<String, PosteriorFit>,
}

/// The share of the episodes that succeeded. Its 95% interval is Wilson's over tasks, or Student's over runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SuccessRate {
    /// From 0 to 1.
    #[serde(rename = "success")]
    pub mean: f64,
    /// The lower end of the interval.
    #[serde(rename = "success_low")]
    pub low: f64,
    /// The upper end.
    #[serde(rename = "success_high")]
    pub high: f64,
}

/// What the environment says of an episode, or the means of that.
pub(super) type Info = BTreeMap<String, f64>;

/// Of the `names` in an environment's `info`, the one that says whether the task was solved.
fn success_name<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    // Beside `success`, Meta-World has `grasp_success`.
    names.into_iter().filter(|name| is_success(name)).min_by_key(|name| name.len())
}

impl StepReturn {
    /// `sample`, `infos` and `fits` have an entry for each task, or for each run. `rate` gives a success's interval.
    fn new(
        step: usize,
        sample: &[f64],
        adapt_env_steps: f64,
        infos: &[Info],
        fits: &[Fits],
        rate: fn(&[f64]) -> Estimate,
    ) -> Self {
        let info = mean_info(infos);
        let success = success_name(info.keys()).map(|name| {
            let Estimate { value, low, high } =
                rate(&Vec::from_iter(infos.iter().map(|own| own.get(name).copied().unwrap_or(0.0))));
            SuccessRate { mean: value, low, high }
        });
        let Estimate { value, low, high } = Estimate::student(sample);
        let posterior = PosteriorFit::means(fits);
        Self { step, mean: value, low, high, adapt_env_steps, success, info, posterior }
    }

    pub(crate) fn returns(&self) -> Estimate {
        Estimate { value: self.mean, low: self.low, high: self.high }
    }

    /// A step in which no episode spoke of success had none.
    pub(crate) fn success_rate(&self) -> Estimate {
        self.success.map_or(Estimate::alone(0.0), |SuccessRate { mean, low, high }| Estimate {
            value: mean,
            low,
            high,
        })
    }
}

/// An evaluation under way.
pub(super) struct Findings {
    pub per_task: Vec<TaskReturns>,
    /// By step and task.
    pub infos: Vec<Vec<Info>>,
    pub fits: Vec<Vec<Fits>>,
    /// The environment steps that each adaptation step learned from, in all tasks.
    pub experience: Vec<usize>,
}

impl Findings {
    pub fn new(tasks: &[(Task, Stream)], steps: usize) -> Self {
        let untried = |(task, _): &(Task, Stream)| TaskReturns { task: task.clone(), returns: vec![] };
        Self {
            per_task: tasks.iter().map(untried).collect(),
            infos: vec![vec![]; steps + 1],
            fits: vec![vec![]; steps + 1],
            experience: vec![0; steps],
        }
    }

    pub fn finish(self) -> Evaluation {
        let Self { per_task, infos, fits, experience } = self;
        let of_step = |step: usize| {
            let means = Vec::from_iter(per_task.iter().map(|task| mean(task.returns[step].iter().copied())));
            let experience = experience[..step].iter().sum::<usize>() as f64 / per_task.len() as f64;
            StepReturn::new(step, &means, experience, &infos[step], &fits[step], Estimate::wilson)
        };
        Evaluation { steps: (0..infos.len()).map(of_step).collect(), per_task }
    }
}

/// Every return in one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskReturns {
    /// The task.
    pub task: Task,
    /// The undiscounted returns by adaptation step, then by episode.
    pub returns: Vec<Vec<f64>>,
}

/// What an evaluation found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The mean return after 0, 1, … adaptation steps.
    pub steps: Vec<StepReturn>,
    /// The return of every episode, by task.
    pub per_task: Vec<TaskReturns>,
}

impl Evaluation {
    pub(crate) fn has_success(&self) -> bool {
        self.steps.iter().any(|step| step.success.is_some())
    }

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
                    &runs.iter().map(|run| run.steps[index].info.clone()).collect::<Vec<_>>(),
                    &runs.iter().map(|run| run.steps[index].posterior.clone()).collect::<Vec<_>>(),
                    |rates| Estimate::student(rates).as_rate(),
                );
            }
        }
        pooled
    }
}
