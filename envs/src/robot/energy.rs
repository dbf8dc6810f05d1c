//! A robot's energy, by which a simulation that explodes is told from one that is only fast.

use nalgebra::Point3;

use super::{Robot, Scales};

/// A robot's energy in joules.
pub(crate) struct Energy {
    /// What its motion and its springs hold.
    pub stored: f64,
    /// What its height holds.
    pub gravitational: f64,
}

impl Robot {
    /// The energy at a state, under a task's `scales`.
    pub fn energy(&self, qpos: &[f64], qvel: &[f64], scales: &Scales) -> Energy {
        let poses = self.poses(qpos);
        let twists = self.twists(&poses, qpos, qvel);
        let mass_scale = scales.mass;
        let gravity = scales.gravity(self);
        let mut energy = Energy { stored: 0.0, gravitational: 0.0 };
        for ((link, pose), twist) in self.links.iter().zip(&poses).zip(twists) {
            let joint = &link.joint;
            let rates = &qvel[joint.velocity_index..][..joint.nv()];
            let inertia = link.inertia.scaled(mass_scale);
            let velocity = twist.linear + twist.angular.cross(&(pose * inertia.centre));
            let spin = pose.rotation.inverse() * twist.angular;
            let rotor = mass_scale * joint.armature * rates.iter().map(|rate| rate * rate).sum::<f64>();
            let stretch = qpos[joint.position_index] - joint.reference - joint.spring_rest;
            let kinetic = inertia.mass * velocity.norm_squared() + spin.dot(&(inertia.tensor * spin)) + rotor;
            energy.stored += (kinetic + joint.stiffness * stretch * stretch) / 2.0;
            energy.gravitational +=
                -inertia.mass * gravity.dot(&(pose * Point3::from(inertia.centre)).coords);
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
        let energy = robot.energy(&qpos, &qvel, &Scales::NONE);
        assert!((energy.stored - 9.503801).abs() + (energy.gravitational + 49.359129).abs() < 1e-5);
    }
}
