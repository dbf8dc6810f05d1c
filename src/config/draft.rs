//! A config as the user gave it: a file or a built-in name, and assignments on top.

use std::path::{Path, PathBuf};

use quickpaw_envs::suggestion;
use toml::{Table, Value};

use super::flat::{Flat, nested, parse_value};
use super::keys::{CONFIG_FILE, is_of_a_method};
use super::layers::{Choice, PAPER, merge, overlay};
use crate::{Error, files};

const MAX_BYTES: u64 = 1 << 20;
/// Parts of a dotted key. The TOML parser limits a file's nesting to the same.
const MAX_DEPTH: usize = 80;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../configs/", $name, ".toml")))),*] };
}

pub(crate) const BUILT_IN: [(&str, &str); 33] = built_in![
    "cheetah-vel-oneshot",
    "cheetah-dir-oneshot",
    "cheetah-vel-record",
    "cheetah-dir-record",
    "cheetah-reversed",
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
    "two-signs",
    "cheetah-vel-sac",
    "cheetah-dir-sac",
    "rl2-reference",
    "varibad-reference",
    "pearl-reference"
];

#[derive(Debug, Clone)]
pub(crate) struct Draft {
    /// What the file says.
    pub table: Table,
    /// The file or the built-in name.
    pub origin: PathBuf,
    /// The parts of each assigned key, and its value.
    assignments: Vec<(Vec<String>, Value)>,
}

impl Draft {
    pub fn new(table: Table, origin: impl Into<PathBuf>) -> Self {
        Self { table, origin: origin.into(), assignments: vec![] }
    }

    /// The settings of a run. They have every key, so no preset lies under them.
    pub fn complete(mut table: Table, origin: impl Into<PathBuf>) -> Self {
        table.entry("preset").or_insert(PAPER.into());
        Self::new(table, origin)
    }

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
        Ok(Self::new(table, origin))
    }

    /// Adds each `KEY=VALUE`. Their order counts only where two give the same setting.
    pub fn with(mut self, assignments: &[impl AsRef<str>]) -> Result<Self, Error> {
        for assignment in assignments {
            let (key, value) = split_assignment(assignment.as_ref())?;
            self.set(key, parse_value(value))?;
        }
        Ok(self)
    }

    pub fn set(&mut self, key: &str, mut value: Value) -> Result<(), Error> {
        let parts: Vec<_> = key.split('.').map(|part| part.trim().to_owned()).collect();
        if parts.len() > MAX_DEPTH || parts.iter().any(String::is_empty) {
            return Err(Error::Input(format!(
                "expected a key of 1 to {MAX_DEPTH} names joined by dots: `{key:.80}`"
            )));
        }
        // On a command line, a path that is not beside the config is meant from the working folder.
        if let ("env.robot" | "env.python_path", Some(path)) = (&*parts.join("."), value.as_str())
            && !files::parent(&self.origin).join(path).exists()
            && let Ok(found) = std::path::absolute(path)
        {
            value = found.to_string_lossy().as_ref().into();
        }
        self.assignments.retain(|(earlier, _)| *earlier != parts);
        self.assignments.push((parts, value));
        Ok(())
    }

    /// Sets `key` for `flag`, unless that would undo an assignment.
    pub fn set_by(&mut self, flag: &str, key: &str, value: Value) -> Result<(), Error> {
        let before = self.assigned();
        self.set(key, value)?;
        let Some(clash) = before.contrast(&self.assigned()) else { return Ok(()) };
        Err(Error::Input(format!(
            "{flag} clashes with another flag, by which {clash}: give only one of them"
        )))
    }

    /// What the assignments say.
    pub fn assigned(&self) -> Flat {
        Flat::of(&self.assigned_table())
    }

    /// The keys that the user has set for whatever method is chosen. A run's own config, which has every key, and a
    /// built-in one are not the user's choice.
    pub fn chosen_keys(&self) -> Vec<String> {
        let is_own = self.origin.is_file() && !self.origin.ends_with(CONFIG_FILE);
        let kind = |flat: &Flat| flat.get("agent.kind").map(String::from);
        let file = Flat::of(&self.table);
        let assigned = self.assigned();
        let own_table = format!("agent.{}.", kind(&assigned).or(kind(&file)).unwrap_or("dams".into()));
        let file = file.only(|key| {
            is_own && assigned.get(key).is_none() && (!is_of_a_method(key) || key.starts_with(&own_table))
        });
        file.keys().chain(assigned.keys()).map(String::from).collect()
    }

    fn assigned_table(&self) -> Table {
        let layers = self.assignments.iter().map(|(parts, value)| nested(parts, value.clone()));
        layers.fold(Table::new(), merge)
    }

    /// All that the user has said for one method. A table that is assigned whole replaces the file's.
    pub(super) fn given(&self, choice: Choice) -> Result<Table, Error> {
        let mut file = choice.select(self.table.clone())?;
        for (parts, _) in self.assignments.iter().filter(|(_, value)| value.is_table()) {
            let (last, path) = parts.split_last().expect("a key has a part");
            let home = path.iter().try_fold(&mut file, |table, part| table.get_mut(part)?.as_table_mut());
            home.map(|table| table.remove(last));
        }
        Ok(overlay(file, choice.select(self.assigned_table())?))
    }
}

pub(crate) fn split_assignment(assignment: &str) -> Result<(&str, &str), Error> {
    let parts = assignment.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
    parts.ok_or_else(|| Error::Input(format!("`{assignment:.80}` has no value: expected KEY=VALUE")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(assignments: &[&str]) -> Value {
        let draft = Draft::parse("env = { id = 'cheetah-vel-v1', engine = 'simd' }", "draft".as_ref());
        draft.unwrap().with(assignments).unwrap().given(Choice { kind: "", kinds: &[] }).unwrap()["env"]
            .clone()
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
        assert_eq!(env(&["env.id=navigation-v1", "env.python=mine:Env"]), expected);
    }

    #[test]
    fn no_order_drops_an_assignment() {
        let mut assignments =
            ["env={ horizon = 3 }", "env.python=mine:Env", "env.kwargs.size=3", "env.engine=simd"];
        let expected = parse_value("{ horizon = 3, python = 'mine:Env', kwargs.size = 3, engine = 'simd' }");
        let mut rng = quickpaw_envs::Stream::new(0).rng();
        for _ in 0..50 {
            rand::seq::SliceRandom::shuffle(&mut assignments[..], &mut rng);
            assert_eq!(env(&assignments), expected, "{assignments:?}");
        }
    }

    #[test]
    fn a_flag_that_would_undo_an_assignment_is_refused() {
        let flagged = |assignment: &str, key: &str, value: &str| {
            Draft::new(Table::new(), "").with(&[assignment]).unwrap().set_by(
                "--flag",
                key,
                parse_value(value),
            )
        };
        assert!(flagged("env.engine=simd", "env.engine", "simd").is_ok());
        assert!(flagged("env.horizon=3", "env.id", "navigation-v1").is_ok());
        assert!(flagged("env={ engine = 'simd' }", "env.engine", "rapier").is_err());
        assert!(flagged("env.id=navigation-v1", "env.python", "mine:Env").is_err());
        assert!(flagged("iterations=3", "env_steps", "100").is_err());
    }
}
