//! A capsule that lies along another, or on a cylinder's cap, touches on a line. MuJoCo then has a contact at
//! each end of that line, in place of the one at the nearest point.

use super::nearest::{Gap, Solid, Span};
use crate::engine::dynamics::{Geometry, Lanes, Vector};

/// The sine of the angle within which MuJoCo 4.2 takes two capsules as parallel.
const PARALLEL: f64 = 1e-4;
/// The sine of the angle within which it takes a capsule to lie on a cap.
const FLAT: f64 = 0.0888;
/// It has a cap as a polygon of 16 sides, whose normals are at odd multiples of π/16 from x. These are the cosines
/// of the first four.
const COSINES: [f64; 4] = [0.980_785_280_4, 0.831_469_612_3, 0.555_570_233, 0.195_090_322];

pub(super) struct Line<L> {
    /// Negative in the lanes that touch on a line.
    pub sign: L,
    /// They are finite in every lane.
    pub ends: [Gap<L>; 2],
}

impl<L: Lanes> Span<L> {
    /// The line on which two axes run side by side, if they do in any lane.
    #[inline(always)]
    pub fn line_along_axis(&self, other: &Self) -> Option<Line<L>> {
        let across = self.half.cross(other.half);
        let uu = self.half.dot(self.half);
        let vv = other.half.dot(other.half);
        let sign = across.dot(across) - uu * vv * uu.splat(PARALLEL * PARALLEL);
        if !sign.any_negative() {
            return None;
        }
        let ends = [
            self.gap_near(other.middle + other.half, other),
            self.gap_near(other.middle - other.half, other),
        ];
        Some(Line { sign, ends })
    }

    /// The gap to the `other` axis from the point of this one that is nearest to `target`.
    #[inline(always)]
    fn gap_near(&self, target: Vector<L>, other: &Self) -> Gap<L> {
        let from = self.nearest_to(target);
        let way = other.nearest_to(from) - from;
        Gap { from, direction: way.normalised(), length: way.length() }
    }

    #[inline(always)]
    fn nearest_to(&self, point: Vector<L>) -> Vector<L> {
        let one = point[0].splat(1.0);
        let along = (point - self.middle).dot(self.half) / self.half.dot(self.half);
        self.middle.plus_scaled(along.clamp(-one, one), self.half)
    }

    /// The part of the axis that lies over a cap of a `cylinder` on a link with this `pose`, if in any lane the
    /// `nearest` gap leads to that cap.
    #[inline(always)]
    pub fn line_on_cap<G: Geometry<L, N>, const N: usize>(
        &self,
        cylinder: &Solid,
        pose: &G,
        nearest: &Gap<L>,
    ) -> Option<Line<L>> {
        let zero = nearest.length.splat(0.0);
        let one = zero.splat(1.0);
        let axes = pose.directions(&cylinder.axes);
        let Vector([x, y, height]) = (self.middle - pose.point(&cylinder.centre)).along(&axes);
        let Vector([dx, dy, rise]) = self.half.along(&axes);

        // The axis is cut to the strip between each two opposite sides of the cap.
        let apothem = zero.splat(cylinder.half_sizes[0]) * zero.splat(COSINES[0]);
        let tiny = zero.splat(1e-20);
        let mut first = -one;
        let mut last = one;
        for side in 0..8 {
            let cos = zero.splat(if side < 4 { COSINES[side] } else { -COSINES[7 - side] });
            let sin = zero.splat(if side < 4 { COSINES[3 - side] } else { COSINES[side - 4] });
            let speed = cos.mul_add(dx, sin * dy);
            let slowness = one / speed.abs().if_below(tiny, tiny, speed);
            let midway = -cos.mul_add(x, sin * y) * slowness;
            first = first.max(midway - apothem * slowness.abs());
            last = last.min(midway + apothem * slowness.abs());
        }
        let first = first.min(one);
        let last = last.max(-one);

        let slope = rise * rise - self.half.dot(self.half) * zero.splat(FLAT * FLAT);
        let slant = zero.splat((1.0 - FLAT * FLAT).sqrt()) - nearest.direction.dot(axes[2]).abs();
        let sign = slope.max(slant).max(first - last);
        if !sign.any_negative() {
            return None;
        }
        let side = height.if_below(zero, -one, one);
        let mut ends = [Gap { from: self.middle, direction: axes[2] * -side, length: zero }; 2];
        for (end, along) in ends.iter_mut().zip([first, last]) {
            end.from = self.middle.plus_scaled(along, self.half);
            end.length = side * along.mul_add(rise, height) - zero.splat(cylinder.half_sizes[2]);
        }
        Some(Line { sign, ends })
    }
}
