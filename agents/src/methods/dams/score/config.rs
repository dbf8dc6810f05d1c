//! The keys of `[agent.dams]` that serve the score.

use quickpaw_envs::{Error, Settings};

use crate::rollout::MAX_EPISODES;

/// `sampler`: the map from noise to particles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SamplerKind {
    Niaf,
    Affine,
    None,
}

impl SamplerKind {
    pub const NAMES: [(&str, Self); 3] =
        [("niaf", Self::Niaf), ("affine", Self::Affine), ("none", Self::None)];
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ScoreConfig {
    pub sampler: SamplerKind,
    /// The most particles of a task. Further episodes take them in turn.
    pub max_particles: usize,
    /// Particles start as `1 + particle_std · ε`.
    pub particle_std: f64,
    /// The adapter's step along the standardised score.
    pub score_step: f64,
    /// Its step along the kernel terms, which keep particles apart.
    pub repulsion: f64,
    /// The scale of the learned linear map from Γ to the particles' shift.
    pub learned_step: f64,
    /// The weight of the first batch's mean return in Γ. The paper has none.
    pub return_weight: f64,
    /// The weight in Γ of the score times that return: which way the goal lies, times how far.
    pub product_weight: f64,
    pub elbo_weight: f64,
    pub weight_noise: bool,
}

impl ScoreConfig {
    pub fn read(table: &mut Settings, sampler: SamplerKind) -> Result<Self, Error> {
        Ok(Self {
            sampler,
            max_particles: table.count("max_particles", MAX_EPISODES, 1..=MAX_EPISODES)?,
            particle_std: table.network().number("particle_std", 0.02, 1e-6..=10.0)?,
            score_step: table.network().number("score_step", 0.1, 0.0..=10.0)?,
            repulsion: table.number("repulsion", 0.01, 0.0..=10.0)?,
            learned_step: table.network().number("learned_step", 0.2, 0.0..=10.0)?,
            return_weight: table.network().number("return_weight", 2.0, 0.0..=100.0)?,
            product_weight: table.network().number("product_weight", 1.0, 0.0..=100.0)?,
            elbo_weight: table.number("elbo_weight", 0.0, 0.0..=1.0)?,
            weight_noise: table.network().flag("weight_noise", false)? && sampler != SamplerKind::None,
        })
    }
}
