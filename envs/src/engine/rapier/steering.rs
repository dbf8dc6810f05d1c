//! Steers rapier3d's contacts and joint limits toward MuJoCo's reference accelerations.
//!
//! A rapier3d constraint aims to close its gap within the step, so its velocity is `−gap / dt`. Before
//! each step, the gap is set to the one that gives the velocity which MuJoCo would aim for.

use rapier3d::prelude::*;

use crate::robot::Softness;

/// The least compliance, which keeps a spring's frequency finite.
const HARDEST: f64 = 1e-4;

/// The spring that aims to close its whole gap within a step, and falls short by `compliance` times
/// what it achieves.
pub(super) fn spring(compliance: f64, timestep: f64) -> SpringCoefficients<f32> {
    let frequency = 1.0 / (compliance.max(HARDEST).sqrt() * timestep * std::f64::consts::TAU);
    SpringCoefficients::new(frequency as f32, 0.0)
}

/// How far a constraint falls short of its aim: MuJoCo's `R`, over the inverse mass that it is measured by.
pub(super) fn compliance(impedance: f64) -> f64 {
    (1.0 - impedance) / impedance
}

/// The velocity to aim for, `velocity + dt · a_ref`, at a `distance` that is negative when touching.
pub(super) fn aim(softness: Softness, distance: f64, velocity: f64, timestep: f64) -> f64 {
    let gains = softness.gains(timestep);
    let push = -gains.stiffness * softness.impedance(distance) * distance;
    velocity + timestep * (push - gains.damping * velocity)
}
