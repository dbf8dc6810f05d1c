//! Space. A motion is the velocity and then the angular velocity; a force is the force and then the moment.

use super::algebra::{Point, Symmetric, Vector, unrolled};
use super::constants::{LaneConstants, MassProperties};
use super::free_joint::Quaternion;
use super::geometry::{Coordinate, Frame, Geometry, Tangent};
use super::lanes::Lanes;
use super::model::{Axis, Model};

#[derive(Clone, Copy)]
pub(crate) struct Dim3<L> {
    origin: Vector<L>,
    /// The link's own x, y and z in the world.
    axes: [Vector<L>; 3],
    /// The link's acceleration when no joint accelerates, less gravity.
    bias_acceleration: Vector<L, 6>,
    mass: L,
    /// The mass times its centre.
    first_moment: Vector<L>,
    /// The inertia tensor about the common origin.
    tensor: Symmetric<L>,
}

#[inline(always)]
fn join<L: Lanes>(linear: Vector<L>, angular: Vector<L>) -> Vector<L, 6> {
    Vector([linear[0], linear[1], linear[2], angular[0], angular[1], angular[2]])
}

#[inline(always)]
fn linear<L: Lanes>(vector: Vector<L, 6>) -> Vector<L> {
    Vector([vector[0], vector[1], vector[2]])
}

#[inline(always)]
fn angular<L: Lanes>(vector: Vector<L, 6>) -> Vector<L> {
    Vector([vector[3], vector[4], vector[5]])
}

/// A spatial inertia from its blocks. `coupling` has the rows that take an angular velocity to a force.
#[inline(always)]
fn of_blocks<L: Lanes>(
    mass: &Symmetric<L>,
    coupling: [Vector<L>; 3],
    tensor: &Symmetric<L>,
) -> Symmetric<L, 6> {
    let mut inertia = Symmetric::all(mass.0[0][0]);
    unrolled!(i < 3 => {
        inertia.0[i] = join(mass.row(i), coupling[i]).0;
        inertia.0[3 + i] = join(tensor.row(i), tensor.row(i)).0;
    });
    inertia
}

impl<L: Lanes> Frame<L, Dim3<L>, 6> {
    /// Adds the joint's own `velocity` to that of the link `above`, which also carries the joint's axis along.
    #[inline(always)]
    fn follow(&mut self, above: &Self, velocity: L) {
        let own = self.axis * velocity;
        let carried = above.velocity;
        let bias = above.pose.bias_acceleration;
        self.velocity = carried + own;
        self.pose.bias_acceleration = join(
            linear(bias).plus_cross(angular(carried), linear(own)).plus_cross(linear(carried), angular(own)),
            angular(bias).plus_cross(angular(carried), angular(own)),
        );
    }

    /// Finds the link's inertia, and its force by the Newton–Euler equations.
    #[inline(always)]
    fn weigh(&mut self, body: &MassProperties<L>) {
        let pose = &mut self.pose;
        let centre = pose.origin + pose.rotate(body.centre);
        let mut tensor = body.tensor;
        let [x, y, z] = pose.axes;
        unrolled!(j < 3 => {
            let column = body.tensor.times(Vector([x[j], y[j], z[j]]));
            unrolled!(i < j + 1 => tensor.0[i][j] = column.dot(Vector([x[i], y[i], z[i]])));
        });

        let spin = angular(self.velocity);
        let acceleration =
            Dim3::at(pose.bias_acceleration, centre).plus_cross(spin, Dim3::at(self.velocity, centre));
        let force = acceleration * -body.mass;
        let moment = tensor.times(spin).cross(spin) - tensor.times(angular(pose.bias_acceleration));
        self.force = join(force, moment.plus_cross(centre, force));

        let first_moment = centre * body.mass;
        unrolled!(i < 3 => {
            let [j, k] = [(i + 1) % 3, (i + 2) % 3];
            pose.tensor.0[i][i] = first_moment[j].mul_add(centre[j], first_moment[k].mul_add(centre[k], tensor.0[i][i]));
            unrolled!(j < i => pose.tensor.0[j][i] = (-first_moment[j]).mul_add(centre[i], tensor.0[j][i]));
        });
        pose.mass = body.mass;
        pose.first_moment = first_moment;
    }
}

