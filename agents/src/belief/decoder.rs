//! The likelihood of some numbers of a transition, given others and the latents `y`.
//!
//! A network gives `c₀` and `c` for each number, and the prediction is `c₀ + c·y`. Each number is
//! Gaussian around that. Unless it is given, the variance is the likeliest on the minibatch, so that the
//! negative log-likelihood is `½ ln(mean squared error)`. What `y` explains well then counts most.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Bound, Layout, Mlp, Var};

use super::Steps;
use crate::data::Column::{self, Action, Change, Observation, Reward};

/// The least variance of a standardised reward, and of a change. Dynamics that no task changes are soon predicted
/// almost exactly, and the noise in their gradient would then drown the reward's.
const MIN_VARIANCES: [f64; 2] = [1e-4, 0.03];

struct Decoder {
    mlp: Mlp,
    given: &'static [Column],
    predicted: Column,
    /// What the predicted numbers count together.
    weight: f64,
}

/// That of the reward, and that of the observation's change unless it has no weight.
pub(crate) struct Decoders(Vec<Decoder>);

impl Decoders {
    /// Adds them to `layout`, with two hidden layers of `width` units.
    pub fn new(
        layout: &mut Layout,
        spaces: &Spaces,
        width: usize,
        latents: usize,
        dynamics_weight: f64,
    ) -> Self {
        let mut decoder = |prefix: &str, given: &'static [Column], predicted: Column, weight: f64| {
            let outputs = (1 + latents) * Column::size(&[predicted], spaces);
            let mlp = Mlp::new(
                layout,
                prefix,
                &[Column::size(given, spaces) + latents, width, width, outputs],
                0.3,
            );
            Decoder { mlp, given, predicted, weight }
        };
        let mut all = vec![decoder("reward.", &[Observation, Action, Change], Reward, 1.0)];
        if dynamics_weight > 0.0 {
            all.push(decoder("dynamics.", &[Observation, Action], Change, dynamics_weight));
        }
        Self(all)
    }

    /// The mean negative log-likelihood of `steps`, less a constant, given a row of `latents` for each.
    pub fn loss<'g>(
        &self,
        params: Bound<'g>,
        steps: &Steps<'g>,
        latents: Var<'g>,
        variance: Option<f64>,
    ) -> Var<'g> {
        let [rows, count] = latents.shape();
        let factors =
            Var::concat(&[params.graph().input(&vec![1.0; rows], 1), latents]).restack([rows, 1 + count, 1]);
        let of_decoder = |Decoder { mlp, given, predicted, weight }: &Decoder| {
            let targets = steps.get(&[*predicted]);
            let size = targets.shape()[1];
            let outputs = mlp.apply(params, Var::concat(&[steps.get(given), latents]));
            let predictions =
                (outputs.restack([rows, 1 + count, size]) * factors).column_sums().restack([1, rows, size]);
            let errors = (predictions - targets).square().column_sums() * (1.0 / rows as f64)
                + MIN_VARIANCES[usize::from(*predicted == Change)];
            variance.map_or_else(|| errors.ln(), |variance| errors * variance.recip()).mean() * (0.5 * weight)
        };
        let skipped = usize::from(!steps.has_rewards() && self.0.len() > 1);
        self.0[skipped..]
            .iter()
            .map(of_decoder)
            .reduce(|sum, loss| sum + loss)
            .expect("the reward has a decoder")
    }
}
