//! The settings of rapier3d's solver that a family may fit to its robot.

/// A soft constraint in rapier3d's terms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Oscillator {
    /// The natural frequency in hertz.
    pub frequency: f32,
    pub damping_ratio: f32,
}

/// How rapier3d imitates MuJoCo's soft constraints.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct RapierTuning {
    /// The softness of every contact, in place of what `solref` and `solimp` give.
    pub contact: Option<Oscillator>,
    /// The softness of every joint limit, in place of what `solreflimit` and `solimplimit` give.
    pub limit: Option<Oscillator>,
    /// Passes of projected Gauss–Seidel in each step.
    pub pgs_iterations: usize,
}

impl RapierTuning {
    /// The tuning for any robot, in which all softness follows from the robot's file.
    pub const GENERAL: Self = Self { contact: None, limit: None, pgs_iterations: 4 };
}
