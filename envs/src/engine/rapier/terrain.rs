//! A ball on a height field. As in MuJoCo 4.2, each triangle that it reaches gives a contact.

use rapier3d::math::Vector;
use rapier3d::parry::query::PointQueryWithLocation;
use rapier3d::parry::shape::{Triangle, TrianglePointLocation};

use super::colliders::Touch;
use crate::robot::Terrain;

/// Points and normals that are nearer than this are the same.
const SAME: f32 = 2e-5;
/// Where a ball reaches over a triangle's edge, MuJoCo takes the contact if it is at least about this share as deep
/// as the ball's lowest point lies below it.
const LEAST_DEPTH: f32 = 0.15;

/// Where a triangle is nearest to the ball's centre, from that centre.
struct Nearest {
    point: Vector,
    normal: Vector,
    is_within: bool,
}

/// One height field's contacts, with the room that finding them takes.
#[derive(Default)]
pub(super) struct TerrainContacts {
    nearest: Vec<Nearest>,
    touches: Vec<Touch>,
}

pub(super) struct Ball {
    /// Its z counts from the ground's height.
    pub centre: [f64; 3],
    pub radius: f32,
    pub margin: f32,
}

impl TerrainContacts {
    /// The contacts of a `ball`, from its centre, on a `terrain` whose heights are multiplied by `roughness`.
    pub fn find(&mut self, terrain: &Terrain, roughness: f64, ball: &Ball) -> &[Touch] {
        self.reach(terrain, roughness, ball);
        self.touches.clear();
        let least = self.nearest.iter().map(|own| own.point.length()).fold(f32::INFINITY, f32::min);
        for &Nearest { point, normal: face, is_within } in &self.nearest {
            let outward = if is_within { face } else { -point.normalize_or(-face) };
            // An edge that another triangle rises beyond is no ridge, and pushes as its face does.
            let is_ridge = !is_within && point.length() <= least + SAME * ball.radius;
            let normal = if is_ridge { outward } else { face };
            let deepest = -outward * ball.radius;
            let distance = normal.dot(deepest - point);
            let is_overhung = |other: &Nearest| other.is_within && other.normal.distance(face) < SAME;
            let is_slight =
                outward.dot(point - deepest) < LEAST_DEPTH * ball.radius * (1.0 - outward.dot(face));
            if !is_within && !is_ridge && (is_slight || self.nearest.iter().any(is_overhung)) {
                continue;
            }
            let touch = Touch { point: deepest - normal * (distance / 2.0), normal, distance };
            if self.touches.iter().all(|other| other.normal.distance(normal) > 10.0 * SAME) {
                self.touches.push(touch);
            }
        }
        &self.touches
    }

    /// Lists the triangles that the `ball` reaches.
    fn reach(&mut self, terrain: &Terrain, roughness: f64, &Ball { centre, radius, margin }: &Ball) {
        let reach = radius + margin;
        self.nearest.clear();
        for row in terrain.cells(1, centre[1], reach.into()) {
            for column in terrain.cells(0, centre[0], reach.into()) {
                let [near, right, far, left] = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(along, up)| {
                    let [x, y, z] = terrain.point(column + along, row + up);
                    Vector::new(
                        (x - centre[0]) as f32,
                        (y - centre[1]) as f32,
                        (roughness * z - centre[2]) as f32,
                    )
                });
                for [a, b, c] in [[near, far, left], [near, right, far]] {
                    let normal = (b - a).cross(c - a).normalize();
                    let height = -normal.dot(a);
                    if height >= reach {
                        continue;
                    }
                    let is_under = [(a, b), (b, c), (c, a)].iter().all(|(from, to)| from.cross(*to).z >= 0.0);
                    if height <= 0.0 {
                        self.nearest.extend(is_under.then_some(Nearest {
                            point: -normal * height,
                            normal,
                            is_within: true,
                        }));
                        continue;
                    }
                    let (found, location) =
                        Triangle::new(a, b, c).project_local_point_and_get_location(Vector::ZERO, true);
                    let is_within = matches!(location, TrianglePointLocation::OnFace(..));
                    if found.point.length() < reach {
                        self.nearest.push(Nearest { point: found.point, normal, is_within });
                    }
                }
            }
        }
    }
}
