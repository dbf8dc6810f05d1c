//! The settings that are no one method's own.

use quickpaw_envs::{Error, Settings};
use toml::Value;

use super::Shared;
use crate::backend::BackendKind;
use crate::optim::{Ppo, Schedule, Trpo, ValueSettings};
use crate::rollout::MAX_EPISODES;

/// `optimizer`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum OptimizerKind {
    Trpo,
    Ppo,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Common {
    pub shared: Shared,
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
    pub value: ValueSettings,
}

/// `[policy]`: where the network and its noise start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct PolicySettings {
    pub initial_std: f64,
    /// Where the std falls to, if it is not learned.
    pub final_std: Option<f64>,
    /// Times Xavier's weights, in the hidden layers.
    pub weight_scale: f64,
    /// Times Xavier's weights, in the last layer.
    pub output_scale: f64,
}

impl Common {
    /// Reads all but `[agent]`, from which `shared` and `backend` come.
    pub fn read(config: &mut Settings, shared: Shared, backend: BackendKind) -> Result<Self, Error> {
        let optimizers = [("trpo", OptimizerKind::Trpo), ("ppo", OptimizerKind::Ppo)];
        let (tasks, episodes) = config.section("batch", |batch| {
            Ok((batch.count("tasks", 40, 1..=100_000)?, batch.count("episodes", 20, 1..=MAX_EPISODES)?))
        })?;
        Ok(Self {
            shared,
            backend,
            optimizer: config.choice("optimizer", Some(OptimizerKind::Trpo), &optimizers)?,
            schedule: config.choice("schedule", Some(Schedule::Constant), &Schedule::NAMES)?,
            tasks,
            episodes,
            policy: config.section("policy", PolicySettings::read)?,
            trpo: config.section("trpo", Trpo::read)?,
            ppo: config.section("ppo", Ppo::read)?,
            value: config.section("value", ValueSettings::read)?,
        })
    }
}

impl PolicySettings {
    fn read(policy: &mut Settings) -> Result<Self, Error> {
        let stds = 1e-4..=100.0;
        let number = |value: &Value| value.as_float().or(value.as_integer().map(|whole| whole as f64));
        let is_std = |value: &Value| {
            number(value).map_or(value.as_str() == Some("learned"), |std| stds.contains(&std))
        };
        let expected = "\"learned\", or a number from 0.0001 to 100";
        Ok(Self {
            initial_std: policy.number("initial_std", 1.0, stds.clone())?,
            final_std: number(&policy.checked("final_std", "learned".into(), expected, is_std)?),
            weight_scale: policy.number("weight_scale", 1.0, 1e-4..=100.0)?,
            output_scale: policy.number("output_scale", 1.0, 0.0..=100.0)?,
        })
    }
}
