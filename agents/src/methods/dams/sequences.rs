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
/// The most steps of a trial that a posterior is trained on.
const MAX_STEPS: usize = 400;

/// What `q` is trained to be.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// What predicts any transition of the trial best, from a sample of them.
    Predictive,
    /// The posterior of the transitions so far, in a trial of `steps`.
    Posterior { steps: usize },
}

impl Goal {
    pub fn posterior(steps: usize) -> Self {
        Self::Posterior { steps: steps.min(MAX_STEPS) }
    }

    pub fn sampling(self) -> Sampling {
        match self {
            Self::Predictive => Sampling::FEW,
            Self::Posterior { steps } => Sampling { early: steps, later: 0 },
        }
    }

    /// The sequences in a minibatch.
    pub fn trials(self) -> usize {
        if let Self::Predictive = self { 16 } else { 8 }
    }

    /// A sequence from each of `samples`.
    pub fn sequences(self, samples: &[&TrialSample], rng: &mut impl Rng) -> Sequences {
        let mut sequences = Sequences::default();
        samples.iter().for_each(|sample| sequences.push(self, sample, rng));
        sequences
    }
}

/// Sequences end to end, with a row of each part for each of their prefixes.
#[derive(Default)]
pub(super) struct Sequences {
    /// The transitions to encode.
    pub context: Vec<f32>,
    /// How many of the trial's steps each stands for, so that a sequence weighs as much as its trial.
    pub counts: Vec<f32>,
    /// The transitions to predict.
    pub targets: Vec<f32>,
    /// For a posterior, what each prefix counts in the energy score.
    pub scored: Vec<f32>,
}

impl Sequences {
    /// Appends a sequence from `sample`.
    fn push(&mut self, goal: Goal, sample: &TrialSample, rng: &mut impl Rng) {
        let sampling = goal.sampling();
        let Sampling { early, later } = sampling;
        if let Goal::Posterior { steps } = goal {
            let seen = steps.min(sample.steps as usize);
            // A trial whose reward never changed has not found its task, so its last belief is no target.
            let is_found = (1..seen).any(|row| sample.row(sampling, row)[0] != sample.rows[0]);
            // The first prefix is empty.
            self.context.extend([sample.row(sampling, 0), &sample.rows].concat());
            for prefix in 0..=steps {
                self.counts.push(f32::from((1..=seen).contains(&prefix)));
                self.scored.push(f32::from(is_found && prefix < seen));
                self.targets.extend_from_slice(sample.row(sampling, rng.random_range(0..seen)));
            }
            return;
        }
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
            let [few, all] = [Goal::Predictive, Goal::posterior(7)].map(|goal| {
                let rows = (0..goal.sampling().rows()).map(|row| (row % steps) as f32).collect();
                goal.sequences(&[&TrialSample { steps: steps as f32, rows }], &mut rng)
            });
            let repeats = few.counts[0];
            assert!((1.0..MAX_REPEATS).contains(&repeats));
            assert!((few.counts.iter().sum::<f32>() / repeats - steps as f32).abs() < 1e-3);
            assert_eq!(all.counts.iter().sum::<f32>(), steps.min(7) as f32);
            assert_eq!([all.counts[0], all.scored[0], all.scored[7]], [0.0, 1.0, 0.0]);
            assert_eq!([&few.context[..3], &all.context[1..4]], [[0.0, 1.0, 2.0]; 2]);
        }
    }
}
