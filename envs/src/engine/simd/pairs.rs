//! The capsules and points by which the simd engine lets two geoms meet.

use nalgebra::Vector3;

use crate::engine::probes::{Plan, Probe, Target};
use crate::robot::{Geom, Robot, Shape};

/// The capsule itself, or the one along a shape's longest side that has the mean of its other two.
fn stand_in(shape: Shape) -> Probe {
    match shape {
        Shape::Capsule { ends, radius } => Probe { ends, radius },
        Shape::Box { pose, half_sizes }
        | Shape::Cylinder { pose, half_sizes }
        | Shape::Ellipsoid { pose, half_sizes } => {
            let longest = half_sizes.imax();
            let radius = (half_sizes.sum() - half_sizes[longest]) / 2.0;
            let half = pose * Vector3::ith(longest, half_sizes[longest] - radius);
            Probe { ends: [pose.translation.vector - half, pose.translation.vector + half], radius }
        }
    }
}

/// Of two geoms, the one that comes first in this order is the probe.
fn rank(geom: &Geom) -> usize {
    match geom.shape {
        Shape::Capsule { .. } => 0,
        Shape::Ellipsoid { .. } => 1,
        Shape::Cylinder { .. } => 2,
        Shape::Box { .. } => 3,
    }
}

/// The tests between two of the robot's `geoms`.
pub(super) fn plan(robot: &Robot, mut geoms: [usize; 2]) -> Vec<Plan> {
    geoms.sort_by_key(|&geom| rank(&robot.geoms[geom]));
    let [first, second] = geoms.map(|geom| robot.geoms[geom].shape);
    let probe = stand_in(first);
    match [first, second] {
        [_, Shape::Ellipsoid { .. }] => vec![Plan { geoms, probe, target: Target::Probe(stand_in(second)) }],
        [Shape::Box { .. }, _] => {
            let corners = |geoms: [usize; 2]| {
                let [own, other] = geoms.map(|geom| robot.geoms[geom].shape);
                let test = move |corner| Probe { ends: [corner; 2], radius: 0.0 }.nearest(geoms, other);
                own.extremes().into_iter().map(test)
            };
            corners(geoms).chain(corners([geoms[1], geoms[0]])).collect()
        }
        [_, Shape::Capsule { .. } | Shape::Cylinder { .. } | Shape::Box { .. }] => {
            probe.contacts(geoms, second)
        }
    }
}

/// How the contacts of two geoms fall short of MuJoCo's, if they do.
pub(crate) fn shortfall(mut geoms: [&Geom; 2]) -> Option<&'static str> {
    geoms.sort_by_key(|geom| rank(geom));
    match geoms.map(|geom| geom.shape) {
        [_, Shape::Ellipsoid { .. }] => Some("takes an ellipsoid as a capsule"),
        [Shape::Box { .. }, _] => Some("lets only the corners of two boxes touch"),
        [Shape::Cylinder { .. } | Shape::Ellipsoid { .. }, _] => Some("takes one of them as a capsule"),
        [Shape::Capsule { .. }, Shape::Box { .. }] if geoms[0].shape.is_rod() => {
            Some("finds its own points of contact between a capsule and a box")
        }
        [Shape::Capsule { .. }, _] => None,
    }
}
