//! Turns a robot into the engine's model, or says why the engine cannot take it.

use super::dim2::Motion2;
use super::model::{Axis, Capsule, ContactModel, GroundPoint, Limit, Link, Model, Pair, Spring, in_plane};
use super::tree::Tree;
use crate::Error;
use crate::robot::{Geom, GeomPair, JointKind, Robot, Shape};

impl Model {
    pub fn new(robot: &Robot) -> Result<Self, Error> {
        let mut model = Self {
            timestep: robot.timestep,
            gravity: robot.gravity,
            mass: robot.mass(),
            ground: robot.ground.unwrap_or(0.0),
            links: robot.links.iter().map(link).collect::<Result<_, _>>()?,
            limits: vec![],
            points: vec![],
            pairs: vec![],
            motors: robot.motors.clone(),
            root: robot.root,
            travel: robot.can_travel().then_some(0),
            warnings: vec![],
        };
        for (link, joint) in robot.links.iter().map(|link| &link.joint).enumerate() {
            if let Some(range) = joint.range {
                let spring = Spring::new(joint.limit_softness, robot.timestep);
                let mass = 1.0 / model.dof_invweight(link);
                // Margins that overlap let both ends push at once, and a limit has one row.
                let [low, high] = range;
                let ranges = if low <= high {
                    vec![range]
                } else {
                    vec![[low, f64::INFINITY], [f64::NEG_INFINITY, high]]
                };
                model.limits.extend(ranges.into_iter().map(|range| Limit { link, range, spring, mass }));
            }
        }
        let invweights: Vec<_> = robot.geoms.iter().map(|geom| model.body_invweight(geom)).collect();
        for (geom, &invweight) in robot.geoms.iter().zip(&invweights) {
            model.add_points(geom, invweight);
        }
        for &GeomPair { geoms: [a, b], surface } in &robot.pairs {
            let contact = ContactModel::new(surface, invweights[a] + invweights[b], robot.timestep);
            model.add_pair([&robot.geoms[a], &robot.geoms[b]], contact)?;
        }
        Ok(model)
    }

    fn add_points(&mut self, geom: &Geom, invweight: f64) {
        let Some(link) = geom.link else { return };
        let Some(surface) = geom.on_ground else { return };
        let extremes = geom.shape.extremes();
        let radius = geom.shape.radius();
        // MuJoCo turns the friction pyramid toward a capsule's axis.
        if let [a, b] = extremes[..]
            && (a - b).y.abs().min((a - b).xz().norm()) > 1e-6
        {
            let name = &geom.name;
            self.warnings.push(format!(
                "geom {name} is oblique to the x–z plane, so the planar engine approximates its friction"
            ));
        }
        for position in extremes.into_iter().map(in_plane) {
            self.points.push(GroundPoint {
                link,
                position,
                radius,
                contact: ContactModel::new(surface, invweight, self.timestep),
            });
        }
    }

    fn add_pair(&mut self, geoms: [&Geom; 2], contact: ContactModel) -> Result<(), Error> {
        let [a, b] = geoms.map(|geom| {
            let points = geom.shape.extremes();
            let radius = geom.shape.radius();
            let ys = || points.iter().map(|point| point.y);
            ys().fold(f64::MAX, f64::min) - radius..ys().fold(f64::MIN, f64::max) + radius
        });
        // Geoms that are apart along y stay so, since nothing moves that way.
        if a.start.max(b.start) - a.end.min(b.end) > contact.margin {
            return Ok(());
        }
        let capsule = |geom: &Geom| match geom.shape {
            Shape::Capsule { ends, radius } => Some(Capsule { link: geom.link, ends, radius }),
            Shape::Box { .. } => None,
        };
        let both = format!("geoms {} and {}", geoms[0].name, geoms[1].name);
        match geoms.map(capsule) {
            [Some(a), Some(b)] => self.pairs.push(Pair { capsules: [a, b], contact }),
            _ if geoms.iter().all(|geom| geom.link.is_some()) => self.warnings.push(format!(
                "{both} pass through each other: on the planar engine a box touches only the ground"
            )),
            _ => {
                return Err(Error::Input(format!(
                    "{both} can meet, but on the planar engine a box touches only the ground: use the rapier engine"
                )));
            }
        }
        Ok(())
    }

    /// The robot at rest, with no forces on it.
    fn unloaded(&self) -> Tree<f64> {
        let mut tree = Tree::new(self, 0.0);
        tree.forward_kinematics(self);
        for (link, load) in self.links.iter().zip(&mut tree.loads) {
            load.force = Motion2::all(0.0);
            load.torque = 0.0;
            load.armature = link.armature;
        }
        tree
    }

    /// MuJoCo's `dof_invweight0`: `(M⁻¹)_jj` with the robot at rest.
    fn dof_invweight(&self, link: usize) -> f64 {
        let mut tree = self.unloaded();
        tree.loads[link].torque = 1.0;
        tree.begin_solve();
        tree.solve(self);
        tree.solution[link].acceleration
    }

    /// MuJoCo's `body_invweight0`: `trace(J M⁻¹ Jᵀ) / 3` at the centre of mass of the geom's body.
    fn body_invweight(&self, geom: &Geom) -> f64 {
        let Some(link) = geom.link else { return 0.0 };
        let along = |direction| {
            let mut tree = self.unloaded();
            let force = Motion2::force_at(tree.frames[link].point(in_plane(geom.body_centre)), direction);
            tree.loads[link].force = force;
            tree.begin_solve();
            tree.solve(self);
            tree.solution[link].motion.dot(force)
        };
        (along([1.0, 0.0]) + along([0.0, 1.0])) / 3.0
    }
}

fn link(crate::robot::Link { parent, origin, joint, inertia }: &crate::robot::Link) -> Result<Link, Error> {
    let axis = match joint.kind {
        JointKind::Hinge if joint.is_planar() => Axis::Hinge(joint.axis.y.signum()),
        JointKind::Slide if joint.is_planar() => Axis::Slide(in_plane(*joint.axis)),
        kind => {
            let why = match kind {
                JointKind::Hinge => "it turns about an axis other than y",
                JointKind::Slide => "it slides along y",
                JointKind::Free(_) => "it is a free joint",
            };
            let name = joint.label();
            return Err(Error::Input(format!(
                "joint {name} leaves the x–z plane, since {why}: the planar engine cannot take it; use the rapier engine"
            )));
        }
    };
    Ok(Link {
        parent: *parent,
        origin: in_plane(*origin),
        axis,
        reference: joint.reference,
        spring_rest: joint.spring_rest,
        stiffness: joint.stiffness,
        damping: joint.damping,
        armature: joint.armature,
        mass: inertia.mass,
        centre: in_plane(inertia.centre),
        moment: inertia.tensor.m22,
    })
}
