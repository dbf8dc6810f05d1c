//! Runs the episodes that an evaluation measures.

use quickpaw_agents::{Actor, Agent, Arena, Episode, LearnerSettings, Workers};
use quickpaw_envs::{Stream, Task, suggestion};

use super::{EvalSettings, Evaluation, StepReturn, TaskReturns};
use crate::statistics::mean;
use crate::trainer::draw_task;
use crate::{Config, Error, Run, Split, Which, machine};

/// Tasks in memory at once.
const GROUP: usize = 40;
const MAX_STEPS: usize = 1000;
const MAX_TASKS: usize = 100_000;

/// The episodes of one task after some adaptation steps.
pub(crate) struct Trial<'a> {
    pub index: usize,
    pub task: &'a Task,
    pub step: usize,
    pub episodes: &'a [Episode],
}

fn test_task(config: &Config, settings: &EvalSettings, index: usize) -> (Task, Stream) {
    let stream = Stream::new(settings.seed).named("evaluation").at(index);
    match settings.split {
        Some(split) => (config.splits.task(&*config.family, split, index), stream),
        None => draw_task(&*config.family, stream),
    }
}

fn adapted(agent: &dyn Agent, arena: &mut Arena, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
    let actors = agent.adapt(arena, steps, episodes)?;
    if actors.len() != steps + 1 {
        return Err(Error::Failed(format!(
            "the agent's `adapt` gave {} actors for {steps} steps: expected one more than steps",
            actors.len()
        )));
    }
    Ok(actors)
}

/// Evaluates `agent` on `group` tasks at a time.
pub(crate) fn measure(
    config: &Config,
    agent: &dyn Agent,
    arena: &mut Arena,
    settings: &EvalSettings,
    group: usize,
    mut watch: impl FnMut(Trial) -> Result<(), Error>,
) -> Result<Evaluation, Error> {
    let episodes = settings.episodes.unwrap_or(config.learner.episodes());
    let (mut per_task, mut infos, mut experience) =
        (Vec::new(), vec![Vec::new(); settings.steps + 1], vec![0; settings.steps]);
    for first in (0..settings.tasks).step_by(group) {
        let tasks: Vec<_> = (first..settings.tasks.min(first + group))
            .map(|index| test_task(config, settings, index))
            .collect();
        per_task.extend(tasks.iter().map(|(task, _)| TaskReturns { task: task.clone(), returns: vec![] }));
        arena.set_tasks(tasks);
        for (step, actor) in adapted(agent, arena, settings.steps, episodes)?.iter().enumerate() {
            for (index, episodes) in (first..).zip(arena.test(actor, episodes)?) {
                per_task[index].returns.push(episodes.iter().map(Episode::total_reward).collect());
                infos[step].push(Episode::mean_info(&episodes));
                watch(Trial { index, task: &per_task[index].task, step, episodes: &episodes })?;
            }
        }
        experience.iter_mut().zip(arena.env_steps()).for_each(|(total, steps)| *total += steps);
    }
    let of_step = |step: usize| {
        let means: Vec<_> = per_task.iter().map(|task| mean(task.returns[step].iter().copied())).collect();
        let experience = experience[..step].iter().sum::<usize>() as f64 / settings.tasks as f64;
        StepReturn::new(step, &means, experience, &infos[step].iter().collect::<Vec<_>>())
    };
    Ok(Evaluation { steps: (0..=settings.steps).map(of_step).collect(), per_task })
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
        watch: impl FnMut(Trial) -> Result<(), Error>,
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
        let actors = adapted(&*self.agent(which, workers)?.0, &mut arena, settings.steps, episodes)?;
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
