//! Notices an explosion while its numbers are still finite, before `healthy` can end it as a fall.

use crate::engine::State;
use crate::robot::{Robot, Scales};

/// A joint that moves less than this in one time step, in radians or metres, is taken to be sound.
const LARGEST_MOVE: f64 = 1.0;
/// How many times the energy that it was given a faster robot may hold.
const LARGEST_GAIN: f64 = 3.0;

/// The energy that an episode has been given.
#[derive(Clone)]
pub(super) struct EnergyBudget {
    start: State,
    scales: Scales,
    /// The position of each motor's joint after the last action.
    positions: Vec<f64>,
    /// The work of the motors, without that of braking.
    work: f64,
}

impl EnergyBudget {
    pub fn new(robot: &Robot, start: &State, scales: &Scales) -> Self {
        let positions =
            robot.motors.iter().map(|motor| start.qpos[robot.links[motor.link].joint.position_index]);
        Self { start: start.clone(), scales: scales.clone(), positions: positions.collect(), work: 0.0 }
    }

    /// Adds the work of the action that led to `state`. A servo's is at most that of its first force.
    pub fn add_work(&mut self, robot: &Robot, controls: &[f32], state: &State) {
        for (index, (motor, before)) in robot.motors.iter().zip(&mut self.positions).enumerate() {
            let scale = self.scales.motor * self.scales.of_motor(index);
            let now = state.qpos[robot.links[motor.link].joint.position_index];
            self.work += (scale * motor.force(controls[index], *before, 0.0) * (now - *before)).max(0.0);
            *before = now;
        }
    }

    /// Whether `state` is slow enough for the time step, or has a source for its energy, as a flywheel does.
    pub fn explains(&self, robot: &Robot, state: &State) -> bool {
        if state.qvel.iter().all(|rate| rate.abs() * robot.timestep < LARGEST_MOVE) {
            return true;
        }
        let robot = self.scales.variant.as_deref().unwrap_or(robot);
        let [start, now] =
            [&self.start, state].map(|state| robot.energy(&state.qpos, &state.qvel, &self.scales));
        let given = start.stored + self.work + (start.gravitational - now.gravitational).max(0.0);
        now.stored.is_finite() && now.stored <= LARGEST_GAIN * given
    }
}
