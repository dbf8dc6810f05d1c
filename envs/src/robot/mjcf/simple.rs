//! MuJoCo's simple bodies on sliders, whose `body_simple` is 2.

use nalgebra::{Matrix3, Vector3};

use super::tree::{Body, Tree};
use crate::robot::JointKind;

/// Positions and quaternions that differ by less are the same to MuJoCo.
const SAME_FRAME: f64 = 1e-6;

/// Whether a body's centre of mass and principal axes are its own origin and axes.
fn is_centred(body: &Body) -> bool {
    let own = body.inertia.placed(&body.pose.inverse());
    let is_aligned = if body.sorts_axes {
        let moments = own.tensor.diagonal();
        let slack = 1e-9 * moments.sum();
        (own.tensor - Matrix3::from_diagonal(&moments)).amax() <= slack
            && (moments.y - moments.x).max(moments.z - moments.y) <= slack
    } else {
        (body.pose.rotation.inverse() * body.axes).imag().amax() < SAME_FRAME
    };
    is_aligned && own.centre.amax() < SAME_FRAME
}

impl Tree<'_> {
    /// Marks the joints of each centred body that has no children, hangs from the world or from a body fixed in it,
    /// and only slides along its own axes.
    pub fn mark_simple_bodies(&mut self) {
        for (index, body) in self.bodies.iter().enumerate().filter(|(_, body)| !body.joints.is_empty()) {
            let parent = &self.bodies[body.parent];
            let slides = |link: usize| {
                let joint = &self.robot.links[link].joint;
                let axis: Vector3<f64> = body.pose.inverse() * *joint.axis;
                joint.kind == JointKind::Slide
                    && axis.iter().filter(|part| part.abs() > 1e-10).count() == 1
                    && (self.joint_positions[link] - body.pose.translation.vector).amax() < SAME_FRAME
            };
            if body.may_be_simple
                && parent.parent == 0
                && parent.link.is_none()
                && self.bodies.iter().all(|other| other.parent != index || other.is_fused)
                && body.joints.clone().all(slides)
                && is_centred(body)
            {
                let mass = self.robot.links[body.joints.end - 1].inertia.mass;
                self.robot.links[body.joints.clone()]
                    .iter_mut()
                    .for_each(|link| link.joint.simple_mass = Some(mass));
            }
        }
    }
}
