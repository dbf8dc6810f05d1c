//! The motors' forces.

use super::constants::LaneConstants;
use super::geometry::Coordinate;
use super::lanes::Lanes;
use super::model::{Actuator, Model};
use super::tree::JointLoad;
use crate::robot::Integrator;

/// One action, for a register of robots.
pub(super) struct Actuation<L> {
    /// For each link, the force of the motors that hold it for the whole action.
    pub held: Vec<L>,
    /// The controls of the other motors.
    controls: Vec<L>,
    /// The factor of their forces.
    scale: L,
    /// For each drive, the armature that stands for the implicit share of its damping.
    implicit: Vec<L>,
}

/// A `force` within its `range`, and its `damping`, of which none is left at a bound.
#[inline(always)]
fn bounded<L: Lanes>(force: L, damping: L, [low, high]: [f64; 2]) -> [L; 2] {
    let zero = force.splat(0.0);
    let low = zero.splat(low);
    let high = zero.splat(high);
    [force.clamp(low, high), zero.if_below((force - low).min(high - force), damping, zero)]
}

impl<L: Lanes> Actuation<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        Self {
            held: vec![zero; model.links.len()],
            controls: vec![zero; model.controls],
            scale: zero,
            implicit: vec![zero; model.drives.len()],
        }
    }

    /// Gives `lane` its `controls`, and the factors of its forces.
    pub fn set(&mut self, model: &Model, lane: usize, controls: &[f32], constants: &LaneConstants<L>) {
        let scale = constants.motors[lane];
        model.motors.iter().for_each(|actuator| self.held[actuator.link].set(lane, 0.0));
        for Actuator { link, control, motor } in &model.motors {
            let sum = &mut self.held[*link];
            let scale = scale * constants.strengths[*control].get(lane);
            sum.set(lane, sum.get(lane) + motor.force(controls[*control], 0.0, 0.0) * scale);
        }
        for Actuator { control, .. } in model.drives.iter().flat_map(|drive| &drive.actuators) {
            self.controls[*control].set(lane, controls[*control].into());
        }
        self.scale.set(lane, scale);
    }

    /// Adds the drives' forces at the `coordinates` to the joints' `loads`.
    #[inline(always)]
    pub fn add_drives(
        &mut self,
        model: &Model,
        coordinates: &[Coordinate<L>],
        strengths: &[L],
        loads: &mut [JointLoad<L>],
    ) {
        let zero = self.scale.splat(0.0);
        for (drive, implicit) in model.drives.iter().zip(&mut self.implicit) {
            let Coordinate { position, velocity } = coordinates[drive.link];
            let position = position + zero.splat(model.links[drive.link].reference);
            let mut sum = zero;
            let mut damping = zero;
            for Actuator { control, motor, .. } in &drive.actuators {
                let [constant, per_position, per_velocity] = motor.bias;
                let force = zero.splat(motor.gain).mul_add(self.controls[*control], zero.splat(constant));
                let force = zero.splat(per_position * motor.gear).mul_add(position, force);
                let force = zero.splat(per_velocity * motor.gear).mul_add(velocity, force);
                let [force, own] = bounded(force, zero.splat(motor.damping()), motor.force_range);
                sum = zero.splat(motor.gear).mul_add(force * strengths[*control], sum);
                damping = damping + own * strengths[*control];
            }
            let [sum, damping] = bounded(sum, damping, drive.force_range);
            loads[drive.link].torque = sum.mul_add(self.scale, loads[drive.link].torque);
            *implicit = damping * self.scale * zero.splat(model.timestep);
        }
    }

    /// Adds the implicit share of the drives' damping to the joints' `loads`, if the integrator has one.
    #[inline(always)]
    pub fn add_implicit_damping(&self, model: &Model, loads: &mut [JointLoad<L>]) {
        if model.integrator == Integrator::ImplicitFast {
            for (drive, &implicit) in model.drives.iter().zip(&self.implicit) {
                loads[drive.link].armature = loads[drive.link].armature + implicit;
            }
        }
    }
}
