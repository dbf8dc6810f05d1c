//! The terms that a multiplicative layer adds to the log-likelihood to make the ELBO (eq. 3).

use std::f64::consts::TAU;

use quickpaw_nn::Var;

/// A layer with weights `W_ij ~ N(z_i μ_ij, σ_ij²)` under the prior `N(0, 1)`.
#[derive(Clone, Copy)]
pub struct MultiplicativeLayer<'a> {
    /// The means `μ` of the weights, as `[inputs, outputs]`.
    pub means: Var<'a>,
    /// `ln σ`, and standard normal noise that picks one `W`. Without them the layer has `σ = 0`,
    /// and the terms that then are constant are left out.
    pub spread: Option<[Var<'a>; 2]>,
    /// The rows `c`, `b₁` and `b₂` of the auxiliary posterior of Louizos and Welling (2017):
    /// `r(z | W) = N(1 + b₁t, σ(b₂t)²)` with `t = mean(tanh(cᵀW))`.
    pub auxiliary: [Var<'a>; 3],
}

impl<'a> MultiplicativeLayer<'a> {
    /// `−KL(q(W | z) ‖ p(W)) + ln r(z | W) − ln q(z)` for each row of `particles`, as a column.
    ///
    /// # Panics
    /// If `particles` does not have a column for each of the layer's inputs.
    pub fn elbo_terms(&self, particles: Var<'a>, log_density: Var<'a>) -> Var<'a> {
        let [probe, mean_slope, spread_slope] = self.auxiliary;
        let mut divergence = particles.square().matmul(self.means.square().row_sums()) * 0.5;
        let mut probed = (particles * probe).matmul(self.means);
        if let Some([log_sigma, noise]) = self.spread {
            let sigma = log_sigma.exp();
            divergence = divergence + (sigma.square() * 0.5 - log_sigma + -0.5).sum();
            probed = probed + probe.matmul(sigma * noise);
        }
        let summary = probed.tanh().row_sums() * (1.0 / self.means.shape()[1] as f64);
        let log_spread = summary.matmul(spread_slope).log_sigmoid();
        let standardised = (particles - summary.matmul(mean_slope) + -1.0) * (log_spread * -1.0).exp();
        let log_auxiliary = (standardised.square() * -0.5 - log_spread + -0.5 * TAU.ln()).row_sums();
        log_auxiliary - divergence - log_density
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use quickpaw_nn::Device;

    #[test]
    fn one_weight_matches_the_closed_form() {
        let [z, mu, sigma, noise, c, b1, b2, log_q] = [1.2, 0.5, 0.3f64, -0.7, 0.8, 0.4, -0.6, 0.25];
        let found = Device::exact().run(|graph| {
            let one = |value| graph.matrix(&[value], [1, 1]);
            let spread = Some([one(sigma.ln()), one(noise)]);
            MultiplicativeLayer { means: one(mu), spread, auxiliary: [c, b1, b2].map(one) }
                .elbo_terms(one(z), one(log_q))
                .values()
        });
        let t = (c * (z * mu + sigma * noise)).tanh();
        let spread = 1.0 / (1.0 + (-b2 * t).exp());
        let auxiliary = (-0.5 * ((z - 1.0 - b1 * t) / spread).powi(2)).exp() / (spread * TAU.sqrt());
        let divergence = (sigma * sigma + (z * mu).powi(2) - 1.0) / 2.0 - sigma.ln();
        assert!((found[0] - (auxiliary.ln() - divergence - log_q)).abs() < 1e-12);
    }
}
