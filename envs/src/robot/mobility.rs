//! How readily a robot at rest gives way to a force. MuJoCo weighs its contacts, limits and servos by that.

use nalgebra::{DMatrix, Vector3};

use super::{Geom, JointKind, Robot};

/// What a unit velocity of one degree of freedom does to a point of a link.
struct Column {
    dof: usize,
    linear: Vector3<f64>,
    angular: Vector3<f64>,
}

pub(crate) struct Mobility<'a> {
    robot: &'a Robot,
    /// `M⁻¹`, or NaN if two joints do the same.
    inverse_mass: DMatrix<f64>,
}

impl Robot {
    /// The Jacobian of a `point` of `link`, with the robot at rest, and so with every frame upright.
    fn jacobian(&self, link: usize, mut point: Vector3<f64>) -> Vec<Column> {
        let mut columns = Vec::new();
        for link in std::iter::successors(Some(&self.links[link]), |link| Some(&self.links[link.parent?])) {
            let joint = &link.joint;
            for offset in 0..joint.nv() {
                let axis = if joint.is_free() { *Vector3::ith_axis(offset % 3) } else { *joint.axis };
                let turns = joint.kind == JointKind::Hinge || offset >= 3;
                let [linear, angular] =
                    if turns { [axis.cross(&point), axis] } else { [axis, Vector3::zeros()] };
                columns.push(Column { dof: joint.velocity_index + offset, linear, angular });
            }
            point += link.origin;
        }
        columns
    }

    pub fn mobility(&self) -> Mobility<'_> {
        let size = self.nv();
        let mut mass = DMatrix::zeros(size, size);
        for (index, super::Link { joint, inertia, .. }) in self.links.iter().enumerate() {
            let columns = self.jacobian(index, inertia.centre);
            for (a, b) in pairs(&columns) {
                mass[(a.dof, b.dof)] +=
                    inertia.mass * a.linear.dot(&b.linear) + a.angular.dot(&(inertia.tensor * b.angular));
            }
            (joint.velocity_index..=joint.last_dof()).for_each(|dof| mass[(dof, dof)] += joint.armature);
        }
        let inverse = mass.cholesky().map(|factors| factors.inverse());
        Mobility {
            robot: self,
            inverse_mass: inverse.unwrap_or_else(|| DMatrix::repeat(size, size, f64::NAN)),
        }
    }
}

fn pairs(columns: &[Column]) -> impl Iterator<Item = (&Column, &Column)> {
    columns.iter().flat_map(move |a| columns.iter().map(move |b| (a, b)))
}

impl Mobility<'_> {
    /// The acceleration of a link's joint per unit of force on it.
    pub fn of_joint(&self, link: usize) -> f64 {
        let dof = self.robot.links[link].joint.velocity_index;
        self.inverse_mass[(dof, dof)]
    }

    /// MuJoCo's `dof_invweight0` of a link's joint.
    pub fn dof_invweight(&self, link: usize) -> f64 {
        self.robot.links[link].joint.simple_mass.map_or_else(|| self.of_joint(link), f64::recip)
    }

    /// MuJoCo's `body_invweight0` of a geom's body: `trace(J M⁻¹ Jᵀ) / 3` at its centre, or 0 in the world.
    pub fn body_invweight(&self, geom: &Geom) -> f64 {
        let Some(link) = geom.link else { return 0.0 };
        if let Some(mass) = self.robot.links[link].joint.simple_mass {
            return mass.recip();
        }
        let columns = self.robot.jacobian(link, geom.body_centre);
        pairs(&columns).map(|(a, b)| self.inverse_mass[(a.dof, b.dof)] * a.linear.dot(&b.linear)).sum::<f64>()
            / 3.0
    }
}
