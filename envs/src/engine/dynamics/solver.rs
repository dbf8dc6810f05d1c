//! Solves MuJoCo's soft contacts and limits. With rows `J`, reference accelerations `a_ref` and
//! masses `D`:
//!
//! `a = argmin ½ (a − M⁻¹f)ᵀ M (a − M⁻¹f) + Σ ½ D · min(0, Ja − a_ref)²`
//!
//! A row with `Ja < a_ref` is active. The solver has the rows that touch in at least one lane. Elsewhere
//! they add exact zeros, so that a lane's result does not depend on its neighbours.

use super::actuation::Actuation;
use super::algebra::{Vector, point, unrolled};
use super::articulated::{Articulated, Subtree};
use super::friction_loss::FrictionLoss;
use super::geometry::Geometry;
use super::ground_contacts::GroundContacts;
use super::gyroscopic;
use super::lanes::{Lanes, vectorized};
use super::limits::JointLimits;
use super::mechanism::{Contacts, Mechanism};
use super::model::Model;
use super::newton::Newton;
use super::pair_contacts::PairContacts;
use super::row::Switches;
use super::tree::{JointLoad, Tree};

/// Newton steps in which every row may switch. After them a lane is probably going round in circles.
const BOLD_NEWTON_STEPS: usize = 12;
/// It then goes on a row at a time, and after so many keeps its last solution.
const MAX_NEWTON_STEPS: usize = 60;

pub(super) struct Solver<L, const N: usize> {
    pub actuation: Actuation<L>,
    contacts: Contacts<L, N>,
    limits: JointLimits<L>,
    friction: FrictionLoss<L>,
    /// Each joint's load with nothing touching the robot.
    free_loads: Vec<JointLoad<L>>,
    /// The same with the rows of limits and friction.
    loads: Vec<JointLoad<L>>,
    pub system: Articulated<L, N>,
    newton: Newton<L, N>,
    /// Room for the joints' accelerations.
    explicit: Vec<L>,
    /// How often a lane has run out of Newton steps.
    pub unconverged: u64,
}

/// What the passes over the tree take in.
#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Active,
    /// None, since their forces are among the others.
    Resolved,
}

impl<L: Lanes, const N: usize> Solver<L, N> {
    pub fn new(model: &Model, zero: L) -> Self {
        let loads = vec![JointLoad { armature: zero, torque: zero }; model.links.len()];
        Self {
            actuation: Actuation::new(model, zero),
            contacts: Contacts { ground: GroundContacts::new(model, zero), pairs: PairContacts::new() },
            limits: JointLimits::new(model, zero),
            friction: FrictionLoss::new(model, zero),
            free_loads: loads.clone(),
            loads,
            system: Articulated::new(model, zero),
            newton: Newton::new(),
            explicit: vec![],
            unconverged: 0,
        }
    }

