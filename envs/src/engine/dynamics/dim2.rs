//! The x–z plane. A motion is the angular velocity about +y and then the x and z of the velocity; a force
//! is the moment and then the x and z of the force.

use super::algebra::{Point, Symmetric, Vector};
use super::constants::LaneConstants;
use super::free_joint::Quaternion;
use super::geometry::{Coordinate, Frame, Geometry, Tangent};
use super::lanes::Lanes;
use super::model::{Axis, Model};

#[derive(Clone, Copy)]
pub(crate) struct Dim2<L> {
    origin: Vector<L>,
    /// The sum of the turns from the world to the link, where [`Geometry::turn`] places it.
    angle: L,
    sin: L,
    cos: L,
    /// The x and z of the link's acceleration when no joint accelerates.
    bias_acceleration: [L; 2],
    /// The first row of the spatial inertia.
    angular_inertia: Vector<L>,
    mass: L,
}

/// The force with the parts `x` and `z` at `point`.
#[inline(always)]
fn force_at<L: Lanes>(point: Vector<L>, x: L, z: L) -> Vector<L> {
    Vector([point[2] * x - point[0] * z, x, z])
}

impl<L: Lanes> Geometry<L, 3> for Dim2<L> {
    /// The edges `z + μx` and `z − μx`. The two across the plane both reduce to `z`.
    const EDGES: &[f64] = &[1.0, 1.0, 2.0];

    fn world(zero: L) -> Self {
        Self {
            origin: Vector::all(zero),
            angle: zero,
            sin: zero,
            cos: zero.splat(1.0),
            bias_acceleration: [zero; 2],
            angular_inertia: Vector::all(zero),
            mass: zero,
        }
    }

    #[inline(always)]
    fn fill_frames(
        model: &Model,
        coordinates: &[Coordinate<L>],
        constants: &LaneConstants<L>,
        world: &mut Frame<L, Self, 3>,
        frames: &mut [Frame<L, Self, 3>],
        mut place: impl FnMut(usize, &Self, &mut Self),
    ) {
        let zero = world.pose.sin.splat(0.0);
        let gravity = constants.gravity;
        let masses = &constants.masses[..];
        for (index, link) in model.links.iter().enumerate() {
            let velocity = coordinates[index].velocity;
            let (before, rest) = frames.split_at_mut(index);
            let Frame { pose: above, velocity: carried, .. } = link.parent.map_or(&*world, |at| &before[at]);
            let frame = &mut rest[0];
            let pose = &mut frame.pose;
            if let Axis::Hinge(direction) = &link.axis {
                place(index, above, pose);
                let sign = zero.splat(direction[1]);
                frame.axis = Vector([sign, -(sign * pose.origin[2]), sign * pose.origin[0]]);
            } else if let Axis::Slide(direction) = &link.axis {
                let direction = above.direction(direction);
                place(index, above, pose);
                frame.axis = Vector([zero, direction[0], direction[2]]);
            }
            // The joint's axis is carried along by the parent: bias_acceleration += carried × own.
            let own = frame.axis * velocity;
            pose.bias_acceleration = [
                carried[0].mul_add(own[2], above.bias_acceleration[0]) - own[0] * carried[2],
                own[0].mul_add(carried[1], above.bias_acceleration[1]) - carried[0] * own[1],
            ];
            frame.velocity = *carried + own;

            let body = &masses[index];
            let centre = pose.origin + pose.rotate(body.centre);
            let Vector([vx, _, vz]) = Self::at(frame.velocity, centre);
            let spin = frame.velocity[0];
            let ax = spin.mul_add(vz, pose.bias_acceleration[0]) - gravity[0];
            let az = pose.bias_acceleration[1] - spin * vx - gravity[2];
            frame.force = force_at(centre, -body.mass * ax, -body.mass * az);
            pose.mass = body.mass;
            pose.angular_inertia = force_at(centre, body.mass * centre[2], -(body.mass * centre[0]));
            pose.angular_inertia[0] = pose.angular_inertia[0] + body.tensor.0[1][1];
        }
    }

    #[inline(always)]
    fn turn(&mut self, origin: Vector<L>, above: &Self, local: &Point, angle: L) {
        self.origin = origin;
        self.angle = angle.splat(local[1]).mul_add(angle, above.angle);
        (self.sin, self.cos) = self.angle.sin_cos();
    }

    #[inline(always)]
    fn shift(&mut self, origin: Vector<L>, above: &Self) {
        self.origin = origin;
        self.angle = above.angle;
        self.sin = above.sin;
        self.cos = above.cos;
    }

    #[inline(always)]
    fn orient(&mut self, origin: Vector<L>, Quaternion(Vector([w, _, y, _])): Quaternion<L>) {
        self.origin = origin;
        self.sin = (w + w) * y;
        self.cos = (w - y) * (w + y);
    }

    #[inline(always)]
    fn origin(&self) -> Vector<L> {
        self.origin
    }

    #[inline(always)]
    fn rotate(&self, Vector([x, y, z]): Vector<L>) -> Vector<L> {
        Vector([self.cos.mul_add(x, self.sin * z), y, self.cos * z - self.sin * x])
    }

    #[inline(always)]
    fn inertia(&self) -> Symmetric<L> {
        let zero = self.mass.splat(0.0);
        Symmetric([self.angular_inertia.0, [zero, self.mass, zero], [zero, zero, self.mass]])
    }

    #[inline(always)]
    fn force_at(point: Vector<L>, force: Vector<L>) -> Vector<L> {
        force_at(point, force[0], force[2])
    }

    #[inline(always)]
    fn couple(moment: Vector<L>) -> Vector<L> {
        Vector([moment[1], moment[1].splat(0.0), moment[1].splat(0.0)])
    }

    #[inline(always)]
    fn at(Vector([spin, x, z]): Vector<L>, point: Vector<L>) -> Vector<L> {
        Vector([spin.mul_add(point[2], x), spin.splat(0.0), z - spin * point[0]])
    }

    #[inline(always)]
    fn spin(motion: Vector<L>) -> Vector<L> {
        Vector([motion[0].splat(0.0), motion[0], motion[0].splat(0.0)])
    }

    #[inline(always)]
    fn tangent(&self, _: Option<&Point>, friction: L) -> Tangent<L> {
        [friction, friction.splat(0.0)]
    }

    #[inline(always)]
    fn along_edges(Vector([x, _, z]): Vector<L>, [friction, _]: Tangent<L>) -> [L; 4] {
        [z + friction * x, z - friction * x, z, z]
    }

    #[inline(always)]
    fn resultant([forward, backward, normal, _]: [L; 4], [friction, zero]: Tangent<L>) -> Vector<L> {
        Vector([friction * (forward - backward), zero, forward + backward + normal])
    }

    #[inline(always)]
    fn point_inertia(point: Vector<L>, [a, b, c, _]: [L; 4], [friction, _]: Tangent<L>) -> Symmetric<L> {
        let Vector([x, _, z]) = point;
        let xx = friction * friction * (a + b);
        let xz = friction * (a - b);
        let zz = a + b + c;
        Symmetric([force_at(point, xx * z - xz * x, xz * z - zz * x).0, [xx, xx, xz], [xz, xz, zz]])
    }
}
