//! The pieces' velocities. rapier3d's own lag the joints' by a step.

use rapier3d::prelude::*;

use super::blueprint::{ANGULAR, Blueprint};
use super::convert::vector;

/// Where a piece is in the world, and how fast it moves.
#[derive(Clone, Copy)]
pub(super) struct Motion {
    pub pose: Pose,
    /// The velocity of the piece's origin.
    pub linear: Vector,
    pub angular: Vector,
}

impl Motion {
    pub const WORLD: Self = Self { pose: Pose::IDENTITY, linear: Vector::ZERO, angular: Vector::ZERO };

    /// The velocity of the piece at a point of the world.
    pub fn at(&self, point: Vector) -> Vector {
        self.linear + self.angular.cross(point - self.pose.translation)
    }
}

/// The position of a link's joint, from its reference, and its velocity.
pub(super) fn coordinate(blueprint: &Blueprint, multibody: &Multibody, link: usize) -> [f64; 2] {
    let moved = multibody.link(blueprint.piece_of[link] + 1).expect("each piece is a link");
    let velocity = multibody.generalized_velocity()[blueprint.robot.links[link].joint.velocity_index];
    [moved.joint.coords()[blueprint.axes[link]], velocity].map(f64::from)
}

/// The motion of each piece.
pub(super) fn motions(blueprint: &Blueprint, multibody: &Multibody) -> Vec<Motion> {
    let velocities = multibody.generalized_velocity();
    let mut motions: Vec<Motion> = Vec::with_capacity(blueprint.pieces.len());
    for (moved, piece) in multibody.links().skip(1).zip(&blueprint.pieces) {
        let pose = *moved.local_to_world();
        let above = piece.parent.map_or(Motion::WORLD, |parent| motions[parent]);
        let mut angular = above.angular;
        let mut linear = above.at(pose.translation);
        let parent_rotation = pose.rotation * moved.local_to_parent().rotation.inverse();
        for index in piece.links.clone() {
            let joint = &blueprint.robot.links[index].joint;
            let rates = &velocities.as_slice()[joint.velocity_index..];
            if joint.is_free() {
                [linear, angular] = [rates, &rates[3..]].map(Vector::from_slice);
            } else {
                let rate = parent_rotation * vector(*joint.axis) * rates[0];
                *(if blueprint.axes[index] < ANGULAR { &mut linear } else { &mut angular }) += rate;
            }
        }
        motions.push(Motion { pose, linear, angular });
    }
    motions
}
