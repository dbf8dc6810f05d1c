//! Fast meta-reinforcement learning: DAMS and its baselines on simulated robots.
//!
//! A [`Config`] describes an experiment, a [`Training`] carries it out in a run folder, and a
//! [`Run`] opens that folder to evaluate or export what was learned. To add an environment see
//! [`envs`], and to add an agent [`agents`]; [`command_line`] then gives you every command.
//!
//! ```no_run
#![doc = include_str!("../examples/train.rs")]
//! ```

mod claim;
mod cli;
mod config;
mod diagnostics;
mod evaluation;
mod files;
mod machine;
mod picture;
mod report;
mod run;
mod spreadsheet;
mod statistics;
mod studies;
mod sweep;
mod trainer;
mod training;

pub use cli::command_line;
#[doc(hidden)]
pub use cli::embedded;
pub use config::{Config, Split};
pub use evaluation::{EvalSettings, Evaluation, StepReturn, TaskReturns};
pub use machine::all_cores;
pub use quickpaw_agents::{self as agents, Policy, Trial};
pub use quickpaw_bayes as bayes;
pub use quickpaw_envs::{self as envs, Error, Registry};
pub use run::{Run, Which, load_policy};
pub use trainer::Progress;
pub use training::Training;

const VERSION: &str = env!("CARGO_PKG_VERSION");
