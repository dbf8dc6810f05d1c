//! The articulated-body algorithm: accelerations from forces, in time linear in the links.
//!
//! The pass up the tree factors the system as `H⁻¹ = Σ uₖ uₖᵀ / Dₖ`, with a term for each link.

use super::algebra::{Symmetric, Vector, unrolled};
use super::geometry::{Frame, Geometry};
use super::lanes::Lanes;
use super::model::Model;
use super::tree::JointLoad;

/// A link with all that hangs from it.
#[derive(Clone, Copy)]
pub(super) struct Subtree<L, const N: usize> {
    pub inertia: Symmetric<L, N>,
    pub force: Vector<L, N>,
}

/// A subtree and the force that resists a unit acceleration of its joint, Featherstone's `U`.
#[derive(Clone, Copy)]
struct Store<L, const N: usize> {
    subtree: Subtree<L, N>,
    reaction: Vector<L, N>,
}

#[derive(Clone, Copy)]
pub(super) struct Solution<L, const N: usize> {
    /// The joint's acceleration. Until [`Articulated::descend`], it is that with the parent held still.
    pub acceleration: L,
    /// The link's acceleration, as far as joint accelerations cause it: `J a`.
    pub motion: Vector<L, N>,
    /// The joint's acceleration per unit of force, with the parent held still: `1 / D`.
    pub mobility: L,
    /// The joint's acceleration per unit of its parent's: `−U / D`.
    pub coupling: Vector<L, N>,
}

pub(super) struct Articulated<L, const N: usize> {
    stores: Vec<Store<L, N>>,
    pub solution: Vec<Solution<L, N>>,
}

impl<L: Lanes, const N: usize> Articulated<L, N> {
    pub fn new(model: &Model, zero: L) -> Self {
        let still = Vector::all(zero);
        let subtree = Subtree { inertia: Symmetric::all(zero), force: still };
        let solution = Solution { acceleration: zero, motion: still, mobility: zero, coupling: still };
        Self {
            stores: vec![Store { subtree, reaction: still }; model.links.len()],
            solution: vec![solution; model.links.len()],
        }
    }

    /// The pass from the leaves to the root. `add_contacts` gets each link alone, from the last to the first.
    #[inline(always)]
    pub fn ascend<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        frames: &[Frame<L, G, N>],
        joints: &[JointLoad<L>],
        mut add_contacts: impl FnMut(usize, &mut Subtree<L, N>),
    ) {
        let links = &model.links[..];
        let stores = &mut self.stores[..];
        let solution = &mut self.solution[..];
        let mut subtree = stores[0].subtree;
        for (index, link) in links.iter().enumerate().rev() {
            let frame = &frames[index];
            let mut children = &link.children[..];
            // In space a subtree is too large to pass through memory, so a link goes on with its first child's.
            if let (6, [others @ .., _]) = (N, children) {
                children = others;
                if link.has_mass {
                    subtree.inertia.add(&frame.pose.inertia());
                    subtree.force = subtree.force + frame.force;
                }
            } else {
                subtree = Subtree { inertia: frame.pose.inertia(), force: frame.force };
            }
            add_contacts(index, &mut subtree);
            for &child in children {
                let Store { subtree: below, reaction } = &stores[links[child].store];
                subtree.inertia.add(&below.inertia);
                subtree.inertia.add_outer(*reaction, solution[child].coupling);
                subtree.force =
                    (subtree.force + below.force).plus_scaled(-solution[child].acceleration, *reaction);
            }
            if N == 6 && index == 5 && model.has_free_root() {
                return ascend_free_root(&mut subtree, joints, solution);
            }
            let reaction = subtree.inertia.times(frame.axis);
            let mobility = reaction[0].splat(1.0) / (frame.axis.dot(reaction) + joints[index].armature);
            let own = &mut solution[index];
            own.acceleration = (joints[index].torque + frame.axis.dot(subtree.force)) * mobility;
            own.mobility = mobility;
            own.coupling = reaction * -mobility;
            if N == 6 && link.parent.is_some_and(|parent| parent + 1 == index) {
                subtree.inertia.add_outer(reaction, own.coupling);
                subtree.force = subtree.force.plus_scaled(-own.acceleration, reaction);
                continue;
            }
            let store = &mut stores[link.store];
            store.subtree.inertia.assign(&subtree.inertia);
            store.subtree.force = subtree.force;
            store.reaction = reaction;
        }
    }

    /// The pass from the root to the leaves, which completes the solution.
    #[inline(always)]
    pub fn descend<G: Geometry<L, N>>(&mut self, model: &Model, frames: &[Frame<L, G, N>]) {
        let solution = &mut self.solution[..];
        let mut first = 0;
        if N == 6 && model.has_free_root() {
            let mut motion = solution[0].motion;
            unrolled!(k < N => {
                motion[k] = solution[k].acceleration;
                unrolled!(j < k => motion[k] = solution[k].coupling[j].mul_add(motion[j], motion[k]));
                solution[k].acceleration = motion[k];
            });
            solution[5].motion = motion;
            first = 6;
        }
        for (index, link) in model.links.iter().enumerate().skip(first) {
            let carried = match link.parent {
                Some(parent) => solution[parent].motion,
                None => Vector::all(solution[index].mobility.splat(0.0)),
            };
            let own = &mut solution[index];
            own.acceleration = own.acceleration + own.coupling.dot(carried);
            own.motion = carried.plus_scaled(own.acceleration, frames[index].axis);
        }
    }

    /// Lists each link's `uₖ` of a `force` on the second of `links` and its opposite on the first, from the
    /// last link to the first. Only the links above those two have one.
    #[inline(always)]
    pub fn list_shares<G: Geometry<L, N>>(
        &self,
        model: &Model,
        frames: &[Frame<L, G, N>],
        [mut low, mut high]: [Option<usize>; 2],
        force: Vector<L, N>,
        shares: &mut Vec<(usize, L)>,
    ) {
        let mut on_low = force * force[0].splat(-1.0);
        let mut on_high = force;
        shares.clear();
        loop {
            if low > high {
                (low, high, on_low, on_high) = (high, low, on_high, on_low);
            } else if low == high {
                low = None;
                on_high = on_high + on_low;
            }
            let Some(index) = high else { return };
            let share = frames[index].axis.dot(on_high);
            shares.push((index, share));
            on_high = on_high.plus_scaled(share, self.solution[index].coupling);
            high = model.links[index].parent;
        }
    }
}

/// Ascends the six links of a free joint at the common origin. Their axes are the unit vectors, so this is
/// Gaussian elimination, at a fifth of the cost.
#[inline(always)]
fn ascend_free_root<L: Lanes, const N: usize>(
    Subtree { inertia, force }: &mut Subtree<L, N>,
    joints: &[JointLoad<L>],
    solution: &mut [Solution<L, N>],
) {
    let inertia = &mut inertia.0;
    unrolled!(back < N => {
        let k = N - 1 - back;
        let own = &mut solution[k];
        own.mobility = force[k].splat(1.0) / (inertia[k][k] + joints[k].armature);
        own.acceleration = (joints[k].torque + force[k]) * own.mobility;
        unrolled!(j < k => {
            own.coupling[j] = inertia[j][k] * -own.mobility;
            force[j] = (-own.acceleration).mul_add(inertia[j][k], force[j]);
            unrolled!(i < j + 1 => inertia[i][j] = inertia[i][k].mul_add(own.coupling[j], inertia[i][j]));
        });
    });
}
