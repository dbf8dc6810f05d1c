//! Evaluates a run's checkpoints.

use quickpaw_agents::{Actor, Arena, LearnerSettings, Workers};
use quickpaw_envs::{Task, suggestion};

use super::Run;
use super::checkpoint::Which;
use crate::config::Split;
use crate::evaluation::{EvalSettings, Evaluation, TestBatch, adapted_actors, measure, test_task};
use crate::{Error, machine};

/// Tasks in memory at once.
const GROUP: usize = 40;
const MAX_STEPS: usize = 1000;
const MAX_TASKS: usize = 100_000;

impl Run {
    /// Adapts a checkpoint's agent to new tasks, and measures its return after each step.
    pub fn evaluate(&self, which: Which, settings: &EvalSettings) -> Result<Evaluation, Error> {
        self.evaluate_watched(which, settings, |_| Ok(()))
    }

    pub(crate) fn evaluate_watched(
        &self,
        which: Which,
        settings: &EvalSettings,
        watch: impl FnMut(TestBatch) -> Result<(), Error>,
    ) -> Result<Evaluation, Error> {
        let (mut arena, workers, _) = self.arena(settings)?;
        measure(&self.config, &*self.agent(which, workers)?.0, &mut arena, settings, GROUP, watch)
    }

    /// The first task of an evaluation, with `values` in place of its own, in an arena; and the
    /// policies after 0, 1, … steps.
    pub(crate) fn adapt_to(
        &self,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
    ) -> Result<(Task, Arena, Vec<Actor>), Error> {
        let (mut arena, workers, episodes) = self.arena(&EvalSettings { tasks: 1, ..settings.clone() })?;
        let (mut task, stream) = test_task(&self.config, settings, 0);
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
        arena.set_tasks(vec![(task.clone(), stream)]);
        let actors = adapted_actors(&*self.agent(which, workers)?.0, &mut arena, settings.steps, episodes)?;
        Ok((task, arena, actors))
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
        if let Some(name) =
            settings.split.filter(|&split| self.config.splits.size(split) == 0).map(Split::name)
        {
            return Err(Error::Input(format!(
                "--split {name}: the run has no such set; `tasks.{name}` in its config, or in --set, makes one"
            )));
        }
        let batch = [settings.steps + 1, settings.tasks.min(GROUP), episodes.max(adapt_episodes)];
        let returns = 16.0 * (settings.tasks * (settings.steps + 1)) as f64 * (episodes + 3) as f64;
        let bytes = learner.memory(family.spaces(), batch, settings.threads.get()) + returns;
        machine::require_memory(bytes, "the steps, the tasks or the episodes")?;
        let workers = Workers::new(settings.threads);
        Ok((Arena::new(family.clone(), workers.clone(), adapt_episodes), workers, episodes))
    }
}
