//! Turns a robot into the engine's model.

use nalgebra::Vector3;

use super::algebra::{Vector, point};
use super::articulated::Articulated;
use super::dim2::Dim2;
use super::dim3::Dim3;
use super::geometry::Geometry;
use super::lanes::Lanes;
use super::model::{Actuator, Axis, Drive, FreeJoint, JointFriction, Limit, Link, Model, Spring, Swimmer};
use super::tree::{JointLoad, Tree};
use crate::robot::{JointKind, Robot, Scales};

/// The acceleration per unit of force with the robot at rest, which MuJoCo weighs its rows by.
struct InverseWeights {
    /// `dof_invweight0`, for each link.
    joints: Vec<f64>,
    /// `body_invweight0`, for each geom: `trace(J M⁻¹ Jᵀ) / 3` at the centre of mass of its body.
    geoms: Vec<f64>,
}

impl Model {
    /// Makes the model for the plane if `is_planar`, and otherwise for space.
    pub fn new(robot: &Robot, is_planar: bool) -> Self {
        let mut model = Self {
            timestep: robot.timestep,
            integrator: robot.integrator,
            gravity: point(robot.gravity),
            links: vec![],
            free_joints: vec![],
            limits: vec![],
            frictions: vec![],
            points: vec![],
            capsules: vec![],
            pairs: vec![],
            motors: vec![],
            drives: vec![],
            controls: robot.motors.len(),
            swimmers: vec![],
            wind: point(robot.fluid.wind),
            root_link: robot.links[robot.root.link].joint.last_dof(),
            root_origin: point(robot.root.origin),
            travelling: robot.travelling_axes(),
        };
        model.add_links(robot);
        let weights = match is_planar {
            true => model.inverse_weights::<Dim2<f64>, 3>(robot),
            false => model.inverse_weights::<Dim3<f64>, 6>(robot),
        };
        model.add_joint_rows(robot, &weights.joints);
        model.add_shapes(robot, &weights.geoms);
        model.add_motors(robot);
        model.swimmers.extend(robot.bodies.iter().filter(|_| robot.fluid.is_present()).map(|body| Swimmer {
            link: robot.links[body.link].joint.last_dof(),
            centre: point(body.centre),
            axes: [0, 1, 2].map(|axis| point(body.axes * *Vector3::ith_axis(axis))),
        }));
        model
    }

    fn add_links(&mut self, robot: &Robot) {
        for crate::robot::Link { parent, origin, joint, inertia } in &robot.links {
            let mut parent = parent.map(|parent| robot.links[parent].joint.last_dof());
            for dof in 0..joint.nv() {
                let index = self.links.len();
                let axis = match joint.kind {
                    JointKind::Hinge => Axis::Hinge(point(*joint.axis)),
                    JointKind::Slide => Axis::Slide(point(*joint.axis)),
                    JointKind::Free(_) if dof < 5 => Axis::PartOfFree,
                    JointKind::Free(rest) => {
                        let quaternion_index = joint.position_index + 3;
                        self.free_joints.push(FreeJoint { link: index - 5, quaternion_index, rest });
                        Axis::Free(self.free_joints.len() - 1)
                    }
                };
                self.links.push(Link {
                    parent: parent.replace(index),
                    children: vec![],
                    store: index,
                    origin: point(*origin),
                    axis,
                    has_mass: index == joint.last_dof()
                        && (inertia.mass > 0.0 || inertia.tensor.trace() > 0.0),
                    position_index: (dof < 3).then_some(joint.position_index + dof),
                    reference: joint.reference,
                    spring_rest: joint.spring_rest.into(),
                    armature: joint.armature.into(),
                });
            }
        }
        for index in (0..self.links.len()).rev() {
            if let Some(parent) = self.links[index].parent {
                self.links[parent].children.push(index);
                self.links[parent].store = self.links[index].store;
            }
        }
    }

    fn add_joint_rows(&mut self, robot: &Robot, inverse_weights: &[f64]) {
        for joint in robot.links.iter().map(|link| &link.joint) {
            let link = joint.velocity_index;
            let mass = 1.0 / inverse_weights[link];
            // Margins that overlap let both ends push at once, and a limit has one row.
            let ranges = match joint.range {
                None => vec![],
                Some([low, high]) if low <= high => vec![[low, high]],
                Some([low, high]) => vec![[low, f64::INFINITY], [f64::NEG_INFINITY, high]],
            };
            self.limits.extend(ranges.into_iter().map(|range| Limit {
                link,
                range: range.map(Into::into),
                spring: Spring::new(joint.limit_softness, robot.timestep),
                mass: mass.into(),
            }));
            if joint.friction_loss > 0.0 {
                let impedance = joint.friction_softness.impedance(0.0);
                self.frictions.push(JointFriction {
                    link,
                    force: joint.friction_loss.into(),
                    damping: joint.friction_softness.gains(robot.timestep).damping.into(),
                    mass: (mass * impedance / (1.0 - impedance)).into(),
                });
            }
        }
    }

    fn add_motors(&mut self, robot: &Robot) {
        for (index, joint) in robot.links.iter().map(|link| &link.joint).enumerate() {
            let link = joint.velocity_index;
            let own = robot.motors.iter().enumerate().filter(|(_, motor)| motor.link == index);
            let actuators: Vec<_> =
                own.map(|(control, motor)| Actuator { link, control, motor: motor.clone() }).collect();
            let is_bounded = joint.force_range.iter().any(|end| end.is_finite());
            if is_bounded || actuators.iter().any(|actuator| actuator.motor.is_servo()) {
                self.drives.push(Drive { link, actuators, force_range: joint.force_range.map(Into::into) });
            } else {
                self.motors.extend(actuators);
            }
        }
    }

    fn inverse_weights<G: Geometry<f64, N>, const N: usize>(&self, robot: &Robot) -> InverseWeights {
        let mut tree = Tree::<f64, G, N>::new(self, 0.0);
        tree.constants.set(self, 0, robot, &Scales::NONE);
        tree.state().for_each(|number| *number = 0.0);
        tree.orientations.iter_mut().for_each(|orientation| orientation.set(0, Default::default()));
        tree.forward_kinematics(self);
        tree.frames.iter_mut().for_each(|frame| frame.force = Vector::all(0.0));
        let unloaded =
            self.links.iter().map(|link| JointLoad { armature: 0f64.splat(link.armature), torque: 0.0 });
        let mut loads: Vec<_> = unloaded.collect();
        let mut system = Articulated::new(self, 0.0);
        let mut solve = |tree: &Tree<f64, G, N>, loads: &[JointLoad<f64>], link: usize| {
            system.ascend(self, &tree.frames, loads, |_, _| ());
            system.descend(self, &tree.frames);
            system.solution[link]
        };

        let mut weights = InverseWeights { joints: vec![], geoms: vec![] };
        for link in 0..self.links.len() {
            loads[link].torque = 1.0;
            weights.joints.push(solve(&tree, &loads, link).acceleration);
            loads[link].torque = 0.0;
        }
        for geom in &robot.geoms {
            let mut sum = 0.0;
            if let Some(link) = geom.link.map(|link| robot.links[link].joint.last_dof()) {
                let centre = tree.frames[link].pose.point(&point(geom.body_centre));
                for direction in [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] {
                    let force = G::force_at(centre, Vector(direction));
                    tree.frames[link].force = force;
                    sum += solve(&tree, &loads, link).motion.dot(force);
                }
                tree.frames[link].force = Vector::all(0.0);
            }
            weights.geoms.push(sum / 3.0);
        }
        weights
    }
}
