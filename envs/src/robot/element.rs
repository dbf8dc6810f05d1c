//! An MJCF element whose attributes fall back on the file's `<default>`.

use roxmltree::Node;

use crate::{Error, suggestion};

#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    node: Node<'a, 'a>,
    default: Option<Node<'a, 'a>>,
}

impl<'a> Element<'a> {
    /// Refuses attributes outside `known`, since ignoring one would change the physics unseen.
    pub fn new(node: Node<'a, 'a>, known: &[&str]) -> Result<Self, Error> {
        let defaults =
            node.document().root_element().children().filter(|child| child.has_tag_name("default"));
        let default =
            defaults.flat_map(|table| table.children()).find(|child| child.tag_name() == node.tag_name());
        let element = Self { node, default };
        let attributes = node.attributes().chain(default.iter().flat_map(Node::attributes));
        for name in attributes.map(|attribute| attribute.name()) {
            if !known.contains(&name) {
                return Err(element.error(&format!("`{name}` is not supported{}", suggestion(name, known))));
            }
        }
        Ok(element)
    }

    /// The child elements, which must all have one of the `known` tags.
    pub fn children(&self, known: &[&str]) -> Result<Vec<Node<'a, 'a>>, Error> {
        let children: Vec<_> = self.node.children().filter(Node::is_element).collect();
        match children.iter().find(|child| !known.contains(&child.tag_name().name())) {
            Some(&node) => Err(Self { node, default: None }.error("this element is not supported here")),
            None => Ok(children),
        }
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.node.attribute(name).or_else(|| self.default?.attribute(name))
    }

    /// Exactly `N` finite numbers, if the attribute is there.
    pub fn numbers<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>, Error> {
        let parse = |text: &str| {
            let numbers =
                text.split_whitespace().map(|word| word.parse().ok().filter(|x: &f64| x.is_finite()));
            (numbers.collect::<Option<Vec<_>>>().and_then(|numbers| numbers.try_into().ok()))
                .ok_or_else(|| self.error(&format!("`{name}` is \"{text}\": expected {N} number(s)")))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn number(&self, name: &str, default: f64) -> Result<f64, Error> {
        Ok(self.numbers(name)?.map_or(default, |[number]| number))
    }

    pub fn error(&self, message: &str) -> Error {
        let line = self.node.document().text_pos_at(self.node.range().start).row;
        Error::Input(format!("line {line}, <{}>: {message}", self.node.tag_name().name()))
    }
}
