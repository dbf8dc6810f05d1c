//! How contacts and joint limits give way.

/// MuJoCo takes a `solimp` that is no wider to have no width.
const LEAST_WIDTH: f64 = 1e-15;

/// MuJoCo's friction pyramid grows infinitely stiff as its friction goes to 0, which `f32` cannot follow. Below
/// this friction a contact is no stiffer than at it.
pub(crate) const LEAST_PYRAMID_FRICTION: f64 = 0.045;

/// MuJoCo's `solref` and `solimp`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Softness {
    /// A time constant and a damping ratio or, if negative, a stiffness and a damping.
    pub solref: [f64; 2],
    /// The impedance at first touch, the one from a certain depth on, and that depth. They are as
    /// written, since MuJoCo bounds them only after it has mixed those of two geoms.
    pub solimp: [f64; 3],
}

/// What holds where two geoms touch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Surface {
    /// The sliding friction, which is absent with `condim="1"`.
    pub friction: Option<f64>,
    /// It is the larger of these two of the robot's frictions.
    pub friction_sources: [usize; 2],
    /// MuJoCo's `condim`: with 4 friction also resists spinning, and with 6 rolling.
    pub dimensions: usize,
    /// The sliding friction along the second tangent, if a `<pair>` gives that another.
    pub sideways: Option<f64>,
    /// The friction against turns about the normal and about each tangent, in metres.
    pub turning: [f64; 3],
    /// The distance at which the contact starts to push.
    pub margin: f64,
    pub softness: Softness,
}

/// A geom's own sliding friction.
#[derive(Debug, Clone)]
pub(crate) struct Friction {
    /// The geom's name.
    pub geom: String,
    pub value: f64,
}

/// The terms of the reference acceleration `−damping·velocity − stiffness·impedance·distance`.
pub(crate) struct Gains {
    pub stiffness: f64,
    pub damping: f64,
}

fn bounded(impedance: f64) -> f64 {
    impedance.clamp(1e-4, 0.9999)
}

impl Softness {
    /// The depth over which the impedance changes.
    pub fn width(&self) -> f64 {
        self.solimp[2].max(LEAST_WIDTH)
    }

    /// The impedance at first touch, and from a depth of [`Self::width`] on. Without a width, both are
    /// their mean.
    pub fn impedances(&self) -> [f64; 2] {
        let [touching, deep] = [self.solimp[0], self.solimp[1]].map(bounded);
        if self.solimp[2] > LEAST_WIDTH { [touching, deep] } else { [(touching + deep) / 2.0; 2] }
    }

    /// The impedance at a `distance` that is negative when touching.
    pub fn impedance(&self, distance: f64) -> f64 {
        let [touching, deep] = self.impedances();
        let x = (distance.abs() / self.width()).min(1.0);
        let ramp = if x < 0.5 { 2.0 * x * x } else { 1.0 - 2.0 * (1.0 - x).powi(2) };
        touching + ramp * (deep - touching)
    }

    /// The gains that `solref` stands for at this time step.
    pub fn gains(&self, timestep: f64) -> Gains {
        let [first, second] = self.solref;
        let deep = bounded(self.solimp[1]);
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
            solimp: [0, 1, 2].map(|at| mix(self.solimp[at], other.solimp[at])),
        }
    }
}
