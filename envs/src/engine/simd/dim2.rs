//! Spatial vectors in the x–z plane (Featherstone 2008), all about one common origin, so that
//! nothing is transformed between links. Turning is about +y.

use super::lanes::Lanes;

/// A motion (angular velocity, then the velocity at the origin) or a force (moment, then force).
#[derive(Clone, Copy)]
pub(super) struct Spatial<L> {
    pub turn: L,
    pub x: L,
    pub z: L,
}

impl<L: Lanes> Spatial<L> {
    #[inline(always)]
    pub fn all(value: L) -> Self {
        Self { turn: value, x: value, z: value }
    }

    /// The force `[x, z]` acting at `point`.
    #[inline(always)]
    pub fn force_at(point: [L; 2], [x, z]: [L; 2]) -> Self {
        Self { turn: point[1] * x - point[0] * z, x, z }
    }

    /// The `[x, z]` of this motion at `point`.
    #[inline(always)]
    pub fn at(self, point: [L; 2]) -> [L; 2] {
        [self.turn.mul_add(point[1], self.x), self.z - self.turn * point[0]]
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> L {
        self.turn.mul_add(other.turn, self.x.mul_add(other.x, self.z * other.z))
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { turn: self.turn + other.turn, x: self.x + other.x, z: self.z + other.z }
    }

    #[inline(always)]
    pub fn times(self, factor: L) -> Self {
        Self { turn: self.turn * factor, x: self.x * factor, z: self.z * factor }
    }

    /// `self + factor · other`.
    #[inline(always)]
    pub fn plus_scaled(self, factor: L, other: Self) -> Self {
        Self {
            turn: factor.mul_add(other.turn, self.turn),
            x: factor.mul_add(other.x, self.x),
            z: factor.mul_add(other.z, self.z),
        }
    }
}

/// A symmetric map from motions to forces: its first row, and the lower right block.
#[derive(Clone, Copy)]
pub(super) struct Inertia<L> {
    turn: Spatial<L>,
    xx: L,
    xz: L,
    zz: L,
}

impl<L: Lanes> Inertia<L> {
    #[inline(always)]
    pub fn none(zero: L) -> Self {
        Self { turn: Spatial::all(zero), xx: zero, xz: zero, zz: zero }
    }

    /// Of a point at `[x, z]` whose mass depends on the direction, as the matrix `xx, xz, zz`.
    #[inline(always)]
    pub fn of_point([x, z]: [L; 2], xx: L, xz: L, zz: L) -> Self {
        Self { turn: Spatial::force_at([x, z], [xx * z - xz * x, xz * z - zz * x]), xx, xz, zz }
    }

    /// Of a body with the rotational inertia `moment` about its `centre` of mass.
    #[inline(always)]
    pub fn of_body(centre: [L; 2], mass: L, moment: L) -> Self {
        let mut turn = Spatial::force_at(centre, [mass * centre[1], -(mass * centre[0])]);
        turn.turn = turn.turn + moment;
        Self { turn, xx: mass, xz: mass.splat(0.0), zz: mass }
    }

    #[inline(always)]
    pub fn times(self, motion: Spatial<L>) -> Spatial<L> {
        Spatial {
            turn: self.turn.dot(motion),
            x: Spatial { turn: self.turn.x, x: self.xx, z: self.xz }.dot(motion),
            z: Spatial { turn: self.turn.z, x: self.xz, z: self.zz }.dot(motion),
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self {
            turn: self.turn.plus(other.turn),
            xx: self.xx + other.xx,
            xz: self.xz + other.xz,
            zz: self.zz + other.zz,
        }
    }

    /// `self + a bᵀ`, for parallel `a` and `b`.
    #[inline(always)]
    pub fn plus_outer(self, a: Spatial<L>, b: Spatial<L>) -> Self {
        Self {
            turn: self.turn.plus_scaled(a.turn, b),
            xx: a.x.mul_add(b.x, self.xx),
            xz: a.x.mul_add(b.z, self.xz),
            zz: a.z.mul_add(b.z, self.zz),
        }
    }
}
