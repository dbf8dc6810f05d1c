//! A picture of a robot from the side.

use nalgebra::{Isometry3, Point3, Vector3};

use super::{Robot, Shape};
use crate::{Face, Segment};

/// The corners of each side of a box, as indices into [`Shape::extremes`].
const SIDES: [[usize; 4]; 6] =
    [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]];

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

    /// Every geom at `qpos`, seen from the side.
    pub fn side_view(&self, qpos: &[f64]) -> SideView {
        let poses = self.poses(qpos);
        let floor = self.floor();
        let mut segments = Vec::new();
        let mut faces = Vec::new();
        for geom in &self.geoms {
            let pose = geom.link.map_or(Isometry3::identity(), |link| poses[link]);
            let seen = |point: Vector3<f64>| {
                let point = pose * Point3::from(point);
                [point.x, point.z - floor]
            };
            let body = geom.link.map_or(0, |link| link.saturating_sub(self.root.link));
            match geom.shape {
                Shape::Capsule { ends, radius } => {
                    segments.push(Segment { ends: ends.map(seen), radius, body })
                }
                Shape::Box { .. } => {
                    let corners = geom.shape.extremes();
                    faces.extend(SIDES.map(|side| Face { corners: side.map(|at| seen(corners[at])), body }));
                }
            }
        }
        SideView { segments, faces }
    }
}
