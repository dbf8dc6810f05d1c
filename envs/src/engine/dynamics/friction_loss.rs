//! Dry friction in joints: a row that holds its joint still, with a force of at most `frictionloss`.

use super::articulated::Solution;
use super::geometry::Coordinate;
use super::joint_rows::JointRow;
use super::lanes::Lanes;
use super::model::Model;
use super::row::Switches;
use super::tree::JointLoad;

#[derive(Clone, Copy)]
struct FrictionRow<L> {
    link: usize,
    /// The reference acceleration `a_ref`.
    reference: L,
    /// `D`.
    mass: L,
    /// The largest force.
    bound: L,
    /// 0 while the joint sticks, and the sign of the force while it slips.
    slip: L,
}

impl<L: Lanes> FrictionRow<L> {
    /// `D` where the joint sticks, and 0 elsewhere.
    #[inline(always)]
    fn active(&self) -> L {
        self.mass - self.mass * self.slip.abs()
    }

    /// What `slip` should be at a joint's `acceleration`.
    #[inline(always)]
    fn slip_at(&self, acceleration: L) -> L {
        let one = acceleration.splat(1.0);
        let force = self.mass * (self.reference - acceleration);
        self.bound.if_below(force, one, force.if_below(-self.bound, -one, one.splat(0.0)))
    }
}

pub(super) struct FrictionLoss<L> {
    rows: Vec<FrictionRow<L>>,
}

impl<L: Lanes> FrictionLoss<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let rows = model.frictions.iter().map(|friction| FrictionRow {
            link: friction.link,
            reference: zero,
            mass: zero.splat(friction.mass),
            bound: zero,
            slip: zero,
        });
        Self { rows: rows.collect() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Starts a solve, with the guess that no joint accelerates. The bounds are multiplied by `scale`.
    #[inline(always)]
    pub fn restart(&mut self, model: &Model, coordinates: &[Coordinate<L>], scale: L) {
        for (friction, row) in model.frictions.iter().zip(&mut self.rows) {
            row.reference = -scale.splat(friction.damping) * coordinates[row.link].velocity;
            row.bound = scale.splat(friction.force) * scale;
            row.slip = row.slip_at(scale.splat(0.0));
        }
    }

    /// Makes its rows all of `rows`. If `is_warm`, each is guessed to be as the one in its place ended.
    #[inline(always)]
    pub fn list(&self, rows: &mut Vec<JointRow<L>>, is_warm: bool) {
        rows.truncate(if is_warm { self.rows.len() } else { 0 });
        for (index, &FrictionRow { link, reference, mass, bound, .. }) in self.rows.iter().enumerate() {
            let mut row = JointRow::new(link, mass.splat(1.0), reference, mass, [-bound, bound], -reference);
            match rows.get_mut(index) {
                Some(last) => {
                    row.ray.at = last.ray.end();
                    *last = row;
                }
                None => rows.push(row),
            }
        }
    }

    #[inline(always)]
    pub fn add_active_rows(&self, loads: &mut [JointLoad<L>]) {
        for row in &self.rows {
            let load = &mut loads[row.link];
            load.armature = load.armature + row.active();
            load.torque = load.torque + row.active().mul_add(row.reference, row.slip * row.bound);
        }
    }

    /// A joint that would slip the other way sticks first. Otherwise it could swing between the two for ever.
    #[inline(always)]
    pub fn update_rows<const N: usize>(&mut self, solution: &[Solution<L, N>], switches: &mut Switches<L>) {
        for row in &mut self.rows {
            let zero = row.slip.splat(0.0);
            let wanted = row.slip_at(solution[row.link].acceleration);
            let wanted = (wanted * row.slip).if_below(zero, zero, wanted);
            switches.switch(&mut row.slip, wanted);
        }
    }

    /// Adds the rows' forces at the `solution` to the joints' `loads`.
    #[inline(always)]
    pub fn add_forces<const N: usize>(&self, solution: &[Solution<L, N>], loads: &mut [JointLoad<L>]) {
        for row in &self.rows {
            let force = row.mass * (row.reference - solution[row.link].acceleration);
            loads[row.link].torque = loads[row.link].torque + force.clamp(-row.bound, row.bound);
        }
    }
}
