//! Steered contacts.
//!
//! rapier3d has one compliance for all contacts, as a multiple of each one's inverse mass. MuJoCo has
//! one for each, as a multiple of the inverse mass of the body's centre. They are matched at the robot's
//! lowest point.

use rapier3d::na::Vector6;
use rapier3d::prelude::*;

use super::blueprint::Blueprint;
use super::convert::vector;
use super::motion::Motion;
use super::steering::{aim, compliance, spring};
use crate::robot::Surface;

/// Decides which colliders touch, and steers their contacts. A collider's user data is its geom's index.
pub(super) struct ContactHooks<'a> {
    pub blueprint: &'a Blueprint,
    /// The motion of each piece at the start of the step.
    pub motions: &'a [Motion],
    pub friction_scale: f64,
}

impl ContactHooks<'_> {
    fn surface(&self, geoms: [usize; 2]) -> Option<Surface> {
        let [a, b] = geoms;
        match [a.min(b), a.max(b)] {
            [geom, usize::MAX] => self.blueprint.robot.geoms[geom].on_ground,
            geoms => self.blueprint.pairs.get(&geoms).copied(),
        }
    }

    fn motion(&self, geom: usize) -> Motion {
        let link = self.blueprint.robot.geoms.get(geom).and_then(|geom| geom.link);
        link.map_or(Motion::WORLD, |link| self.motions[self.blueprint.piece_of[link]])
    }
}

fn geoms(colliders: &ColliderSet, handles: [ColliderHandle; 2]) -> [usize; 2] {
    handles.map(|handle| colliders[handle].user_data as usize)
}

impl PhysicsHooks for ContactHooks<'_> {
    fn filter_contact_pair(&self, context: &PairFilterContext) -> Option<SolverFlags> {
        self.surface(geoms(context.colliders, [context.collider1, context.collider2]))
            .map(|_| SolverFlags::COMPUTE_RIGID_IMPULSES)
    }

    fn modify_solver_contacts(&self, context: &mut ContactModificationContext) {
        let geoms = geoms(context.colliders, [context.collider1, context.collider2]);
        let Some(Surface { friction, margin, softness, .. }) = self.surface(geoms) else { return };
        let Some(manifold) = context.rigid_mut() else { return };
        let timestep = self.blueprint.robot.timestep;
        let [first, second] = geoms.map(|geom| self.motion(geom));
        let normal = *manifold.normal;
        *manifold.friction = (friction.unwrap_or(0.0) * self.friction_scale) as f32;
        let distance =
            |contact: &SolverContact| f64::from((contact.anchor2 - contact.anchor1).dot(normal)) - margin;
        manifold.solver_contacts.retain(|contact| distance(contact) < 0.0);

        for contact in manifold.solver_contacts.iter_mut() {
            let point = contact.anchor1.midpoint(contact.anchor2);
            let velocity = second.at(point) - first.at(point);
            let parting = velocity.dot(normal);
            let sliding = velocity - normal * parting;
            let target = aim(softness, distance(contact), parting.into(), timestep);
            contact.dist = (-target * timestep) as f32;
            contact.anchor1 = point - normal * contact.dist / 2.0;
            contact.anchor2 = point + normal * contact.dist / 2.0;
            contact.tangent_velocity = sliding * aim(softness, 0.0, 1.0, timestep) as f32;
        }
    }
}

/// The softness of all contacts. The `multibody` must be at rest, with its mass matrix factored.
pub(super) fn contact_softness(
    blueprint: &Blueprint,
    multibody: &Multibody,
    friction_scale: f64,
) -> SpringCoefficients<f32> {
    let robot = &blueprint.robot;

    let invweight = |link: usize, point: Vector, direction: Vector| {
        let torque = (point - vector(robot.links[link].inertia.centre)).cross(direction);
        let wrench = Vector6::from_iterator(direction.to_array().into_iter().chain(torque.to_array()));
        let force = multibody.body_jacobian(blueprint.piece_of[link] + 1).tr_mul(&wrench);
        multibody.inv_augmented_mass().solve(&force).map_or(0.0, |response| f64::from(response.dot(&force)))
    };
    let poses = robot.poses(&robot.qpos0());
    let mut lowest = f64::INFINITY;
    let mut compliance = robot.surfaces().next().map_or(0.0, |surface| along_normal(surface, friction_scale));
    for geom in &robot.geoms {
        let (Some(link), Some(surface)) = (geom.link, geom.on_ground) else { continue };
        for mut point in geom.shape.extremes() {
            point.z -= geom.shape.radius();
            let height = poses[link].translation.z + point.z;
            if height < lowest {
                lowest = height;
                let centre = vector(geom.body_centre);
                let of_body: f64 =
                    Vector::AXES.into_iter().map(|axis| invweight(link, centre, axis) / 3.0).sum();
                let share = of_body / invweight(link, vector(point), Vector::Z);
                compliance = share.min(1.0) * along_normal(surface, friction_scale);
            }
        }
    }
    spring(compliance, robot.timestep)
}

/// The compliance of a deep contact along its normal, where the four edges of a friction pyramid act together.
fn along_normal(surface: Surface, friction_scale: f64) -> f64 {
    let squared = surface.friction.map(|friction| (friction * friction_scale).powi(2));
    compliance(surface.softness.impedances()[1])
        * squared.map_or(1.0, |squared| squared * (1.0 + squared) / 2.0)
}
