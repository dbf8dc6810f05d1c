//! A free joint is six links: three slides along the world's axes, and three turns.
//!
//! The turns' velocities are in the body's frame, as in MuJoCo. Their positions are the rotation vector
//! by which the body has turned from its [`Quaternion`] since the time step began, so that an integrator
//! can treat them as any other coordinate.

use nalgebra::UnitQuaternion;

use super::algebra::Vector;
use super::lanes::Lanes;

/// `w x y z`.
#[derive(Clone, Copy)]
pub(crate) struct Quaternion<L>(pub Vector<L, 4>);

impl<L: Lanes> Quaternion<L> {
    pub fn get(&self, lane: usize) -> UnitQuaternion<f64> {
        let [w, x, y, z] = self.0.0.each_ref().map(|part| part.get(lane));
        UnitQuaternion::new_normalize(nalgebra::Quaternion::new(w, x, y, z))
    }

    pub fn set(&mut self, lane: usize, turn: UnitQuaternion<f64>) {
        self.0
            .0
            .iter_mut()
            .zip([turn.w, turn.i, turn.j, turn.k])
            .for_each(|(part, value)| part.set(lane, value));
    }

    /// This orientation after a turn by a rotation vector in its own frame.
    #[inline(always)]
    pub fn turned(self, rotation: Vector<L>) -> Self {
        let angle = rotation.length();
        let (sin, cos) = (angle * angle.splat(0.5)).sin_cos();
        let Vector([x, y, z]) = rotation * (sin / angle);
        self.times(Self(Vector([cos, x, y, z])))
    }

    /// This orientation after another `turn` in its own frame.
    #[inline(always)]
    pub fn times(self, turn: Self) -> Self {
        let Vector([w, x, y, z]) = self.0;
        let own = Vector([x, y, z]);
        let Vector([cos, x, y, z]) = turn.0;
        let turn = Vector([x, y, z]);
        let Vector([x, y, z]) = (own * cos).plus_scaled(w, turn).plus_cross(own, turn);
        Self(Vector([w * cos - own.dot(turn), x, y, z]))
    }

    #[inline(always)]
    pub fn normalised(self) -> Self {
        Self(self.0 * (self.0[0].splat(1.0) / self.0.dot(self.0).sqrt()))
    }

    /// The columns of the rotation matrix.
    #[inline(always)]
    pub fn axes(self) -> [Vector<L>; 3] {
        let Vector([w, x, y, z]) = self.0;
        let one = w.splat(1.0);
        let Vector([_, x2, y2, z2]) = self.0 + self.0;
        [
            Vector([one - y2.mul_add(y, z2 * z), x2.mul_add(y, z2 * w), x2.mul_add(z, -(y2 * w))]),
            Vector([x2.mul_add(y, -(z2 * w)), one - x2.mul_add(x, z2 * z), y2.mul_add(z, x2 * w)]),
            Vector([x2.mul_add(z, y2 * w), y2.mul_add(z, -(x2 * w)), one - x2.mul_add(x, y2 * y)]),
        ]
    }
}
