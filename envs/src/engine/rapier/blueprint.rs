//! A robot as rapier3d's bodies, joints and colliders.

use std::collections::HashMap;
use std::ops::Range;

use rapier3d::prelude::*;

use super::convert::{shape, vector};
use super::decoy;
use super::mass::{Masses, in_own_unit, insert_body};
use super::solver::empty_world;
use super::tuning::RapierTuning;
use crate::robot::{Integrator, Joint, JointKind, Link, Motor, Robot, Scales, Surface};

/// Index of the first angular axis among a rapier joint's six.
pub(super) const ANGULAR: usize = 3;

pub(super) struct Blueprint {
    /// The robot in the unit of mass that the world uses.
    pub robot: Robot,
    pub tuning: RapierTuning,
    pub pieces: Vec<Piece>,
    /// For each link, its piece, and which of the six axes of that piece's joint it is.
    pub piece_of: Vec<usize>,
    pub axes: Vec<usize>,
    /// Whether the forces that rapier3d is given can change within an action.
    pub forces_change: bool,
    /// The contact of each pair, by the indices of its geoms, the lower first.
    pub pairs: HashMap<[usize; 2], Surface>,
    /// The widest margin of any contact.
    margin: f64,
}

/// Links that share one rapier body and joint, which is faster than a chain. Such a joint slides
/// along x, y and z in that order, and then turns about one of them.
pub(super) struct Piece {
    pub links: Range<usize>,
    pub parent: Option<usize>,
    /// Turns x onto an axis that is none of the three.
    frame: Rotation,
}

/// A rapier3d world that holds one robot.
pub(super) struct Assembly {
    pub world: PhysicsWorld,
    /// The body of each piece.
    pub bodies: Vec<RigidBodyHandle>,
    /// A joint by which the world finds the robot's multibody.
    pub multibody: MultibodyJointHandle,
}

impl Blueprint {
    pub fn new(robot: &Robot, tuning: RapierTuning) -> Self {
        let mut pieces = Vec::<Piece>::new();
        let mut piece_of = Vec::new();
        let mut axes = Vec::new();
        for (index, Link { parent, origin, joint, .. }) in robot.links.iter().enumerate() {
            let along = joint.axis.iter().position(|&part| part == 1.0);
            let axis = along.unwrap_or(0) + if joint.kind == JointKind::Hinge { ANGULAR } else { 0 };
            let follows_a_slide = index > 0
                && robot.links[index - 1].inertia.mass == 0.0
                && axes[index - 1] < axis.min(ANGULAR);
            match pieces.last_mut() {
                Some(last)
                    if follows_a_slide
                        && along.is_some()
                        && last.frame == Rotation::IDENTITY
                        && origin.norm() == 0.0 =>
                {
                    last.links.end += 1;
                }
                _ => pieces.push(Piece {
                    links: index..index + 1,
                    parent: parent.map(|parent| piece_of[parent]),
                    frame: match along.is_some() || joint.is_free() {
                        true => Rotation::IDENTITY,
                        false => Rotation::from_rotation_arc(Vector::X, vector(*joint.axis)),
                    },
                }),
            }
            piece_of.push(pieces.len() - 1);
            axes.push(axis);
        }
        let forces_change = robot.fluid.is_present()
            || robot.integrator == Integrator::ExplicitDamping
            || robot.motors.iter().any(Motor::is_servo)
            || !robot.links.iter().all(|link| link.joint.is_planar())
            || robot.motors.iter().any(|motor| robot.links[motor.link].joint.kind != JointKind::Hinge);
        Self {
            robot: in_own_unit(robot),
            tuning,
            pieces,
            piece_of,
            axes,
            forces_change,
            pairs: robot.pairs.iter().map(|pair| (pair.geoms, pair.surface)).collect(),
            margin: robot.surfaces().map(|surface| surface.margin).fold(0.0, f64::max),
        }
    }

