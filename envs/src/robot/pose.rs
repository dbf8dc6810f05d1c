//! Where a robot's parts are, given its `qpos`.

use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion, Vector3};

use super::{JointKind, Robot};

/// The orientation that `numbers` start with, as `w x y z`.
pub(crate) fn quaternion(numbers: &[f64]) -> UnitQuaternion<f64> {
    let [w, x, y, z] = std::array::from_fn(|at| numbers[at]);
    UnitQuaternion::try_new(Quaternion::new(w, x, y, z), 1e-12).unwrap_or_default()
}

/// The velocity of a link's origin, and its angular velocity, both in the world's frame.
#[derive(Clone, Copy, Default)]
pub(crate) struct Twist {
    pub linear: Vector3<f64>,
    pub angular: Vector3<f64>,
}

impl super::Joint {
    /// A free joint's orientation in `qpos`.
    pub fn orientation(&self, qpos: &[f64]) -> UnitQuaternion<f64> {
        quaternion(&qpos[self.position_index + 3..])
    }
}

impl Robot {
    /// `qpos` at rest.
    pub fn qpos0(&self) -> Vec<f64> {
        let of_link = |link: &super::Link| match link.joint.kind {
            JointKind::Free(turn) => {
                link.origin.iter().copied().chain([turn.w, turn.i, turn.j, turn.k]).collect()
            }
            _ => vec![link.joint.reference],
        };
        self.links.iter().flat_map(of_link).collect()
    }

    /// What each number of `qpos` is called, and each of `qvel`: as a formula would, or else by its place.
    pub fn coordinate_names(&self) -> [Vec<String>; 2] {
        let mut names = [vec![], vec![]];
        for joint in self.links.iter().map(|link| &link.joint) {
            for (own, (vector, count)) in names.iter_mut().zip([("qpos", joint.nq()), ("qvel", joint.nv())]) {
                let name = |at: usize| match count == 1 && !joint.name.is_empty() {
                    true => format!("{vector}('{}')", joint.name),
                    false => format!("{vector}[{at}]"),
                };
                own.extend((own.len()..own.len() + count).map(name));
            }
        }
        names
    }

    /// The indices in `qpos` that say where on the ground the root is.
    pub fn horizontal_coordinates(&self) -> Vec<usize> {
        let of_link = |link: &super::Link| match (link.joint.kind, link.joint.position_index) {
            (JointKind::Free(_), first) => first..first + 2,
            (JointKind::Slide, at) if link.joint.axis.z.abs() < 1e-6 => at..at + 1,
            _ => 0..0,
        };
        self.links[..=self.root.link].iter().flat_map(of_link).collect()
    }

    /// Roll, pitch and yaw of the root, from its orientation at rest. Hinges count whole turns too.
    pub fn root_angles(&self, qpos: &[f64]) -> [f64; 3] {
        let mut angles = Vector3::zeros();
        for joint in self.links[..=self.root.link].iter().map(|link| &link.joint) {
            match joint.kind {
                JointKind::Free(rest) => {
                    return (joint.orientation(qpos) * rest.inverse()).euler_angles().into();
                }
                JointKind::Hinge => angles += *joint.axis * (qpos[joint.position_index] - joint.reference),
                JointKind::Slide => {}
            }
        }
        angles.into()
    }

    /// The pose of each link in the world.
    pub fn poses(&self, qpos: &[f64]) -> Vec<Isometry3<f64>> {
        let mut poses: Vec<Isometry3<f64>> = Vec::with_capacity(self.links.len());
        for super::Link { parent, origin, joint, .. } in &self.links {
            let base =
                parent.map_or(Isometry3::identity(), |parent| poses[parent]) * Translation3::from(*origin);
            let coordinate = qpos[joint.position_index] - joint.reference;
            poses.push(match joint.kind {
                JointKind::Hinge => base * UnitQuaternion::from_axis_angle(&joint.axis, coordinate),
                JointKind::Slide => base * Translation3::from(*joint.axis * coordinate),
                JointKind::Free(rest) => Isometry3::from_parts(
                    Vector3::from_row_slice(&qpos[joint.position_index..][..3]).into(),
                    joint.orientation(qpos) * rest.inverse(),
                ),
            });
        }
        poses
    }

    /// The twist of each link, which has these `poses`.
    pub fn twists(&self, poses: &[Isometry3<f64>], qpos: &[f64], qvel: &[f64]) -> Vec<Twist> {
        let mut twists: Vec<Twist> = Vec::with_capacity(poses.len());
        for (super::Link { parent, joint, .. }, pose) in self.links.iter().zip(poses) {
            let rates = &qvel[joint.velocity_index..][..joint.nv()];
            let mut twist = parent.map_or(Twist::default(), |parent| {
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
        }
        twists
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_positive_pitch_lowers_the_nose() {
        let robot = Robot::cheetah();
        let quarter = std::f64::consts::FRAC_PI_2;
        let qpos = [3.0, 0.1, quarter, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let [x, z] = robot.side_view(&qpos).segments[0].ends[1];
        assert!((x - 3.0).abs() < 1e-12 && (z - 0.3).abs() < 1e-12, "{x}, {z}");
        assert_eq!(
            (robot.root_angles(&qpos), robot.horizontal_coordinates()),
            ([0.0, quarter, 0.0], vec![0])
        );
    }
}
