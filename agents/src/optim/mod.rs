//! What moves parameters. An optimiser gets a backend and workers, and never a learner or a method.

mod critic;
mod descent;
mod meta;
mod ppo;
pub(crate) mod sac;
mod schedule;
mod trpo;
mod value;

pub(crate) use self::critic::{Critic, Targets, ValueSettings};
pub(crate) use self::descent::{
    Descent, Loss, draw_weights, forward_on_graph, lesser, load_adam, mean_of_shards, minibatches,
    rows_on_graph, save_adam, shard, side_by_side,
};
pub(crate) use self::meta::{
    Adaptation, InnerStep, MetaObjective, MetaProblem, ParticleMap, Particles, Round,
};
pub(crate) use self::ppo::{Ascent, Ppo};
pub(crate) use self::schedule::Schedule;
pub(crate) use self::trpo::{Problem, Trpo};
pub(crate) use self::value::ValueNetwork;

/// Named numbers that describe an iteration. They become columns of `progress.csv`.
pub type Diagnostics = Vec<(&'static str, f64)>;