impl<L: Lanes> Geometry<L, 6> for Dim3<L> {
    const EDGES: &[f64] = &[1.0; 4];

    fn world(zero: L) -> Self {
        let one = zero.splat(1.0);
        Self {
            origin: Vector::all(zero),
            axes: [Vector([one, zero, zero]), Vector([zero, one, zero]), Vector([zero, zero, one])],
            bias_acceleration: Vector::all(zero),
            mass: zero,
            first_moment: Vector::all(zero),
            tensor: Symmetric::all(zero),
        }
    }

    #[inline(always)]
    fn fill_frames(
        model: &Model,
        coordinates: &[Coordinate<L>],
        constants: &LaneConstants<L>,
        world: &mut Frame<L, Self, 6>,
        frames: &mut [Frame<L, Self, 6>],
        mut place: impl FnMut(usize, &Self, &mut Self),
    ) {
        let zero = world.pose.mass.splat(0.0);
        let none = Vector::all(zero);
        world.pose.bias_acceleration = join(none - constants.gravity, none);
        let masses = &constants.masses[..];
        if model.has_free_root() {
            world.pose.origin = none - Coordinate::triple(coordinates).position;
        }
        for (index, link) in model.links.iter().enumerate() {
            let velocity = coordinates[index].velocity;
            let (before, rest) = frames.split_at_mut(index);
            let above = link.parent.map_or(&*world, |at| &before[at]);
            let frame = &mut rest[0];
            match &link.axis {
                Axis::Hinge(local) => {
                    let direction = above.pose.direction(local);
                    place(index, &above.pose, &mut frame.pose);
                    frame.axis = join(frame.pose.origin.cross(direction), direction);
                    frame.follow(above, velocity);
                }
                Axis::Slide(local) => {
                    let direction = above.pose.direction(local);
                    place(index, &above.pose, &mut frame.pose);
                    frame.axis = join(direction, none);
                    frame.follow(above, velocity);
                }
                Axis::PartOfFree => continue,
                Axis::Free(_) => {
                    place(index, &world.pose, &mut frame.pose);
                    let slide = Coordinate::triple(&coordinates[index - 5..]);
                    let turn = Coordinate::triple(&coordinates[index - 2..]);
                    let origin = frame.pose.origin;
                    let spin = frame.pose.rotate(turn.velocity);
                    let falling = linear(world.pose.bias_acceleration);
                    frame.velocity = join(slide.velocity.plus_cross(origin, spin), spin);
                    frame.pose.bias_acceleration = join(falling.plus_cross(slide.velocity, spin), none);
                    unrolled!(i < 3 => {
                        let axis = world.pose.axes[i];
                        frames[index - 5 + i].axis = join(axis, none);
                        frames[index - 2 + i].axis = join(origin.cross(axis), axis);
                    });
                }
            }
            if link.has_mass {
                frames[index].weigh(&masses[index]);
            }
        }
    }

    /// By Rodrigues' formula.
    #[inline(always)]
    fn turn(&mut self, origin: Vector<L>, above: &Self, local: &Point, angle: L) {
        let (sin, cos) = angle.sin_cos();
        let local = Vector::splat(angle, local);
        let direction = above.rotate(local);
        let across = direction * sin;
        let along = direction * (cos.splat(1.0) - cos);
        let [x, y, _] = above.axes;
        let x = (x * cos).plus_scaled(local[0], along).plus_cross(across, x);
        let y = (y * cos).plus_scaled(local[1], along).plus_cross(across, y);
        self.origin = origin;
        self.axes = [x, y, x.cross(y)];
    }

