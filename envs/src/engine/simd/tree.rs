//! Rigid-body dynamics of the tree: kinematics, free forces, and the articulated-body solve.

use super::constants::LaneConstants;
use super::dim2::{Inertia2, Motion2};
use super::lanes::Lanes;
use super::model::{Axis, Model, in_plane};

/// One joint's state and motor.
#[derive(Clone, Copy)]
pub(super) struct Coordinate<L> {
    pub position: L,
    pub velocity: L,
    pub motor: L,
}

/// Where a link is and how it moves.
#[derive(Clone, Copy)]
pub(super) struct Frame<L> {
    pub origin: [L; 2],
    angle: L,
    sin: L,
    cos: L,
    /// The motion that a unit velocity of the link's joint gives it.
    axis: Motion2<L>,
    pub velocity: Motion2<L>,
    /// `[x, z]` of the link's acceleration when no joint accelerates.
    bias_acceleration: [L; 2],
}

/// What resists and what drives one link and its joint.
#[derive(Clone, Copy)]
pub(super) struct Load<L> {
    pub inertia: Inertia2<L>,
    pub force: Motion2<L>,
    pub armature: L,
    pub torque: L,
}

#[derive(Clone, Copy)]
pub(super) struct Solution<L> {
    /// The joint's acceleration.
    pub acceleration: L,
    /// The link's acceleration, as far as joint accelerations cause it: `J a`.
    pub motion: Motion2<L>,
    /// The joint's acceleration per unit of its parent's.
    coupling: Motion2<L>,
}

pub(super) struct Tree<L> {
    pub zero: L,
    pub constants: LaneConstants<L>,
    pub coordinates: Vec<Coordinate<L>>,
    world: Frame<L>,
    pub frames: Vec<Frame<L>>,
    /// Each link's load with nothing touching the robot.
    pub loads: Vec<Load<L>>,
    /// A copy of `loads` that constraints add to and that `solve` uses up.
    pub system: Vec<Load<L>>,
    pub solution: Vec<Solution<L>>,
    /// The origin of the root body.
    pub root: [L; 2],
    /// The centre of mass of the whole robot.
    pub centre: [L; 2],
    pub centre_velocity: L,
}

impl<L: Lanes> Frame<L> {
    #[inline(always)]
    fn world(zero: L) -> Self {
        let still = Motion2::all(zero);
        Self {
            origin: [zero; 2],
            angle: zero,
            sin: zero,
            cos: zero.splat(1.0),
            axis: still,
            velocity: still,
            bias_acceleration: [zero; 2],
        }
    }

    /// A vector of the link in the world's axes.
    #[inline(always)]
    pub fn direction(&self, [x, z]: [f64; 2]) -> [L; 2] {
        let x = self.sin.splat(x);
        let z = self.sin.splat(z);
        [self.cos.mul_add(x, self.sin * z), self.cos * z - self.sin * x]
    }

    /// A point of the link in the world.
    #[inline(always)]
    pub fn point(&self, local: [f64; 2]) -> [L; 2] {
        let [x, z] = self.direction(local);
        [self.origin[0] + x, self.origin[1] + z]
    }
}

impl<L: Lanes> Tree<L> {
    pub fn new(model: &Model, zero: L) -> Self {
        let links = model.links.len();
        let still = Motion2::all(zero);
        let load = Load { inertia: Inertia2::none(zero), force: still, armature: zero, torque: zero };
        Self {
            zero,
            constants: LaneConstants::new(model, zero),
            coordinates: vec![Coordinate { position: zero, velocity: zero, motor: zero }; links],
            world: Frame::world(zero),
            frames: vec![Frame::world(zero); links],
            loads: vec![load; links],
            system: vec![load; links],
            solution: vec![Solution { acceleration: zero, motion: still, coupling: still }; links],
            root: [zero; 2],
            centre: [zero; 2],
            centre_velocity: zero,
        }
    }

    /// The frame of a link, or with `None` that of the world.
    #[inline(always)]
    pub fn frame(&self, link: Option<usize>) -> &Frame<L> {
        match link {
            Some(link) => &self.frames[link],
            None => &self.world,
        }
    }

