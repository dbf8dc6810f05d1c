//! A robot as the planar engine sees it: a tree of links with one joint each, and contact points.

use nalgebra::Vector3;

use super::spatial::Spatial;
use super::tree::Tree;
use crate::Error;
use crate::robot::{Joint, JointKind, Motor, Robot, Softness};

pub(super) struct Model {
    pub timestep: f64,
    pub gravity: f64,
    pub mass: f64,
    /// In the order of `qpos`. A body with several joints is a chain whose last link has the mass.
    pub links: Vec<Link>,
    pub limits: Vec<Limit>,
    pub points: Vec<Point>,
    pub motors: Vec<Motor>,
    /// The link of the root body.
    pub root: usize,
    /// A free slide along the world's x, whose coordinate can be kept apart in `f64`.
    pub travel: Option<usize>,
}

pub(super) struct Link {
    pub parent: Option<usize>,
    /// `[x, z]` in the parent's frame.
    pub origin: [f64; 2],
    pub axis: Axis,
    pub stiffness: f64,
    pub damping: f64,
    pub armature: f64,
    pub mass: f64,
    pub centre: [f64; 2],
    /// Rotational inertia about the centre.
    pub moment: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    /// About y, with this sign.
    Hinge(f64),
    Slide([f64; 2]),
}

pub(super) struct Limit {
    pub link: usize,
    pub range: [f64; 2],
    pub spring: Spring,
}

/// The centre of a capsule's end.
pub(super) struct Point {
    pub link: usize,
    pub position: [f64; 2],
    pub radius: f64,
    pub friction: f64,
    pub spring: Spring,
}

/// A [`Softness`] in the form that the solver uses.
pub(super) struct Spring {
    pub stiffness: f64,
    pub damping: f64,
    pub impedance: [f64; 2],
    pub inverse_width: f64,
    /// The inverse of the row's acceleration per unit of force, with the robot at rest.
    pub mass: f64,
}

impl Spring {
    fn new(softness: Softness, timestep: f64, weight: f64) -> Self {
        let Softness { damping_ratio, impedance, width, .. } = softness;
        let time_constant = softness.time_constant.max(2.0 * timestep);
        Self {
            stiffness: 1.0 / (impedance[1] * time_constant * damping_ratio).powi(2),
            damping: 2.0 / (impedance[1] * time_constant),
            impedance,
            inverse_width: 1.0 / width,
            mass: 1.0 / weight,
        }
    }
}

impl Model {
    pub fn new(robot: &Robot) -> Result<Self, Error> {
        let links = links(robot)?;
        let is_free = links[0].stiffness == 0.0 && robot.joints[0].range.is_none();
        let mut model = Self {
            timestep: robot.timestep,
            gravity: robot.gravity,
            mass: robot.mass(),
            travel: (is_free && links[0].axis == Axis::Slide([1.0, 0.0])).then_some(0),
            links,
            limits: vec![],
            points: vec![],
            motors: robot.motors.clone(),
            root: robot.bodies[0].joints.end - 1,
        };
        for (link, joint) in robot.joints.iter().enumerate() {
            if let Some(range) = joint.range {
                let spring = Spring::new(joint.limit_softness, robot.timestep, model.joint_weight(link));
                model.limits.push(Limit { link, range, spring });
            }
        }
        for body in &robot.bodies {
            let link = body.joints.end - 1;
            let body_weight = model.body_weight(link);
            for capsule in &body.capsules {
                let (radius, friction) = (capsule.radius, capsule.friction);
                // MuJoCo's weight for each edge of the friction pyramid.
                let weight = 2.0 * friction.powi(2) * (1.0 + friction.powi(2)) * body_weight;
                for position in capsule.ends.map(in_plane) {
                    let spring = Spring::new(capsule.softness, robot.timestep, weight);
                    model.points.push(Point { link, position, radius, friction, spring });
                }
            }
        }
        Ok(model)
    }

    /// The robot at rest, with no forces on it.
    fn unloaded(&self) -> Tree<f64> {
        let mut tree = Tree::new(self, 0.0);
        tree.move_links(self);
        for (link, load) in self.links.iter().zip(&mut tree.loads) {
            (load.force, load.torque, load.armature) = (Spatial::all(0.0), 0.0, link.armature);
        }
        tree
    }

    /// `(M⁻¹)_jj`.
    fn joint_weight(&self, link: usize) -> f64 {
        let mut tree = self.unloaded();
        tree.loads[link].torque = 1.0;
        tree.begin_solve();
        tree.solve(self);
        tree.solution[link].acceleration
    }

    /// `trace(J M⁻¹ Jᵀ) / 3` at the link's centre of mass.
    fn body_weight(&self, link: usize) -> f64 {
        let along = |direction| {
            let mut tree = self.unloaded();
            let force = Spatial::force_at(tree.frames[link].point(self.links[link].centre), direction);
            tree.loads[link].force = force;
            tree.begin_solve();
            tree.solve(self);
            tree.solution[link].motion.dot(force)
        };
        (along([1.0, 0.0]) + along([0.0, 1.0])) / 3.0
    }
}

fn links(robot: &Robot) -> Result<Vec<Link>, Error> {
    let mut links = Vec::new();
    for body in &robot.bodies {
        for index in body.joints.clone() {
            let (joint, inertia) = (&robot.joints[index], &body.inertia);
            let (parent, origin) = if index == body.joints.start {
                (body.parent.map(|parent| robot.bodies[parent].joints.end - 1), in_plane(body.origin))
            } else {
                (Some(index - 1), [0.0; 2])
            };
            let is_last = index + 1 == body.joints.end;
            let (mass, moment) = if is_last { (inertia.mass, inertia.tensor.m22) } else { (0.0, 0.0) };
            let Joint { stiffness, damping, armature, .. } = *joint;
            let (axis, centre) = (axis(joint)?, in_plane(inertia.centre));
            links.push(Link { parent, origin, axis, stiffness, damping, armature, mass, centre, moment });
        }
    }
    Ok(links)
}

fn axis(joint: &Joint) -> Result<Axis, Error> {
    match joint.kind {
        JointKind::Hinge if joint.axis.y.abs() == 1.0 => Ok(Axis::Hinge(joint.axis.y)),
        JointKind::Slide if joint.axis.y == 0.0 => Ok(Axis::Slide(in_plane(*joint.axis))),
        _ => Err(Error::Input(format!("joint `{}` leaves the x–z plane: use the rapier engine", joint.name))),
    }
}

fn in_plane(vector: Vector3<f64>) -> [f64; 2] {
    [vector.x, vector.z]
}
