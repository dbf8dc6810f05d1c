//! Settings as dotted keys, for comparing runs and for labelling them.

use serde::{Deserialize, Serialize};
use serde_json::Map;
use toml::{Table, Value};

use super::keys::{BOOKKEEPING, is_of_a_method};
use super::layers::merge;

/// Settings, each value as the user would type it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flat(Map<String, serde_json::Value>);

impl Flat {
    pub fn of(table: &Table) -> Self {
        let mut flat = Self::default();
        flat.add("", table);
        flat
    }

    fn add(&mut self, prefix: &str, table: &Table) {
        for (key, value) in table {
            match value {
                Value::Table(inner) => self.add(&format!("{prefix}{key}."), inner),
                _ => drop(self.0.insert(format!("{prefix}{key}"), typed(value).into())),
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub fn set(&mut self, key: &str, value: String) {
        self.0.insert(key.to_owned(), value.into());
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.clone().into_iter().filter(|(key, _)| keep(key)).collect())
    }

    /// Those that decide a run's numbers.
    pub fn identity(&self) -> Self {
        let own = format!("agent.{}.", self.get("agent.kind").unwrap_or_default());
        let is_unused = |key: &str| is_of_a_method(key) && !key.starts_with(&own);
        self.only(|key| !BOOKKEEPING.contains(&key) && !is_unused(key))
    }

    /// The config that has these settings.
    pub fn table(&self) -> Table {
        let value = |key: &str| parse_value(self.get(key).unwrap_or_default());
        self.keys().map(|key| nested(&Vec::from_iter(key.split('.')), value(key))).fold(Table::new(), merge)
    }

    /// "`key` is a, not b" for the first of these settings that `other` does not share.
    pub fn contrast(&self, other: &Self) -> Option<String> {
        self.contrast_in(self.keys(), other)
    }

    /// The same for the first setting of either that the other does not share.
    pub fn difference(&self, other: &Self) -> Option<String> {
        self.contrast_in(self.keys().chain(other.keys()), other)
    }

    fn contrast_in<'a>(&self, mut keys: impl Iterator<Item = &'a str>, other: &Self) -> Option<String> {
        let key = keys.find(|key| self.get(key) != other.get(key))?;
        let [ours, theirs] = [self, other].map(|flat| flat.get(key).unwrap_or("unset"));
        Some(format!("`{key}` is {ours:.200}, not {theirs:.200}"))
    }
}

/// `value` as `--set` takes it.
pub(crate) fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A TOML value, or else a word that needs no quotes.
pub(crate) fn parse_value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

/// The table that has `value` at the key with these `parts`, of which there is at least one.
pub(super) fn nested(parts: &[impl AsRef<str>], value: Value) -> Table {
    let (first, rest) = parts.split_first().expect("a key has a part");
    Table::from_iter([(
        first.as_ref().to_owned(),
        if rest.is_empty() { value } else { nested(rest, value).into() },
    )])
}
