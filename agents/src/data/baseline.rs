//! The linear baseline (Duan et al. 2016), which is fitted anew to each batch of each task.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::gae::{Gae, discount_in_place, standardised};
use crate::rollout::Episode;
use crate::vector::{mean, widen};

const RIDGE: f64 = 1e-5;
const OBSERVATION_LIMIT: f32 = 10.0;
/// Steps whose features are held at once.
const BLOCK: usize = 256;
/// The most numbers of an observation in one regression, whose cost is cubic in them. Further ones
/// are fitted in turn to what the earlier ones left unexplained.
const COLUMNS: usize = 400;

/// The bytes that a fit to observations of `size` numbers takes.
pub(crate) fn baseline_memory(size: usize) -> f64 {
    let features = (2 * size.min(COLUMNS) + 5) as f64;
    8.0 * features * (3.0 * features + BLOCK as f64)
}

/// Writes `[o, o², τ, τ², τ³, 1]`, with `τ = step / 100`.
fn write_features(observation: &[f32], step: usize, features: &mut [f64]) {
    let (linear, rest) = features.split_at_mut(observation.len());
    let (squares, clock) = rest.split_at_mut(observation.len());
    for ((&value, linear), square) in observation.iter().zip(linear).zip(squares) {
        *linear = value.clamp(-OBSERVATION_LIMIT, OBSERVATION_LIMIT).into();
        *square = *linear * *linear;
    }
    let time = step as f64 / 100.0;
    clock[..4].copy_from_slice(&[time, time * time, time * time * time, 1.0]);
}

/// Coefficients of the ridge regression from the features of some `columns` to each episode's `targets`.
fn fit_baseline(episodes: &[Episode], columns: &Range<usize>, targets: &[Vec<f64>]) -> DVector<f64> {
    let size = episodes[0].input_size();
    let count = 2 * columns.len() + 4;
    // The return is one more feature, so that one product gives both sides of the normal equations.
    let mut moments = DMatrix::zeros(count + 1, count + 1);
    let mut block = Vec::new();
    for (episode, returns) in episodes.iter().zip(targets) {
        for (index, returns) in returns.chunks(BLOCK).enumerate() {
            block.resize(returns.len() * (count + 1), 0.0);
            for ((features, &target), step) in
                block.chunks_exact_mut(count + 1).zip(returns).zip(index * BLOCK..)
            {
                write_features(&episode.inputs()[step * size..][columns.clone()], step, features);
                features[count] = target;
            }
            let view = |shape: [usize; 2], strides: [usize; 2]| {
                nalgebra::DMatrixView::from_slice_with_strides(
                    &block, shape[0], shape[1], strides[0], strides[1],
                )
            };
            let columns = view([count + 1, returns.len()], [1, count + 1]);
            let rows = view([returns.len(), count + 1], [count + 1, 1]);
            moments.gemm(1.0, &columns, &rows, 1.0);
        }
    }
    let gram = moments.view((0, 0), (count, count));
    let targets = moments.column(count).rows(0, count).into_owned();
    let solve = |ridge: f64| {
        let coefficients = (gram + DMatrix::identity(count, count) * ridge).cholesky()?.solve(&targets);
        coefficients.iter().all(|value| value.is_finite()).then_some(coefficients)
    };
    (0..20).find_map(|tries| solve(RIDGE * 10f64.powi(tries))).unwrap_or_else(|| DVector::zeros(count))
}

