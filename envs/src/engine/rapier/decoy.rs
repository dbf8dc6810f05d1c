//! Makes rapier3d take the Coriolis and gyroscopic forces at a step's start, as MuJoCo does.
//!
//! rapier3d takes them at the step's end, which is several percent off for a fast limb. It has no
//! setting for that, but `Multibody::free_velocity_energy_guard` switches whenever a step's work does not
//! explain its change of kinetic energy. A slider that its damping stops within the step always trips it.

use rapier3d::prelude::*;

use super::mass::insert_body;

const SPEED: f32 = 1e5;
const DAMPING: f32 = 1e20;

/// Hangs the decoy from the fixed `base`. It must be the last joint, and touches nothing.
pub(super) fn insert(world: &mut PhysicsWorld, base: RigidBodyHandle) {
    let body = insert_body(world, MassProperties::new(Vector::ZERO, 1.0, Vector::ONE));
    world.insert_multibody_joint(base, body, PrismaticJointBuilder::new(Vector::X));
}

/// Readies the decoy for one step.
pub(super) fn launch(multibody: &mut Multibody) {
    let last = multibody.ndofs() - 1;
    multibody.damping_mut()[last] = DAMPING;
    multibody.generalized_velocity_mut()[last] = SPEED;
}
