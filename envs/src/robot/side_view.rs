//! A picture of a robot from the side.

use nalgebra::{Isometry3, Point3, Vector3};

use super::{Robot, Shape};
use crate::{Face, Segment};

/// How thick a height field is drawn, and how far to each side of the robot, in metres.
const PROFILE_RADIUS: f64 = 0.003;
const PROFILE_REACH: f64 = 1.0;

/// The geoms of a robot, projected onto the x–z plane.
pub(crate) struct SideView {
    pub segments: Vec<Segment>,
    pub faces: Vec<Face>,
}

impl Robot {
    /// The height that a picture takes for its floor: the ground, or the lowest that anything reaches.
    fn floor(&self) -> f64 {
        self.ground.unwrap_or_else(|| {
            let mut lowest: Vec<f64> = Vec::new();
            for link in &self.links {
                lowest.push(link.parent.map_or(link.origin.z, |parent| lowest[parent] - link.origin.norm()));
            }
            let of_geom = |geom: &super::Geom| {
                let points = geom.shape.extremes();
                let height =
                    |point: &Vector3<f64>| geom.link.map_or(point.z, |link| lowest[link] - point.norm());
                points.iter().map(height).fold(f64::INFINITY, f64::min) - geom.shape.radius()
            };
            self.geoms.iter().map(of_geom).fold(0.0, f64::min)
        })
    }

    /// The height field under a `root`, as a line of thin capsules, with its heights times `roughness`.
    pub fn terrain_profile(&self, root: [f64; 3], roughness: f64) -> Vec<Segment> {
        let Some(terrain) = &self.terrain else { return vec![] };
        let Some(row) = terrain.cells(1, root[1], 0.0).next() else { return vec![] };
        let piece = |column| Segment {
            ends: [column, column + 1].map(|at| terrain.point(at, row)).map(|[x, _, z]| [x, roughness * z]),
            depths: [root[1]; 2],
            radius: PROFILE_RADIUS,
            body: 0,
        };
        terrain.cells(0, root[0], PROFILE_REACH).map(piece).collect()
    }

    /// Every geom at `qpos`, seen from the side.
    pub fn side_view(&self, qpos: &[f64]) -> SideView {
        let poses = self.poses(qpos);
        let floor = self.floor();
        let mut segments = Vec::new();
        let mut faces = Vec::new();
        for geom in &self.geoms {
            let pose = geom.link.map_or(Isometry3::identity(), |link| poses[link]);
            let in_world = |point: Vector3<f64>| pose * Point3::from(point);
            let seen = |point| [in_world(point).x, in_world(point).z - floor];
            let depth = |point| in_world(point).y;
            let body = geom.link.map_or(0, |link| link.saturating_sub(self.root.link));
            if let Shape::Capsule { ends, radius } = geom.shape {
                segments.push(Segment { ends: ends.map(seen), depths: ends.map(depth), radius, body });
            }
            let own = match (&geom.hull, geom.shape) {
                (Some(hull), Shape::Box { pose, .. }) => hull.triangles(pose),
                (_, shape) => shape.faces(),
            };
            faces.extend(own.into_iter().map(|corners| Face {
                corners: corners.map(seen),
                depths: corners.map(depth),
                body,
            }));
        }
        SideView { segments, faces }
    }
}
