//! The choice between the engines.

use std::borrow::Cow;

use super::dynamics::{Dim2, Dim3, Geometry, Lanes, Mechanism, Model, Patience, Slots, Wide};
use super::{Engine, planar, rapier, simd};
use crate::robot::{GeomPair, Robot};
use crate::{Error, Settings};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EngineKind {
    Rapier,
    Simd,
    /// The simd engine, on a robot in the x–z plane and without what is slow there.
    Planar,
}

impl EngineKind {
    /// Each engine, by its name in a config.
    pub const ALL: [(&str, Self); 3] =
        [("rapier", Self::Rapier), ("planar", Self::Planar), ("simd", Self::Simd)];

    pub fn read(env: &mut Settings) -> Result<Self, Error> {
        env.choice("engine", Some(Self::Rapier), &Self::ALL)
    }

    /// The engine on the widest registers that this processor has, and `QUICKPAW_ISA` allows.
    pub fn build(self, robot: &Robot, slots: usize) -> Result<Box<dyn Engine>, Error> {
        struct Build<'a> {
            kind: EngineKind,
            robot: &'a Robot,
            slots: usize,
        }

        impl pulp::WithSimd for Build<'_> {
            type Output = Box<dyn Engine>;

            fn with_simd<S: pulp::Simd>(self, simd: S) -> Self::Output {
                self.kind.build_on(Wide::zero(simd), self.robot, self.slots)
            }
        }

        Ok(quickpaw_nn::simd::arch().dispatch(Build { kind: self, robot: &*self.robot(robot)?, slots }))
    }

    /// The engine on the lanes of `zero`, with the code for the plane if that is exact.
    pub(super) fn build_on<L: Lanes>(self, zero: L, robot: &Robot, slots: usize) -> Box<dyn Engine> {
        if self == Self::Planar || planar::is_exact(robot) {
            self.build_in::<L, Dim2<L>, 3>(zero, robot, slots)
        } else {
            self.build_in::<L, Dim3<L>, 6>(zero, robot, slots)
        }
    }

    pub(super) fn build_in<L: Lanes, G: Geometry<L, N>, const N: usize>(
        self,
        zero: L,
        robot: &Robot,
        slots: usize,
    ) -> Box<dyn Engine> {
        let model = Model::new(robot);
        let mechanism: Box<dyn Mechanism<L, G, N>> = match self {
            Self::Rapier => Box::new(rapier::Rapier::new(robot, &model, slots, zero)),
            Self::Simd | Self::Planar => Box::new(simd::Simd::new(robot, zero)),
        };
        let patience = if self == Self::Planar { Patience::None } else { Patience::Cautious };
        Box::new(Slots::new(robot, model, mechanism, slots, zero, patience))
    }

    fn robot(self, robot: &Robot) -> Result<Cow<'_, Robot>, Error> {
        Ok(if self == Self::Planar { Cow::Owned(planar::simplified(robot)?) } else { Cow::Borrowed(robot) })
    }

    /// What this engine only approximates of `robot`, or why it cannot take it. Each way in which pairs are
    /// approximated is named once, with the first pair that is.
    pub fn warnings(self, robot: &Robot) -> Result<Vec<String>, Error> {
        let robot = self.robot(robot)?;
        let mut seen = Vec::new();
        let of_pair = |pair: &GeomPair| {
            let geoms = pair.geoms.map(|geom| &robot.geoms[geom]);
            let (name, how) = match self {
                Self::Rapier => ("rapier", rapier::shortfall(geoms)),
                Self::Simd | Self::Planar => ("simd", simd::shortfall(geoms)),
            };
            let how = how.filter(|how| !seen.contains(how))?;
            seen.push(how);
            Some(format!(
                "where geoms such as {} and {} meet, the {name} engine {how}",
                geoms[0].name, geoms[1].name
            ))
        };
        Ok(robot.warnings.iter().cloned().chain(robot.pairs.iter().filter_map(of_pair)).collect())
    }
}
