//! The constants that a task can change, lane by lane.
//!
//! Multiplying every mass by `k` moves the robot exactly as dividing every joint's force by `k`
//! does, since MuJoCo's contacts and limits scale with the mass. So the masses stay as they are.

use super::lanes::Lanes;
use super::model::{Model, Pyramid};
use crate::robot::Scales;

#[derive(Clone, Copy)]
pub(super) struct Passive<L> {
    pub stiffness: L,
    pub damping: L,
    /// The joint's armature, with the implicit share of the damping.
    pub armature: L,
}

pub(super) struct LaneConstants<L> {
    pub joints: Vec<Passive<L>>,
    /// The pyramids of the model's points, and then those of its pairs.
    pub pyramids: Vec<Pyramid<L>>,
    /// The factor of the motors' forces in each lane.
    pub motors: Vec<f64>,
}

impl<L: Lanes> LaneConstants<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let mut constants = Self {
            joints: vec![Passive { stiffness: zero, damping: zero, armature: zero }; model.links.len()],
            pyramids: vec![Pyramid { friction: zero, mass: zero }; model.points.len() + model.pairs.len()],
            motors: vec![1.0; L::COUNT],
        };
        (0..L::COUNT).for_each(|lane| constants.set(model, lane, Scales::NONE));
        constants
    }

    pub fn set(&mut self, model: &Model, lane: usize, scales: Scales) {
        for (joint, link) in self.joints.iter_mut().zip(&model.links) {
            joint.stiffness.set(lane, link.stiffness / scales.mass);
            joint.damping.set(lane, link.damping / scales.mass);
            joint.armature.set(lane, link.armature + model.timestep * link.damping / scales.mass);
        }
        let contacts = model
            .points
            .iter()
            .map(|point| &point.contact)
            .chain(model.pairs.iter().map(|pair| &pair.contact));
        for (pyramid, Pyramid { friction, mass }) in
            self.pyramids.iter_mut().zip(contacts.map(|contact| contact.pyramid(scales.friction)))
        {
            pyramid.friction.set(lane, friction);
            pyramid.mass.set(lane, mass);
        }
        self.motors[lane] = scales.motor / scales.mass;
    }
}
