//! How a task changes a robot.

use std::collections::BTreeSet;
use std::sync::Arc;

use nalgebra::{Rotation3, Vector3};

use super::{Inertia, Robot};

/// How a task changes the physics.
#[derive(Debug, Clone)]
pub(crate) struct Scales {
    /// The factor of masses, inertias and armatures.
    pub mass: f64,
    pub friction: f64,
    /// That of the force of all motors, and that of each one's, if they have any.
    pub motor: f64,
    pub motors: Vec<f64>,
    pub gravity: f64,
    /// How steeply the ground rises along x, in radians. The world's axes follow it, so this turns gravity.
    pub slope: f64,
    /// The factor of a height field's heights.
    pub roughness: f64,
    /// What those factors apply to, if single parts are [varied](Robot::varied) too.
    pub variant: Option<Arc<Robot>>,
}

impl Scales {
    pub const NONE: Self = Self {
        mass: 1.0,
        friction: 1.0,
        motor: 1.0,
        motors: vec![],
        gravity: 1.0,
        slope: 0.0,
        roughness: 1.0,
        variant: None,
    };

    /// The factor of one motor's force, beside that of all.
    pub fn of_motor(&self, motor: usize) -> f64 {
        self.motors.get(motor).copied().unwrap_or(1.0)
    }

    pub fn gravity(&self, robot: &Robot) -> Vector3<f64> {
        Rotation3::from_axis_angle(&Vector3::y_axis(), self.slope) * robot.gravity * self.gravity
    }
}

/// One number of a robot that a task can multiply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Quantity {
    Mass {
        body: usize,
    },
    /// A principal moment of inertia.
    Inertia {
        body: usize,
        axis: usize,
    },
    /// An index into [`Robot::frictions`].
    Friction {
        geom: usize,
    },
    Damping {
        link: usize,
    },
    /// A motor's force, which [`Scales`] holds.
    Motor {
        motor: usize,
    },
}

impl Quantity {
    /// The words for the kinds of quantity.
    pub const KINDS: [&str; 5] = ["mass", "inertia", "friction", "damping", "motor"];

    pub fn kind(self) -> &'static str {
        Self::KINDS[match self {
            Self::Mass { .. } => 0,
            Self::Inertia { .. } => 1,
            Self::Friction { .. } => 2,
            Self::Damping { .. } => 3,
            Self::Motor { .. } => 4,
        }]
    }

    /// A name such as `thigh_inertia_y`.
    pub fn name(self, robot: &Robot) -> String {
        match self {
            Self::Mass { body } => format!("{}_mass", robot.bodies[body].name),
            Self::Inertia { body, axis } => {
                format!("{}_inertia_{}", robot.bodies[body].name, ["x", "y", "z"][axis])
            }
            Self::Friction { geom } => format!("{}_friction", robot.frictions[geom].geom),
            Self::Damping { link } => match &*robot.links[link].joint.name {
                "" => format!("joint{link}_damping"),
                name => format!("{name}_damping"),
            },
            Self::Motor { motor } => format!("{}_motor", robot.motors[motor].name),
        }
    }
}

impl Robot {
    /// Every quantity that is not 0, but for frictions that no contact uses.
    pub fn quantities(&self) -> Vec<Quantity> {
        let bodies = 0..self.bodies.len();
        let masses = bodies.clone().map(|body| Quantity::Mass { body });
        let inertias = bodies.flat_map(|body| (0..3).map(move |axis| Quantity::Inertia { body, axis }));
        let rough = self.surfaces().filter(|surface| surface.friction > Some(0.0));
        let geoms: BTreeSet<_> = rough.flat_map(|surface| surface.friction_sources).collect();
        let frictions = geoms.into_iter().map(|geom| Quantity::Friction { geom });
        let damped = (0..self.links.len()).filter(|&link| self.links[link].joint.damping > 0.0);
        let dampings = damped.map(|link| Quantity::Damping { link });
        let motors = (0..self.motors.len()).map(|motor| Quantity::Motor { motor });
        masses.chain(inertias).chain(frictions).chain(dampings).chain(motors).collect()
    }

    /// The robot with each quantity multiplied by its factor.
    pub fn varied(&self, factors: impl IntoIterator<Item = (Quantity, f64)>) -> Self {
        let mut robot = self.clone();
        for (quantity, factor) in factors {
            *match quantity {
                Quantity::Mass { body } => &mut robot.bodies[body].mass,
                Quantity::Inertia { body, axis } => &mut robot.bodies[body].moments[axis],
                Quantity::Friction { geom } => &mut robot.frictions[geom].value,
                Quantity::Damping { link } => &mut robot.links[link].joint.damping,
                Quantity::Motor { .. } => continue,
            } *= factor;
        }
        robot.links.iter_mut().for_each(|link| link.inertia = Inertia::default());
        for body in &robot.bodies {
            robot.links[body.link].inertia = robot.links[body.link].inertia.plus(body.inertia());
        }
        let on_ground = robot.geoms.iter_mut().filter_map(|geom| geom.on_ground.as_mut());
        for surface in on_ground.chain(robot.pairs.iter_mut().map(|pair| &mut pair.surface)) {
            let [first, second] = surface.friction_sources.map(|geom| robot.frictions[geom].value);
            surface.friction = surface.friction.map(|_| first.max(second));
        }
        robot
    }
}
