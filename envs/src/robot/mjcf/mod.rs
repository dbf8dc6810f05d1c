//! Reads MJCF. What is only visual is ignored. What changes the physics is either honoured,
//! approximated with a warning, or refused by name.

mod actuator;
mod asides;
mod assets;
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

use self::assets::Assets;
use self::element::{Element, respelling};
pub(crate) use self::keyframe::Keyframe;
use self::source::{MAX_BYTES, Source, Tag};
use self::tree::Tree;
use super::{LEAST_PYRAMID_FRICTION, Robot, Surface};
use crate::Error;

const SECTIONS: [&str; 7] = ["compiler", "option", "default", "worldbody", "actuator", "contact", "tendon"];
/// Sections that do nothing to the physics. An asset or a keyframe is read only if it is asked for.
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
    /// The file with its includes written out, and the meshes and height fields that can touch.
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
        let (robot, text) = source.robot()?;
        let start = match keyframe {
            Some(name) => Keyframe::read(&source.root, &robot, name)?,
            None => Keyframe::at_rest(&robot),
        };
        Ok(Self { robot, start, text })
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
    /// The robot and its whole text, or all that is refused of it, and then the fault that ended the reading, if one did.
    fn robot(&self) -> Result<(Robot, String), Error> {
        let outcome = self.assemble();
        let mut lines = list(&self.root.refusals());
        if lines.is_empty() {
            return outcome;
        }
        lines.extend(outcome.err().map(|fault| fault.to_string()));
        Err(Error::Input(lines.join("\n  ")))
    }

    fn assemble(&self) -> Result<(Robot, String), Error> {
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
        let rules = tree.rules(section("contact"))?;
        if tree.options.fuses_static {
            tree.fuse_static(root);
        }
        tree.add_masses();
        tree.mark_simple_bodies();
        let mut assets =
            Assets::new(root, [self.folder.join(&tree.options.asset_folder), self.folder.to_owned()]);
        tree.add_geoms(&rules, &mut assets)?;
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
        let mut names = HashSet::new();
        for (index, motor) in robot.motors.iter_mut().enumerate() {
            if !names.insert(motor.name.clone()) {
                motor.name += &index.to_string();
            }
        }
        tree.options.apply(&mut robot);
        let is_slippery = |surface: Surface| surface.friction.is_some_and(|own| own < LEAST_PYRAMID_FRICTION);
        if !robot.is_elliptic && robot.surfaces().any(is_slippery) {
            robot.warnings.push(format!(
                "a contact with a `friction` under {LEAST_PYRAMID_FRICTION} is softer than in MuJoCo, where it grows \
                 infinitely stiff as the friction goes to 0: for no friction, write condim=\"1\""
            ));
        }
        let mut seen = HashSet::new();
        robot.warnings.retain(|warning| seen.insert(warning.clone()));
        let text = assets.inline(&self.text);
        if text.len() as u64 > MAX_BYTES {
            return Err(root.error(&format!(
                "with its meshes' hulls and its height field, the robot is larger than the limit of {MAX_BYTES} bytes"
            )));
        }
        Ok((robot, text))
    }
}
