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
    let (pose, centred) = match shape {
        Shape::Capsule { ends: [a, b], radius } if a != b => {
            return SharedShape::capsule(vector(a), vector(b), radius as f32);
        }
        Shape::Capsule { ends: [centre, _], radius } => {
            (Pose::from_translation(vector(centre)), SharedShape::ball(radius as f32))
        }
        Shape::Box { pose, half_sizes } => {
            let half = vector(half_sizes);
            let pose = Pose::from_parts(vector(pose.translation.vector), rotation(pose.rotation));
            (pose, SharedShape::cuboid(half.x, half.y, half.z))
        }
    };
    SharedShape::compound(vec![(pose, centred)])
}
