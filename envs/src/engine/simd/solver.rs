//! Solves MuJoCo's soft contacts and limits. With rows `J`, reference accelerations `a_ref` and
//! masses `D`:
//!
//! `a = argmin ½ (a − M⁻¹f)ᵀ M (a − M⁻¹f) + Σ ½ D · min(0, Ja − a_ref)²`
//!
//! A row with `Ja < a_ref` is active.

use super::ground_contacts::GroundContacts;
use super::lanes::Lanes;
use super::limits::JointLimits;
use super::model::Model;
use super::pair_contacts::PairContacts;
use super::tree::Tree;

/// Newton steps after which a lane whose active set still changes keeps its last one.
const MAX_NEWTON_STEPS: usize = 12;

/// The rows that touch in at least one lane. Elsewhere they add exact zeros, so that a lane's
/// result does not depend on its neighbours.
pub(super) struct Constraints<L> {
    ground: GroundContacts<L>,
    limits: JointLimits<L>,
    pairs: PairContacts<L>,
}

impl<L: Lanes> Constraints<L> {
    pub fn new(model: &Model) -> Self {
        Self {
            ground: GroundContacts::new(model),
            limits: JointLimits::new(model),
            pairs: PairContacts::new(),
        }
    }

    /// Finds what touches.
    #[inline(always)]
    pub fn detect(&mut self, model: &Model, tree: &Tree<L>) {
        self.ground.detect(model, tree);
        self.pairs.detect(model, tree);
        self.limits.detect(model, tree);
    }

    /// Active-set Newton: solves `(M + Σ D JᵀJ) a = f + Σ D a_ref Jᵀ` until the set holds. A lane
    /// that has settled repeats the same solution while it waits for the others.
    #[inline(always)]
    pub fn solve_active_set(&mut self, model: &Model, tree: &mut Tree<L>) {
        if self.ground.is_empty() && self.limits.is_empty() && self.pairs.len() == 0 {
            return;
        }
        for _ in 0..MAX_NEWTON_STEPS {
            if self.pairs.len() > 0 {
                self.solve_pair_forces(model, tree);
            }
            self.begin_solve(tree);
            self.pairs.add_forces(tree);
            tree.solve(model);
            let switched = self.pairs.update_rows(tree);
            let switched = self.ground.update_rows(tree, switched);
            if !self.limits.update_rows(tree, switched).any_negative() {
                break;
            }
        }
    }

    /// Adds the forces that [`Self::solve_active_set`] found to the tree's system.
    #[inline(always)]
    pub fn add_forces(&self, tree: &mut Tree<L>) {
        self.pairs.add_forces(tree);
        self.ground.add_forces(tree);
        self.limits.add_forces(tree);
    }

    /// Finds the forces between geoms under the current active set, at a solve for each edge.
    #[inline(always)]
    fn solve_pair_forces(&mut self, model: &Model, tree: &mut Tree<L>) {
        for column in 0..=self.pairs.len() {
            self.begin_solve(tree);
            if column < self.pairs.len() {
                self.pairs.probe(column, tree);
            }
            tree.solve(model);
            self.pairs.record(column, tree);
        }
        self.pairs.find_forces();
    }

    /// Starts the tree's system with the active rows that fold into it: the ground's and the limits'.
    #[inline(always)]
    fn begin_solve(&self, tree: &mut Tree<L>) {
        tree.begin_solve();
        self.ground.add_active_rows(tree);
        self.limits.add_active_rows(tree);
    }
}
