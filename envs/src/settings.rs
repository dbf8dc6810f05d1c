//! Reads one table of a config into typed values, and remembers what each key resolved to.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};
use toml::{Table, Value};

use crate::Error;

/// A table of a config while it is being read. A key that nobody asks for is an error, and one that is
/// read again keeps its first value.
#[derive(Debug, Clone)]
pub struct Settings {
    path: String,
    folder: PathBuf,
    given: Table,
    resolved: Table,
    overrides: Vec<(String, Value)>,
    /// The dotted keys that shape the network, and whether the next one to be read does.
    network_keys: Vec<String>,
    is_network_next: bool,
    /// The dotted keys that were read, and change nothing beside the others.
    idle_keys: Vec<String>,
    /// The keys that could have been given, and have no value otherwise.
    optional: Vec<String>,
}

impl Settings {
    /// Starts on `given`, which stands at the dotted `path` of its config (empty at the top).
    pub fn new(path: &str, given: Table) -> Self {
        Self {
            path: path.to_owned(),
            folder: ".".into(),
            given,
            resolved: Table::new(),
            overrides: vec![],
            network_keys: vec![],
            is_network_next: false,
            idle_keys: vec![],
            optional: vec![],
        }
    }

    /// Makes paths in the config relative to `folder`, where its file is.
    pub fn in_folder(self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self }
    }

    /// What paths in the config are relative to.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether `key` is given, and has not been read yet.
    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// Calls `read` if `key` is given. Otherwise the key has no value, and a run does not record one.
    ///
    /// # Errors
    /// Those of `read`.
    pub fn optional<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Self, &str) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        if self.has(key) || self.resolved.contains_key(key) {
            return read(self, key).map(Some);
        }
        self.optional.push(key.to_owned());
        Ok(None)
    }

    /// Says that the next key to be read shapes the agent's network: which tensors it has, or what it computes from
    /// them. A run that starts from another's policy then takes that key's value too.
    pub fn network(&mut self) -> &mut Self {
        self.is_network_next = true;
        self
    }

    /// Calls `read`, whose keys have no effect unless it `is_used`. A user who sets one of those is then told so.
    ///
    /// # Errors
    /// Those of `read`.
    pub fn used_if<T>(
        &mut self,
        is_used: bool,
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let before = self.resolved.len();
        let value = read(self)?;
        let names =
            Vec::from_iter(self.resolved.keys().skip(before).filter(|_| !is_used).map(|key| self.name(key)));
        self.idle_keys.extend(names);
        Ok(value)
    }

    /// The dotted keys and tables read so far that have no effect.
    #[doc(hidden)]
    pub fn idle_keys(&self) -> &[String] {
        &self.idle_keys
    }

    /// Each key read so far, with its value.
    #[doc(hidden)]
    pub fn resolved(&self) -> &Table {
        &self.resolved
    }

    /// The dotted keys read so far that shape the network.
    #[doc(hidden)]
    pub fn network_keys(&self) -> &[String] {
        &self.network_keys
    }

    /// Takes each key of `defaults` as given, unless it is given already.
    #[doc(hidden)]
    pub fn underlay(&mut self, defaults: Table) {
        defaults.into_iter().for_each(|(key, value)| _ = self.given.entry(key).or_insert(value));
    }

    /// What is given for `key`, if that has not been read yet.
    #[doc(hidden)]
    pub fn peek(&self, key: &str) -> Option<&Value> {
        self.given.get(key)
    }

    /// All that is given, and has not been read yet.
    #[doc(hidden)]
    pub fn given_mut(&mut self) -> &mut Table {
        &mut self.given
    }

    /// The value of `key`: as it is given, or as an earlier reader resolved it, so that both have the same.
    fn take(&mut self, key: &str) -> Option<Value> {
        self.given.remove(key).or_else(|| self.resolved.get(key).cloned())
    }

    pub(crate) fn unread(&self) -> Vec<String> {
        self.given.keys().cloned().collect()
    }

    /// Changes what a key that was read resolves to.
    pub(crate) fn resolve_as(&mut self, key: &str, value: String) {
        self.resolved.insert(key.to_owned(), value.into());
    }

    /// Reads text. With no default, the key is required, and `expected` says what for.
    pub(crate) fn text(&mut self, key: &str, default: Option<&str>, expected: &str) -> Result<String, Error> {
        if default.is_none() && !self.has(key) {
            return Err(Error::Input(format!("`{}` is missing: expected {expected}", self.name(key))));
        }
        self.checked(key, default.unwrap_or_default().to_owned(), &format!("{expected}, in quotes"), |_| true)
    }

    /// Reads any value that passes `is_valid`. `expected` describes such values in the error.
    ///
    /// # Errors
    /// If the given value has another type or fails `is_valid`, or TOML cannot hold the result.
    pub fn checked<T: Serialize + DeserializeOwned>(
        &mut self,
        key: &str,
        default: T,
        expected: &str,
        is_valid: impl Fn(&T) -> bool,
    ) -> Result<T, Error> {
        let usual = Value::try_from(&default).ok();
        let value = match self.take(key) {
            None => default,
            Some(given) => (given.clone().try_into().ok().filter(is_valid))
                .ok_or_else(|| self.wrong(key, &given, expected))?,
        };
        let resolved = Value::try_from(&value).map_err(|error| Error::Failed(error.to_string()))?;
        self.record(key, resolved, usual);
        Ok(value)
    }

    /// Reads a number within `range`.
    ///
    /// # Errors
    /// If the given value is not a number within `range`.
    pub fn number(&mut self, key: &str, default: f64, range: RangeInclusive<f64>) -> Result<f64, Error> {
        let expected = format!("a number from {:?} to {:?}", range.start(), range.end());
        self.checked(key, default, &expected, |value| range.contains(value))
    }

    /// Reads a whole number within `range`, however it is written: `1000`, `1000.0` or `1e3`.
    ///
    /// # Errors
    /// If the given value is not a whole number within `range`.
    pub fn count(&mut self, key: &str, default: usize, range: RangeInclusive<usize>) -> Result<usize, Error> {
        if let Some(given) = self.given.get_mut(key)
            && let Some(whole) = given.as_float().filter(|x| x.fract() == 0.0 && x.abs() < 1e15)
        {
            *given = Value::Integer(whole as i64);
        }
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.checked(key, default, &expected, |value| range.contains(value))
    }

    /// Reads the `horizon` key of a built-in family.
    pub(crate) fn horizon(&mut self, default: usize) -> Result<usize, Error> {
        self.count("horizon", default, 1..=100_000)
    }

    /// Reads the chance that something happens in a step, which is 0 unless it is given.
    pub(crate) fn chance(&mut self, key: &str) -> Result<f64, Error> {
        Ok(self.optional(key, |env, key| env.number(key, 0.0, 0.0..=1.0))?.unwrap_or(0.0))
    }

    /// Reads `true` or `false`.
    ///
    /// # Errors
    /// If the given value is anything else.
    pub fn flag(&mut self, key: &str, default: bool) -> Result<bool, Error> {
        self.checked(key, default, "true or false", |_| true)
    }

    /// Reads one of `options`, by its name in any letter case. With no default, the key is required.
    ///
    /// # Errors
    /// If the key is required and missing, or names none of `options`.
    pub fn choice<T: Copy + PartialEq>(
        &mut self,
        key: &str,
        default: Option<T>,
        options: &[(&str, T)],
    ) -> Result<T, Error> {
        let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
        let usual = options.iter().find(|(_, value)| Some(*value) == default).map(|&(name, _)| name.into());
        let Some(given) = self.take(key).or(usual.clone()) else {
            return Err(Error::Input(format!(
                "`{}` is missing: expected one of {}",
                self.name(key),
                names.join(", ")
            )));
        };
        let text = given.as_str().unwrap_or_default();
        let Some(&(name, value)) = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) else {
            let expected = format!("one of {}{}", names.join(", "), suggestion(text, &names));
            return Err(self.wrong(key, &given, &expected));
        };
        self.record(key, name.into(), usual);
        Ok(value)
    }

    /// Hands the table called `key`, which may be absent, to `read`.
    ///
    /// # Errors
    /// If the given value is not a table, `read` fails, or `read` leaves one of its keys unread.
    pub fn section<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let given = match self.given.remove(key) {
            None => Table::new(),
            Some(Value::Table(table)) => table,
            Some(other) => return Err(self.wrong(key, &other, &format!("a table, [{}]", self.name(key)))),
        };
        let mut section = Self::new(&self.name(key), given).in_folder(&self.folder);
        let value = read(&mut section)?;
        self.overrides.append(&mut section.overrides);
        self.network_keys.append(&mut section.network_keys);
        self.idle_keys.append(&mut section.idle_keys);
        self.resolved.insert(key.to_owned(), section.finish()?.into());
        Ok(value)
    }

    /// The dotted keys read so far whose values are not their defaults.
    pub fn overrides(&self) -> &[(String, Value)] {
        &self.overrides
    }

    /// Ends the reading, and returns every key that was asked for, with its value.
    ///
    /// # Errors
    /// If a key was given that nobody asked for.
    pub fn finish(self) -> Result<Table, Error> {
        let Some(unknown) = self.given.keys().next() else {
            return Ok(self.resolved);
        };
        let known: Vec<_> = self.resolved.keys().chain(&self.optional).map(String::as_str).collect();
        let home = self.resolved.iter().find(|(_, value)| value.get(unknown).is_some());
        let hint = match home {
            Some((section, _)) => format!("; did you mean `{}.{unknown}`?", self.name(section)),
            None => suggestion(unknown, &known),
        };
        let name = self.name(unknown);
        Err(Error::Input(format!("unknown key `{name}`: expected one of {}{hint}", known.join(", "))))
    }

    fn record(&mut self, key: &str, value: Value, default: Option<Value>) {
        if std::mem::take(&mut self.is_network_next) {
            self.network_keys.push(self.name(key));
        }
        if default.as_ref() != Some(&value) {
            self.overrides.push((self.name(key), value.clone()));
        }
        self.resolved.insert(key.to_owned(), value);
    }

    fn name(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    fn wrong(&self, key: &str, given: &Value, expected: &str) -> Error {
        let shown: String = given.to_string().chars().take(80).collect();
        let is_quoted = given.as_str().is_some_and(|text| text.parse::<Value>().is_ok());
        let hint = if is_quoted { "; in quotes, it is text" } else { "" };
        Error::Input(format!("`{}` is {shown}: expected {expected}{hint}", self.name(key)))
    }
}

