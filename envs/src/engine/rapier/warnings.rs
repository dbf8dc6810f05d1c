//! What rapier3d cannot follow of a robot.

use rapier3d::parry::query::intersection_test;
use rapier3d::prelude::*;

use super::convert::{shape, vector};
use crate::robot::{Geom, Integrator, Robot, Shape};

/// The largest change of impedance with depth that passes without a warning.
const LARGEST_RAMP: f64 = 0.1;

pub(crate) fn warnings(robot: &Robot) -> Vec<String> {
    let impedances: Vec<_> = robot.surfaces().map(|surface| surface.softness.impedances()).collect();
    let differs = impedances.windows(2).any(|pair| pair[0][1] != pair[1][1]);
    let ramps = impedances.iter().any(|[touching, deep]| (deep - touching).abs() > LARGEST_RAMP);
    let of_solimp = [differs.then_some("from geom to geom"), ramps.then_some("with depth")]
        .into_iter()
        .flatten()
        .map(|how| {
            format!(
                "the rapier engine approximates a `solimp` that changes {how}: \
             the simd engine follows it"
            )
        });
    let of_overlap = overlap(robot).map(|[a, b]| {
        format!(
            "geoms {} and {} overlap at rest, where the rapier engine can stick or explode: \
             part them with `contype` and `conaffinity`, or an <exclude>",
            a.name, b.name
        )
    });
    let of_integrator =
        (robot.integrator == Integrator::RungeKutta).then(|| Integrator::euler_warning("rapier"));
    let has_friction = robot.links.iter().any(|link| link.joint.friction_loss > 0.0);
    let of_friction = has_friction.then(|| {
        "on the rapier engine `frictionloss` stops a joint at once, whatever its `solreffriction`".to_owned()
    });
    let rolls = |geom: &&Geom| geom.on_ground.is_some() && matches!(geom.shape, Shape::Ellipsoid { .. });
    let of_ellipsoid = (robot.geoms.iter().find(rolls))
        .map(|geom| format!("on the rapier engine an ellipsoid such as {} has flat faces", geom.name));
    of_integrator
        .into_iter()
        .chain(of_solimp)
        .chain(of_friction)
        .chain(of_ellipsoid)
        .chain(of_overlap)
        .collect()
}

/// The first two geoms that collide with the robot at rest. If no joint can part them, as around a hinge,
/// rapier3d's push has no bound.
fn overlap(robot: &Robot) -> Option<[&Geom; 2]> {
    let poses = robot.poses(&robot.qpos0());
    let pose = |geom: &Geom| {
        geom.link
            .map_or(Pose::IDENTITY, |link| Pose::from_translation(vector(poses[link].translation.vector)))
    };
    robot.pairs.iter().map(|pair| pair.geoms.map(|index| &robot.geoms[index])).find(|[a, b]| {
        intersection_test(&pose(a), &*shape(a.shape), &pose(b), &*shape(b.shape))
            .is_ok_and(|found| found.intersecting)
    })
}
