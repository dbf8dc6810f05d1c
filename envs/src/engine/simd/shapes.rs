//! Breaks a robot's geoms into the points that meet the ground, and the capsules that meet one another.

use nalgebra::{Isometry3, Vector3};

use super::algebra::{Point, point};
use super::model::{Capsule, ContactModel, Feature, GroundPoint, Model, Obstacle, Pair, Solid};
use crate::robot::{Geom, GeomPair, Mobility, Robot, Shape};

/// The axes of a `pose`, with these `lengths`.
fn axes(pose: Isometry3<f64>, lengths: Vector3<f64>) -> [Point; 3] {
    [0, 1, 2].map(|axis| point(pose * Vector3::ith(axis, lengths[axis])))
}

/// The points of a shape that MuJoCo tests against a plane.
fn features(shape: Shape) -> Vec<(Vector3<f64>, Feature)> {
    let at_extremes =
        |feature: &dyn Fn() -> Feature| shape.extremes().into_iter().map(|at| (at, feature())).collect();
    match shape {
        Shape::Capsule { ends: [a, b], .. } => {
            at_extremes(&|| Feature::Ball { axis: (b - a).try_normalize(0.0).map(point) })
        }
        Shape::Box { pose, .. } => {
            at_extremes(&|| Feature::Corner { centre: point(pose.translation.vector) })
        }
        Shape::Cylinder { pose, half_sizes } => {
            let third = 0.75f64.sqrt();
            let rim = |place: [f64; 3]| {
                let [end, cos, sin] = place.map(Into::into);
                let radius = half_sizes.x.into();
                (
                    pose.translation.vector,
                    Feature::Rim { axes: axes(pose, half_sizes), radius, end, cos, sin },
                )
            };
            [[1.0, 1.0, 0.0], [-1.0, 1.0, 0.0], [1.0, -0.5, third], [1.0, -0.5, -third]].map(rim).into()
        }
        Shape::Ellipsoid { pose, half_sizes } => {
            vec![(pose.translation.vector, Feature::Ellipsoid { axes: axes(pose, half_sizes) })]
        }
    }
}

/// A capsule of a geom, which is all of it, a part of it, or stands in for it.
#[derive(Clone, Copy, PartialEq)]
struct Probe {
    link: Option<usize>,
    ends: [Vector3<f64>; 2],
    radius: f64,
}

impl Probe {
    /// The capsule itself, or the one along a shape's longest side that has the mean of its other two.
    fn of(geom: &Geom) -> Self {
        let link = geom.link;
        match geom.shape {
            Shape::Capsule { ends, radius } => Self { link, ends, radius },
            Shape::Box { pose, half_sizes }
            | Shape::Cylinder { pose, half_sizes }
            | Shape::Ellipsoid { pose, half_sizes } => {
                let longest = half_sizes.imax();
                let radius = (half_sizes.sum() - half_sizes[longest]) / 2.0;
                let half = pose * Vector3::ith(longest, half_sizes[longest] - radius);
                Self { link, ends: [pose.translation.vector - half, pose.translation.vector + half], radius }
            }
        }
    }

    /// How far it extends from its middle.
    fn extent(&self) -> f64 {
        (self.ends[1] - self.ends[0]).norm() / 2.0 + self.radius
    }
}

/// One test between a probe and another, or the solid of a geom.
enum Test<'a> {
    Probes([Probe; 2]),
    Solid { probe: Probe, geom: &'a Geom, spares_ends: bool },
}

/// The tests between two geoms, and how they fall short of MuJoCo's, if they do.
fn tests<'a>(mut geoms: [&'a Geom; 2]) -> (Vec<Test<'a>>, Option<&'static str>) {
    geoms.sort_by_key(|geom| match geom.shape {
        Shape::Capsule { .. } => 0,
        Shape::Ellipsoid { .. } => 1,
        Shape::Cylinder { .. } => 2,
        Shape::Box { .. } => 3,
    });
    let [first, second] = geoms;
    let probe = Probe::of(first);
    let at = |own: &Geom, end, radius, geom| Test::Solid {
        probe: Probe { link: own.link, ends: [end; 2], radius },
        geom,
        spares_ends: false,
    };
    let as_capsule =
        (!matches!(first.shape, Shape::Capsule { .. })).then_some("takes one of them as a capsule");
    match [first.shape, second.shape] {
        [_, Shape::Capsule { .. }] => (vec![Test::Probes([probe, Probe::of(second)])], None),
        [_, Shape::Ellipsoid { .. }] => {
            (vec![Test::Probes([probe, Probe::of(second)])], Some("takes an ellipsoid as a capsule"))
        }
        [Shape::Box { .. }, _] => {
            let corners = |own: &'a Geom, other| {
                own.shape.extremes().into_iter().map(move |corner| at(own, corner, 0.0, other))
            };
            (
                corners(first, second).chain(corners(second, first)).collect(),
                Some("lets only the corners of two boxes touch"),
            )
        }
        [_, Shape::Box { .. }] if probe.ends[0] != probe.ends[1] => {
            let ends = probe.ends.map(|end| at(first, end, probe.radius, second));
            let tests = ends.into_iter().chain([Test::Solid { probe, geom: second, spares_ends: true }]);
            (
                tests.collect(),
                as_capsule.or(Some("finds its own points of contact between a capsule and a box")),
            )
        }
        _ => (vec![Test::Solid { probe, geom: second, spares_ends: false }], as_capsule),
    }
}

