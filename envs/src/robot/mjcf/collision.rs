//! Which geoms can touch the ground and each other: by filters, kinship, `<exclude>` and `<pair>`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::assets::Assets;
use super::contact;
use super::element::Element;
use super::geom::Form;
use super::source::Tag;
use super::tree::{Body, Tree};
use crate::robot::{Friction, Geom, GeomPair, Surface};
use crate::{Error, suggestion};

const PAIR: &str = "name class geom1 geom2 condim friction solref solreffriction solimp margin gap";

/// What `<contact>` says. The lower of two indices comes first.
#[derive(Default)]
pub(super) struct Rules {
    /// Bodies.
    excluded: HashSet<[usize; 2]>,
    /// Solids.
    pairs: HashMap<[usize; 2], Surface>,
}

/// The places among `names` of the two things of a `kind` that an `element` names, in order.
fn named_two(element: &Element, kind: &str, names: &[&str]) -> Result<[usize; 2], Error> {
    let [first, second] = [1, 2].map(|number| {
        let name = element.text(&format!("{kind}{number}")).unwrap_or_default();
        names.iter().position(|other| *other == name && !name.is_empty()).ok_or_else(|| {
            element
                .error(&format!("`{kind}{number}`: there is no {kind} `{name}`{}", suggestion(name, names)))
        })
    });
    let [first, second] = [first?, second?];
    Ok([first.min(second), first.max(second)])
}

impl<'a> Tree<'a> {
    /// Reads the children of `<contact>`.
    pub fn rules(&mut self, tags: impl Iterator<Item = &'a Tag>) -> Result<Rules, Error> {
        let bodies = Vec::from_iter(self.bodies.iter().map(|body| body.name.unwrap_or_default()));
        let geoms =
            Vec::from_iter(self.solids.iter().map(|solid| solid.tag.attribute("name").unwrap_or_default()));
        let mut rules = Rules::default();
        for tag in tags {
            match &*tag.name {
                "exclude" => {
                    rules.excluded.insert(named_two(
                        &Element::new(tag, &["name body1 body2"]),
                        "body",
                        &bodies,
                    )?);
                }
                "pair" => {
                    let pair = self.classes.element(tag, "main", &[PAIR])?;
                    let index = self.robot.frictions.len();
                    let (surface, value) = contact::of_pair(&pair, index, &mut self.robot.warnings)?;
                    let geom =
                        pair.text("name").map_or_else(|| format!("pair{}", rules.pairs.len()), String::from);
                    self.robot.frictions.push(Friction { geom, value });
                    if rules.pairs.insert(named_two(&pair, "geom", &geoms)?, surface).is_some() {
                        tag.refuse("a second <pair> of the same two geoms is not supported");
                    }
                }
                _ => tag.refuse("this element is not supported: expected <pair> or <exclude>"),
            }
        }
        Ok(rules)
    }

    /// What holds between two solids, if they can touch.
    fn surface(&self, solids: [usize; 2], rules: &Rules) -> Option<Surface> {
        let [one, other] = solids.map(|index| &self.solids[index]);
        let [a, b] = [one, other].map(|solid| &self.bodies[solid.body]);
        let is_child = |a: &Body, b: &Body| b.link.is_some() && a.hangs_from == b.link;
        let are_joined = self.options.has("filterparent") && (is_child(a, b) || is_child(b, a));
        let is_excluded = rules.excluded.contains(&[one.body.min(other.body), one.body.max(other.body)]);
        let filtered = (one.contact.against(&other.contact))
            .filter(|_| !are_joined && !is_excluded && self.options.has("filtered contact"));
        let stated = rules.pairs.get(&[solids[0].min(solids[1]), solids[0].max(solids[1])]).copied();
        stated.or(filtered).filter(|_| a.link != b.link && self.options.has("contact"))
    }

    fn can_touch(&self, solid: usize, rules: &Rules) -> bool {
        (0..self.solids.len()).any(|other| self.surface([solid, other], rules).is_some())
    }

    /// Gives the robot its ground, and returns that solid.
    fn add_ground(&mut self, rules: &Rules, assets: &mut Assets) -> Result<Option<usize>, Error> {
        let mut ground = None;
        for (index, solid) in self.solids.iter().enumerate() {
            let is_first = ground.is_none() && self.bodies[solid.body].link.is_none();
            match &solid.form {
                Form::Shape(_) | Form::Mesh(..) => continue,
                _ if !self.can_touch(index, rules) => continue,
                &Form::Ground(height) if is_first => self.robot.ground = Some(height),
                Form::HeightField(name, pose) if is_first && pose.rotation.angle() < 1e-9 => {
                    self.robot.ground = Some(pose.translation.z);
                    self.robot.terrain = Some(Arc::new(assets.terrain(solid.tag, name, pose)?));
                }
                Form::Unsupported(what) => solid.tag.refuse(&format!(
                    "contact with a {what} is not supported: use the other shapes, or set contype and conaffinity to 0"
                )),
                _ => solid.tag.refuse("only one plane or height field, fixed in the world and not turned, is supported"),
            }
            ground = Some(index);
        }
        Ok(ground)
    }

    /// Gives the robot its ground, its geoms in their links' frames, and the pairs that can touch.
    pub fn add_geoms(&mut self, rules: &Rules, assets: &mut Assets<'a>) -> Result<(), Error> {
        let ground = self.add_ground(rules, assets)?;
        let mut geoms = Vec::new();
        let mut pairs = Vec::new();
        let mut kept = Vec::new();
        for (index, solid) in self.solids.iter().enumerate() {
            let (hull, shape) = match &solid.form {
                Form::Shape(shape) => (None, *shape),
                Form::Mesh(name, pose) if self.can_touch(index, rules) => {
                    let (hull, shape) = assets.hull(&self.classes, solid.tag, name, pose)?;
                    (Some(Arc::new(hull)), shape)
                }
                _ => continue,
            };
            let body = &self.bodies[solid.body];
            let shift = self.to_link(body.link);
            let earlier = kept.iter().enumerate();
            pairs.extend(earlier.filter_map(|(at, &other)| {
                Some(GeomPair { geoms: [at, geoms.len()], surface: self.surface([other, index], rules)? })
            }));
            kept.push(index);
            geoms.push(Geom {
                name: solid.name.clone(),
                link: body.link,
                shape: shape.shifted(shift.translation.vector),
                hull,
                body_centre: body.inertia.centre + shift.translation.vector,
                on_ground: ground.and_then(|ground| self.surface([ground, index], rules)),
            });
        }
        self.robot.geoms = geoms;
        self.robot.pairs = pairs;
        Ok(())
    }
}
