//! The set encoder. Each transition votes for a mean `μ` with a weight `w`, and the belief is their
//! product of Gaussians with the prior: `P = 1 + Σw`, `Γ = Σwμ / P` and `σ = 1 / √P`.
//!
//! The network gives `u`, `k`, `m` and `l` for each latent: `μ = 2 tanh((u + k·r + m·Δr) / 2)` and
//! `w = eˡ`. With the products it need not learn to multiply by the reward, as a goal direction asks.
//! `Δr` is the reward's change since the step before. Where the reward is a distance, `r` says how far
//! the goal is and only `Δr` says which way.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Activation, Layout, Mlp};

use crate::data::transition_size;
use crate::rollout::Episode;
use crate::vector::{add_scaled, mean};

/// The largest `l`.
pub(super) const MAX_LOG_WEIGHT: f32 = 8.0;

/// The numbers that the encoder reads: a transition, which starts with `r`, and then `Δr`.
pub(super) fn row_size(spaces: &Spaces) -> usize {
    transition_size(spaces) + 1
}

/// Adds an encoder of rows of `size` numbers to `layout`.
pub(super) fn encoder(layout: &mut Layout, size: usize, width: usize, latents: usize) -> Mlp {
    Mlp::new(layout, "encoder.", vec![size, width, width, 4 * latents], Activation::Relu)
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

/// An episode's memory: the two sums of each latent over the trial so far, or nothing at its start.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a>(pub &'a [f64]);

impl Evidence<'_> {
    pub fn sums(self, latents: usize) -> Vec<[f64; 2]> {
        let mut sums = self.0.as_chunks().0.to_vec();
        sums.resize(latents, [0.0; 2]);
        sums
    }

    /// This evidence, and all that was added to it by `episodes` that started from it.
    pub fn pooled(self, episodes: &[Episode]) -> Vec<f64> {
        let mut pooled = episodes[0].memory.clone();
        for episode in &episodes[1..] {
            add_scaled(&mut pooled, 1.0, &episode.memory);
            add_scaled(&mut pooled, -1.0, self.0);
        }
        pooled
    }

    /// The mean of `σ` over the latents.
    pub fn spread(self) -> f64 {
        mean(self.0.as_chunks().0.iter().map(|&sums| belief(sums)[1].into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn episodes_that_share_a_start_count_it_once() {
        let episodes =
            [[3.0, 1.0], [6.0, 7.5]].map(|memory| Episode { memory: memory.into(), ..Episode::default() });
        let pooled = Evidence(&[1.0, 0.5]).pooled(&episodes);
        assert_eq!(pooled, [8.0, 8.0]);
        assert_eq!(belief(Evidence(&pooled).sums(1)[0]), [8.0 / 9.0, 1.0 / 3.0]);
        assert_eq!(belief(Evidence(&[]).sums(1)[0]), [0.0, 1.0]);
    }
}
