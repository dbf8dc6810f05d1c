//! `fusestatic`: a body without a joint becomes part of its parent.
//!
//! That moves the centre at which MuJoCo weighs a contact, widens an `<exclude>`, and takes the bodies
//! that are fixed in the world out of `settotalmass`.

use std::collections::HashSet;

use super::source::Tag;
use super::tree::Tree;

/// Adds the names by which `tag` and all within it refer to bodies.
fn add_references<'a>(tag: &'a Tag, names: &mut HashSet<&'a str>) {
    names.extend(["body", "body1", "body2", "target"].into_iter().filter_map(|name| tag.attribute(name)));
    for (kind, name) in [("objtype", "objname"), ("reftype", "refname")] {
        names.extend(tag.attribute(name).filter(|_| matches!(tag.attribute(kind), Some("body" | "xbody"))));
    }
    tag.children.iter().for_each(|child| add_references(child, names));
}

impl Tree<'_> {
    /// Hands the geoms and the mass of each body without a joint to its parent, unless the file refers to it, or a
    /// fluid drags it.
    pub fn fuse_static(&mut self, root: &Tag) {
        let mut referred_to = HashSet::new();
        add_references(root, &mut referred_to);
        for index in (1..self.bodies.len()).rev() {
            let body = &self.bodies[index];
            let parent = body.parent;
            let is_dragged =
                self.options.fluid.is_present() && body.link.is_some() && body.inertia.mass > 0.0;
            let is_named = body.name.is_some_and(|name| referred_to.contains(name));
            if !body.joints.is_empty() || body.is_mocap || is_dragged || is_named {
                continue;
            }
            self.bodies[index].is_fused = true;
            let inertia = std::mem::take(&mut self.bodies[index].inertia);
            if parent != 0 && inertia.mass > 0.0 {
                self.bodies[parent].inertia = self.bodies[parent].inertia.plus(inertia);
                self.bodies[parent].sorts_axes = true;
            }
            self.solids.iter_mut().filter(|solid| solid.body == index).for_each(|solid| solid.body = parent);
            self.bodies
                .iter_mut()
                .filter(|child| child.parent == index)
                .for_each(|child| child.parent = parent);
        }
    }
}
