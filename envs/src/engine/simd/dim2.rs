//! Spatial vectors in the x–z plane (Featherstone 2008), all about one common origin, so that
//! nothing is transformed between links. Turning is about +y.

use super::lanes::Lanes;

/// A motion (angular velocity, then the velocity at the origin) or a force (moment, then force).
#[derive(Clone, Copy)]
pub(super) struct Motion2<L> {
    pub angular: L,
    pub x: L,
    pub z: L,
}

impl<L: Lanes> Motion2<L> {
    #[inline(always)]
    pub fn all(value: L) -> Self {
        Self { angular: value, x: value, z: value }
    }

    /// The force `[x, z]` acting at `point`.
    #[inline(always)]
    pub fn force_at(point: [L; 2], [x, z]: [L; 2]) -> Self {
        Self { angular: point[1] * x - point[0] * z, x, z }
    }

    /// The `[x, z]` of this motion at `point`.
    #[inline(always)]
    pub fn at(self, point: [L; 2]) -> [L; 2] {
        [self.angular.mul_add(point[1], self.x), self.z - self.angular * point[0]]
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> L {
        self.angular.mul_add(other.angular, self.x.mul_add(other.x, self.z * other.z))
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { angular: self.angular + other.angular, x: self.x + other.x, z: self.z + other.z }
    }

    #[inline(always)]
    pub fn times(self, factor: L) -> Self {
        Self { angular: self.angular * factor, x: self.x * factor, z: self.z * factor }
    }

    /// `self + factor · other`.
    #[inline(always)]
    pub fn plus_scaled(self, factor: L, other: Self) -> Self {
        Self {
            angular: factor.mul_add(other.angular, self.angular),
            x: factor.mul_add(other.x, self.x),
            z: factor.mul_add(other.z, self.z),
        }
    }
}

/// A symmetric map from motions to forces: its first row, and the lower right block.
#[derive(Clone, Copy)]
pub(super) struct Inertia2<L> {
    angular: Motion2<L>,
    xx: L,
    xz: L,
    zz: L,
}

impl<L: Lanes> Inertia2<L> {
    #[inline(always)]
    pub fn none(zero: L) -> Self {
        Self { angular: Motion2::all(zero), xx: zero, xz: zero, zz: zero }
    }

    /// The inertia of a point at `[x, z]` whose mass depends on the direction, as the matrix `xx, xz, zz`.
    #[inline(always)]
    pub fn of_point([x, z]: [L; 2], xx: L, xz: L, zz: L) -> Self {
        Self { angular: Motion2::force_at([x, z], [xx * z - xz * x, xz * z - zz * x]), xx, xz, zz }
    }

    /// The inertia of a body with the `moment` about its `centre` of mass.
    #[inline(always)]
    pub fn of_body(centre: [L; 2], mass: L, moment: L) -> Self {
        let mut angular = Motion2::force_at(centre, [mass * centre[1], -(mass * centre[0])]);
        angular.angular = angular.angular + moment;
        Self { angular, xx: mass, xz: mass.splat(0.0), zz: mass }
    }

    #[inline(always)]
    pub fn times(self, motion: Motion2<L>) -> Motion2<L> {
        Motion2 {
            angular: self.angular.dot(motion),
            x: Motion2 { angular: self.angular.x, x: self.xx, z: self.xz }.dot(motion),
            z: Motion2 { angular: self.angular.z, x: self.xz, z: self.zz }.dot(motion),
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self {
            angular: self.angular.plus(other.angular),
            xx: self.xx + other.xx,
            xz: self.xz + other.xz,
            zz: self.zz + other.zz,
        }
    }

    /// `self + a bᵀ`, for parallel `a` and `b`.
    #[inline(always)]
    pub fn plus_outer(self, a: Motion2<L>, b: Motion2<L>) -> Self {
        Self {
            angular: self.angular.plus_scaled(a.angular, b),
            xx: a.x.mul_add(b.x, self.xx),
            xz: a.x.mul_add(b.z, self.xz),
            zz: a.z.mul_add(b.z, self.zz),
        }
    }
}
