//! An engine-neutral robot: a tree of links with one joint each, in MuJoCo's conventions.
//!
//! With the robot at rest, each link's frame has the world's axes and its origin at its joint. So
//! the engines never meet a body's orientation, a joint's offset or a body without a joint.

mod energy;
mod fluid;
mod hull;
mod inertia;
mod mjcf;
mod mobility;
mod motor;
mod pose;
mod shape;
mod side_view;
mod surface;
mod terrain;
mod variation;

use std::sync::Arc;

use nalgebra::{UnitQuaternion, UnitVector3, Vector3};

pub(crate) use self::fluid::{Drag, Fluid};
pub(crate) use self::hull::Hull;
pub(crate) use self::inertia::{Body, Inertia};
pub(crate) use self::mjcf::{Keyframe, RobotFile};
pub(crate) use self::mobility::Mobility;
pub(crate) use self::motor::Motor;
pub(crate) use self::pose::{Twist, quaternion};
pub(crate) use self::shape::Shape;
pub(crate) use self::side_view::SideView;
pub(crate) use self::surface::{Friction, Gains, LEAST_PYRAMID_FRICTION, Softness, Surface};
pub(crate) use self::terrain::Terrain;
pub(crate) use self::variation::{Quantity, Scales};

/// The range of what has no bounds.
pub(crate) const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

#[derive(Debug, Clone, Default)]
pub(crate) struct Robot {
    /// Seconds per substep.
    pub timestep: f64,
    pub integrator: Integrator,
    /// m/s².
    pub gravity: Vector3<f64>,
    pub fluid: Fluid,
    /// The links in the order of `qpos`, so parents come before their children.
    pub links: Vec<Link>,
    /// The file's bodies that move and have mass. A link's inertia is the sum of theirs.
    pub bodies: Vec<Body>,
    pub geoms: Vec<Geom>,
    /// The friction of each of the file's geoms, the ground included.
    pub frictions: Vec<Friction>,
    /// The height of the ground, if there is any.
    pub ground: Option<f64>,
    /// What rises from that height, unless the ground is a plane.
    pub terrain: Option<Arc<Terrain>>,
    /// Whether friction cones are round, and not pyramids.
    pub is_elliptic: bool,
    /// How many times stiffer friction is than a contact's push.
    pub impratio: f64,
    /// Whether an engine is to tell which geoms touch.
    pub senses_contacts: bool,
    pub sites: Vec<Site>,
    /// The geoms that can touch each other.
    pub pairs: Vec<GeomPair>,
    /// MuJoCo's flag: whether a cylinder can touch another geom at several points.
    pub multiccd: bool,
    pub motors: Vec<Motor>,
    pub root: Root,
    /// What the file asks for and every engine only approximates.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Integrator {
    /// Semi-implicit Euler, with the joints' damping implicit.
    #[default]
    Euler,
    /// The same with the `eulerdamp` flag off, so that all damping is explicit.
    ExplicitDamping,
    /// The same with the servos' damping implicit too.
    ImplicitFast,
    RungeKutta,
}

impl Integrator {
    pub fn has_implicit_damping(self) -> bool {
        matches!(self, Self::Euler | Self::ImplicitFast)
    }
}

/// The first body that moves.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Root {
    /// The last of the body's links.
    pub link: usize,
    /// The body's origin in that link.
    pub origin: Vector3<f64>,
    /// The body's axes in that link.
    pub orientation: UnitQuaternion<f64>,
}

/// A named point of a link, or of the world.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    pub name: String,
    pub link: Option<usize>,
    pub position: Vector3<f64>,
}

/// Two geoms that can touch each other.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GeomPair {
    /// Their indices, the lower first.
    pub geoms: [usize; 2],
    pub surface: Surface,
}

/// A body with several joints is a chain of links, of which the last has the mass.
#[derive(Debug, Clone)]
pub(crate) struct Link {
    pub parent: Option<usize>,
    /// The position of the joint in the parent's frame.
    pub origin: Vector3<f64>,
    pub joint: Joint,
    pub inertia: Inertia,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum JointKind {
    Hinge,
    Slide,
    /// A free joint, with its body's orientation at rest, which `qpos` has and the link's frame has not.
    Free(UnitQuaternion<f64>),
}

#[derive(Debug, Clone)]
pub(crate) struct Joint {
    pub name: String,
    pub kind: JointKind,
    pub axis: UnitVector3<f64>,
    /// Where its numbers start in `qpos` and in `qvel`.
    pub position_index: usize,
    pub velocity_index: usize,
    /// The joint's `qpos` at rest. The range and the spring count from here.
    pub reference: f64,
    /// Where the limits start to push, which is `margin` inside the file's range. So the ends can cross.
    pub range: Option<[f64; 2]>,
    pub margin: f64,
    pub spring_rest: f64,
    pub stiffness: f64,
    pub damping: f64,
    pub armature: f64,
    pub limit_softness: Softness,
    /// The largest force of dry friction.
    pub friction_loss: f64,
    pub friction_softness: Softness,
    /// The bounds on the sum of its motors' forces.
    pub force_range: [f64; 2],
    /// The mass of its body, if MuJoCo takes that as a simple body on sliders. It then weighs the body's contacts and
    /// limits by that mass alone, whatever its armature and however few its sliders.
    pub simple_mass: Option<f64>,
}

#[derive(Debug, Clone)]
pub(crate) struct Geom {
    /// What messages call the geom.
    pub name: String,
    /// The link that carries the geom. Without one, it is fixed in the world.
    pub link: Option<usize>,
    /// For a mesh, the box around it.
    pub shape: Shape,
    pub hull: Option<Arc<Hull>>,
    /// The centre of mass of its MJCF body, where MuJoCo measures how heavy a contact is.
    pub body_centre: Vector3<f64>,
    /// The geom's contact with the ground, if they can touch.
    pub on_ground: Option<Surface>,
}

impl Geom {
    /// Its name in the file, if it has one.
    pub fn own_name(&self) -> Option<&str> {
        self.name.strip_prefix('`')?.strip_suffix('`')
    }
}

impl Joint {
    /// What messages call the joint.
    pub fn label(&self) -> String {
        if self.name.is_empty() {
            format!("at qpos[{}]", self.position_index)
        } else {
            format!("`{}`", self.name)
        }
    }