    /// Leaves the joints' accelerations in the system's solution. If `is_warm`, the search starts from the
    /// active set of the last call, which must have been for the same `tree`.
    pub fn accelerate<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        mechanism: &mut dyn Mechanism<L, G, N>,
        tree: &mut Tree<L, G, N>,
        is_warm: bool,
    ) {
        self.load_joints(model, tree, is_warm);
        // A model with cones always runs in space.
        if N == 6 && model.has_cones {
            self.solve_cones(model, mechanism, tree, is_warm);
        } else {
            self.solve_pyramids(model, mechanism, tree, is_warm);
        }
        for joint in &model.free_joints {
            vectorized!(tree.zero, {
                let pose = &tree.frames[joint.link + 5].pose;
                let turns = &mut self.system.solution[joint.link + 3..][..3];
                let axes = pose.directions(&[0, 1, 2].map(|axis| point(*nalgebra::Vector3::ith_axis(axis))));
                let local = Vector([turns[0].acceleration, turns[1].acceleration, turns[2].acceleration])
                    .along(&axes);
                unrolled!(i < 3 => turns[i].acceleration = local[i]);
            });
            if joint.is_implicit {
                gyroscopic::make_implicit(model.timestep, tree, joint.link, &mut self.system.solution);
            }
        }
    }

    /// Notes in the tree's summary which geoms touch, if the model senses that.
    pub fn sense<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        mechanism: &mut dyn Mechanism<L, G, N>,
        tree: &mut Tree<L, G, N>,
    ) {
        if model.sensed.is_empty() {
            return;
        }
        self.contacts.list(|contacts| mechanism.find_contacts(model, tree, contacts));
        tree.summary.gaps.fill(tree.zero);
        vectorized!(tree.zero, {
            for listed in self.contacts.listed() {
                for geom in model.sensed[listed.surface] {
                    tree.summary.gaps[geom] = tree.summary.gaps[geom].min(listed.contact.distance);
                }
            }
        });
    }

    #[inline(always)]
    fn solve_pyramids<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        mechanism: &mut dyn Mechanism<L, G, N>,
        tree: &mut Tree<L, G, N>,
        is_warm: bool,
    ) {
        self.contacts.ground.restart(is_warm);
        self.contacts.pairs.restart(is_warm);
        mechanism.find_contacts(model, tree, &mut self.contacts);
        let is_free = self.contacts.ground.is_empty()
            && self.limits.is_empty()
            && self.friction.is_empty()
            && self.contacts.pairs.is_empty();
        let is_implicit = model.integrator.has_implicit_damping();
        if !(is_free && is_implicit) {
            self.solve_active_set(model, tree);
        }
        if is_implicit {
            self.damp_implicitly(model, tree);
        }
    }

    #[inline(never)]
    fn solve_cones<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        mechanism: &mut dyn Mechanism<L, G, N>,
        tree: &mut Tree<L, G, N>,
        is_warm: bool,
    ) {
        self.contacts.list(|contacts| mechanism.find_contacts(model, tree, contacts));
        self.newton.cones.restart(is_warm);
        vectorized!(tree.zero, {
            for listed in self.contacts.listed() {
                self.newton.cones.add(model, tree, listed);
            }
            self.friction.list(&mut self.newton.joints, is_warm);
            self.limits.list(&mut self.newton.joints);
        });
        self.unconverged += self.newton.solve(model, tree, &self.free_loads, &mut self.system);
        if !model.integrator.has_implicit_damping() {
            return;
        }
        // A stiff cone's force is too coarse in `f32` to start from. With `B` for `dt · damping`, the implicit
        // accelerations are also `a − (M + B)⁻¹ B a`.
        self.explicit.clear();
        self.explicit.extend(self.system.solution.iter().map(|own| own.acceleration));
        vectorized!(tree.zero, {
            for (load, passive) in self.loads.iter_mut().zip(&tree.constants.joints) {
                load.armature = passive.armature;
            }
            self.actuation.add_implicit_damping(model, &mut self.loads);
            for (index, load) in self.loads.iter_mut().enumerate() {
                load.torque = (self.free_loads[index].armature - load.armature) * self.explicit[index];
                tree.frames[index].force = Vector::all(tree.zero);
            }
        });
        self.solve(model, tree, Rows::Resolved);
        vectorized!(tree.zero, {
            for (own, &explicit) in self.system.solution.iter_mut().zip(&self.explicit) {
                own.acceleration = own.acceleration + explicit;
            }
        });
    }

    /// Finds the joints' loads, and the rows of their limits and friction.
    #[inline(never)]
    fn load_joints<G: Geometry<L, N>>(&mut self, model: &Model, tree: &Tree<L, G, N>, is_warm: bool) {
        vectorized!(tree.zero, {
            tree.load_joints(model, &self.actuation.held, &mut self.free_loads);
            self.actuation.add_drives(
                model,
                &tree.coordinates,
                &tree.constants.strengths,
                &mut self.free_loads,
            );
            self.limits.detect(model, &tree.coordinates, is_warm);
            self.friction.restart(model, &tree.coordinates, tree.constants.inverse_mass_scale);
        });
    }

    /// Active-set Newton: solves `(M + Σ D JᵀJ) a = f + Σ D a_ref Jᵀ` until the set holds. A lane
    /// that has settled repeats the same solution while it waits for the others.
    #[inline(never)]
    fn solve_active_set<G: Geometry<L, N>>(&mut self, model: &Model, tree: &Tree<L, G, N>) {
        vectorized!(tree.zero, {
            let mut tally = tree.zero;
            for step in 0..MAX_NEWTON_STEPS {
                self.loads.copy_from_slice(&self.free_loads);
                self.limits.add_active_rows(&mut self.loads);
                self.friction.add_active_rows(&mut self.loads);
                self.solve(model, tree, Rows::Active);
                if step + 1 == MAX_NEWTON_STEPS {
                    break;
                }
                let solution = &self.system.solution[..];
                let mut switches = Switches { tally: tree.zero, is_cautious: step >= BOLD_NEWTON_STEPS };
                self.contacts.ground.update_rows::<G, N>(solution, &mut switches);
                self.limits.update_rows(solution, &mut switches);
                self.friction.update_rows(solution, &mut switches);
                self.contacts.pairs.update_rows(solution, &mut switches);
                tally = switches.tally;
                if !tally.any_negative() {
                    return;
                }
            }
            self.unconverged += (0..L::COUNT).filter(|&lane| tally.get(lane) < 0.0).count() as u64;
        });
    }

    /// Solves `(M + dt · damping) a = f + the constraints' forces`, as MuJoCo's integrators do. This uses
    /// up the tree's forces.
    #[inline(never)]
    fn damp_implicitly<G: Geometry<L, N>>(&mut self, model: &Model, tree: &mut Tree<L, G, N>) {
        vectorized!(tree.zero, {
            let solution = &self.system.solution[..];
            for ((load, free), passive) in
                self.loads.iter_mut().zip(&self.free_loads).zip(&tree.constants.joints)
            {
                *load = JointLoad { armature: passive.armature, torque: free.torque };
            }
            self.actuation.add_implicit_damping(model, &mut self.loads);
            self.limits.add_forces(solution, &mut self.loads);
            self.friction.add_forces(solution, &mut self.loads);
            self.contacts.pairs.add_forces(&mut tree.frames);
            self.contacts.ground.add_forces(solution, &mut tree.frames);
        });
        self.solve(model, tree, Rows::Resolved);
    }

    /// Both passes over the tree, under `loads`.
    #[inline(never)]
    fn solve<G: Geometry<L, N>>(&mut self, model: &Model, tree: &Tree<L, G, N>, rows: Rows) {
        let Self { contacts: Contacts { ground, pairs }, loads, system, .. } = self;
        vectorized!(tree.zero, {
            let mut remaining = if rows == Rows::Active { ground.len() } else { 0 };
            system.ascend(
                model,
                &tree.frames,
                loads,
                #[inline(always)]
                |link, subtree: &mut Subtree<L, N>| {
                    ground.add_active_rows::<G, N>(link, &mut remaining, subtree)
                },
            );
        });
        if rows == Rows::Active && !pairs.is_empty() {
            vectorized!(tree.zero, pairs.solve(model, &tree.frames, system));
        }
        vectorized!(tree.zero, system.descend(model, &tree.frames));
    }
}
