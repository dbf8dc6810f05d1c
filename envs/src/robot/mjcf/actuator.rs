//! `<actuator>`: motors on joints.

use super::source::Tag;
use super::tree::Tree;
use crate::robot::Motor;
use crate::{Error, suggestion};

const MOTOR: &[&str] = &["name class joint gear ctrllimited ctrlrange forcelimited forcerange group user"];

impl<'a> Tree<'a> {
    pub fn motor(&self, tag: &'a Tag) -> Result<Motor, Error> {
        if !["motor", "general"].contains(&&*tag.name) {
            return Err(tag.error("this actuator is not supported: expected <motor>"));
        }
        let element = self.classes.element(tag, "main", MOTOR)?;
        let name = element.text("joint").ok_or_else(|| element.error("`joint` is missing"))?;
        let names: Vec<_> = self.robot.links.iter().map(|link| &*link.joint.name).collect();
        let link = (names.iter().position(|other| *other == name && !name.is_empty())).ok_or_else(|| {
            element.error(&format!("there is no joint `{name}`{}", suggestion(name, &names)))
        })?;
        if self.robot.links[link].joint.is_free() {
            return Err(element.error("a motor on a free joint is not supported"));
        }
        let any = [f64::NEG_INFINITY, f64::INFINITY];
        Ok(Motor {
            link,
            gear: element.leading("gear", 1, [1.0; 6])?[0],
            control_range: element.range("ctrlrange", "ctrllimited")?.unwrap_or(any),
            force_range: element.range("forcerange", "forcelimited")?.unwrap_or(any),
        })
    }
}
