//! `<actuator>`: motors and servos on joints.

use super::element::Element;
use super::source::Tag;
use super::tree::Tree;
use crate::robot::{Mobility, Motor, UNBOUNDED};
use crate::{Error, suggestion};

const COMMON: &str =
    "name class joint gear ctrllimited ctrlrange forcelimited forcerange group user lengthrange";
/// What any kind of actuator can leave in a class, and a `<motor>` does not reset.
const EXTRAS: &str = "armature damping delay actrange saturation";
/// The kinds that are supported, with their own attributes.
const KINDS: [(&str, &str); 4] = [
    ("motor", ""),
    ("position", "kp kv dampratio timeconst inheritrange"),
    ("velocity", "kv"),
    ("general", "dyntype gaintype biastype dynprm gainprm biasprm"),
];

/// The attributes of `<general>` that decide the force. Every other kind is short for some of them.
struct Law<'a> {
    gain: f64,
    /// A positive last number is a position servo's `dampratio`.
    bias: [f64; 3],
    has_bias: bool,
    /// For `dyntype`, `gaintype` and `biastype`, the layer that left a value which is not supported.
    obstacles: [Option<&'a Tag>; 3],
}

const TYPES: [(&str, &[&str]); 3] =
    [("dyntype", &["none"]), ("gaintype", &["fixed"]), ("biastype", &["none", "affine"])];

impl<'a> Law<'a> {
    fn read(element: &Element<'a>) -> Result<Self, Error> {
        let mut law = Self { gain: 1.0, bias: [0.0; 3], has_bias: false, obstacles: [None; 3] };
        // A <general> builds on whatever came last, and any other kind only on its own or on a <general>.
        let mut chain = vec![element.tag()];
        for &layer in element.layers.iter().rev().skip(1) {
            let heir = &chain[chain.len() - 1].name;
            if heir == "general" || layer.name == "general" || layer.name == *heir {
                chain.push(layer);
            }
        }
        chain.into_iter().rev().try_for_each(|layer| law.overlay(layer))?;
        Ok(law)
    }

    fn overlay(&mut self, layer: &'a Tag) -> Result<(), Error> {
        let own = Element { layers: vec![layer] };
        match &*layer.name {
            "motor" => *self = Self { gain: 1.0, bias: [0.0; 3], has_bias: false, obstacles: [None; 3] },
            "position" => {
                self.gain = own.number("kp", self.gain)?;
                self.bias = [0.0, -self.gain, own.number("dampratio", -own.number("kv", -self.bias[2])?)?];
                self.has_bias = true;
                let filter = own.text("timeconst").map(|_| own.number("timeconst", 0.0)).transpose()?;
                self.obstacles =
                    [filter.map_or(self.obstacles[0], |time| (time > 0.0).then_some(layer)), None, None];
            }
            "velocity" => {
                let gain = own.number("kv", self.gain)?;
                *self = Self { gain, bias: [0.0, 0.0, -gain], has_bias: true, obstacles: [None; 3] };
            }
            "general" => {
                self.gain = own.leading("gainprm", 1, [self.gain; 10])?[0];
                let mut bias = [0.0; 10];
                bias[..3].copy_from_slice(&self.bias);
                self.bias.copy_from_slice(&own.leading("biasprm", 1, bias)?[..3]);
                self.has_bias = own.text("biastype").map_or(self.has_bias, |kind| kind == "affine");
                for ((name, supported), obstacle) in TYPES.into_iter().zip(&mut self.obstacles) {
                    *obstacle = own
                        .text(name)
                        .map_or(*obstacle, |kind| (!supported.contains(&kind)).then_some(layer));
                }
            }
            _ => self.obstacles = [Some(layer); 3],
        }
        Ok(())
    }
}

impl<'a> Tree<'a> {
    /// Reads an actuator, unless it is refused.
    pub fn motor(&self, tag: &'a Tag, mobility: &Mobility) -> Result<Option<Motor>, Error> {
        let Some((_, own)) = KINDS.into_iter().find(|(kind, _)| *kind == tag.name) else {
            tag.refuse(
                "this actuator is not supported: expected <motor>, <position>, <velocity> or <general>",
            );
            return Ok(None);
        };
        let element = self.classes.element(tag, "main", &[COMMON, EXTRAS, own])?;
        element.require_off(EXTRAS);
        let law = Law::read(&element)?;
        if let Some(((name, supported), layer)) =
            TYPES.into_iter().zip(law.obstacles).find_map(|(kind, layer)| Some((kind, layer?)))
        {
            let origin = if std::ptr::eq(layer, tag) {
                String::new()
            } else {
                format!(", from the <{}> at {},", layer.name, layer.place)
            };
            tag.refuse(&format!(
                "its `{name}`{origin} is not supported: expected {}, and no `timeconst`",
                supported.join(" or ")
            ));
        }
        let Some(name) = element.text("joint") else {
            tag.refuse("`joint` is missing: only actuators on joints are supported");
            return Ok(None);
        };
        let names: Vec<_> = self.robot.links.iter().map(|link| &*link.joint.name).collect();
        let link = (names.iter().position(|other| *other == name && !name.is_empty())).ok_or_else(|| {
            element.error(&format!("there is no joint `{name}`{}", suggestion(name, &names)))
        })?;
        let joint = &self.robot.links[link].joint;
        if joint.is_free() {
            tag.refuse("a motor on a free joint is not supported");
        }

        let mut motor = Motor {
            name: element.text("name").unwrap_or(name).into(),
            link,
            gear: element.leading("gear", 1, [1.0; 6])?[0],
            gain: law.gain,
            bias: if law.has_bias { law.bias } else { [0.0; 3] },
            control_range: UNBOUNDED,
            force_range: element.range("forcerange", "forcelimited")?.unwrap_or(UNBOUNDED),
        };
        let holds_position = law.has_bias && motor.gain == -motor.bias[1];
        if holds_position && motor.bias[2] > 0.0 {
            motor.bias[2] *= -2.0 * (motor.gain / mobility.of_joint(link)).sqrt() / motor.gear.abs();
        }
        let share = if holds_position { element.amount("inheritrange", 0.0)? } else { 0.0 };
        if share > 0.0 && element.word("ctrllimited", &["auto", "true", "false"]) != "false" {
            let [low, high] = joint
                .stated_range()
                .ok_or_else(|| element.error("`inheritrange` needs a joint with a range"))?;
            motor.control_range = [-share, share].map(|side| (low + high + side * (high - low)) / 2.0);
        } else if let Some(range) = element.range("ctrlrange", "ctrllimited")? {
            motor.control_range = range;
        }
        Ok(Some(motor))
    }
}
