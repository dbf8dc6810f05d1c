//! Sets up rapier3d's solver to behave as much like MuJoCo's as it can.

use std::collections::HashMap;

use rapier3d::prelude::*;

use super::tuning::{Oscillator, RapierTuning};
use crate::robot::{Gains, Robot, Softness, Surface};

/// A step of rapier's constraint keeps `1 − c` of the velocity and adds `c · rate · depth`. MuJoCo's
/// does the same with `c` its impedance, once the depth decays at its steady rate.
fn spring(softness: Softness, timestep: f64) -> SpringCoefficients<f32> {
    let Gains { stiffness, damping } = softness.gains(timestep);
    let impedance = softness.impedance[1];
    let rate = (stiffness * impedance / damping).min(0.9 / timestep).max(1e-3);
    let frequency = (rate * impedance / (timestep * (1.0 - impedance))).sqrt();
    let damping_ratio = frequency * (1.0 / rate - timestep) / 2.0;
    SpringCoefficients::new((frequency / std::f64::consts::TAU) as f32, damping_ratio as f32)
}

fn fitted(Oscillator { frequency, damping_ratio }: Oscillator) -> SpringCoefficients<f32> {
    SpringCoefficients::new(frequency, damping_ratio)
}

pub(super) fn limit_softness(
    robot: &Robot,
    tuning: RapierTuning,
    softness: Softness,
) -> SpringCoefficients<f32> {
    tuning.limit.map_or_else(|| spring(softness, robot.timestep), fitted)
}

/// The softness of every contact that can happen, those with the ground first.
fn softnesses(robot: &Robot) -> impl Iterator<Item = Softness> {
    let on_ground = robot.geoms.iter().filter_map(|geom| geom.on_ground);
    on_ground.chain(robot.pairs.iter().map(|pair| pair.surface)).map(|surface| surface.softness)
}

pub(crate) fn warnings(robot: &Robot) -> Vec<String> {
    let first = softnesses(robot).next();
    let differ = softnesses(robot).any(|softness| Some(softness) != first);
    Vec::from_iter(
        differ
            .then(|| "on the rapier engine all contacts share the `solref` and `solimp` of the first".into()),
    )
}

pub(super) fn empty_world(robot: &Robot, tuning: RapierTuning) -> PhysicsWorld {
    let mut world = PhysicsWorld::new();
    world.gravity = Vector::new(0.0, 0.0, -robot.gravity as f32);
    world.physics_pipeline.counters.disable();
    let parameters = &mut world.integration_parameters;
    parameters.dt = robot.timestep as f32;
    parameters.num_solver_iterations = 1;
    parameters.num_internal_pgs_iterations = tuning.pgs_iterations;
    parameters.num_internal_stabilization_iterations = 0;
    parameters.normalized_prediction_distance = 0.0;
    parameters.max_ccd_substeps = 0;
    parameters.contact_recycling = false;
    if let Some(contact) = tuning.contact {
        parameters.contact_softness = fitted(contact);
    } else if let Some(softness) = softnesses(robot).next() {
        parameters.contact_softness = spring(softness, robot.timestep);
    }
    parameters.static_contact_softness = parameters.contact_softness;
    world
}

/// Decides which colliders touch, and with what friction. A collider's user data is its geom's index.
pub(super) struct ContactHooks<'a> {
    pub robot: &'a Robot,
    pub pairs: &'a HashMap<[usize; 2], Surface>,
    pub friction_scale: f64,
}

impl ContactHooks<'_> {
    fn surface(&self, colliders: &ColliderSet, handles: [ColliderHandle; 2]) -> Option<Surface> {
        let [a, b] = handles.map(|handle| colliders[handle].user_data as usize);
        match [a.min(b), a.max(b)] {
            [geom, usize::MAX] => self.robot.geoms[geom].on_ground,
            geoms => self.pairs.get(&geoms).copied(),
        }
    }
}

impl PhysicsHooks for ContactHooks<'_> {
    fn filter_contact_pair(&self, context: &PairFilterContext) -> Option<SolverFlags> {
        self.surface(context.colliders, [context.collider1, context.collider2])
            .map(|_| SolverFlags::COMPUTE_RIGID_IMPULSES)
    }

    fn modify_solver_contacts(&self, context: &mut ContactModificationContext) {
        let surface = self.surface(context.colliders, [context.collider1, context.collider2]);
        if let ModifiableContacts::Rigid(manifold) = &mut context.contacts {
            *manifold.friction =
                (surface.and_then(|surface| surface.friction).unwrap_or(0.0) * self.friction_scale) as f32;
        }
    }
}
