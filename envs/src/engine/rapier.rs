//! The general engine: each slot is a rapier3d world that holds the robot as one multibody.

use rapier3d::prelude::*;

use super::{Engine, State};
use crate::Error;
use crate::robot::{Body, JointKind, Robot};

/// Frequency in hertz and damping ratio, fitted to the cheetah's `solref` and `solimp`.
const CONTACT_SOFTNESS: (f32, f32) = (26.0, 1.0);
const LIMIT_SOFTNESS: (f32, f32) = (32.0, 1.5);
/// Index of the first angular axis among a rapier joint's six.
const ANGULAR: usize = 3;

pub(super) struct Rapier {
    robot: Robot,
    /// For each joint, which of the six axes of its body's rapier joint it is.
    axes: Vec<usize>,
    slots: Vec<Slot>,
}

struct Slot {
    world: PhysicsWorld,
    bodies: Vec<RigidBodyHandle>,
    multibody: MultibodyJointHandle,
    /// The part of the first coordinate that is kept out of the `f32` world.
    travelled: f64,
}

impl Rapier {
    pub fn new(robot: &Robot, slots: usize) -> Result<Self, Error> {
        let mut axes = Vec::new();
        for body in &robot.bodies {
            for joint in &robot.joints[body.joints.clone()] {
                let first = if joint.kind == JointKind::Hinge { ANGULAR } else { 0 };
                let previous = axes[body.joints.start..].last();
                let axis = joint.axis.iter().position(|&part| part == 1.0).map(|axis| first + axis);
                axes.push(axis.filter(|axis| previous.is_none_or(|p| p < axis && *p < ANGULAR)).ok_or_else(
                    || {
                        let rule =
                            "slides along +x, +y and +z in that order, then one hinge about such an axis";
                        Error::Input(format!(
                            "joint `{}`: on the rapier engine a body has {rule}",
                            joint.name
                        ))
                    },
                )?);
            }
        }
        let rest = State::at_rest(robot);
        let slots = (0..slots).map(|_| Slot::new(robot, &axes, &rest.qpos, &rest.qvel)).collect();
        Ok(Self { robot: robot.clone(), axes, slots })
    }
}

fn vector(v: nalgebra::Vector3<f64>) -> Vector {
    Vector::new(v.x as f32, v.y as f32, v.z as f32)
}

fn empty_world(robot: &Robot) -> PhysicsWorld {
    let mut world = PhysicsWorld::new();
    world.gravity = Vector::new(0.0, 0.0, -robot.gravity as f32);
    world.physics_pipeline.counters.disable();
    let parameters = &mut world.integration_parameters;
    parameters.dt = robot.timestep as f32;
    parameters.num_solver_iterations = 1;
    parameters.num_internal_pgs_iterations = 2;
    parameters.num_internal_stabilization_iterations = 0;
    parameters.normalized_prediction_distance = 0.0;
    parameters.max_ccd_substeps = 0;
    parameters.contact_recycling = false;
    parameters.static_contact_softness = SpringCoefficients::new(CONTACT_SOFTNESS.0, CONTACT_SOFTNESS.1);
    parameters.contact_softness = parameters.static_contact_softness;
    world
}

fn insert_body(world: &mut PhysicsWorld, body: &Body) -> RigidBodyHandle {
    let inertia = &body.inertia;
    let tensor = Matrix::from_cols_slice(inertia.tensor.cast::<f32>().as_slice());
    let mass = MassProperties::with_inertia_matrix(vector(inertia.centre), inertia.mass as f32, tensor);
    let handle =
        world.insert_body(RigidBodyBuilder::dynamic().additional_mass_properties(mass).can_sleep(false));
    for capsule in &body.capsules {
        let [a, b] = capsule.ends.map(vector);
        let collider = ColliderBuilder::capsule_from_endpoints(a, b, capsule.radius as f32)
            .density(0.0)
            .friction(capsule.friction as f32)
            .friction_combine_rule(CoefficientCombineRule::Max)
            .collision_groups(InteractionGroups::new(
                Group::GROUP_1,
                Group::GROUP_2,
                InteractionTestMode::And,
            ));
        world.insert_collider(collider, Some(handle));
    }
    world.bodies[handle].recompute_mass_properties_from_colliders(&world.colliders);
    handle
}

fn joint_of(robot: &Robot, axes: &[usize], body: &Body) -> GenericJoint {
    let free = axes[body.joints.clone()].iter().fold(0, |bits, axis| bits | 1 << axis);
    let mut joint = GenericJointBuilder::new(JointAxesMask::from_bits_truncate(!free))
        .local_anchor1(vector(body.origin))
        .softness(SpringCoefficients::new(LIMIT_SOFTNESS.0, LIMIT_SOFTNESS.1));
    for index in body.joints.clone() {
        if let Some(range) = robot.joints[index].range {
            use JointAxis::*;
            joint =
                joint.limits([LinX, LinY, LinZ, AngX, AngY, AngZ][axes[index]], range.map(|end| end as f32));
        }
    }
    joint.build()
}

