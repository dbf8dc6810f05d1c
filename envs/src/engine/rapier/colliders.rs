//! Geoms as parry3d's shapes, and its contacts between them, in the form that MuJoCo has.

use std::sync::Arc;

use nalgebra::{Isometry3, UnitQuaternion, Vector3};
use rapier3d::math::{Pose, Vector};
use rapier3d::parry::query::details::{contact_halfspace_support_map, contact_support_map_support_map};
use rapier3d::parry::query::{self, ContactManifold, DefaultQueryDispatcher, PersistentQueryDispatcher};
use rapier3d::parry::shape::{HalfSpace, SharedShape, SupportMap};

use super::convert::{rotation, vector};
use crate::robot::{Geom, Hull, Shape};

/// Two points that are nearer than this share of the smaller shape are one.
const SAME_POINT: f32 = 1e-3;
/// The cosine of the angle within which MuJoCo 4.2 takes a normal to be that of a cylinder's cap.
const ON_CAP: f32 = 0.996;

/// parry3d has no ellipsoid, and a hull in its place would miss shallow contacts.
struct Ellipsoid {
    radii: Vector,
}

impl SupportMap for Ellipsoid {
    fn local_support_point(&self, direction: Vector) -> Vector {
        self.radii * (self.radii * direction).normalize_or_zero()
    }
}

enum Form {
    Shape(SharedShape),
    Ellipsoid(Ellipsoid),
}

pub(super) struct Collider {
    form: Form,
    /// The shape's pose in its link, unless the shape itself holds that.
    offset: Option<Pose>,
    /// The radius of a ball around it.
    size: f32,
    pub hull: Option<Arc<Hull>>,
}

/// A point of contact, in the frame of the first shape.
pub(super) struct Touch {
    /// Midway between the surfaces.
    pub point: Vector,
    pub normal: Vector,
    pub distance: f32,
}

impl Collider {
    pub fn new(geom: &Geom) -> Self {
        let (form, offset) = match geom.shape {
            Shape::Box { pose, .. } if let Some(hull) = &geom.hull => {
                (Form::Shape(SharedShape::new(hull.polyhedron.clone())), Some(pose))
            }
            Shape::Capsule { ends: [a, b], radius } if a != b => {
                (Form::Shape(SharedShape::capsule(vector(a), vector(b), radius as f32)), None)
            }
            Shape::Capsule { ends: [centre, _], radius } => {
                (Form::Shape(SharedShape::ball(radius as f32)), Some(Isometry3::from(centre)))
            }
            Shape::Box { pose, half_sizes } => {
                let half = vector(half_sizes);
                (Form::Shape(SharedShape::cuboid(half.x, half.y, half.z)), Some(pose))
            }
            Shape::Cylinder { pose, half_sizes } => {
                let half = vector(half_sizes);
                let y_to_z = UnitQuaternion::from_axis_angle(&Vector3::x_axis(), std::f64::consts::FRAC_PI_2);
                (Form::Shape(SharedShape::cylinder(half.z, half.x)), Some(pose * y_to_z))
            }
            Shape::Ellipsoid { pose, half_sizes } => {
                (Form::Ellipsoid(Ellipsoid { radii: vector(half_sizes) }), Some(pose))
            }
        };
        let size = match &form {
            Form::Shape(shape) => shape.compute_local_bounding_sphere().radius,
            Form::Ellipsoid(ellipsoid) => ellipsoid.radii.max_element(),
        };
        let offset =
            offset.map(|pose| Pose::from_parts(vector(pose.translation.vector), rotation(pose.rotation)));
        Self { form, offset, size, hull: geom.hull.clone() }
    }

    /// The shape's pose, if that of its link is `link`.
    pub fn pose(&self, link: Pose) -> Pose {
        self.offset.map_or(link, |offset| link * offset)
    }

    /// The corners with which a mesh at this `pose` meets the ground.
    pub fn underside(&self, pose: &Pose) -> impl Iterator<Item = Vector> {
        let down = pose.rotation.inverse() * Vector::NEG_Z;
        self.hull.iter().flat_map(move |hull| hull.patch(down)).map(|corner| *pose * corner)
    }

