//! Physics engines: a robot, its state and its controls give the next state.

mod dynamics;
mod kind;
mod probes;
mod rapier;
mod simd;
mod simulator;
#[cfg(test)]
mod tests;

pub(crate) use self::kind::EngineKind;
pub use self::simulator::Simulator;
use crate::robot::{Robot, Scales};

/// The state of one robot, in MuJoCo's order, signs and frames.
#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    pub qpos: Vec<f64>,
    pub qvel: Vec<f64>,
    /// The origin of the root body.
    pub root: [f64; 3],
    /// The centre of mass of the whole robot.
    pub centre: [f64; 3],
    /// The velocity of that centre.
    pub centre_velocity: [f64; 3],
    /// If the robot senses contacts, whether each geom touches anything. The last ones are left out if they never can.
    pub touching: Vec<bool>,
}

impl State {
    pub fn at_rest(robot: &Robot) -> Self {
        Self { qpos: robot.qpos0(), qvel: vec![0.0; robot.nv()], ..Self::default() }
    }
}

/// Copies of one robot, each in a slot of its own.
pub(crate) trait Engine: Send {
    /// Puts `slot` at a state, and forgets everything that happened there before.
    fn place(&mut self, slot: usize, qpos: &[f64], qvel: &[f64], scales: Scales);

    /// Gives `slot`, which must have been placed, other `scales` from its next step on.
    fn rescale(&mut self, slot: usize, scales: Scales);

    /// Holds `controls`, a row per slot from slot 0 on, for `substeps` time steps. Slots without a
    /// row are left in no particular state.
    fn step(&mut self, controls: &[f32], substeps: usize);

    /// Says that nobody reads `slot` before it is placed again.
    fn retire(&mut self, slot: usize);

    /// Writes the state of `slot`, which must have been placed, into a `state` of the right sizes.
    fn read(&self, slot: usize, state: &mut State);

    /// In how many solves, over all slots, the engine gave up before its answer was exact.
    fn unconverged(&self) -> u64;
}
