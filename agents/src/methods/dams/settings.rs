//! The keys of `[agent.dams]` that no other method has.

use quickpaw_envs::{Error, Settings};

use crate::models::Fit;
use crate::rollout::MAX_EPISODES;

/// Where Γ comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Context {
    Score,
    Learned,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SamplerKind {
    Niaf,
    Affine,
    None,
}

/// What trains the flow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FlowLoss {
    Elbo,
    Energy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct DamsSettings {
    pub(super) context: Context,
    pub(super) sampler: SamplerKind,

    // These serve the score.
    /// The most particles of a task. Further episodes take them in turn.
    pub(super) max_particles: usize,
    /// Particles start as `1 + particle_std · ε`.
    pub(super) particle_std: f64,
    /// The adapter's step along the standardised score.
    pub(super) score_step: f64,
    /// Its step along the kernel terms, which keep particles apart.
    pub(super) repulsion: f64,
    /// The scale of the learned linear map from Γ to the particles' shift.
    pub(super) learned_step: f64,
    /// The weight of the first batch's mean return in Γ. The paper has none.
    pub(super) return_weight: f64,
    /// The weight in Γ of the score times that return: which way the goal lies, times how far.
    pub(super) product_weight: f64,
    pub(super) elbo_weight: f64,
    weight_noise: bool,

    // These serve the learned Γ.
    /// Numbers in Γ.
    pub(super) latents: usize,
    /// Further numbers that the encoder sums, and only the flow reads.
    pub(super) features: usize,
    /// Whether the particle follows the belief at every step, or only between episodes.
    pub(super) within_episode: bool,
    /// Units in each hidden layer of the encoder and the decoders.
    pub(super) width: usize,
    pub(super) fit: Fit,
    /// The earlier trials that the model goes on learning from.
    pub(super) archive: usize,
    /// Whether the model reads rewards less their mean, so that a constant bonus does not drown the rest.
    pub(super) centre_rewards: bool,
    /// The weight in the ELBO of the KL, beside the likelihood of one reward.
    pub(super) kl_weight: f64,
    /// The weight in the ELBO of the change of the observation, beside the reward's.
    pub(super) dynamics_weight: f64,
    pub(super) flow_loss: FlowLoss,
}

impl DamsSettings {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            context: table.choice(
                "context",
                Some(Context::Score),
                &[("score", Context::Score), ("learned", Context::Learned)],
            )?,
            sampler: table.choice(
                "sampler",
                Some(SamplerKind::Niaf),
                &[("niaf", SamplerKind::Niaf), ("affine", SamplerKind::Affine), ("none", SamplerKind::None)],
            )?,
            max_particles: table.count("max_particles", MAX_EPISODES, 1..=MAX_EPISODES)?,
            particle_std: table.number("particle_std", 0.02, 1e-6..=10.0)?,
            score_step: table.number("score_step", 0.1, 0.0..=10.0)?,
            repulsion: table.number("repulsion", 0.01, 0.0..=10.0)?,
            learned_step: table.number("learned_step", 0.2, 0.0..=10.0)?,
            return_weight: table.number("return_weight", 2.0, 0.0..=100.0)?,
            product_weight: table.number("product_weight", 1.0, 0.0..=100.0)?,
            elbo_weight: table.number("elbo_weight", 0.0, 0.0..=1.0)?,
            weight_noise: table.flag("weight_noise", false)?,
            latents: table.count("latents", 4, 1..=64)?,
            within_episode: table.flag("within_episode", true)?,
            width: table.count("width", 64, 1..=1024)?,
            fit: Fit { steps: 8, lr: 1e-3, warm_up: 30 }.overridden(table)?,
            archive: table.count("archive", 256, 2..=65_536)?,
            centre_rewards: table.flag("centre_rewards", false)?,
            kl_weight: table.number("kl_weight", 0.01, 0.0..=10.0)?,
            dynamics_weight: table.number("dynamics_weight", 1.0, 0.0..=1000.0)?,
            features: table.count("features", 0, 0..=256)?,
            flow_loss: table.choice(
                "flow_loss",
                Some(FlowLoss::Elbo),
                &[("elbo", FlowLoss::Elbo), ("energy", FlowLoss::Energy)],
            )?,
        })
    }

    pub fn has_weight_noise(&self) -> bool {
        self.weight_noise && self.sampler != SamplerKind::None
    }
}
