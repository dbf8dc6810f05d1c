//! A robot's physics from a state of the caller's choosing, for comparison with other simulators.

use super::Locomotion;
use crate::Error;
use crate::engine::{Engine, State};

/// The largest magnitude of a position or a velocity that can be set.
const STATE_LIMIT: f64 = 1e6;

/// One robot, with `qpos` and `qvel` in MuJoCo's order, signs and frames.
pub struct Replay {
    family: Locomotion,
    engine: Box<dyn Engine>,
    state: State,
}

impl Replay {
    pub(super) fn new(family: Locomotion) -> Result<Self, Error> {
        Ok(Self {
            engine: family.engine.build(&family.robot, 1)?,
            state: State::at_rest(&family.robot),
            family,
        })
    }

    /// Puts the robot at a state.
    pub fn place(&mut self, qpos: &[f64], qvel: &[f64]) -> Result<(), Error> {
        check("qpos", qpos, self.state.qpos.len())?;
        check("qvel", qvel, self.state.qvel.len())?;
        self.engine.place(0, qpos, qvel);
        Ok(())
    }

    /// Takes an action as an episode would, and returns the new `qpos` and `qvel`.
    pub fn step(&mut self, action: &[f64]) -> Result<(&[f64], &[f64]), Error> {
        check("an action", action, self.family.spaces.action_size())?;
        let controls: Vec<_> = action.iter().map(|&part| self.family.control(part as f32)).collect();
        self.engine.step(&controls, self.family.protocol.substeps);
        self.engine.read(0, &mut self.state);
        if !self.state.qpos.iter().chain(&self.state.qvel).all(|value| value.is_finite()) {
            return Err(Error::Input("the simulation diverges from this state".to_owned()));
        }
        Ok((&self.state.qpos, &self.state.qvel))
    }
}

fn check(name: &str, values: &[f64], size: usize) -> Result<(), Error> {
    if values.len() != size {
        return Err(Error::Input(format!("{name} has {} numbers: expected {size}", values.len())));
    }
    match values.iter().find(|value| !(-STATE_LIMIT..=STATE_LIMIT).contains(*value)) {
        Some(value) => {
            Err(Error::Input(format!("{name} holds {value:e}: expected numbers within ±{STATE_LIMIT:e}")))
        }
        None => Ok(()),
    }
}