    #[inline(always)]
    fn shift(&mut self, origin: Vector<L>, above: &Self) {
        self.origin = origin;
        // A plain copy would be a call to `memcpy`.
        unrolled!(i < 3 => self.axes[i] = above.axes[i] + Vector::all(origin[0].splat(0.0)));
    }

    #[inline(always)]
    fn orient(&mut self, origin: Vector<L>, orientation: Quaternion<L>) {
        self.origin = origin;
        self.axes = orientation.axes();
    }

    #[inline(always)]
    fn origin(&self) -> Vector<L> {
        self.origin
    }

    #[inline(always)]
    fn rotate(&self, local: Vector<L>) -> Vector<L> {
        local.combine(&self.axes)
    }

    #[inline(always)]
    fn inertia(&self) -> Symmetric<L, 6> {
        // Adding −0 changes no number, so the compiler leaves it out.
        let zero = self.mass.splat(-0.0);
        let Vector([x, y, z]) = self.first_moment;
        let mut mass = Symmetric::all(zero);
        unrolled!(i < 3 => mass.0[i][i] = self.mass);
        of_blocks(&mass, [Vector([zero, z, -y]), Vector([-z, zero, x]), Vector([y, -x, zero])], &self.tensor)
    }

    #[inline(always)]
    fn force_at(point: Vector<L>, force: Vector<L>) -> Vector<L, 6> {
        join(force, point.cross(force))
    }

    #[inline(always)]
    fn couple(moment: Vector<L>) -> Vector<L, 6> {
        join(Vector::all(moment[0].splat(0.0)), moment)
    }

    #[inline(always)]
    fn at(motion: Vector<L, 6>, point: Vector<L>) -> Vector<L> {
        linear(motion).plus_cross(angular(motion), point)
    }

    #[inline(always)]
    fn spin(motion: Vector<L, 6>) -> Vector<L> {
        angular(motion)
    }

    /// A capsule's tangent lies along the shadow of its axis.
    #[inline(always)]
    fn tangent(&self, axis: Option<&Point>, friction: L) -> Tangent<L> {
        let zero = friction.splat(0.0);
        let Some(axis) = axis else { return [friction, zero] };
        let Vector([x, y, _]) = self.direction(axis);
        let squared = x.mul_add(x, y * y);
        let factor = friction / squared.sqrt();
        let upright = zero.splat(1e-24);
        [upright.if_below(squared, x * factor, friction), upright.if_below(squared, y * factor, zero)]
    }

    #[inline(always)]
    fn along_edges(Vector([x, y, z]): Vector<L>, [cos, sin]: Tangent<L>) -> [L; 4] {
        let along = cos.mul_add(x, sin * y);
        let across = cos.mul_add(y, -(sin * x));
        [z + along, z - along, z + across, z - across]
    }

    #[inline(always)]
    fn resultant([a, b, c, d]: [L; 4], [cos, sin]: Tangent<L>) -> Vector<L> {
        let along = a - b;
        let across = c - d;
        Vector([cos.mul_add(along, -(sin * across)), sin.mul_add(along, cos * across), (a + b) + (c + d)])
    }

    #[inline(always)]
    fn point_inertia(point: Vector<L>, masses: [L; 4], tangent: Tangent<L>) -> Symmetric<L, 6> {
        let [cos, sin] = tangent;
        let along = masses[0] + masses[1];
        let across = masses[2] + masses[3];
        let Vector([xz, yz, zz]) = Self::resultant(masses, tangent);
        let xx = along.mul_add(cos * cos, across * (sin * sin));
        let yy = along.mul_add(sin * sin, across * (cos * cos));
        let xy = (along - across) * (cos * sin);
        let mass = Symmetric([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]);
        let coupling = [point.cross(mass.row(0)), point.cross(mass.row(1)), point.cross(mass.row(2))];
        let mut tensor = mass;
        unrolled!(j < 3 => tensor.0[j] = point.cross(Vector([coupling[0][j], coupling[1][j], coupling[2][j]])).0);
        of_blocks(&mass, coupling, &tensor)
    }
}
