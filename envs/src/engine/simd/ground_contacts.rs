//! Contacts with the ground. An active row only adds inertia and force to its own link, so the
//! solve stays linear in the links.

use super::dim2::{Inertia2, Motion2};
use super::lanes::Lanes;
use super::model::Model;
use super::row::{Row, SoftConstraint, soft_constraint};
use super::tree::Tree;

struct GroundContact<L> {
    link: usize,
    point: [L; 2],
    friction: L,
    /// `D`, or 0 in lanes that do not touch.
    mass: L,
    /// The pyramid's edges `z + μx` and `z − μx`. Its two edges across the plane both reduce to `z`.
    rows: [Row<L>; 3],
}

/// The points that touch the ground in at least one lane.
pub(super) struct GroundContacts<L> {
    contacts: Vec<GroundContact<L>>,
}

/// Projects a vector onto the edges of a friction pyramid.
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

impl<L: Lanes> GroundContacts<L> {
    pub fn new(model: &Model) -> Self {
        Self { contacts: Vec::with_capacity(model.points.len()) }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.contacts.is_empty()
    }

    /// Finds the points that touch the ground.
    #[inline(always)]
    pub fn detect(&mut self, model: &Model, tree: &Tree<L>) {
        let zero = tree.zero;
        self.contacts.clear();
        for (point, pyramid) in model.points.iter().zip(&tree.constants.pyramids) {
            let frame = &tree.frames[point.link];
            let contact = &point.contact;
            let [x, z] = frame.point(point.position);
            let distance = z - zero.splat(model.ground + point.radius + contact.margin);
            if distance.any_negative() {
                let midway =
                    distance.mul_add(zero.splat(0.5), zero.splat(model.ground + contact.margin / 2.0));
                let at = [x, midway];
                let friction = pyramid.friction;
                let SoftConstraint { push, mass } = soft_constraint(&contact.spring, pyramid.mass, distance);
                let [forward, backward, normal] = along_edges(frame.velocity.at(at), friction);
                let rows = [
                    Row::new(&contact.spring, push, forward, mass),
                    Row::new(&contact.spring, push, backward, mass),
                    Row::new(&contact.spring, push, normal, mass + mass),
                ];
                self.contacts.push(GroundContact { link: point.link, point: at, friction, mass, rows });
            }
        }
    }

    /// Adds `D JᵀJ` and `D a_ref Jᵀ` of each active row to the tree's system.
    #[inline(always)]
    pub fn add_active_rows(&self, tree: &mut Tree<L>) {
        for contact in &self.contacts {
            let [a, b, c] = contact.rows;
            let friction = contact.friction;
            let xx = friction * friction * (a.active + b.active);
            let xz = friction * (a.active - b.active);
            let zz = a.active + b.active + c.active;
            let load = &mut tree.system[contact.link];
            load.inertia = load.inertia.plus(Inertia2::of_point(contact.point, xx, xz, zz));
            let pushes = [a.active * a.reference, b.active * b.reference, c.active * c.reference];
            load.force = load.force.plus(contact.resultant(pushes));
        }
    }

    /// Updates each row from the tree's solution, and adds what [`Row::update`] returns to `switched`.
    #[inline(always)]
    pub fn update_rows(&mut self, tree: &Tree<L>, mut switched: L) -> L {
        for GroundContact { link, point, friction, mass, rows } in &mut self.contacts {
            let [forward, backward, normal] = along_edges(tree.solution[*link].motion.at(*point), *friction);
            switched = switched + rows[0].update(forward, *mass) + rows[1].update(backward, *mass);
            switched = switched + rows[2].update(normal, *mass + *mass);
        }
        switched
    }

    /// Adds the rows' forces to the tree's system.
    #[inline(always)]
    pub fn add_forces(&self, tree: &mut Tree<L>) {
        for contact in &self.contacts {
            let [a, b, c] = contact.rows;
            let load = &mut tree.system[contact.link];
            load.force = load.force.plus(contact.resultant([a.force, b.force, c.force]));
        }
    }
}
