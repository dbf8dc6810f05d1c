//! Friction cones of any kind, as [Newton's method](super::newton) takes them.
//!
//! A cone's first row is its normal. Each other is a tangent or a turn, times its friction. With `u = Ja − a_ref`
//! and `T` the length of all of it but `u₀`, the forces of MuJoCo's elliptic cone are
//!
//! ```text
//! f₀ = max(0, −D u₀, D (T − u₀) / (1 + μ²))        fⱼ = −uⱼ · min(D / μ², f₀ / T)
//! ```
//!
//! which are those of a contact that parts, sticks or slips. An edge of a pyramid is a cone of one row.

use std::ops::Range;

use super::algebra::Vector;
use super::articulated::{Solution, Subtree};
use super::geometry::Geometry;
use super::lanes::Lanes;
use super::mechanism::Listed;
use super::model::Model;
use super::newton::{Ray, Residual};
use super::pair_contacts::{Contact, PairContacts, tangents};
use super::row::{Row, SoftConstraint, soft_constraint};
use super::tree::Tree;

struct ConeRow<L, const N: usize> {
    /// `J`, as a force on the second link.
    unit: Vector<L, N>,
    reference: L,
    ray: Ray<L>,
    /// `uⱼ / T` while the cone slips, and else 0.
    direction: L,
}

struct Cone<L> {
    key: [usize; 3],
    /// The first link, unless that is the world, and the second.
    base: Option<usize>,
    link: usize,
    rows: Range<usize>,
    /// `D`, `D / μ²` and `D / (1 + μ²)`, or 0 in lanes that do not touch.
    mass: L,
    sticking: L,
    slipping: L,
    /// The cost's curvature where it is now: along `J₀ − Σ directionⱼ Jⱼ`, and across the direction.
    along: L,
    across: L,
}

/// A cone's `f₀`, and what each other `uⱼ` is multiplied by.
struct Forces<L> {
    normal: L,
    drag: L,
}

impl<L: Lanes> Cone<L> {
    /// At `u₀` and `T²`.
    #[inline(always)]
    fn forces(&self, first: L, squares: L) -> Forces<L> {
        let zero = first.splat(0.0);
        if self.rows.len() == 1 {
            return Forces { normal: (-self.mass * first).max(zero), drag: zero };
        }
        let length = (squares + zero.splat(1e-30)).sqrt();
        let normal = (-self.mass * first).max(self.slipping * (length - first)).max(zero);
        Forces { normal, drag: self.sticking.min(normal / length) }
    }
}

pub(super) struct Cones<L, const N: usize> {
    cones: Vec<Cone<L>>,
    rows: Vec<ConeRow<L, N>>,
    /// Those of the solve before.
    last_cones: Vec<Cone<L>>,
    last_rows: Vec<ConeRow<L, N>>,
}

impl<L: Lanes, const N: usize> Cones<L, N> {
    pub fn new() -> Self {
        Self { cones: vec![], rows: vec![], last_cones: vec![], last_rows: vec![] }
    }

    /// Starts a solve with no cones. If `is_warm`, those that are added start as the last solve left them.
    pub fn restart(&mut self, is_warm: bool) {
        std::mem::swap(&mut self.cones, &mut self.last_cones);
        std::mem::swap(&mut self.rows, &mut self.last_rows);
        self.cones.clear();
        self.rows.clear();
        if !is_warm {
            self.last_cones.clear();
        }
    }

