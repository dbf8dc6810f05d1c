//! The settings that are no one method's own.

use quickpaw_envs::{Error, Settings};

use super::AgentConfig;
use crate::backend::BackendKind;
use crate::optim::sac::SacSettings;
use crate::optim::{Noise, Ppo, Schedule, Trpo, ValueSettings};
use crate::rollout::MAX_EPISODES;

/// `optimizer`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum OptimizerKind {
    Trpo,
    Ppo,
    Sac,
}

impl OptimizerKind {
    pub const NAMES: [(&str, Self); 3] = [("trpo", Self::Trpo), ("ppo", Self::Ppo), ("sac", Self::Sac)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LearnerConfig {
    pub agent: AgentConfig,
    pub backend: BackendKind,
    pub optimizer: OptimizerKind,
    pub schedule: Schedule,
    /// Tasks in an iteration.
    pub tasks: usize,
    /// Episodes of each task in a batch.
    pub episodes: usize,
    pub policy: PolicySettings,
    pub trpo: Trpo,
    pub ppo: Ppo,
    pub sac: SacSettings,
    pub value: ValueSettings,
}

/// `[policy]`: where the network and its noise start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct PolicySettings {
    pub noise: Noise,
    /// Times Xavier's weights, in the hidden layers.
    pub weight_scale: f64,
    /// Times Xavier's weights, in the last layer.
    pub output_scale: f64,
}

impl LearnerConfig {
    /// Reads all but `[agent]`, from which `agent`, `backend` and the `usual` optimiser come.
    pub fn read(
        config: &mut Settings,
        agent: AgentConfig,
        backend: BackendKind,
        usual: OptimizerKind,
    ) -> Result<Self, Error> {
        let (tasks, episodes) = config.section("batch", |batch| {
            Ok((batch.count("tasks", 40, 1..=100_000)?, batch.count("episodes", 20, 1..=MAX_EPISODES)?))
        })?;
        let optimizer = config.choice("optimizer", Some(usual), &OptimizerKind::NAMES)?;
        let mut settings = Self {
            agent,
            backend,
            optimizer,
            schedule: config.choice("schedule", Some(Schedule::Constant), &Schedule::NAMES)?,
            tasks,
            episodes,
            policy: config.section("policy", PolicySettings::read)?,
            trpo: config.section("trpo", Trpo::read)?,
            ppo: config.section("ppo", Ppo::read)?,
            value: config.section("value", ValueSettings::read)?,
            sac: match optimizer == OptimizerKind::Sac || config.has("sac") {
                true => config.section("sac", SacSettings::read)?,
                false => SacSettings::read(&mut Settings::new("sac", toml::Table::new()))?,
            },
        };
        settings.agent.knows_horizon = settings.value.knows_horizon;
        Ok(settings)
    }
}

impl PolicySettings {
    fn read(policy: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            noise: Noise::read(policy)?,
            weight_scale: policy.number("weight_scale", 1.0, 1e-4..=100.0)?,
            output_scale: policy.number("output_scale", 1.0, 0.0..=100.0)?,
        })
    }
}
