//! Contacts with the ground. An active row only adds inertia and force to its own link, so the
//! solve stays linear in the links.

use super::algebra::{Vector, unrolled};
use super::articulated::{Solution, Subtree};
use super::geometry::{Frame, Geometry, Tangent};
use super::lanes::Lanes;
use super::mechanism::Listed;
use super::model::{Feature, GroundPoint, Model};
use super::pair_contacts::Contact;
use super::row::{Row, SoftConstraint, Switches, soft_constraint};
use super::tree::Tree;

struct GroundContact<L> {
    link: usize,
    /// The last solve in which the point touched in any lane.
    last_touch: u64,
    point: Vector<L>,
    tangent: Tangent<L>,
    /// `D` of one edge, or 0 in lanes that do not touch.
    mass: L,
    /// As many are in use as [`Geometry::EDGES`] has.
    rows: [Row<L>; 4],
}

pub(crate) struct GroundContacts<L> {
    /// One for each point of the model.
    contacts: Vec<GroundContact<L>>,
    /// The indices of those that touch, and so in the order of their links.
    touching: Vec<usize>,
    /// The number of this solve. It skips one where the last is to be forgotten.
    solve: u64,
    pub(super) is_listing: bool,
    pub(super) listed: Vec<Listed<L>>,
}

impl GroundPoint {
    /// How far the point must sink before it can touch.
    #[inline(always)]
    pub fn headroom<L: Lanes, G: Geometry<L, N>, const N: usize>(&self, tree: &Tree<L, G, N>) -> L {
        let height = tree.frames[self.link].pose.point(&self.position)[2] - tree.world.pose.origin()[2];
        height - tree.zero.splat(self.reach)
    }

    /// Where it is, from the common origin. Its z is NaN where it cannot touch.
    #[inline(always)]
    pub fn locate<L: Lanes, G: Geometry<L, N>, const N: usize>(&self, tree: &Tree<L, G, N>) -> Vector<L> {
        locate(self, &tree.frames[self.link].pose)
    }
}

/// Where a point of the model is, on a link with this `pose`. It is NaN where it cannot touch.
#[inline(always)]
fn locate<L: Lanes, G: Geometry<L, N>, const N: usize>(point: &GroundPoint, pose: &G) -> Vector<L> {
    let mut position = pose.point(&point.position);
    let zero = position[0].splat(0.0);
    match &point.feature {
        Feature::Ball { .. } => position,
        Feature::Corner { centre } => {
            position[2] = pose.point(centre)[2].if_below(position[2], zero.splat(f64::NAN), position[2]);
            position
        }
        Feature::Rim { axes, radius, end, cos, sin } => {
            let [x, y, axis] = pose.directions(axes);
            let axis = axis * zero.if_below(axis[2], zero.splat(-1.0), zero.splat(1.0));
            let slope = (x * -x[2]).plus_scaled(-y[2], y);
            let radius = zero.splat(*radius);
            let mut lowest = slope.normalised() * radius;
            let level = radius * radius * zero.splat(1e-12);
            unrolled!(i < 3 => lowest[i] = slope.length().if_below(level, x[i], lowest[i]));
            let across = lowest.cross(axis.normalised());
            (position.plus_scaled(zero.splat(*end), axis))
                .plus_scaled(zero.splat(*cos), lowest)
                .plus_scaled(zero.splat(*sin), across)
        }
        Feature::Ellipsoid { axes } => {
            let axes = pose.directions(axes);
            position - Vector([axes[0][2], axes[1][2], axes[2][2]]).normalised().combine(&axes)
        }
    }
}

