//! A robot as the solver sees it: a link for each degree of freedom, and what can touch.

use nalgebra::UnitQuaternion;

use super::algebra::Point;
use super::lanes::Constant;
use crate::robot::{Gains, Integrator, LEAST_PYRAMID_FRICTION, Motor, Robot, Softness, Surface};

/// MuJoCo's `mjMINMU`.
const LEAST_FRICTION: f64 = 1e-5;

pub(crate) struct Model {
    pub timestep: f64,
    pub integrator: Integrator,
    /// Whether its contacts need [Newton's method](super::newton) with a line search.
    pub has_cones: bool,
    pub is_elliptic: bool,
    /// The links in the order of `qvel`.
    pub links: Vec<Link>,
    pub free_joints: Vec<FreeJoint>,
    pub limits: Vec<Limit>,
    pub frictions: Vec<JointFriction>,
    /// In the order of their links.
    pub points: Vec<GroundPoint>,
    /// One for each of the robot's pairs.
    pub pairs: Vec<ContactModel>,
    /// For each point and then each pair, the geoms that its contacts touch. It is empty unless they are sensed.
    pub sensed: Vec<[usize; 2]>,
    /// The motors whose force holds for a whole action.
    pub motors: Vec<Actuator>,
    /// The other motors, by their joints.
    pub drives: Vec<Drive>,
    /// The number of controls in an action.
    pub controls: usize,
    /// The bodies that a fluid drags, if there is one.
    pub swimmers: Vec<Swimmer>,
    pub wind: Point,
    pub root_link: usize,
    pub root_origin: Point,
    /// How many of the first links slide freely along the world's x and y, so that their coordinates can
    /// be kept apart in `f64`.
    pub travelling: usize,
}

pub(crate) struct Link {
    pub parent: Option<usize>,
    /// From the last to the first.
    pub children: Vec<usize>,
    /// Where the solve keeps its articulated inertia. It takes over from its first child, to stay in the cache.
    pub store: usize,
    /// The position of the joint in the parent's frame.
    pub origin: Point,
    pub axis: Axis,
    pub has_mass: bool,
    /// Where the coordinate is in `qpos`. The turns of a free joint are not.
    pub position_index: Option<usize>,
    /// The joint's `qpos` when the engine's coordinate is 0.
    pub reference: f64,
    pub spring_rest: Constant,
    pub armature: Constant,
}

pub(crate) enum Axis {
    Hinge(Point),
    Slide(Point),
    /// One of the first five links of a free joint.
    PartOfFree,
    /// The last link of the free joint with this index.
    Free(usize),
}

pub(crate) struct FreeJoint {
    /// The first of its six links.
    pub link: usize,
    /// Where its quaternion starts in `qpos`.
    pub quaternion_index: usize,
    /// Its body's orientation at rest, which `qpos` has and the link's frame has not.
    pub rest: UnitQuaternion<f64>,
    /// Whether the integrator takes its gyroscopic forces implicitly.
    pub is_implicit: bool,
}

pub(crate) struct Limit {
    pub link: usize,
    pub range: [Constant; 2],
    pub spring: Spring,
    /// The inverse of the joint's acceleration per unit of force, with the robot at rest.
    pub mass: Constant,
}

/// A joint's `frictionloss`.
pub(crate) struct JointFriction {
    pub link: usize,
    pub force: Constant,
    pub damping: Constant,
    /// The row's `D`.
    pub mass: Constant,
}

/// A point of a geom that can touch the ground.
pub(crate) struct GroundPoint {
    pub link: usize,
    /// The robot's geom that it belongs to.
    pub geom: usize,
    pub position: Point,
    pub feature: Feature,
    /// The height below which the point touches.
    pub clearance: Constant,
    /// The height of `position` above which it cannot.
    pub reach: Constant,
    /// A depth that rounding alone can give a point which is written to lie just on the ground.
    pub graze: Constant,
    /// The height of the contact when it starts.
    pub level: Constant,
    pub contact: ContactModel,
}

/// What lies at the `position` of a [`GroundPoint`].
pub(crate) enum Feature {
    /// The centre of a sphere or, with the axis, that of a capsule's end.
    Ball { axis: Option<Point> },
    /// A corner of a box, which touches only while it is lower than the box's `centre`.
    Corner { centre: Point },
    /// The centre of a cylinder with the half `axes`. The point is on its lower or upper rim, as `end` is 1
    /// or −1, at an angle from the rim's lowest point.
    Rim { axes: [Point; 3], radius: Constant, end: Constant, cos: Constant, sin: Constant },
    /// The centre of an ellipsoid with the half `axes`.
    Ellipsoid { axes: [Point; 3] },
}

