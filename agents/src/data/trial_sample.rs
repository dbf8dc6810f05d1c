//! What a model of tasks learns from: a few transitions of each trial, and an archive of earlier trials.

use quickpaw_envs::Error;
use rand::{Rng, RngExt};

use super::{RowFormat, step_count};
use crate::rollout::Episode;
use crate::tensors::{Loader, Saver, TRAINING};

/// Which steps of a trial stand for it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sampling {
    /// Its first steps, which are all kept: a belief moves most in them.
    pub early: usize,
    /// The later steps that are kept, drawn at random.
    pub later: usize,
}

impl Sampling {
    pub const FEW: Self = Self { early: 8, later: 40 };

    pub fn rows(self) -> usize {
        self.early + self.later
    }
}

/// The transitions that stand for one trial. A trial with too few repeats them.
#[derive(Clone)]
pub(crate) struct TrialSample {
    /// The steps that the trial had.
    pub steps: f32,
    pub rows: Vec<f32>,
}

impl TrialSample {
    /// A step is drawn `decay` times as often as the one before it in its episode.
    pub fn new(
        format: &RowFormat,
        trial: &[&Episode],
        sampling: Sampling,
        decay: f64,
        rng: &mut impl Rng,
    ) -> Self {
        let trial_steps = || trial.iter().copied();
        let steps = step_count(trial_steps());
        let mut rows = Vec::with_capacity(sampling.rows() * format.size());
        for row in 0..sampling.rows() {
            if row < sampling.early || steps <= sampling.early {
                format.write_step(trial_steps(), row % steps, &mut rows);
            } else if decay == 1.0 {
                format.write_step(trial_steps(), rng.random_range(sampling.early..steps), &mut rows);
            } else {
                let episode = trial[rng.random_range(0..trial.len())];
                let length = episode.rewards.len();
                let left = 1.0 - rng.random::<f64>() * (1.0 - decay.powf(length as f64));
                format.write_step([episode], (left.log(decay) as usize).min(length - 1), &mut rows);
            }
        }
        Self { steps: steps as f32, rows }
    }

    /// How many of the trial's steps a row stands for.
    pub fn count(&self, sampling: Sampling, row: usize) -> f32 {
        match row < sampling.early {
            true => f32::from(self.steps > row as f32),
            false => (self.steps - sampling.early as f32).max(0.0) / sampling.later as f32,
        }
    }

    pub fn row(&self, sampling: Sampling, row: usize) -> &[f32] {
        let size = self.rows.len() / sampling.rows();
        &self.rows[row * size..][..size]
    }
}

/// Trials of earlier policies. A good policy gives its task away by its states, and with those alone
/// a model would stop reading the reward. The first half stays, and the rest is a reservoir.
pub(crate) struct Archive {
    /// The most trials that it holds.
    capacity: usize,
    /// The numbers of a sample: its steps, and its rows.
    width: usize,
    samples: Vec<TrialSample>,
    /// The trials that it has been offered.
    offered: usize,
}

impl Archive {
    /// Room for `capacity` samples, whose rows have so many `numbers` in all.
    pub fn new(capacity: usize, numbers: usize) -> Self {
        Self { capacity, width: 1 + numbers, samples: vec![], offered: 0 }
    }

    pub fn offer(&mut self, sample: &TrialSample, rng: &mut impl Rng) {
        // Beyond this the count hardly matters, and an `f32` still holds it.
        self.offered = (self.offered + 1).min(1 << 24);
        if self.samples.len() < self.capacity {
            self.samples.push(sample.clone());
        } else if let Some(place) = self.samples.get_mut(rng.random_range(self.capacity / 2..self.offered)) {
            place.clone_from(sample);
        }
    }

    pub fn draw(&self, rng: &mut impl Rng) -> &TrialSample {
        &self.samples[rng.random_range(0..self.samples.len())]
    }

    pub fn save(&self, saver: &mut Saver) {
        let mut rows = Vec::new();
        for sample in &self.samples {
            rows.push(sample.steps);
            rows.extend_from_slice(&sample.rows);
        }
        saver.matrix(&format!("{TRAINING}archive.trials"), self.width, &rows);
        saver.row(&format!("{TRAINING}archive.offered"), &[self.offered as f64]);
    }

    /// Takes what [`Self::save`] saved, or becomes empty if there is none.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        let [trials, offered] = ["trials", "offered"].map(|part| format!("{TRAINING}archive.{part}"));
        if !loader.has(&offered) {
            self.samples.clear();
            self.offered = 0;
            return Ok(());
        }
        let offered = loader.row(&offered, 1)?[0] as usize;
        let rows = loader.matrix(&trials, [offered.min(self.capacity), self.width])?;
        let sample = |row: &[f32]| TrialSample { steps: row[0], rows: row[1..].to_vec() };
        self.samples = rows.chunks_exact(self.width).map(sample).collect();
        self.offered = offered;
        Ok(())
    }
}
