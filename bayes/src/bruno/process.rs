//! Exchangeable Gaussian processes, one for each latent dimension. Any `n` draws of one are jointly
//! normal, with the variance `ν` and the covariance `ρ`, where `0 ≤ ρ < ν`.

/// The processes before any observation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Process {
    /// The mean `μ` of each process.
    pub means: Vec<f64>,
    /// The variance `ν` of one draw.
    pub variances: Vec<f64>,
    /// The covariance `ρ` of two draws.
    pub covariances: Vec<f64>,
}

/// The distribution of the next draw. Its size does not depend on how many came before.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Belief {
    /// The number `n` of draws so far.
    pub count: usize,
    /// The predictive mean `μₙ₊₁` of each latent.
    pub means: Vec<f64>,
    /// The predictive variance `νₙ₊₁` of each latent.
    pub variances: Vec<f64>,
}

impl Process {
    /// The processes of these `μ`, `ln(ν − ρ)` and `ln ρ`. Any numbers give valid ones.
    pub(super) fn new(means: &[f64], log_within: &[f64], log_between: &[f64]) -> Self {
        Self {
            means: means.to_vec(),
            variances: log_within
                .iter()
                .zip(log_between)
                .map(|(within, between)| within.exp() + between.exp())
                .collect(),
            covariances: log_between.iter().map(|between| between.exp()).collect(),
        }
    }

    /// The belief before any draw.
    pub fn prior(&self) -> Belief {
        Belief { count: 0, means: self.means.clone(), variances: self.variances.clone() }
    }

    /// Takes in one draw: with `d = ρ / (ν + ρ(n − 1))`, `μ ← (1 − d)μ + d·z` and `ν ← (1 − d)ν + d(ν − ρ)`.
    ///
    /// # Panics
    /// If `latent` is longer than the process or the belief.
    pub fn observe(&self, belief: &mut Belief, latent: &[f64]) {
        for (at, z) in latent.iter().enumerate() {
            let nu = self.variances[at];
            let rho = self.covariances[at];
            let gain = rho / (nu + rho * belief.count as f64);
            belief.means[at] += gain * (z - belief.means[at]);
            belief.variances[at] += gain * (nu - rho - belief.variances[at]);
        }
        belief.count += 1;
    }
}

impl Belief {
    /// The log-density of `latent` as the next draw.
    pub fn log_density(&self, latent: &[f64]) -> f64 {
        let terms = latent.iter().zip(&self.means).zip(&self.variances);
        terms
            .map(|((z, mean), variance)| {
                -0.5 * ((z - mean).powi(2) / variance + (std::f64::consts::TAU * variance).ln())
            })
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;
    use crate::random::{normals, seeded};

    #[test]
    fn the_recurrences_give_the_dense_gaussian_conditional() {
        for seed in 0..20 {
            let rows = normals(&mut seeded(seed), 3);
            let process = Process::new(&rows[..1], &rows[1..2], &rows[2..]);
            let draws = normals(&mut seeded(seed + 100), 30);
            let mean = process.means[0];
            let nu = process.variances[0];
            let rho = process.covariances[0];
            let mut belief = process.prior();
            for count in 1..=draws.len() {
                process.observe(&mut belief, &draws[count - 1..count]);
                let covariance = DMatrix::from_fn(count, count, |i, j| if i == j { nu } else { rho });
                let weights = covariance.cholesky().unwrap().solve(&DVector::repeat(count, rho));
                let centred = DVector::from_row_slice(&draws[..count]).add_scalar(-mean);
                assert!((belief.means[0] - mean - weights.dot(&centred)).abs() < 1e-10);
                assert!((belief.variances[0] - nu + rho * weights.sum()).abs() < 1e-10);
            }
        }
    }
}
