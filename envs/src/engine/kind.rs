//! The choice between the engines.

use super::{Engine, rapier, simd};
use crate::Error;
use crate::robot::Robot;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EngineKind {
    Rapier,
    Simd,
}

impl EngineKind {
    pub const NAMES: [(&str, Self); 2] = [("rapier", Self::Rapier), ("planar", Self::Simd)];

    pub fn build(self, robot: &Robot, slots: usize) -> Result<Box<dyn Engine>, Error> {
        match self {
            Self::Rapier => Ok(Box::new(rapier::Rapier::new(robot, slots))),
            Self::Simd => simd::build(robot, slots),
        }
    }

    /// What this engine only approximates of `robot`, or why it cannot take it.
    pub fn warnings(self, robot: &Robot) -> Result<Vec<String>, Error> {
        let own = match self {
            Self::Rapier => rapier::warnings(robot),
            Self::Simd => simd::warnings(robot)?,
        };
        Ok([robot.warnings.clone(), own].concat())
    }
}
