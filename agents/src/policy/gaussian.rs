//! The diagonal Gaussian over actions.

/// `ln 1e-6`. Below it the log-std is held, and has no gradient.
pub(crate) const MIN_LOG_STD: f64 = -13.815_510_557_964_274;

pub(crate) struct Gaussian {
    log_std: Vec<f32>,
    pub inverse_std: Vec<f32>,
}

impl Gaussian {
    pub fn new(log_std: &[f64]) -> Self {
        let log_std: Vec<_> = log_std.iter().map(|s| s.max(MIN_LOG_STD) as f32).collect();
        Self { inverse_std: log_std.iter().map(|s| (-s).exp()).collect(), log_std }
    }

    /// `values` with zeros where the log-std is held at its floor.
    pub fn where_free(log_std: &[f64], values: &[f64]) -> Vec<f64> {
        log_std.iter().zip(values).map(|(&s, &value)| if s > MIN_LOG_STD { value } else { 0.0 }).collect()
    }

    pub fn entropy(&self) -> f64 {
        let constant = 0.5 * (1.0 + std::f64::consts::TAU.ln());
        self.log_std.iter().map(|&s| f64::from(s) + constant).sum()
    }

    /// The action for a mean and a standard normal draw, in dimension `index`.
    pub fn action(&self, index: usize, mean: f32, noise: f32) -> f32 {
        mean + noise / self.inverse_std[index]
    }

    /// `ln π(a) − ln π_old(a)`.
    #[inline]
    pub fn log_ratio(&self, mean: &[f32], old: &Self, old_mean: &[f32], action: &[f32]) -> f32 {
        let term = |i: usize| {
            let u = (action[i] - mean[i]) * self.inverse_std[i];
            let old_u = (action[i] - old_mean[i]) * old.inverse_std[i];
            0.5 * (old_u - u) * (old_u + u) + (old.log_std[i] - self.log_std[i])
        };
        (0..action.len()).map(term).sum()
    }

    /// The part of `KL(old ‖ self)` that does not depend on the means.
    pub fn spread_divergence(&self, old: &Self) -> f64 {
        let growths = self.log_std.iter().zip(&old.log_std).map(|(new, old)| f64::from(new - old));
        growths.map(|growth| growth + 0.5 * (-2.0 * growth).exp_m1()).sum()
    }

    /// The rest of it.
    #[inline]
    pub fn mean_divergence(&self, mean: &[f32], old_mean: &[f32]) -> f32 {
        let shifts =
            old_mean.iter().zip(mean).zip(&self.inverse_std).map(|((old, new), scale)| (new - old) * scale);
        shifts.map(|shift| 0.5 * shift * shift).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratio_and_divergence_match_their_closed_forms() {
        let old = Gaussian::new(&[0.0]);
        let new = Gaussian::new(&[2f64.ln()]);
        let divergence = new.spread_divergence(&old) + f64::from(new.mean_divergence(&[1.0], &[0.0]));
        assert!((divergence - (2f64.ln() + 2.0 / 8.0 - 0.5)).abs() < 1e-6);
        assert!((new.log_ratio(&[1.0], &old, &[0.0], &[3.0]) - (4.5 - 0.5 - 2f32.ln())).abs() < 1e-6);
        assert!((old.entropy() - 1.418_938_5).abs() < 1e-6);
    }

    #[test]
    fn the_standard_deviation_has_a_floor() {
        assert!((Gaussian::new(&[-100.0]).action(0, 0.0, 1.0) - 1e-6).abs() < 1e-11);
    }
}
