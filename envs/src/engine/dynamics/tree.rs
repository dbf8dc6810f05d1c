//! A register of robots: their state, their frames, and the forces on them when nothing touches.

use super::algebra::{Vector, unrolled};
use super::constants::LaneConstants;
use super::free_joint::Quaternion;
use super::geometry::{Coordinate, Frame, Geometry};
use super::lanes::{Lanes, vectorized};
use super::model::Model;
use crate::robot::Drag;

/// What resists and what drives a joint.
#[derive(Clone, Copy)]
pub(crate) struct JointLoad<L> {
    pub armature: L,
    pub torque: L,
}

/// What [`State`](crate::engine::State) has beside the coordinates, less the distance travelled.
pub(crate) struct Summary<L> {
    pub root: Vector<L>,
    pub centre: Vector<L>,
    pub centre_velocity: Vector<L>,
    /// For each geom up to the last that is sensed, a number that is negative while it touches anything.
    pub gaps: Vec<L>,
}

/// What the pose of a link follows from.
pub(crate) struct Placing<'a, L, G> {
    pub link: usize,
    /// The pose of its parent, or of the world.
    pub above: &'a G,
    pub coordinates: &'a [Coordinate<L>],
    pub orientations: &'a [Quaternion<L>],
}

pub(crate) struct Tree<L, G, const N: usize> {
    /// Its place among the engine's trees.
    pub register: usize,
    /// How many lanes, from the first on, are not parked.
    pub tenants: usize,
    pub zero: L,
    pub constants: LaneConstants<L>,
    pub coordinates: Vec<Coordinate<L>>,
    /// One for each free joint.
    pub orientations: Vec<Quaternion<L>>,
    pub world: Frame<L, G, N>,
    pub frames: Vec<Frame<L, G, N>>,
    pub summary: Summary<L>,
}

impl<L: Lanes, G: Geometry<L, N>, const N: usize> Tree<L, G, N> {
    /// Makes a tree whose lanes are all parked.
    pub fn new(model: &Model, register: usize, zero: L) -> Self {
        let still = Vector::all(zero);
        let world = Frame { pose: G::world(zero), axis: still, velocity: still, force: still };
        let nowhere = Vector::all(zero);
        let gaps = vec![zero; model.sensed.as_flattened().iter().max().map_or(0, |last| last + 1)];
        let mut tree = Self {
            register,
            tenants: 0,
            zero,
            constants: LaneConstants::new(model, zero),
            coordinates: vec![Coordinate { position: zero, velocity: zero }; model.links.len()],
            orientations: vec![Quaternion(Vector::all(zero)); model.free_joints.len()],
            world,
            frames: vec![world; model.links.len()],
            summary: Summary { root: nowhere, centre: nowhere, centre_velocity: nowhere, gaps },
        };
        (0..L::COUNT).for_each(|lane| tree.park(lane));
        tree
    }

    /// Puts `lane` nowhere. Every comparison with NaN is false, so it touches nothing and keeps no lane waiting.
    pub fn park(&mut self, lane: usize) {
        for coordinate in &mut self.coordinates {
            coordinate.position.set(lane, f64::NAN);
            coordinate.velocity.set(lane, f64::NAN);
        }
    }

    /// Every number of the state.
    pub fn state(&mut self) -> impl Iterator<Item = &mut L> {
        let coordinates = self.coordinates.iter_mut().flat_map(|one| [&mut one.position, &mut one.velocity]);
        coordinates.chain(self.orientations.iter_mut().flat_map(|turn| &mut turn.0.0))
    }

    /// The frame of a link, or with `None` that of the world.
    #[inline(always)]
    pub fn frame(&self, link: Option<usize>) -> &Frame<L, G, N> {
        link.map_or(&self.world, |link| &self.frames[link])
    }

    /// Brings the frames up to date. `place` writes the pose of each link that has one, from the root on.
    #[inline(always)]
    pub fn fill_frames(&mut self, model: &Model, mut place: impl FnMut(Placing<L, G>, &mut G)) {
        let Self { coordinates, orientations, constants, world, frames, .. } = self;
        let (coordinates, orientations) = (&coordinates[..], &orientations[..]);
        vectorized!(
            self.zero,
            G::fill_frames(
                model,
                coordinates,
                constants,
                world,
                frames,
                #[inline(always)]
                |link, above, pose| place(Placing { link, above, coordinates, orientations }, pose),
            )
        );
        if !model.swimmers.is_empty() {
            self.add_drag(model);
        }
    }

    #[inline(never)]
    fn add_drag(&mut self, model: &Model) {
        vectorized!(self.zero, {
            let wind = Vector::splat(self.zero, &model.wind);
            for (swimmer, drags) in model.swimmers.iter().zip(&self.constants.drags) {
                let frame = &mut self.frames[swimmer.link];
                let centre = frame.pose.point(&swimmer.centre);
                let axes = frame.pose.directions(&swimmer.axes);
                let force = resist(&drags[0], G::at(frame.velocity, centre) - wind, &axes);
                let moment = resist(&drags[1], G::spin(frame.velocity), &axes);
                frame.force = frame.force + G::force_at(centre, force) + G::couple(moment);
            }
        });
    }

    /// Brings the summary up to date with the frames.
    #[inline(never)]
    pub fn summarise(&mut self, model: &Model) {
        vectorized!(self.zero, {
            let mut moment = Vector::all(self.zero);
            let mut momentum = Vector::all(self.zero);
            for ((link, frame), body) in model.links.iter().zip(&self.frames).zip(&self.constants.masses) {
                if link.has_mass {
                    let centre = frame.pose.origin() + frame.pose.rotate(body.centre);
                    moment = moment.plus_scaled(body.mass, centre);
                    momentum = momentum.plus_scaled(body.mass, G::at(frame.velocity, centre));
                }
            }
            let share = self.constants.inverse_total_mass;
            let world = self.world.pose.origin();
            self.summary.root = self.frames[model.root_link].pose.point(&model.root_origin) - world;
            self.summary.centre = moment * share - world;
            self.summary.centre_velocity = momentum * share;
        });
    }

    /// Writes each joint's armature, and the sum of its spring, its damper and `motors`.
    #[inline(always)]
    pub fn load_joints(&self, model: &Model, motors: &[L], loads: &mut [JointLoad<L>]) {
        for (index, (link, load)) in model.links.iter().zip(&mut *loads).enumerate() {
            let Coordinate { position, velocity } = self.coordinates[index];
            let passive = &self.constants.joints[index];
            let stretch = position - self.zero.splat(link.spring_rest);
            load.armature = self.zero.splat(link.armature);
            load.torque = motors[index] - passive.stiffness.mul_add(stretch, passive.damping * velocity);
        }
        // The solve turns a free body about the world's axes.
        for joint in &model.free_joints {
            let turns = &mut loads[joint.link + 3..][..3];
            let local = Vector([turns[0].torque, turns[1].torque, turns[2].torque]);
            let torque = self.frames[joint.link + 5].pose.rotate(local);
            unrolled!(i < 3 => turns[i].torque = torque[i]);
        }
    }
}

/// The force or moment against a `velocity` through the fluid, of a body with these principal `axes`.
#[inline(always)]
fn resist<L: Lanes>(drag: &Drag<L, Vector<L>>, velocity: Vector<L>, axes: &[Vector<L>; 3]) -> Vector<L> {
    let mut local = velocity.along(axes);
    unrolled!(i < 3 => local[i] = -local[i] * drag.quadratic[i].mul_add(local[i].abs(), drag.viscous));
    local.combine(axes)
}
