//! An engine-neutral robot: a tree of links with one joint each, in MuJoCo's conventions.
//!
//! With the robot at rest, each link's frame has the world's axes and its origin at its joint. So
//! the engines never meet a body's orientation, a joint's offset or a body without a joint.

mod energy;
mod inertia;
mod mjcf;
mod pose;
mod side_view;
mod surface;

use nalgebra::{Isometry3, UnitQuaternion, UnitVector3, Vector3};

pub(crate) use self::inertia::Inertia;
pub(crate) use self::mjcf::{Keyframe, RobotFile};
pub(crate) use self::side_view::SideView;
pub(crate) use self::surface::{Gains, Softness, Surface};

#[derive(Debug, Clone, Default)]
pub(crate) struct Robot {
    /// Seconds per substep.
    pub timestep: f64,
    /// Downward acceleration, m/s².
    pub gravity: f64,
    /// The links in the order of `qpos`, so parents come before their children.
    pub links: Vec<Link>,
    pub geoms: Vec<Geom>,
    /// The height of the ground, if there is any.
    pub ground: Option<f64>,
    /// The geoms that can touch each other.
    pub pairs: Vec<GeomPair>,
    pub motors: Vec<Motor>,
    pub root: Root,
    /// What the file asks for and every engine only approximates.
    pub warnings: Vec<String>,
}

/// The first body that moves.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Root {
    /// The last of the body's links.
    pub link: usize,
    /// The body's origin in that link.
    pub origin: Vector3<f64>,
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
}

#[derive(Debug, Clone)]
pub(crate) struct Geom {
    /// What messages call the geom.
    pub name: String,
    /// The link that carries the geom. Without one, it is fixed in the world.
    pub link: Option<usize>,
    pub shape: Shape,
    /// The centre of mass of its MJCF body, where MuJoCo measures how heavy a contact is.
    pub body_centre: Vector3<f64>,
    /// The geom's contact with the ground, if they can touch.
    pub on_ground: Option<Surface>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shape {
    /// A sphere has both ends at its centre.
    Capsule {
        ends: [Vector3<f64>; 2],
        radius: f64,
    },
    Box {
        pose: Isometry3<f64>,
        half_sizes: Vector3<f64>,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Motor {
    pub link: usize,
    /// Force or torque per unit of control.
    pub gear: f64,
    pub control_range: [f64; 2],
    /// The bounds on the control, before the gear multiplies it.
    pub force_range: [f64; 2],
}

/// How a task changes the physics.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Scales {
    /// The factor of masses, inertias and armatures.
    pub mass: f64,
    pub friction: f64,
    pub motor: f64,
}

impl Scales {
    pub const NONE: Self = Self { mass: 1.0, friction: 1.0, motor: 1.0 };
}

impl Motor {
    /// The force or torque of a control that is within its range.
    #[inline(always)]
    pub fn force(&self, control: f32) -> f64 {
        self.gear * f64::from(control).max(self.force_range[0]).min(self.force_range[1])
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

    /// Whether the joint keeps its link in the x–z plane.
    pub fn is_planar(&self) -> bool {
        match self.kind {
            JointKind::Hinge => self.axis.xz().norm() < 1e-6,
            JointKind::Slide => self.axis.y.abs() < 1e-6,
            JointKind::Free(_) => false,
        }
    }
}

impl Shape {
    /// How far the surface is from the [`Self::extremes`].
    pub fn radius(&self) -> f64 {
        match *self {
            Self::Capsule { radius, .. } => radius,
            Self::Box { .. } => 0.0,
        }
    }

    /// The points that come nearest to the ground: the ends of an axis, or the corners of a box.
    pub fn extremes(&self) -> Vec<Vector3<f64>> {
        match *self {
            Self::Capsule { ends: [a, b], .. } if a == b => vec![a],
            Self::Capsule { ends, .. } => ends.into(),
            Self::Box { pose, half_sizes } => {
                let corner = |bits: usize| {
                    let signs = Vector3::from_fn(|axis, _| if bits >> axis & 1 == 1 { 1.0 } else { -1.0 });
                    pose.translation.vector + pose.rotation * half_sizes.component_mul(&signs)
                };
                (0..8).map(corner).collect()
            }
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

    /// What holds at every contact that can happen, those with the ground first.
    pub fn surfaces(&self) -> impl Iterator<Item = Surface> {
        let on_ground = self.geoms.iter().filter_map(|geom| geom.on_ground);
        on_ground.chain(self.pairs.iter().map(|pair| pair.surface))
    }

    /// Whether nothing changes if it is all moved along the ground, so that an engine may keep the
    /// distance from the origin out of its `f32` numbers.
    pub fn can_travel(&self) -> bool {
        let first = &self.links[0].joint;
        let is_along_x = first.kind == JointKind::Slide && *first.axis == Vector3::x();
        (is_along_x && first.stiffness == 0.0 && first.range.is_none() || first.is_free())
            && self.links[1..].iter().all(|link| link.parent.is_some())
            && self.pairs.iter().all(|pair| pair.geoms.iter().all(|&geom| self.geoms[geom].link.is_some()))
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