    /// Adds the cones of a contact.
    #[inline(always)]
    pub fn add<G: Geometry<L, N>>(&mut self, model: &Model, tree: &Tree<L, G, N>, listed: &Listed<L>) {
        let zero = tree.zero;
        let Contact { point, mut normal, distance } = listed.contact;
        let (base, link) = match listed.links {
            [base, Some(link)] => (base, link),
            [Some(link), None] => {
                normal = normal * zero.splat(-1.0);
                (None, link)
            }
            [None, None] => return,
        };
        let [mut first, _] = tangents(normal);
        if let Some(guide) = listed.guide {
            let shadow = guide.plus_scaled(-guide.dot(normal), normal);
            let own = shadow.normalised();
            for axis in 0..3 {
                first[axis] = zero.splat(1e-12).if_below(shadow.length(), own[axis], first[axis]);
            }
        }
        let second = normal.cross(first);
        let contact = model.contact(listed.surface);
        let grip = &tree.constants.grips[listed.surface];
        let units = [
            G::force_at(point, normal),
            G::force_at(point, first) * grip.frictions[0],
            G::force_at(point, second) * grip.frictions[1],
            G::couple(normal) * grip.frictions[2],
            G::couple(first) * grip.frictions[3],
            G::couple(second) * grip.frictions[4],
        ];
        let is_whole = model.is_elliptic || !contact.has_friction;
        let mass = if is_whole { grip.mass } else { tree.constants.pyramids[listed.surface].mass };
        let SoftConstraint { push, mass } = soft_constraint(&contact.spring, mass, distance);
        let damping =
            (tree.frames[link].velocity - tree.frame(base).velocity) * -zero.splat(contact.spring.damping);
        for edge in 0..if is_whole { 1 } else { 2 * (contact.dimensions - 1) } {
            let key = [listed.key[0], listed.key[1], edge];
            let slant = if is_whole { 0.0 } else { [1.0, -1.0][edge % 2] };
            let edge = units[0].plus_scaled(zero.splat(slant), units[1 + edge / 2]);
            let last = self.last_cones.iter().find(|last| last.key == key);
            let start = self.rows.len();
            for (row, unit) in units.iter().enumerate().take(if is_whole { contact.dimensions } else { 1 }) {
                let unit = if row == 0 { edge } else { *unit };
                // A new contact is guessed to stick.
                let mut guess = zero.splat(if row == 0 { -1.0 } else { 0.0 });
                if let Some(last) = last {
                    let kept =
                        zero.if_below(last.mass, self.last_rows[last.rows.start + row].ray.end(), guess);
                    guess = zero.if_below(mass, kept, guess);
                }
                let reference = damping.dot(unit) + if row == 0 { push } else { zero };
                self.rows.push(ConeRow { unit, reference, ray: Ray::new(guess), direction: zero });
            }
            self.cones.push(Cone {
                key,
                base,
                link,
                rows: start..self.rows.len(),
                mass,
                sticking: mass / grip.softness,
                slipping: mass / (grip.softness + zero.splat(1.0)),
                along: zero,
                across: zero,
            });
        }
    }

    /// Finds the quadratic that each cone's cost is near, and gives `pairs` its rows if it is between two links.
    #[inline(always)]
    pub fn linearise(&mut self, pairs: &mut PairContacts<L, N>) {
        for cone in &mut self.cones {
            let zero = cone.mass.splat(0.0);
            let (first, others) = self.rows[cone.rows.clone()].split_first_mut().expect("a cone has rows");
            let mut squares = zero;
            for row in &*others {
                squares = row.ray.at.mul_add(row.ray.at, squares);
            }
            let Forces { normal, drag } = cone.forces(first.ray.at, squares);
            let stuck = -cone.mass * first.ray.at;
            cone.along = zero.if_below(normal, stuck.if_below(normal, cone.slipping, cone.mass), zero);
            cone.across = drag;
            for row in others {
                row.direction =
                    stuck.if_below(normal, row.ray.at / (squares + zero.splat(1e-30)).sqrt(), zero);
            }
            if cone.base.is_some() {
                each_row(
                    cone,
                    &self.rows,
                    #[inline(always)]
                    |unit, row| pairs.add_row([cone.base, Some(cone.link)], unit, row),
                );
            }
        }
    }

