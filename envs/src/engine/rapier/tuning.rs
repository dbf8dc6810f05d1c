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
pub(crate) enum RapierTuning {
    /// For any robot: each step steers rapier3d's constraints by the file's `solref` and `solimp`.
    Steered,
    /// For one robot that touches only the ground, with no margin: rapier3d's own springs stand in for
    /// all contacts and for all joint limits. This is faster.
    Fitted { contact: Oscillator, limit: Oscillator },
}
