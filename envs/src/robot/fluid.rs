//! The drag of air or water, by MuJoCo's model: each body is the box that has its inertia.

use std::f64::consts::PI;

use nalgebra::Vector3;

use super::Body;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Fluid {
    pub density: f64,
    pub viscosity: f64,
    pub wind: Vector3<f64>,
}

/// Along each principal axis, a velocity `v` meets the force `−(viscous + quadratic · |v|) · v`.
#[derive(Clone, Copy)]
pub(crate) struct Drag<Number = f64, Vector = Vector3<f64>> {
    pub viscous: Number,
    pub quadratic: Vector,
}

impl Fluid {
    pub fn is_present(&self) -> bool {
        self.density > 0.0 || self.viscosity > 0.0
    }

    /// What resists the velocity of `body`, and what resists its spin.
    pub fn drags(&self, body: &Body) -> [Drag; 2] {
        let sides =
            body.moments.map(|own| (6.0 * (body.moments.sum() - 2.0 * own).max(1e-15) / body.mass).sqrt());
        let others = |axis: usize| [sides[(axis + 1) % 3], sides[(axis + 2) % 3]];
        let areas = Vector3::from_fn(|axis, _| others(axis).iter().product::<f64>());
        let sweeps = Vector3::from_fn(|axis, _| {
            sides[axis] * others(axis).map(|side| side.powi(4)).iter().sum::<f64>()
        });
        let diameter = sides.mean();
        [
            Drag { viscous: 3.0 * PI * diameter * self.viscosity, quadratic: areas * self.density / 2.0 },
            Drag { viscous: PI * diameter.powi(3) * self.viscosity, quadratic: sweeps * self.density / 64.0 },
        ]
    }
}
