//! A robot's masses in a form that survives rapier3d's `f32` arithmetic.
//!
//! rapier3d keeps the inverse of each inertia tensor, and inverts it back by cofactors at every step.
//! That overflows for very light or heavy bodies, and loses every digit for thin ones.

use nalgebra::{Rotation3, UnitQuaternion};
use rapier3d::prelude::*;

use super::convert::{rotation, vector};
use crate::robot::{Inertia, Robot};

/// The largest ratio of a body's principal moments. The inverse's error grows with its square.
const MAX_ANISOTROPY: f64 = 100.0;

/// The same robot in a unit of mass that puts its moments of inertia around 1. It moves alike, since
/// its forces are in that unit too.
pub(super) fn in_own_unit(robot: &Robot) -> Robot {
    let moments = robot.links.iter().map(|link| link.inertia.tensor.trace()).filter(|&moment| moment > 0.0);
    let least = moments.clone().reduce(f64::min).unwrap_or(1.0);
    let greatest = moments.reduce(f64::max).unwrap_or(1.0);
    // A power of two changes no digits.
    let factor = 2f64.powi(-(least * greatest).sqrt().log2().round() as i32);
    let mut robot = robot.clone();
    for link in &mut robot.links {
        link.inertia = link.inertia.scaled(factor);
        link.joint.armature *= factor;
        link.joint.stiffness *= factor;
        link.joint.damping *= factor;
        link.joint.friction_loss *= factor;
        link.joint.force_range = link.joint.force_range.map(|end| end * factor);
    }
    for motor in &mut robot.motors {
        motor.gain *= factor;
        motor.bias = motor.bias.map(|term| term * factor);
        motor.force_range = motor.force_range.map(|end| end * factor);
    }
    robot.fluid.density *= factor;
    robot.fluid.viscosity *= factor;
    robot
}

/// An inertia as one rapier body, or as two that are welded together.
pub(super) struct Masses {
    pub body: MassProperties,
    /// A thin body is made rounder, and this negative inertia takes the difference away again.
    pub counterweight: Option<MassProperties>,
}

impl Masses {
    /// Finds the principal axes itself, because `MassProperties::with_inertia_matrix` can pair them with
    /// the wrong moments.
    pub fn new(inertia: Inertia) -> Self {
        let principal = inertia.tensor.symmetric_eigen();
        let mut axes = principal.eigenvectors;
        axes.set_column(2, &axes.column(0).cross(&axes.column(1)));
        let frame = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(axes));
        let moments = principal.eigenvalues;
        let padding = Some(moments.max() / MAX_ANISOTROPY).filter(|&least| moments.min() < least);
        Self {
            body: MassProperties::with_principal_inertia_frame(
                vector(inertia.centre),
                inertia.mass as f32,
                vector(moments.add_scalar(padding.unwrap_or(0.0))),
                rotation(frame),
            ),
            counterweight: padding
                .map(|moment| MassProperties::new(Vector::ZERO, 0.0, Vector::splat(-moment as f32))),
        }
    }
}

/// Adds a body that never sleeps, and whose colliders add nothing to its `mass`.
pub(super) fn insert_body(world: &mut PhysicsWorld, mass: MassProperties) -> RigidBodyHandle {
    let body =
        world.insert_body(RigidBodyBuilder::dynamic().additional_mass_properties(mass).can_sleep(false));
    world.bodies[body].recompute_mass_properties_from_colliders(&world.colliders);
    body
}
