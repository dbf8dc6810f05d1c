//! Whole agents on a tiny family whose optimum is known.

mod backends;
mod derivatives;
mod learning;
mod one_shot;
mod pitfalls;
mod trials;

use std::num::NonZeroUsize;
use std::sync::Arc;

use quickpaw_envs::{
    Batch, Environment, Error, Family, Outcome, Registry, Settings, Spaces, Step, Stream, Task, batch_of,
};
use rand::RngExt;

use crate::vector::dot;
use crate::{Agent, Collector, Diagnostics, LearnerSettings, Workers};

/// Asserts that the distance between the vectors is within `tolerance` of the length of `expected`.
#[track_caller]
pub(crate) fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let error: Vec<_> = found.iter().zip(expected).map(|(found, expected)| found - expected).collect();
    let error = dot(&error, &error).sqrt();
    let length = dot(expected, expected).sqrt();
    assert!(error <= tolerance * length, "off by {error:e} in {length:e}");
}

/// What a step of a [`Toy`] earns, given the task, the time and the action.
type Rule = Arc<dyn Fn(&Task, usize, &[f32]) -> Step + Send + Sync>;

/// Observations are two random numbers and a constant, and say nothing of the task.
#[derive(Clone)]
struct Toy {
    spaces: Spaces,
    rule: Rule,
    episode: (Task, u64, usize),
}

impl Toy {
    fn new(
        bounds: Vec<(f32, f32)>,
        rule: impl Fn(&Task, usize, &[f32]) -> Step + Send + Sync + 'static,
    ) -> Self {
        Self { spaces: Spaces::new(3, bounds, 10), rule: Arc::new(rule), episode: (Task::new(0), 0, 0) }
    }

    /// The reward is the first action times a sign, so an episode earns at most 10, and 0 on average
    /// without adapting.
    fn signs() -> Self {
        Self::new(vec![(-1.0, 1.0); 2], |task, _, action| {
            Step::new(task.values["sign"] as f32 * action[0], Outcome::Continues)
        })
    }

    /// The same, but a large second action ends the episode.
    fn ragged() -> Self {
        Self::new(vec![(-1.0, 1.0); 2], |task, _, action| {
            Step::new(
                task.values["sign"] as f32 * action[0],
                if action[1] > 0.9 { Outcome::Terminated } else { Outcome::Continues },
            )
        })
    }

    /// Three discrete actions: the first earns the sign, the second its opposite, and the third
    /// nothing, but late in an episode it ends it.
    fn levers() -> Self {
        let toy = Self::new(vec![], |task, time, action| {
            let outcome = if action == [2.0] && time > 6 { Outcome::Terminated } else { Outcome::Continues };
            Step::new(task.values["sign"] as f32 * [1.0, -1.0, 0.0][action[0] as usize], outcome)
        });
        Self { spaces: Spaces::discrete(3, 3, 10), ..toy }
    }

    fn observe(&self, observation: &mut [f32]) {
        let mut rng = Stream::new(self.episode.1).at(self.episode.2).rng();
        observation.copy_from_slice(&[rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0), 1.0]);
    }

    fn collector(&self, threads: usize, episodes: usize) -> Collector {
        Collector::new(Arc::new(self.clone()), workers(threads), episodes)
    }

    /// The tasks of an iteration: half of them of each sign.
    fn tasks(&self, iteration: usize, count: usize) -> Vec<(Task, Stream)> {
        (0..count).map(|index| (self.task(index as u64), Stream::new(1).at(iteration).at(index))).collect()
    }

    fn train(&self, config: &str, threads: usize, iterations: usize) -> Result<Trained, Error> {
        self.train_from(0, config, threads, iterations)
    }

    fn train_from(
        &self,
        seed: u64,
        config: &str,
        threads: usize,
        iterations: usize,
    ) -> Result<Trained, Error> {
        let settings = self.settings(config);
        let mut agent = settings.agent(Stream::new(seed), workers(threads));
        let mut collector = self.collector(threads, settings.episodes());
        let mut rows = Vec::new();
        for iteration in 0..iterations {
            collector.set_tasks(self.tasks(iteration, settings.tasks()));
            rows.push(agent.train(&mut collector)?);
        }
        Ok((agent, rows))
    }
}

type Trained = (Box<dyn Agent>, Vec<Diagnostics>);

impl Family for Toy {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        Task::new(seed).with("sign", if seed.is_multiple_of(2) { 1.0 } else { -1.0 })
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(batch_of(slots, || self.clone()))
    }
}

impl Environment for Toy {
    fn reset(&mut self, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        self.episode = (task.clone(), seed, 0);
        self.observe(observation);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        self.episode.2 += 1;
        self.observe(observation);
        Ok((self.rule)(&self.episode.0, self.episode.2 - 1, action))
    }
}

fn workers(threads: usize) -> Workers {
    Workers::new(NonZeroUsize::new(threads).unwrap())
}

impl Toy {
    /// The settings of `config`, with a small and smooth policy.
    fn settings(&self, config: &str) -> LearnerSettings {
        let mut table: toml::Table = config.parse().unwrap();
        let agent = table.entry("agent").or_insert(toml::Table::new().into()).as_table_mut().unwrap();
        agent.extend(toml::toml! { hidden = [8, 6] activation = "tanh" });
        let mut settings = Settings::new("", table);
        let learner = LearnerSettings::read(&mut settings, &self.spaces, &Registry::builtin()).unwrap();
        settings.finish().unwrap();
        learner
    }
}
