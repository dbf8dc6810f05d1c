//! One iteration of meta-training, in memory.

use std::time::Instant;

use quickpaw_agents::{Agent, Arena, Workers};
use quickpaw_envs::{Family, Stream, Task};

use crate::{Config, Error};

/// Where training stands after an iteration: a row of `progress.csv`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Iterations done.
    pub iteration: usize,
    /// Control steps so far, adaptation included.
    pub env_steps: u64,
    /// Seconds spent training so far.
    pub wall_s: f64,
    /// The mean undiscounted return before adaptation.
    pub return_pre: f64,
    /// The same after one adaptation step.
    pub return_post: f64,
    /// `kl` and the other columns, by name.
    pub diagnostics: Vec<(String, f64)>,
}

impl Progress {
    /// The diagnostic called `name`.
    pub fn diagnostic(&self, name: &str) -> Option<f64> {
        self.diagnostics.iter().find(|diagnostic| diagnostic.0 == name).map(|diagnostic| diagnostic.1)
    }
}

/// The task that belongs to `stream`, and the stream of everything that happens in it.
pub(crate) fn draw_task(family: &dyn Family, stream: Stream) -> (Task, Stream) {
    (family.task(stream.named("task").seed()), stream)
}

pub(crate) struct Trainer {
    pub config: Config,
    pub agent: Box<dyn Agent>,
    /// Of the last iteration.
    pub progress: Progress,
    arena: Arena,
}

impl Trainer {
    pub fn new(config: &Config, workers: Workers) -> Self {
        let stream = Stream::new(config.seed).named("agent");
        Self {
            agent: config.learner.agent(config.family.spaces(), stream, workers.clone()),
            arena: Arena::new(config.family.clone(), workers, config.learner.episodes()),
            progress: Progress::default(),
            config: config.clone(),
        }
    }

    /// Depends on the agent's state, the seed and the iteration's number alone, which is why a
    /// resumed run equals an unbroken one.
    pub fn iterate(&mut self) -> Result<&Progress, Error> {
        let (start, config, iteration) = (Instant::now(), &self.config, self.progress.iteration + 1);
        let stream = Stream::new(config.seed).named("training").at(iteration);
        let tasks = (0..config.learner.tasks()).map(|task| draw_task(&*config.family, stream.at(task)));
        self.arena.set_tasks(tasks.collect());
        let diagnostics = (self.agent.train(&mut self.arena))
            .map_err(|cause| Error::Failed(format!("{}, iteration {iteration}: {cause}", config.env_id())))?;

        let (returns, steps) = (self.arena.mean_returns(), self.arena.env_steps().iter().sum::<usize>());
        let episodes = returns.len() * config.learner.tasks() * config.learner.episodes();
        let diagnostics = diagnostics.into_iter().chain([("episode_length", steps as f64 / episodes as f64)]);
        self.progress = Progress {
            iteration,
            env_steps: self.progress.env_steps + steps as u64,
            wall_s: self.progress.wall_s + start.elapsed().as_secs_f64(),
            return_pre: returns[0],
            return_post: returns[returns.len() - 1],
            diagnostics: diagnostics.map(|(name, value)| (name.to_owned(), value)).collect(),
        };
        Ok(&self.progress)
    }
}
