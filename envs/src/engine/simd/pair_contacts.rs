//! Contacts between two capsules. Such a row couples two links, so it cannot join a link's inertia
//! as the ground's rows do. With `H` the system without these rows and `a₀` its solution, their
//! forces solve `(I + D J H⁻¹ Jᵀ) f = D (a_ref − J a₀)`, at one more pass over the tree for each.

use super::dim2::Motion2;
use super::lanes::Lanes;
use super::model::{Capsule, Model, Pair, in_plane};
use super::row::{Row, SoftConstraint, soft_constraint};
use super::tree::Tree;

/// An edge of a friction pyramid.
struct Edge<L> {
    /// The edge pushes the second link away from the first. `None` is the world.
    links: [Option<usize>; 2],
    /// A unit force along the edge.
    unit: Motion2<L>,
    /// `D`, or 0 in lanes that do not touch.
    mass: L,
    row: Row<L>,
}

/// The edges that touch in at least one lane.
pub(super) struct PairContacts<L> {
    edges: Vec<Edge<L>>,
    /// A row for each edge: its coefficients, then its right side.
    equations: Vec<L>,
}

impl<L: Lanes> Edge<L> {
    /// `J a`, for the tree's last solution.
    #[inline(always)]
    fn acceleration(&self, tree: &Tree<L>) -> L {
        let mut sum = tree.zero;
        if let Some(link) = self.links[0] {
            sum = sum - tree.solution[link].motion.dot(self.unit);
        }
        if let Some(link) = self.links[1] {
            sum = sum + tree.solution[link].motion.dot(self.unit);
        }
        sum
    }

    #[inline(always)]
    fn push(&self, tree: &mut Tree<L>, force: L) {
        if let Some(link) = self.links[0] {
            tree.system[link].force = tree.system[link].force.plus_scaled(-force, self.unit);
        }
        if let Some(link) = self.links[1] {
            tree.system[link].force = tree.system[link].force.plus_scaled(force, self.unit);
        }
    }
}

