//! A config as the user gave it: a file or a built-in name, and assignments on top.

use std::path::{Path, PathBuf};

use quickpaw_envs::suggestion;
use toml::{Table, Value};

use super::budget::BUDGET_KEYS;
use super::keys::{CONFIG_FILE, SELECTORS, WHEN};
use crate::{Error, files};

const MAX_BYTES: u64 = 1 << 20;
/// Parts of a dotted key. The TOML parser limits a file's nesting to the same.
const MAX_DEPTH: usize = 80;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../configs/", $name, ".toml")))),*] };
}

pub(crate) const BUILT_IN: [(&str, &str); 31] = built_in![
    "cheetah-vel-oneshot",
    "cheetah-dir-oneshot",
    "cheetah-vel-record",
    "cheetah-dir-record",
    "quickstart",
    "cheetah-dir",
    "cheetah-vel",
    "cheetah-dir-gym",
    "cheetah-vel-gym",
    "cheetah-dir-pearl",
    "cheetah-vel-pearl",
    "navigation",
    "ant-dir",
    "ant-goal",
    "walker-params",
    "ant-dir-pearl",
    "ant-dir-varibad",
    "ant-goal-pearl",
    "humanoid-dir-pearl",
    "walker-params-pearl",
    "hopper-params-pearl",
    "ant-dir-maml",
    "ant-vel-maml",
    "sparse-point",
    "gridworld",
    "bandit",
    "cheetah-vel-sac",
    "cheetah-dir-sac",
    "rl2-reference",
    "varibad-reference",
    "pearl-reference"
];

#[derive(Debug, Clone)]
pub(crate) struct Draft {
    pub table: Table,
    /// The file or the built-in name.
    pub origin: PathBuf,
}