impl<L: Lanes> GroundContacts<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let contacts = model.points.iter().map(|point| GroundContact {
            link: point.link,
            last_touch: 0,
            point: Vector::all(zero),
            tangent: [zero; 2],
            mass: zero,
            rows: [Row { reference: zero, active: zero }; 4],
        });
        Self { contacts: contacts.collect(), touching: vec![], solve: 0, is_listing: false, listed: vec![] }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.touching.is_empty()
    }

    /// Starts a solve with no contacts. If `is_warm`, those that are added start as the last solve left them.
    #[inline(always)]
    pub fn restart(&mut self, is_warm: bool) {
        self.touching.clear();
        self.solve += if is_warm { 1 } else { 2 };
    }

    /// Adds the model's point at `index`, in the lanes where it touches.
    #[inline(always)]
    pub fn test<G: Geometry<L, N>, const N: usize>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        index: usize,
    ) {
        let point = &model.points[index];
        let pose = &tree.frames[point.link].pose;
        if !point.headroom(tree).any_negative() {
            return;
        }
        let position = locate(point, pose);
        let distance = position[2] - tree.world.pose.origin()[2] - tree.zero.splat(point.clearance);
        if distance.any_negative() {
            self.add(model, tree, index, position, distance);
        }
    }

    /// Adds a contact with the x and y of `position`, in the place of the model's point at `index`. Its
    /// `distance` counts from the margin, and is negative in the lanes that touch.
    #[inline(always)]
    pub fn add<G: Geometry<L, N>, const N: usize>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        index: usize,
        mut position: Vector<L>,
        distance: L,
    ) {
        let zero = tree.zero;
        let point = &model.points[index];
        let frame = &tree.frames[point.link];
        // In lanes that do not touch, the rows add zeros, so they must be finite.
        let distance = distance.if_below(if N == 6 { zero.splat(point.graze) } else { zero }, distance, zero);
        position[2] =
            distance.mul_add(zero.splat(0.5), zero.splat(point.level)) + tree.world.pose.origin()[2];
        let pyramid = &tree.constants.pyramids[index];
        let spring = &point.contact.spring;
        let axis = if let Feature::Ball { axis } = &point.feature { axis.as_ref() } else { None };
        if self.is_listing {
            let normal = Vector([zero, zero, zero.splat(1.0)]);
            let guide = axis.map(
                #[inline(always)]
                |axis| frame.pose.direction(axis),
            );
            return self.list(model, index, 0, Contact { point: position, normal, distance }, guide);
        }
        let contact = &mut self.contacts[index];
        let last_mass = if contact.last_touch + 1 == self.solve { contact.mass } else { zero };
        let SoftConstraint { push, mass } = soft_constraint(spring, pyramid.mass, distance);
        contact.last_touch = self.solve;
        contact.point = position;
        contact.tangent = frame.pose.tangent(axis, pyramid.friction);
        contact.mass = mass;
        let velocities = G::along_edges(G::at(frame.velocity, position), contact.tangent);
        unrolled!(edge < 4 => if edge < G::EDGES.len() {
            contact.rows[edge].restart(spring, push, velocities[edge], mass * zero.splat(G::EDGES[edge]), last_mass);
        });
        self.touching.push(index);
    }

    /// Lists the contact with this `number` of the model's point at `index`. Only a model with cones takes any `normal`.
    #[inline(always)]
    pub fn list(
        &mut self,
        model: &Model,
        index: usize,
        number: usize,
        contact: Contact<L>,
        guide: Option<Vector<L>>,
    ) {
        let links = [None, Some(model.points[index].link)];
        self.listed.push(Listed { key: [index, number], surface: index, links, contact, guide });
    }

    /// How many contacts there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.touching.len()
    }

    /// Adds `D JᵀJ` and `D a_ref Jᵀ` of the active rows of `link`, which are the last of the first
    /// `remaining` contacts, and takes them off that count.
    #[inline(always)]
    pub(super) fn add_active_rows<G: Geometry<L, N>, const N: usize>(
        &self,
        link: usize,
        remaining: &mut usize,
        subtree: &mut Subtree<L, N>,
    ) {
        let end = *remaining;
        while *remaining > 0 && self.contacts[self.touching[*remaining - 1]].link == link {
            *remaining -= 1;
        }
        for &index in &self.touching[*remaining..end] {
            let GroundContact { point, tangent, rows, .. } = &self.contacts[index];
            let masses = [rows[0].active, rows[1].active, rows[2].active, rows[3].active];
            let mut pushes = masses;
            unrolled!(edge < 4 => pushes[edge] = masses[edge] * rows[edge].reference);
            subtree.inertia.add(&G::point_inertia(*point, masses, *tangent));
            subtree.force = subtree.force + G::force_at(*point, G::resultant(pushes, *tangent));
        }
    }

    #[inline(always)]
    pub(super) fn update_rows<G: Geometry<L, N>, const N: usize>(
        &mut self,
        solution: &[Solution<L, N>],
        switches: &mut Switches<L>,
    ) {
        let contacts = &mut self.contacts[..];
        for &index in &self.touching {
            let GroundContact { link, point, tangent, mass, rows, .. } = &mut contacts[index];
            let accelerations = G::along_edges(G::at(solution[*link].motion, *point), *tangent);
            unrolled!(edge < 4 => if edge < G::EDGES.len() {
                rows[edge].update(accelerations[edge], *mass * mass.splat(G::EDGES[edge]), switches);
            });
        }
    }

    /// Adds the rows' forces at the `solution` to the `frames`.
    #[inline(always)]
    pub(super) fn add_forces<G: Geometry<L, N>, const N: usize>(
        &self,
        solution: &[Solution<L, N>],
        frames: &mut [Frame<L, G, N>],
    ) {
        for &index in &self.touching {
            let GroundContact { link, point, tangent, rows, .. } = &self.contacts[index];
            let mut forces = G::along_edges(G::at(solution[*link].motion, *point), *tangent);
            unrolled!(edge < 4 => forces[edge] = rows[edge].force(forces[edge]));
            frames[*link].force = frames[*link].force + G::force_at(*point, G::resultant(forces, *tangent));
        }
    }
}
