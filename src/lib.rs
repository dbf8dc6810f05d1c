//! Fast meta-reinforcement learning: DAMS and MAML on simulated robots.
//!
//! A [`Config`] describes an experiment, a [`Training`] carries it out in a run folder, and a
//! [`Run`] opens that folder to evaluate or export what was learned.
//!
//! ```no_run
#![doc = include_str!("../examples/train.rs")]
//! ```

mod bench;
mod cli;
mod config;
mod evaluation;
mod export;
mod files;
mod machine;
mod picture;
mod report;
mod run;
mod statistics;
mod sweep;
mod trainer;

pub use cli::command_line;
pub use config::Config;
pub use evaluation::{EvalSettings, Evaluation, StepReturn, TaskReturns};
pub use export::load_policy;
pub use machine::all_cores;
pub use quickpaw_agents::Policy;
pub use quickpaw_envs::{self as envs, Error, Registry};
pub use run::{Run, Training, Which};
pub use trainer::Progress;

const VERSION: &str = env!("CARGO_PKG_VERSION");
