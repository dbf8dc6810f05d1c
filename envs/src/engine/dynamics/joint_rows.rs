//! The rows of joint limits and dry friction, as [Newton's method](super::newton) takes them.

use super::articulated::Solution;
use super::lanes::Lanes;
use super::newton::{Ray, Residual};
use super::tree::JointLoad;

/// Its force is `−D (Ja − a_ref)`, within bounds.
#[derive(Clone, Copy)]
pub(super) struct JointRow<L> {
    link: usize,
    /// `J`.
    sign: L,
    reference: L,
    mass: L,
    bounds: [L; 2],
    pub ray: Ray<L>,
}

impl<L: Lanes> JointRow<L> {
    /// A row whose `Ja − a_ref` is thought to be near a `guess`.
    #[inline(always)]
    pub fn new(link: usize, sign: L, reference: L, mass: L, bounds: [L; 2], guess: L) -> Self {
        Self { link, sign, reference, mass, bounds, ray: Ray::new(guess) }
    }

    #[inline(always)]
    fn force(&self, excess: L) -> L {
        (-self.mass * excess).clamp(self.bounds[0], self.bounds[1])
    }

    /// The mass and the constant force that the row acts as, where it is now.
    #[inline(always)]
    fn linearised(&self) -> [L; 2] {
        let zero = self.mass.splat(0.0);
        let free = -self.mass * self.ray.at;
        let room = (free - self.bounds[0]).min(self.bounds[1] - free);
        [zero.if_below(room, self.mass, zero), zero.if_below(room, zero, self.force(self.ray.at))]
    }

    #[inline(always)]
    pub fn add_to(&self, loads: &mut [JointLoad<L>]) {
        let [mass, force] = self.linearised();
        let load = &mut loads[self.link];
        load.armature = load.armature + mass;
        load.torque = load.torque + self.sign * mass.mul_add(self.reference, force);
    }

    #[inline(always)]
    pub fn aim<const N: usize>(&mut self, solution: &[Solution<L, N>], residual: &mut Residual<L>) {
        let [mass, force] = self.linearised();
        let excess = self.sign * solution[self.link].acceleration - self.reference;
        let modelled = force - mass * excess;
        self.ray.aim(excess, modelled);
        residual.add(self.mass, modelled, self.force(excess));
    }

    /// The row's part in the slope of the cost, so far `along` its ray.
    #[inline(always)]
    pub fn slope(&self, along: L) -> L {
        self.ray.step * (self.ray.balance(along) - self.force(self.ray.point(along)))
    }
}
