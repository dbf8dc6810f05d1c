//! Logistic regression with the prior `w ~ N(0, 1/α)` and `α ~ Gamma(1, 0.01)`. A particle is the
//! weights, the bias, and `ln α`.

use quickpaw_bayes::Target;
use quickpaw_nn::Adam;
use rand::{Rng, RngExt};

use crate::statistics::mean;
use crate::studies::data::Table;
use crate::studies::metrics::Metrics;
use crate::studies::numerics::cosine_decay;

const MINIBATCH: usize = 256;

/// Rows of standardised features, each with a 1 at its end.
pub(super) struct Examples {
    pub rows: Vec<Vec<f64>>,
    labels: Vec<usize>,
}

fn probability(weights: &[f64], row: &[f64]) -> f64 {
    1.0 / (1.0 + (-weights.iter().zip(row).map(|(w, x)| w * x).sum::<f64>()).exp())
}

impl Examples {
    /// The chosen rows of each table, both standardised by the first's.
    pub fn standardised(sets: [(&Table, &[usize]); 2]) -> [Self; 2] {
        let (training, chosen) = sets[0];
        let width = sets[0].0.names.len();
        let moments = |column: usize| {
            let values = || chosen.iter().map(|row| training.features[row * width + column]);
            let centre = mean(values());
            let deviation = mean(values().map(|value| (value - centre).powi(2))).sqrt();
            (centre, if deviation > 1e-12 * centre.abs() { 1.0 / deviation } else { 0.0 })
        };
        let moments: Vec<_> = (0..width).map(moments).collect();
        sets.map(|(table, chosen)| {
            let features = |row: &usize| {
                table.features[row * width..]
                    .iter()
                    .zip(&moments)
                    .map(|(x, (centre, scale))| (x - centre) * scale)
                    .chain([1.0])
                    .collect()
            };
            Self {
                rows: chosen.iter().map(features).collect(),
                labels: chosen.iter().map(|&row| table.labels[row]).collect(),
            }
        })
    }

    /// The gradient of the log-likelihood, estimated from the `chosen` rows.
    fn log_likelihood_gradient(&self, weights: &[f64], chosen: &[usize]) -> Vec<f64> {
        let mut slope = vec![0.0; weights.len()];
        let scale = self.rows.len() as f64 / chosen.len() as f64;
        for &row in chosen {
            let miss = scale * (self.labels[row] as f64 - probability(weights, &self.rows[row]));
            slope.iter_mut().zip(&self.rows[row]).for_each(|(slope, x)| *slope += miss * x);
        }
        slope
    }

    /// Scores the mean prediction of `particles` on these examples.
    pub fn metrics(&self, particles: &[f64]) -> Metrics<f64> {
        let predict = |row: &Vec<f64>| {
            mean(particles.chunks(self.dimensions()).map(|weights| probability(weights, row)))
        };
        Metrics::of(
            &self.rows.iter().map(predict).flat_map(|p| [1.0 - p, p]).collect::<Vec<_>>(),
            &self.labels,
        )
    }

    /// Plain logistic regression with the penalty `‖w‖²/2`, as one particle.
    pub fn plain_fit(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.dimensions()];
        let all = Vec::from_iter(0..self.rows.len());
        let mut adam = Adam::for_vector(weights.len());
        for step in 0..300 {
            let mut slope = self.log_likelihood_gradient(&weights, &all);
            slope.iter_mut().zip(&weights[..weights.len() - 2]).for_each(|(slope, w)| *slope -= w);
            adam.ascend(&mut weights, &slope, 0.1 * cosine_decay(step, 300));
        }
        weights
    }
}

impl Target for Examples {
    fn dimensions(&self) -> usize {
        self.rows[0].len() + 1
    }

    fn scores(&self, particles: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let count = self.rows.len();
        let chosen: Vec<_> = (0..count.min(MINIBATCH))
            .map(|at| if count > MINIBATCH { rng.random_range(0..count) } else { at })
            .collect();
        let score = |particle: &[f64]| {
            let weights = &particle[..particle.len() - 1];
            let precision = particle[particle.len() - 1].exp();
            let mut score = self.log_likelihood_gradient(weights, &chosen);
            score.iter_mut().zip(weights).for_each(|(slope, w)| *slope -= precision * w);
            score.push(
                1.0 + weights.len() as f64 / 2.0
                    - precision * (0.01 + weights.iter().map(|w| w * w).sum::<f64>() / 2.0),
            );
            score
        };
        particles.chunks(self.dimensions()).flat_map(score).collect()
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;

    use super::*;

    #[test]
    fn the_score_is_the_slope_of_the_log_posterior() {
        let examples = Examples { rows: vec![vec![0.5, 1.0], vec![-2.0, 1.0]], labels: vec![1, 0] };
        let log_posterior = |[w, b, log_alpha]: [f64; 3]| {
            let likelihood = probability(&[w, b], &[0.5, 1.0]) * (1.0 - probability(&[w, b], &[-2.0, 1.0]));
            likelihood.ln() + 2.0 * log_alpha - log_alpha.exp() * (0.01 + (w * w + b * b) / 2.0)
        };
        let at = [0.7, -0.3, 0.4];
        for (index, score) in examples.scores(&at, &mut Stream::new(0).rng()).iter().enumerate() {
            let mut moved = at;
            moved[index] += 1e-7;
            assert!((score - (log_posterior(moved) - log_posterior(at)) / 1e-7).abs() < 1e-5);
        }
    }
}
