//! Returns, and generalised advantage estimation (Schulman et al. 2016).

use crate::vector::mean;

/// Overwrites `rewards` with discounted returns, `G[t] = r[t] + discount · G[t + 1]`.
pub(crate) fn discount_in_place(rewards: &mut [f64], discount: f64) {
    let mut tail = 0.0;
    for reward in rewards.iter_mut().rev() {
        tail = *reward + discount * tail;
        *reward = tail;
    }
}

/// The settings of generalised advantage estimation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Gae {
    pub discount: f64,
    pub lambda: f64,
    /// Whether the baseline knows what a constant reward is worth over the steps that are left.
    pub knows_horizon: bool,
}

impl Gae {
    /// `A[t] = Σ (γλ)ᵏ δ[t + k]`, with `δ[t] = r[t] + γ V[t + 1] − V[t]`. `bootstrap` is the value
    /// after the last step.
    pub fn advantages(self, rewards: &[f32], values: &[f64], bootstrap: f64) -> Vec<f64> {
        let next = values.iter().skip(1).chain([&bootstrap]);
        let error = |((&reward, value), next)| f64::from(reward) + self.discount * next - value;
        let mut advantages: Vec<_> = rewards.iter().zip(values).zip(next).map(error).collect();
        discount_in_place(&mut advantages, self.discount * self.lambda);
        advantages
    }
}

/// `advantages` with mean 0 and standard deviation 1, and the standard deviation that they had.
pub(crate) fn standardised(advantages: &[f64]) -> (Vec<f32>, f64) {
    let centre = mean(advantages.iter().copied());
    let deviation = mean(advantages.iter().map(|advantage| (advantage - centre).powi(2))).sqrt();
    (
        advantages.iter().map(|advantage| ((advantage - centre) / deviation.max(1e-30)) as f32).collect(),
        deviation,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lambda_runs_from_one_step_errors_to_returns() {
        let rewards = [1.0, 2.0, 4.0];
        let values = [1.0, 3.0, 2.0];
        let gae = |lambda| Gae { discount: 0.5, lambda, knows_horizon: false };
        assert_eq!(gae(0.0).advantages(&rewards, &values, 0.0), [1.5, 0.0, 2.0]);
        assert_eq!(gae(1.0).advantages(&rewards, &values, 0.0), [3.0 - 1.0, 4.0 - 3.0, 4.0 - 2.0]);
        assert_eq!(gae(1.0).advantages(&rewards, &values, 8.0), [4.0 - 1.0, 6.0 - 3.0, 8.0 - 2.0]);
    }
}
