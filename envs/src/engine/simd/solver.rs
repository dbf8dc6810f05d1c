//! MuJoCo's soft contacts and limits. With rows `J`, reference accelerations `a_ref` and masses `D`:
//!
//! `a = argmin ½ (a − M⁻¹f)ᵀ M (a − M⁻¹f) + Σ ½ D · min(0, Ja − a_ref)²`
//!
//! A row with `Ja < a_ref` is active, and only adds inertia and force to its own link or joint.

use super::dim2::{Inertia2, Motion2};
use super::lanes::Lanes;
use super::model::{Model, Spring};
use super::pair_contacts::PairContacts;
use super::tree::Tree;

/// Newton steps after which a lane whose active set still changes keeps its last one.
const MAX_NEWTON_STEPS: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Row<L> {
    /// `a_ref`.
    pub reference: L,
    /// `D`, or 0 in lanes where the row is not active.
    pub active: L,
    /// `D · (a_ref − Ja)` at the last solution, where active.
    pub force: L,
}

struct GroundContact<L> {
    link: usize,
    point: [L; 2],
    friction: L,
    /// `D`, or 0 in lanes that do not touch.
    mass: L,
    /// The pyramid's edges `z + μx` and `z − μx`. Its two edges across the plane both reduce to `z`.
    rows: [Row<L>; 3],
}

struct LimitRow<L> {
    link: usize,
    /// +1 at the lower limit and −1 at the upper.
    sign: L,
    mass: L,
    row: Row<L>,
}

/// The rows that touch in at least one lane. Elsewhere they add exact zeros, so that a lane's
/// result does not depend on its neighbours.
pub(super) struct Constraints<L> {
    contacts: Vec<GroundContact<L>>,
    limits: Vec<LimitRow<L>>,
    pairs: PairContacts<L>,
}

impl<L: Lanes> Row<L> {
    /// Guesses that the row will be active.
    #[inline(always)]
    pub fn new(spring: &Spring, push: L, velocity: L, mass: L) -> Self {
        Self { reference: push - push.splat(spring.damping) * velocity, active: mass, force: push.splat(0.0) }
    }

    /// Takes in `Ja`. The result is negative in lanes where the row switched on or off.
    #[inline(always)]
    pub fn update(&mut self, acceleration: L, mass: L) -> L {
        let before = self.active;
        self.force = before * (self.reference - acceleration);
        self.active = acceleration.if_below(self.reference, mass, mass.splat(0.0));
        (before - self.active).min(self.active - before)
    }
}

/// The position term of `a_ref`, and `D`, at a `distance` that is negative when touching.
#[inline(always)]
pub(super) fn soft_constraint<L: Lanes>(spring: &Spring, mass: L, distance: L) -> (L, L) {
    let (zero, one, two) = (distance.splat(0.0), distance.splat(1.0), distance.splat(2.0));
    let x = (distance.abs() * zero.splat(spring.inverse_width)).min(one);
    let ramp = x.if_below(zero.splat(0.5), two * x * x, one - two * (one - x) * (one - x));
    let [touching, deep] = spring.impedance;
    let impedance = ramp.mul_add(zero.splat(deep - touching), zero.splat(touching));
    let mass = mass * impedance / (one - impedance);
    (zero.splat(-spring.stiffness) * impedance * distance, distance.if_below(zero, mass, zero))
}

#[inline(always)]
fn along_edges<L: Lanes>([x, z]: [L; 2], friction: L) -> [L; 3] {
    [z + friction * x, z - friction * x, z]
}

impl<L: Lanes> GroundContact<L> {
    /// The sum of forces along the edges.
    #[inline(always)]
    fn resultant(&self, [forward, backward, normal]: [L; 3]) -> Motion2<L> {
        Motion2::force_at(self.point, [self.friction * (forward - backward), forward + backward + normal])
    }
}

impl<L: Lanes> Constraints<L> {
    pub fn new(model: &Model) -> Self {
        Self {
            contacts: Vec::with_capacity(model.points.len()),
            limits: Vec::with_capacity(model.limits.len()),
            pairs: PairContacts::new(),
        }
    }

