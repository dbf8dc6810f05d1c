//! Settings as dotted keys, for comparing runs and for labelling them.

use serde::{Deserialize, Serialize};
use serde_json::Map;
use toml::{Table, Value};

/// The settings that decide a run's numbers, each value as the user would type it.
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

    /// "`key` is a, not b" for the first of these settings that `other` does not share. What only
    /// `other` has does not count, so that a later release may add keys.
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
        Some(format!("`{key}` is {ours}, not {theirs}"))
    }
}

/// `value` as `--set` takes it.
pub(crate) fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
