//! An engine-neutral robot: a tree of bodies over flat ground, in MuJoCo's conventions.

mod element;
mod mjcf;

use std::f64::consts::PI;

use nalgebra::{Isometry3, Matrix3, Point3, Translation3, UnitQuaternion, UnitVector3, Vector3};

use crate::Segment;

#[derive(Debug, Clone)]
pub(crate) struct Robot {
    /// Seconds per substep.
    pub timestep: f64,
    /// Downward acceleration, m/s².
    pub gravity: f64,
    /// Parents come before their children.
    pub bodies: Vec<Body>,
    /// In the order of `qpos`.
    pub joints: Vec<Joint>,
    pub motors: Vec<Motor>,
}

#[derive(Debug, Clone)]
pub(crate) struct Body {
    pub parent: Option<usize>,
    /// In the parent's frame, with all joints at zero.
    pub origin: Vector3<f64>,
    /// Indices into `Robot::joints`, applied in order, all through the body's origin.
    pub joints: std::ops::Range<usize>,
    pub capsules: Vec<Capsule>,
    pub inertia: Inertia,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum JointKind {
    Hinge,
    Slide,
}

#[derive(Debug, Clone)]
pub(crate) struct Joint {
    pub name: String,
    pub kind: JointKind,
    pub axis: UnitVector3<f64>,
    pub range: Option<[f64; 2]>,
    /// Of a spring that pulls to zero.
    pub stiffness: f64,
    pub damping: f64,
    pub armature: f64,
    pub limit_softness: Softness,
}

#[derive(Debug, Clone)]
pub(crate) struct Capsule {
    /// Of the axis, in the body's frame.
    pub ends: [Vector3<f64>; 2],
    pub radius: f64,
    /// Against the ground, which is all that it touches.
    pub friction: f64,
    pub softness: Softness,
}

#[derive(Debug, Clone)]
pub(crate) struct Motor {
    pub joint: usize,
    /// Force or torque per unit of control.
    pub gear: f64,
}

/// MuJoCo's `solref` and `solimp`: how a contact or a limit gives way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Softness {
    pub time_constant: f64,
    pub damping_ratio: f64,
    /// At first touch, and from a depth of `width` on.
    pub impedance: [f64; 2],
    pub width: f64,
}

/// Mass, its centre, and the inertia tensor about that centre, in the body's frame.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inertia {
    pub mass: f64,
    pub centre: Vector3<f64>,
    pub tensor: Matrix3<f64>,
}

impl Capsule {
    /// The inertia at a density of 1: a cylinder and two half balls.
    fn inertia(&self) -> Inertia {
        let (span, r) = (self.ends[1] - self.ends[0], self.radius);
        let (axis, length) = (span.normalize(), span.norm());
        let (cylinder, ball) = (PI * r * r * length, 4.0 / 3.0 * PI * r.powi(3));
        let along = (cylinder / 2.0 + 0.4 * ball) * r * r;
        let across = cylinder * (3.0 * r * r + length * length) / 12.0
            + ball * (0.4 * r * r + 0.375 * r * length + length * length / 4.0);
        Inertia {
            mass: cylinder + ball,
            centre: (self.ends[0] + self.ends[1]) / 2.0,
            tensor: Matrix3::identity() * across + axis * axis.transpose() * (along - across),
        }
    }
}

impl Inertia {
    /// The capsules as one rigid body, by the parallel-axis theorem.
    fn of(capsules: &[Capsule], density: f64) -> Self {
        let parts: Vec<_> = capsules.iter().map(Capsule::inertia).collect();
        let volume: f64 = parts.iter().map(|part| part.mass).sum();
        let centre = parts.iter().map(|part| part.centre * part.mass).sum::<Vector3<f64>>() / volume;
        let tensors = parts.iter().map(|part| {
            let arm = part.centre - centre;
            part.tensor + (Matrix3::identity() * arm.norm_squared() - arm * arm.transpose()) * part.mass
        });
        Self { mass: density * volume, centre, tensor: tensors.sum::<Matrix3<f64>>() * density }
    }
}

impl Robot {
    pub fn mass(&self) -> f64 {
        self.bodies.iter().map(|body| body.inertia.mass).sum()
    }

    /// Every capsule at `qpos`, seen from the side.
    pub fn side_view(&self, qpos: &[f64]) -> Vec<Segment> {
        let (mut poses, mut segments) = (Vec::<Isometry3<f64>>::new(), Vec::new());
        for (index, body) in self.bodies.iter().enumerate() {
            let mut pose = body.parent.map_or(Isometry3::identity(), |parent| poses[parent]);
            pose *= Translation3::from(body.origin);
            for (joint, &q) in self.joints[body.joints.clone()].iter().zip(&qpos[body.joints.clone()]) {
                match joint.kind {
                    JointKind::Hinge => pose *= UnitQuaternion::from_axis_angle(&joint.axis, q),
                    JointKind::Slide => pose *= Translation3::from(*joint.axis * q),
                }
            }
            segments.extend(body.capsules.iter().map(|capsule| Segment {
                ends: capsule.ends.map(|end| pose * Point3::from(end)).map(|end| [end.x, end.z]),
                radius: capsule.radius,
                body: index,
            }));
            poses.push(pose);
        }
        segments
    }

    /// The built-in half-cheetah.
    pub fn cheetah() -> Self {
        mjcf::parse(include_str!("../../robots/cheetah.xml")).expect("the built-in robot is valid")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheetah_has_mujocos_masses() {
        let expected = [6.2502, 1.5435, 1.5874, 1.0954, 1.4381, 1.2008, 0.8845];
        let robot = Robot::cheetah();
        assert_eq!(robot.bodies.len(), expected.len());
        for (body, mass) in robot.bodies.iter().zip(expected) {
            assert!((body.inertia.mass - mass).abs() < 1e-4, "{} is not {mass}", body.inertia.mass);
        }
    }

    #[test]
    fn a_positive_pitch_lowers_the_nose() {
        let qpos = [3.0, 0.1, PI / 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let [x, z] = Robot::cheetah().side_view(&qpos)[0].ends[1];
        assert!((x - 3.0).abs() < 1e-12 && (z - 0.3).abs() < 1e-12, "{x}, {z}");
    }
}