#[inline(always)]
fn dot<L: Lanes>(a: [L; 3], b: [L; 3]) -> L {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

/// `a + factor · b`.
#[inline(always)]
fn along<L: Lanes>(a: [L; 3], factor: L, b: [L; 3]) -> [L; 3] {
    [factor.mul_add(b[0], a[0]), factor.mul_add(b[1], a[1]), factor.mul_add(b[2], a[2])]
}

/// The nearest number to `value` from 0 to 1.
#[inline(always)]
fn clamp_to_unit<L: Lanes>(value: L) -> L {
    -(-value.min(value.splat(1.0))).min(value.splat(0.0))
}

/// A line segment in the world.
struct Span<L> {
    from: [L; 3],
    /// The vector from there to its other end.
    way: [L; 3],
}

/// A capsule's axis in the world.
#[inline(always)]
fn axis<L: Lanes>(capsule: &Capsule, tree: &Tree<L>) -> Span<L> {
    let [start, end] = capsule.ends;
    let zero = tree.zero;
    let frame = tree.frame(capsule.link);
    let [x, z] = frame.point(in_plane(start));
    let [dx, dz] = frame.direction(in_plane(end - start));
    Span { from: [x, zero.splat(start.y), z], way: [dx, zero.splat(end.y - start.y), dz] }
}

/// The shortest span from the axis of a pair's first capsule to that of its second.
#[inline(always)]
fn nearest<L: Lanes>(pair: &Pair, tree: &Tree<L>) -> Span<L> {
    let Span { from: p, way: u } = axis(&pair.capsules[0], tree);
    let Span { from: q, way: v } = axis(&pair.capsules[1], tree);
    let minus = tree.zero.splat(-1.0);
    let tiny = tree.zero.splat(1e-12);
    let gap = along(q, minus, p);
    let uu = dot(u, u) + tiny;
    let uv = dot(u, v);
    let vv = dot(v, v) + tiny;
    let ug = dot(u, gap);
    let vg = dot(v, gap);
    let s = clamp_to_unit((vv * ug - uv * vg) / ((uu * vv - uv * uv).abs() + tiny * tiny));
    let t = clamp_to_unit((s * uv - vg) / vv);
    let from = along(p, clamp_to_unit((t * uv + ug) / uu), u);
    Span { from, way: along(along(q, t, v), minus, from) }
}

impl<L: Lanes> PairContacts<L> {
    pub fn new() -> Self {
        Self { edges: vec![], equations: vec![] }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.edges.len()
    }

    #[inline(always)]
    pub fn detect(&mut self, model: &Model, tree: &Tree<L>) {
        let zero = tree.zero;
        self.edges.clear();
        for (pair, pyramid) in model.pairs.iter().zip(&tree.constants.pyramids[model.points.len()..]) {
            let [first, second] = &pair.capsules;
            let contact = &pair.contact;
            let Span { from, way } = nearest(pair, tree);
            let length = (dot(way, way) + zero.splat(1e-20)).sqrt();
            let distance = length - zero.splat(first.radius + second.radius + contact.margin);
            if !distance.any_negative() {
                continue;
            }
            let x = way[0] / length;
            let z = way[2] / length;
            let reach = (length + zero.splat(first.radius - second.radius)) * zero.splat(0.5);
            let point = [x.mul_add(reach, from[0]), z.mul_add(reach, from[2])];
            let SoftConstraint { push, mass } = soft_constraint(&contact.spring, pyramid.mass, distance);
            let motion = tree
                .frame(second.link)
                .velocity
                .plus_scaled(zero.splat(-1.0), tree.frame(first.link).velocity);
            // As on the ground, the two edges across the plane both reduce to the normal.
            for (slant, mass) in [(pyramid.friction, mass), (-pyramid.friction, mass), (zero, mass + mass)] {
                let unit = Motion2::force_at(point, [slant.mul_add(z, x), z - slant * x]);
                let row = Row::new(&contact.spring, push, motion.dot(unit), mass);
                self.edges.push(Edge { links: [first.link, second.link], unit, mass, row });
            }
        }
        self.equations.resize(self.len() * (self.len() + 1), zero);
    }

    /// Turns the tree's system into a unit force along `edge`, and nothing else.
    #[inline(always)]
    pub fn probe(&self, edge: usize, tree: &mut Tree<L>) {
        for load in &mut tree.system {
            load.force = Motion2::all(tree.zero);
            load.torque = tree.zero;
        }
        self.edges[edge].push(tree, tree.zero.splat(1.0));
    }

    /// Takes in the solution of the probe along `column`, or for the last column `a₀`.
    #[inline(always)]
    pub fn record(&mut self, column: usize, tree: &Tree<L>) {
        let count = self.len();
        for (index, edge) in self.edges.iter().enumerate() {
            let acceleration = edge.acceleration(tree);
            let one = tree.zero.splat(f64::from(index == column));
            self.equations[index * (count + 1) + column] = if column == count {
                edge.row.active * (edge.row.reference - acceleration)
            } else {
                edge.row.active.mul_add(acceleration, one)
            };
        }
    }

    /// Gauss–Jordan elimination. The matrix is a positive definite one with scaled rows, so it needs
    /// no pivoting, and a row that is not active in a lane changes no bit there.
    #[inline(always)]
    pub fn find_forces(&mut self) {
        let count = self.len();
        let width = self.len() + 1;
        for pivot in 0..count {
            for row in 0..count {
                if row == pivot {
                    continue;
                }
                let factor = -(self.equations[row * width + pivot] / self.equations[pivot * width + pivot]);
                for column in pivot..width {
                    let at = row * width + column;
                    self.equations[at] =
                        factor.mul_add(self.equations[pivot * width + column], self.equations[at]);
                }
            }
        }
        for (index, edge) in self.edges.iter_mut().enumerate() {
            edge.row.force = self.equations[index * width + count] / self.equations[index * width + index];
        }
    }

    /// Adds what [`Self::find_forces`] found to the tree's system.
    #[inline(always)]
    pub fn add_forces(&self, tree: &mut Tree<L>) {
        for edge in &self.edges {
            edge.push(tree, edge.row.force);
        }
    }

    /// Calls [`Row::update`] on each edge, but keeps the elimination's forces, which are more exact.
    #[inline(always)]
    pub fn update_rows(&mut self, tree: &Tree<L>) -> L {
        let mut switched = tree.zero;
        for edge in &mut self.edges {
            let force = edge.row.force;
            let acceleration = edge.acceleration(tree);
            switched = switched + edge.row.update(acceleration, edge.mass);
            edge.row.force = force;
        }
        switched
    }
}
