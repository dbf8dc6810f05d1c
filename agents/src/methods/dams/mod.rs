//! DAMS for control (Wang et al. 2020). A particle `z` scales the inputs of the policy's second layer
//! (eq. 3), and a flow draws particles from noise, given the task information Γ (eq. 2).
//!
//! There are two sources of Γ. [`score`] is the paper's: the policy gradient on a batch of episodes.
//! [`learned`] is ours: a belief that an encoder forms from single transitions.

pub(crate) mod learned;
pub(crate) mod score;
mod settings;

use self::score::ScoreDams;
use self::settings::Context;
pub(crate) use self::settings::DamsSettings;
use crate::learner::{Agent, Learner, Method, OptimizerKind, Recipe, Shared, Workload};
use crate::policy::Network;

pub(super) fn method() -> Method {
    let mut method = Method::of_recipe("dams", DamsSettings::read);
    // The particles adapt, so the weights need not.
    method.defaults.step.rate = 0.0;
    method.defaults.inner_gae_lambda = 0.9;
    method
}

impl Recipe for DamsSettings {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        match self.context {
            Context::Score => Box::new(ScoreDams::new(learner, *self)),
            Context::Learned => learned::agent(learner, *self),
        }
    }

    fn network(&self, plain: Network) -> Network {
        match self.context {
            Context::Learned => plain.with_latents(self.latents),
            Context::Score if self.has_weight_noise() => plain.with_weight_noise(),
            Context::Score => plain,
        }
    }

    fn optimizers(&self) -> &'static [OptimizerKind] {
        match self.context {
            Context::Score => &[OptimizerKind::Trpo, OptimizerKind::Ppo],
            Context::Learned => &[OptimizerKind::Trpo, OptimizerKind::Ppo, OptimizerKind::Sac],
        }
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        shared.inner_steps
    }

    fn adapts_by_gradient(&self) -> bool {
        self.context == Context::Score
    }

    fn adapts_within_episode(&self) -> bool {
        self.context == Context::Learned && self.within_episode
    }

    fn memory(&self, workload: &Workload) -> f64 {
        match self.context {
            Context::Score => score::memory(*self, workload),
            Context::Learned => learned::memory(self, workload),
        }
    }

    fn device_numbers(&self, network: &Network, tape: f64) -> f64 {
        match self.context {
            Context::Score => tape.max(5000.0 * network.particle_size() as f64),
            Context::Learned => 2.0 * tape,
        }
    }
}
