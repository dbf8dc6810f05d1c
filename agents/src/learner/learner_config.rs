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
    /// Tasks in an iteration. `None` is `"auto"`.
    pub tasks: Option<usize>,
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

/// `batch.tasks = "auto"` takes up to 16 groups of 16 tasks, for about these steps. With fewer, an iteration's gradient
/// is noisy, and its fixed costs outweigh its episodes.
const AUTO_STEPS: f64 = 4800.0;
/// But a small budget must last for so many iterations.
const AUTO_ITERATIONS: f64 = 500.0;
const AUTO_TASKS: usize = 16;

impl LearnerConfig {
    /// The tasks of an iteration, where episodes have this mean `length`, in a `budget` of steps.
    pub fn tasks_for(&self, length: f64, budget: f64) -> usize {
        let steps = length * (self.episodes * (1 + self.agent.inner_steps)) as f64;
        let groups = (AUTO_STEPS.min(budget / AUTO_ITERATIONS) / steps / AUTO_TASKS as f64).round() as usize;
        self.tasks.unwrap_or(AUTO_TASKS * groups.clamp(1, AUTO_TASKS))
    }

    /// Reads all but `[agent]`, from which `agent`, `backend` and the `usual` optimiser come.
    pub fn read(
        config: &mut Settings,
        agent: AgentConfig,
        backend: BackendKind,
        usual: OptimizerKind,
    ) -> Result<Self, Error> {
        let (tasks, episodes) = config.section("batch", |batch| {
            let tasks = match batch.peek("tasks").and_then(toml::Value::as_str) {
                Some(text) if text.trim().eq_ignore_ascii_case("auto") => {
                    batch.choice("tasks", None, &[("auto", None)])?
                }
                _ => Some(batch.count("tasks", 40, 1..=100_000)?),
            };
            Ok((tasks, batch.count("episodes", 20, 1..=MAX_EPISODES)?))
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
