//! What a model of tasks learns from: a few transitions of each trial, and an archive of earlier trials.

use quickpaw_envs::{Error, Spaces, Stream};
use rand::{Rng, RngExt};

use super::{transition_size, write_step};
use crate::rollout::Episode;
use crate::tensors::{Loader, Saver, TRAINING};

/// Which steps of a trial stand for it.
#[derive(Clone, Copy)]
pub(crate) struct Kept {
    /// Its first steps, which are all kept: a belief moves most in them.
    pub early: usize,
    /// The later steps that are kept, drawn at random.
    pub later: usize,
}

impl Kept {
    pub const FEW: Self = Self { early: 8, later: 40 };

    pub fn rows(self) -> usize {
        self.early + self.later
    }
}

/// The transitions that stand for one trial. A trial with too few repeats them.
#[derive(Clone)]
pub(crate) struct Digest {
    /// The steps that the trial had.
    pub steps: f32,
    pub rows: Vec<f32>,
}

impl Digest {
    /// The numbers in a row: a transition, which starts with `r`, and then `r`'s change since the step before.
    pub fn row_size(spaces: &Spaces) -> usize {
        transition_size(spaces) + 1
    }

    pub fn new(spaces: &Spaces, trial: &[&Episode], kept: Kept, stream: Stream) -> Self {
        let steps: usize = trial.iter().map(|episode| episode.rewards.len()).sum();
        let early = kept.early;
        let mut rng = stream.rng();
        let mut rows = Vec::with_capacity(kept.rows() * Self::row_size(spaces));
        for row in 0..kept.rows() {
            let mut step =
                if row < early || steps <= early { row % steps } else { rng.random_range(early..steps) };
            for episode in trial {
                if step < episode.rewards.len() {
                    write_step(spaces, episode, step, &mut rows);
                    rows.push(episode.rewards[step] - episode.rewards[step.saturating_sub(1)]);
                    break;
                }
                step -= episode.rewards.len();
            }
        }
        Self { steps: steps as f32, rows }
    }

    /// How many of the trial's steps a row stands for.
    pub fn count(&self, kept: Kept, row: usize) -> f32 {
        match row < kept.early {
            true => f32::from(self.steps > row as f32),
            false => (self.steps - kept.early as f32).max(0.0) / kept.later as f32,
        }
    }

    pub fn row(&self, kept: Kept, row: usize) -> &[f32] {
        let size = self.rows.len() / kept.rows();
        &self.rows[row * size..][..size]
    }
}

/// Trials of earlier policies. A good policy gives its task away by its states, and with those alone
/// a model would stop reading the reward. The first half stays, and the rest is a reservoir.
pub(crate) struct Archive {
    /// The most trials that it holds.
    capacity: usize,
    /// The numbers of a digest: its steps, and its rows.
    width: usize,
    digests: Vec<Digest>,
    /// The trials that it has been offered.
    offered: usize,
}

impl Archive {
    pub fn new(capacity: usize, spaces: &Spaces, kept: Kept) -> Self {
        Self { capacity, width: 1 + kept.rows() * Digest::row_size(spaces), digests: vec![], offered: 0 }
    }

    /// An estimate of its bytes, with those of `trials` new digests and of its copy in a checkpoint.
    pub fn memory(&self, trials: f64) -> f64 {
        4.0 * self.width as f64 * (2.0 * self.capacity as f64 + trials)
    }

    pub fn offer(&mut self, digest: &Digest, rng: &mut impl Rng) {
        // Beyond this the count hardly matters, and an `f32` still holds it.
        self.offered = (self.offered + 1).min(1 << 24);
        if self.digests.len() < self.capacity {
            self.digests.push(digest.clone());
        } else if let Some(place) = self.digests.get_mut(rng.random_range(self.capacity / 2..self.offered)) {
            place.clone_from(digest);
        }
    }

    /// The digest for place `index` of a minibatch: one of the `latest` and one of its own, in turn.
    pub fn draw<'a>(&'a self, latest: &'a [Digest], index: usize, rng: &mut impl Rng) -> &'a Digest {
        let source = if index.is_multiple_of(2) { latest } else { &self.digests };
        &source[rng.random_range(0..source.len())]
    }

    pub fn save(&self, saver: &mut Saver) {
        let mut rows = Vec::new();
        for digest in &self.digests {
            rows.push(digest.steps);
            rows.extend_from_slice(&digest.rows);
        }
        saver.matrix(&format!("{TRAINING}archive.trials"), self.width, &rows);
        saver.row(&format!("{TRAINING}archive.offered"), &[self.offered as f64]);
    }

    /// Takes what [`Self::save`] saved, or becomes empty if there is none.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        let [trials, offered] = ["trials", "offered"].map(|part| format!("{TRAINING}archive.{part}"));
        if !loader.has(&offered) {
            self.digests.clear();
            self.offered = 0;
            return Ok(());
        }
        let offered = loader.row(&offered, 1)?[0] as usize;
        let rows = loader.matrix(&trials, [offered.min(self.capacity), self.width])?;
        let digest = |row: &[f32]| Digest { steps: row[0], rows: row[1..].to_vec() };
        self.digests = rows.chunks_exact(self.width).map(digest).collect();
        self.offered = offered;
        Ok(())
    }
}
