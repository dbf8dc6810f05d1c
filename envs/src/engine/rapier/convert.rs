//! Vectors and rotations as rapier3d has them, from the robot's and from a lane's, and back.

use rapier3d::math::{Pose, Rotation, Vector as Vec3};

use crate::engine::dynamics::{Lanes, Quaternion, Vector};

pub(super) fn vector(v: nalgebra::Vector3<f64>) -> Vec3 {
    Vec3::new(v.x as f32, v.y as f32, v.z as f32)
}

pub(super) fn rotation(turn: nalgebra::UnitQuaternion<f64>) -> Rotation {
    Rotation::from_xyzw(turn.i as f32, turn.j as f32, turn.k as f32, turn.w as f32)
}

#[inline(always)]
pub(super) fn get_vector<L: Lanes>(vector: &Vector<L>, lane: usize) -> Vec3 {
    Vec3::new(vector[0].get(lane) as f32, vector[1].get(lane) as f32, vector[2].get(lane) as f32)
}

#[inline(always)]
pub(super) fn set_vector<L: Lanes>(vector: &mut Vector<L>, lane: usize, value: Vec3) {
    vector[0].set(lane, value.x.into());
    vector[1].set(lane, value.y.into());
    vector[2].set(lane, value.z.into());
}

/// A pose in each lane.
#[derive(Clone, Copy)]
pub(super) struct Poses<L> {
    pub translation: Vector<L>,
    pub rotation: Quaternion<L>,
}

impl<L: Lanes> Poses<L> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Pose {
        let part = |at: usize| self.rotation.0[at].get(lane) as f32;
        Pose::from_parts(
            get_vector(&self.translation, lane),
            Rotation::from_xyzw(part(1), part(2), part(3), part(0)),
        )
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, Pose { translation, rotation, .. }: Pose) {
        set_vector(&mut self.translation, lane, translation);
        for (part, value) in
            self.rotation.0.0.iter_mut().zip([rotation.w, rotation.x, rotation.y, rotation.z])
        {
            part.set(lane, value.into());
        }
    }
}
