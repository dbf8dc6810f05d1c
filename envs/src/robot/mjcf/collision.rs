//! Which geoms can touch the ground and each other, by filters, kinship and `<exclude>`.

use std::collections::HashSet;

use super::element::Element;
use super::geom::Form;
use super::source::Tag;
use super::tree::{Body, Tree};
use crate::Error;
use crate::robot::{Geom, GeomPair, Surface};

impl Tree<'_> {
    /// The two bodies of an `<exclude>`, in order. Any other element is refused.
    pub fn exclusion(&self, tag: &Tag) -> Result<Option<[usize; 2]>, Error> {
        if tag.name != "exclude" {
            tag.refuse("this element is not supported: use contype, conaffinity and <exclude>");
            return Ok(None);
        }
        let element = Element::new(tag, &["name body1 body2"]);
        let [first, second] = ["body1", "body2"].map(|key| {
            let name = element.text(key).unwrap_or_default();
            let index = self.bodies.iter().position(|body| body.name == Some(name));
            index.ok_or_else(|| element.error(&format!("`{key}`: there is no body `{name}`")))
        });
        let first = first?;
        let second = second?;
        Ok(Some([first.min(second), first.max(second)]))
    }

    /// What holds between two solids, if they can touch.
    fn surface(&self, solids: [usize; 2], excluded: &HashSet<[usize; 2]>) -> Option<Surface> {
        let [one, other] = solids.map(|index| &self.solids[index]);
        let [a, b] = [one, other].map(|solid| &self.bodies[solid.body]);
        let is_child = |a: &Body, b: &Body| b.link.is_some() && a.hangs_from == b.link;
        let are_joined = self.options.has("filterparent") && (is_child(a, b) || is_child(b, a));
        let is_excluded = excluded.contains(&[one.body.min(other.body), one.body.max(other.body)]);
        one.contact
            .against(&other.contact)
            .filter(|_| a.link != b.link && !are_joined && !is_excluded && self.options.has("contact"))
    }

    /// Gives the robot its ground, its geoms in their links' frames, and the pairs that can touch.
    pub fn add_geoms(&mut self, excluded: &HashSet<[usize; 2]>) {
        let all = 0..self.solids.len();
        let mut ground = None;
        for (index, solid) in
            self.solids.iter().enumerate().filter(|(_, solid)| !matches!(solid.form, Form::Shape(_)))
        {
            match solid.form {
        _ if all.clone().all(|other| self.surface([index, other], excluded).is_none()) => {}
        Form::Ground(height) if ground.is_none() && self.bodies[solid.body].link.is_none() => {
            ground = Some(index);
            self.robot.ground = Some(height);
        }
        Form::Unsupported(what) => solid.tag.refuse(&format!(
            "contact with a {what} is not supported: use the other shapes, or set contype and conaffinity to 0"
        )),
        _ => solid.tag.refuse("only one plane, fixed in the world, is supported"),
    }
        }

        let mut geoms = Vec::new();
        let mut pairs = Vec::new();
        let mut kept = Vec::new();
        for (index, solid) in self.solids.iter().enumerate() {
            let Form::Shape(shape) = &solid.form else { continue };
            let body = &self.bodies[solid.body];
            let shift = self.to_link(body.link);
            let shape = shape.shifted(shift.translation.vector);
            let earlier = kept.iter().enumerate();
            pairs.extend(earlier.filter_map(|(at, &other)| {
                Some(GeomPair { geoms: [at, geoms.len()], surface: self.surface([other, index], excluded)? })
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

        self.robot.geoms = geoms;
        self.robot.pairs = pairs;
    }
}
