//! The shapes of geoms.

use std::f64::consts::{PI, TAU};

use nalgebra::{Isometry3, Vector3};

/// The corners of each side of a box, as indices into [`Shape::extremes`].
const SIDES: [[usize; 4]; 6] =
    [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]];
/// The faces around a round shape's axis.
const SLICES: usize = 24;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shape {
    /// A sphere has both ends at its centre.
    Capsule {
        ends: [Vector3<f64>; 2],
        radius: f64,
    },
    Box {
        pose: Isometry3<f64>,
        half_sizes: Vector3<f64>,
    },
    /// Its axis is z.
    Cylinder {
        pose: Isometry3<f64>,
        half_sizes: Vector3<f64>,
    },
    Ellipsoid {
        pose: Isometry3<f64>,
        half_sizes: Vector3<f64>,
    },
}

impl Shape {
    pub fn shifted(mut self, shift: Vector3<f64>) -> Self {
        match &mut self {
            Self::Capsule { ends, .. } => *ends = ends.map(|end| end + shift),
            Self::Box { pose, .. } | Self::Cylinder { pose, .. } | Self::Ellipsoid { pose, .. } => {
                pose.translation.vector += shift;
            }
        }
        self
    }

    /// Whether it is a capsule, and not a sphere.
    pub fn is_rod(&self) -> bool {
        matches!(self, Self::Capsule { ends: [a, b], .. } if a != b)
    }

    /// How far the surface is from the [`Self::extremes`].
    pub fn radius(&self) -> f64 {
        if let Self::Capsule { radius, .. } = *self { radius } else { 0.0 }
    }

    /// The points that come nearest to the ground: the ends of an axis, or the corners of the faces.
    pub fn extremes(&self) -> Vec<Vector3<f64>> {
        match *self {
            Self::Capsule { ends: [a, b], .. } if a == b => vec![a],
            Self::Capsule { ends, .. } => ends.into(),
            Self::Box { pose, half_sizes } => {
                let corner = |bits: usize| {
                    let signs = Vector3::from_fn(|axis, _| if bits >> axis & 1 == 1 { 1.0 } else { -1.0 });
                    pose.translation.vector + pose.rotation * half_sizes.component_mul(&signs)
                };
                (0..8).map(corner).collect()
            }
            Self::Cylinder { .. } | Self::Ellipsoid { .. } => {
                self.faces().iter().map(|face| face[0]).collect()
            }
        }
    }

    /// Flat faces that cover the shape, or nearly. A capsule has none.
    pub fn faces(&self) -> Vec<[Vector3<f64>; 4]> {
        match *self {
            Self::Capsule { .. } => vec![],
            Self::Box { .. } => {
                let corners = self.extremes();
                SIDES.map(|side| side.map(|at| corners[at])).into()
            }
            Self::Cylinder { pose, half_sizes } => {
                revolve(pose, half_sizes, &[[0.0, -1.0], [1.0, -1.0], [1.0, 1.0], [0.0, 1.0]])
            }
            Self::Ellipsoid { pose, half_sizes } => {
                let meridian =
                    (0..=SLICES / 2).map(|ring| (PI * ring as f64 / (SLICES / 2) as f64).sin_cos().into());
                let mut faces = revolve(pose, half_sizes, &meridian.collect::<Vec<_>>());
                // So that both poles are the first corner of some face.
                faces.last_mut().into_iter().for_each(|face| face.reverse());
                faces
            }
        }
    }
}

/// The faces that a `profile` of radii and heights sweeps out around z.
fn revolve(pose: Isometry3<f64>, half_sizes: Vector3<f64>, profile: &[[f64; 2]]) -> Vec<[Vector3<f64>; 4]> {
    let corner = |ring: usize, slice: usize| {
        let [radius, height] = profile[ring];
        let (sin, cos) = (TAU * slice as f64 / SLICES as f64).sin_cos();
        pose.translation.vector
            + pose * half_sizes.component_mul(&Vector3::new(radius * cos, radius * sin, height))
    };
    let face = |ring, slice| [(0, 0), (0, 1), (1, 1), (1, 0)].map(|(up, on)| corner(ring + up, slice + on));
    (0..profile.len() - 1).flat_map(|ring| (0..SLICES).map(move |slice| face(ring, slice))).collect()
}
