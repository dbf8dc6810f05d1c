//! A robot's physics from a state of the caller's choosing, for comparison with other simulators.

use super::{Engine, EngineKind, State};
use crate::Error;
use crate::robot::{Robot, Scales};

/// The largest magnitude of a position or a velocity that can be set.
const STATE_LIMIT: f64 = 1e6;

/// One robot, with `qpos` and `qvel` in MuJoCo's order, signs and frames.
pub struct Simulator {
    substeps: usize,
    /// Actions are divided by it, and then clipped to the ranges.
    action_unit: f32,
    control_ranges: Vec<[f64; 2]>,
    engine: Box<dyn Engine>,
    state: State,
}

impl Simulator {
    pub(crate) fn new(robot: &Robot, engine: EngineKind, substeps: usize, action_unit: f32) -> Self {
        let mut engine = engine.build(robot, 1);
        let state = State::at_rest(robot);
        engine.place(0, &state.qpos, &state.qvel, Scales::NONE);
        let control_ranges = robot.motors.iter().map(|motor| motor.control_range).collect();
        Self { substeps, action_unit, control_ranges, engine, state }
    }

    /// Puts the robot at a state.
    ///
    /// # Errors
    /// If `qpos` or `qvel` has the wrong length, or a number that is not within ±1e6.
    pub fn place(&mut self, qpos: &[f64], qvel: &[f64]) -> Result<(), Error> {
        check("qpos", qpos, self.state.qpos.len())?;
        check("qvel", qvel, self.state.qvel.len())?;
        self.engine.place(0, qpos, qvel, Scales::NONE);
        Ok(())
    }

    /// Takes an action as an episode would, and returns the new `qpos` and `qvel`.
    ///
    /// # Errors
    /// If `action` has the wrong length or a number that is not within ±1e6, or the simulation
    /// diverges.
    pub fn step(&mut self, action: &[f64]) -> Result<(&[f64], &[f64]), Error> {
        check("an action", action, self.control_ranges.len())?;
        let control = |(&part, &[low, high]): (&f64, &[f64; 2])| {
            (part as f32 / self.action_unit).clamp(low as f32, high as f32)
        };
        let controls: Vec<_> = action.iter().zip(&self.control_ranges).map(control).collect();
        self.engine.step(&controls, self.substeps);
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
