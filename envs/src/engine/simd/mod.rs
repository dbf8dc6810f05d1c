//! The fast engine: MuJoCo's dynamics, with one episode in each SIMD lane. One code serves the x–z plane
//! and space, but for their `Geometry`.

mod actuation;
mod algebra;
mod articulated;
mod compile;
mod constants;
mod dim2;
mod dim3;
mod free_joint;
mod friction_loss;
mod geometry;
mod ground_contacts;
mod integrator;
mod lanes;
mod limits;
mod model;
mod nearest;
mod pair_contacts;
mod planar;
mod row;
mod shapes;
mod slots;
mod solver;
#[cfg(test)]
mod tests;
mod tree;

use self::dim2::Dim2;
use self::dim3::Dim3;
use self::lanes::{Lanes, Wide};
pub(super) use self::planar::simplified;
pub(super) use self::shapes::warnings;
use self::slots::SimdEngine;
use self::solver::Patience;
use super::Engine;
use crate::robot::Robot;

/// Which of the engine's code runs.
#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// That for the plane, which does not wait for a lane that goes round in circles.
    Planar,
    Plane,
    Space,
}

impl Mode {
    /// The fastest that is exact for `robot`.
    pub fn exact(robot: &Robot) -> Self {
        if planar::is_exact(robot) { Self::Plane } else { Self::Space }
    }
}

/// The engine on the widest registers that this processor has, and `QUICKPAW_ISA` allows.
pub(super) fn build(robot: &Robot, slots: usize, mode: Mode) -> Box<dyn Engine> {
    struct Build<'a> {
        robot: &'a Robot,
        slots: usize,
        mode: Mode,
    }

    impl pulp::WithSimd for Build<'_> {
        type Output = Box<dyn Engine>;

        fn with_simd<S: pulp::Simd>(self, simd: S) -> Self::Output {
            build_on(Wide::zero(simd), self.robot, self.slots, self.mode)
        }
    }

    quickpaw_nn::simd::arch().dispatch(Build { robot, slots, mode })
}

fn build_on<L: Lanes>(zero: L, robot: &Robot, slots: usize, mode: Mode) -> Box<dyn Engine> {
    match mode {
        Mode::Planar => Box::new(SimdEngine::<L, Dim2<L>, 3>::new(robot, slots, zero, Patience::None)),
        Mode::Plane => Box::new(SimdEngine::<L, Dim2<L>, 3>::new(robot, slots, zero, Patience::Cautious)),
        Mode::Space => Box::new(SimdEngine::<L, Dim3<L>, 6>::new(robot, slots, zero, Patience::Cautious)),
    }
}
