//! The constants that a task can change, lane by lane.
//!
//! Multiplying every mass by `k` moves the robot exactly as dividing every other force by `k` does,
//! since MuJoCo's contacts and limits scale with the mass. So `mass_scale` leaves the masses as they are.

use nalgebra::Vector3;

use super::algebra::{Symmetric, Vector};
use super::lanes::Lanes;
use super::model::{Grip, Model, Pyramid};
use crate::robot::{Drag, Robot, Scales};

#[derive(Clone, Copy)]
pub(crate) struct Passive<L> {
    pub stiffness: L,
    pub damping: L,
    /// The joint's armature, with the implicit share of the damping.
    pub armature: L,
}

/// A link's mass, its centre, and the inertia tensor about that centre, in the link's frame.
#[derive(Clone, Copy)]
pub(crate) struct MassProperties<L> {
    pub mass: L,
    pub centre: Vector<L>,
    pub tensor: Symmetric<L>,
}

pub(crate) struct LaneConstants<L> {
    pub joints: Vec<Passive<L>>,
    pub masses: Vec<MassProperties<L>>,
    pub inverse_total_mass: L,
    /// The pyramids of the model's points, and then those of its pairs.
    pub pyramids: Vec<Pyramid<L>>,
    /// The same surfaces' grips, if the model has cones.
    pub grips: Vec<Grip<L>>,
    pub gravity: Vector<L>,
    pub roughness: L,
    /// For each swimmer, what resists its velocity and what resists its spin.
    pub drags: Vec<[Drag<L, Vector<L>>; 2]>,
    /// One over `mass_scale`.
    pub inverse_mass_scale: L,
    /// The factor of all motors' forces in each lane, and that of each motor's.
    pub motors: Vec<f64>,
    pub strengths: Vec<L>,
}

fn set<L: Lanes>(vector: &mut Vector<L>, lane: usize, value: Vector3<f64>) {
    vector.0.iter_mut().zip(&value).for_each(|(part, &value)| part.set(lane, value));
}

impl<L: Lanes> LaneConstants<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let massless = MassProperties { mass: zero, centre: Vector::all(zero), tensor: Symmetric::all(zero) };
        let surfaces = model.points.len() + model.pairs.len();
        let grip = Grip { frictions: [zero; 5], mass: zero, softness: zero };
        Self {
            grips: vec![grip; if model.has_cones { surfaces } else { 0 }],
            gravity: Vector::all(zero),
            roughness: zero,
            strengths: vec![zero; model.controls],
            joints: vec![Passive { stiffness: zero, damping: zero, armature: zero }; model.links.len()],
            masses: vec![massless; model.links.len()],
            inverse_total_mass: zero,
            pyramids: vec![Pyramid { friction: zero, mass: zero }; surfaces],
            drags: vec![[Drag { viscous: zero, quadratic: Vector::all(zero) }; 2]; model.swimmers.len()],
            inverse_mass_scale: zero,
            motors: vec![1.0; L::COUNT],
        }
    }

    /// Gives `lane` the constants of `robot` under a task's `scales`.
    pub fn set(&mut self, model: &Model, lane: usize, robot: &Robot, scales: &Scales) {
        let robot = scales.variant.as_deref().unwrap_or(robot);
        for link in &robot.links {
            let joint = &link.joint;
            for passive in &mut self.joints[joint.velocity_index..=joint.last_dof()] {
                passive.stiffness.set(lane, joint.stiffness / scales.mass);
                passive.damping.set(lane, joint.damping / scales.mass);
                passive.armature.set(lane, joint.armature + model.timestep * joint.damping / scales.mass);
            }
            let body = &mut self.masses[joint.last_dof()];
            body.mass.set(lane, link.inertia.mass);
            set(&mut body.centre, lane, link.inertia.centre);
            for (cell, &value) in body.tensor.0.as_flattened_mut().iter_mut().zip(&link.inertia.tensor) {
                cell.set(lane, value);
            }
        }

        let on_ground = model.points.iter().map(|point| (&point.contact, robot.geoms[point.geom].on_ground));
        let in_pairs = model.pairs.iter().zip(robot.pairs.iter().map(|pair| Some(pair.surface)));
        for (index, (contact, surface)) in on_ground.chain(in_pairs).enumerate() {
            if let Some((grip, surface)) = self.grips.get_mut(index).zip(surface) {
                let Grip { frictions, mass, softness } = contact.grip(surface, scales.friction);
                grip.frictions.iter_mut().zip(frictions).for_each(|(own, friction)| own.set(lane, friction));
                grip.mass.set(lane, mass);
                grip.softness.set(lane, softness);
            }
            let pyramid = &mut self.pyramids[index];
            let friction = surface.and_then(|surface| surface.friction);
            let Pyramid { friction, mass } = contact.pyramid(friction.map(|own| own * scales.friction));
            pyramid.friction.set(lane, friction);
            pyramid.mass.set(lane, mass);
        }

        let drags = robot.bodies.iter().flat_map(|body| robot.fluid.drags(body));
        for (drag, Drag { viscous, quadratic }) in self.drags.as_flattened_mut().iter_mut().zip(drags) {
            drag.viscous.set(lane, viscous / scales.mass);
            set(&mut drag.quadratic, lane, quadratic / scales.mass);
        }
        self.inverse_total_mass.set(lane, 1.0 / robot.mass());
        self.inverse_mass_scale.set(lane, 1.0 / scales.mass);
        self.motors[lane] = scales.motor / scales.mass;
        (self.strengths.iter_mut().enumerate())
            .for_each(|(motor, own)| own.set(lane, scales.of_motor(motor)));
        set(&mut self.gravity, lane, scales.gravity(robot));
        self.roughness.set(lane, scales.roughness);
    }
}
