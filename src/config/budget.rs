//! How long a run is.

use quickpaw_envs::Settings;

use super::keys::{MAX_ENV_STEPS, MAX_ITERATIONS};
use crate::Error;

/// The keys of a config of which one gives its budget.
pub(crate) const BUDGET_KEYS: [&str; 2] = ["iterations", "env_steps"];

/// Training ends with the iteration that reaches it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Budget {
    Iterations(u64),
    EnvSteps(u64),
}

impl Budget {
    pub(super) fn read(top: &mut Settings) -> Result<Self, Error> {
        match BUDGET_KEYS.map(|key| top.has(key)) {
            [true, true] => {
                Err(Error::Input("it has both `iterations` and `env_steps`: expected one budget".into()))
            }
            [false, true] => Ok(Self::EnvSteps(top.count("env_steps", 0, 0..=MAX_ENV_STEPS)? as u64)),
            _ => Ok(Self::Iterations(top.count("iterations", 500, 0..=MAX_ITERATIONS)? as u64)),
        }
    }

    /// Its key in a config.
    pub fn key(self) -> &'static str {
        BUDGET_KEYS[usize::from(matches!(self, Self::EnvSteps(_)))]
    }

    pub fn total(self) -> u64 {
        let (Self::Iterations(total) | Self::EnvSteps(total)) = self;
        total
    }
}
