//! Runs the episodes that an evaluation measures.

use quickpaw_agents::{Actor, Agent, Collector, Episode};
use quickpaw_envs::Task;

use super::posterior::{DRAWS, PosteriorFit};
use super::returns::{Evaluation, Findings};
use super::settings::EvalSettings;
use super::tasks::test_tasks;
use crate::Error;
use crate::config::Config;

/// The episodes of one task after some adaptation steps.
pub(crate) struct TestBatch<'a> {
    pub index: usize,
    pub task: &'a Task,
    pub step: usize,
    pub episodes: &'a [Episode],
    /// The policy that ran them, and the task's place among those of that policy.
    pub actor: &'a Actor,
    pub place: usize,
}

/// The policies after 0, 1, … `steps` steps of adaptation to the tasks of `collector`.
pub(crate) fn adapted_actors(
    agent: &dyn Agent,
    collector: &mut Collector,
    steps: usize,
    episodes: usize,
) -> Result<Vec<Actor>, Error> {
    let actors = agent.adapt(collector, steps, episodes)?;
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
    collector: &mut Collector,
    settings: &EvalSettings,
    group: usize,
    mut watch: impl FnMut(TestBatch) -> Result<(), Error>,
) -> Result<Evaluation, Error> {
    let [_, episodes] = settings.episodes_for(config);
    let tasks = test_tasks(config, settings)?;
    let mut findings = Findings::new(&tasks, settings.steps);
    let Findings { per_task, infos, fits, experience } = &mut findings;
    for (first, tasks) in (0..).step_by(group).zip(tasks.chunks(group)) {
        collector.set_tasks(tasks.into());
        for (step, actor) in adapted_actors(agent, collector, settings.steps, episodes)?.iter().enumerate() {
            for (index, episodes) in (first..).zip(collector.test(actor, episodes)?) {
                per_task[index].returns.push(episodes.iter().map(Episode::total_reward).collect());
                infos[step].push(Episode::mean_info(&episodes));
                let task = &per_task[index].task;
                if config.has_posterior() {
                    let fit = |episode: &Episode| {
                        let last = episode.task_at(episode.rewards.len() - 1, task);
                        PosteriorFit::of(&actor.posterior(index - first, episode, DRAWS), last)
                    };
                    fits[step].push(PosteriorFit::means(&Vec::from_iter(episodes.iter().map(fit))));
                }
                watch(TestBatch { index, task, step, episodes: &episodes, actor, place: index - first })?;
            }
        }
        experience.iter_mut().zip(collector.env_steps()).for_each(|(total, steps)| *total += steps);
    }
    Ok(findings.finish())
}
