//! The choice between the engines.

use toml::Value;

use super::dynamics::{Dim2, Dim3, Geometry, Lanes, Mechanism, Model, Slots, Wide};
use super::{Engine, rapier, simd};
use crate::robot::{Geom, GeomPair, Robot, Shape};
use crate::{Error, Settings};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EngineKind {
    Rapier,
    Simd,
}

impl EngineKind {
    /// Each engine, by its name in a config.
    pub const ALL: [(&str, Self); 2] = [("rapier", Self::Rapier), ("simd", Self::Simd)];

    pub fn read(env: &mut Settings) -> Result<Self, Error> {
        if env.peek("engine").and_then(Value::as_str).is_some_and(|name| name.eq_ignore_ascii_case("planar"))
        {
            return Err(Error::Input(
                "`env.engine` is \"planar\", which is gone: write \"simd\", which is as fast".into(),
            ));
        }
        env.choice("engine", Some(Self::Rapier), &Self::ALL)
    }

    /// The engine on the widest registers that this processor has, and `QUICKPAW_ISA` allows.
    pub fn build(self, robot: &Robot, slots: usize) -> Box<dyn Engine> {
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

        quickpaw_nn::simd::arch().dispatch(Build { kind: self, robot, slots })
    }

    /// The engine on the lanes of `zero`, with the code for the plane if that is exact.
    pub(super) fn build_on<L: Lanes>(self, zero: L, robot: &Robot, slots: usize) -> Box<dyn Engine> {
        if is_planar(robot) {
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
            Self::Simd => Box::new(simd::Simd::new(robot, zero)),
        };
        Box::new(Slots::new(robot, model, mechanism, slots, zero))
    }

    /// An estimate of the bytes that an engine keeps for the pairs of geoms, which may be half a million.
    pub fn memory(robot: &Robot) -> f64 {
        let of_pair = |pair: &GeomPair| {
            // A box has a test for each corner or end.
            let boxes =
                pair.geoms.iter().filter(|&&geom| matches!(robot.geoms[geom].shape, Shape::Box { .. }));
            [1e3, 2e3, 8e3][boxes.count()]
        };
        robot.pairs.iter().map(of_pair).sum()
    }

    /// What this engine only approximates of `robot`. Each way in which pairs are
    /// approximated is named once, with the first pair that is.
    pub fn warnings(self, robot: &Robot) -> Vec<String> {
        let mut seen = Vec::new();
        let of_pair = |pair: &GeomPair| {
            let geoms = pair.geoms.map(|geom| &robot.geoms[geom]);
            let (name, how) = match self {
                Self::Rapier => ("rapier", rapier::shortfall(geoms)),
                Self::Simd => ("simd", simd::shortfall(geoms)),
            };
            let how = how.filter(|how| !seen.contains(how))?;
            seen.push(how);
            Some(format!(
                "where geoms such as {} and {} meet, the {name} engine {how}",
                geoms[0].name, geoms[1].name
            ))
        };
        let is_ball = |geom: &&Geom| geom.shape.radius() > 0.0 && !geom.shape.is_rod();
        let mut on_terrain =
            robot.geoms.iter().filter(|geom| robot.terrain.is_some() && geom.on_ground.is_some());
        let on_terrain = on_terrain.find(|geom| !is_ball(geom)).map(|geom| {
            format!("a geom such as {} meets the height field only with its ends, corners or rim", geom.name)
        });
        robot
            .warnings
            .iter()
            .cloned()
            .chain(on_terrain)
            .chain(robot.pairs.iter().filter_map(of_pair))
            .collect()
    }

    /// Refuses a `robot` that this engine cannot move.
    pub fn require_fit(self, robot: &Robot) -> Result<(), Error> {
        let mesh = robot.geoms.iter().find(|geom| geom.hull.is_some());
        let what = mesh.map(|geom| format!("the geom {} is a mesh", geom.name));
        match what.or(robot.terrain.as_ref().map(|_| "the ground is a height field".into())) {
            Some(what) if self == Self::Simd => Err(Error::Input(format!(
                "{what}, which the simd engine cannot let touch: use the rapier engine"
            ))),
            _ => Ok(()),
        }
    }
}

/// Whether the code for the plane moves `robot` just as the code for space would.
fn is_planar(robot: &Robot) -> bool {
    // For a capsule on the ground, MuJoCo turns the friction pyramid along it.
    let is_oblique = |geom: &Geom| matches!(geom.shape, Shape::Capsule { ends: [a, b], .. } if (a - b).y.abs().min((a - b).xz().norm()) > 1e-6);
    robot.links.iter().all(|link| link.joint.is_planar())
        && !robot.has_cones()
        && !robot.geoms.iter().any(|geom| geom.link.is_some() && geom.on_ground.is_some() && is_oblique(geom))
}
