//! Returns, and generalised advantage estimation (Schulman et al. 2016).

use crate::vector::mean;

/// Overwrites `rewards` with discounted returns, `G[t] = r[t] + discount · G[t + 1]`.
pub(super) fn discount_in_place(rewards: &mut [f64], discount: f64) {
    let mut tail = 0.0;
    for reward in rewards.iter_mut().rev() {
        tail = *reward + discount * tail;
        *reward = tail;
    }
}

/// `A[t] = Σ (γλ)ᵏ δ[t + k]`, with `δ[t] = r[t] + γ V[t + 1] − V[t]`. `bootstrap` is the value
/// after the last step.
pub(crate) fn gae(rewards: &[f32], values: &[f64], bootstrap: f64, discount: f64, lambda: f64) -> Vec<f64> {
    let next = values.iter().skip(1).chain([&bootstrap]);
    let errors = rewards
        .iter()
        .zip(values)
        .zip(next)
        .map(|((&reward, value), next)| f64::from(reward) + discount * next - value);
    let mut advantages: Vec<_> = errors.collect();
    discount_in_place(&mut advantages, discount * lambda);
    advantages
}

/// `advantages` with mean 0 and standard deviation 1, and the standard deviation that they had.
pub(crate) fn standardised(advantages: &[f64]) -> (Vec<f32>, f64) {
    let centre = mean(advantages.iter().copied());
    let deviation = mean(advantages.iter().map(|advantage| (advantage - centre).powi(2))).sqrt();
    (
        advantages.iter().map(|advantage| ((advantage - centre) / (deviation + 1e-8)) as f32).collect(),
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
        assert_eq!(gae(&rewards, &values, 0.0, 0.5, 0.0), [1.5, 0.0, 2.0]);
        assert_eq!(gae(&rewards, &values, 0.0, 0.5, 1.0), [3.0 - 1.0, 4.0 - 3.0, 4.0 - 2.0]);
        assert_eq!(gae(&rewards, &values, 8.0, 0.5, 1.0), [4.0 - 1.0, 6.0 - 3.0, 8.0 - 2.0]);
    }
}
