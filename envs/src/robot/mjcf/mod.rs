//! Reads MJCF. What is only visual is ignored. What changes the physics is either honoured,
//! approximated with a warning, or refused by name.

mod actuator;
mod classes;
mod collision;
mod contact;
mod element;
mod geom;
mod joint;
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
use self::source::{Source, Tag};
use self::tree::Tree;
use super::Robot;
use crate::{Error, suggestion};

const SECTIONS: [&str; 7] = ["compiler", "option", "default", "worldbody", "actuator", "contact", "tendon"];
/// Sections that do nothing to the physics.
const IDLE: [&str; 7] = ["asset", "visual", "statistic", "size", "custom", "sensor", "keyframe"];
/// A tendon with no other attributes has no force of its own.
const SLACK_TENDON: &[&str] = &["name class group width material rgba user"];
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
    /// The file with its includes written out.
    pub text: String,
}

impl RobotFile {
    pub fn read(path: &std::path::Path) -> Result<Self, Error> {
        let source = Source::read(path)?;
        Ok(Self { robot: source.robot()?, text: source.text })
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
            let slack = tree.classes.element(tendon, "main", SLACK_TENDON).map(drop);
            let defaults = root.named("default").flat_map(|default| default.named("tendon"));
            defaults.map(|default| Element::new(default, SLACK_TENDON).map(drop)).fold(slack, Result::and)?;
        }
        tree.robot.motors = section("actuator").map(|tag| tree.motor(tag)).collect::<Result<_, _>>()?;
        if !(1..=MAX_MOTORS).contains(&tree.robot.motors.len()) {
            return Err(
                root.error(&format!("expected an <actuator> with 1 to {MAX_MOTORS} <motor> elements"))
            );
        }
        let excluded = section("contact").map(|tag| tree.exclusion(tag)).collect::<Result<_, _>>()?;
        tree.add_masses();
        tree.add_geoms(root, &excluded)?;

        let mut robot = tree.robot;
        let mut seen = HashSet::new();
        robot.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(Robot { timestep: tree.options.timestep, gravity: tree.options.gravity(), ..robot })
    }
}
