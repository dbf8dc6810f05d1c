//! The variables that are worked out only if a formula reads them.

use nalgebra::{Isometry3, Point3, UnitQuaternion, Vector3};

use super::controls::Controls;
use crate::engine::State;
use crate::robot::{Robot, Scales, Twist};

const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sensor {
    /// Along an axis of the root body: its angular velocity, its velocity, and the direction of gravity.
    Spin(usize),
    Velocity(usize),
    Gravity(usize),
    SitePosition {
        site: usize,
        axis: usize,
    },
    SiteVelocity {
        site: usize,
        axis: usize,
    },
    /// Of a geom.
    Contact(usize),
    AirTime(usize),
    /// Of a motor.
    Action(usize),
    Torque(usize),
    ActionChange,
    PoseCost,
    TorqueCost,
    Power,
}

impl Sensor {
    /// Every sensor of `robot`, by its name in a formula.
    pub fn all(robot: &Robot) -> Vec<(String, Self)> {
        let sums = [
            ("action_change", Self::ActionChange),
            ("pose_cost", Self::PoseCost),
            ("torque_cost", Self::TorqueCost),
            ("power", Self::Power),
        ];
        let mut all = Vec::from_iter(sums.map(|(name, sensor)| (name.to_owned(), sensor)));
        for (axis, letter) in AXES.into_iter().enumerate() {
            all.push((format!("w{letter}"), Self::Spin(axis)));
            all.push((format!("body_v{letter}"), Self::Velocity(axis)));
            all.push((format!("gravity_{letter}"), Self::Gravity(axis)));
            for (site, name) in robot.sites.iter().map(|site| &site.name).enumerate() {
                all.push((format!("site_{letter}('{name}')"), Self::SitePosition { site, axis }));
                all.push((format!("site_v{letter}('{name}')"), Self::SiteVelocity { site, axis }));
            }
        }
        for (index, geom) in robot.geoms.iter().enumerate() {
            if let Some(name) = geom.own_name() {
                all.push((format!("contact('{name}')"), Self::Contact(index)));
                all.push((format!("air_time('{name}')"), Self::AirTime(index)));
            }
        }
        for (index, name) in robot.motors.iter().map(|motor| &motor.name).enumerate() {
            all.push((format!("action('{name}')"), Self::Action(index)));
            all.push((format!("torque('{name}')"), Self::Torque(index)));
        }
        all
    }

    pub fn needs_contacts(self) -> bool {
        matches!(self, Self::Contact(_) | Self::AirTime(_))
    }
}

/// For each geom, the steps since the end of the last one before this at which it touched.
#[derive(Clone, Default)]
pub(super) struct Flights(Vec<usize>);

impl Flights {
    /// Counts a step that starts with these geoms `touching`.
    pub fn step(&mut self, touching: &[bool]) {
        self.0.resize(touching.len(), 0);
        for (steps, &touches) in self.0.iter_mut().zip(touching) {
            *steps = if touches { 0 } else { *steps + 1 };
        }
    }
}

/// What sensors read.
pub(super) struct Moment<'a> {
    pub robot: &'a Robot,
    pub state: &'a State,
    /// The `qpos` that episodes start from.
    pub start: &'a [f64],
    pub scales: &'a Scales,
    pub controls: &'a Controls,
    pub flights: &'a Flights,
    pub step_seconds: f64,
}

/// Where each link is, and how it moves.
struct Motion {
    poses: Vec<Isometry3<f64>>,
    twists: Vec<Twist>,
    /// From the world's axes to the root body's.
    to_body: UnitQuaternion<f64>,
}

impl Motion {
    fn new(robot: &Robot, state: &State) -> Self {
        let poses = robot.poses(&state.qpos);
        let to_body = (poses[robot.root.link].rotation * robot.root.orientation).inverse();
        Self { twists: robot.twists(&poses, &state.qpos, &state.qvel), poses, to_body }
    }

    /// That of a `point` of a `link`.
    fn velocity(&self, link: usize, point: Vector3<f64>) -> Vector3<f64> {
        self.twists[link].linear + self.twists[link].angular.cross(&(self.poses[link] * point))
    }
}

impl Moment<'_> {
    /// A motor's force on its joint, and that joint's velocity.
    fn drive(&self, index: usize) -> [f64; 2] {
        let motor = &self.robot.motors[index];
        let joint = &self.robot.links[motor.link].joint;
        let rate = self.state.qvel[joint.velocity_index];
        let force = motor.force(self.controls.applied[index], self.state.qpos[joint.position_index], rate);
        [force * self.scales.motor * self.scales.of_motor(index), rate]
    }

    /// Appends the value of each of `sensors`.
    pub fn read(&self, sensors: &[Sensor], values: &mut Vec<f64>) {
        let Self { robot, state, .. } = *self;
        let motion = std::cell::LazyCell::new(|| Motion::new(robot, state));
        let drives = || (0..robot.motors.len()).map(|motor| self.drive(motor));
        values.extend(sensors.iter().map(|&sensor| {
            match sensor {
                Sensor::Spin(axis) => (motion.to_body * motion.twists[robot.root.link].angular)[axis],
                Sensor::Velocity(axis) => {
                    (motion.to_body * motion.velocity(robot.root.link, robot.root.origin))[axis]
                }
                Sensor::Gravity(axis) => (motion.to_body * self.scales.gravity(robot))
                    .try_normalize(0.0)
                    .map_or(0.0, |down| down[axis]),
                Sensor::SitePosition { site, axis } => {
                    let point = Point3::from(robot.sites[site].position);
                    robot.sites[site].link.map_or(point, |link| motion.poses[link] * point)[axis]
                }
                Sensor::SiteVelocity { site, axis } => {
                    let site = &robot.sites[site];
                    site.link.map_or(0.0, |link| motion.velocity(link, site.position)[axis])
                }
                Sensor::Contact(geom) => f64::from(state.touching.get(geom) == Some(&true)),
                Sensor::AirTime(geom) => {
                    self.flights.0.get(geom).map_or(0.0, |&steps| steps as f64 * self.step_seconds)
                }
                Sensor::Action(motor) => self.controls.action[motor].into(),
                Sensor::Torque(motor) => self.drive(motor)[0],
                Sensor::ActionChange => self.controls.change,
                Sensor::PoseCost => (robot.motors.iter())
                    .map(|motor| robot.links[motor.link].joint.position_index)
                    .map(|index| (state.qpos[index] - self.start[index]).powi(2))
                    .sum(),
                Sensor::TorqueCost => drives().map(|[force, _]| force * force).sum(),
                Sensor::Power => drives().map(|[force, rate]| (force * rate).abs()).sum(),
            }
        }));
    }
}
