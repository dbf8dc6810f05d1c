//! Steered joint limits.

use rapier3d::prelude::*;

use super::blueprint::Blueprint;
use super::motion::coordinate;
use super::steering::{aim, compliance, spring};

/// A joint that is past a limit, for one step.
pub(super) struct Stop {
    link: usize,
    /// +1 at the lower limit and −1 at the upper. It is 0 where margins overlap, so that both push.
    side: f64,
    /// The velocity that it aims for.
    target: f64,
    compliance: f64,
    is_engaged: bool,
}

/// The joints that are past a limit. `invweights` is MuJoCo's `dof_invweight0`.
pub(super) fn stops(blueprint: &Blueprint, multibody: &Multibody, invweights: &[f32]) -> Vec<Stop> {
    let timestep = blueprint.robot.timestep;
    let mut stops = Vec::new();
    for (link, joint) in blueprint.robot.links.iter().map(|link| &link.joint).enumerate() {
        let Some([low, high]) = joint.range else { continue };
        let [position, velocity] = coordinate(blueprint, multibody, link);
        // MuJoCo finds a limit's force without the implicit damping, which then takes away from its effect.
        let share = 1.0 / (1.0 + timestep * joint.damping * f64::from(invweights[joint.velocity_index]));
        let end = |side: f64, distance: f64| {
            let aim = side * aim(joint.limit_softness, distance, side * velocity, timestep);
            (distance < 0.0).then(|| Stop {
                link,
                side,
                target: velocity + share * (aim - velocity),
                compliance: compliance(joint.limit_softness.impedance(distance)),
                is_engaged: true,
            })
        };
        stops.extend(
            end(1.0, position - low).into_iter().chain(end(-1.0, high - position)).reduce(Stop::beside),
        );
    }
    stops
}

/// Gives the joints the constraints of `stops` for the next step, and no others.
pub(super) fn constrain(blueprint: &Blueprint, multibody: &mut Multibody, stops: &[Stop]) {
    let timestep = blueprint.robot.timestep;
    for moved in multibody.links_mut() {
        moved.joint.data.limit_axes = JointAxesMask::empty();
        moved.joint.data.motor_axes = JointAxesMask::empty();
    }
    for stop in stops.iter().filter(|stop| stop.is_engaged) {
        let joint =
            &mut multibody.link_mut(blueprint.piece_of[stop.link] + 1).expect("each piece is a link").joint;
        let axis = blueprint.axes[stop.link];
        let mask = JointAxesMask::from_bits_truncate(1 << axis);
        if stop.is_motor() {
            joint.data.motor_axes.insert(mask);
            joint.data.motors[axis].target_vel = stop.target as f32;
            joint.data.motors[axis].damping = (1.0 / (stop.compliance * timestep)) as f32;
        } else {
            let end = joint.coords()[axis] + (stop.target * timestep) as f32;
            let limits = &mut joint.data.limits[axis];
            [limits.min, limits.max] = if stop.side > 0.0 { [end, f32::MAX] } else { [f32::MIN, end] };
            joint.data.limit_axes.insert(mask);
            joint.data.softness = spring(stop.compliance, timestep);
        }
    }
}

impl Stop {
    /// The two ends of one joint as one constraint.
    fn beside(self, other: Self) -> Self {
        let sum = self.compliance + other.compliance;
        Self {
            side: 0.0,
            target: (self.target * other.compliance + other.target * self.compliance) / sum,
            compliance: self.compliance * other.compliance / sum,
            ..self
        }
    }

    /// Whether a motor stands in for the limit, since rapier3d's own can only aim away from itself.
    pub fn is_motor(&self) -> bool {
        self.side * self.target <= 0.0
    }

    /// Takes in the `multibody` after a step, and returns whether the step must be taken again. Unlike a
    /// limit, a motor also pulls, so it has to let go of a joint that leaves faster than its target.
    pub fn switches(&mut self, blueprint: &Blueprint, multibody: &Multibody) -> bool {
        let velocity =
            multibody.generalized_velocity()[blueprint.robot.links[self.link].joint.velocity_index];
        let is_needed = !self.is_motor() || self.side * (self.target - f64::from(velocity)) >= 0.0;
        std::mem::replace(&mut self.is_engaged, is_needed) != is_needed
    }
}
