//! What a config is called in outputs, and which of its settings make it the same as another.

use toml::Value;

use super::Config;
use super::flat::Flat;
use super::keys::SELECTORS;

impl Config {
    pub(super) fn text(&self, table: &str, key: &str) -> Option<&str> {
        self.resolved.get(table)?.get(key)?.as_str()
    }

    /// What the environment is called: an id, the name of a robot's file, or `module:name`.
    pub(crate) fn env_id(&self) -> &str {
        let name = SELECTORS.iter().find_map(|key| self.text("env", key)).unwrap_or_default();
        name.strip_prefix("robot/").unwrap_or(name)
    }

    pub(crate) fn engine(&self) -> Option<&str> {
        self.text("env", "engine")
    }

    /// The method's name, as papers write it.
    pub(crate) fn method(&self) -> String {
        match self.text("agent", "kind").unwrap_or_default() {
            "rl2" => "RL²".into(),
            "varibad" => "VariBAD".into(),
            kind => kind.to_uppercase(),
        }
    }

    /// The engine and the overrides: what must stand beside the id wherever a return does.
    pub(crate) fn env_notes(&self) -> Vec<String> {
        let engine = self.engine().map(|engine| format!("{engine} engine"));
        engine.into_iter().chain(self.env_overrides.clone()).collect()
    }

    pub(crate) fn env_label(&self) -> String {
        [vec![self.env_id().to_owned()], self.env_notes()].concat().join(", ")
    }

    /// Every setting, and a checksum of a robot's files.
    pub(crate) fn flat(&self) -> Flat {
        let mut table = self.resolved.clone();
        let files = self.family.files();
        if let (Some(Value::Table(env)), [_, ..]) = (table.get_mut("env"), &files[..])
            && !env.contains_key("pickle")
        {
            let checksum = checksum_of_lines(files.iter().map(|(_, text)| text.as_str()));
            env.insert("robot_checksum".into(), checksum.into());
        }
        Flat::of(&table)
    }

    /// The settings that decide the run's numbers.
    pub(crate) fn identity(&self) -> Flat {
        self.flat().identity()
    }

    /// The settings that seeds of one experiment have in common.
    pub(crate) fn experiment(&self) -> Flat {
        let identity = self.identity();
        // A schedule runs over the budget, which then decides every number.
        let is_paced = |key: &str| self.learner.has_schedule() && key == self.budget.key();
        self.flat().only(|key| key != "seed" && (identity.get(key).is_some() || is_paced(key)))
    }
}

/// A checksum that stays when git gives a copy of `texts` other line ends.
pub(super) fn checksum_of_lines<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let lines = texts.flat_map(str::lines);
    format!("{:08x}", lines.fold(0, |sum, line| crc32c::crc32c_append(sum, line.as_bytes())))
}
