//! Which geoms can touch the ground and each other, by filters, kinship and `<exclude>`.

use std::collections::HashSet;

use super::element::Element;
use super::geom::Form;
use super::source::Tag;
use super::tree::{Body, Tree};
use crate::Error;
use crate::robot::{Geom, GeomPair, Shape, Surface};

impl Tree<'_> {
    /// The two bodies of an `<exclude>`, in order.
    pub fn exclusion(&self, tag: &Tag) -> Result<[usize; 2], Error> {
        if tag.name != "exclude" {
            return Err(tag.error("this element is not supported: use contype, conaffinity and <exclude>"));
        }
        let element = Element::new(tag, &["name body1 body2"])?;
        let [first, second] = ["body1", "body2"].map(|key| {
            let name = element.text(key).unwrap_or_default();
            let index = self.bodies.iter().position(|body| body.name == Some(name));
            index.ok_or_else(|| element.error(&format!("`{key}`: there is no body `{name}`")))
        });
        let first = first?;
        let second = second?;
        Ok([first.min(second), first.max(second)])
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
    pub fn add_geoms(&mut self, root: &Tag, excluded: &HashSet<[usize; 2]>) -> Result<(), Error> {
        let all = 0..self.solids.len();
        let touches =
            |&index: &usize| all.clone().any(|other| self.surface([index, other], excluded).is_some());
        let height = |index: usize| {
            if let Form::Ground(height) = self.solids[index].form { Some(height) } else { None }
        };
        let ground = match all
            .clone()
            .filter(|&index| height(index).is_some())
            .filter(touches)
            .collect::<Vec<_>>()[..]
        {
            [] => None,
            [only] if self.bodies[self.solids[only].body].link.is_none() => Some(only),
            _ => return Err(root.error("only one plane, fixed in the world, is supported")),
        };

        let mut geoms = Vec::new();
        let mut pairs = Vec::new();
        let mut kept = Vec::new();
        for (index, solid) in self.solids.iter().enumerate() {
            let Form::Shape(shape) = &solid.form else { continue };
            let body = &self.bodies[solid.body];
            let shift = self.to_link(body.link);
            let shape = match *shape {
                Shape::Capsule { ends, radius } => {
                    Shape::Capsule { ends: ends.map(|end| end + shift.translation.vector), radius }
                }
                Shape::Box { pose, half_sizes } => Shape::Box { pose: shift * pose, half_sizes },
            };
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
        self.robot.ground = ground.and_then(height);
        self.robot.geoms = geoms;
        self.robot.pairs = pairs;
        Ok(())
    }
}
