//! The general engine: each slot is a rapier3d world that holds the robot as one multibody.

mod blueprint;
mod contacts;
mod convert;
mod decoy;
mod forces;
mod limits;
mod mass;
mod motion;
mod solver;
mod steering;
mod tuning;
mod warnings;

use std::sync::Arc;

use rapier3d::prelude::*;

use self::blueprint::{Assembly, Blueprint};
use self::contacts::{ContactHooks, contact_softness};
use self::convert::{rotation, vector};
use self::limits::Stop;
use self::motion::{Motion, motions};
pub(super) use self::warnings::warnings;

pub(crate) use self::tuning::{Oscillator, RapierTuning};
use super::{Engine, State};
use crate::robot::{JointKind, Robot, Scales};

/// How often a time step is taken at most, to find the limits that push.
const MAX_ATTEMPTS: usize = 3;

pub(super) struct Rapier {
    blueprint: Arc<Blueprint>,
    /// Each slot's world, which is absent before it is placed and once it is retired.
    slots: Vec<Option<Slot>>,
}

struct Slot {
    /// The engine's own, unless the task varies the robot.
    blueprint: Arc<Blueprint>,
    world: PhysicsWorld,
    /// The body of each piece.
    bodies: Vec<RigidBodyHandle>,
    multibody: MultibodyJointHandle,
    /// The part of the first joint's x and y that is kept out of the `f32` world.
    travelled: [f64; 2],
    scales: Scales,
    /// MuJoCo's `dof_invweight0`, if the constraints are steered.
    invweights: Option<DVector>,
}

impl Rapier {
    pub fn new(robot: &Robot, tuning: RapierTuning, slots: usize) -> Self {
        Self { blueprint: Blueprint::new(robot, tuning).into(), slots: (0..slots).map(|_| None).collect() }
    }
}

fn multibody_of(joints: &mut MultibodyJointSet, handle: MultibodyJointHandle) -> &mut Multibody {
    joints.get_mut(handle).expect("the robot stays in its world").0
}

impl Slot {
    fn new(blueprint: Arc<Blueprint>, qpos: &[f64], qvel: &[f64], scales: Scales) -> Self {
        let robot = &blueprint.robot;
        let Assembly { mut world, bodies, multibody: handle } = blueprint.build(&scales);
        let mut displacements = Vec::new();
        let mut velocities = qvel.to_vec();
        for link in &robot.links {
            let joint = &link.joint;
            let at = link.joint.position_index;
            let JointKind::Free(rest) = joint.kind else {
                displacements.push(qpos[at] - joint.reference);
                continue;
            };
            let orientation = joint.orientation(qpos);
            displacements.extend((0..3).map(|axis| qpos[at + axis] - link.origin[axis]));
            displacements.extend((orientation * rest.inverse()).scaled_axis().iter());
            // MuJoCo has the spin in the body's frame, and rapier in the parent's.
            let spin = &mut velocities[joint.velocity_index + 3..][..3];
            let turned = orientation * nalgebra::Vector3::from_row_slice(spin);
            spin.copy_from_slice(turned.as_slice());
        }
        let mut travelled = [0.0; 2];
        for axis in 0..robot.travelling_axes() {
            travelled[axis] = std::mem::take(&mut displacements[axis]);
        }

        let multibody = multibody_of(&mut world.multibody_joints, handle);
        let mut invweights = None;
        if blueprint.tuning == RapierTuning::Steered {
            multibody.update_rigid_bodies(&mut world.bodies, true);
            // This also factors the mass matrix.
            invweights = Some(multibody.dof_inverse_inertia(&world.bodies));
            let softness = contact_softness(&blueprint, multibody, scales.friction);
            world.integration_parameters.contact_softness = softness;
            world.integration_parameters.static_contact_softness = softness;
        }
        for (index, velocity) in velocities.into_iter().enumerate() {
            multibody.generalized_velocity_mut()[index] = velocity as f32;
        }
        // The decoy, if there is one, comes last.
        displacements.resize(multibody.ndofs(), 0.0);
        multibody.apply_displacements(&displacements.iter().map(|&part| part as f32).collect::<Vec<_>>());
        multibody.forward_kinematics(&world.bodies, false);
        multibody.update_rigid_bodies(&mut world.bodies, true);
        Self { blueprint, world, bodies, multibody: handle, travelled, scales, invweights }
    }