/// A warning for each way in which pairs are approximated, with the first pair that is.
pub(crate) fn warnings(robot: &Robot) -> Vec<String> {
    let mut seen = Vec::new();
    let of_pair = |pair: &GeomPair| {
        let geoms = pair.geoms.map(|geom| &robot.geoms[geom]);
        let how = tests(geoms).1.filter(|how| !seen.contains(how))?;
        seen.push(how);
        Some(format!(
            "where geoms such as {} and {} meet, the simd engine {how}",
            geoms[0].name, geoms[1].name
        ))
    };
    robot.pairs.iter().filter_map(of_pair).collect()
}

impl Model {
    /// Adds the points and the pairs.
    pub fn add_shapes(&mut self, robot: &Robot, mobility: &Mobility) {
        let inverse_weights: Vec<_> =
            robot.geoms.iter().map(|geom| mobility.of_point(geom.link, geom.body_centre)).collect();
        let own_link = |link: Option<usize>| link.map(|link| robot.links[link].joint.last_dof());
        let ground = robot.ground.unwrap_or(0.0);
        for (index, geom) in robot.geoms.iter().enumerate() {
            let (Some(link), Some(surface)) = (own_link(geom.link), geom.on_ground) else { continue };
            let extent = match geom.shape {
                Shape::Cylinder { half_sizes, .. } | Shape::Ellipsoid { half_sizes, .. } => half_sizes.norm(),
                shape => shape.radius(),
            };
            self.points.extend(features(geom.shape).into_iter().map(|(position, feature)| GroundPoint {
                link,
                geom: index,
                position: point(position),
                feature,
                clearance: (ground + geom.shape.radius() + surface.margin).into(),
                reach: (ground + extent + surface.margin).into(),
                graze: (-1e-6 * (position.norm() + extent)).into(),
                level: (ground + surface.margin / 2.0).into(),
                contact: ContactModel::new(surface, inverse_weights[index], robot.timestep),
            }));
        }
        self.points.sort_by_key(|point| point.link);

        let mut probes = Vec::new();
        let mut index_of = |probe| {
            probes.iter().position(|known| *known == probe).unwrap_or_else(|| {
                probes.push(probe);
                probes.len() - 1
            })
        };
        for (source, &GeomPair { geoms: [a, b], surface }) in robot.pairs.iter().enumerate() {
            let contact = ContactModel::new(surface, inverse_weights[a] + inverse_weights[b], robot.timestep);
            for test in tests([&robot.geoms[a], &robot.geoms[b]]).0 {
                let (probe, other, extent) = match test {
                    Test::Probes([probe, other]) => {
                        (probe, Obstacle::Capsule(index_of(other)), other.extent())
                    }
                    Test::Solid { probe, geom, spares_ends } => {
                        let (Shape::Box { pose, half_sizes } | Shape::Cylinder { pose, half_sizes }) =
                            geom.shape
                        else {
                            unreachable!("other shapes are probes")
                        };
                        let solid = Box::new(Solid {
                            link: own_link(geom.link),
                            centre: point(pose.translation.vector),
                            axes: axes(pose, Vector3::repeat(1.0)),
                            half_sizes: point(half_sizes),
                            is_round: matches!(geom.shape, Shape::Cylinder { .. }),
                        });
                        (probe, Obstacle::Solid { solid, spares_ends }, 0.0)
                    }
                };
                // Rounding must not let one lane's reach decide another's contact.
                let reach = 1.001 * (probe.extent() + extent + surface.margin) + 1e-6;
                self.pairs.push(Pair {
                    source,
                    capsule: index_of(probe),
                    other,
                    reach: reach.into(),
                    contact,
                });
            }
        }
        self.capsules.extend(probes.into_iter().map(|Probe { link, ends: [a, b], radius }| Capsule {
            link: own_link(link),
            middle: point((a + b) / 2.0),
            half_axis: point((b - a) / 2.0),
            radius: radius.into(),
        }));
    }
}