/// Returns "; did you mean `x`?" for the name nearest to `typed`, or nothing if none is near.
pub fn suggestion(typed: &str, names: &[&str]) -> String {
    let typed: String = typed.to_lowercase().chars().take(80).collect();
    let scored = names.iter().rev().map(|name| (strsim::jaro_winkler(&typed, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.7 => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Table, Error> {
        let mut settings = Settings::new("", text.parse().unwrap());
        settings.count("steps", 3, 1..=1000)?;
        settings.section("trpo", |trpo| {
            trpo.number("max_kl", 0.01, 0.0..=1.0)?;
            trpo.choice("kind", Some(0), &[("relu", 0), ("tanh", 1)])
        })?;
        settings.finish()
    }

    #[test]
    fn numbers_and_names_resolve_however_they_are_written() {
        let resolved = read("steps = 1e3\ntrpo = { max_kl = 1, kind = 'Tanh' }").unwrap();
        assert_eq!(resolved, "steps = 1000\ntrpo = { max_kl = 1.0, kind = 'tanh' }".parse().unwrap());
    }

    #[test]
    fn errors_name_the_key_and_the_remedy() {
        for (text, part) in [
            (
                "trpo.maxkl = 1",
                "unknown key `trpo.maxkl`: expected one of max_kl, kind; did you mean `max_kl`?",
            ),
            ("max_kl = 1", "did you mean `trpo.max_kl`?"),
            ("trpo.kind = 'than'", "did you mean `tanh`?"),
            ("trpo.max_kl = nan", "`trpo.max_kl` is nan: expected a number from 0.0 to 1.0"),
            ("steps = -1", "`steps` is -1: expected a whole number from 1 to 1000"),
            ("steps = 2.5", "`steps` is 2.5"),
            ("steps = '3'", "in quotes, it is text"),
            ("trpo = 1", "expected a table, [trpo]"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(part), "{message}");
        }
    }
}
