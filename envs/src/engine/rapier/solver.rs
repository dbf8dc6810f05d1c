//! Sets up rapier3d's solver to behave as much like MuJoCo's as it can.

use rapier3d::prelude::*;

use super::convert::vector;
use super::tuning::{Oscillator, RapierTuning};
use crate::robot::Robot;

impl From<Oscillator> for SpringCoefficients<f32> {
    fn from(Oscillator { frequency, damping_ratio }: Oscillator) -> Self {
        Self::new(frequency, damping_ratio)
    }
}

pub(super) fn empty_world(robot: &Robot, tuning: RapierTuning) -> PhysicsWorld {
    let mut world = PhysicsWorld::new();
    world.gravity = vector(robot.gravity);
    world.physics_pipeline.counters.disable();
    let parameters = &mut world.integration_parameters;
    parameters.dt = robot.timestep as f32;
    parameters.num_solver_iterations = 1;
    parameters.num_internal_stabilization_iterations = 0;
    parameters.normalized_prediction_distance = 0.0;
    parameters.max_ccd_substeps = 0;
    parameters.contact_recycling = false;
    match tuning {
        RapierTuning::Fitted { contact, .. } => {
            parameters.num_internal_pgs_iterations = 2;
            parameters.contact_softness = contact.into();
            parameters.static_contact_softness = contact.into();
        }
        RapierTuning::Steered => {
            parameters.num_internal_pgs_iterations = 8;
            parameters.normalized_max_corrective_velocity = f32::MAX;
        }
    }
    world
}
