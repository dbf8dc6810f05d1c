//! `<actuator>`: motors on joints.

use super::element::Element;
use super::source::Tag;
use super::tree::Tree;
use crate::robot::Motor;
use crate::{Error, suggestion};

const MOTOR: &str = "name class joint gear ctrllimited ctrlrange forcelimited forcerange group user";
/// What any kind of actuator can leave in a class, and a `<motor>` does not reset.
const EXTRAS: &str = "armature damping delay actrange saturation";
const GENERAL: &str = "dyntype gaintype biastype dynprm gainprm biasprm";
/// The attributes of `<general>` that make it a motor, with the values that do.
const PLAIN: [(&str, &str); 4] =
    [("dyntype", "none"), ("gaintype", "fixed"), ("biastype", "none"), ("gainprm", "1")];

/// What `layer` sets one of the [`PLAIN`] attributes to, if it touches it. `Some("")` is a value that
/// no motor has.
fn setting<'a>(layer: &'a Tag, name: &str, plain: &'static str) -> Option<&'a str> {
    match (&*layer.name, name) {
        ("general", _) => layer.attribute(name),
        ("motor", _) | ("position" | "velocity", "gaintype") => Some(plain),
        ("position", "gainprm") => layer.attribute("kp"),
        ("velocity", "gainprm") => layer.attribute("kv"),
        ("position" | "velocity", "dyntype") => layer.attribute("timeconst").map(|_| ""),
        _ => Some(""),
    }
}

/// Refuses an actuator whose force is not just its control, once its classes are resolved.
fn require_motor(element: &Element) -> Result<(), Error> {
    for (name, plain) in PLAIN {
        let last = element.layers.iter().rev().find_map(|layer| Some((layer, setting(layer, name, plain)?)));
        let Some((layer, value)) = last else { continue };
        let first_word = value.split_whitespace().next().unwrap_or_default();
        if first_word != plain && first_word.parse() != Ok(1.0) {
            return Err(element.error(&format!(
                "its `{name}`, from the <{}> at {}, is not supported: expected {plain}, as in a <motor>",
                layer.name, layer.place
            )));
        }
    }
    element.require_off(EXTRAS)
}

impl<'a> Tree<'a> {
    pub fn motor(&self, tag: &'a Tag) -> Result<Motor, Error> {
        let known: &[&str] = match &*tag.name {
            "motor" => &[MOTOR, EXTRAS],
            "general" => &[MOTOR, EXTRAS, GENERAL],
            _ => return Err(tag.error("this actuator is not supported: expected <motor>")),
        };
        let element = self.classes.element(tag, "main", known)?;
        require_motor(&element)?;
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