impl Draft {
    /// A file of that name comes before a built-in config.
    pub fn find(name: &Path) -> Result<Self, Error> {
        if name.exists() && !name.is_dir() {
            return Self::read(name);
        }
        if let Some(draft) = name.to_str().and_then(Self::built_in) {
            return Ok(draft);
        }
        let names = BUILT_IN.map(|built_in| built_in.0);
        let inner = name.join(CONFIG_FILE);
        let hint = if inner.exists() {
            format!("; did you mean {}, or --resume?", inner.display())
        } else {
            suggestion(&name.to_string_lossy(), &names)
        };
        let expected = format!("expected a TOML file or one of {}{hint}", names.join(", "));
        Err(files::bad_input(name)(format!("no such config: {expected}")))
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Self::parse(BUILT_IN.iter().find(|built_in| built_in.0 == name)?.1, name.as_ref()).ok()
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&files::read_text(path, MAX_BYTES)?, path)
    }

    fn parse(text: &str, origin: &Path) -> Result<Self, Error> {
        // TOML has no use for a lone carriage return, so it can only be a line end.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let table = text.parse().map_err(|mut error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count();
            let shown: String = text.lines().nth(line).unwrap_or_default().chars().take(80).collect();
            error.set_input(None);
            let cause = error.message().trim_end();
            files::bad_input(origin)(format!("not TOML at line {}, {:?}: {cause}", line + 1, shown.trim()))
        })?;
        Ok(Self { table, origin: origin.to_owned() })
    }

    /// Reads the config of a run. One that has counts and no `tasks.distinct` was trained without that key.
    pub fn read_stored(path: &Path) -> Result<Self, Error> {
        Self::read(path).map(Self::with_plain_draws)
    }

    /// Makes `tasks.distinct` false by default, if a set is given as a count.
    pub fn with_plain_draws(mut self) -> Self {
        let is_count =
            |set: &Value| set.as_float().or(set.as_integer().map(|count| count as f64)) > Some(0.0);
        if let Some(Value::Table(tasks)) = self.table.get_mut("tasks")
            && ["train", "test"].iter().any(|key| tasks.get(*key).is_some_and(is_count))
        {
            tasks.entry("distinct").or_insert(false.into());
        }
        self
    }

    /// Applies each `KEY=VALUE`, in order. The first to choose an environment goes ahead of the others,
    /// since it would drop the keys that they gave that environment.
    pub fn with(mut self, assignments: &[impl AsRef<str>]) -> Result<Self, Error> {
        let pairs = assignments.iter().map(|assignment| split_assignment(assignment.as_ref()));
        let mut pairs = pairs.collect::<Result<Vec<_>, _>>()?;
        let is_selector = |key: &str| key.strip_prefix("env.").is_some_and(|key| SELECTORS.contains(&key));
        let before_whole_table = pairs.iter().take_while(|(key, _)| *key != "env");
        if let Some(first) = before_whole_table.map(|(key, _)| *key).position(is_selector) {
            pairs[..=first].rotate_right(1);
        }
        for (key, value) in pairs {
            self.set(key, parse_value(value))?;
        }
        Ok(self)
    }

    /// Replaces whatever stands at the dotted `key`. A key of `[agent]` also replaces what the
    /// methods' own tables say, or the assignment would have no effect. Another kind of
    /// environment drops the keys of the old kind, and one budget drops the other. All that holds within `[when]` too.
    pub fn set(&mut self, key: &str, mut value: Value) -> Result<(), Error> {
        let parts: Vec<_> = key.split('.').map(str::trim).collect();
        if parts.len() > MAX_DEPTH || parts.contains(&"") {
            return Err(Error::Input(format!(
                "expected a key of 1 to {MAX_DEPTH} names joined by dots: `{key:.80}`"
            )));
        }
        if let Some(Value::Table(when)) = self.table.get_mut(WHEN).filter(|_| parts[0] != WHEN) {
            for table in when.iter_mut().filter_map(|(_, own)| own.as_table_mut()) {
                let mut own = Self { table: std::mem::take(table), origin: self.origin.clone() };
                own.set(key, value.clone())?;
                *table = own.table;
            }
        }
        let last = parts[parts.len() - 1];
        let mut table = &mut self.table;
        for part in &parts[..parts.len() - 1] {
            table = (table.entry(*part).or_insert(Table::new().into()).as_table_mut())
                .ok_or_else(|| Error::Input(format!("cannot set `{key}`: `{part}` is not a table")))?;
        }
        if parts == [last] && BUDGET_KEYS.contains(&last) {
            table.retain(|key, _| key == last || !BUDGET_KEYS.contains(&key));
        }
        if parts == ["agent", last] {
            table.iter_mut().filter_map(|(_, own)| own.as_table_mut()).for_each(|own| drop(own.remove(last)));
        }
        if parts == ["env", last]
            && SELECTORS.contains(&last)
            && SELECTORS.iter().any(|other| *other != last && table.contains_key(*other))
        {
            table.retain(|key, _| ["horizon", "oracle"].contains(&key));
        }
        if parts == ["env", "python"] {
            table.remove("pickle");
        }
        // On a command line, a path that is not beside the config is meant from the working folder.
        if let (["env", "robot" | "python_path"], Some(path)) = (&parts[..], value.as_str())
            && !files::parent(&self.origin).join(path).exists()
            && let Ok(found) = std::path::absolute(path)
        {
            value = found.to_string_lossy().as_ref().into();
        }
        table.insert(last.to_owned(), value);
        Ok(())
    }
}

pub(crate) fn split_assignment(assignment: &str) -> Result<(&str, &str), Error> {
    let parts = assignment.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
    parts.ok_or_else(|| Error::Input(format!("`{assignment:.80}` has no value: expected KEY=VALUE")))
}

/// A TOML value, or else a word that needs no quotes.
pub(crate) fn parse_value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(assignments: &[&str]) -> Value {
        let draft = Draft::parse("env = { id = 'cheetah-vel-v1', engine = 'simd' }", "draft".as_ref());
        draft.unwrap().with(assignments).unwrap().table["env"].clone()
    }

    #[test]
    fn another_kind_of_environment_drops_the_configs_keys_and_keeps_assigned_ones() {
        let expected = parse_value("{ python = 'mine:Env', kwargs = { size = 3 } }");
        assert_eq!(env(&["env.python=mine:Env", "env.kwargs.size=3"]), expected);
        assert_eq!(env(&["env.kwargs.size=3", "env.python=mine:Env"]), expected);
    }

    #[test]
    fn the_last_choice_of_an_environment_wins() {
        let expected = parse_value("{ python = 'mine:Env' }");
        assert_eq!(env(&["env={ id = 'navigation-v1' }", "env.python=mine:Env"]), expected);
        assert_eq!(env(&["env.id=navigation-v1", "env.engine=simd", "env.python=mine:Env"]), expected);
    }
}