    /// Makes a world with the robot at rest.
    pub fn build(&self, scales: &Scales) -> Assembly {
        let robot = &self.robot;
        let mut world = empty_world(&self.robot, self.tuning);
        if let Some(height) = robot.ground {
            let ground =
                ColliderBuilder::new(SharedShape::halfspace(Vector::Z)).friction(0.0).user_data(u128::MAX);
            world.insert_collider(ground.translation(Vector::Z * height as f32), None);
        }
        self.insert_colliders(&mut world, None, None, scales);

        let base = world.insert_body(RigidBodyBuilder::fixed());
        let mut bodies = Vec::new();
        let mut handle = None;
        let mut counterweights = Vec::new();
        for piece in &self.pieces {
            let masses = Masses::new(robot.links[piece.links.end - 1].inertia.scaled(scales.mass));
            let body = insert_body(&mut world, masses.body);
            counterweights.extend(masses.counterweight.map(|mass| (body, mass)));
            self.insert_colliders(&mut world, Some(piece.links.end - 1), Some(body), scales);

            let parent = piece.parent.map_or(base, |parent| bodies[parent]);
            handle = world.insert_multibody_joint(parent, body, self.joint(piece));
            bodies.push(body);
        }
        for (parent, mass) in counterweights {
            let body = insert_body(&mut world, mass);
            world.insert_multibody_joint(parent, body, FixedJointBuilder::new());
        }
        if self.tuning == RapierTuning::Steered {
            decoy::insert(&mut world, base);
        }
        let handle = handle.expect("a robot is a tree with at least one link");

        let (multibody, _) = world.multibody_joints.get_mut(handle).expect("it was just inserted");
        multibody.set_self_contacts_enabled(!self.pairs.is_empty());
        // Only this call drops the six degrees of freedom that the fixed base starts with.
        multibody.forward_kinematics(&world.bodies, true);
        for (moved, piece) in multibody.links_mut().skip(1).zip(&self.pieces) {
            for index in piece.links.clone() {
                let joint = &robot.links[index].joint;
                moved.joint.set_spring(self.axes[index], joint.stiffness as f32, joint.spring_rest as f32);
            }
        }
        for joint in robot.links.iter().map(|link| &link.joint) {
            for index in (joint.velocity_index..).take(joint.nv()) {
                multibody.damping_mut()[index] = self.implicit_damping(joint) as f32;
                multibody.frictions_mut()[index] = joint.friction_loss as f32;
                multibody.armature_mut()[index] = (joint.armature * scales.mass) as f32;
            }
        }
        Assembly { world, bodies, multibody: handle }
    }

    /// The part of a joint's damping that is applied as a force.
    pub fn explicit_damping(&self, joint: &Joint) -> f64 {
        if self.robot.integrator == Integrator::ExplicitDamping && !joint.is_free() {
            joint.damping
        } else {
            0.0
        }
    }

    /// The damping that rapier3d is given. Its spring is implicit, which damps by stiffness · dt. Less than
    /// no damping undoes that.
    pub fn implicit_damping(&self, joint: &Joint) -> f64 {
        joint.damping - self.explicit_damping(joint) - joint.stiffness * self.robot.timestep
    }

    /// Attaches the geoms of `link` to `body`. With neither, it adds those that are fixed in the world.
    fn insert_colliders(
        &self,
        world: &mut PhysicsWorld,
        link: Option<usize>,
        body: Option<RigidBodyHandle>,
        scales: &Scales,
    ) {
        for (index, geom) in self.robot.geoms.iter().enumerate().filter(|(_, geom)| geom.link == link) {
            let collider = ColliderBuilder::new(shape(geom.shape)).density(0.0).user_data(index as u128);
            let collider = match self.tuning {
                RapierTuning::Fitted { .. } => {
                    let friction = geom.on_ground.and_then(|surface| surface.friction).unwrap_or(0.0);
                    collider
                        .friction((friction * scales.friction) as f32)
                        .friction_combine_rule(CoefficientCombineRule::Max)
                }
                RapierTuning::Steered => collider
                    .contact_skin(self.margin as f32)
                    .active_hooks(ActiveHooks::MODIFY_SOLVER_CONTACTS),
            };
            let collider = if self.pairs.is_empty() {
                // The ground alone is in group 2. Groups cost less than hooks.
                let partners = if geom.on_ground.is_some() { Group::GROUP_2 } else { Group::NONE };
                collider.collision_groups(InteractionGroups::new(
                    Group::GROUP_1,
                    partners,
                    InteractionTestMode::And,
                ))
            } else {
                collider.active_hooks(ActiveHooks::FILTER_CONTACT_PAIRS | ActiveHooks::MODIFY_SOLVER_CONTACTS)
            };
            world.insert_collider(collider, body);
        }
    }

    fn joint(&self, piece: &Piece) -> GenericJoint {
        let links = &self.robot.links[piece.links.clone()];
        let axes = &self.axes[piece.links.clone()];
        let free =
            if links[0].joint.is_free() { !0 } else { axes.iter().fold(0, |bits, axis| bits | 1 << axis) };
        let mut joint = GenericJointBuilder::new(JointAxesMask::from_bits_truncate(!free))
            .local_frame1(Pose::from_parts(vector(links[0].origin), piece.frame))
            .local_frame2(Pose::from_rotation(piece.frame));
        for (link, &axis) in links.iter().zip(axes) {
            if let (Some(range), RapierTuning::Fitted { limit, .. }) = (link.joint.range, self.tuning) {
                use JointAxis::*;
                joint = (joint
                    .limits([LinX, LinY, LinZ, AngX, AngY, AngZ][axis], range.map(|end| end as f32)))
                .softness(limit.into());
            }
        }
        joint.build()
    }
}
