//! The keys of `[agent.dams]` that no other method has.

use quickpaw_envs::{Error, Settings};

use crate::rollout::MAX_EPISODES;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SamplerKind {
    Niaf,
    Affine,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct DamsSettings {
    pub(super) sampler: SamplerKind,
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
}

impl DamsSettings {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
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
        })
    }

    pub fn has_weight_noise(&self) -> bool {
        self.weight_noise && self.sampler != SamplerKind::None
    }
}
