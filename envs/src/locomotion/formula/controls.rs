//! The way from an episode's actions to its motors: late, and perhaps reversed.

use std::collections::VecDeque;

use crate::robot::Robot;

/// How far a scaled action of 1 moves a servo from its pose, in radians or metres. It is Playground's. With a
/// servo's whole range, a legged robot falls over from the noise of training.
const REACH: f64 = 0.5;

#[derive(Clone, Default)]
pub(super) struct Controls {
    /// The last action, and the sum of its squared changes from the one before.
    pub action: Vec<f32>,
    pub change: f64,
    /// What the motors got last.
    pub applied: Vec<f32>,
    /// The actions on their way, oldest first.
    pending: VecDeque<f32>,
}

/// The controls that stand for no action: the `centres` of servos, and else the nearest to 0.
pub(super) fn at_rest(robot: &Robot, centres: &[Option<f32>]) -> Vec<f32> {
    let own = robot.motors.iter().enumerate().map(|(index, motor)| {
        let [low, high] = motor.control_range;
        centres.get(index).copied().flatten().unwrap_or(0_f64.clamp(low, high) as f32)
    });
    own.collect()
}

/// For each servo that holds a pose by one of `controls`: that, and the change of it that a scaled action of 1 makes.
pub(super) fn centres(robot: &Robot, controls: &[Option<f32>]) -> Vec<Option<(f32, f32)>> {
    let own = robot.motors.iter().zip(controls).map(|(motor, control)| {
        let [low, high] = motor.control_range;
        let reach = (REACH * motor.bias[1] * motor.gear / motor.gain).abs().min((high - low) / 2.0);
        control.map(|control| (control, reach as f32))
    });
    own.collect()
}

impl Controls {
    /// Those of an episode in which an action acts so many steps of `delay` later.
    pub fn new(rest: &[f32], delay: usize) -> Self {
        Self { action: rest.into(), change: 0.0, applied: rest.into(), pending: rest.repeat(delay).into() }
    }

    /// Takes in an `action`. The motors that are `reversed` mirror their controls about their `centres`, or 0.
    pub fn take(&mut self, action: &[f32], reversed: &[usize], centres: &[Option<f32>]) {
        self.change = action.iter().zip(&self.action).map(|(new, old)| f64::from(new - old).powi(2)).sum();
        self.action.copy_from_slice(action);
        self.pending.extend(action);
        self.applied.clear();
        self.applied.extend(self.pending.drain(..action.len()));
        for &motor in reversed {
            self.applied[motor] =
                2.0 * centres.get(motor).copied().flatten().unwrap_or(0.0) - self.applied[motor];
        }
    }
}
