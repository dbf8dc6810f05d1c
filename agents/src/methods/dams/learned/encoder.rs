//! The set encoder. Each transition votes for a mean `μ` with a weight `w`, and the belief is their
//! product of Gaussians with the prior: `P = 1 + Σw`, `Γ = Σwμ / P` and `σ = 1 / √P`.
//!
//! The network gives `u`, `k`, `m` and `l` for each latent: `μ = 2 tanh((u + k·r + m·Δr) / 2)` and
//! `w = eˡ`. With the products it need not learn to multiply by the reward, as a goal direction asks.
//! `Δr` is the reward's change since the step before. Where the reward is a distance, `r` says how far
//! the goal is and only `Δr` says which way.
//!
//! It has a channel for each latent, and one for each of the features that only the flow reads.

use quickpaw_nn::{Activation, Layout, Mlp};

/// The largest `l`.
pub(super) const MAX_LOG_WEIGHT: f32 = 8.0;

/// Adds an encoder of rows of `size` numbers to `layout`.
pub(super) fn encoder(layout: &mut Layout, size: usize, width: usize, channels: usize) -> Mlp {
    Mlp::new(layout, "encoder.", vec![size, width, width, 4 * channels], Activation::Relu)
}

/// What one transition says of one latent.
#[derive(Clone, Copy, Default)]
pub(super) struct Vote {
    pub mean: f32,
    pub weight: f32,
}

impl Vote {
    /// The vote on `latent`, from the `outputs` that the encoder gave on a standardised `row`.
    pub fn new(outputs: &[f32], latent: usize, row: &[f32]) -> Self {
        let [u, k, m, l] = [0, 1, 2, 3].map(|part| outputs[part * outputs.len() / 4 + latent]);
        let mean = 2.0 * (0.5 * (u + k * row[0] + m * row[row.len() - 1])).tanh();
        Self { mean, weight: l.min(MAX_LOG_WEIGHT).exp() }
    }

    /// Writes the gradient of `outputs`, given those of the mean and of the weight's logarithm.
    pub fn pull_back(
        self,
        outputs: &[f32],
        latent: usize,
        row: &[f32],
        [by_mean, by_log_weight]: [f32; 2],
        gradient: &mut [f32],
    ) {
        let latents = outputs.len() / 4;
        let by_u = by_mean * (1.0 - 0.25 * self.mean * self.mean);
        gradient[latent] = by_u;
        gradient[latents + latent] = by_u * row[0];
        gradient[2 * latents + latent] = by_u * row[row.len() - 1];
        gradient[3 * latents + latent] =
            if outputs[3 * latents + latent] < MAX_LOG_WEIGHT { by_log_weight } else { 0.0 };
    }

    /// Adds the vote to a latent's sums, `Σw` and `Σwμ`.
    pub fn add_to(self, sums: &mut [f64; 2]) {
        sums[0] += f64::from(self.weight);
        sums[1] += f64::from(self.weight * self.mean);
    }
}

/// A latent's `Γ` and `σ`, from its sums.
pub(super) fn belief([weight, weighted_mean]: [f64; 2]) -> [f32; 2] {
    let variance = 1.0 / (1.0 + weight);
    [(weighted_mean * variance) as f32, variance.sqrt() as f32]
}

/// An episode's memory as the two sums of each of its `channels`. It is empty at the start of a trial.
pub(super) fn sums(memory: &[f64], channels: usize) -> Vec<[f64; 2]> {
    let mut sums = memory.as_chunks().0.to_vec();
    sums.resize(channels, [0.0; 2]);
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_belief_is_the_product_of_the_votes_and_the_prior() {
        assert_eq!(belief(sums(&[8.0, 8.0], 1)[0]), [8.0 / 9.0, 1.0 / 3.0]);
        assert_eq!(belief(sums(&[], 1)[0]), [0.0, 1.0]);
    }
}
