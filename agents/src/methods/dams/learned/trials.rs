//! What the model learns from: a few transitions of each trial, and an archive of earlier trials.

use quickpaw_envs::{Error, Spaces, Stream};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::encoder::row_size;
use crate::data::write_step;
use crate::rollout::Episode;
use crate::tensors::{Loader, Saver, TRAINING};

/// A trial's first steps, which are all kept: the belief moves most in them.
const EARLY: usize = 8;
/// The later steps that are kept, drawn at random.
const LATER: usize = 40;
/// The transitions of a trial that are encoded in a minibatch: the early ones, and then later ones.
pub(super) const SEQUENCE: usize = 32;
/// Sequences in a minibatch. Half come from the archive.
pub(super) const SEQUENCES: usize = 16;
/// The share of predicted transitions that are early ones.
const EARLY_TARGETS: f64 = 0.25;
/// A sequence counts up to this many times, so that the flow and the decoders meet beliefs as sharp as
/// those of longer trials. With one strength alone, they may agree on a shift that depends on it.
const MAX_REPEATS: f32 = 6.0;

/// The transitions that stand for one trial.
#[derive(Clone)]
pub(super) struct Digest {
    /// The steps that the trial had.
    steps: f32,
    pub rows: Vec<f32>,
}

impl Digest {
    pub fn new(spaces: &Spaces, trial: &[&Episode], stream: Stream) -> Self {
        let steps: usize = trial.iter().map(|episode| episode.rewards.len()).sum();
        let mut rng = stream.rng();
        let mut rows = Vec::with_capacity((EARLY + LATER) * row_size(spaces));
        for row in 0..EARLY + LATER {
            let mut step =
                if row < EARLY || steps <= EARLY { row % steps } else { rng.random_range(EARLY..steps) };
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

    fn row(&self, row: usize) -> &[f32] {
        let size = self.rows.len() / (EARLY + LATER);
        &self.rows[row * size..][..size]
    }
}

/// Sequences end to end, with a row of each part for each of their prefixes.
#[derive(Default)]
pub(super) struct Minibatch {
    /// The transitions to encode.
    pub context: Vec<f32>,
    /// How many of the trial's steps each stands for, so that a sequence weighs as much as its trial.
    pub counts: Vec<f32>,
    /// The transitions to predict.
    pub targets: Vec<f32>,
    /// `ε`.
    pub noise: Vec<f32>,
}

impl Minibatch {
    /// Appends a sequence from `digest`.
    pub fn push(&mut self, digest: &Digest, latents: usize, rng: &mut impl Rng) {
        let later = rand::seq::index::sample(rng, LATER, SEQUENCE - EARLY);
        let repeats = MAX_REPEATS.powf(rng.random());
        for row in (0..EARLY).chain(later.iter().map(|row| EARLY + row)) {
            self.context.extend_from_slice(digest.row(row));
            self.counts.push(
                repeats
                    * match row < EARLY {
                        true => f32::from(digest.steps > row as f32),
                        false => (digest.steps - EARLY as f32).max(0.0) / (SEQUENCE - EARLY) as f32,
                    },
            );
            let rows = if rng.random_bool(EARLY_TARGETS) { 0..EARLY } else { EARLY..EARLY + LATER };
            self.targets.extend_from_slice(digest.row(rng.random_range(rows)));
            self.noise.extend((0..latents).map(|_| rng.sample::<f32, _>(StandardNormal)));
        }
    }
}

/// Trials of earlier policies. A good policy gives its task away by its states, and with those alone
/// the encoder would stop reading the reward. The first half stays, and the rest is a reservoir.
pub(super) struct Archive {
    /// The most trials that it holds.
    capacity: usize,
    pub digests: Vec<Digest>,
    /// The trials that it has been offered.
    offered: usize,
}

impl Archive {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, digests: vec![], offered: 0 }
    }

    /// An estimate of its bytes, with those of `trials` new digests and of its copy in a checkpoint.
    pub fn memory(&self, spaces: &Spaces, trials: f64) -> f64 {
        4.0 * ((EARLY + LATER) * row_size(spaces)) as f64 * (2.0 * self.capacity as f64 + trials)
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

    pub fn save(&self, spaces: &Spaces, saver: &mut Saver) {
        let mut rows = Vec::new();
        for digest in &self.digests {
            rows.push(digest.steps);
            rows.extend_from_slice(&digest.rows);
        }
        saver.matrix(&format!("{TRAINING}archive.trials"), Self::width(spaces), &rows);
        saver.row(&format!("{TRAINING}archive.offered"), &[self.offered as f64]);
    }

    /// Takes what [`Self::save`] saved, or becomes empty if there is none.
    pub fn load(&mut self, spaces: &Spaces, loader: &mut Loader) -> Result<(), Error> {
        let [trials, offered] = ["trials", "offered"].map(|part| format!("{TRAINING}archive.{part}"));
        if !loader.has(&offered) {
            *self = Self::new(self.capacity);
            return Ok(());
        }
        let offered = loader.row(&offered, 1)?[0] as usize;
        let rows = loader.matrix(&trials, [offered.min(self.capacity), Self::width(spaces)])?;
        let digest = |row: &[f32]| Digest { steps: row[0], rows: row[1..].to_vec() };
        self.digests = rows.chunks_exact(Self::width(spaces)).map(digest).collect();
        self.offered = offered;
        Ok(())
    }

    fn width(spaces: &Spaces) -> usize {
        1 + (EARLY + LATER) * row_size(spaces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_starts_as_its_trial_did_and_weighs_as_much() {
        let spaces = Spaces::new(1, vec![(-1.0, 1.0)], 500);
        for lengths in [[1, 2], [5, 4], [3, 300]] {
            let mut clock = (0..).map(|step| step as f32);
            let trial = lengths.map(|length| Episode {
                observations: vec![0.0; length],
                actions: vec![0.0; length],
                rewards: clock.by_ref().take(length).collect(),
                last_observation: vec![0.0],
                ..Episode::default()
            });
            let mut batch = Minibatch::default();
            batch.push(
                &Digest::new(&spaces, &trial.each_ref(), Stream::new(0)),
                1,
                &mut Stream::new(1).rng(),
            );
            let steps = lengths[0] + lengths[1];
            let repeats = batch.counts[0];
            assert!((1.0..MAX_REPEATS).contains(&repeats));
            assert!((batch.counts.iter().sum::<f32>() / repeats - steps as f32).abs() < 1e-3);
            assert!(
                batch
                    .context
                    .iter()
                    .step_by(5)
                    .zip(0..steps.min(EARLY))
                    .all(|(&reward, step)| reward == step as f32)
            );
        }
    }
}