pub(crate) struct Actuator {
    pub link: usize,
    /// Its place in an action.
    pub control: usize,
    pub motor: Motor,
}

/// The motors of a joint whose force depends on its state, or is bounded.
pub(crate) struct Drive {
    pub link: usize,
    pub actuators: Vec<Actuator>,
    pub force_range: [f64; 2],
}

/// A body in a fluid.
pub(crate) struct Swimmer {
    pub link: usize,
    pub centre: Point,
    /// Its principal axes.
    pub axes: [Point; 3],
}

/// A contact's friction pyramid.
#[derive(Clone, Copy)]
pub(crate) struct Pyramid<L> {
    pub friction: L,
    /// The mass of each of the four edges.
    pub mass: L,
}

/// What a [`Pyramid`] leaves out of a contact.
#[derive(Clone, Copy)]
pub(crate) struct Grip<L> {
    /// Against sliding along each tangent, and against turning about the normal and about each tangent.
    pub frictions: [L; 5],
    /// The mass of the normal, and that over the mass of an elliptic cone's friction: MuJoCo's `μ²`.
    pub mass: L,
    pub softness: L,
}

/// A [`Surface`] in the form that the solver uses.
#[derive(Clone, Copy)]
pub(crate) struct ContactModel {
    pub spring: Spring,
    pub has_friction: bool,
    pub dimensions: usize,
    impratio: f64,
    /// The acceleration of the bodies per unit of force, with the robot at rest.
    invweight: f64,
}

/// A [`Softness`] in the form that the solver uses.
#[derive(Clone, Copy)]
pub(crate) struct Spring {
    pub stiffness: Constant,
    pub damping: Constant,
    /// The impedance at first touch, and how much it rises with depth.
    pub impedance: Constant,
    pub rise: Constant,
    pub inverse_width: Constant,
}

impl Model {
    /// That of a point, or from there on of a pair.
    #[inline(always)]
    pub fn contact(&self, surface: usize) -> &ContactModel {
        self.points
            .get(surface)
            .map_or_else(|| &self.pairs[surface - self.points.len()], |point| &point.contact)
    }

    /// Whether the first joint is free. The common origin then follows it.
    #[inline(always)]
    pub fn has_free_root(&self) -> bool {
        self.links[0].is_free()
    }
}

impl Link {
    #[inline(always)]
    pub fn is_free(&self) -> bool {
        matches!(self.axis, Axis::PartOfFree | Axis::Free(_))
    }
}

impl Spring {
    pub fn new(softness: Softness, timestep: f64) -> Self {
        let Gains { stiffness, damping } = softness.gains(timestep);
        let [touching, deep] = softness.impedances();
        Self {
            stiffness: stiffness.into(),
            damping: damping.into(),
            impedance: touching.into(),
            rise: (deep - touching).into(),
            inverse_width: (1.0 / softness.width()).into(),
        }
    }
}

impl ContactModel {
    pub fn new(surface: Surface, invweight: f64, robot: &Robot) -> Self {
        Self {
            spring: Spring::new(surface.softness, robot.timestep),
            dimensions: surface.dimensions,
            impratio: robot.impratio,
            has_friction: surface.friction.is_some(),
            invweight: invweight.max(1e-9),
        }
    }

    /// The contact's pyramid at a `friction`. A contact without friction is one row, which four equal
    /// edges share.
    pub fn pyramid(&self, friction: Option<f64>) -> Pyramid<f64> {
        let Some(friction) = friction else {
            return Pyramid { friction: 0.0, mass: 0.25 / self.invweight };
        };
        let squared = friction.max(LEAST_PYRAMID_FRICTION).powi(2);
        let weight = 2.0 * squared * (1.0 + squared);
        Pyramid { friction, mass: self.impratio / (weight * self.invweight) }
    }

    /// The grip of a `surface` whose sliding friction is multiplied by `scale`.
    pub fn grip(&self, surface: Surface, scale: f64) -> Grip<f64> {
        let along = surface.friction.unwrap_or(0.0);
        let [spinning, rolling, other] = surface.turning;
        let frictions = [along * scale, surface.sideways.unwrap_or(along) * scale, spinning, rolling, other];
        let frictions = frictions.map(|friction| friction.max(LEAST_FRICTION));
        Grip { frictions, mass: 1.0 / self.invweight, softness: frictions[0].powi(2) / self.impratio }
    }
}
