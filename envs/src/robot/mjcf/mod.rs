//! Reads MJCF. What is only visual is ignored. What changes the physics is either honoured,
//! approximated with a warning, or refused by name.

mod actuator;
mod classes;
mod collision;
mod contact;
mod element;
mod fuse;
mod geom;
mod joint;
mod keyframe;
mod options;
mod orientation;
#[cfg(test)]
mod properties;
mod source;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashSet;

use self::element::Element;
pub(crate) use self::keyframe::Keyframe;
use self::source::{Source, Tag};
use self::tree::Tree;
use super::Robot;
use crate::{Error, suggestion};

const SECTIONS: [&str; 7] = ["compiler", "option", "default", "worldbody", "actuator", "contact", "tendon"];
/// Sections that do nothing to the physics. A keyframe is read only if it is asked for.
const IDLE: [&str; 7] = ["asset", "visual", "statistic", "size", "custom", "sensor", "keyframe"];
/// The attributes that give a tendon no force of its own.
const SLACK_TENDON: &str = "name class group width material rgba user limited range springlength";
const TENDON_FORCES: &str = "stiffness damping frictionloss armature tensionref";
const MAX_MOTORS: usize = 1000;

impl Robot {
    /// Parses the text of one of the files in `envs/robots`, and panics if it is not valid.
    pub fn built_in(text: &str) -> Self {
        Source::of_text(text).and_then(|source| source.robot()).expect("a built-in robot is valid")
    }

    /// The built-in half-cheetah.
    pub fn cheetah() -> Self {
        Self::built_in(include_str!("../../../robots/cheetah.xml"))
    }
}

/// A robot that was read from an MJCF file.
pub(crate) struct RobotFile {
    pub robot: Robot,
    /// The state that episodes start from.
    pub start: Keyframe,
    /// The file with its includes written out.
    pub text: String,
}

impl RobotFile {
    /// Reads the file, with a start at the named `keyframe` or else at rest.
    pub fn read(path: &std::path::Path, keyframe: Option<&str>) -> Result<Self, Error> {
        let source = Source::read(path)?;
        let robot = source.robot()?;
        let start = match keyframe {
            Some(name) => Keyframe::read(&source.root, &robot, name)?,
            None => Keyframe::at_rest(&robot),
        };
        Ok(Self { robot, start, text: source.text })
    }
}

/// Refuses a tendon that has a force of its own.
fn require_slack(tendon: &Element) -> Result<(), Error> {
    tendon.require_off(TENDON_FORCES)?;
    match tendon.range("range", "limited")? {
        Some(_) => Err(tendon.error("`range` changes the physics, and is not supported")),
        None => Ok(()),
    }
}

impl Source {
    fn robot(&self) -> Result<Robot, Error> {
        let root = &self.root;
        let known = [&SECTIONS[..], &IDLE].concat();
        let is_unknown =
            |tag: &&Tag| !known.contains(&&*tag.name) && tag.children.len() + tag.attributes.len() > 0;
        if let Some(tag) = root.children.iter().find(is_unknown) {
            return Err(tag.error(&format!("this element is not supported{}", suggestion(&tag.name, &known))));
        }
        let mut tree = Tree::read(root)?;
        if tree.robot.links.is_empty() {
            return Err(root.error("no body has a joint, so nothing can move"));
        }
        let section = |name| root.named(name).flat_map(|section| &section.children);
        for tendon in section("tendon") {
            require_slack(&tree.classes.element(tendon, "main", &[SLACK_TENDON, TENDON_FORCES])?)?;
        }
        tree.robot.motors = section("actuator").map(|tag| tree.motor(tag)).collect::<Result<_, _>>()?;
        if !(1..=MAX_MOTORS).contains(&tree.robot.motors.len()) {
            return Err(
                root.error(&format!("expected an <actuator> with 1 to {MAX_MOTORS} <motor> elements"))
            );
        }
        let excluded = section("contact").map(|tag| tree.exclusion(tag)).collect::<Result<_, _>>()?;
        if tree.options.fuses_static {
            tree.fuse_static(root);
        }
        tree.add_masses();
        tree.add_geoms(root, &excluded)?;

        let mut robot = tree.robot;
        let mut seen = HashSet::new();
        robot.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(Robot { timestep: tree.options.timestep, gravity: tree.options.gravity(), ..robot })
    }
}
