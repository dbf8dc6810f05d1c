//! Reads the part of MJCF that the built-in robots use, and refuses the rest by name.

use nalgebra::{UnitQuaternion, UnitVector3, Vector3};
use roxmltree::{Document, Node};

use super::element::Element;
use super::{Body, Capsule, Inertia, Joint, JointKind, Motor, Robot, Softness};
use crate::Error;

/// MuJoCo's default, kg/m³.
const DENSITY: f64 = 1000.0;
const GEOM: &[&str] =
    &["name", "type", "pos", "euler", "size", "friction", "solref", "solimp", "contype", "conaffinity"];
const JOINT: &[&str] =
    &["name", "type", "axis", "range", "stiffness", "damping", "armature", "solreflimit", "solimplimit"];

pub(super) fn parse(text: &str) -> Result<Robot, Error> {
    let document = Document::parse(text).map_err(|error| Error::Input(error.to_string()))?;
    let root = Element::new(document.root_element(), &["model"])?;
    let sections = root.children(&["compiler", "option", "default", "worldbody", "actuator"])?;
    let section = |tag: &str, known: &[&str]| {
        let node = sections.iter().find(|node| node.has_tag_name(tag));
        Element::new(*node.ok_or_else(|| root.error(&format!("<{tag}> is missing")))?, known)
    };

    let compiler = section("compiler", &["angle", "settotalmass"])?;
    if compiler.text("angle") != Some("radian") {
        return Err(compiler.error("`angle` must be \"radian\""));
    }
    let option = section("option", &["timestep", "gravity"])?;
    let [0.0, 0.0, upward] = option.numbers("gravity")?.unwrap_or([0.0, 0.0, -9.81]) else {
        return Err(option.error("gravity must be vertical"));
    };
    let timestep = option.number("timestep", 0.002)?;
    let mut robot = Robot { timestep, gravity: -upward, bodies: vec![], joints: vec![], motors: vec![] };

    for node in section("worldbody", &[])?.children(&["geom", "body"])? {
        if node.has_tag_name("body") {
            add_body(&mut robot, node, None)?;
        } else if node.attribute("type") != Some("plane") {
            return Err(Element::new(node, GEOM)?.error("the world can hold only the ground plane"));
        }
    }
    for node in section("actuator", &[])?.children(&["motor"])? {
        robot.motors.push(motor(node, &robot.joints)?);
    }
    let density = DENSITY * compiler.number("settotalmass", robot.mass())? / robot.mass();
    for body in &mut robot.bodies {
        body.inertia = Inertia::of(&body.capsules, density);
    }
    Ok(robot)
}

fn add_body(robot: &mut Robot, node: Node, parent: Option<usize>) -> Result<(), Error> {
    let element = Element::new(node, &["name", "pos"])?;
    let children = element.children(&["joint", "geom", "body"])?;
    let tagged = |tag| children.iter().copied().filter(move |child| child.has_tag_name(tag));

    let first_joint = robot.joints.len();
    for node in tagged("joint") {
        robot.joints.push(joint(node)?);
    }
    let joints = first_joint..robot.joints.len();
    let capsules = tagged("geom").map(capsule).collect::<Result<Vec<_>, _>>()?;
    if joints.is_empty() || capsules.is_empty() {
        return Err(element.error("a body needs a joint and a geom"));
    }
    let origin = element.numbers("pos")?.unwrap_or_default().into();
    let index = robot.bodies.len();
    robot.bodies.push(Body { parent, origin, joints, inertia: Inertia::of(&capsules, DENSITY), capsules });
    tagged("body").try_for_each(|child| add_body(robot, child, Some(index)))
}

fn joint(node: Node) -> Result<Joint, Error> {
    let element = Element::new(node, JOINT)?;
    let kind = match element.text("type").unwrap_or("hinge") {
        "hinge" => JointKind::Hinge,
        "slide" => JointKind::Slide,
        other => return Err(element.error(&format!("{other} joints are not supported"))),
    };
    Ok(Joint {
        name: element.text("name").unwrap_or_default().to_owned(),
        kind,
        axis: UnitVector3::new_normalize(element.numbers("axis")?.unwrap_or([0.0, 0.0, 1.0]).into()),
        range: element.numbers("range")?,
        stiffness: element.number("stiffness", 0.0)?,
        damping: element.number("damping", 0.0)?,
        armature: element.number("armature", 0.0)?,
        limit_softness: softness(element, "solreflimit", "solimplimit")?,
    })
}

fn capsule(node: Node) -> Result<Capsule, Error> {
    let element = Element::new(node, GEOM)?;
    if element.text("type") != Some("capsule") {
        return Err(element.error("only capsules are supported"));
    }
    if (element.number("contype", 1.0)?, element.number("conaffinity", 1.0)?) != (1.0, 0.0) {
        return Err(element.error("only ground contact is supported: set contype 1 and conaffinity 0"));
    }
    let [radius, half_length] = element.numbers("size")?.ok_or_else(|| element.error("`size` is missing"))?;
    let centre: Vector3<f64> = element.numbers("pos")?.unwrap_or_default().into();
    // MuJoCo's default sequence turns about x, then the new y, then the new z.
    let angles: [f64; 3] = element.numbers("euler")?.unwrap_or_default();
    let turns = (0..3).map(|i| UnitQuaternion::from_axis_angle(&Vector3::ith_axis(i), angles[i]));
    let half = turns.rev().fold(Vector3::z(), |axis, turn| turn * axis) * half_length;
    Ok(Capsule {
        ends: [centre - half, centre + half],
        radius,
        friction: element.number("friction", 1.0)?,
        softness: softness(element, "solref", "solimp")?,
    })
}

fn softness(element: Element, solref: &str, solimp: &str) -> Result<Softness, Error> {
    let [time_constant, damping_ratio] = element.numbers(solref)?.unwrap_or([0.02, 1.0]);
    let [touching, deep, width] = element.numbers(solimp)?.unwrap_or([0.9, 0.95, 0.001]);
    let impedance = [touching, deep].map(|impedance| impedance.clamp(1e-4, 0.9999));
    Ok(Softness { time_constant, damping_ratio, impedance, width })
}

fn motor(node: Node, joints: &[Joint]) -> Result<Motor, Error> {
    let element = Element::new(node, &["name", "joint", "gear", "ctrlrange"])?;
    if element.numbers("ctrlrange")? != Some([-1.0, 1.0]) {
        return Err(element.error("`ctrlrange` must be \"-1 1\""));
    }
    let name = element.text("joint").unwrap_or_default();
    let joint = joints.iter().position(|joint| joint.name == name);
    let joint = joint.ok_or_else(|| element.error(&format!("there is no joint `{name}`")))?;
    Ok(Motor { joint, gear: element.number("gear", 1.0)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_supported_is_named_with_its_line() {
        for (from, to, part) in [
            ("stiffness=\"240\"", "frictionloss=\"1\"", "line 23, <joint>: `frictionloss` is not supported"),
            ("<actuator>", "<tendon/><actuator>", "<tendon>: this element is not supported"),
            ("joint=\"back_hip\"", "joint=\"hip\"", "there is no joint `hip`"),
            ("size=\"0.046 0.5\"", "size=\"0.046 nan\"", "expected 2 number(s)"),
        ] {
            let text = include_str!("../../robots/cheetah.xml").replace(from, to);
            let message = parse(&text).unwrap_err().to_string();
            assert!(message.contains(part), "{message}");
        }
    }
}
