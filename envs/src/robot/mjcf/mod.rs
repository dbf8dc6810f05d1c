//! Reads MJCF. What is only visual is ignored. What changes the physics is either honoured,
//! approximated with a warning, or refused by name.

mod element;
mod geom;
mod options;
mod source;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashSet;

use self::element::Element;
use self::geom::Form;
use self::source::{Source, Tag};
use self::tree::Tree;
use super::{Geom, Motor, Robot, Shape};
use crate::{Error, suggestion};

const SECTIONS: [&str; 7] = ["compiler", "option", "default", "worldbody", "actuator", "contact", "tendon"];
/// They do nothing to the physics.
const IDLE: [&str; 7] = ["asset", "visual", "statistic", "size", "custom", "sensor", "keyframe"];
const MOTOR: &[&str] = &["name class joint gear ctrllimited ctrlrange forcelimited forcerange group user"];
/// A tendon with no other attributes has no force of its own.
const SLACK_TENDON: &[&str] = &["name class group width material rgba user"];
const MAX_MOTORS: usize = 1000;

impl Robot {
    /// One of the files in `envs/robots`.
    pub fn built_in(text: &str) -> Self {
        Source::of_text(text).and_then(|source| source.robot()).expect("a built-in robot is valid")
    }

    /// The built-in half-cheetah.
    pub fn cheetah() -> Self {
        Self { is_fitted: true, ..Self::built_in(include_str!("../../../robots/cheetah.xml")) }
    }

    /// The robot in an MJCF file, and that file with its includes written out.
    pub fn load(path: &std::path::Path) -> Result<(Self, String), Error> {
        let source = Source::read(path)?;
        Ok((source.robot()?, source.text))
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

        let (mut robot, mut seen) = (tree.robot, HashSet::new());
        robot.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(Robot { timestep: tree.options.timestep, gravity: tree.options.gravity(), ..robot })
    }
}

impl<'a> Tree<'a> {
    fn motor(&self, tag: &'a Tag) -> Result<Motor, Error> {
        if !["motor", "general"].contains(&&*tag.name) {
            return Err(tag.error("this actuator is not supported: expected <motor>"));
        }
        let element = self.classes.element(tag, "main", MOTOR)?;
        let name = element.text("joint").ok_or_else(|| element.error("`joint` is missing"))?;
        let names: Vec<_> = self.robot.links.iter().map(|link| &*link.joint.name).collect();
        let link = (names.iter().position(|other| *other == name && !name.is_empty())).ok_or_else(|| {
            element.error(&format!("there is no joint `{name}`{}", suggestion(name, &names)))
        })?;
        if self.robot.links[link].joint.sizes() != [1, 1] {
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

    /// The two bodies of an `<exclude>`, in order.
    fn exclusion(&self, tag: &Tag) -> Result<[usize; 2], Error> {
        if tag.name != "exclude" {
            return Err(tag.error("this element is not supported: use contype, conaffinity and <exclude>"));
        }
        let element = Element::new(tag, &["name body1 body2"])?;
        let [first, second] = ["body1", "body2"].map(|key| {
            let name = element.text(key).unwrap_or_default();
            let index = self.bodies.iter().position(|body| body.name == Some(name));
            index.ok_or_else(|| element.error(&format!("`{key}`: there is no body `{name}`")))
        });
        let (first, second) = (first?, second?);
        Ok([first.min(second), first.max(second)])
    }

    fn add_masses(&mut self) {
        let total: f64 = self.bodies.iter().map(|body| body.inertia.mass).sum();
        let factor = if self.options.total_mass > 0.0 { self.options.total_mass / total } else { 1.0 };
        for body in &self.bodies {
            if let Some(link) = body.link {
                let own = body.inertia.scaled(factor).placed(&self.to_link(body.link));
                self.robot.links[link].inertia = self.robot.links[link].inertia.plus(own);
            }
        }
    }

    /// What holds between two solids, if they can touch.
    fn surface(&self, solids: [usize; 2], excluded: &HashSet<[usize; 2]>) -> Option<super::Surface> {
        let [(first, one), (second, other)] = solids.map(|index| &self.solids[index]);
        let [a, b] = [first, second].map(|&body| &self.bodies[body]);
        let is_child = |a: &tree::Body, b: &tree::Body| b.link.is_some() && a.hangs_from == b.link;
        let are_joined = self.options.has("filterparent") && (is_child(a, b) || is_child(b, a));
        let is_excluded = excluded.contains(&[*first.min(second), *first.max(second)]);
        one.contact
            .against(&other.contact)
            .filter(|_| a.link != b.link && !are_joined && !is_excluded && self.options.has("contact"))
    }

    fn add_geoms(&mut self, root: &Tag, excluded: &HashSet<[usize; 2]>) -> Result<(), Error> {
        let all = 0..self.solids.len();
        let touches =
            |&index: &usize| all.clone().any(|other| self.surface([index, other], excluded).is_some());
        let height = |index: usize| {
            if let Form::Ground(height) = self.solids[index].1.form { Some(height) } else { None }
        };
        let ground = match all
            .clone()
            .filter(|&index| height(index).is_some())
            .filter(touches)
            .collect::<Vec<_>>()[..]
        {
            [] => None,
            [only] if self.bodies[self.solids[only].0].link.is_none() => Some(only),
            _ => return Err(root.error("only one plane, fixed in the world, is supported")),
        };

        let (mut geoms, mut pairs, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (body, solid)) in self.solids.iter().enumerate() {
            let (Form::Shape(shape), body) = (&solid.form, &self.bodies[*body]) else { continue };
            let shift = self.to_link(body.link);
            let shape = match *shape {
                Shape::Capsule { ends, radius } => {
                    Shape::Capsule { ends: ends.map(|end| end + shift.translation.vector), radius }
                }
                Shape::Box { pose, half_sizes } => Shape::Box { pose: shift * pose, half_sizes },
            };
            let earlier = kept.iter().enumerate();
            pairs.extend(earlier.filter_map(|(at, &other)| {
                Some(([at, geoms.len()], self.surface([other, index], excluded)?))
            }));
            kept.push(index);
            geoms.push(Geom {
                name: solid.name.clone(),
                link: body.link,
                shape,
                body_centre: body.inertia.centre + shift.translation.vector,
                on_ground: ground.and_then(|ground| self.surface([ground, index], excluded)),
            });
        }
        (self.robot.ground, self.robot.geoms, self.robot.pairs) = (ground.and_then(height), geoms, pairs);
        Ok(())
    }
}
