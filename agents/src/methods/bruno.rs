//! Conditional BRUNO as an agent (compare Korshunova et al. 2020). A model of rewards, given the
//! transitions, keeps a belief about the task. The policy sees that belief, which changes at every
//! step, so it adapts within an episode and with no gradient.
//!
//! A flow maps each step's reward `x`, given the rest `h` of its transition, to latents `z`. Those of a task follow
//! exchangeable Gaussian processes, whose posterior depends only on the count of the steps and on the sum of `z − μ`.

use quickpaw_bayes::{BrunoModel, RealNvp};
use quickpaw_envs::Spaces;
use quickpaw_nn::{Bound, Layout, Var};
use rand::RngExt;

use super::bruno_kernel::Kernel;
use crate::belief::{
    Belief, BeliefSpec, Memory, Normal, Pooled, Posterior, Replay, Steps, TrialBatch, Updates,
};
use crate::data::{Column, Sampling};
use crate::learner::{BeliefConfig, Method};

/// The rest of a transition.
pub(super) const LABEL: [Column; 3] = [Column::Observation, Column::Action, Column::Change];
/// The scale of the belief's means, so that they weigh as much as the larger of a robot's observations.
const GAIN: f64 = 4.0;
/// Where those are cut off.
const LIMIT: f64 = 10.0;
/// The steps of a sequence, and the most of them that the rest is predicted from.
const SEQUENCE: usize = 32;
const MOST_GIVEN: usize = 16;
/// Times the usual steps, in the first iteration. With the falling rate, this settles what a belief
/// means before the policy learns to read it.
const WARM_UP: usize = 20;
/// The step of Adam at which its rate has halved.
const HALF_RATE_STEP: f64 = 3000.0;

pub(super) fn method() -> Method {
    Method::of_config("bruno", |table, spaces| {
        let features = table.network().count("kernel_features", 0, 0..=64)?;
        let width = table.network().count("width", 64, 1..=1024)?;
        let steps = table.count("model_steps", 30, 1..=100_000)?;
        let updates = Updates { steps, lr: table.number("model_lr", 2e-3, 0.0..=0.1)? };
        let couplings =
            table.used_if(features == 0, |table| table.network().count("couplings", 4, 1..=32))?;
        let pooled = table.used_if(features == 0, |table| {
            Ok(Pooled {
                padding: table.network().count("noise_dimensions", 4, 1..=256)?,
                misled_share: table.number("misled_share", 0.1, 0.0..=0.5)?,
                step_decay: table.network().number("step_decay", 1.0, 0.5..=1.0)?,
            })
        })?;
        match features {
            0 => BeliefConfig::build(|layout| {
                Ok(Bruno::new(layout, spaces, couplings, width, pooled, updates))
            }),
            features => {
                BeliefConfig::build(|layout| Ok(Kernel::new(layout, spaces, width, features, updates)))
            }
        }
    })
}

struct Bruno {
    model: BrunoModel,
    pooled: Pooled,
    updates: Updates,
}

impl Bruno {
    fn new(
        layout: &mut Layout,
        spaces: &Spaces,
        couplings: usize,
        width: usize,
        pooled: Pooled,
        updates: Updates,
    ) -> Self {
        let flow = RealNvp::new(1 + pooled.padding, Column::size(&LABEL, spaces), couplings, width);
        Self { model: BrunoModel::new(layout, flow), pooled, updates }
    }
}

/// The number that is modelled: the reward or, where that is not seen, the sum of the observation's changes.
pub(super) fn outcomes<'g>(steps: &Steps<'g>) -> Var<'g> {
    if steps.has_rewards() {
        return steps.get(&[Column::Reward]);
    }
    let changes = steps.get(&[Column::Change]);
    changes.row_sums() * (changes.shape()[1] as f64).sqrt().recip()
}

/// What that is modelled from, which must not give it away.
pub(super) fn labels<'g>(steps: &Steps<'g>) -> Var<'g> {
    if steps.has_rewards() {
        return steps.get(&LABEL);
    }
    Var::concat(&[steps.get(&LABEL[..2]), steps.get(&[Column::Change]) * 0.0])
}

/// `x` is the reward, padded with noise: the flow cannot flip one number, so that a high reward may mean one task
/// here and another there.
fn padded_rewards<'g>(steps: &Steps<'g>) -> Var<'g> {
    Var::concat(&[outcomes(steps), steps.padding.expect("the spec asks for it")])
}

impl Belief for Bruno {
    fn spec(&self) -> BeliefSpec {
        let size = 1 + self.pooled.padding;
        BeliefSpec {
            trials: 8,
            replay: Replay::Samples { sampling: Sampling { early: 0, later: 192 }, archive: 128 },
            figure: "model_log_likelihood",
            statistics_rate: 0.02,
            pooled: Some(self.pooled),
            ..BeliefSpec::new(Memory::Sums(1 + size), 2 * size)
        }
    }

    /// 1, and `z − μ`.
    fn evidence<'g>(&self, params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        let latents = self.model.encode(params, padded_rewards(&steps), labels(&steps), drop);
        let ones = params.graph().input(&vec![1.0; latents.shape()[0]], 1);
        Var::concat(&[ones, latents - params.weights(self.model.means)])
    }

    /// For each latent, how far its posterior mean has moved, in units of `√ν / 4`, and then for each the fraction of
    /// its prior variance `ρ` that is left.
    fn infer<'g>(&self, params: Bound<'g>, sums: Var<'g>, _noise: Var<'g>) -> Posterior<'g> {
        let within = params.weights(self.model.log_within).exp();
        let between = params.weights(self.model.log_between).exp();
        let spread = within + sums.columns(0..1) * between;
        let gain = between / (within + between).sqrt() * GAIN;
        let mean = (sums.columns(1..sums.shape()[1]) * gain / spread).clamp(-LIMIT, LIMIT);
        let variance = within / spread;
        Posterior { latents: Var::concat(&[mean, variance]), moments: Some(Normal { mean, variance }) }
    }

    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let steps = batch.draw(SEQUENCE);
        let given: Vec<_> = (0..batch.trials()).map(|_| batch.rng.random_range(0..=MOST_GIVEN)).collect();
        -self.model.log_likelihood(params, padded_rewards(&steps), labels(&steps), &given)
    }

    fn updates(&self, iteration: usize) -> Updates {
        let Updates { steps, lr } = self.updates;
        if iteration == 1 {
            return Updates { steps: WARM_UP * steps, lr };
        }
        let done = (WARM_UP + iteration - 2) * steps;
        Updates { steps, lr: lr / (1.0 + (done as f64 / HALF_RATE_STEP).powi(2)) }
    }
}
