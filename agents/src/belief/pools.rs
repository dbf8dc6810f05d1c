//! The memory of a posterior: the means and the maxima of the evidence of the steps that it reads.
//!
//! Where tasks change it forgets: each step multiplies a feature's sum, weight and maximum by that feature's `λ`.

use quickpaw_envs::Outcome;
use quickpaw_nn::Var;
use rand::{Rng, RngExt};

use super::program::Clock;
use crate::data::Labelled;
use crate::rollout::{Episode, Transition};

/// The features that are averaged. As many again keep their maxima.
pub(crate) const POOLED: usize = 32;
/// The numbers in Γ: the means, the maxima, and how many steps were read.
pub(crate) const SUMMARY: usize = 2 * POOLED + 1;
/// The steps of a trial that are all read: in a longer one, its first ones alone.
const SHORT_TRIAL: usize = 256;
const EARLY_STEPS: usize = 16;
/// Of later steps, one in so many is read, or fewer where a trial would else have more than `LATER_STEPS`.
const STRIDE: usize = 8;
const LATER_STEPS: usize = 128;
/// The `λ` of the features in turn. The quick ones see a change, and the slow ones average noise away.
const DECAYS: [f32; 4] = [0.5, 0.7, 0.85, 0.92];
/// A posterior that forgets learns from so many windows of a trial, each as long as its memory.
const WINDOWS: usize = 4;
const WINDOW: usize = 48;

/// Where a memory has the count of steps read and that of episodes. The `u` that it was told follow those.
const READ: usize = 2 * POOLED;
const EPISODES: usize = READ + 1;
const TOLD: usize = EPISODES + 1;

/// Which steps are read.
#[derive(Debug, Clone, Copy)]
pub struct Pools {
    /// Those of a trial in training. A posterior is calibrated on no more, so it reads no more.
    episodes: usize,
    horizon: usize,
    stride: usize,
    /// If it does, it reads every step for ever.
    pub(crate) forgets: bool,
}

/// What one episode has shown so far.
#[derive(Default)]
pub(super) struct Reading {
    steps: usize,
    /// Whether the last reward was the same as the one before it.
    was_steady: bool,
}

impl Pools {
    pub(crate) fn new(horizon: usize, episodes: usize, forgets: bool) -> Self {
        let steps = episodes * horizon;
        let stride = if steps <= SHORT_TRIAL { 1 } else { STRIDE.max(steps.div_ceil(LATER_STEPS)) };
        Self { episodes, horizon, stride, forgets }
    }

    /// About the steps of a trial that are read.
    pub(crate) fn rows(&self) -> usize {
        let steps = self.episodes * self.horizon;
        if self.forgets { steps } else { steps.min(EARLY_STEPS + steps / self.stride) }
    }

    /// How many truths go with the rows of a [`Labelled`].
    pub(super) fn truths(&self) -> usize {
        if self.forgets { WINDOW + 1 } else { 1 }
    }

    /// What a posterior learns from a `trial`. The truth after a row is the task in force for the next step.
    pub(super) fn labelled(&self, trial: &[&Episode], rng: &mut impl Rng) -> Vec<Labelled> {
        let rows = Vec::from_iter(trial.iter().flat_map(|episode| &episode.read).copied());
        if !self.forgets {
            return vec![Labelled { truth: trial[0].labels[0].truth.clone(), rows }];
        }
        let labels = trial.iter().flat_map(|own| (0..own.rewards.len()).filter_map(|step| own.label(step)));
        let labels = Vec::from_iter(labels);
        let size = rows.len() / labels.len();
        let window = |_| {
            let start = rng.random_range(0..=labels.len().saturating_sub(WINDOW));
            let truths = (start..=start + WINDOW).flat_map(|step| &labels[step.min(labels.len() - 1)].truth);
            Labelled {
                truth: truths.copied().collect(),
                rows: rows[start * size..rows.len().min((start + WINDOW) * size)].into(),
            }
        };
        (0..WINDOWS.min(labels.len().div_ceil(WINDOW))).map(window).collect()
    }

    fn decay(&self, feature: usize) -> f32 {
        if self.forgets { DECAYS[feature % DECAYS.len()] } else { 1.0 }
    }

    /// `Σ λᵗ` of a `feature`, over so many `steps`.
    fn weight(&self, feature: usize, steps: f64) -> f64 {
        let decay = f64::from(self.decay(feature));
        if self.forgets { (1.0 - decay.powi(steps as i32)) / (1.0 - decay) } else { steps }
    }

    fn count_code(&self, steps: f64) -> f32 {
        0.25 * (self.weight(DECAYS.len() - 1, steps) as f32).ln_1p()
    }

