//! Reads MJCF. What is only visual is ignored. What changes the physics is either honoured,
//! approximated with a warning, or refused by name.

mod actuator;
mod asides;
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
mod simple;
mod source;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashSet;

use self::element::{Element, respelling};
pub(crate) use self::keyframe::Keyframe;
use self::source::{Source, Tag};
use self::tree::Tree;
use super::{LEAST_PYRAMID_FRICTION, Robot};
use crate::Error;

const SECTIONS: [&str; 7] = ["compiler", "option", "default", "worldbody", "actuator", "contact", "tendon"];
/// Sections that do nothing to the physics. A keyframe is read only if it is asked for.
const IDLE: [&str; 7] = ["asset", "visual", "statistic", "size", "custom", "sensor", "keyframe"];
/// The attributes that give a tendon no force of its own.
const SLACK_TENDON: &str = "name class group width material rgba user limited range springlength";
const TENDON_FORCES: &str = "stiffness damping frictionloss armature tensionref";
const MAX_MOTORS: usize = 1000;
/// The different refusals that a message lists.
const MAX_LISTED: usize = 50;

impl Robot {
    /// The robot of [`RobotFile::built_in`].
    pub fn built_in(text: &str) -> Self {
        RobotFile::built_in(text, None).robot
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
        Self::of_source(Source::read(path)?, keyframe)
    }

    /// Parses the text of one of the files in `envs/robots`, and panics if it is not valid.
    pub fn built_in(text: &str, keyframe: Option<&str>) -> Self {
        Source::of_text(text)
            .and_then(|source| Self::of_source(source, keyframe))
            .expect("a built-in robot is valid")
    }

    fn of_source(source: Source, keyframe: Option<&str>) -> Result<Self, Error> {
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
    tendon.require_off(TENDON_FORCES);
    if tendon.range("range", "limited")?.is_some() {
        tendon.refuse("range", "`range` changes the physics, and is not supported");
    }
    Ok(())
}

/// A line for each different refusal, at the first element that has it.
fn list(refusals: &[(&Tag, String)]) -> Vec<String> {
    let mut seen = HashSet::new();
    let firsts = refusals.iter().filter(|(tag, message)| seen.insert((&tag.name, message)));
    let line = |(first, message): &(&Tag, String)| match refusals
        .iter()
        .filter(|(tag, other)| tag.name == first.name && other == message)
        .count()
    {
        1 => first.error(message).to_string(),
        count => format!("{} (and {} more like it)", first.error(message), count - 1),
    };
    firsts.take(MAX_LISTED).map(line).collect()
}

impl Source {
    /// The robot, or all that is refused of it, and then the fault that ended the reading, if one did.
    fn robot(&self) -> Result<Robot, Error> {
        let outcome = self.assemble();
        let mut lines = list(&self.root.refusals());
        if lines.is_empty() {
            return outcome;
        }
        lines.extend(outcome.err().map(|fault| fault.to_string()));
        Err(Error::Input(lines.join("\n  ")))
    }

    fn assemble(&self) -> Result<Robot, Error> {
        let root = &self.root;
        let known = [&SECTIONS[..], &IDLE].concat();
        for tag in root.children.iter().filter(|tag| tag.children.len() + tag.attributes.len() > 0) {
            if !known.contains(&&*tag.name) {
                tag.refuse(&format!("this element is not supported{}", respelling(&tag.name, &known)));
            }
        }
        let mut tree = Tree::read(root)?;
        if tree.robot.links.is_empty() {
            return Err(root.error("no body has a joint, so nothing can move"));
        }
        let section = |name| root.named(name).flat_map(|section| &section.children);
        for tendon in section("tendon") {
            require_slack(&tree.classes.element(tendon, "main", &[SLACK_TENDON, TENDON_FORCES])?)?;
        }
        let excluded =
            section("contact").filter_map(|tag| tree.exclusion(tag).transpose()).collect::<Result<_, _>>()?;
        if tree.options.fuses_static {
            tree.fuse_static(root);
        }
        tree.add_masses();
        tree.mark_simple_bodies();
        tree.add_geoms(&excluded);
        if !(1..=MAX_MOTORS).contains(&section("actuator").count()) {
            return Err(
                root.error(&format!("expected an <actuator> with 1 to {MAX_MOTORS} <motor> elements"))
            );
        }
        let mobility = tree.robot.mobility();
        tree.robot.motors = section("actuator")
            .filter_map(|tag| tree.motor(tag, &mobility).transpose())
            .collect::<Result<_, _>>()?;

        let mut robot = tree.robot;
        tree.options.apply(&mut robot);
        if robot.surfaces().any(|surface| surface.friction.is_some_and(|own| own < LEAST_PYRAMID_FRICTION)) {
            robot.warnings.push(format!(
                "a contact with a `friction` under {LEAST_PYRAMID_FRICTION} is softer than in MuJoCo, where it grows \
                 infinitely stiff as the friction goes to 0: for no friction, write condim=\"1\""
            ));
        }
        let mut seen = HashSet::new();
        robot.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(robot)
    }
}
