//! An MJCF element whose attributes fall back on those of its class.

use super::source::Tag;
use crate::{Error, suggestion};

/// Beyond it a number is a mistake, and its square would overflow the engines' `f32`.
const LARGEST: f64 = 1e12;

/// A hint at the one of the `known` words that `typed` is a slip for. MJCF has many words that are spelt rightly and
/// are not supported, so it must be within one slip, or two if it is long.
pub(super) fn respelling(typed: &str, known: &[&str]) -> String {
    let typed = typed.to_lowercase();
    let slips = if typed.len() > 7 { 2 } else { 1 };
    let is_near =
        |word: &&str| typed.len() <= word.len() + slips && strsim::osa_distance(&typed, word) <= slips;
    suggestion(&typed, &known.iter().copied().filter(is_near).collect::<Vec<_>>())
}

pub(super) struct Element<'a> {
    /// The defaults, and last the element itself.
    pub layers: Vec<&'a Tag>,
}

impl<'a> Element<'a> {
    /// Refuses attributes that are not among the words of `known`, since ignoring one could change
    /// the physics unseen.
    pub fn new(tag: &'a Tag, known: &[&str]) -> Self {
        Self::layered(vec![tag], known)
    }

    /// Makes the element that is the last of `layers`, and refuses attributes as [`Self::new`] does.
    pub fn layered(layers: Vec<&'a Tag>, known: &[&str]) -> Self {
        let element = Self { layers };
        let known: Vec<_> = known.iter().flat_map(|words| words.split_whitespace()).collect();
        for layer in element.layers.iter().filter(|layer| layer.name == element.tag().name) {
            for (name, _) in layer.attributes.iter().filter(|(name, _)| !known.contains(&&**name)) {
                layer.refuse(&format!("`{name}` is not supported{}", respelling(name, &known)));
            }
        }
        element
    }

    pub fn tag(&self) -> &'a Tag {
        self.layers[self.layers.len() - 1]
    }

    pub fn error(&self, message: &str) -> Error {
        self.tag().error(message)
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.layers.iter().rev().find_map(|layer| layer.attribute(name))
    }

    /// The layer that sets the attribute `name`.
    pub fn source_of(&self, name: &str) -> &'a Tag {
        self.layers.iter().rfind(|layer| layer.attribute(name).is_some()).unwrap_or(&self.tag())
    }

    /// Refuses the attribute `name`, at the layer that sets it.
    pub fn refuse(&self, name: &str, message: &str) {
        self.source_of(name).refuse(message);
    }

    /// Reads one of `options` in any letter case, or the first if it is absent. Any other is refused.
    pub fn word(&self, name: &str, options: &[&'static str]) -> &'static str {
        let given = self.text(name).unwrap_or(options[0]).trim();
        options.iter().copied().find(|option| option.eq_ignore_ascii_case(given)).unwrap_or_else(|| {
            self.refuse(
                name,
                &format!("{name}=\"{given:.40}\" is not supported: expected {}", options.join(" or ")),
            );
            options[0]
        })
    }

    /// Reads between `least` and `N` numbers. Those that a layer leaves out come from the one before it.
    pub fn leading<const N: usize>(
        &self,
        name: &str,
        least: usize,
        mut values: [f64; N],
    ) -> Result<[f64; N], Error> {
        for (layer, text) in self.layers.iter().filter_map(|layer| Some((layer, layer.attribute(name)?))) {
            let words =
                text.split_whitespace().map(|word| word.parse().ok().filter(|x: &f64| x.abs() <= LARGEST));
            let numbers =
                words.collect::<Option<Vec<_>>>().filter(|numbers| (least..=N).contains(&numbers.len()));
            let numbers = numbers.ok_or_else(|| {
                let count = if least == N { N.to_string() } else { format!("{least} to {N}") };
                layer.error(&format!(
                    "`{name}` is \"{text:.80}\": expected {count} number(s) within ±{LARGEST:e}, separated by spaces"
                ))
            })?;
            values[..numbers.len()].copy_from_slice(&numbers);
        }
        Ok(values)
    }

    /// Reads exactly `N` numbers, if the attribute is there.
    pub fn numbers<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>, Error> {
        self.text(name).map(|_| self.leading(name, N, [0.0; N])).transpose()
    }

    pub fn number(&self, name: &str, default: f64) -> Result<f64, Error> {
        Ok(self.leading(name, 1, [default])?[0])
    }

    /// Reads a number that is not negative.
    pub fn amount(&self, name: &str, default: f64) -> Result<f64, Error> {
        let value = self.number(name, default)?;
        if value < 0.0 {
            Err(self.error(&format!("`{name}` is {value}: expected 0 or more")))
        } else {
            Ok(value)
        }
    }

    /// Refuses any of the words of `names` that is set to something with an effect.
    pub fn require_off(&self, names: &str) {
        let is_off =
            |text: &str| text.split_whitespace().all(|word| word == "false" || word.parse() == Ok(0.0));
        for name in names.split_whitespace().filter(|name| !self.text(name).is_none_or(is_off)) {
            self.refuse(name, &format!("`{name}` changes the physics, and is not supported"));
        }
    }

    /// The range called `name`, if it is in force by the attribute `switch`.
    pub fn range(&self, name: &str, switch: &str) -> Result<Option<[f64; 2]>, Error> {
        let range = self.numbers(name)?.unwrap_or([0.0; 2]);
        match self.word(switch, &["auto", "true", "false"]) {
            "false" => Ok(None),
            "auto" if range == [0.0; 2] => Ok(None),
            _ if range[0] < range[1] => Ok(Some(range)),
            _ => {
                Err(self
                    .error(&format!("it is limited, so `{name}` must go from a lower number to a higher")))
            }
        }
    }
}
