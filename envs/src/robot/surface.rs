//! How contacts and joint limits give way.

/// MuJoCo's `solref` and `solimp`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Softness {
    /// A time constant and a damping ratio or, if negative, a stiffness and a damping.
    pub solref: [f64; 2],
    /// The impedance at first touch, and from a depth of `width` on.
    pub impedance: [f64; 2],
    pub width: f64,
}

/// What holds where two geoms touch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Surface {
    /// The sliding friction, which is absent with `condim="1"`.
    pub friction: Option<f64>,
    /// The distance at which the contact starts to push.
    pub margin: f64,
    pub softness: Softness,
}

/// The terms of the reference acceleration `−damping·velocity − stiffness·impedance·distance`.
pub(crate) struct Gains {
    pub stiffness: f64,
    pub damping: f64,
}

impl Softness {
    /// The gains that `solref` stands for at this time step.
    pub fn gains(&self, timestep: f64) -> Gains {
        let [first, second] = self.solref;
        let deep = self.impedance[1];
        if first <= 0.0 {
            return Gains { stiffness: -first / (deep * deep), damping: -second / deep };
        }
        let time_constant = first.max(2.0 * timestep);
        Gains {
            stiffness: 1.0 / (deep * time_constant * second).powi(2),
            damping: 2.0 / (deep * time_constant),
        }
    }

    /// The softness of a contact between two geoms of equal priority.
    pub fn mixed(&self, other: &Self) -> Self {
        let mix = |own: f64, theirs: f64| theirs + 0.5 * (own - theirs);
        let is_direct = self.solref[0] <= 0.0 || other.solref[0] <= 0.0;
        let pairs = [0, 1].map(|at| (self.solref[at], other.solref[at]));
        Self {
            solref: pairs.map(|(own, theirs)| if is_direct { own.min(theirs) } else { mix(own, theirs) }),
            impedance: [0, 1].map(|at| mix(self.impedance[at], other.impedance[at])),
            width: mix(self.width, other.width),
        }
    }
}
