//! Turns a robot into the engine's model.

use nalgebra::Vector3;

use super::algebra::point;
use super::model::{
    Actuator, Axis, ContactModel, Drive, FreeJoint, JointFriction, Limit, Link, Model, Spring, Swimmer,
};
use crate::robot::{GeomPair, Integrator, JointKind, Mobility, Robot};

impl Model {
    pub fn new(robot: &Robot) -> Self {
        let mut model = Self {
            timestep: robot.timestep,
            integrator: robot.integrator,
            has_cones: robot.has_cones(),
            is_elliptic: robot.is_elliptic,
            sensed: vec![],
            links: vec![],
            free_joints: vec![],
            limits: vec![],
            frictions: vec![],
            points: vec![],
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
        let mobility = robot.mobility();
        model.add_joint_rows(robot, &mobility);
        let invweights: Vec<_> = robot.geoms.iter().map(|geom| mobility.body_invweight(geom)).collect();
        model.add_ground_points(robot, &invweights);
        model.pairs.extend(robot.pairs.iter().map(|&GeomPair { geoms: [a, b], surface }| {
            ContactModel::new(surface, invweights[a] + invweights[b], robot)
        }));
        if robot.senses_contacts {
            let on_ground = model.points.iter().map(|point| [point.geom; 2]);
            model.sensed = on_ground.chain(robot.pairs.iter().map(|pair| pair.geoms)).collect();
        }
        model.add_motors(robot);
        model.swimmers.extend(robot.bodies.iter().filter(|_| robot.fluid.is_present()).map(|body| Swimmer {
            link: robot.links[body.link].joint.last_dof(),
            centre: point(body.centre),
            axes: [0, 1, 2].map(|axis| point(body.axes * *Vector3::ith_axis(axis))),
        }));
        model
    }

    fn add_links(&mut self, robot: &Robot) {
        for (number, crate::robot::Link { parent, origin, joint, inertia }) in robot.links.iter().enumerate()
        {
            let mut parent = parent.map(|parent| robot.links[parent].joint.last_dof());
            for dof in 0..joint.nv() {
                let index = self.links.len();
                let axis = match joint.kind {
                    JointKind::Hinge => Axis::Hinge(point(*joint.axis)),
                    JointKind::Slide => Axis::Slide(point(*joint.axis)),
                    JointKind::Free(_) if dof < 5 => Axis::PartOfFree,
                    JointKind::Free(rest) => {
                        let quaternion_index = joint.position_index + 3;
                        let is_implicit = robot.integrator == Integrator::ImplicitFast
                            && robot.links.iter().all(|other| other.parent != Some(number));
                        self.free_joints.push(FreeJoint {
                            link: index - 5,
                            quaternion_index,
                            rest,
                            is_implicit,
                        });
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

    fn add_joint_rows(&mut self, robot: &Robot, mobility: &Mobility) {
        for (index, joint) in robot.links.iter().map(|link| &link.joint).enumerate() {
            let link = joint.velocity_index;
            let mass = 1.0 / mobility.dof_invweight(index);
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
                self.drives.push(Drive { link, actuators, force_range: joint.force_range });
            } else {
                self.motors.extend(actuators);
            }
        }
    }
}
