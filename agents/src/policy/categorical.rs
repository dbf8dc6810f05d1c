//! The distribution over discrete actions, given by logits.

/// `ln Σ eˣ`.
pub(crate) fn log_normaliser(logits: &[f32]) -> f32 {
    let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f32>().ln()
}

pub(crate) fn log_probabilities(logits: &[f32]) -> impl Iterator<Item = f32> + Clone {
    let normaliser = log_normaliser(logits);
    logits.iter().map(move |logit| logit - normaliser)
}

/// The action for a `uniform` draw from 0 to 1. It is not finite if a logit is not.
pub(crate) fn action(logits: &[f32], mut uniform: f32) -> f32 {
    let is_reached = |log_probability: f32| {
        uniform -= log_probability.exp();
        uniform < 0.0
    };
    let chosen = log_probabilities(logits).position(is_reached).unwrap_or(logits.len() - 1);
    if uniform.is_finite() { chosen as f32 } else { f32::NAN }
}

/// The first of the most likely actions.
pub(crate) fn mode(logits: &[f32]) -> f32 {
    (0..logits.len()).rev().max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(0) as f32
}

pub(crate) fn entropy(logits: &[f32]) -> f64 {
    log_probabilities(logits).map(|log_probability| f64::from(-log_probability.exp() * log_probability)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_follow_the_probabilities() {
        let logits = [100.0, 100.0 + 3f32.ln(), -1e30];
        assert_eq!([0.0, 0.24, 0.26, 0.999].map(|uniform| action(&logits, uniform)), [0.0, 0.0, 1.0, 1.0]);
        assert!((entropy(&logits) - 0.562_335).abs() < 1e-4 && action(&[f32::NAN, 0.0], 0.5).is_nan());
    }
}
