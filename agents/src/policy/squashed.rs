//! SAC's distribution over actions: `a = tanh(mean + σε)`, with a σ that depends on the state.

use quickpaw_envs::Spaces;
use quickpaw_nn::Var;

/// `ln σ` is `LOG_STD_CENTRE + LOG_STD_RANGE · tanh(output)`, from −5 to 2.
const LOG_STD_CENTRE: f64 = -1.5;
const LOG_STD_RANGE: f64 = 3.5;
/// Keeps the logarithm of tanh's slope finite.
const LEAST_SLOPE: f64 = 1e-6;

/// The output that gives a deviation of `std`, or the nearest that is in reach.
pub(crate) fn spread_output(std: f64) -> f64 {
    ((std.ln() - LOG_STD_CENTRE) / LOG_STD_RANGE).clamp(-0.95, 0.95).atanh()
}

/// For each dimension, the `(offset, factor)` from ±1 to what an episode records as drawn.
pub(crate) fn stretches(spaces: &Spaces) -> Vec<(f32, f32)> {
    let stretch = |(&(low, high), (offset, factor)): (&(f32, f32), (f32, f32))| match factor > 0.0 {
        true => ((low / 2.0 + high / 2.0 - offset) / factor, (high / 2.0 - low / 2.0) / factor),
        false => (0.0, 1.0),
    };
    spaces.action_bounds.iter().zip(spaces.action_scales()).map(stretch).collect()
}

/// A row of actions within ±1 for each row of a network's outputs.
pub(crate) struct Draws<'g> {
    pub actions: Var<'g>,
    log_std: Var<'g>,
    noise: Var<'g>,
}

impl<'g> Draws<'g> {
    /// For rows of standard normal `noise`. A row of `outputs` has all means, and then all spreads.
    pub fn new(outputs: Var<'g>, noise: Var<'g>) -> Self {
        let size = noise.shape()[1];
        let log_std = outputs.columns(size..2 * size).tanh() * LOG_STD_RANGE + LOG_STD_CENTRE;
        Self { actions: (outputs.columns(0..size) + log_std.exp() * noise).tanh(), log_std, noise }
    }

    /// `ln π(a)`, as a column.
    pub fn log_densities(&self) -> Var<'g> {
        let log_slopes = (-self.actions.square() + (1.0 + LEAST_SLOPE)).ln();
        (self.noise.square() * -0.5 - 0.5 * std::f64::consts::TAU.ln() - self.log_std - log_slopes).row_sums()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_density_of_actions_integrates_to_one() {
        let noise = Vec::from_iter((-500..=500).map(|step| f64::from(step) / 100.0));
        let [actions, densities] = quickpaw_nn::Device::exact().run(|graph| {
            let outputs = graph.constant(&[0.4, spread_output(0.7)], [1, 2]);
            let draws = Draws::new(outputs, graph.constant(&noise, [noise.len(), 1]));
            [draws.actions.values(), draws.log_densities().exp().values()]
        });
        let area: f64 =
            actions.windows(2).zip(densities).map(|(pair, density)| (pair[1] - pair[0]) * density).sum();
        assert!((area - 1.0).abs() < 2e-3 && (actions[600].atanh() - 1.1).abs() < 1e-9);
    }
}
