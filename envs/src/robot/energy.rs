//! A robot's energy, by which a simulation that explodes is told from one that is only fast.

use nalgebra::{Point3, Vector3};

use super::{JointKind, Robot};

/// A robot's energy in joules.
pub(crate) struct Energy {
    /// What its motion and its springs hold.
    pub stored: f64,
    /// What its height holds.
    pub gravitational: f64,
}

/// The velocity of a link's origin, and its angular velocity, both in the world's frame.
#[derive(Clone, Copy, Default)]
struct Twist {
    linear: Vector3<f64>,
    angular: Vector3<f64>,
}

impl Robot {
    /// The energy at a state, with all masses, inertias and armatures multiplied by `mass_scale`.
    pub fn energy(&self, qpos: &[f64], qvel: &[f64], mass_scale: f64) -> Energy {
        let poses = self.poses(qpos);
        let mut twists: Vec<Twist> = Vec::new();
        let mut energy = Energy { stored: 0.0, gravitational: 0.0 };
        for (link, pose) in self.links.iter().zip(&poses) {
            let joint = &link.joint;
            let rates = &qvel[joint.velocity_index..][..joint.nv()];
            let mut twist = link.parent.map_or(Twist::default(), |parent| {
                let Twist { linear, angular } = twists[parent];
                let arm = pose.translation.vector - poses[parent].translation.vector;
                Twist { linear: linear + angular.cross(&arm), angular }
            });
            match joint.kind {
                JointKind::Hinge => twist.angular += pose * *joint.axis * rates[0],
                JointKind::Slide => twist.linear += pose * *joint.axis * rates[0],
                JointKind::Free(_) => {
                    twist.linear = Vector3::from_row_slice(&rates[..3]);
                    twist.angular = joint.orientation(qpos) * Vector3::from_row_slice(&rates[3..]);
                }
            }
            twists.push(twist);

            let inertia = link.inertia.scaled(mass_scale);
            let velocity = twist.linear + twist.angular.cross(&(pose * inertia.centre));
            let spin = pose.rotation.inverse() * twist.angular;
            let rotor = mass_scale * joint.armature * rates.iter().map(|rate| rate * rate).sum::<f64>();
            let stretch = qpos[joint.position_index] - joint.reference - joint.spring_rest;
            let kinetic = inertia.mass * velocity.norm_squared() + spin.dot(&(inertia.tensor * spin)) + rotor;
            energy.stored += (kinetic + joint.stiffness * stretch * stretch) / 2.0;
            energy.gravitational +=
                -inertia.mass * self.gravity.dot(&(pose * Point3::from(inertia.centre)).coords);
        }
        energy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_energy_is_mujocos() {
        let robot = Robot::built_in(include_str!("../../robots/ant.xml"));
        let qpos: Vec<_> = (0..15).map(|at| f64::from(at).cos()).collect();
        let qvel: Vec<_> = (0..14).map(|at| f64::from(at).sin()).collect();
        let energy = robot.energy(&qpos, &qvel, 1.0);
        assert!((energy.stored - 9.503801).abs() + (energy.gravitational + 49.359129).abs() < 1e-5);
    }
}
