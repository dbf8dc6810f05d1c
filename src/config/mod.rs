//! An experiment's settings, checked once.

mod budget;
mod draft;
mod flat;
mod identity;
mod keys;
mod layers;
mod memory;
mod posterior;
mod resolve;
mod splits;
mod task_sets;
mod warnings;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use quickpaw_agents::LearnerSettings;
use quickpaw_envs::{Entry, Family};
use toml::Table;

pub(crate) use self::budget::{BUDGET_KEYS, Budget};
pub(crate) use self::draft::{BUILT_IN, Draft, split_assignment};
pub(crate) use self::flat::{Flat, parse_value};
pub(crate) use self::keys::{BOOKKEEPING, CONFIG_FILE, MAX_SEED, PRIOR};
pub(crate) use self::layers::merge;
pub use self::splits::Split;
use self::splits::Splits;
use self::task_sets::TaskSets;
pub(crate) use self::task_sets::{draw_task, task_key};
use crate::Error;

/// A checked experiment: an environment, an agent, and how to train it.
#[derive(Clone)]
pub struct Config {
    pub(crate) seed: u64,
    pub(crate) budget: Budget,
    /// Iterations between snapshots, or 0 for none.
    pub(crate) keep_every: usize,
    /// Iterations between tests on held-out tasks, or 0 for none.
    pub(crate) eval_every: usize,
    pub(crate) splits: Splits,
    /// The sets of `splits` are drawn when they are first needed, so that a run can be tested on other
    /// tasks even if those are too few for its sets.
    drawn_sets: Arc<OnceLock<Result<TaskSets, Error>>>,
    /// The run or checkpoint that the first parameters come from.
    pub(crate) init: Option<PathBuf>,
    pub(crate) entry: Entry,
    pub(crate) family: Arc<dyn Family>,
    pub(crate) learner: LearnerSettings,
    /// `KEY=VALUE` for each way, the engine apart, in which the environment is not its id's.
    pub(crate) env_overrides: Vec<String>,
    /// The keys that shape the network.
    network_keys: Vec<String>,
    /// The keys and tables that the method does not read.
    idle_keys: Vec<String>,
    /// What the user should know of the context that DAMS got.
    context_note: Option<String>,
    /// In a recorded run, what the method is called. The settings of the agent are then not its own.
    pub(crate) recorded_name: Option<String>,
    /// Every setting, as `config.toml` has it.
    pub(crate) resolved: Table,
}
