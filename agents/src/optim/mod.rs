//! What moves a policy's parameters. An optimiser gets a backend and workers, and never a learner or a method.

mod kfac;
mod meta;
mod noise;
mod ppo;
mod recurrent;
mod rewards;
pub(crate) mod sac;
mod schedule;
mod trpo;
mod value;

pub(crate) use self::kfac::{Curvature, Kfac, some_rows};
pub(crate) use self::meta::{
    Adaptation, InnerStep, MetaObjective, MetaProblem, ParticleMap, Particles, Round,
};
pub(crate) use self::noise::Noise;
pub(crate) use self::ppo::Ppo;
pub(crate) use self::recurrent::Recurrent;
pub(crate) use self::schedule::Schedule;
pub(crate) use self::trpo::{Preconditioner, Problem, Solver, Trpo};
pub(crate) use self::value::{ValueNetwork, ValueSettings};

/// Named numbers that describe an iteration. They become columns of `progress.csv`.
pub type Diagnostics = Vec<(&'static str, f64)>;
