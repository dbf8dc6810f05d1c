//! rapier3d's multibody joints, which give each link's pose in its parent.

use std::f64::consts::PI;

use nalgebra::{UnitQuaternion, Vector3};
use rapier3d::dynamics::{GenericJoint, GenericJointBuilder, JointAxesMask, MultibodyJoint};
use rapier3d::math::{Pose, Vector};

use super::convert::{Poses, get_vector, rotation, vector};
use crate::engine::dynamics::{Axis, Coordinate, Geometry, Lanes, Model, Tree};
use crate::robot::{JointKind, Link, Robot};

/// The index of the first angular axis among a rapier3d joint's six.
const ANGULAR: usize = 3;

/// One of the robot's joints, with a copy for each lane.
struct Joint {
    /// The model's link that it places.
    link: usize,
    /// Which of the six axes a hinge or a slider leaves free.
    axis: usize,
    lanes: Vec<MultibodyJoint>,
}

/// The joints of a register of robots.
pub(super) struct Joints(Vec<Joint>);

impl Joint {
    fn new(Link { origin, joint, .. }: &Link, lanes: usize) -> Self {
        // A frame takes the nearest of x, y and z onto the joint's axis, and so is exact where that is one of them.
        let nearest = joint.axis.iamax();
        let half_turn = UnitQuaternion::from_axis_angle(&Vector3::ith_axis((nearest + 1) % 3), PI);
        let frame = UnitQuaternion::rotation_between_axis(&Vector3::ith_axis(nearest), &joint.axis);
        let frame = rotation(frame.unwrap_or(half_turn));
        let axis = if joint.kind == JointKind::Hinge { ANGULAR + nearest } else { nearest };
        let data = if joint.is_free() {
            GenericJoint::new(JointAxesMask::empty())
        } else {
            GenericJointBuilder::new(JointAxesMask::from_bits_truncate(!(1 << axis)))
                .local_frame1(Pose::from_parts(vector(*origin), frame))
                .local_frame2(Pose::from_rotation(frame))
                .build()
        };
        Self { link: joint.last_dof(), axis, lanes: vec![MultibodyJoint::new(data, false); lanes] }
    }
}

/// Puts a `joint` at rest. Its coordinates can be displaced, but not set.
fn reset(joint: &mut MultibodyJoint) {
    *joint = MultibodyJoint::new(joint.data, false);
}

impl Joints {
    pub fn new(robot: &Robot, lanes: usize) -> Self {
        Self(robot.links.iter().map(|link| Joint::new(link, lanes)).collect())
    }

    pub fn clear(&mut self, lane: usize) {
        self.0.iter_mut().for_each(|joint| reset(&mut joint.lanes[lane]));
    }

    /// Displaces the joints toward the tree's coordinates, which then take theirs.
    pub fn displace<L: Lanes, G: Geometry<L, N>, const N: usize>(
        &mut self,
        model: &Model,
        tree: &mut Tree<L, G, N>,
    ) {
        for Joint { link, axis, lanes } in &mut self.0 {
            let lanes = &mut lanes[..tree.tenants];
            if let Axis::Free(index) = model.links[*link].axis {
                // The turn counts from the orientation at the start of the step, and in the body's own frame.
                let translation = Coordinate::triple(&tree.coordinates[*link - 5..]).position;
                let start = Poses { translation, rotation: tree.orientations[index] };
                let turns = Coordinate::triple(&tree.coordinates[*link - 2..]).position;
                for (lane, joint) in lanes.iter_mut().enumerate() {
                    let turn = get_vector(&turns, lane);
                    reset(joint);
                    joint.data.local_frame1 = start.get(lane);
                    joint.apply_displacement(&[0.0, 0.0, 0.0, turn.x, turn.y, turn.z]);
                }
                continue;
            }
            let positions = &mut tree.coordinates[*link].position;
            for (lane, joint) in lanes.iter_mut().enumerate() {
                joint.apply_displacement(&[positions.get(lane) as f32 - joint.coords()[*axis]]);
            }
            // In a loop of its own, a read does not wait for the write before it.
            for (lane, joint) in lanes.iter().enumerate() {
                positions.set(lane, joint.coords()[*axis].into());
            }
        }
    }

    /// Writes each link's pose in its parent, for the first `tenants` lanes. The others are nowhere.
    pub fn write_poses<L: Lanes>(&self, tenants: usize, poses: &mut [Poses<L>]) {
        for Joint { link, lanes, .. } in &self.0 {
            let poses = &mut poses[*link];
            for (lane, joint) in lanes[..tenants.min(L::COUNT)].iter().enumerate() {
                poses.set(lane, joint.body_to_parent());
            }
            (tenants..L::COUNT).for_each(|lane| poses.set(lane, Pose::from_translation(Vector::NAN)));
        }
    }
}
