//! Joint limits. An active row only adds armature and torque to its own joint.

use super::lanes::Lanes;
use super::model::Model;
use super::row::{Row, SoftConstraint, soft_constraint};
use super::tree::Tree;

struct LimitRow<L> {
    link: usize,
    /// +1 at the lower limit and −1 at the upper.
    sign: L,
    /// `D`, or 0 in lanes that are within the range.
    mass: L,
    row: Row<L>,
}

/// The joints that are past a limit in at least one lane.
pub(super) struct JointLimits<L> {
    rows: Vec<LimitRow<L>>,
}

impl<L: Lanes> JointLimits<L> {
    pub fn new(model: &Model) -> Self {
        Self { rows: Vec::with_capacity(model.limits.len()) }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Finds the joints that are past a limit.
    #[inline(always)]
    pub fn detect(&mut self, model: &Model, tree: &Tree<L>) {
        let zero = tree.zero;
        self.rows.clear();
        for limit in &model.limits {
            let joint = tree.coordinates[limit.link];
            let above = joint.position - zero.splat(limit.range[0]);
            let below = zero.splat(limit.range[1]) - joint.position;
            let distance = above.min(below);
            if distance.any_negative() {
                let sign = above.if_below(below, zero.splat(1.0), zero.splat(-1.0));
                let SoftConstraint { push, mass } =
                    soft_constraint(&limit.spring, zero.splat(limit.mass), distance);
                let row = Row::new(&limit.spring, push, sign * joint.velocity, mass);
                self.rows.push(LimitRow { link: limit.link, sign, mass, row });
            }
        }
    }

    /// Adds `D JᵀJ` and `D a_ref Jᵀ` of each active row to the tree's system.
    #[inline(always)]
    pub fn add_active_rows(&self, tree: &mut Tree<L>) {
        for LimitRow { link, sign, row, .. } in &self.rows {
            let load = &mut tree.system[*link];
            load.armature = load.armature + row.active;
            load.torque = load.torque + *sign * row.active * row.reference;
        }
    }

    /// Updates each row from the tree's solution, and adds what [`Row::update`] returns to `switched`.
    #[inline(always)]
    pub fn update_rows(&mut self, tree: &Tree<L>, mut switched: L) -> L {
        for LimitRow { link, sign, mass, row } in &mut self.rows {
            switched = switched + row.update(*sign * tree.solution[*link].acceleration, *mass);
        }
        switched
    }

    /// Adds the rows' forces to the tree's system.
    #[inline(always)]
    pub fn add_forces(&self, tree: &mut Tree<L>) {
        for LimitRow { link, sign, row, .. } in &self.rows {
            tree.system[*link].torque = tree.system[*link].torque + *sign * row.force;
        }
    }
}
