//! The names that formulas use for the robot's state and the task's values.

use super::expression::{Formula, is_in_a_name};
use super::scales::PartScales;
use super::sensors::Sensor;
use crate::robot::{Joint, JointKind, Robot};
use crate::{Error, suggestion};

/// The first variables of every formula. The task's values and the commands follow, then `qpos`, `qvel`,
/// [`CENTRE`] and the sensors that are read.
const ROOT: [&str; 11] = ["x", "y", "z", "vx", "vy", "vz", "roll", "pitch", "yaw", "control_cost", "time"];
/// The centre of mass, its mean velocity over the action, and its velocity at the end. A task value or a
/// joint keeps such a name to itself.
const CENTRE: [&str; 9] =
    ["com_x", "com_y", "com_z", "com_vx", "com_vy", "com_vz", "com_vx_now", "com_vy_now", "com_vz_now"];

struct Name {
    text: String,
    /// The index of the variable that it stands for.
    variable: usize,
    /// A sensor gets its variable when it is read.
    sensor: Option<Sensor>,
    /// The full name of a joint's variable which is also called this, and loses.
    hides: Option<String>,
    is_read: bool,
}

/// Parses formulas, and remembers which names they read.
pub(super) struct Variables {
    names: Vec<Name>,
    /// The index of the first variable of `qpos`.
    pub qpos: usize,
    /// The same for the commands, and for the sensors.
    commands: usize,
    first_sensor: usize,
    pub sensors: Vec<Sensor>,
}

/// Whether a joint is the root body's own along x, y or z, or about one, and is named for that.
fn is_root_coordinate(robot: &Robot, link: usize) -> bool {
    let Joint { name, kind, axis, .. } = &robot.links[link].joint;
    let names = if *kind == JointKind::Slide { &ROOT[..3] } else { &ROOT[6..9] };
    link <= robot.root.link
        && names.iter().position(|root| root == name).is_some_and(|along| axis[along] == 1.0)
}

impl Variables {
    /// The variables of `robot`, of a task with these `values`, and of these `commands`.
    pub fn new(robot: &Robot, values: &[String], commands: &[String]) -> Result<Self, Error> {
        let qpos = ROOT.len() + values.len() + commands.len();
        let first_sensor = qpos + robot.nq() + robot.nv() + CENTRE.len();
        let mut variables =
            Self { names: vec![], qpos, commands: qpos - commands.len(), first_sensor, sensors: vec![] };
        ROOT.iter().enumerate().for_each(|(index, name)| variables.add(name, index));
        for (index, name) in values.iter().chain(commands).enumerate() {
            if variables.has(name) || robot.links.iter().any(|link| link.joint.name == *name) {
                let table = variables.table(ROOT.len() + index);
                return Err(Error::Input(format!(
                    "`env.{table}.{name}` has the name of one of the robot's own variables, or of a task's: choose another"
                )));
            }
            variables.add(name, ROOT.len() + index);
        }
        let joints = robot.links.iter().map(|link| &link.joint).enumerate();
        let joints = joints.filter(|(_, joint)| !joint.is_free() && !joint.name.is_empty());
        for (link, Joint { name, position_index, .. }) in joints.clone() {
            let short = (!is_root_coordinate(robot, link)).then_some(&**name);
            variables.add_of_joint(short, format!("qpos('{name}')"), variables.qpos + position_index);
        }
        for (_, Joint { name, velocity_index, .. }) in joints {
            let variable = variables.qpos + robot.nq() + velocity_index;
            variables.add_of_joint(Some(&format!("{name}_vel")), format!("qvel('{name}')"), variable);
        }
        for (index, name) in CENTRE.into_iter().enumerate() {
            if !variables.has(name) {
                variables.add(name, variables.qpos + robot.nq() + robot.nv() + index);
            }
        }
        for (text, sensor) in Sensor::all(robot) {
            if text.ends_with(')') || !variables.has(&text) {
                let sensor = Some(sensor);
                variables.names.push(Name {
                    text,
                    variable: first_sensor,
                    sensor,
                    hides: None,
                    is_read: false,
                });
            }
        }
        // Messages list the first names, and those should be the short ones.
        variables.names.sort_by_key(|name| name.text.ends_with(')'));
        Ok(variables)
    }

    fn has(&self, text: &str) -> bool {
        self.names.iter().any(|known| known.text == text)
    }

    /// The table of `[env]` that draws a `variable`.
    fn table(&self, variable: usize) -> &'static str {
        if variable < self.commands { "task" } else { "command" }
    }

    /// The variable of a `sensor`, which is read from now on.
    fn sense(&mut self, sensor: Sensor) -> usize {
        let known = self.sensors.iter().position(|own| *own == sensor).unwrap_or(self.sensors.len());
        self.sensors.extend((known == self.sensors.len()).then_some(sensor));
        self.first_sensor + known
    }

    pub fn last_action(&mut self, motor: usize) -> Formula {
        Formula::Variable(self.sense(Sensor::Action(motor)))
    }

    fn add(&mut self, text: &str, variable: usize) {
        self.names.push(Name { text: text.to_owned(), variable, sensor: None, hides: None, is_read: false });
    }

    /// Adds a joint's variable by its `full` name, and by its `short` one if that is free and can be written.
    fn add_of_joint(&mut self, short: Option<&str>, full: String, variable: usize) {
        self.add(&full, variable);
        let Some(short) = short.filter(|short| short.chars().all(is_in_a_name)) else { return };
        match self.names.iter_mut().find(|name| name.text == short) {
            Some(taken) => taken.hides = Some(full),
            None => self.add(short, variable),
        }
    }

    /// Parses the formula of `env.{key}`.
    pub fn parse(&mut self, key: &str, text: &str) -> Result<Formula, Error> {
        let names: Vec<_> = self.names.iter().map(|name| &*name.text).collect();
        let mut formula = Formula::parse(text, &names)
            .map_err(|cause| Error::Input(format!("`env.{key}` is \"{text:.80}\": {cause}")))?;
        formula.renumber(&mut |index| {
            self.names[index].is_read = true;
            let Name { variable, sensor, .. } = self.names[index];
            sensor.map_or(variable, |sensor| self.sense(sensor))
        });
        Ok(formula)
    }

    /// Warnings about names with two meanings that were read, and task values that were not.
    pub fn warnings(&self, robot: &Robot) -> Vec<String> {
        let has_friction = robot.surfaces().any(|surface| surface.friction > Some(0.0));
        let spellings = PartScales::spellings(robot);
        let scales: Vec<_> = spellings.iter().map(String::as_str).collect();
        let of_name = |Name { text, variable, hides, is_read, .. }: &Name| match (is_read, hides) {
            (true, Some(full)) => Some(format!(
                "`{text}` has two meanings in a formula, and is not taken as `{full}`: write that for the joint"
            )),
            (false, _) if (ROOT.len()..self.qpos).contains(variable) && !scales.contains(&&**text) => {
                let hint = suggestion(text, &scales);
                let table = self.table(*variable);
                Some(format!("`env.{table}.{text}` has no effect, since no formula reads it{hint}"))
            }
            (false, _) if text == "friction_scale" && !has_friction => {
                Some("`env.task.friction_scale` has no effect, since no contact has friction".to_owned())
            }
            (false, _) if text == "roughness_scale" && robot.terrain.is_none() => Some(
                "`env.task.roughness_scale` has no effect, since the ground is no height field".to_owned(),
            ),
            _ => None,
        };
        self.names.iter().filter_map(of_name).collect()
    }
}
