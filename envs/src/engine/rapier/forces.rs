//! The forces that rapier3d does not compute: those of motors, of explicit damping and of a fluid.

use rapier3d::prelude::*;

use super::blueprint::Blueprint;
use super::convert::{rotation, vector};
use super::motion::{coordinate, motions};
use super::{Slot, multibody_of};
use crate::robot::{Drag, Integrator, JointKind};

impl Slot {
    /// Replaces the forces on the bodies by those at this state.
    pub(super) fn drive(&mut self, blueprint: &Blueprint, controls: &[f32]) {
        let robot = &blueprint.robot;
        for &handle in &self.bodies {
            self.world.bodies[handle].reset_torques(false);
            self.world.bodies[handle].reset_forces(false);
        }
        // For each link, its motors' force, and the damping of theirs that is implicit.
        let mut sums = vec![[0.0; 2]; robot.links.len()];
        for (motor, &control) in robot.motors.iter().zip(controls) {
            let multibody = multibody_of(&mut self.world.multibody_joints, self.multibody);
            let [position, qvel] = coordinate(blueprint, multibody, motor.link);
            let qpos = position + robot.links[motor.link].joint.reference;
            let force = motor.force(control, qpos, qvel);
            let [sum, damping] = &mut sums[motor.link];
            *sum += force;
            if robot.integrator == Integrator::ImplicitFast && !motor.is_saturated(control, qpos, qvel) {
                *damping += motor.damping() * self.scales.motor;
            }
            self.push(blueprint, motor.link, force * self.scales.motor);
        }
        for (link, [sum, damping]) in sums.into_iter().enumerate() {
            let joint = &robot.links[link].joint;
            let multibody = multibody_of(&mut self.world.multibody_joints, self.multibody);
            let [_, qvel] = coordinate(blueprint, multibody, link);
            let excess = sum - sum.clamp(joint.force_range[0], joint.force_range[1]);
            let damping = if excess == 0.0 { damping } else { 0.0 };
            multibody.damping_mut()[joint.velocity_index] =
                (blueprint.implicit_damping(joint) + damping) as f32;

            // rapier3d's damping brings its own force, which the servos' has already.
            let force = (damping - blueprint.explicit_damping(joint)) * qvel - excess * self.scales.motor;
            if force != 0.0 {
                self.push(blueprint, link, force);
            }
        }
        if robot.fluid.is_present() {
            self.drag(blueprint);
        }
    }

    /// Adds a force or torque of this `size` at a link's joint: on its body, and back on the parent.
    fn push(&mut self, blueprint: &Blueprint, link: usize, size: f64) {
        let joint = &blueprint.robot.links[link].joint;
        let piece = blueprint.piece_of[link];
        let child = self.bodies[piece];
        let parent = blueprint.pieces[piece].parent.map(|at| self.bodies[at]);
        let pose = *self.world.bodies[child].position();
        let sides =
            [(Some(child), 1.0), (parent, -1.0)].into_iter().filter_map(|(body, sign)| Some((body?, sign)));
        if joint.kind == JointKind::Hinge {
            let torque = pose.rotation * vector(*joint.axis) * size as f32;
            sides.for_each(|(body, sign)| self.world.bodies[body].add_torque(torque * sign, false));
        } else {
            // A piece slides before it turns, so the axis is fixed in the parent.
            let carrier = parent.map_or(Rotation::IDENTITY, |parent| *self.world.bodies[parent].rotation());
            let force = carrier * vector(*joint.axis) * size as f32;
            sides.for_each(|(body, sign)| {
                self.world.bodies[body].add_force_at_point(force * sign, pose.translation, false)
            });
        }
    }

    fn drag(&mut self, blueprint: &Blueprint) {
        let robot = &blueprint.robot;
        let motions = motions(blueprint, multibody_of(&mut self.world.multibody_joints, self.multibody));
        for body in &robot.bodies {
            let piece = blueprint.piece_of[body.link];
            let motion = motions[piece];
            let centre = motion.pose * vector(body.centre);
            let axes = motion.pose.rotation * rotation(body.axes);
            let resist = |Drag { viscous, quadratic }: Drag, velocity: Vector| {
                let local = axes.inverse() * velocity;
                axes * (-local * (vector(quadratic) * local.abs() + viscous as f32))
            };
            let [linear, angular] = robot.fluid.drags(body);
            let moved = &mut self.world.bodies[self.bodies[piece]];
            moved.add_force_at_point(
                resist(linear, motion.at(centre) - vector(robot.fluid.wind)),
                centre,
                false,
            );
            moved.add_torque(resist(angular, motion.angular), false);
        }
    }
}
