//! Fast meta-reinforcement learning: DAMS and its baselines on simulated robots.
//!
//! A [`Config`] describes an experiment, a [`Training`] carries it out in a run folder, and a
//! [`Run`] opens that folder to evaluate or export what was learned. To add an environment see
//! [`envs`], and to add an agent [`agents`]; [`command_line`] then gives you every command, and [`requests`] the same
//! without a command line.
//!
//! ```no_run
#![doc = include_str!("../examples/train.rs")]
//! ```

mod claim;
mod cli;
mod config;
mod diagnostics;
#[doc(hidden)]
pub mod embedded;
mod evaluation;
mod files;
mod listener;
mod machine;
mod picture;
mod report;
pub mod requests;
mod run;
mod spreadsheet;
mod statistics;
mod studies;
mod sweep;
mod system;
mod text;
mod trainer;
mod training;

pub use cli::command_line;
pub use config::{Config, Split};
pub use evaluation::{EvalSettings, Evaluation, PosteriorFit, StepReturn, SuccessRate, TaskReturns};
pub use listener::Listener;
pub use machine::all_cores;
pub use quickpaw_agents::{Draws, Policy, Trial};
pub use quickpaw_envs::{Error, Registry};
pub use run::{Run, Which, load_policy};
pub use trainer::Progress;
pub use training::Training;

/// For a method of your own: a [`Belief`](agents::Belief), or an [`Agent`](agents::Agent) with its own loop.
pub mod agents {
    pub use quickpaw_agents::{
        Acting, Activation, Actor, Agent, Behaviour, Belief, BeliefSpec, Collector, Column, Diagnostics,
        Episode, Learner, Memory, Method, Normal, Policy, Posterior, Samples, Slot, Steps, Tensor, Tensors,
        Transition, Transitions, TrialBatch, Updates,
    };
    pub use quickpaw_nn::{Block, Bound, Graph, Gru, Init, Layout, Mlp, Var};
}

/// Samplers for a posterior of your own, and the models that `quickpaw bayes` trains.
pub mod bayes {
    pub use quickpaw_bayes::{
        Adapter, Batch, Belief, Bruno, Classifier, Cnn, Dams, EncodedClassifier, PosteriorDraw, Process,
        Sampler, Sghmc, Sgld, StepInfo, Svgd, Target,
    };
    pub use quickpaw_nn::Device;
}

/// For an environment of your own: an [`Environment`](envs::Environment), or a [`Family`](envs::Family).
pub mod envs {
    pub use quickpaw_envs::{
        Batch, Checkup, Draw, Entry, Environment, Family, Finding, Outcome, Scene, Settings, Simulator,
        Spaces, Step, Stream, Task, Tasks, check, family_of,
    };
}

const VERSION: &str = env!("CARGO_PKG_VERSION");
