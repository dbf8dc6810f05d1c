//! The keys of `[agent.bruno]` that no other method has.

use quickpaw_envs::{Error, Settings};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct BrunoSettings {
    pub noise_dimensions: usize,
    pub couplings: usize,
    pub width: usize,
    pub model_steps: usize,
    pub model_lr: f64,
    pub misled_share: f64,
    pub step_decay: f64,
    /// The features of a covariance that depends on the labels, if it is to have one.
    pub kernel_features: Option<usize>,
}

impl BrunoSettings {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            noise_dimensions: table.count("noise_dimensions", 4, 1..=256)?,
            couplings: table.count("couplings", 4, 1..=32)?,
            width: table.count("width", 64, 1..=1024)?,
            model_steps: table.count("model_steps", 30, 1..=100_000)?,
            model_lr: table.number("model_lr", 2e-3, 0.0..=0.1)?,
            misled_share: table.number("misled_share", 0.1, 0.0..=0.5)?,
            step_decay: table.number("step_decay", 1.0, 0.5..=1.0)?,
            kernel_features: Some(table.count("kernel_features", 0, 0..=64)?)
                .filter(|&features| features > 0),
        })
    }

    pub fn latents(&self) -> usize {
        1 + self.noise_dimensions
    }

    /// The numbers that follow the observation in the policy's input.
    pub fn belief_size(&self) -> usize {
        2 * self.kernel_features.unwrap_or(self.latents())
    }
}