    fn support_map(&self) -> &dyn SupportMap {
        match &self.form {
            Form::Shape(shape) => shape.as_support_map().expect("every geom is convex"),
            Form::Ellipsoid(ellipsoid) => ellipsoid,
        }
    }
}

/// parry3d's narrow phase, with the room that it works in.
#[derive(Default)]
pub(super) struct NarrowPhase {
    manifold: ContactManifold<(), ()>,
    touches: Vec<Touch>,
}

impl NarrowPhase {
    /// The contacts within `margin` of the plane z = 0 with a `collider` at this `pose`.
    pub fn against_ground(&mut self, collider: &Collider, pose: &Pose, margin: f32) -> &[Touch] {
        let ground = HalfSpace::new(Vector::Z);
        match &collider.form {
            _ if collider.hull.is_some() => {
                let touch = |point: Vector| Touch { point, normal: Vector::Z, distance: point.z };
                self.touches.clear();
                self.touches.extend(collider.underside(pose).filter(|point| point.z < margin).map(touch));
            }
            Form::Shape(shape) => self.query(pose, &ground, &**shape, margin),
            Form::Ellipsoid(ellipsoid) => {
                self.take(contact_halfspace_support_map(pose, &ground, ellipsoid, margin))
            }
        }
        &self.touches
    }

    /// The contacts within `margin` between two colliders, of which the `second` has this `pose` in the `first`.
    /// Without `multiccd` a cylinder has only its deepest.
    pub fn between(
        &mut self,
        first: &Collider,
        second: &Collider,
        pose: &Pose,
        margin: f32,
        multiccd: bool,
    ) -> &[Touch] {
        let (Form::Shape(one), Form::Shape(other)) = (&first.form, &second.form) else {
            self.take(contact_support_map_support_map(
                pose,
                first.support_map(),
                second.support_map(),
                margin,
            ));
            return &self.touches;
        };
        self.query(pose, &**one, &**other, margin);

        // Each point is a spring of its own, so their number matters.
        let is_cylinder = [one, other].map(|shape| shape.as_cylinder().is_some());
        let on_side = [self.manifold.local_n1, self.manifold.local_n2].map(|normal| normal.y.abs() < ON_CAP);
        let is_single = match is_cylinder {
            [false, false] => false,
            [true, true] => !multiccd || on_side == [true, true],
            [true, false] | [false, true] => !multiccd,
        };
        self.touches.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        self.touches.truncate(if is_single { 1 } else { usize::MAX });
        let least = SAME_POINT * first.size.min(second.size);
        for index in (1..self.touches.len()).rev() {
            let point = self.touches[index].point;
            if self.touches[..index].iter().any(|deeper| deeper.point.distance(point) < least) {
                self.touches.remove(index);
            }
        }
        &self.touches
    }

    fn query(
        &mut self,
        pose: &Pose,
        first: &dyn rapier3d::parry::shape::Shape,
        second: &dyn rapier3d::parry::shape::Shape,
        margin: f32,
    ) {
        // Otherwise parry3d would build on its last answer, and the state would not decide the next.
        let manifold = &mut self.manifold;
        manifold.points.clear();
        manifold.local_n1 = Vector::ZERO;
        DefaultQueryDispatcher
            .contact_manifold_convex_convex(pose, first, second, None, None, margin, manifold)
            .expect("every geom is convex");

        // To the corners of a patch parry3d adds the nearest point that it found, which can lie anywhere within.
        if let [corners @ .., nearest] = &manifold.points[..]
            && nearest.fid1.is_unknown()
            && corners.iter().any(|corner| corner.dist < nearest.dist + 1e-2 * (margin - nearest.dist))
        {
            manifold.points.pop();
        }
        let normal = manifold.local_n1;
        self.touches.clear();
        self.touches.extend(manifold.points.iter().filter(|contact| contact.dist < margin).map(|contact| {
            Touch { point: contact.local_p1 + normal * (contact.dist / 2.0), normal, distance: contact.dist }
        }));
    }

    fn take(&mut self, contact: Option<query::Contact>) {
        self.touches.clear();
        self.touches.extend(contact.map(|contact| Touch {
            point: contact.point1 + contact.normal1 * (contact.dist / 2.0),
            normal: contact.normal1,
            distance: contact.dist,
        }));
    }
}
