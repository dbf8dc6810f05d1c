//! The sequences that the model learns from, and the transitions that each of their prefixes predicts.

use quickpaw_envs::Spaces;
use rand::{Rng, RngExt};

use super::super::settings::{DamsSettings, FlowLoss};
use crate::data::{Digest, Kept};
use crate::vector::standard_normals;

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
    /// The goal for trials of so many `episodes`.
    pub fn new(settings: &DamsSettings, spaces: &Spaces, episodes: usize) -> Self {
        match settings.flow_loss {
            FlowLoss::Elbo => Self::Predictive,
            FlowLoss::Energy => Self::Posterior { steps: MAX_STEPS.min(episodes * spaces.horizon) },
        }
    }

    pub fn kept(self) -> Kept {
        match self {
            Self::Predictive => Kept::FEW,
            Self::Posterior { steps } => Kept { early: steps, later: 0 },
        }
    }

    /// The sequences in a minibatch, and the transitions in each.
    pub fn shape(self) -> [usize; 2] {
        match self {
            Self::Predictive => [16, SEQUENCE],
            Self::Posterior { steps } => [8, 1 + steps],
        }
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
    /// For a posterior, what each prefix counts in the energy score.
    pub scored: Vec<f32>,
    /// `ε`.
    pub noise: Vec<f32>,
}

impl Minibatch {
    /// Appends a sequence from `digest`.
    pub fn push(&mut self, goal: Goal, digest: &Digest, latents: usize, rng: &mut impl Rng) {
        let kept = goal.kept();
        let Kept { early, later } = kept;
        if let Goal::Posterior { steps } = goal {
            let seen = steps.min(digest.steps as usize);
            // A trial whose reward never changed has not found its task, so its last belief is no target.
            let is_found = (1..seen).any(|row| digest.row(kept, row)[0] != digest.rows[0]);
            // The first prefix is empty.
            self.context.extend([digest.row(kept, 0), &digest.rows].concat());
            for prefix in 0..=steps {
                self.counts.push(f32::from((1..=seen).contains(&prefix)));
                self.scored.push(f32::from(is_found && prefix < seen));
                self.targets.extend_from_slice(digest.row(kept, rng.random_range(0..seen)));
            }
            return self.noise.extend(standard_normals((1 + steps) * latents, rng));
        }
        let drawn = rand::seq::index::sample(rng, later, SEQUENCE - early);
        let repeats = MAX_REPEATS.powf(rng.random());
        for row in (0..early).chain(drawn.iter().map(|row| early + row)) {
            self.context.extend_from_slice(digest.row(kept, row));
            self.counts.push(repeats * digest.count(Kept { early, later: SEQUENCE - early }, row));
            let rows = if rng.random_bool(EARLY_TARGETS) { 0..early } else { early..early + later };
            self.targets.extend_from_slice(digest.row(kept, rng.random_range(rows)));
            self.noise.extend(standard_normals(latents, rng));
        }
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;

    use super::*;
    use crate::rollout::Episode;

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
                Goal::Predictive,
                &Digest::new(&spaces, &trial.each_ref(), Kept::FEW, Stream::new(0)),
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
                    .zip(0..steps.min(Kept::FEW.early))
                    .all(|(&reward, step)| reward == step as f32)
            );

            let goal = Goal::Posterior { steps: 7 };
            let mut batch = Minibatch::default();
            let digest = Digest::new(&spaces, &trial.each_ref(), goal.kept(), Stream::new(0));
            batch.push(goal, &digest, 1, &mut Stream::new(1).rng());
            assert_eq!(batch.counts.iter().sum::<f32>(), steps.min(7) as f32);
            assert_eq!([batch.counts[0], batch.scored[0], batch.scored[7]], [0.0, 1.0, 0.0]);
            assert!(
                batch
                    .context
                    .iter()
                    .step_by(5)
                    .skip(1)
                    .zip(0..steps)
                    .all(|(&reward, step)| reward == step as f32)
            );
        }
    }
}
