//! What moves parameters. An optimiser gets a backend and workers, and never a learner or a method.

mod meta;
mod trpo;

pub(crate) use self::meta::{Adaptation, InnerStep, MetaProblem, ParticleMap, Particles, Round};
pub(crate) use self::trpo::{Problem, Trpo};

/// Named numbers that describe an iteration. They become columns of `progress.csv`.
pub type Diagnostics = Vec<(&'static str, f64)>;
