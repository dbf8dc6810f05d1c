//! Which robots the code for the plane can take, and what `engine = "planar"` makes of them.

use crate::Error;
use crate::robot::{Geom, Integrator, JointKind, Robot, Shape};

/// The capsules on the ground that MuJoCo turns the friction pyramid out of the plane for.
fn oblique_capsules(robot: &Robot) -> impl Iterator<Item = &Geom> {
    robot.geoms.iter().filter(|geom| geom.link.is_some() && geom.on_ground.is_some()).filter(|geom| {
        matches!(geom.shape, Shape::Capsule { ends: [a, b], .. } if (a - b).y.abs().min((a - b).xz().norm()) > 1e-6)
    })
}

/// Whether the code for the plane moves `robot` just as the code for space would.
pub(super) fn is_exact(robot: &Robot) -> bool {
    robot.links.iter().all(|link| link.joint.is_planar()) && oblique_capsules(robot).next().is_none()
}

/// Whether two geoms are apart along y. They stay so, since nothing moves that way.
fn are_apart(robot: &Robot, geoms: [&Geom; 2], margin: f64) -> bool {
    let poses = robot.poses(&robot.qpos0());
    let [a, b] = geoms.map(|geom| {
        let origin = geom.link.map_or(0.0, |link| poses[link].translation.y);
        let points = geom.shape.extremes();
        let ys = || points.iter().map(|point| origin + point.y);
        ys().fold(f64::MAX, f64::min) - geom.shape.radius()
            ..ys().fold(f64::MIN, f64::max) + geom.shape.radius()
    });
    a.start.max(b.start) - a.end.min(b.end) > margin
}

/// The robot as the planar engine has it, with warnings of what it leaves out for speed.
///
/// # Errors
/// If a joint leaves the x–z plane, or a box could meet something that is fixed in the world.
pub(crate) fn simplified(robot: &Robot) -> Result<Robot, Error> {
    if let Some(joint) = robot.links.iter().map(|link| &link.joint).find(|joint| !joint.is_planar()) {
        let why = match joint.kind {
            JointKind::Hinge => "it turns about an axis other than y",
            JointKind::Slide => "it slides along y",
            JointKind::Free(_) => "it is a free joint",
        };
        return Err(Error::Input(format!(
            "joint {} leaves the x–z plane, since {why}: the planar engine cannot take it; use the simd or the rapier engine",
            joint.label()
        )));
    }
    let mut simple = Robot { pairs: vec![], ..robot.clone() };
    if robot.integrator == Integrator::RungeKutta {
        simple.integrator = Integrator::Euler;
        simple.warnings.push(
            "on the planar engine the RK4 integrator is approximated by semi-implicit Euler: the other engines follow it".into(),
        );
    }
    simple.warnings.extend(oblique_capsules(robot).map(|geom| {
        format!(
            "geom {} is oblique to the x–z plane, so the planar engine approximates its friction",
            geom.name
        )
    }));
    for &pair in &robot.pairs {
        let geoms = pair.geoms.map(|geom| &robot.geoms[geom]);
        if are_apart(robot, geoms, pair.surface.margin) {
            continue;
        }
        if !geoms.iter().any(|geom| matches!(geom.shape, Shape::Box { .. })) {
            simple.pairs.push(pair);
        } else {
            let both = format!("geoms {} and {}", geoms[0].name, geoms[1].name);
            let rule = "on the planar engine a box touches only the ground";
            if geoms.iter().any(|geom| geom.link.is_none()) {
                return Err(Error::Input(format!(
                    "{both} can meet, but {rule}: use the simd or the rapier engine"
                )));
            }
            simple.warnings.push(format!("{both} pass through each other: {rule}"));
        }
    }
    Ok(simple)
}
