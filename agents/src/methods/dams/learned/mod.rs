//! DAMS with a learned Γ, which adapts from one episode or within it.
//!
//! ```text
//! Γ, σ = encoder(transitions so far)      the belief, a running sum          (encoder.rs)
//! y    = Γ + σ ∘ NIAF(ε; Γ, σ)            one ε for each episode, eq. 2      (flow.rs)
//! z    = 1 + yB                           scales the policy's layer, eq. 3
//! ```
//!
//! The encoder and the flow maximise the ELBO of a trial's transitions (elbo.rs). TRPO, PPO or SAC
//! trains the policy and `B` on the returns.

mod acting;
mod elbo;
mod encoder;
mod energy;
mod flow;
mod minibatch;
pub(crate) mod model;

use rand::RngExt;
use rand_distr::StandardNormal;

use self::model::Model;
pub(super) use self::model::memory;
use super::DamsSettings;
use crate::learner::{Agent, Learner, OffPolicy, OnPolicy, OptimizerKind, Returns};
use crate::vector::storable;

/// The deviation of `B` at first. It is large, so that the policy differs by task from the start.
const PARTICLE_SCALE: f64 = 0.7;

pub(super) fn agent(learner: Learner, settings: DamsSettings) -> Box<dyn Agent> {
    let episodes = learner.settings.shared.inner_steps + 1;
    let model = Model::new(settings, &learner.spaces, episodes, learner.stream.named("model"));
    if learner.settings.optimizer == OptimizerKind::Sac {
        return Box::new(OffPolicy::new(learner, model));
    }
    let mut weights = learner.initial_weights();
    let mut rng = learner.stream.named("particles").rng();
    weights[learner.network.particle_map()]
        .fill_with(|| PARTICLE_SCALE * rng.sample::<f64, _>(StandardNormal));
    // Particles from the prior say nothing of the task, and would teach the policy to ignore them.
    let returns = if settings.within_episode { Returns::EachEpisode } else { Returns::LaterEpisodes };
    Box::new(OnPolicy::new(learner, storable(&weights), model, returns))
}
