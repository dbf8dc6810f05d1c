//! How well a trained agent adapts to tasks that it has not met.

use std::num::NonZeroUsize;

use quickpaw_agents::{Actor, Arena, Episode, LearnerSettings, Workers};
use quickpaw_envs::{Stream, Task, suggestion};
use serde::Serialize;

use crate::statistics::{Estimate, mean};
use crate::trainer::draw_task;
use crate::{Error, Run, Which, machine};

/// Tasks in memory at once.
const GROUP: usize = 40;
const MAX_STEPS: usize = 1000;
const MAX_TASKS: usize = 100_000;

/// What an evaluation does.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct EvalSettings {
    /// Adaptation steps. Returns are measured before the first and after each.
    pub steps: usize,
    /// The number of tasks.
    pub tasks: usize,
    /// Episodes that an adaptation step learns from. By default, as many as in training.
    pub adapt_episodes: Option<usize>,
    /// Episodes that each return is measured on. By default, as many as in training.
    pub episodes: Option<usize>,
    /// Decides the tasks and all other randomness, whatever the run's own seed.
    pub seed: u64,
    /// Changes no result.
    pub threads: NonZeroUsize,
}

impl Default for EvalSettings {
    fn default() -> Self {
        Self {
            steps: 3,
            tasks: 40,
            adapt_episodes: None,
            episodes: None,
            seed: 0,
            threads: machine::all_cores(),
        }
    }
}

/// The mean undiscounted return after some adaptation.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepReturn {
    /// Adaptation steps taken.
    pub step: usize,
    /// Over all tasks and episodes.
    pub mean: f64,
    /// The lower end of Student's 95% interval. With a single task it is the mean.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The environment steps that the adaptation took, per task.
    pub adapt_env_steps: f64,
}

impl StepReturn {
    fn new(step: usize, sample: &[f64], adapt_env_steps: f64) -> Self {
        let Estimate { value, low, high } = Estimate::student(sample);
        Self { step, mean: value, low, high, adapt_env_steps }
    }
}

/// Every return in one task.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TaskReturns {
    /// The task.
    pub task: Task,
    /// By adaptation step, then by episode.
    pub returns: Vec<Vec<f64>>,
}

/// What an evaluation found.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// After 0, 1, … adaptation steps.
    pub steps: Vec<StepReturn>,
    /// The returns behind them.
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
                );
            }
        }
        pooled
    }
}

/// The episodes of one task after some adaptation steps.
pub(crate) struct Trial<'a> {
    pub index: usize,
    pub task: &'a Task,
    pub step: usize,
    pub episodes: &'a [Episode],
}

impl Run {
    /// Adapts a checkpoint's agent to new tasks, and measures its return after each step.
    pub fn evaluate(&self, which: Which, settings: &EvalSettings) -> Result<Evaluation, Error> {
        self.evaluate_watched(which, settings, |_| Ok(()))
    }

    pub(crate) fn evaluate_watched(
        &self,
        which: Which,
        settings: &EvalSettings,
        mut watch: impl FnMut(Trial) -> Result<(), Error>,
    ) -> Result<Evaluation, Error> {
        let (mut arena, workers, episodes) = self.arena(settings)?;
        let agent = self.agent(which, workers)?.0;
        let (mut per_task, mut experience) = (Vec::new(), vec![0; settings.steps]);
        for first in (0..settings.tasks).step_by(GROUP) {
            let group = first..settings.tasks.min(first + GROUP);
            let tasks: Vec<_> = group.map(|index| self.test_task(settings.seed, index)).collect();
            per_task
                .extend(tasks.iter().map(|(task, _)| TaskReturns { task: task.clone(), returns: vec![] }));
            arena.set_tasks(tasks);
            for (step, actor) in agent.adapt(&mut arena, settings.steps, episodes)?.iter().enumerate() {
                for (index, episodes) in (first..).zip(arena.test(actor, episodes)?) {
                    per_task[index].returns.push(episodes.iter().map(Episode::total_reward).collect());
                    watch(Trial { index, task: &per_task[index].task, step, episodes: &episodes })?;
                }
            }
            experience.iter_mut().zip(arena.env_steps()).for_each(|(total, steps)| *total += steps);
        }
        let of_step = |step: usize| {
            let means: Vec<_> =
                per_task.iter().map(|task| mean(task.returns[step].iter().copied())).collect();
            StepReturn::new(
                step,
                &means,
                experience[..step].iter().sum::<usize>() as f64 / settings.tasks as f64,
            )
        };
        Ok(Evaluation { steps: (0..=settings.steps).map(of_step).collect(), per_task })
    }

    /// The first task of an evaluation, with `values` in place of its own, in an arena; and the
    /// policies after 0, 1, … steps.
    pub(crate) fn adapt_to(
        &self,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
    ) -> Result<(Task, Arena, Vec<Actor>), Error> {
        let (mut task, stream) = self.test_task(settings.seed, 0);
        for &(name, value) in values {
            if !task.values.contains_key(name) {
                let names: Vec<_> = task.values.keys().map(String::as_str).collect();
                let hint = format!("it has [{}]{}", names.join(", "), suggestion(name, &names));
                return Err(Error::Input(format!(
                    "a task of {} has no `{name}`: {hint}",
                    self.config.env_id()
                )));
            }
            task = task.with(name, value);
        }
        let (mut arena, workers, episodes) = self.arena(&EvalSettings { tasks: 1, ..settings.clone() })?;
        arena.set_tasks(vec![(task.clone(), stream)]);
        let actors = self.agent(which, workers)?.0.adapt(&mut arena, settings.steps, episodes)?;
        Ok((task, arena, actors))
    }

    fn test_task(&self, seed: u64, index: usize) -> (Task, Stream) {
        draw_task(&*self.config.family, Stream::new(seed).named("evaluation").at(index))
    }

    /// Checks `settings`, and also returns the number of episodes in a test.
    fn arena(&self, settings: &EvalSettings) -> Result<(Arena, Workers, usize), Error> {
        let (learner, family) = (&self.config.learner, &self.config.family);
        let [adapt_episodes, episodes] =
            [settings.adapt_episodes, settings.episodes].map(|count| count.unwrap_or(learner.episodes()));
        for (name, value, least, most) in [
            ("steps", settings.steps, 0, MAX_STEPS),
            ("tasks", settings.tasks, 1, MAX_TASKS),
            ("adapt-episodes", adapt_episodes, 1, LearnerSettings::MAX_EPISODES),
            ("episodes", episodes, 1, LearnerSettings::MAX_EPISODES),
        ] {
            if !(least..=most).contains(&value) {
                return Err(Error::Input(format!("--{name} is {value}: expected {least} to {most}")));
            }
        }
        let batch = [settings.steps + 1, settings.tasks.min(GROUP), episodes.max(adapt_episodes)];
        let returns = 16.0 * (settings.tasks * (settings.steps + 1)) as f64 * (episodes + 3) as f64;
        let bytes = learner.memory(family.spaces(), batch, settings.threads.get()) + returns;
        machine::require_memory(bytes, "the steps, the tasks or the episodes")?;
        let workers = Workers::new(settings.threads);
        Ok((Arena::new(family.clone(), workers.clone(), adapt_episodes), workers, episodes))
    }
}
