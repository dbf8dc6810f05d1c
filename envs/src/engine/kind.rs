//! The choice between the engines.

use super::{Engine, RapierTuning, rapier, simd};
use crate::robot::Robot;
use crate::{Error, Settings};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EngineKind {
    Rapier(RapierTuning),
    /// The SIMD engine, on the robot as it is written.
    Simd,
    /// The SIMD engine, on a robot in the x–z plane and without what is slow there.
    Planar,
}

impl EngineKind {
    /// Each engine, by its name in a config.
    pub fn all(tuning: RapierTuning) -> [(&'static str, Self); 3] {
        [("rapier", Self::Rapier(tuning)), ("planar", Self::Planar), ("simd", Self::Simd)]
    }

    /// Reads the `engine` key. `tuning` applies if it chooses rapier3d, which is the default.
    pub fn read(env: &mut Settings, tuning: RapierTuning) -> Result<Self, Error> {
        env.choice("engine", Some(Self::Rapier(tuning)), &Self::all(tuning))
    }

    pub fn build(self, robot: &Robot, slots: usize) -> Result<Box<dyn Engine>, Error> {
        Ok(match self {
            Self::Rapier(tuning) => Box::new(rapier::Rapier::new(robot, tuning, slots)),
            Self::Simd => simd::build(robot, slots, simd::Mode::exact(robot)),
            Self::Planar => simd::build(&simd::simplified(robot)?, slots, simd::Mode::Planar),
        })
    }

    /// What this engine only approximates of `robot`, or why it cannot take it.
    pub fn warnings(self, robot: &Robot) -> Result<Vec<String>, Error> {
        let own = match self {
            Self::Rapier(_) => rapier::warnings(robot),
            Self::Simd => simd::warnings(robot),
            Self::Planar => return Self::Simd.warnings(&simd::simplified(robot)?),
        };
        Ok([robot.warnings.clone(), own].concat())
    }
}
