//! The memory of a posterior: the means and the maxima of the evidence of the steps that it reads.

use quickpaw_envs::{Outcome, Spaces};
use quickpaw_nn::Var;

use crate::rollout::Transition;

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
}

/// What one episode has shown so far.
#[derive(Default)]
pub(super) struct Reading {
    steps: usize,
    /// Whether the last reward was the same as the one before it.
    was_steady: bool,
}

impl Pools {
    pub(crate) fn new(spaces: &Spaces, episodes: usize) -> Self {
        let steps = episodes * spaces.horizon;
        let stride = if steps <= SHORT_TRIAL { 1 } else { STRIDE.max(steps.div_ceil(LATER_STEPS)) };
        Self { episodes, horizon: spaces.horizon, stride }
    }

    /// About the steps of a trial that are read.
    pub(crate) fn rows(&self) -> usize {
        (self.episodes * self.horizon).min(EARLY_STEPS + self.episodes * self.horizon / self.stride)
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
        (is_due || is_rare || step.outcome == Outcome::Terminated)
            && memory[EPISODES] < self.episodes as f64
            && reading.steps <= self.horizon
    }

    pub(super) fn add(memory: &mut [f64], evidence: &[f64]) {
        for (at, (kept, &found)) in memory.iter_mut().zip(evidence).enumerate() {
            *kept = if at < POOLED { *kept + found } else { kept.max(found) };
        }
        memory[READ] += 1.0;
    }

    pub(super) fn end_episode(memory: &mut [f64]) {
        memory[EPISODES] += 1.0;
    }

    /// Appends Γ, and then the `u` that was told of each of so many `values`, or −1.
    pub(super) fn write(memory: &[f64], values: usize, rows: &mut Vec<f32>) {
        rows.extend(memory[..POOLED].iter().map(|sum| (sum / memory[READ].max(1.0)) as f32));
        rows.extend(memory[POOLED..READ].iter().map(|&most| most as f32));
        rows.push(count_code(memory[READ] as usize));
        rows.extend((0..values).map(|value| memory.get(TOLD + value).map_or(-1.0, |&u| u as f32)));
    }

    /// Γ on the tape. `evidence` has `length` rows for each trial, and a prefix is a trial and how many of them count.
    pub(super) fn summaries<'g>(evidence: Var<'g>, length: usize, prefixes: &[(usize, usize)]) -> Var<'g> {
        let graph = evidence.graph();
        let rows = evidence.shape()[0];
        let [averaged, peaks] = evidence.split();
        let column =
            |of: fn(usize) -> f32| graph.input(&Vec::from_iter(prefixes.iter().map(|own| of(own.1))), 1);
        let lasts =
            Vec::from_iter(prefixes.iter().map(|(trial, steps)| trial * length + steps.saturating_sub(1)));
        let sums = averaged.restack([rows / length, length, POOLED]).cumsum().restack([1, rows, POOLED]);
        let means = sums.rows(&lasts) * column(|steps| if steps == 0 { 0.0 } else { 1.0 / steps as f32 });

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
        Var::concat(&[means, maxima.relu() * column(|steps| f32::from(steps > 0)), column(count_code)])
    }
}

fn count_code(steps: usize) -> f32 {
    0.25 * (steps as f32).ln_1p()
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;
    use quickpaw_nn::Device;

    use super::*;
    use crate::vector::{standard_normals, widen};

    #[test]
    fn training_pools_each_prefix_as_acting_does() {
        let evidence = standard_normals(3 * 5 * 2 * POOLED, &mut Stream::new(0).rng());
        let prefixes = [(0, 0), (0, 5), (1, 1), (2, 3), (2, 0)];
        let found = Device::cpu()
            .run(|graph| Pools::summaries(graph.input(&evidence, 2 * POOLED), 5, &prefixes).to_vec());
        let mut expected = Vec::new();
        for (trial, steps) in prefixes {
            let mut memory = vec![0.0; Pools::size(&[])];
            evidence
                .chunks(2 * POOLED)
                .skip(5 * trial)
                .take(steps)
                .for_each(|row| Pools::add(&mut memory, &widen(row)));
            Pools::write(&memory, 0, &mut expected);
        }
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5));
    }

    #[test]
    fn a_long_trial_is_thinned_but_for_its_rare_rewards_and_nothing_past_training_is_read() {
        let pools = Pools::new(&Spaces::discrete(1, 2, 300), 1);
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
                    .then(|| Pools::add(memory, &[]))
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
