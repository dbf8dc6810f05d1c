//! The constants that a task can change, lane by lane.
//!
//! Multiplying every mass by `k` moves the robot exactly as dividing every joint's force by `k`
//! does, since MuJoCo's contacts and limits scale with the mass. So the masses stay as they are.

use super::lanes::Lanes;
use super::model::Model;
use crate::robot::Scales;

#[derive(Clone, Copy)]
pub(super) struct Passive<L> {
    pub stiffness: L,
    pub damping: L,
    /// With the implicit share of the damping.
    pub armature: L,
}

/// See [`super::model::Touch::grip`].
#[derive(Clone, Copy)]
pub(super) struct Grip<L> {
    pub friction: L,
    pub mass: L,
}

pub(super) struct Tuning<L> {
    pub joints: Vec<Passive<L>>,
    /// Of the model's points, and then of its pairs.
    pub grips: Vec<Grip<L>>,
    /// The factor of the motors' forces in each lane.
    pub motors: Vec<f64>,
}

impl<L: Lanes> Tuning<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let mut tuning = Self {
            joints: vec![Passive { stiffness: zero, damping: zero, armature: zero }; model.links.len()],
            grips: vec![Grip { friction: zero, mass: zero }; model.points.len() + model.pairs.len()],
            motors: vec![1.0; L::COUNT],
        };
        (0..L::COUNT).for_each(|lane| tuning.set(model, lane, Scales::NONE));
        tuning
    }

    pub fn set(&mut self, model: &Model, lane: usize, scales: Scales) {
        for (joint, link) in self.joints.iter_mut().zip(&model.links) {
            joint.stiffness.set(lane, link.stiffness / scales.mass);
            joint.damping.set(lane, link.damping / scales.mass);
            joint.armature.set(lane, link.armature + model.timestep * link.damping / scales.mass);
        }
        let touches =
            model.points.iter().map(|point| &point.touch).chain(model.pairs.iter().map(|pair| &pair.touch));
        for (grip, [friction, mass]) in
            self.grips.iter_mut().zip(touches.map(|touch| touch.grip(scales.friction)))
        {
            grip.friction.set(lane, friction);
            grip.mass.set(lane, mass);
        }
        self.motors[lane] = scales.motor / scales.mass;
    }
}
