//! Mass and its distribution.

use std::f64::consts::PI;

use nalgebra::{Isometry3, Matrix3, UnitQuaternion, Vector3};

/// Far more than a 3 × 3 matrix needs.
const MAX_ROTATIONS: usize = 50;

/// Mass, its centre, and the inertia tensor about that centre.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Inertia {
    pub mass: f64,
    pub centre: Vector3<f64>,
    pub tensor: Matrix3<f64>,
}

/// One of the file's bodies, in the frame of its link.
#[derive(Debug, Clone)]
pub(crate) struct Body {
    pub name: String,
    pub link: usize,
    pub mass: f64,
    pub centre: Vector3<f64>,
    /// The principal axes, and the moments of inertia about them.
    pub axes: UnitQuaternion<f64>,
    pub moments: Vector3<f64>,
}

impl Body {
    /// Finds the principal axes from the `usual` ones by Jacobi's rotations, as MuJoCo does. Where two moments
    /// are equal other axes would do too, but a fluid's drag would differ.
    pub fn new(name: String, link: usize, inertia: Inertia, usual: UnitQuaternion<f64>) -> Self {
        let in_frame = |axes: UnitQuaternion<f64>| {
            inertia.placed(&Isometry3::from_parts(Default::default(), axes.inverse())).tensor
        };
        let mut axes = usual;
        for _ in 0..MAX_ROTATIONS {
            let tensor = in_frame(axes);
            let about = Vector3::new(tensor.m23, tensor.m13, tensor.m12).iamax();
            let [j, k] = [(about + 1) % 3, (about + 2) % 3];
            if tensor[(j, k)].abs() <= 1e-12 * tensor.trace() {
                break;
            }
            let angle = (2.0 * tensor[(j, k)] / (tensor[(j, j)] - tensor[(k, k)])).atan() / 2.0;
            axes *= UnitQuaternion::from_axis_angle(&Vector3::ith_axis(about), angle);
        }
        Self {
            name,
            link,
            mass: inertia.mass,
            centre: inertia.centre,
            axes,
            moments: in_frame(axes).diagonal(),
        }
    }

    pub fn inertia(&self) -> Inertia {
        Inertia::principal(self.mass, self.moments)
            .placed(&Isometry3::from_parts(self.centre.into(), self.axes))
    }
}

impl Inertia {
    fn principal(mass: f64, moments: Vector3<f64>) -> Self {
        Self { mass, centre: Vector3::zeros(), tensor: Matrix3::from_diagonal(&moments) }
    }

    /// A cylinder about z. Like the other solids, it has a density of 1.
    pub fn cylinder(radius: f64, half_length: f64) -> Self {
        let mass = 2.0 * PI * radius * radius * half_length;
        let across = radius * radius / 4.0 + half_length * half_length / 3.0;
        Self::principal(mass, Vector3::new(across, across, radius * radius / 2.0) * mass)
    }

    /// A cylinder and two half balls.
    pub fn capsule(radius: f64, half_length: f64) -> Self {
        let cylinder = Self::cylinder(radius, half_length);
        let ball = Self::ellipsoid(Vector3::repeat(radius));
        let moved = ball.mass * half_length * (0.75 * radius + half_length);
        let moments = cylinder.tensor.diagonal() + ball.tensor.diagonal() + Vector3::new(moved, moved, 0.0);
        Self::principal(cylinder.mass + ball.mass, moments)
    }

    pub fn ellipsoid(radii: Vector3<f64>) -> Self {
        let mass = 4.0 / 3.0 * PI * radii.product();
        Self::principal(mass, radii.map(|own| radii.norm_squared() - own * own) * mass / 5.0)
    }

    pub fn cuboid(half_sizes: Vector3<f64>) -> Self {
        let mass = 8.0 * half_sizes.product();
        Self::principal(mass, half_sizes.map(|own| half_sizes.norm_squared() - own * own) * mass / 3.0)
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { mass: factor * self.mass, tensor: factor * self.tensor, ..self }
    }

    /// The same inertia, seen from the frame in which its own frame has this `pose`.
    pub fn placed(self, pose: &Isometry3<f64>) -> Self {
        let turn = pose.rotation.to_rotation_matrix().into_inner();
        let centre = pose.translation.vector + turn * self.centre;
        Self { centre, tensor: turn * self.tensor * turn.transpose(), ..self }
    }

    /// Joins two bodies into one, by the parallel-axis theorem.
    pub fn plus(self, other: Self) -> Self {
        if self.mass == 0.0 || other.mass == 0.0 {
            let heavy = if other.mass == 0.0 { self } else { other };
            return Self { tensor: self.tensor + other.tensor, ..heavy };
        }
        let mass = self.mass + other.mass;
        let span = other.centre - self.centre;
        let spread = Matrix3::identity() * span.norm_squared() - span * span.transpose();
        Self {
            mass,
            centre: self.centre + span * (other.mass / mass),
            tensor: self.tensor + other.tensor + spread * (self.mass * other.mass / mass),
        }
    }
}