/// The advantage of every step of one task's episodes, with mean 0 and standard deviation 1, and
/// the standard deviation that they had.
///
/// The value after the last step is 0 however the episode ended: the horizon is part of the task,
/// and the baseline sees the time.
pub(super) fn advantages(episodes: &[Episode], gae: Gae) -> (Vec<f32>, f64) {
    let size = episodes[0].input_size();
    // Where all episodes are equally long, a constant reward is worth the same whatever is done.
    let has_one_length = episodes.iter().all(|episode| episode.rewards.len() == episodes[0].rewards.len());
    let mean_reward =
        mean(episodes.iter().map(|episode| episode.total_reward() / episode.rewards.len() as f64));
    let offset = if gae.knows_horizon && has_one_length { mean_reward as f32 } else { 0.0 };
    let rewards = |episode: &Episode| Vec::from_iter(episode.rewards.iter().map(|reward| reward - offset));
    let mut unexplained: Vec<_> = episodes.iter().map(|episode| widen(&rewards(episode))).collect();
    unexplained.iter_mut().for_each(|rewards| discount_in_place(rewards, gae.discount));
    let mut values: Vec<_> = unexplained.iter().map(|returns| vec![0.0; returns.len()]).collect();
    for first in (0..size).step_by(COLUMNS) {
        let columns = first..size.min(first + COLUMNS);
        let coefficients = fit_baseline(episodes, &columns, &unexplained);
        let mut features = DVector::zeros(coefficients.len());
        for ((episode, values), unexplained) in episodes.iter().zip(&mut values).zip(&mut unexplained) {
            for (step, input) in episode.inputs().chunks_exact(size).enumerate() {
                write_features(&input[columns.clone()], step, features.as_mut_slice());
                let part = features.dot(&coefficients);
                values[step] += part;
                unexplained[step] -= part;
            }
        }
    }
    let of_episode =
        |(episode, values): (&Episode, &Vec<f64>)| gae.advantages(&rewards(episode), values, 0.0);
    standardised(&episodes.iter().zip(&values).flat_map(of_episode).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Outcome;

    use super::*;

    fn episode(observations: &[f32], rewards: &[f32]) -> Episode {
        Episode { observations: observations.into(), rewards: rewards.into(), ..Episode::default() }
    }

    #[test]
    fn the_baseline_recovers_a_quadratic_from_episodes_of_unequal_length() {
        let episodes = [3, 300, 40].map(|length| {
            let observations: Vec<_> = (0..length).map(|step| ((step * length) as f32).sin() * 3.0).collect();
            let rewards =
                observations.iter().zip(0..).map(|(o, step)| 2.0 * o - o * o + step as f32 / 100.0 + 5.0);
            episode(&observations, &rewards.collect::<Vec<_>>())
        });
        let expected = DVector::from_vec(vec![2.0, -1.0, 1.0, 0.0, 0.0, 5.0]);
        let targets = episodes.each_ref().map(|episode| widen(&episode.rewards));
        assert!((fit_baseline(&episodes, &(0..1), &targets) - expected).amax() < 1e-4);
    }

    #[test]
    fn every_part_of_a_wide_observation_counts() {
        // Each number that is not 0 follows one bit of the episode's index, and adds to its reward.
        let episodes = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| {
            let bits = [0, 1, 2].map(|bit| (index >> bit & 1) as f32);
            let mut observation = vec![0.0; 2 * COLUMNS + 1];
            observation.iter_mut().step_by(COLUMNS).zip(bits).for_each(|(number, bit)| *number = bit);
            episode(&observation, &[bits.iter().sum()])
        });
        assert!(advantages(&episodes, Gae { discount: 1.0, lambda: 1.0, knows_horizon: false }).1 < 1e-3);
    }

    #[test]
    fn constant_columns_and_rewards_stay_finite() {
        for (observation, reward) in [(0.0, 0.0), (1.0, 1.0), (1e30, -1e30)] {
            let episodes = vec![episode(&[observation; 4000], &[reward; 2000]); 5];
            let (advantages, deviation) =
                advantages(&episodes, Gae { discount: 0.99, lambda: 1.0, knows_horizon: false });
            assert!(deviation.is_finite() && advantages.iter().all(|advantage| advantage.abs() < 100.0));
        }
    }

    #[test]
    fn a_time_limit_gets_no_bootstrap() {
        // Only the last step earns anything, so with γ = λ = 1 a step's return is that reward. A
        // bootstrap would add the value of the last state, which differs between the episodes.
        let episodes = [(1.0, 5.0), (1.0, 3.0), (-1.0, -3.0), (-1.0, -5.0)].map(|(side, reward)| Episode {
            outcome: Outcome::Truncated,
            last_observation: vec![side],
            ..episode(&[side; 3], &[0.0, 0.0, reward])
        });
        let (found, deviation) =
            advantages(&episodes, Gae { discount: 1.0, lambda: 1.0, knows_horizon: false });
        let expected = [[1.0; 3], [-1.0; 3], [1.0; 3], [-1.0; 3]].concat();
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3),
            "{found:?}"
        );
        assert!((deviation - 1.0).abs() < 1e-3);
    }
}