    /// The numbers in a memory that starts as `stored`.
    pub(super) fn size(stored: &[f64]) -> usize {
        stored.len().max(TOLD)
    }

    /// The memory that starts a trial of training in which the policy is told the task.
    pub(crate) fn told(truth: &[f32]) -> Vec<f64> {
        [0.0; TOLD].into_iter().chain(truth.iter().map(|&u| u.into())).collect()
    }

    /// Whether to read a `step`. A rare reward always is: one that ends an episode, or a run of equal ones.
    pub(super) fn reads(
        &self,
        memory: &[f64],
        reading: &mut Reading,
        step: Transition,
        last_reward: f32,
    ) -> bool {
        let is_steady = step.reward == last_reward;
        let is_rare = std::mem::replace(&mut reading.was_steady, is_steady) && !is_steady;
        reading.steps += 1;
        let is_due = memory[READ] < EARLY_STEPS as f64 || reading.steps.is_multiple_of(self.stride);
        let is_trained_on = memory[EPISODES] < self.episodes as f64 && reading.steps <= self.horizon;
        self.forgets || is_trained_on && (is_due || is_rare || step.outcome == Outcome::Terminated)
    }

    pub(super) fn add(&self, memory: &mut [f64], evidence: &[f64]) {
        for (at, (kept, &found)) in memory.iter_mut().zip(evidence).enumerate() {
            *kept *= f64::from(self.decay(at));
            *kept = if at < POOLED { *kept + found } else { kept.max(found) };
        }
        memory[READ] += 1.0;
    }

    pub(super) fn end_episode(memory: &mut [f64]) {
        memory[EPISODES] += 1.0;
    }

    /// Appends Γ, and then the `u` that was told of each of so many `values`, or −1.
    pub(super) fn write(&self, memory: &[f64], values: usize, rows: &mut Vec<f32>) {
        let weights: [f64; DECAYS.len()] = std::array::from_fn(|feature| self.weight(feature, memory[READ]));
        rows.extend(
            (memory[..POOLED].iter().zip(weights.iter().cycle()))
                .map(|(sum, weight)| (sum / weight.max(1.0)) as f32),
        );
        rows.extend(memory[POOLED..READ].iter().map(|&most| most as f32));
        rows.push(self.count_code(memory[READ]));
        rows.extend((0..values).map(|value| memory.get(TOLD + value).map_or(-1.0, |&u| u as f32)));
    }

