//! Newton's method with a line search, for a model with cones. A round cone's cost is not piecewise quadratic, and
//! whole steps on it can go round in circles.
//!
//! Each solution `a` of a step has `Ma − f = Jᵀλ`, for the forces `λ` of its quadratics. So along the line between
//! two of them the slope of the cost is `Σ Δu (λ − f(u))`, over the rows alone.

use super::articulated::{Articulated, Subtree};
use super::cones::Cones;
use super::geometry::Geometry;
use super::joint_rows::JointRow;
use super::lanes::{Lanes, vectorized};
use super::model::Model;
use super::pair_contacts::PairContacts;
use super::tree::{JointLoad, Tree};

const MAX_STEPS: usize = 30;
/// The relative error of the forces at which a lane is done. It doubles in each of the steps `LOOSENING`, since
/// rounding can keep a stiff contact from it.
const TOLERANCE: f64 = 1e-4;
const LOOSENING: std::ops::Range<usize> = 10..16;
const BISECTIONS: usize = 8;

/// One row's `u = Ja − a_ref` and its `λ`, with what a whole step would add to each.
#[derive(Clone, Copy)]
pub(super) struct Ray<L> {
    pub at: L,
    pub step: L,
    force: L,
    rise: L,
}

impl<L: Lanes> Ray<L> {
    #[inline(always)]
    pub fn new(at: L) -> Self {
        let zero = at.splat(0.0);
        Self { at, step: zero, force: zero, rise: zero }
    }

    #[inline(always)]
    pub fn aim(&mut self, end: L, force: L) {
        self.step = end - self.at;
        self.rise = force - self.force;
    }

    #[inline(always)]
    pub fn point(&self, along: L) -> L {
        along.mul_add(self.step, self.at)
    }

    #[inline(always)]
    pub fn end(&self) -> L {
        self.at + self.step
    }

    #[inline(always)]
    pub fn balance(&self, along: L) -> L {
        along.mul_add(self.rise, self.force)
    }

    #[inline(always)]
    fn advance(&mut self, along: L) {
        (self.at, self.force) = (self.point(along), self.balance(along));
    }
}

/// How far the quadratics' forces are from the true ones, and how large those are, each as `Σ f² / D`.
pub(super) struct Residual<L> {
    error: L,
    size: L,
}

impl<L: Lanes> Residual<L> {
    #[inline(always)]
    pub fn add(&mut self, mass: L, modelled: L, force: L) {
        let zero = mass.splat(0.0);
        let weight = zero.if_below(mass, zero.splat(1.0) / mass, zero);
        self.error = ((modelled - force) * weight).mul_add(modelled - force, self.error);
        self.size = (force * weight).mul_add(force, self.size);
    }
}

pub(super) struct Newton<L, const N: usize> {
    pub cones: Cones<L, N>,
    pub joints: Vec<JointRow<L>>,
    loads: Vec<JointLoad<L>>,
    pairs: PairContacts<L, N>,
}

impl<L: Lanes, const N: usize> Newton<L, N> {
    pub fn new() -> Self {
        Self { cones: Cones::new(), joints: vec![], loads: vec![], pairs: PairContacts::new() }
    }

    /// Leaves the accelerations in the `system`, and returns in how many lanes they are not exact. A lane that is done
    /// repeats its solution while it waits for the others.
    #[inline(never)]
    pub fn solve<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        free_loads: &[JointLoad<L>],
        system: &mut Articulated<L, N>,
    ) -> u64 {
        let zero = tree.zero;
        let mut tolerance = TOLERANCE;
        let mut slack = zero;
        for step in 0..MAX_STEPS {
            self.solve_quadratics(model, tree, free_loads, system);
            tolerance *= if LOOSENING.contains(&step) { 2.0 } else { 1.0 };
            let goes_on = vectorized!(zero, {
                let mut residual = Residual { error: zero, size: zero };
                self.cones.aim(&system.solution, &mut residual);
                for row in &mut self.joints {
                    row.aim(&system.solution, &mut residual);
                }
                slack = residual.size * zero.splat(tolerance * tolerance) - residual.error;
                slack.any_negative() && step + 1 < MAX_STEPS
            });
            if !goes_on {
                break;
            }
            vectorized!(zero, {
                // The first guess is no solution of anything, so no line leads from it.
                let along = if step == 0 { zero.splat(1.0) } else { self.search(zero, slack) };
                let along = slack.if_below(zero, along, zero);
                for ray in self.cones.rays() {
                    ray.advance(along);
                }
                for row in &mut self.joints {
                    row.ray.advance(along);
                }
            });
        }
        (0..L::COUNT).filter(|&lane| slack.get(lane) < 0.0).count() as u64
    }

    #[inline(never)]
    fn solve_quadratics<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        free_loads: &[JointLoad<L>],
        system: &mut Articulated<L, N>,
    ) {
        let Self { cones, joints, loads, pairs } = self;
        free_loads.clone_into(loads);
        vectorized!(tree.zero, {
            for row in &*joints {
                row.add_to(loads);
            }
            pairs.restart(false);
            cones.linearise(pairs);
        });
        vectorized!(
            tree.zero,
            system.ascend(
                model,
                &tree.frames,
                loads,
                #[inline(always)]
                |link, subtree: &mut Subtree<L, N>| cones.add_rows(link, subtree),
            )
        );
        if !pairs.is_empty() {
            vectorized!(tree.zero, pairs.solve(model, &tree.frames, system));
        }
        vectorized!(tree.zero, system.descend(model, &tree.frames));
    }

    /// The share of the step at which the cost is least, in the lanes where `slack` is negative.
    #[inline(always)]
    fn search(&self, zero: L, slack: L) -> L {
        let one = zero.splat(1.0);
        let [mut low, mut high] = [zero, one];
        let [mut low_slope, mut high_slope] = [zero; 2];
        let mut overshoot = zero;
        // The slopes at both ends come first.
        for round in 0..2 + BISECTIONS {
            let along = if round < 2 { [high, low][round] } else { (low + high) * zero.splat(0.5) };
            let mut slope = zero;
            for row in &self.joints {
                slope = slope + row.slope(along);
            }
            self.cones.add_slope(along, &mut slope);
            match round {
                0 => (overshoot, high_slope) = (slope, slope),
                1 => low_slope = slope,
                _ => {
                    (low, low_slope) =
                        (slope.if_below(zero, along, low), slope.if_below(zero, slope, low_slope));
                    (high, high_slope) =
                        (slope.if_below(zero, high, along), slope.if_below(zero, high_slope, slope));
                }
            }
            if !(-overshoot).max(slack).any_negative() {
                return one;
            }
        }
        let share = low_slope.if_below(zero, low_slope / (low_slope - high_slope), one);
        zero.if_below(overshoot, share.mul_add(high - low, low), one)
    }
}
