//! The robot's `f64` vectors, rotations and shapes as rapier3d's.

use rapier3d::prelude::*;

use crate::robot::Shape;

pub(super) fn vector(v: nalgebra::Vector3<f64>) -> Vector {
    Vector::new(v.x as f32, v.y as f32, v.z as f32)
}

pub(super) fn rotation(turn: nalgebra::UnitQuaternion<f64>) -> Rotation {
    Rotation::from_xyzw(turn.i as f32, turn.j as f32, turn.k as f32, turn.w as f32)
}

/// A shape that holds its own pose. Even without mass, a collider with a pose would make rapier3d look
/// for its body's principal axes again, and it can get them wrong.
pub(super) fn shape(shape: Shape) -> SharedShape {
    let place = |pose: nalgebra::Isometry3<f64>| {
        Pose::from_parts(vector(pose.translation.vector), rotation(pose.rotation))
    };
    let (pose, centred) = match shape {
        Shape::Capsule { ends: [a, b], radius } if a != b => {
            return SharedShape::capsule(vector(a), vector(b), radius as f32);
        }
        Shape::Capsule { ends: [centre, _], radius } => {
            (Pose::from_translation(vector(centre)), SharedShape::ball(radius as f32))
        }
        Shape::Box { pose, half_sizes } => {
            let half = vector(half_sizes);
            (place(pose), SharedShape::cuboid(half.x, half.y, half.z))
        }
        Shape::Cylinder { pose, half_sizes } => {
            let half = vector(half_sizes);
            let y_to_z = Pose::from_rotation(Rotation::from_rotation_arc(Vector::Y, Vector::Z));
            (place(pose) * y_to_z, SharedShape::cylinder(half.z, half.x))
        }
        Shape::Ellipsoid { pose, half_sizes } => {
            // The hull is taken of a ball and then stretched, since that of a thin shape can fail.
            let ball =
                Shape::Ellipsoid { pose: Default::default(), half_sizes: nalgebra::Vector3::repeat(1.0) };
            let corners: Vec<_> = ball.extremes().into_iter().map(vector).collect();
            let hull =
                ConvexPolyhedron::from_convex_hull(&corners).and_then(|hull| hull.scaled(vector(half_sizes)));
            (place(pose), SharedShape::new(hull.expect("a ball has a hull")))
        }
    };
    SharedShape::compound(vec![(pose, centred)])
}
