//! `<default>`: the classes that elements take attributes from.

use std::collections::HashMap;

use super::element::Element;
use super::source::Tag;
use crate::{Error, suggestion};

/// In `<default>`, all of these elements set the one default actuator.
const ACTUATORS: &str =
    "motor general position velocity intvelocity orientation pid damper cylinder muscle adhesion dcmotor";

/// The kind of default that an element sets or takes.
fn kind(tag: &Tag) -> &str {
    match &*tag.name {
        "fixed" | "spatial" => "tendon",
        name if ACTUATORS.split(' ').any(|actuator| actuator == name) => "general",
        name => name,
    }
}

/// Each class's `<default>` elements, from the outermost in.
#[derive(Default)]
pub(super) struct Classes<'a>(HashMap<&'a str, Vec<&'a Tag>>);

impl<'a> Classes<'a> {
    pub fn read(root: &'a Tag) -> Result<Self, Error> {
        let outermost: Vec<_> = root.named("default").collect();
        let mut classes = Self::default();
        classes.0.insert("main", outermost.clone());
        for (index, default) in outermost.iter().enumerate() {
            classes.0.extend(default.attribute("class").map(|name| (name, outermost.clone())));
            // A class takes only what was set before it.
            classes.add_children(default, &outermost[..=index])?;
        }
        Ok(classes)
    }

    fn add_children(&mut self, parent: &'a Tag, above: &[&'a Tag]) -> Result<(), Error> {
        for default in parent.named("default") {
            let name = default.attribute("class").ok_or_else(|| default.error("`class` is missing"))?;
            let chain = [above, &[default]].concat();
            self.add_children(default, &chain)?;
            if self.0.insert(name, chain).is_some() {
                return Err(default.error(&format!("there are two classes called `{name}`")));
            }
        }
        Ok(())
    }

    /// Puts `tag` under its own class, or else the `inherited` one. See [`Element::new`] for `known`.
    pub fn element(&self, tag: &'a Tag, inherited: &str, known: &[&str]) -> Result<Element<'a>, Error> {
        Ok(Element::layered(self.unchecked(tag, inherited)?.layers, known))
    }

    /// The same with any attributes.
    pub fn unchecked(&self, tag: &'a Tag, inherited: &str) -> Result<Element<'a>, Error> {
        let name = tag.attribute("class").unwrap_or(inherited);
        let Some(chain) = self.0.get(name) else {
            let mut names: Vec<_> = self.0.keys().copied().collect();
            names.sort_unstable();
            return Err(tag.error(&format!("there is no class `{name}`{}", suggestion(name, &names))));
        };
        let defaults =
            chain.iter().flat_map(|default| &default.children).filter(|default| kind(default) == kind(tag));
        Ok(Element { layers: defaults.chain([tag]).collect() })
    }
}