    pub fn is_free(&self) -> bool {
        matches!(self.kind, JointKind::Free(_))
    }

    /// How many numbers the joint has in `qpos`.
    pub fn nq(&self) -> usize {
        if self.is_free() { 7 } else { 1 }
    }

    /// How many numbers the joint has in `qvel`.
    pub fn nv(&self) -> usize {
        if self.is_free() { 6 } else { 1 }
    }

    /// The index of its last number in `qvel`.
    pub fn last_dof(&self) -> usize {
        self.velocity_index + self.nv() - 1
    }

    /// The range as the file has it, in terms of `qpos`.
    pub fn stated_range(&self) -> Option<[f64; 2]> {
        self.range
            .map(|[low, high]| [low + self.reference - self.margin, high + self.reference + self.margin])
    }

    /// Whether the joint keeps its link in the x–z plane.
    pub fn is_planar(&self) -> bool {
        match self.kind {
            JointKind::Hinge => self.axis.xz().norm() < 1e-6,
            JointKind::Slide => self.axis.y.abs() < 1e-6,
            JointKind::Free(_) => false,
        }
    }
}

impl Robot {
    pub fn mass(&self) -> f64 {
        self.links.iter().map(|link| link.inertia.mass).sum()
    }

    /// The length of `qpos`.
    pub fn nq(&self) -> usize {
        self.links.iter().map(|link| link.joint.nq()).sum()
    }

    /// The length of `qvel`.
    pub fn nv(&self) -> usize {
        self.links.iter().map(|link| link.joint.nv()).sum()
    }

    /// The index in `qvel` of the last number of a `link`, or `None` for the world.
    pub fn last_dof(&self, link: Option<usize>) -> Option<usize> {
        link.map(|link| self.links[link].joint.last_dof())
    }

    /// What holds at every contact that can happen, those with the ground first.
    pub fn surfaces(&self) -> impl Iterator<Item = Surface> {
        let on_ground = self.geoms.iter().filter_map(|geom| geom.on_ground);
        on_ground.chain(self.pairs.iter().map(|pair| pair.surface))
    }

    /// Whether some contact is more than a square pyramid on a plane or between two geoms.
    pub fn has_cones(&self) -> bool {
        let is_cone = |surface: Surface| {
            surface.friction.is_some()
                && (self.is_elliptic || surface.dimensions > 3 || surface.sideways.is_some())
        };
        self.terrain.is_some() || self.surfaces().any(is_cone)
    }

    /// Along how many of the world's x and y its first coordinates move it all with no effect, so that an
    /// engine may keep the distance from the origin out of its `f32` numbers.
    pub fn travelling_axes(&self) -> usize {
        let is_alone = self.links[1..].iter().all(|link| link.parent.is_some())
            && self.pairs.iter().all(|pair| pair.geoms.iter().all(|&geom| self.geoms[geom].link.is_some()));
        let glides = |axis: &usize| {
            self.links.get(*axis).is_some_and(|Link { joint, .. }| {
                joint.kind == JointKind::Slide
                    && joint.axis == Vector3::ith_axis(*axis)
                    && joint.stiffness == 0.0
                    && joint.range.is_none()
                    && !self.motors.iter().any(|motor| motor.link == *axis && motor.is_servo())
            })
        };
        match &self.links[0] {
            _ if !is_alone || self.terrain.is_some() => 0,
            first if first.joint.is_free() => 2,
            first => (0..if first.inertia.mass == 0.0 { 2 } else { 1 }).take_while(glides).count(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheetah_has_mujocos_masses() {
        let expected = [0.0, 0.0, 6.2502, 1.5435, 1.5874, 1.0954, 1.4381, 1.2008, 0.8845];
        let robot = Robot::cheetah();
        assert_eq!(robot.links.len(), expected.len());
        for (link, mass) in robot.links.iter().zip(expected) {
            assert!((link.inertia.mass - mass).abs() < 1e-4, "{} is not {mass}", link.inertia.mass);
        }
    }
}
