//! The prior of one value of a task. Its CDF maps the value to `u` in [0, 1], where the prior is uniform.

use std::f32::consts::{PI, SQRT_2};

use serde::{Deserialize, Serialize};

/// The most choices that are told apart. A value with more is treated as continuous.
pub(crate) const MAX_CHOICES: usize = 32;
/// The pieces of a continuous prior's CDF. A posterior learns whatever they leave out.
const PIECES: usize = 8;
/// The spacings that a continuous value of training is spread over.
const SPREAD: f64 = 0.75;
/// The cosines that stand for a continuous value.
const COSINES: usize = 3;

/// How one named value is distributed over the tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    /// The value's name.
    pub name: String,
    #[serde(flatten)]
    shape: Shape,
    /// The step in `u` between the values that training meets, where those are finitely many.
    #[serde(default)]
    spacing: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    /// One of these, each with an equal share of `u`.
    Choices(Vec<f64>),
    /// The values at even steps of `u`, from 0 to 1.
    Quantiles(Vec<f64>),
}

impl Prior {
    /// The most values that a posterior is over.
    pub const MAX_VALUES: usize = 64;

    /// The prior that `draws` come from, unless they are all the same. Training meets so many different values of it.
    pub fn of_draws(name: &str, mut draws: Vec<f64>, met: usize) -> Option<Self> {
        draws.sort_by(f64::total_cmp);
        let mut distinct = draws.clone();
        distinct.dedup();
        let shape = match distinct.len() {
            ..=1 => return None,
            2..=MAX_CHOICES => Shape::Choices(distinct),
            _ => {
                let mut quantiles =
                    Vec::from_iter((0..=PIECES).map(|at| draws[at * (draws.len() - 1) / PIECES]));
                quantiles.dedup();
                Shape::Quantiles(quantiles)
            }
        };
        Some(Self { name: name.into(), shape, spacing: 1.0 / met.max(1) as f64 })
    }

    pub(crate) fn is_valid(&self) -> bool {
        let (Shape::Choices(all) | Shape::Quantiles(all)) = &self.shape;
        (2..=MAX_CHOICES).contains(&all.len())
            && all.is_sorted_by(|low, high| low < high)
            && all.iter().all(|value| value.is_finite())
            && (0.0..=1.0).contains(&self.spacing)
    }

    /// The values that it can take, if they are few.
    pub fn choices(&self) -> Option<&[f64]> {
        if let Shape::Choices(all) = &self.shape { Some(all) } else { None }
    }

    /// The `u` of a `value`, or of the nearest that the prior has. A choice lies so far `within` its share. Any other
    /// is moved as far toward its neighbours, or a posterior would rule out the values between those of training.
    pub(crate) fn cdf(&self, value: f64, within: f32) -> f32 {
        match &self.shape {
            Shape::Choices(all) => {
                let index = all.windows(2).filter(|pair| pair[0].midpoint(pair[1]) < value).count();
                (index as f32 + within.clamp(0.01, 0.99)) / all.len() as f32
            }
            Shape::Quantiles(all) => {
                let shares =
                    all.windows(2).map(|ends| ((value - ends[0]) / (ends[1] - ends[0])).clamp(0.0, 1.0));
                let shift = SPREAD * self.spacing * (f64::from(within) - 0.5);
                (shares.sum::<f64>() / (all.len() - 1) as f64 + shift).clamp(0.0, 1.0) as f32
            }
        }
    }

    /// The value at `u`, in the task's own units.
    pub(crate) fn quantile(&self, u: f32) -> f64 {
        match &self.shape {
            Shape::Choices(all) => all[cell(u, all.len())],
            Shape::Quantiles(all) => {
                let piece = cell(u, all.len() - 1);
                let within = f64::from(u) * (all.len() - 1) as f64 - piece as f64;
                all[piece] + within * (all[piece + 1] - all[piece])
            }
        }
    }

    /// The numbers in a [`Self::code`].
    pub(crate) fn code_size(&self) -> usize {
        self.choices().map_or(COSINES, <[f64]>::len)
    }

    /// The value at `u` as a network reads it: cosines, or a choice's one-hot code. Under the prior, each number has a
    /// mean of 0 and a variance of 1.
    pub(crate) fn code(&self, u: f32) -> impl Iterator<Item = f32> {
        let size = self.code_size();
        let first = (PI * u).cos();
        let cosines = [first, 2.0 * first * first - 1.0, first * (4.0 * first * first - 3.0)];
        (0..size).map(move |at| match self.shape {
            Shape::Choices(_) => choice_code(f32::from(at == cell(u, size)), size),
            Shape::Quantiles(_) => SQRT_2 * cosines[at],
        })
    }
}

/// The code of one of so many `choices`, which has this `probability`.
pub(crate) fn choice_code(probability: f32, choices: usize) -> f32 {
    (choices as f32 * probability - 1.0) / (choices as f32 - 1.0).sqrt()
}

/// Which of so many even `cells` of [0, 1] holds `u`.
pub(crate) fn cell(u: f32, cells: usize) -> usize {
    ((u * cells as f32) as usize).min(cells - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skewed_value_becomes_nearly_uniform_and_comes_back() {
        let draws = Vec::from_iter((0..=1000).map(|at| 0.1 * 100_f64.powf(f64::from(at) / 1000.0)));
        let prior = Prior::of_draws("mass", draws.clone(), 1001).unwrap();
        for (at, &value) in draws.iter().enumerate() {
            let u = prior.cdf(value, 0.5);
            assert!((u - at as f32 / 1000.0).abs() < 0.01 && (prior.quantile(u) / value - 1.0).abs() < 1e-5);
        }
        assert_eq!([-5.0, 50.0].map(|outside| prior.cdf(outside, 0.5)), [0.0, 1.0]);
    }

    #[test]
    fn a_choice_keeps_to_its_share_and_a_constant_has_no_prior() {
        let prior = Prior::of_draws("motor", vec![7.0, -1.0, 2.0, 7.0, 7.0], 3).unwrap();
        for value in [-1.0, 2.0, 7.0] {
            assert_eq!([0.0, 0.5, 1.0].map(|within| prior.quantile(prior.cdf(value, within))), [value; 3]);
        }
        assert_eq!(Prior::of_draws("goal", vec![1.0; 5], 1), None);
    }
}
