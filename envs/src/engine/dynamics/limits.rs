//! Joint limits. An active row only adds armature and torque to its own joint.

use super::articulated::Solution;
use super::geometry::Coordinate;
use super::joint_rows::JointRow;
use super::lanes::Lanes;
use super::model::Model;
use super::row::{Row, SoftConstraint, Switches, soft_constraint};
use super::tree::JointLoad;

struct LimitRow<L> {
    link: usize,
    /// Whether the joint is past the limit in any lane.
    is_touching: bool,
    /// +1 at the lower limit and −1 at the upper.
    sign: L,
    /// `D`, or 0 in lanes that are within the range.
    mass: L,
    row: Row<L>,
}

pub(super) struct JointLimits<L> {
    /// One for each limit of the model.
    rows: Vec<LimitRow<L>>,
    /// The indices of those that touch.
    touching: Vec<usize>,
}

impl<L: Lanes> JointLimits<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let row = Row { reference: zero, active: zero };
        let rows = model.limits.iter().map(|limit| LimitRow {
            link: limit.link,
            is_touching: false,
            sign: zero,
            mass: zero,
            row,
        });
        Self { rows: rows.collect(), touching: vec![] }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.touching.is_empty()
    }

    /// Finds the joints that are past a limit. If `is_warm`, their rows start as the last solve left them.
    #[inline(always)]
    pub fn detect(&mut self, model: &Model, coordinates: &[Coordinate<L>], is_warm: bool) {
        self.touching.clear();
        for (index, (limit, own)) in model.limits.iter().zip(&mut self.rows).enumerate() {
            let Coordinate { position, velocity } = coordinates[limit.link];
            let zero = position.splat(0.0);
            let above = position - zero.splat(limit.range[0]);
            let below = zero.splat(limit.range[1]) - position;
            let distance = above.min(below);
            let was_touching = std::mem::replace(&mut own.is_touching, distance.any_negative());
            if own.is_touching {
                let last_mass = if is_warm && was_touching { own.mass } else { zero };
                let SoftConstraint { push, mass } =
                    soft_constraint(&limit.spring, zero.splat(limit.mass), distance);
                own.sign = above.if_below(below, zero.splat(1.0), zero.splat(-1.0));
                own.mass = mass;
                own.row.restart(&limit.spring, push, own.sign * velocity, mass, last_mass);
                self.touching.push(index);
            }
        }
    }

    /// Appends the rows, each guessed to be active.
    #[inline(always)]
    pub fn list(&self, rows: &mut Vec<JointRow<L>>) {
        for &index in &self.touching {
            let LimitRow { link, sign, mass, row, .. } = self.rows[index];
            let bounds = [mass.splat(0.0), mass.splat(f64::INFINITY)];
            rows.push(JointRow::new(link, sign, row.reference, mass, bounds, mass.splat(-1.0)));
        }
    }

    /// Adds `D JᵀJ` and `D a_ref Jᵀ` of each active row to the joints' `loads`.
    #[inline(always)]
    pub fn add_active_rows(&self, loads: &mut [JointLoad<L>]) {
        for &index in &self.touching {
            let LimitRow { link, sign, row, .. } = &self.rows[index];
            let load = &mut loads[*link];
            load.armature = load.armature + row.active;
            load.torque = load.torque + *sign * row.active * row.reference;
        }
    }

    #[inline(always)]
    pub fn update_rows<const N: usize>(&mut self, solution: &[Solution<L, N>], switches: &mut Switches<L>) {
        for &index in &self.touching {
            let LimitRow { link, sign, mass, row, .. } = &mut self.rows[index];
            row.update(*sign * solution[*link].acceleration, *mass, switches);
        }
    }

    /// Adds the rows' forces at the `solution` to the joints' `loads`.
    #[inline(always)]
    pub fn add_forces<const N: usize>(&self, solution: &[Solution<L, N>], loads: &mut [JointLoad<L>]) {
        for &index in &self.touching {
            let LimitRow { link, sign, row, .. } = self.rows[index];
            loads[link].torque = loads[link].torque + sign * row.force(sign * solution[link].acceleration);
        }
    }
}
