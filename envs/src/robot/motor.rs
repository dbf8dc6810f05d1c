//! Motors and servos.

/// MuJoCo's actuator on a joint, with a fixed gain and an affine bias.
#[derive(Debug, Clone)]
pub(crate) struct Motor {
    /// Its own name, or else its joint's.
    pub name: String,
    pub link: usize,
    /// The joint's force per unit of the motor's, and the motor's length per unit of `qpos`.
    pub gear: f64,
    /// The motor's force per unit of control.
    pub gain: f64,
    /// Its force at rest, per unit of length, and per unit of velocity.
    pub bias: [f64; 3],
    pub control_range: [f64; 2],
    /// The bounds on the motor's force, before the gear multiplies it.
    pub force_range: [f64; 2],
}

impl Motor {
    /// Whether its force depends on its joint's state.
    pub fn is_servo(&self) -> bool {
        self.bias[1] != 0.0 || self.bias[2] != 0.0
    }

    #[inline(always)]
    fn unbounded(&self, control: f32, qpos: f64, qvel: f64) -> f64 {
        self.gain * f64::from(control)
            + self.bias[0]
            + self.gear * (self.bias[1] * qpos + self.bias[2] * qvel)
    }

    /// The force or torque on the joint, of a control that is within its range.
    #[inline(always)]
    pub fn force(&self, control: f32, qpos: f64, qvel: f64) -> f64 {
        self.gear * self.unbounded(control, qpos, qvel).max(self.force_range[0]).min(self.force_range[1])
    }

    /// How much it damps its joint while it is not saturated.
    #[inline(always)]
    pub fn damping(&self) -> f64 {
        -self.bias[2] * self.gear * self.gear
    }
}
