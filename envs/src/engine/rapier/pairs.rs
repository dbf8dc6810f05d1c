//! The capsules around two geoms that tell in which lanes parry3d need look for their contacts.

use nalgebra::Vector3;

use crate::engine::probes::{Plan, Probe};
use crate::robot::{Geom, Robot, Shape};

/// The capsule itself, or the one around a shape that lies along its longest side.
fn bounding_capsule(shape: Shape) -> Probe {
    match shape {
        Shape::Capsule { ends, radius } => Probe { ends, radius },
        Shape::Box { pose, half_sizes }
        | Shape::Cylinder { pose, half_sizes }
        | Shape::Ellipsoid { pose, half_sizes } => {
            let longest = half_sizes.imax();
            let half = pose * Vector3::ith(longest, half_sizes[longest]);
            let radius = half_sizes[(longest + 1) % 3].hypot(half_sizes[(longest + 2) % 3]);
            Probe { ends: [pose.translation.vector - half, pose.translation.vector + half], radius }
        }
    }
}

/// Whether the probes find the contacts of two geoms in place of parry3d. That is so for a capsule against another, a
/// box or a cylinder: where it lies along an axis or an edge, parry3d takes any point of it as the nearest, and on a
/// cylinder's side its normal is degrees off.
pub(super) fn is_probed(geoms: [&Geom; 2]) -> bool {
    let shapes = geoms.map(|geom| geom.shape);
    let has_line =
        |shape: &Shape| shape.is_rod() || matches!(shape, Shape::Box { .. } | Shape::Cylinder { .. });
    shapes.iter().any(Shape::is_rod)
        && shapes.iter().all(has_line)
        && geoms.iter().all(|geom| geom.hull.is_none())
}

/// The tests between two of the robot's `geoms`. The probe is a capsule if there is one, and else the thinner.
pub(super) fn plan(robot: &Robot, mut geoms: [usize; 2]) -> Vec<Plan> {
    let slack = |geom: usize| {
        let shape = robot.geoms[geom].shape;
        bounding_capsule(shape).radius - shape.radius()
    };
    geoms.sort_by(|&a, &b| slack(a).total_cmp(&slack(b)));
    let [first, second] = geoms.map(|geom| robot.geoms[geom].shape);
    let probe = bounding_capsule(first);
    if is_probed(geoms.map(|geom| &robot.geoms[geom])) {
        probe.contacts(geoms, second)
    } else {
        vec![probe.nearest(geoms, second)]
    }
}

/// How the contacts of two geoms fall short of MuJoCo's, if they do.
pub(crate) fn shortfall(geoms: [&Geom; 2]) -> Option<&'static str> {
    match geoms.map(|geom| geom.shape) {
        _ if geoms.iter().any(|geom| geom.hull.is_some()) => {
            Some("finds its own points of contact with a mesh")
        }
        [Shape::Ellipsoid { .. }, _] | [_, Shape::Ellipsoid { .. }] => {
            Some("finds an ellipsoid's normal to about a degree")
        }
        [capsule @ Shape::Capsule { .. }, other] | [other, capsule @ Shape::Capsule { .. }] => {
            (capsule.is_rod() && matches!(other, Shape::Box { .. }))
                .then_some("finds its own points of contact between a capsule and a box")
        }
        [Shape::Box { .. } | Shape::Cylinder { .. }, Shape::Box { .. } | Shape::Cylinder { .. }] => {
            Some("finds its own points of contact between boxes and cylinders")
        }
    }
}
