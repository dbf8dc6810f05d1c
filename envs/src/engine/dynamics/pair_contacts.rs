//! Contacts between two geoms. Such a row couples two links, so it cannot join a link's inertia as the
//! ground's rows do. With `H` the system without these rows and `a₀` its solution, the forces of the
//! active ones solve `(D⁻¹ + J H⁻¹ Jᵀ) f = a_ref − J a₀`. The pass up the tree has factored `H⁻¹`.

use super::algebra::Vector;
use super::articulated::{Articulated, Solution};
use super::geometry::{Frame, Geometry};
use super::lanes::Lanes;
use super::mechanism::Listed;
use super::model::Model;
use super::row::{Row, SoftConstraint, Switches, soft_constraint};
use super::tree::Tree;

/// Where two geoms touch.
#[derive(Clone, Copy)]
pub(crate) struct Contact<L> {
    /// Midway between the two surfaces. Like the normal, it is finite in every lane.
    pub point: Vector<L>,
    /// From the first link to the second.
    pub normal: Vector<L>,
    /// From the margin, so it is negative in the lanes that touch.
    pub distance: L,
}

/// A place where contacts can arise.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// Sites are visited in this order.
    pub number: usize,
    /// The robot's pair that it belongs to.
    pub pair: usize,
    /// `None` is the world.
    pub links: [Option<usize>; 2],
}

/// An edge of a friction pyramid, or the normal of a contact without friction.
struct Edge<L, const N: usize> {
    /// The numbers of its site, of its contact there, and its own.
    key: [usize; 3],
    /// The edge pushes the second link away from the first. `None` is the world.
    links: [Option<usize>; 2],
    /// A unit force along the edge.
    unit: Vector<L, N>,
    /// `D`, or 0 in lanes that do not touch.
    mass: L,
    row: Row<L>,
    force: L,
}

pub(crate) struct PairContacts<L, const N: usize> {
    /// The edges that touch in at least one lane, and those of the solve before, in the order of their keys.
    edges: Vec<Edge<L, N>>,
    last_edges: Vec<Edge<L, N>>,
    /// The links that one edge acts on, with their `uₖ`.
    shares: Vec<(usize, L)>,
    /// `[edge][link]`: `uₖ / Dₖ`.
    responses: Vec<L>,
    /// `[edge][edge]`: the lower triangle of the equations.
    matrix: Vec<L>,
    pub(super) is_listing: bool,
    pub(super) listed: Vec<Listed<L>>,
}

impl<L: Lanes, const N: usize> Edge<L, N> {
    /// `J a`.
    #[inline(always)]
    fn acceleration(&self, solution: &[Solution<L, N>]) -> L {
        let mut sum = self.mass.splat(0.0);
        if let Some(link) = self.links[0] {
            sum = sum - solution[link].motion.dot(self.unit);
        }
        if let Some(link) = self.links[1] {
            sum = sum + solution[link].motion.dot(self.unit);
        }
        sum
    }
}

/// The tangents that MuJoCo gives a contact with this `normal`.
#[inline(always)]
pub(super) fn tangents<L: Lanes>(normal: Vector<L>) -> [Vector<L>; 2] {
    let zero = normal[0].splat(0.0);
    let one = zero.splat(1.0);
    let y = normal[1].abs().if_below(zero.splat(0.5), one, zero);
    let guess = Vector([zero, y, one - y]);
    let first = guess.plus_scaled(-guess.dot(normal), normal).normalised();
    [first, normal.cross(first)]
}

impl<L: Lanes, const N: usize> PairContacts<L, N> {
    pub(super) fn new() -> Self {
        Self {
            edges: vec![],
            last_edges: vec![],
            shares: vec![],
            responses: vec![],
            matrix: vec![],
            is_listing: false,
            listed: vec![],
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }

    /// Starts a solve with no contacts. If `is_warm`, those that are added start as the last solve left them.
    #[inline(always)]
    pub fn restart(&mut self, is_warm: bool) {
        std::mem::swap(&mut self.edges, &mut self.last_edges);
        self.edges.clear();
        if !is_warm {
            self.last_edges.clear();
        }
    }

    /// Adds the contact with this `number` at a `site`, if it touches in any lane.
    #[inline(always)]
    pub fn add<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        site: &Site,
        number: usize,
        &Contact { point, normal, distance }: &Contact<L>,
    ) {
        if !distance.any_negative() {
            return;
        }
        let zero = tree.zero;
        let links = site.links;
        let contact = &model.pairs[site.pair];
        // In lanes that do not touch, the rows add zeros, so they must be finite.
        let distance = distance.if_below(zero, distance, zero);
        let surface = model.points.len() + site.pair;
        if self.is_listing {
            let key = [model.points.len() + site.number, number];
            let contact = Contact { point, normal, distance };
            return self.listed.push(Listed { key, surface, links, contact, guide: None });
        }
        let pyramid = &tree.constants.pyramids[surface];
        let count = if contact.has_friction { 4 } else { 1 };
        let SoftConstraint { push, mass } =
            soft_constraint(&contact.spring, pyramid.mass * zero.splat((4 / count) as f64), distance);
        let motion = tree.frame(links[1]).velocity - tree.frame(links[0]).velocity;
        let tangents = if contact.has_friction { tangents(normal) } else { [normal; 2] };
        for edge in 0..count {
            let key = [site.number, number, edge];
            let slant = if edge % 2 == 0 { pyramid.friction } else { -pyramid.friction };
            let unit = G::force_at(point, normal.plus_scaled(slant, tangents[edge / 2]));
            let (mut row, last_mass) = match self.last_edges.binary_search_by_key(&key, |last| last.key) {
                Ok(at) => (self.last_edges[at].row, self.last_edges[at].mass),
                Err(_) => (Row { reference: zero, active: zero }, zero),
            };
            row.restart(&contact.spring, push, motion.dot(unit), mass, last_mass);
            self.edges.push(Edge { key, links, unit, mass, row, force: zero });
        }
    }

