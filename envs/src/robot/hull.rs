//! The convex hull of a mesh, which is all of it that MuJoCo lets touch.

use nalgebra::{Isometry3, Vector3};
use rapier3d::math::Vector;
use rapier3d::parry::shape::ConvexPolyhedron;

use super::Shape;

/// The most points of one face that touch a plane.
const PATCH: usize = 4;

#[derive(Debug, Clone)]
pub(crate) struct Hull {
    /// In the frame of the geom's box.
    pub polyhedron: ConvexPolyhedron,
}

fn narrow(point: &Vector3<f64>) -> Vector {
    Vector::new(point.x as f32, point.y as f32, point.z as f32)
}

fn widen(point: &Vector) -> Vector3<f64> {
    Vector3::new(point.x, point.y, point.z).cast()
}

impl Hull {
    /// The hull of `points` and the box around it, in a frame with this `pose`. There is none if they lie in a plane.
    pub fn new(points: &[Vector3<f64>], pose: Isometry3<f64>) -> Option<(Self, Shape)> {
        let low = points.iter().fold(*points.first()?, |low, point| low.inf(point));
        let high = points.iter().fold(low, |high, point| high.sup(point));
        let centre = (low + high) / 2.0;
        let centred = Vec::from_iter(points.iter().map(|point| point - centre));
        let shape = Shape::Box { pose: pose * Isometry3::from(centre), half_sizes: (high - low) / 2.0 };
        Some((Self { polyhedron: polyhedron(&centred)? }, shape))
    }

    /// Those of `points` that are corners of their hull.
    pub fn corners(points: &[Vector3<f64>]) -> Option<Vec<Vector3<f64>>> {
        Some(polyhedron(points)?.points().iter().map(widen).collect())
    }

    /// The corners of each face, in order around it.
    fn faces(&self) -> impl Iterator<Item = (Vector, &[u32])> {
        self.polyhedron.faces().iter().map(|face| {
            let all = self.polyhedron.vertices_adj_to_face();
            (face.normal, &all[face.first_vertex_or_edge as usize..][..face.num_vertices_or_edges as usize])
        })
    }

    /// The corner that lies furthest `down`, and others of the face there that looks most that way.
    pub fn patch(&self, down: Vector) -> impl Iterator<Item = Vector> {
        let points = self.polyhedron.points();
        let depth = |at: &u32| points[*at as usize].dot(down);
        let deepest = (0..points.len() as u32).max_by(|a, b| depth(a).total_cmp(&depth(b))).unwrap_or(0);
        let around = self.faces().filter(|(_, corners)| corners.contains(&deepest));
        let face =
            around.max_by(|a, b| a.0.dot(down).total_cmp(&b.0.dot(down))).map_or(&[][..], |face| face.1);
        let first = face.iter().position(|&corner| corner == deepest).unwrap_or(0);
        let count = face.len().min(PATCH);
        (0..count).map(move |at| points[face[(first + at * face.len() / count) % face.len()] as usize])
    }

    /// Triangles that cover it, with the last corner twice, for a box with this `pose`.
    pub fn triangles(&self, pose: Isometry3<f64>) -> Vec<[Vector3<f64>; 4]> {
        let place = |at: u32| pose.translation.vector + pose * widen(&self.polyhedron.points()[at as usize]);
        let fan = |(_, corners): (_, &[u32])| {
            Vec::from_iter(
                corners[1..].windows(2).map(|pair| [corners[0], pair[0], pair[1], pair[1]].map(place)),
            )
        };
        self.faces().flat_map(fan).collect()
    }
}

fn polyhedron(points: &[Vector3<f64>]) -> Option<ConvexPolyhedron> {
    let spread: nalgebra::Matrix3<f64> =
        points.iter().map(|point| (point - points[0]) * (point - points[0]).transpose()).sum();
    let moments = spread.symmetric_eigenvalues();
    (moments.min() > 1e-10 * moments.max()).then_some(())?;
    let points = Vec::from_iter(points.iter().map(narrow));
    let (corners, triangles) = rapier3d::parry::transformation::try_convex_hull(&points).ok()?;
    ConvexPolyhedron::from_convex_mesh(corners, &triangles)
}
