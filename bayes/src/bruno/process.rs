//! Exchangeable Gaussian processes, one for each latent dimension. Any `n` draws of one are jointly
//! normal, with the variance `ν` and the covariance `ρ`, where `0 ≤ ρ < ν`.

/// The processes before any observation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Process {
    /// `μ`.
    pub means: Vec<f64>,
    /// `ν`.
    pub variances: Vec<f64>,
    /// `ρ`.
    pub covariances: Vec<f64>,
}

/// The distribution of the next draw. Its size does not depend on how many came before.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Belief {
    /// Draws so far.
    pub count: usize,
    /// `μₙ₊₁`.
    pub means: Vec<f64>,
    /// `νₙ₊₁`.
    pub variances: Vec<f64>,
}

impl Process {
    /// From `μ`, `ln(ν − ρ)` and `ln ρ`, one after another: any numbers give a valid process.
    pub(super) fn of(parameters: &[f64]) -> Self {
        let (means, rest) = parameters.split_at(parameters.len() / 3);
        let (within, between) = rest.split_at(means.len());
        Self {
            means: means.to_vec(),
            variances: within
                .iter()
                .zip(between)
                .map(|(within, between)| within.exp() + between.exp())
                .collect(),
            covariances: between.iter().map(|between| between.exp()).collect(),
        }
    }

    /// The belief before any draw.
    pub fn prior(&self) -> Belief {
        Belief { count: 0, means: self.means.clone(), variances: self.variances.clone() }
    }

    /// Takes in one draw: with `d = ρ / (ν + ρ(n − 1))`, `μ ← (1 − d)μ + d·z` and `ν ← (1 − d)ν + d(ν − ρ)`.
    pub fn observe(&self, belief: &mut Belief, latent: &[f64]) {
        for (at, z) in latent.iter().enumerate() {
            let (nu, rho) = (self.variances[at], self.covariances[at]);
            let gain = rho / (nu + rho * belief.count as f64);
            belief.means[at] += gain * (z - belief.means[at]);
            belief.variances[at] += gain * (nu - rho - belief.variances[at]);
        }
        belief.count += 1;
    }
}

impl Belief {
    /// Of `latent` as the next draw.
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
            let (process, draws) =
                (Process::of(&normals(&mut seeded(seed), 3)), normals(&mut seeded(seed + 100), 30));
            let (mean, nu, rho, mut belief) =
                (process.means[0], process.variances[0], process.covariances[0], process.prior());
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