impl Slot {
    fn new(robot: &Robot, axes: &[usize], qpos: &[f64], qvel: &[f64]) -> Self {
        let mut world = empty_world(robot);
        let ground = ColliderBuilder::new(SharedShape::halfspace(Vector::Z)).friction(0.0);
        world.insert_collider(ground, None);

        let base = world.insert_body(RigidBodyBuilder::fixed());
        let (mut bodies, mut handle) = (Vec::new(), None);
        for body in &robot.bodies {
            let (parent, child) =
                (body.parent.map_or(base, |parent| bodies[parent]), insert_body(&mut world, body));
            handle = world.insert_multibody_joint(parent, child, joint_of(robot, axes, body));
            bodies.push(child);
        }
        let handle = handle.expect("a robot is a tree with at least one body");

        let (multibody, _) = world.multibody_joints.get_mut(handle).expect("it was just inserted");
        multibody.set_self_contacts_enabled(false);
        // Only this call drops the six degrees of freedom that the fixed base starts with.
        multibody.forward_kinematics(&world.bodies, true);
        for (link, body) in multibody.links_mut().skip(1).zip(&robot.bodies) {
            for index in body.joints.clone() {
                link.joint.set_spring(axes[index], robot.joints[index].stiffness as f32, 0.0);
            }
        }
        for (index, joint) in robot.joints.iter().enumerate() {
            // rapier's spring is implicit, which already damps by stiffness · dt.
            multibody.damping_mut()[index] =
                (joint.damping - joint.stiffness * robot.timestep).max(0.0) as f32;
            multibody.armature_mut()[index] = joint.armature as f32;
            multibody.generalized_velocity_mut()[index] = qvel[index] as f32;
        }
        let first = &robot.joints[0];
        let travelled =
            if axes[0] == 0 && first.stiffness == 0.0 && first.range.is_none() { qpos[0] } else { 0.0 };
        let mut displacements: Vec<_> = qpos.iter().map(|&q| q as f32).collect();
        displacements[0] = (qpos[0] - travelled) as f32;
        multibody.apply_displacements(&displacements);
        multibody.forward_kinematics(&world.bodies, false);
        multibody.update_rigid_bodies(&mut world.bodies, true);
        Self { world, bodies, multibody: handle, travelled }
    }

    /// Replaces the motors' torques: each acts on its joint's body, and back on the parent.
    fn drive(&mut self, robot: &Robot, controls: &[f32]) {
        for &handle in &self.bodies {
            self.world.bodies[handle].reset_torques(false);
        }
        for (motor, control) in robot.motors.iter().zip(controls) {
            let index = robot.bodies.partition_point(|body| body.joints.end <= motor.joint);
            let child = &mut self.world.bodies[self.bodies[index]];
            let torque =
                *child.rotation() * vector(*robot.joints[motor.joint].axis) * (motor.gear as f32 * control);
            child.add_torque(torque, false);
            if let Some(parent) = robot.bodies[index].parent {
                self.world.bodies[self.bodies[parent]].add_torque(-torque, false);
            }
        }
    }
}

impl Engine for Rapier {
    /// Builds a new world, because a used one carries solver state into the next episode.
    fn place(&mut self, slot: usize, qpos: &[f64], qvel: &[f64]) {
        self.slots[slot] = Slot::new(&self.robot, &self.axes, qpos, qvel);
    }

    fn step(&mut self, controls: &[f32], substeps: usize) {
        for (slot, controls) in self.slots.iter_mut().zip(controls.chunks_exact(self.robot.motors.len())) {
            slot.drive(&self.robot, controls);
            for _ in 0..substeps {
                slot.world.step();
            }
        }
    }

    fn read(&self, slot: usize, state: &mut State) {
        let Slot { world, bodies, multibody, travelled } = &self.slots[slot];
        let (multibody, _) = world.multibody_joints.get(*multibody).expect("the robot stays in its world");
        let velocities = multibody.generalized_velocity();
        // Each body's origin, with its linear and angular velocity. rapier's own body velocities
        // lag the joints' by a step.
        let mut motions: Vec<[Vector; 3]> = Vec::with_capacity(bodies.len());
        let (mut moment, mut momentum) = (Vector::ZERO, Vector::ZERO);
        for (link, body) in multibody.links().skip(1).zip(&self.robot.bodies) {
            let pose = link.local_to_world();
            let [origin, linear, mut angular] =
                body.parent.map_or([Vector::ZERO; 3], |parent| motions[parent]);
            let mut linear = linear + angular.cross(pose.translation - origin);
            let parent_rotation = pose.rotation * link.local_to_parent().rotation.inverse();
            for index in body.joints.clone() {
                state.qpos[index] = link.joint.coords()[self.axes[index]].into();
                state.qvel[index] = velocities[index].into();
                let rate = parent_rotation * vector(*self.robot.joints[index].axis) * velocities[index];
                *(if self.axes[index] < ANGULAR { &mut linear } else { &mut angular }) += rate;
            }
            let (arm, mass) = (pose.rotation * vector(body.inertia.centre), body.inertia.mass as f32);
            moment += (pose.translation + arm) * mass;
            momentum += (linear + angular.cross(arm)) * mass;
            motions.push([pose.translation, linear, angular]);
        }
        let in_world = |point: Vector| [f64::from(point.x) + travelled, point.y.into(), point.z.into()];
        state.qpos[0] += travelled;
        state.root = in_world(motions[0][0]);
        state.centre = in_world(moment / self.robot.mass() as f32);
        state.centre_velocity = f64::from(momentum.x) / self.robot.mass();
    }
}