    /// Brings frames, loads and the centre of mass up to date with the coordinates.
    #[inline(always)]
    pub fn forward_kinematics(&mut self, model: &Model) {
        let zero = self.zero;
        self.centre = [zero; 2];
        self.centre_velocity = zero;
        for (index, link) in model.links.iter().enumerate() {
            let Coordinate { position, velocity, .. } = self.coordinates[index];
            // Here and in `begin_solve`, copying a whole struct would become a call to memcpy.
            let (above, frame) = match link.parent {
                Some(parent) => {
                    let (before, rest) = self.frames.split_at_mut(index);
                    (&before[parent], &mut rest[0])
                }
                None => (&self.world, &mut self.frames[index]),
            };
            frame.origin = above.point(link.origin);
            match link.axis {
                Axis::Hinge(sign) => {
                    let sign = zero.splat(sign);
                    frame.angle = sign.mul_add(position, above.angle);
                    (frame.sin, frame.cos) = frame.angle.sin_cos();
                    frame.axis =
                        Motion2 { angular: sign, x: -(sign * frame.origin[1]), z: sign * frame.origin[0] };
                }
                Axis::Slide(direction) => {
                    frame.angle = above.angle;
                    frame.sin = above.sin;
                    frame.cos = above.cos;
                    let [x, z] = frame.direction(direction);
                    frame.origin =
                        [x.mul_add(position, frame.origin[0]), z.mul_add(position, frame.origin[1])];
                    frame.axis = Motion2 { angular: zero, x, z };
                }
            }
            // The joint's axis is carried along by the parent: bias_acceleration += parent × own.
            let parent = above.velocity;
            let own = frame.axis.times(velocity);
            frame.bias_acceleration = [
                parent.angular.mul_add(own.z, above.bias_acceleration[0]) - own.angular * parent.z,
                own.angular.mul_add(parent.x, above.bias_acceleration[1]) - parent.angular * own.x,
            ];
            frame.velocity = parent.plus(own);

            let centre = frame.point(link.centre);
            let mass = zero.splat(link.mass);
            let [vx, vz] = frame.velocity.at(centre);
            let spin = frame.velocity.angular;
            let ax = spin.mul_add(vz, frame.bias_acceleration[0]);
            let az = frame.bias_acceleration[1] - spin * vx + zero.splat(model.gravity);
            let passive = &self.constants.joints[index];
            let stretch = position - zero.splat(link.spring_rest);
            self.loads[index] = Load {
                inertia: Inertia2::of_body(centre, mass, zero.splat(link.moment)),
                force: Motion2::force_at(centre, [-mass * ax, -mass * az]),
                armature: zero.splat(link.armature),
                torque: -passive.stiffness.mul_add(stretch, passive.damping * velocity),
            };
            self.centre = [mass.mul_add(centre[0], self.centre[0]), mass.mul_add(centre[1], self.centre[1])];
            self.centre_velocity = mass.mul_add(vx, self.centre_velocity);
        }
        self.root = self.frames[model.root.link].point(in_plane(model.root.origin));
        let share = zero.splat(1.0 / model.mass);
        self.centre = [self.centre[0] * share, self.centre[1] * share];
        self.centre_velocity = self.centre_velocity * share;
    }

    /// Starts `system` from the free loads and the motors.
    #[inline(always)]
    pub fn begin_solve(&mut self) {
        for ((system, load), coordinate) in self.system.iter_mut().zip(&self.loads).zip(&self.coordinates) {
            let still = Motion2::all(self.zero);
            system.inertia = load.inertia.plus(Inertia2::none(self.zero));
            system.force = load.force.plus(still);
            system.armature = load.armature;
            system.torque = load.torque + coordinate.motor;
        }
    }

    /// The accelerations under `system`, by the articulated-body algorithm: linear in the links.
    #[inline(always)]
    pub fn solve(&mut self, model: &Model) {
        for (index, link) in model.links.iter().enumerate().rev() {
            let load = self.system[index];
            let axis = self.frames[index].axis;
            // In Featherstone's symbols, `reaction` is U, `yielding` is −1/D and `braking` is −u/D.
            let reaction = load.inertia.times(axis);
            let yielding = self.zero.splat(-1.0) / (axis.dot(reaction) + load.armature);
            let coupling = reaction.times(yielding);
            let braking = (load.torque + axis.dot(load.force)) * yielding;
            self.solution[index].acceleration = -braking;
            self.solution[index].coupling = coupling;
            if let Some(parent) = link.parent {
                let parent = &mut self.system[parent];
                parent.inertia = parent.inertia.plus(load.inertia).plus_outer(reaction, coupling);
                parent.force = parent.force.plus(load.force).plus_scaled(braking, reaction);
            }
        }
        for (index, link) in model.links.iter().enumerate() {
            let carried = match link.parent {
                Some(parent) => self.solution[parent].motion,
                None => Motion2::all(self.zero),
            };
            let solution = &mut self.solution[index];
            solution.acceleration = solution.acceleration + solution.coupling.dot(carried);
            solution.motion = carried.plus_scaled(solution.acceleration, self.frames[index].axis);
        }
    }
}
