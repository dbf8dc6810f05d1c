//! The keys of `[agent.dams]` that no other method has.

use quickpaw_envs::{Error, Settings};

use crate::LearnerSettings;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SamplerKind {
    Niaf,
    Affine,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct DamsSettings {
    pub(super) sampler: SamplerKind,
    /// For a task. Further episodes take them in turn.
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

impl Default for DamsSettings {
    fn default() -> Self {
        Self {
            sampler: SamplerKind::Niaf,
            max_particles: LearnerSettings::MAX_EPISODES,
            particle_std: 0.02,
            score_step: 0.1,
            repulsion: 0.01,
            learned_step: 0.2,
            return_weight: 2.0,
            product_weight: 1.0,
            elbo_weight: 0.0,
            weight_noise: false,
        }
    }
}

impl DamsSettings {
    /// `self`, overridden by what `table` gives.
    pub fn overridden(self, table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            sampler: table.choice(
                "sampler",
                Some(self.sampler),
                &[("niaf", SamplerKind::Niaf), ("affine", SamplerKind::Affine), ("none", SamplerKind::None)],
            )?,
            max_particles: table.count(
                "max_particles",
                self.max_particles,
                1..=LearnerSettings::MAX_EPISODES,
            )?,
            particle_std: table.number("particle_std", self.particle_std, 1e-6..=10.0)?,
            score_step: table.number("score_step", self.score_step, 0.0..=10.0)?,
            repulsion: table.number("repulsion", self.repulsion, 0.0..=10.0)?,
            learned_step: table.number("learned_step", self.learned_step, 0.0..=10.0)?,
            return_weight: table.number("return_weight", self.return_weight, 0.0..=100.0)?,
            product_weight: table.number("product_weight", self.product_weight, 0.0..=100.0)?,
            elbo_weight: table.number("elbo_weight", self.elbo_weight, 0.0..=1.0)?,
            weight_noise: table.flag("weight_noise", self.weight_noise)?,
        })
    }

    pub fn has_weight_noise(&self) -> bool {
        self.weight_noise && self.sampler != SamplerKind::None
    }
}
