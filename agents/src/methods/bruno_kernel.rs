//! BRUNO's process with a covariance that depends on the labels.
//!
//! In the plain process every two steps have the same covariance, so a step counts the same whatever was
//! tried in it, and the flow must stretch a few latents over all that rewards can mean. Here a network gives
//! a mean `m`, a noise `s` and features `ψ` of each step's label `h`, which is the transition but for its reward:
//!
//! ```text
//! r = m(h) + ψ(h)·w + s(h) ε        w ~ N(0, I) for each task
//! ```
//!
//! The steps are still exchangeable, and the posterior of `w` is exact and recursive. It is the belief.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Bound, Layout, Mlp, Var};

use super::bruno::{LABEL, labels, outcomes};
use crate::belief::{
    Belief, BeliefSpec, MarginalLikelihood, Memory, ModelSchedule, Normal, Posterior, Replay, Steps,
    TrialBatch, Updates,
};
use crate::data::{Column, Sampling};

/// The least noise of a standardised reward. Steps that follow each other are not independent, and rewards
/// that the model knew exactly would leave a belief that no later step could move.
const MIN_NOISE: f64 = 0.2;

pub(super) struct Kernel {
    /// From a label to `m`, `l` and `ψ`, where `s = MIN_NOISE + eˡ`.
    network: Mlp,
    features: usize,
    schedule: ModelSchedule,
}

impl Kernel {
    pub fn new(
        layout: &mut Layout,
        spaces: &Spaces,
        width: usize,
        features: usize,
        Updates { steps, lr }: Updates,
    ) -> Self {
        let network =
            Mlp::new(layout, "kernel.", &[Column::size(&LABEL, spaces), width, width, 2 + features], 0.2);
        Self { network, features, schedule: ModelSchedule { steps, lr, warm_up: 10 } }
    }

    /// Each step's `[r − m, ψ] / s`, and its `s`.
    fn whiten<'g>(&self, params: Bound<'g>, steps: &Steps<'g>) -> (Var<'g>, Var<'g>) {
        let outputs = self.network.apply(params, labels(steps));
        let noise = outputs.columns(1..2).exp() + MIN_NOISE;
        let residuals = outcomes(steps) - outputs.columns(0..1);
        (Var::concat(&[residuals, outputs.columns(2..2 + self.features)]) / noise, noise)
    }
}

impl Belief for Kernel {
    fn spec(&self) -> BeliefSpec {
        BeliefSpec {
            explores: true,
            replay: Replay::Samples { sampling: Sampling::FEW, archive: 1024 },
            figure: "model_log_likelihood",
            ..BeliefSpec::new(Memory::Kalman(self.features), 2 * self.features)
        }
    }

    fn evidence<'g>(&self, params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        self.whiten(params, &steps).0
    }

    fn infer<'g>(&self, _params: Bound<'g>, moments: Var<'g>, _noise: Var<'g>) -> Posterior<'g> {
        let [mean, variance] = moments.split();
        Posterior { latents: moments, moments: Some(Normal { mean, variance }) }
    }

    /// The negative log-likelihood of each trial's rewards, as a mean over steps.
    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let steps = Sampling::FEW.rows();
        let (whitened, noise) = self.whiten(params, &batch.draw(steps));
        params.apply(&MarginalLikelihood { steps }, &[whitened]) * (1.0 / (batch.trials() * steps) as f64)
            + noise.ln().mean()
    }

    fn updates(&self, iteration: usize) -> Updates {
        self.schedule.at(iteration)
    }
}