    /// Adds `D JᵀJ` and `D a_ref Jᵀ` of the rows between the world and a `link`.
    #[inline(always)]
    pub fn add_rows(&self, link: usize, subtree: &mut Subtree<L, N>) {
        for cone in &self.cones {
            if cone.link == link && cone.base.is_none() {
                each_row(
                    cone,
                    &self.rows,
                    #[inline(always)]
                    |unit, Row { reference, active }| {
                        subtree.inertia.add_outer(unit * active, unit);
                        subtree.force = subtree.force.plus_scaled(active * reference, unit);
                    },
                );
            }
        }
    }

    /// Points the rays at a `solution` of the quadratics.
    #[inline(always)]
    pub fn aim(&mut self, solution: &[Solution<L, N>], residual: &mut Residual<L>) {
        for cone in &self.cones {
            let zero = cone.mass.splat(0.0);
            let mut motion = solution[cone.link].motion;
            if let Some(base) = cone.base {
                motion = motion - solution[base].motion;
            }
            let rows = &mut self.rows[cone.rows.clone()];
            let mut excess = [zero; 6];
            let [mut slip, mut squares] = [zero; 2];
            for (index, row) in rows.iter().enumerate() {
                excess[index] = motion.dot(row.unit) - row.reference;
                if index > 0 {
                    slip = row.direction.mul_add(excess[index], slip);
                    squares = excess[index].mul_add(excess[index], squares);
                }
            }
            let push = cone.along * (slip - excess[0]);
            let Forces { normal, drag } = cone.forces(excess[0], squares);
            rows[0].ray.aim(excess[0], push);
            residual.add(cone.mass, push, normal);
            for (row, &excess) in rows.iter_mut().zip(&excess).skip(1) {
                let modelled = -(push * row.direction + cone.across * (excess - row.direction * slip));
                row.ray.aim(excess, modelled);
                residual.add(cone.mass, modelled, -drag * excess);
            }
        }
    }

    /// Adds to `sum` the cones' part in the slope of the cost, so far `along` their rays.
    #[inline(always)]
    pub fn add_slope(&self, along: L, sum: &mut L) {
        for cone in &self.cones {
            let (first, others) = self.rows[cone.rows.clone()].split_first().expect("a cone has rows");
            let [mut squares, mut outward, mut balance] = [along.splat(0.0); 3];
            for ConeRow { ray, .. } in others {
                let excess = ray.point(along);
                squares = excess.mul_add(excess, squares);
                outward = excess.mul_add(ray.step, outward);
                balance = ray.step.mul_add(ray.balance(along), balance);
            }
            let Forces { normal, drag } = cone.forces(first.ray.point(along), squares);
            *sum = *sum
                + first.ray.step.mul_add(first.ray.balance(along) - normal, drag.mul_add(outward, balance));
        }
    }

    #[inline(always)]
    pub fn rays(&mut self) -> impl Iterator<Item = &mut Ray<L>> {
        self.rows.iter_mut().map(|row| &mut row.ray)
    }
}

/// Shows `see` the rows whose squares make a `cone`'s quadratic.
#[inline(always)]
fn each_row<L: Lanes, const N: usize>(
    cone: &Cone<L>,
    rows: &[ConeRow<L, N>],
    mut see: impl FnMut(Vector<L, N>, Row<L>),
) {
    let (first, others) = rows[cone.rows.clone()].split_first().expect("a cone has rows");
    let mut slip_reference = cone.mass.splat(0.0);
    let mut slip = Vector::all(slip_reference);
    for row in others {
        slip = slip.plus_scaled(row.direction, row.unit);
        slip_reference = row.direction.mul_add(row.reference, slip_reference);
    }
    see(first.unit - slip, Row { reference: first.reference - slip_reference, active: cone.along });
    for row in others {
        let reference = row.reference - row.direction * slip_reference;
        see(row.unit.plus_scaled(-row.direction, slip), Row { reference, active: cone.across });
    }
}
