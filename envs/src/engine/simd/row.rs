//! One row of MuJoCo's soft constraints, which contacts and joint limits are made of.

use super::lanes::Lanes;
use super::model::Spring;

/// A row's state in the active-set solver.
#[derive(Clone, Copy)]
pub(super) struct Row<L> {
    /// The reference acceleration `a_ref`.
    pub reference: L,
    /// `D`, or 0 in lanes where the row is not active.
    pub active: L,
    /// `D · (a_ref − Ja)` at the last solution, where active.
    pub force: L,
}

/// The parts of a row that depend on how deep it is.
pub(super) struct SoftConstraint<L> {
    /// The position term of `a_ref`.
    pub push: L,
    /// `D`, or 0 in lanes that do not touch.
    pub mass: L,
}

impl<L: Lanes> Row<L> {
    /// Makes a row that is guessed to be active.
    #[inline(always)]
    pub fn new(spring: &Spring, push: L, velocity: L, mass: L) -> Self {
        Self { reference: push - push.splat(spring.damping) * velocity, active: mass, force: push.splat(0.0) }
    }

    /// Takes in `Ja`. The result is negative in lanes where the row switched on or off.
    #[inline(always)]
    pub fn update(&mut self, acceleration: L, mass: L) -> L {
        let before = self.active;
        self.force = before * (self.reference - acceleration);
        self.active = acceleration.if_below(self.reference, mass, mass.splat(0.0));
        (before - self.active).min(self.active - before)
    }
}

/// Applies MuJoCo's impedance curve at a `distance` that is negative when touching.
#[inline(always)]
pub(super) fn soft_constraint<L: Lanes>(spring: &Spring, mass: L, distance: L) -> SoftConstraint<L> {
    let zero = distance.splat(0.0);
    let one = distance.splat(1.0);
    let two = distance.splat(2.0);
    let x = (distance.abs() * zero.splat(spring.inverse_width)).min(one);
    let ramp = x.if_below(zero.splat(0.5), two * x * x, one - two * (one - x) * (one - x));
    let [touching, deep] = spring.impedance;
    let impedance = ramp.mul_add(zero.splat(deep - touching), zero.splat(touching));
    let mass = mass * impedance / (one - impedance);
    SoftConstraint {
        push: zero.splat(-spring.stiffness) * impedance * distance,
        mass: distance.if_below(zero, mass, zero),
    }
}
