//! A robot as the SIMD engine sees it: links in the x–z plane, and the points where they touch.

use nalgebra::Vector3;

use crate::robot::{Gains, Motor, Root, Softness, Surface};

/// Without friction MuJoCo's pyramid would be infinitely stiff, which `f32` cannot follow.
const LEAST_PYRAMID_WEIGHT: f64 = 4e-3;

pub(super) struct Model {
    pub timestep: f64,
    pub gravity: f64,
    pub mass: f64,
    /// The height of the ground.
    pub ground: f64,
    /// The links in the order of `qpos`.
    pub links: Vec<Link>,
    pub limits: Vec<Limit>,
    pub points: Vec<GroundPoint>,
    pub pairs: Vec<Pair>,
    pub motors: Vec<Motor>,
    pub root: Root,
    /// A free slide along the world's x, whose coordinate can be kept apart in `f64`.
    pub travel: Option<usize>,
    pub warnings: Vec<String>,
}

pub(super) struct Link {
    pub parent: Option<usize>,
    /// `[x, z]` in the parent's frame.
    pub origin: [f64; 2],
    pub axis: Axis,
    /// The joint's `qpos` when the engine's coordinate is 0.
    pub reference: f64,
    pub spring_rest: f64,
    pub stiffness: f64,
    pub damping: f64,
    pub armature: f64,
    pub mass: f64,
    pub centre: [f64; 2],
    /// Rotational inertia about the centre.
    pub moment: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    /// A hinge about y, with this sign.
    Hinge(f64),
    Slide([f64; 2]),
}

pub(super) struct Limit {
    pub link: usize,
    pub range: [f64; 2],
    pub spring: Spring,
    /// The inverse of the joint's acceleration per unit of force, with the robot at rest.
    pub mass: f64,
}

/// The centre of a sphere or of a capsule's end, or a corner of a box, over the ground.
pub(super) struct GroundPoint {
    pub link: usize,
    pub position: [f64; 2],
    pub radius: f64,
    pub contact: ContactModel,
}

/// One side of a [`Pair`].
#[derive(Clone, Copy)]
pub(super) struct Capsule {
    /// Without a link, the capsule is fixed in the world.
    pub link: Option<usize>,
    /// The ends of its axis in the link's frame.
    pub ends: [Vector3<f64>; 2],
    pub radius: f64,
}

/// A contact's friction pyramid.
#[derive(Clone, Copy)]
pub(super) struct Pyramid<L> {
    pub friction: L,
    /// The mass of each of the four edges.
    pub mass: L,
}

/// Two capsules that can meet.
pub(super) struct Pair {
    pub capsules: [Capsule; 2],
    pub contact: ContactModel,
}

/// A [`Surface`] in the form that the solver uses.
pub(super) struct ContactModel {
    pub spring: Spring,
    pub margin: f64,
    friction: Option<f64>,
    /// The acceleration of the bodies per unit of force, with the robot at rest.
    invweight: f64,
}

/// A [`Softness`] in the form that the solver uses.
#[derive(Clone, Copy)]
pub(super) struct Spring {
    pub stiffness: f64,
    pub damping: f64,
    pub impedance: [f64; 2],
    pub inverse_width: f64,
}

impl Spring {
    pub fn new(softness: Softness, timestep: f64) -> Self {
        let Gains { stiffness, damping } = softness.gains(timestep);
        Self { stiffness, damping, impedance: softness.impedances(), inverse_width: 1.0 / softness.width() }
    }
}

impl ContactModel {
    pub fn new(Surface { friction, margin, softness }: Surface, invweight: f64, timestep: f64) -> Self {
        Self { spring: Spring::new(softness, timestep), margin, friction, invweight: invweight.max(1e-9) }
    }

    /// The contact's pyramid under a task's `friction_scale`. A contact without friction is one
    /// row, which four equal edges share.
    pub fn pyramid(&self, friction_scale: f64) -> Pyramid<f64> {
        let Some(friction) = self.friction.map(|friction| friction * friction_scale) else {
            return Pyramid { friction: 0.0, mass: 0.25 / self.invweight };
        };
        let weight = (2.0 * friction.powi(2) * (1.0 + friction.powi(2))).max(LEAST_PYRAMID_WEIGHT);
        Pyramid { friction, mass: 1.0 / (weight * self.invweight) }
    }
}

pub(super) fn in_plane(vector: Vector3<f64>) -> [f64; 2] {
    [vector.x, vector.z]
}
