//! Breaks a robot's geoms into the points that meet the ground.

use nalgebra::Vector3;

use super::algebra::{axes, point};
use super::model::{ContactModel, Feature, GroundPoint, Model};
use crate::robot::{Robot, Shape};

/// The points of a shape that MuJoCo tests against a plane.
fn features(shape: Shape) -> Vec<(Vector3<f64>, Feature)> {
    let at_extremes =
        |feature: &dyn Fn() -> Feature| shape.extremes().into_iter().map(|at| (at, feature())).collect();
    match shape {
        Shape::Capsule { ends: [a, b], .. } => {
            at_extremes(&|| Feature::Ball { axis: (b - a).try_normalize(0.0).map(point) })
        }
        Shape::Box { pose, .. } => {
            at_extremes(&|| Feature::Corner { centre: point(pose.translation.vector) })
        }
        Shape::Cylinder { pose, half_sizes } => {
            let third = 0.75f64.sqrt();
            let rim = |place: [f64; 3]| {
                let [end, cos, sin] = place.map(Into::into);
                let radius = half_sizes.x.into();
                (
                    pose.translation.vector,
                    Feature::Rim { axes: axes(pose, half_sizes), radius, end, cos, sin },
                )
            };
            [[1.0, 1.0, 0.0], [-1.0, 1.0, 0.0], [1.0, -0.5, third], [1.0, -0.5, -third]].map(rim).into()
        }
        Shape::Ellipsoid { pose, half_sizes } => {
            vec![(pose.translation.vector, Feature::Ellipsoid { axes: axes(pose, half_sizes) })]
        }
    }
}

impl Model {
    /// Adds the points. `invweights` has the weight of each geom's body.
    pub(super) fn add_ground_points(&mut self, robot: &Robot, invweights: &[f64]) {
        let ground = robot.ground.unwrap_or(0.0);
        for (index, geom) in robot.geoms.iter().enumerate() {
            let (Some(link), Some(surface)) = (robot.last_dof(geom.link), geom.on_ground) else { continue };
            let extent = match geom.shape {
                Shape::Cylinder { half_sizes, .. } | Shape::Ellipsoid { half_sizes, .. } => half_sizes.norm(),
                shape => shape.radius(),
            };
            self.points.extend(features(geom.shape).into_iter().map(|(position, feature)| GroundPoint {
                link,
                geom: index,
                position: point(position),
                feature,
                clearance: (ground + geom.shape.radius() + surface.margin).into(),
                reach: (ground + extent + surface.margin).into(),
                graze: (-1e-6 * (position.norm() + extent)).into(),
                level: (ground + surface.margin / 2.0).into(),
                contact: ContactModel::new(surface, invweights[index], robot),
            }));
        }
        self.points.sort_by_key(|point| point.link);
    }
}
