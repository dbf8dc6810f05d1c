//! The sequences that the learned Γ's model learns from, and the transitions that each of their prefixes predicts.

use rand::{Rng, RngExt};

use crate::data::{Sampling, TrialSample};

/// The transitions of a long trial that are encoded: the early ones, and then later ones.
const SEQUENCE: usize = 32;
/// The share of predicted transitions that are early ones.
const EARLY_TARGETS: f64 = 0.25;
/// A sequence counts up to this many times, so that the flow and the decoders meet beliefs as sharp as
/// those of longer trials. With one strength alone, they may agree on a shift that depends on it.
const MAX_REPEATS: f32 = 6.0;

/// Sequences end to end, with a row of each part for each of their prefixes.
#[derive(Default)]
pub(super) struct Sequences {
    /// The transitions to encode.
    pub context: Vec<f32>,
    /// How many of the trial's steps each stands for, so that a sequence weighs as much as its trial.
    pub counts: Vec<f32>,
    /// The transitions to predict.
    pub targets: Vec<f32>,
}

impl Sequences {
    /// A sequence from each of `samples`.
    pub fn new(samples: &[&TrialSample], rng: &mut impl Rng) -> Self {
        let mut sequences = Self::default();
        samples.iter().for_each(|sample| sequences.push(sample, rng));
        sequences
    }

    fn push(&mut self, sample: &TrialSample, rng: &mut impl Rng) {
        let sampling @ Sampling { early, later } = Sampling::FEW;
        let drawn = rand::seq::index::sample(rng, later, SEQUENCE - early);
        let repeats = MAX_REPEATS.powf(rng.random());
        for row in (0..early).chain(drawn.iter().map(|row| early + row)) {
            self.context.extend_from_slice(sample.row(sampling, row));
            self.counts.push(repeats * sample.count(Sampling { early, later: SEQUENCE - early }, row));
            let rows = if rng.random_bool(EARLY_TARGETS) { 0..early } else { early..early + later };
            self.targets.extend_from_slice(sample.row(sampling, rng.random_range(rows)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_starts_as_its_trial_did_and_weighs_as_much() {
        let mut rng = quickpaw_envs::Stream::new(0).rng();
        for steps in [3, 9, 303] {
            let rows = (0..Sampling::FEW.rows()).map(|row| (row % steps) as f32).collect();
            let few = Sequences::new(&[&TrialSample { steps: steps as f32, rows }], &mut rng);
            let repeats = few.counts[0];
            assert!((1.0..MAX_REPEATS).contains(&repeats));
            assert!((few.counts.iter().sum::<f32>() / repeats - steps as f32).abs() < 1e-3);
            assert_eq!(few.context[..3], [0.0, 1.0, 2.0]);
        }
    }
}
