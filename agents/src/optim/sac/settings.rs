//! `[sac]`.

use quickpaw_envs::{Error, Settings};

use crate::keys::number_or;
use crate::policy::read_widths;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SacSettings {
    /// The layers of each Q network.
    pub hidden: Vec<usize>,
    /// Tasks in an update, and transitions of each.
    pub tasks: usize,
    pub transitions: usize,
    /// Updates for each step in the environment.
    pub update_ratio: f64,
    /// The policy and the temperature take a step in one of so many updates.
    pub actor_every: usize,
    pub actor_lr: f64,
    pub critic_lr: f64,
    /// How far the target networks move in an update.
    pub target_rate: f64,
    /// The rewards that a target sums before it takes a value.
    pub n_step: usize,
    /// `None` divides rewards by their running root mean square.
    pub reward_scale: Option<f64>,
    pub temperature: f64,
    pub temperature_lr: f64,
    /// For each dimension of the action, in nats.
    pub target_entropy: f64,
    /// Steps that the replay buffer holds.
    pub capacity: usize,
    /// Steps that it must hold before updates begin.
    pub warm_up: usize,
}

impl SacSettings {
    pub fn read(sac: &mut Settings) -> Result<Self, Error> {
        let settings = Self {
            hidden: read_widths(sac, vec![128, 128], 1)?,
            tasks: sac.count("tasks", 8, 1..=1000)?,
            transitions: sac.count("transitions", 32, 1..=100_000)?,
            update_ratio: sac.number("update_ratio", 0.05, 1e-4..=100.0)?,
            actor_every: sac.count("actor_every", 2, 1..=100)?,
            actor_lr: sac.number("actor_lr", 1e-3, 0.0..=1.0)?,
            critic_lr: sac.number("critic_lr", 1e-3, 0.0..=1.0)?,
            target_rate: sac.number("target_rate", 0.01, 0.0..=1.0)?,
            n_step: sac.count("n_step", 3, 1..=100)?,
            reward_scale: number_or(sac, "reward_scale", "auto", None, 1e-6..=1e6)?,
            temperature: sac.number("temperature", 0.1, 1e-6..=100.0)?,
            temperature_lr: sac.number("temperature_lr", 1e-3, 0.0..=1.0)?,
            target_entropy: sac.number("target_entropy", -1.0, -10.0..=0.69)?,
            capacity: sac.count("capacity", 1_000_000, 1..=1_000_000_000)?,
            warm_up: sac.count("warm_up", 0, 0..=1_000_000_000)?,
        };
        if settings.warm_up > settings.capacity / 2 {
            let Self { warm_up, capacity, .. } = settings;
            return Err(Error::Input(format!(
                "`sac.warm_up` is {warm_up}: expected at most half of `sac.capacity`, which is {capacity}"
            )));
        }
        Ok(settings)
    }

    /// The transitions in an update.
    pub fn rows(&self) -> usize {
        self.tasks * self.transitions
    }
}