    /// Takes one time step.
    fn advance(&mut self, blueprint: &Blueprint) {
        let Some(invweights) = &self.invweights else { return self.world.step() };
        let multibody = multibody_of(&mut self.world.multibody_joints, self.multibody);
        decoy::launch(multibody);
        let motions = &motions(blueprint, multibody);
        let hooks = ContactHooks { blueprint, motions, friction_scale: self.scales.friction };
        let mut stops = limits::stops(blueprint, multibody, invweights.as_slice());
        let start = stops.iter().any(Stop::is_motor).then(|| multibody.clone());
        for attempt in 1..=MAX_ATTEMPTS {
            limits::constrain(
                blueprint,
                multibody_of(&mut self.world.multibody_joints, self.multibody),
                &stops,
            );
            self.world.step_with_events(&hooks, &());
            let multibody = multibody_of(&mut self.world.multibody_joints, self.multibody);
            let switches =
                stops.iter_mut().fold(false, |any, stop| stop.switches(blueprint, multibody) | any);
            let Some(start) = start.as_ref().filter(|_| switches && attempt < MAX_ATTEMPTS) else { break };
            multibody.clone_from(start);
            multibody.update_rigid_bodies(&mut self.world.bodies, true);
        }
    }
}

impl Engine for Rapier {
    /// Builds a new world, because a used one carries solver state into the next episode.
    fn place(&mut self, slot: usize, qpos: &[f64], qvel: &[f64], scales: Scales) {
        let varied = scales.variant.as_ref().map(|robot| Blueprint::new(robot, self.blueprint.tuning).into());
        self.slots[slot] =
            Some(Slot::new(varied.unwrap_or_else(|| self.blueprint.clone()), qpos, qvel, scales));
    }

    fn step(&mut self, controls: &[f32], substeps: usize) {
        for (slot, controls) in
            self.slots.iter_mut().zip(controls.chunks_exact(self.blueprint.robot.motors.len()))
        {
            let Some(slot) = slot else { continue };
            let blueprint = &slot.blueprint.clone();
            for substep in 0..substeps {
                if substep == 0 || blueprint.forces_change {
                    slot.drive(blueprint, controls);
                }
                slot.advance(blueprint);
            }
        }
    }

    fn retire(&mut self, slot: usize) {
        self.slots[slot] = None;
    }

    fn read(&self, slot: usize, state: &mut State) {
        let Slot { blueprint, world, multibody, travelled, .. } =
            self.slots[slot].as_ref().expect("the slot was placed");
        let Blueprint { robot, pieces, axes, piece_of, .. } = &**blueprint;
        let wide = f64::from;
        let (multibody, _) = world.multibody_joints.get(*multibody).expect("the robot stays in its world");
        let velocities = multibody.generalized_velocity();
        let motions = motions(blueprint, multibody);
        let mut moment = Vector::ZERO;
        let mut momentum = Vector::ZERO;
        for ((moved, piece), motion) in multibody.links().skip(1).zip(pieces).zip(&motions) {
            let Motion { pose, linear, angular } = *motion;
            for (link, &axis) in robot.links[piece.links.clone()].iter().zip(&axes[piece.links.clone()]) {
                let joint = &link.joint;
                let at = link.joint.position_index;
                let first = link.joint.velocity_index;
                if let JointKind::Free(rest) = joint.kind {
                    let turn = (pose.rotation * rotation(rest)).normalize();
                    let rates = [linear.to_array(), (turn.inverse() * angular).to_array()];
                    state.qpos[at..][..3].copy_from_slice(&pose.translation.to_array().map(wide));
                    state.qpos[at + 3..][..4].copy_from_slice(&[turn.w, turn.x, turn.y, turn.z].map(wide));
                    state.qvel[first..][..6].copy_from_slice(rates.map(|rate| rate.map(wide)).as_flattened());
                    continue;
                }
                state.qpos[at] = wide(moved.joint.coords()[axis]) + joint.reference;
                state.qvel[first] = wide(velocities[first]);
            }
            let inertia = &robot.links[piece.links.end - 1].inertia;
            let arm = pose.rotation * vector(inertia.centre);
            let mass = inertia.mass as f32;
            moment += (pose.translation + arm) * mass;
            momentum += (linear + angular.cross(arm)) * mass;
        }
        let in_world =
            |point: Vector| [wide(point.x) + travelled[0], wide(point.y) + travelled[1], wide(point.z)];
        state.qpos.iter_mut().zip(travelled).for_each(|(coordinate, travelled)| *coordinate += travelled);
        state.root = in_world(motions[piece_of[robot.root.link]].pose * vector(robot.root.origin));
        state.centre = in_world(moment / robot.mass() as f32);
        state.centre_velocity = momentum.to_array().map(|part| wide(part) / robot.mass());
    }
}
