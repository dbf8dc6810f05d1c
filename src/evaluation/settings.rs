//! What an evaluation is asked to do.

use std::num::NonZeroUsize;

use crate::config::{Config, Split};
use crate::machine;

const TASKS: usize = 40;

/// What an evaluation does.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct EvalSettings {
    /// Adaptation steps. Returns are measured before the first and after each.
    pub steps: usize,
    /// The number of tasks.
    pub tasks: usize,
    /// A set of the config's `[tasks]` to take the tasks from, in order and over again, instead of
    /// drawing them. A run whose training tasks are listed takes one by default.
    pub split: Option<Split>,
    /// Episodes that an adaptation step learns from. By default, as many as in training.
    pub adapt_episodes: Option<usize>,
    /// Episodes that each return is measured on. By default, as many as in training.
    pub episodes: Option<usize>,
    /// Decides the tasks and all other randomness, whatever the run's own seed.
    pub seed: u64,
    /// Whether the policy takes its likeliest actions, in adaptation too. Particles are still drawn.
    pub mean_actions: bool,
    /// The number of worker threads, which changes no result.
    pub threads: NonZeroUsize,
    /// Values in place of the drawn ones. With several lists, each drawn task is met under each in turn.
    pub(crate) task_values: Vec<Vec<(String, f64)>>,
}

impl EvalSettings {
    /// How many tasks make a useful interval: all of a set, as often as fits in the usual number.
    pub(crate) fn tasks_for(config: &Config, split: Option<Split>) -> usize {
        let size = split.map_or(1, |split| config.splits.size(split).max(1));
        size * (TASKS / size).max(1)
    }

    /// The episodes that an adaptation step learns from, and those that a return is measured on.
    pub(crate) fn episodes_for(&self, config: &Config) -> [usize; 2] {
        [self.adapt_episodes, self.episodes].map(|count| count.unwrap_or(config.learner.episodes()))
    }

    /// `NAME=VALUE` for each value that replaces the drawn one in all tasks.
    pub(crate) fn fixed_values(&self) -> Vec<String> {
        let [values] = &self.task_values[..] else { return vec![] };
        values.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }
}

impl Default for EvalSettings {
    fn default() -> Self {
        Self {
            steps: 3,
            tasks: TASKS,
            split: None,
            adapt_episodes: None,
            episodes: None,
            seed: 0,
            mean_actions: false,
            threads: machine::all_cores(),
            task_values: vec![],
        }
    }
}
