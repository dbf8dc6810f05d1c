//! Tests between a capsule and another shape, for a register of robots at once. They find the contacts of the simd
//! engine. For the rapier engine they are the broad phase, and find the contacts on which parry3d leaves MuJoCo.

mod lines;
mod nearest;
mod plan;

use nalgebra::Vector3;

use self::lines::Line;
use self::nearest::{Gap, Solid, Span};
pub(super) use self::plan::{Plan, Probe, Target};
use super::dynamics::{
    Constant, Contact, Geometry, Lanes, Model, PairContacts, Point, Site, Tree, Vector, axes, point,
};
use crate::robot::{Robot, Shape};

/// How many of a site's contacts, from the first on, are the ends of a line.
pub(super) const LINE_ENDS: usize = 2;

pub(super) struct Test {
    pub site: Site,
    /// The robot's geoms, in the order of the site's links.
    pub geoms: [usize; 2],
    capsule: usize,
    obstacle: Obstacle,
    /// Whether the two can touch on a line.
    has_line: bool,
    /// They are apart while the capsule's middle is this far from the other's middle, or from a solid.
    reach: Constant,
    radius: Constant,
    /// The other's radius.
    rounding: Constant,
    margin: Constant,
}

enum Obstacle {
    Capsule(usize),
    Solid { solid: Box<Solid>, spares_ends: bool },
}

/// The axis of a probe on a link, or fixed in the world.
struct Capsule {
    link: Option<usize>,
    middle: Point,
    half_axis: Point,
}

pub(super) struct Probes<L> {
    tests: Vec<Test>,
    capsules: Vec<Capsule>,
    /// Where each of the capsules is.
    spans: Vec<Span<L>>,
}

impl<L: Lanes> Probes<L> {
    /// Makes the tests that `plan` gives for the geoms of each of the robot's pairs.
    pub fn new(robot: &Robot, zero: L, plan: impl Fn([usize; 2]) -> Vec<Plan>) -> Self {
        let mut known = Vec::new();
        let mut index_of = |placed: (Option<usize>, Probe)| {
            known.iter().position(|other| *other == placed).unwrap_or_else(|| {
                known.push(placed);
                known.len() - 1
            })
        };
        let mut tests = Vec::new();
        for (index, pair) in robot.pairs.iter().enumerate() {
            for Plan { geoms, probe, target } in plan(pair.geoms) {
                let [first, second] = geoms.map(|geom| &robot.geoms[geom]);
                let links = [first, second].map(|geom| robot.last_dof(geom.link));
                let is_round = matches!(second.shape, Shape::Cylinder { .. });
                let (obstacle, other) = match (target, second.shape) {
                    (Target::Probe(other), _) => {
                        (Obstacle::Capsule(index_of((links[1], other))), Some(other))
                    }
                    (
                        Target::Solid { spares_ends },
                        Shape::Box { pose, half_sizes }
                        | Shape::Cylinder { pose, half_sizes }
                        | Shape::Ellipsoid { pose, half_sizes },
                    ) => {
                        let solid = Box::new(Solid {
                            centre: point(pose.translation.vector),
                            axes: axes(pose, Vector3::repeat(1.0)),
                            half_sizes: point(half_sizes),
                            is_round,
                        });
                        (Obstacle::Solid { solid, spares_ends }, None)
                    }
                    (Target::Solid { .. }, Shape::Capsule { .. }) => unreachable!("a capsule is a probe"),
                };
                let extents = probe.extent() + other.map_or(0.0, |other| other.extent());
                tests.push(Test {
                    site: Site { number: tests.len(), pair: index, links },
                    geoms,
                    capsule: index_of((links[0], probe)),
                    obstacle,
                    has_line: first.shape.is_rod() && (second.shape.is_rod() || is_round && robot.multiccd),
                    // Rounding must not let one lane's reach decide another's contact.
                    reach: (1.001 * (extents + pair.surface.margin) + 1e-6).into(),
                    radius: probe.radius.into(),
                    rounding: other.map_or(0.0, |other| other.radius).into(),
                    margin: pair.surface.margin.into(),
                });
            }
        }
        let capsule = |(link, Probe { ends: [a, b], .. })| Capsule {
            link,
            middle: point((a + b) / 2.0),
            half_axis: point((b - a) / 2.0),
        };
        let span = Span { middle: Vector::all(zero), half: Vector::all(zero) };
        Self { tests, spans: vec![span; known.len()], capsules: known.into_iter().map(capsule).collect() }
    }

    /// Runs the tests, and adds the contacts at the ends of lines. Where a probe touches otherwise, `found` gets its
    /// contact, and may add any from the number [`LINE_ENDS`] on.
    #[inline(always)]
    pub fn run<G: Geometry<L, N>, const N: usize>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        pairs: &mut PairContacts<L, N>,
        mut found: impl FnMut(&Test, &Contact<L>, &mut PairContacts<L, N>),
    ) {
        let zero = tree.zero;
        for (capsule, span) in self.capsules.iter().zip(&mut self.spans) {
            let pose = &tree.frame(capsule.link).pose;
            span.middle = pose.point(&capsule.middle);
            span.half = pose.direction(&capsule.half_axis);
        }
        for test in &self.tests {
            let span = &self.spans[test.capsule];
            let reach = zero.splat(test.reach);
            let gap = match &test.obstacle {
                &Obstacle::Capsule(other) => {
                    let offset = self.spans[other].middle - span.middle;
                    if !(offset.dot(offset) - reach * reach).any_negative() {
                        continue;
                    }
                    span.gap_to_axis(&self.spans[other])
                }
                Obstacle::Solid { solid, spares_ends } => {
                    let pose = &tree.frame(test.site.links[1]).pose;
                    let Some(gap) = span.gap_to_solid(solid, pose, reach, *spares_ends) else { continue };
                    gap
                }
            };
            let mut nearest = test.contact(&gap);
            if !nearest.distance.any_negative() {
                continue;
            }
            let line = match &test.obstacle {
                _ if !test.has_line => None,
                &Obstacle::Capsule(other) => span.line_along_axis(&self.spans[other]),
                Obstacle::Solid { solid, .. } => {
                    span.line_on_cap(solid, &tree.frame(test.site.links[1]).pose, &gap)
                }
            };
            if let Some(Line { sign, ends }) = &line {
                let touching = nearest.distance.if_below(zero, *sign, zero);
                for (number, end) in ends.iter().enumerate() {
                    let mut contact = test.contact(end);
                    contact.distance = touching.if_below(zero, contact.distance, zero);
                    pairs.add(model, tree, &test.site, number, &contact);
                }
                nearest.distance = touching.if_below(zero, zero, nearest.distance);
            }
            found(test, &nearest, pairs);
        }
    }
}

impl Test {
    /// The contact across a `gap` from the capsule's axis to the other's axis or surface.
    #[inline(always)]
    fn contact<L: Lanes>(&self, &Gap { from, direction: normal, length }: &Gap<L>) -> Contact<L> {
        let zero = length.splat(0.0);
        let radius = zero.splat(self.radius);
        let length = length - zero.splat(self.rounding);
        let distance = length - radius - zero.splat(self.margin);
        let midway = distance.if_below(zero, (length + radius) * zero.splat(0.5), zero);
        Contact { point: from.plus_scaled(midway, normal), normal, distance }
    }
}
