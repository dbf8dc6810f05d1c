//! What a posterior learns from: the latest trials, each with the truth about its task.

use std::collections::VecDeque;

use quickpaw_envs::Error;
use rand::{Rng, RngExt};

use crate::tensors::{Loader, Saver, TRAINING};

/// The most trials that a queue holds, and the most numbers.
const MAX_TRIALS: usize = 1536;
const MAX_NUMBERS: usize = 1 << 22;

#[derive(Clone)]
pub(crate) struct Labelled {
    /// The `u` of each of the task's values. Where tasks change, those after 0, 1, … rows follow each other.
    pub truth: Vec<f32>,
    /// The steps that were read.
    pub rows: Vec<f32>,
}

/// Trials, oldest first.
pub(crate) struct Queue {
    trials: VecDeque<Labelled>,
    values: usize,
    row_size: usize,
}

impl Queue {
    pub fn new(values: usize, row_size: usize) -> Self {
        Self { trials: VecDeque::new(), values, row_size }
    }

    /// The most numbers that it holds, of trials that each have so many `numbers`.
    pub fn capacity(numbers: f64) -> f64 {
        (MAX_TRIALS as f64 * numbers).min(MAX_NUMBERS as f64)
    }

    /// Adds the `latest` trials, and drops what earlier ones there is no room for.
    pub fn extend(&mut self, latest: &[Labelled]) {
        self.trials.extend(latest.iter().cloned());
        let mut numbers: usize = self.trials.iter().map(|trial| trial.rows.len()).sum();
        while self.trials.len() > latest.len() && (self.trials.len() > MAX_TRIALS || numbers > MAX_NUMBERS) {
            numbers -= self.trials.pop_front().map_or(0, |trial| trial.rows.len());
        }
    }

    pub fn draw(&self, rng: &mut impl Rng) -> &Labelled {
        &self.trials[rng.random_range(0..self.trials.len())]
    }

    fn names() -> [String; 3] {
        ["count", "trials", "rows"].map(|part| format!("{TRAINING}queue.{part}"))
    }

    pub fn save(&self, saver: &mut Saver) {
        let [count, trials, rows] = Self::names();
        let head =
            |trial: &Labelled| [&[(trial.rows.len() / self.row_size) as f32], &trial.truth[..]].concat();
        saver.row(&count, &[self.trials.len() as f64]);
        saver.matrix(&trials, 1 + self.values, &Vec::from_iter(self.trials.iter().flat_map(head)));
        saver.matrix(
            &rows,
            self.row_size,
            &Vec::from_iter(self.trials.iter().map(|trial| &trial.rows[..])).concat(),
        );
    }

    /// Takes what [`Self::save`] saved, or becomes empty if there is none.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        let [count, trials, rows] = Self::names();
        self.trials.clear();
        if !loader.has(&count) {
            return Ok(());
        }
        let count = loader.row(&count, 1)?[0] as u32 as usize;
        let heads = loader.matrix(&trials, [count, 1 + self.values])?.chunks_exact(1 + self.values);
        let steps = |head: &[f32]| (head[0] as u32).max(1) as usize;
        let mut rows = loader.matrix(&rows, [heads.clone().map(steps).sum(), self.row_size])?;
        for head in heads {
            let own = rows.split_off(..steps(head) * self.row_size).expect("their sum was checked");
            self.trials.push_back(Labelled { truth: head[1..].into(), rows: own.into() });
        }
        Ok(())
    }
}