    /// Adds an active row that something else keeps up to date.
    #[inline(always)]
    pub(super) fn add_row(&mut self, links: [Option<usize>; 2], unit: Vector<L, N>, row: Row<L>) {
        self.edges.push(Edge { key: [0; 3], links, unit, mass: row.active, row, force: row.active });
    }

    /// Finds the forces of the active rows, between the two passes over the tree, and lets them act.
    #[inline(always)]
    pub(super) fn solve<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        frames: &[Frame<L, G, N>],
        system: &mut Articulated<L, N>,
    ) {
        self.form_equations(model, frames, system);
        self.eliminate();
        for (edge, responses) in self.edges.iter().zip(self.responses.chunks_exact(frames.len())) {
            for (own, &response) in system.solution.iter_mut().zip(responses) {
                own.acceleration = edge.force.mul_add(response, own.acceleration);
            }
        }
    }

    /// Writes the matrix, and the right sides as the edges' forces. A row that is not active in a lane has
    /// zeros there, and so changes no bit of the others.
    #[inline(always)]
    fn form_equations<G: Geometry<L, N>>(
        &mut self,
        model: &Model,
        frames: &[Frame<L, G, N>],
        system: &Articulated<L, N>,
    ) {
        let zero = self.edges[0].mass.splat(0.0);
        let one = zero.splat(1.0);
        let count = self.edges.len();
        let links = frames.len();
        self.responses.clear();
        self.responses.resize(count * links, zero);
        self.matrix.resize(count * count, zero);

        for (index, edge) in self.edges.iter_mut().enumerate() {
            let is_active = zero.if_below(edge.row.active, one, zero);
            system.list_shares(model, frames, edge.links, edge.unit * is_active, &mut self.shares);
            let shares = &self.shares[..];
            let mut rest = edge.row.reference * is_active;
            let responses = &mut self.responses[index * links..][..links];
            for &(link, share) in shares {
                let own = &system.solution[link];
                responses[link] = share * own.mobility;
                rest = (-share).mul_add(own.acceleration, rest);
            }
            edge.force = rest;
            let row = &mut self.matrix[index * count..][..=index];
            for (cell, responses) in row.iter_mut().zip(self.responses.chunks_exact(links)) {
                let mut sum = zero;
                for &(link, share) in shares {
                    sum = share.mul_add(responses[link], sum);
                }
                *cell = sum;
            }
            row[index] = row[index] + zero.if_below(edge.row.active, one / edge.row.active, one);
        }
    }

    /// Solves for the edges' forces, by `L D Lᵀ`.
    #[inline(always)]
    fn eliminate(&mut self) {
        let count = self.edges.len();
        let edges = &mut self.edges[..];
        let matrix = &mut self.matrix[..];
        for pivot in (0..count).rev() {
            let (above, row) = matrix.split_at_mut(pivot * count);
            let inverse = row[pivot].splat(1.0) / row[pivot];
            edges[pivot].force = edges[pivot].force * inverse;
            for other in (0..pivot).rev() {
                let factor = -(row[other] * inverse);
                for (cell, &own) in above[other * count..][..=other].iter_mut().zip(&*row) {
                    *cell = factor.mul_add(own, *cell);
                }
                edges[other].force = (-row[other]).mul_add(edges[pivot].force, edges[other].force);
                row[other] = factor;
            }
        }
        for pivot in 1..count {
            for other in 0..pivot {
                edges[pivot].force =
                    matrix[pivot * count + other].mul_add(edges[other].force, edges[pivot].force);
            }
        }
    }

    #[inline(always)]
    pub(super) fn update_rows(&mut self, solution: &[Solution<L, N>], switches: &mut Switches<L>) {
        for edge in &mut self.edges {
            let acceleration = edge.acceleration(solution);
            edge.row.update(acceleration, edge.mass, switches);
        }
    }

    /// Adds what [`Self::solve`] found to the `frames`.
    #[inline(always)]
    pub(super) fn add_forces<G>(&self, frames: &mut [Frame<L, G, N>]) {
        for Edge { links, unit, force, .. } in &self.edges {
            for (link, force) in [(links[0], -*force), (links[1], *force)] {
                if let Some(link) = link {
                    frames[link].force = frames[link].force.plus_scaled(force, *unit);
                }
            }
        }
    }
}
