//! Evaluates a run's checkpoints.

use quickpaw_agents::{Actor, BatchShape, Collector, Episode, LearnerSettings, Workers};
use quickpaw_envs::Task;

use super::Run;
use super::checkpoint::Which;
use crate::config::Split;
use crate::evaluation::{
    EvalSettings, Evaluation, TestBatch, Trials, adapted_actors, measure, measure_trials, test_tasks,
};
use crate::{Error, machine};

/// The most tasks that are in memory at once.
const GROUP: usize = 40;
const MAX_STEPS: usize = 1000;
const MAX_TASKS: usize = 100_000;

/// An agent's adaptation to one task.
pub(crate) struct Adapted {
    pub task: Task,
    /// Holds that task alone.
    pub collector: Collector,
    /// The policies after 0, 1, … steps.
    pub actors: Vec<Actor>,
}

impl Adapted {
    /// The first episode of each batch that the agent adapted on, and one after the last step.
    pub fn trial(&self) -> Result<Vec<Episode>, Error> {
        let episodes =
            self.actors.iter().enumerate().map(|(round, actor)| self.collector.repeat(actor, round));
        Ok(episodes.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// What an evaluation runs with, once its settings have been checked.
struct Prepared {
    collector: Collector,
    workers: Workers,
    /// The number of episodes that each return is measured on.
    episodes: usize,
}

impl Run {
    /// Adapts a checkpoint's agent to new tasks, and measures its return after each step.
    ///
    /// # Errors
    /// [`Error::Input`] if the checkpoint is missing or damaged, or if `settings` are out of range, name
    /// a set of tasks that the run lacks, or need too much memory; or if a Python environment is not
    /// trusted. Otherwise whatever the environment or
    /// the agent reports.
    pub fn evaluate(&self, which: Which, settings: &EvalSettings) -> Result<Evaluation, Error> {
        self.ready()?.evaluate_watched(which, settings, |_| Ok(()))
    }

    /// Does what [`Self::evaluate`] does, and shows `watch` every episode that it measures.
    pub(crate) fn evaluate_watched(
        &self,
        which: Which,
        settings: &EvalSettings,
        watch: impl FnMut(TestBatch) -> Result<(), Error>,
    ) -> Result<Evaluation, Error> {
        if let Some(record) = &self.record {
            return Ok(record.kept(self, which, settings)?.evaluation.clone());
        }
        let Prepared { mut collector, workers, .. } = self.prepare(settings)?;
        measure(&self.config, &*self.agent(which, workers)?.0, &mut collector, settings, GROUP, watch)
    }

    /// Finds what would stop [`Self::evaluate`] before its first episode, and returns the checkpoint's iteration.
    pub(crate) fn check_evaluation(&self, which: Which, settings: &EvalSettings) -> Result<usize, Error> {
        if let Some(record) = &self.record {
            return Ok(record.kept(self, which, settings)?.iteration);
        }
        let Prepared { workers, .. } = self.prepare(settings)?;
        test_tasks(&self.config, &EvalSettings { tasks: 1, ..settings.clone() })?;
        Ok(self.agent(which, workers)?.1)
    }

    /// Measures agents that are not the run's own, as [`Self::evaluate`] would measure that.
    pub(crate) fn evaluate_trials(
        &self,
        trials: &mut dyn Trials,
        settings: &EvalSettings,
    ) -> Result<Evaluation, Error> {
        self.prepare(settings)?;
        measure_trials(&self.config, trials, settings)
    }

    /// Adapts to the first task of an evaluation, with `values` in place of its own.
    pub(crate) fn adapt_to(
        &self,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
    ) -> Result<Adapted, Error> {
        let values = values.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
        self.adapt_to_last(which, &EvalSettings { tasks: 1, task_values: vec![values], ..settings.clone() })
    }

    /// Adapts to the last task of an evaluation.
    pub(crate) fn adapt_to_last(&self, which: Which, settings: &EvalSettings) -> Result<Adapted, Error> {
        let Prepared { mut collector, workers, episodes } = self.prepare(settings)?;
        let (task, stream) = test_tasks(&self.config, settings)?.remove(settings.tasks - 1);
        collector.set_tasks(vec![(task.clone(), stream)]);
        let actors =
            adapted_actors(&*self.agent(which, workers)?.0, &mut collector, settings.steps, episodes)?;
        Ok(Adapted { task, collector, actors })
    }

    /// What runs the episodes of an evaluation, with no tasks yet.
    pub(super) fn collector(&self, settings: &EvalSettings) -> Result<Collector, Error> {
        Ok(self.prepare(settings)?.collector)
    }

    /// Checks that `settings` are within the limits and fit in memory.
    fn prepare(&self, settings: &EvalSettings) -> Result<Prepared, Error> {
        let family = &self.config.family;
        let [adapt_episodes, episodes] = settings.episodes_for(&self.config);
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
        if let Some(name) =
            settings.split.filter(|&split| self.config.splits.size(split) == 0).map(Split::name)
        {
            return Err(Error::Input(format!(
                "--split {name}: the run has no such set; `tasks.{name}` in its config, or in --set, makes one"
            )));
        }
        let batch = BatchShape {
            rounds: settings.steps + 1,
            tasks: settings.tasks.min(GROUP),
            episodes: episodes.max(adapt_episodes),
            replayed: 0,
        };
        let returns = 16.0 * (settings.tasks * (settings.steps + 1)) as f64 * (episodes + 3) as f64;
        let bytes = self.config.memory(batch, settings.threads) + returns;
        machine::require_memory(bytes, "the steps, the tasks or the episodes")?;
        let workers = Workers::new(settings.threads);
        let mut collector = Collector::new(family.clone(), workers.clone(), adapt_episodes);
        collector.set_mean_actions(settings.mean_actions);
        Ok(Prepared { collector, workers, episodes })
    }
}
