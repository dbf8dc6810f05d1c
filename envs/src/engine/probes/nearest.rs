//! Where a capsule comes nearest to another capsule, a box or a cylinder.

use crate::engine::dynamics::{Geometry, Lanes, Point, Vector, unrolled};

/// Enough for the resolution of `f32`.
const BISECTIONS: usize = 22;

/// A box or a cylinder.
pub(super) struct Solid {
    pub centre: Point,
    pub axes: [Point; 3],
    pub half_sizes: Point,
    pub is_round: bool,
}

/// A capsule's axis in the world.
#[derive(Clone, Copy)]
pub(super) struct Span<L> {
    pub middle: Vector<L>,
    /// From the middle to one end.
    pub half: Vector<L>,
}

/// The shortest way from a point of a capsule's axis to something else.
#[derive(Clone, Copy)]
pub(super) struct Gap<L> {
    pub from: Vector<L>,
    pub direction: Vector<L>,
    /// Negative within a solid, and NaN where there is to be no contact.
    pub length: L,
}

impl<L: Lanes> Span<L> {
    #[inline(always)]
    pub fn gap_to_axis(&self, other: &Self) -> Gap<L> {
        let one = self.half[0].splat(1.0);
        let tiny = one.splat(1e-12);
        let offset = other.middle - self.middle;
        let uu = self.half.dot(self.half) + tiny;
        let uv = self.half.dot(other.half);
        let vv = other.half.dot(other.half) + tiny;
        let uo = self.half.dot(offset);
        let vo = other.half.dot(offset);
        let own = ((vv * uo - uv * vo) / ((uu * vv - uv * uv).abs() + tiny * tiny)).clamp(-one, one);
        let theirs = ((own * uv - vo) / vv).clamp(-one, one);
        let own = ((theirs * uv + uo) / uu).clamp(-one, one);
        let way = offset.plus_scaled(theirs, other.half).plus_scaled(-own, self.half);
        let length = way.length();
        Gap { from: self.middle.plus_scaled(own, self.half), direction: way * (one / length), length }
    }

    /// The gap to a `solid` on a link with this `pose`, unless the middle is beyond `reach` in every lane.
    /// The distance is convex along the axis, so bisection finds its least.
    #[inline(always)]
    pub fn gap_to_solid<G: Geometry<L, N>, const N: usize>(
        &self,
        solid: &Solid,
        pose: &G,
        reach: L,
        spares_ends: bool,
    ) -> Option<Gap<L>> {
        let zero = reach.splat(0.0);
        let axes = pose.directions(&solid.axes);
        let middle = (self.middle - pose.point(&solid.centre)).along(&axes);
        let half = self.half.along(&axes);
        let mut along = zero;
        let mut stride = zero.splat(0.5);
        let mut gap = gap_from(middle, solid);
        if !(gap.length - reach).any_negative() {
            return None;
        }
        for _ in 0..BISECTIONS {
            along = along + gap.direction.dot(half).if_below(zero, -stride, stride);
            stride = stride * zero.splat(0.5);
            gap = gap_from(middle.plus_scaled(along, half), solid);
        }
        if spares_ends {
            gap.length = along.abs().if_below(zero.splat(0.999), gap.length, zero.splat(f64::NAN));
        }
        Some(Gap {
            from: self.middle.plus_scaled(along, self.half),
            direction: gap.direction.combine(&axes),
            ..gap
        })
    }
}

/// The gap from a `point` to a `solid`, in the solid's frame. A cylinder is a box in its radius and height.
#[inline(always)]
fn gap_from<L: Lanes>(point: Vector<L>, solid: &Solid) -> Gap<L> {
    let zero = point[0].splat(0.0);
    let one = zero.splat(1.0);
    let radius = Vector([point[0], point[1], zero]).length();
    let folded = if solid.is_round { Vector([radius, zero, point[2]]) } else { point };
    let mut beyond = folded;
    unrolled!(i < 3 => beyond[i] = folded[i].abs() - zero.splat(solid.half_sizes[i]));
    let largest = beyond[0].max(beyond[1]).max(beyond[2]);

    // From within, the way out is through the nearest face.
    let mut outward = beyond;
    unrolled!(i < 3 => outward[i] = zero.if_below(largest, beyond[i].max(zero), beyond[i].if_below(largest, zero, one)));
    let length = zero.if_below(largest, outward.length(), largest);
    let mut direction = outward.normalised();
    unrolled!(i < 3 => direction[i] = folded[i].if_below(zero, direction[i], -direction[i]));
    if solid.is_round {
        direction =
            Vector([direction[0] * point[0] / radius, direction[0] * point[1] / radius, direction[2]]);
    }
    Gap { from: point, direction, length }
}