    /// Finds what touches.
    #[inline(always)]
    pub fn detect(&mut self, model: &Model, tree: &Tree<L>) {
        let zero = tree.zero;
        self.contacts.clear();
        for (point, pyramid) in model.points.iter().zip(&tree.constants.pyramids) {
            let (frame, contact) = (&tree.frames[point.link], &point.contact);
            let [x, z] = frame.point(point.position);
            let distance = z - zero.splat(model.ground + point.radius + contact.margin);
            if distance.any_negative() {
                let midway =
                    distance.mul_add(zero.splat(0.5), zero.splat(model.ground + contact.margin / 2.0));
                let (at, friction) = ([x, midway], pyramid.friction);
                let (push, mass) = soft_constraint(&contact.spring, pyramid.mass, distance);
                let [forward, backward, normal] = along_edges(frame.velocity.at(at), friction);
                let rows = [
                    Row::new(&contact.spring, push, forward, mass),
                    Row::new(&contact.spring, push, backward, mass),
                    Row::new(&contact.spring, push, normal, mass + mass),
                ];
                self.contacts.push(GroundContact { link: point.link, point: at, friction, mass, rows });
            }
        }
        self.pairs.detect(model, tree);
        self.limits.clear();
        for limit in &model.limits {
            let joint = tree.coordinates[limit.link];
            let (above, below) =
                (joint.position - zero.splat(limit.range[0]), zero.splat(limit.range[1]) - joint.position);
            if above.min(below).any_negative() {
                let sign = above.if_below(below, zero.splat(1.0), zero.splat(-1.0));
                let (push, mass) = soft_constraint(&limit.spring, zero.splat(limit.mass), above.min(below));
                let row = Row::new(&limit.spring, push, sign * joint.velocity, mass);
                self.limits.push(LimitRow { link: limit.link, sign, mass, row });
            }
        }
    }

    /// Active-set Newton: solves `(M + Σ D JᵀJ) a = f + Σ D a_ref Jᵀ` until the set holds. A lane
    /// that has settled repeats the same solution while it waits for the others.
    #[inline(always)]
    pub fn solve_active_set(&mut self, model: &Model, tree: &mut Tree<L>) {
        if self.contacts.is_empty() && self.limits.is_empty() && self.pairs.len() == 0 {
            return;
        }
        for _ in 0..MAX_NEWTON_STEPS {
            if self.pairs.len() > 0 {
                self.solve_pair_forces(model, tree);
            }
            tree.begin_solve();
            self.add_active_rows(tree);
            self.pairs.add_forces(tree);
            tree.solve(model);
            if !self.update_rows(tree).any_negative() {
                break;
            }
        }
    }

    #[inline(always)]
    fn solve_pair_forces(&mut self, model: &Model, tree: &mut Tree<L>) {
        for column in 0..=self.pairs.len() {
            tree.begin_solve();
            self.add_active_rows(tree);
            if column < self.pairs.len() {
                self.pairs.probe(column, tree);
            }
            tree.solve(model);
            self.pairs.record(column, tree);
        }
        self.pairs.find_forces();
    }

    #[inline(always)]
    fn add_active_rows(&self, tree: &mut Tree<L>) {
        for contact in &self.contacts {
            let ([a, b, c], friction) = (contact.rows, contact.friction);
            let (xx, xz) = (friction * friction * (a.active + b.active), friction * (a.active - b.active));
            let load = &mut tree.system[contact.link];
            load.inertia =
                load.inertia.plus(Inertia2::of_point(contact.point, xx, xz, a.active + b.active + c.active));
            let pushes = [a.active * a.reference, b.active * b.reference, c.active * c.reference];
            load.force = load.force.plus(contact.resultant(pushes));
        }
        for LimitRow { link, sign, row, .. } in &self.limits {
            let load = &mut tree.system[*link];
            load.armature = load.armature + row.active;
            load.torque = load.torque + *sign * row.active * row.reference;
        }
    }

    #[inline(always)]
    fn update_rows(&mut self, tree: &Tree<L>) -> L {
        let mut switched = self.pairs.update_rows(tree);
        for GroundContact { link, point, friction, mass, rows } in &mut self.contacts {
            let [forward, backward, normal] = along_edges(tree.solution[*link].motion.at(*point), *friction);
            switched = switched + rows[0].update(forward, *mass) + rows[1].update(backward, *mass);
            switched = switched + rows[2].update(normal, *mass + *mass);
        }
        for LimitRow { link, sign, mass, row } in &mut self.limits {
            switched = switched + row.update(*sign * tree.solution[*link].acceleration, *mass);
        }
        switched
    }

    /// Adds the forces that `solve_active_set` found to the tree's system.
    #[inline(always)]
    pub fn add_forces(&self, tree: &mut Tree<L>) {
        self.pairs.add_forces(tree);
        for contact in &self.contacts {
            let ([a, b, c], load) = (contact.rows, &mut tree.system[contact.link]);
            load.force = load.force.plus(contact.resultant([a.force, b.force, c.force]));
        }
        for LimitRow { link, sign, row, .. } in &self.limits {
            tree.system[*link].torque = tree.system[*link].torque + *sign * row.force;
        }
    }
}
