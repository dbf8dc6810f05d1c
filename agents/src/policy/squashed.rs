//! SAC's distribution over actions: `a = tanh(mean + σε)`, with a σ that depends on the state.

use quickpaw_bayes::Var;
use quickpaw_envs::Spaces;

/// `ln σ` is `LOG_STD_CENTRE + LOG_STD_RANGE · tanh(output)`, from −5 to 2.
const LOG_STD_CENTRE: f32 = -1.5;
const LOG_STD_RANGE: f32 = 3.5;
/// Keeps the logarithm of tanh's slope finite.
const LEAST_SLOPE: f32 = 1e-6;
const HALF_LN_TAU: f32 = 0.918_938_5;

/// The output that gives a deviation of `std`, or the nearest that is in reach.
pub(crate) fn spread_output(std: f64) -> f64 {
    ((std.ln() - f64::from(LOG_STD_CENTRE)) / f64::from(LOG_STD_RANGE)).clamp(-0.95, 0.95).atanh()
}

/// For each dimension, the `(offset, factor)` from ±1 to what an episode records as drawn.
pub(crate) fn stretches(spaces: &Spaces) -> Vec<(f32, f32)> {
    let stretch = |&(low, high): &(f32, f32)| match spaces.scales_actions {
        true => (0.0, 1.0),
        false => (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0),
    };
    spaces.action_bounds.iter().map(stretch).collect()
}

/// One dimension of one action.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub action: f32,
    pub log_density: f32,
    /// `σε`.
    shift: f32,
    /// The slope of `ln σ` by its output.
    spread_slope: f32,
}

impl Draw {
    /// Dimension `index` for a standard normal `noise`. The network's `outputs` are all means, and then
    /// all spreads.
    pub fn new(outputs: &[f32], index: usize, noise: f32) -> Self {
        let spread = outputs[outputs.len() / 2 + index].tanh();
        let log_std = LOG_STD_CENTRE + LOG_STD_RANGE * spread;
        let shift = log_std.exp() * noise;
        let action = (outputs[index] + shift).tanh();
        let log_slope = (1.0 - action * action + LEAST_SLOPE).ln();
        let log_density = -0.5 * noise * noise - log_std - HALF_LN_TAU - log_slope;
        Self { action, log_density, shift, spread_slope: LOG_STD_RANGE * (1.0 - spread * spread) }
    }

    /// Writes the gradient of its two outputs, given those of the action and of its log-density.
    pub fn pull_back(self, index: usize, by_action: f32, by_log_density: f32, by_outputs: &mut [f32]) {
        let slope = 1.0 - self.action * self.action;
        let by_mean = slope * (by_action + by_log_density * 2.0 * self.action / (slope + LEAST_SLOPE));
        by_outputs[index] = by_mean;
        by_outputs[by_outputs.len() / 2 + index] =
            (by_mean * self.shift - by_log_density) * self.spread_slope;
    }
}

/// The actions for rows of `outputs` and `noise`, and a column of their log-densities.
pub(crate) fn on_graph<'a>(outputs: Var<'a>, noise: Var<'a>) -> [Var<'a>; 2] {
    let size = noise.shape()[1];
    let log_std =
        outputs.columns(size..2 * size).tanh() * f64::from(LOG_STD_RANGE) + f64::from(LOG_STD_CENTRE);
    let actions = (outputs.columns(0..size) + log_std.exp() * noise).tanh();
    let log_slopes = (actions.square() * -1.0 + (1.0 + f64::from(LEAST_SLOPE))).ln();
    [actions, (noise.square() * -0.5 - log_std - log_slopes + -f64::from(HALF_LN_TAU)).row_sums()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_density_of_actions_integrates_to_one() {
        let outputs = [0.4, spread_output(0.7) as f32];
        let draws: Vec<_> = (-500..=500).map(|step| Draw::new(&outputs, 0, step as f32 / 100.0)).collect();
        let area = |pair: &[Draw]| (pair[1].action - pair[0].action) * pair[0].log_density.exp();
        assert!((draws.windows(2).map(area).sum::<f32>() - 1.0).abs() < 2e-3);
        assert!((draws[600].shift - 0.7).abs() < 1e-5);
    }
}
