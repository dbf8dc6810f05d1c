//! Measures a method that is not ours, on the tasks, the start states and the protocol of an evaluation.

use quickpaw_agents::{Collector, mean_info};
use quickpaw_envs::{Outcome, Stream, Task, VectorEnv};

use super::returns::{Evaluation, Findings, Info};
use super::settings::EvalSettings;
use super::tasks::test_tasks;
use crate::Error;
use crate::config::Config;

/// Agents in some tasks side by side, each as a [`crate::Trial`] is in one. Slices have a row for each task.
#[allow(clippy::missing_errors_doc)]
pub trait Trials {
    /// The most tasks at once.
    fn width(&self) -> usize;

    /// Starts on new tasks, each with the stream of its randomness.
    fn start(&mut self, streams: &[Stream]) -> Result<(), Error>;

    /// The actions, of which those for an episode that has ended are ignored.
    fn act(&mut self, observations: &[f32], mean: bool) -> Result<Vec<f32>, Error>;

    /// Takes in the step that those led to. An episode that has ended stays `done`, and earns nothing.
    fn observe(&mut self, rewards: &[f32], next_observations: &[f32], done: &[bool]) -> Result<(), Error>;

    /// Takes an adaptation step. With `explore`, another will follow.
    fn adapt(&mut self, explore: bool) -> Result<(), Error>;

    /// Says that the episodes from here on are the measured ones.
    fn test(&mut self) -> Result<(), Error>;
}

/// What came of one episode.
#[derive(Clone, Default)]
struct Played {
    total_reward: f64,
    steps: usize,
    info: Info,
}

/// Measured episodes must teach an agent nothing, and an agent cannot be copied. So for each number of steps, a new
/// one adapts from the start.
pub(crate) fn measure_trials(
    config: &Config,
    trials: &mut dyn Trials,
    settings: &EvalSettings,
) -> Result<Evaluation, Error> {
    let [adapt_episodes, episodes] = settings.episodes_for(config);
    let tasks = test_tasks(config, settings)?;
    let width = trials.width().min(tasks.len());
    let mut env = VectorEnv::new(&*config.family, width)?;
    let mut findings = Findings::new(&tasks, settings.steps);
    for (first, tasks) in (0..).step_by(width).zip(tasks.chunks(width)) {
        let mut batch = |trials: &mut dyn Trials, count: usize, purpose: &dyn Fn(Stream) -> Stream| {
            let episode = |index: usize| {
                let seed = |stream: Stream| purpose(stream).at(index).named("reset").seed();
                let starts = Vec::from_iter(tasks.iter().map(|(task, stream)| (task, seed(*stream))));
                play(
                    &mut env,
                    trials,
                    &starts,
                    config.family.spaces().observation_size,
                    settings.mean_actions,
                )
            };
            (0..count).map(episode).collect::<Result<Vec<_>, _>>()
        };
        for step in 0..=settings.steps {
            trials.start(&Vec::from_iter(tasks.iter().map(|(_, stream)| *stream)))?;
            for round in 0..step {
                let played = batch(trials, adapt_episodes, &|stream| Collector::batch_stream(stream, round))?;
                trials.adapt(round + 1 < step)?;
                if step == settings.steps {
                    findings.experience[round] += played.iter().flatten().map(|one| one.steps).sum::<usize>();
                }
            }
            trials.test()?;
            let played = batch(trials, episodes, &Collector::test_stream)?;
            for (place, task) in findings.per_task[first..][..tasks.len()].iter_mut().enumerate() {
                task.returns.push(played.iter().map(|all| all[place].total_reward).collect());
                findings.infos[step].push(mean_info(played.iter().map(|all| &all[place].info)));
            }
        }
    }
    Ok(findings.finish())
}

/// Runs an episode from each of `starts`, which are tasks and the seeds of their resets.
fn play(
    env: &mut VectorEnv,
    trials: &mut dyn Trials,
    starts: &[(&Task, u64)],
    observation_size: usize,
    mean_actions: bool,
) -> Result<Vec<Played>, Error> {
    for (slot, &(task, seed)) in starts.iter().enumerate() {
        env.reset(slot, task, seed)?;
    }
    let seen = starts.len() * observation_size;
    let mut played = vec![Played::default(); starts.len()];
    let mut done = vec![false; starts.len()];
    while done.contains(&false) {
        let actions = trials.act(&env.observations()[..seen], mean_actions)?;
        env.step(&actions)?;
        let mut rewards = vec![0.0; starts.len()];
        for (slot, step) in env.steps()[..starts.len()].iter().enumerate() {
            if done[slot] {
                continue;
            }
            if !step.reward.is_finite() {
                return Err(Error::Failed(format!("the reward is {} in {}", step.reward, starts[slot].0)));
            }
            rewards[slot] = step.reward;
            played[slot].total_reward += f64::from(step.reward);
            played[slot].steps += 1;
            done[slot] = step.outcome != Outcome::Continues;
        }
        trials.observe(&rewards, &env.observations()[..seen], &done)?;
    }
    for (slot, one) in played.iter_mut().enumerate() {
        one.info = env.info(slot)?.into_iter().collect();
    }
    Ok(played)
}
