//! One row of MuJoCo's soft constraints, which contacts and joint limits are made of.

use super::lanes::Lanes;
use super::model::Spring;

/// In a cautious step, a row this near its reference stays as it is, since rounding alone could flip it for ever.
const SLACK: f64 = 1e-4;

/// A row's state in the active-set solver.
#[derive(Clone, Copy)]
pub(super) struct Row<L> {
    /// The reference acceleration `a_ref`.
    pub reference: L,
    /// `D`, or 0 in lanes where the row is not active.
    pub active: L,
}

/// The parts of a row that depend on how deep it is.
pub(super) struct SoftConstraint<L> {
    /// The position term of `a_ref`.
    pub push: L,
    /// `D`, or 0 in lanes that do not touch.
    pub mass: L,
}

/// Notes the lanes in which a Newton step changes the active set.
pub(super) struct Switches<L> {
    /// Negative in those lanes.
    pub tally: L,
    /// Whether only the first row that would switch in a lane does. That is slow, but cannot cycle (Murty 1974).
    pub is_cautious: bool,
}

impl<L: Lanes> Switches<L> {
    /// Changes a row's `state` to the `wanted` one, where that is allowed.
    #[inline(always)]
    pub fn switch(&mut self, state: &mut L, wanted: L) {
        let before = *state;
        *state =
            if self.is_cautious { self.tally.if_below(before.splat(0.0), before, wanted) } else { wanted };
        self.tally = self.tally - (before - wanted).abs();
    }
}

impl<L: Lanes> Row<L> {
    /// Starts a solve. The row is guessed to be active, but where it was not in the last solve, although
    /// it had the `last_mass`. A `last_mass` of 0 forgets that solve.
    #[inline(always)]
    pub fn restart(&mut self, spring: &Spring, push: L, velocity: L, mass: L, last_mass: L) {
        self.reference = push - push.splat(spring.damping) * velocity;
        self.active = self.active.if_below(last_mass, mass.splat(0.0), mass);
    }

    /// Takes in `Ja`.
    #[inline(always)]
    pub fn update(&mut self, acceleration: L, mass: L, switches: &mut Switches<L>) {
        let zero = mass.splat(0.0);
        let mut threshold = self.reference;
        if switches.is_cautious {
            let slack = self.reference.abs().mul_add(zero.splat(SLACK), zero.splat(SLACK));
            threshold = threshold + zero.if_below(self.active, slack, -slack);
        }
        switches.switch(&mut self.active, acceleration.if_below(threshold, mass, zero));
    }

    /// The row's force at `Ja`.
    #[inline(always)]
    pub fn force(&self, acceleration: L) -> L {
        self.active * (self.reference - acceleration)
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
    let impedance = ramp.mul_add(zero.splat(spring.rise), zero.splat(spring.impedance));
    let mass = mass * impedance / (one - impedance);
    SoftConstraint {
        push: -zero.splat(spring.stiffness) * impedance * distance,
        mass: distance.if_below(zero, mass, zero),
    }
}
