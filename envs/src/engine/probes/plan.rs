//! Which tests are made between two geoms.

use nalgebra::Vector3;

use crate::robot::Shape;

/// A capsule, a sphere or a point, which is all of a geom, a part of it, or stands in for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Probe {
    pub ends: [Vector3<f64>; 2],
    pub radius: f64,
}

/// What a probe is tested against.
pub(crate) enum Target {
    Probe(Probe),
    /// The geom itself or, for an ellipsoid, the box around it.
    Solid {
        /// Whether the ends of the probe are left to tests of their own.
        spares_ends: bool,
    },
}

/// A test between a `probe` of the first of two `geoms` and a `target` of the second.
pub(crate) struct Plan {
    pub geoms: [usize; 2],
    pub probe: Probe,
    pub target: Target,
}

impl Probe {
    /// How far it extends from its middle.
    pub fn extent(&self) -> f64 {
        (self.ends[1] - self.ends[0]).norm() / 2.0 + self.radius
    }

    /// The test for the point at which it comes nearest to the second of `geoms`, which has this `shape`.
    pub fn nearest(self, geoms: [usize; 2], shape: Shape) -> Plan {
        let target = match shape {
            Shape::Capsule { ends, radius } => Target::Probe(Self { ends, radius }),
            Shape::Box { .. } | Shape::Cylinder { .. } | Shape::Ellipsoid { .. } => {
                Target::Solid { spares_ends: false }
            }
        };
        Plan { geoms, probe: self, target }
    }

    /// The tests for all its contacts with that geom. On a box each end has one of its own.
    pub fn contacts(self, geoms: [usize; 2], shape: Shape) -> Vec<Plan> {
        if self.ends[0] == self.ends[1] || !matches!(shape, Shape::Box { .. }) {
            return vec![self.nearest(geoms, shape)];
        }
        let ends = self.ends.map(|end| Self { ends: [end; 2], ..self }.nearest(geoms, shape));
        ends.into_iter()
            .chain([Plan { geoms, probe: self, target: Target::Solid { spares_ends: true } }])
            .collect()
    }
}