    /// Γ on the tape. `evidence` has `length` rows for each trial, and a prefix is a trial and how many of them count.
    pub(super) fn summaries<'g>(
        &self,
        mut evidence: Var<'g>,
        length: usize,
        prefixes: &[(usize, usize)],
    ) -> Var<'g> {
        let graph = evidence.graph();
        let rows = evidence.shape()[0];
        let features = if self.forgets { POOLED } else { 1 };
        let table = |of: &dyn Fn(usize, usize) -> f32, features: usize| {
            let cells = prefixes.iter().flat_map(|own| (0..features).map(|feature| of(feature, own.1)));
            graph.input(&Vec::from_iter(cells), features)
        };
        // Later steps are made to grow, and each prefix is then shrunk to its last.
        if self.forgets {
            let growth =
                (0..length * 2 * POOLED).map(|at| self.decay(at).powi(-((at / (2 * POOLED)) as i32)));
            let growth = graph.input(&Vec::from_iter(growth), 2 * POOLED);
            evidence = (evidence.restack([rows / length, length, 2 * POOLED]) * growth).restack([
                1,
                rows,
                2 * POOLED,
            ]);
        }
        let shrink =
            |feature, steps: usize| if steps == 0 { 0.0 } else { self.decay(feature).powi(steps as i32 - 1) };
        let share = |feature, steps: usize| {
            shrink(feature, steps) / self.weight(feature, steps as f64).max(1.0) as f32
        };
        let [averaged, peaks] = evidence.split();
        let lasts =
            Vec::from_iter(prefixes.iter().map(|(trial, steps)| trial * length + steps.saturating_sub(1)));
        let sums = averaged.restack([rows / length, length, POOLED]).cumsum().restack([1, rows, POOLED]);
        let means = sums.rows(&lasts) * table(&share, features);

        // A maximum's gradient goes to the step that holds it.
        let values = peaks.to_vec();
        let mut holders = Vec::from_iter(0..values.len());
        for at in (0..values.len()).filter(|at| !(at / POOLED).is_multiple_of(length)) {
            if values[holders[at - POOLED]] >= values[at] {
                holders[at] = holders[at - POOLED];
            }
        }
        let held = Vec::from_iter(lasts.iter().flat_map(|row| &holders[row * POOLED..][..POOLED]).copied());
        let maxima = peaks.reshape([values.len(), 1]).rows(&held).reshape([prefixes.len(), POOLED]);
        let counts = table(&|_, steps| self.count_code(steps as f64), 1);
        Var::concat(&[means, maxima.relu() * table(&shrink, features), counts])
    }

    /// The steps after which [`Self::reads`] takes another in any case.
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    /// [`Self::reads`] on the tape, as 1 or 0. `memory` has the sums, the maxima and the count.
    pub(super) fn define_reads<'g>(&self, memory: Var<'g>, clock: &Clock<'g>, is_rare: Var<'g>) -> Var<'g> {
        let below = |count: Var<'g>, limit: usize| (-count + (limit as f64 - 0.5)).is_positive();
        let is_due = below(memory.columns(READ..READ + 1), EARLY_STEPS) + below(clock.beat, 1);
        let is_terminated = clock.done * below(clock.steps, self.horizon);
        let is_trained_on = below(clock.episodes, self.episodes) * below(clock.steps, self.horizon + 1);
        ((is_due + is_rare + is_terminated) * is_trained_on + f64::from(self.forgets)).is_positive()
    }

    fn decays<'g>(&self, memory: Var<'g>) -> Var<'g> {
        memory.graph().input(&Vec::from_iter((0..POOLED).map(|feature| self.decay(feature))), POOLED)
    }

    /// [`Self::add`] on the tape.
    pub(super) fn define_add<'g>(&self, memory: Var<'g>, evidence: Var<'g>) -> Var<'g> {
        let [sums, maxima] = memory.columns(0..READ).split().map(|kept| kept * self.decays(memory));
        let [averaged, peaks] = evidence.split();
        Var::concat(&[
            sums + averaged,
            maxima + (peaks - maxima).relu(),
            memory.columns(READ..READ + 1) + 1.0,
        ])
    }

    /// Γ as [`Self::write`] has it, on the tape.
    pub(super) fn define_summary<'g>(&self, memory: Var<'g>) -> Var<'g> {
        let mut weights = memory.columns(READ..READ + 1);
        let mut count = weights;
        if self.forgets {
            let decays = self.decays(memory);
            weights = ((decays.ln() * weights).exp() - 1.0) / (decays - 1.0);
            count = weights.columns(DECAYS.len() - 1..DECAYS.len());
        }
        let [sums, maxima] = memory.columns(0..READ).split();
        Var::concat(&[sums / ((weights - 1.0).relu() + 1.0), maxima, (count + 1.0).ln() * 0.25])
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;
    use quickpaw_nn::Device;

    use super::*;
    use crate::vector::{standard_normals, widen};

    #[test]
    fn training_pools_each_prefix_as_acting_does() {
        [false, true].into_iter().for_each(check_prefixes);
    }

    fn check_prefixes(forgets: bool) {
        let pools = Pools { forgets, ..Pools::new(5, 1, false) };
        let evidence = standard_normals(3 * 5 * 2 * POOLED, &mut Stream::new(0).rng());
        let prefixes = [(0, 0), (0, 5), (1, 1), (2, 3), (2, 0)];
        let found = Device::cpu()
            .run(|graph| pools.summaries(graph.input(&evidence, 2 * POOLED), 5, &prefixes).to_vec());
        let mut expected = Vec::new();
        for (trial, steps) in prefixes {
            let mut memory = vec![0.0; Pools::size(&[])];
            evidence
                .chunks(2 * POOLED)
                .skip(5 * trial)
                .take(steps)
                .for_each(|row| pools.add(&mut memory, &widen(row)));
            pools.write(&memory, 0, &mut expected);
        }
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5));
    }

    #[test]
    fn a_long_trial_is_thinned_but_for_its_rare_rewards_and_nothing_past_training_is_read() {
        let pools = Pools::new(300, 1, false);
        let read = |memory: &mut [f64]| {
            let mut reading = Reading::default();
            let reward = |step: usize| f32::from(step == 101);
            let is_read = |&step: &usize| {
                let outcome = Outcome::Continues;
                let own = Transition {
                    observation: &[],
                    action: &[],
                    reward: reward(step),
                    next_observation: &[],
                    outcome,
                };
                pools
                    .reads(memory, &mut reading, own, reward(step - 1))
                    .then(|| pools.add(memory, &[]))
                    .is_some()
            };
            Vec::from_iter((1..400).filter(is_read))
        };
        let mut memory = vec![0.0; Pools::size(&[])];
        let expected = (1..=300).filter(|step| *step <= 16 || step % 8 == 0 || *step == 101);
        assert_eq!(read(&mut memory), Vec::from_iter(expected));
        Pools::end_episode(&mut memory);
        assert!(read(&mut memory).is_empty());
    }
}
