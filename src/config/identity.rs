//! What a config is called in outputs, and which of its settings make it the same as another.

use quickpaw_envs::python_sources;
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
        if let Some(name) = &self.recorded_name {
            return name.clone();
        }
        match self.text("agent", "kind").unwrap_or_default() {
            "rl2" => "RL²".into(),
            "varibad" => "VariBAD".into(),
            "multitask" if self.flat().get("agent.multitask.fine_tune") == Some("true") => {
                "MULTITASK (fine-tuned)".into()
            }
            // It is given the tasks' true values in training, which no other method is.
            "dams" if self.has_posterior() => "DAMS (posterior)".into(),
            kind => kind.to_uppercase(),
        }
    }

    /// The same in JSON, where DAMS has one name.
    pub(crate) fn method_id(&self) -> String {
        if self.has_posterior() { "dams".into() } else { self.method().to_lowercase() }
    }

    pub(crate) fn has_posterior(&self) -> bool {
        self.text("agent", "kind") == Some("dams")
            && self.resolved["agent"]["dams"]["context"].as_str() == Some("posterior")
    }

    /// The engine and the overrides: what must stand beside the id wherever a return does.
    pub(crate) fn env_notes(&self) -> Vec<String> {
        let engine = self.engine().map(|engine| format!("{engine} engine"));
        engine.into_iter().chain(self.env_overrides.clone()).collect()
    }

    /// The environment and its notes, on one line. Long formulas and lists are cut short.
    pub(crate) fn env_label(&self) -> String {
        let short = self.env_notes().into_iter().map(|note| {
            let line = Vec::from_iter(note.split_whitespace()).join(" ");
            if line.chars().count() > 60 { format!("{line:.59}…") } else { line }
        });
        [vec![self.env_id().to_owned()], short.collect()].concat().join(", ")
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

    /// A checksum of a Python environment's own modules, and of its pickle. There is none for code that is installed.
    pub(crate) fn code_checksum(&self) -> Option<String> {
        let name = self.text("env", "python")?;
        let pickle = self.family.files().pop().map(|(_, text)| text);
        let mut texts = python_sources(name, self.text("env", "python_path")?.as_ref(), pickle.as_deref());
        let saved = pickle.and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
        let stated = saved.and_then(|saved| saved["checksum"].as_str().map(String::from));
        if texts.is_empty() {
            return stated;
        }
        texts.extend(stated);
        Some(checksum_of_lines(texts.iter().map(String::as_str)))
    }

    /// Whether its environment is Python's.
    pub(crate) fn runs_python(&self) -> bool {
        self.text("env", "python").is_some()
    }

    /// The settings that decide the run's numbers.
    pub(crate) fn identity(&self) -> Flat {
        self.flat().identity()
    }

    /// Those of the environment and its tasks, which hold for any method.
    pub(crate) fn problem(&self) -> Flat {
        self.identity().only(|key| key.starts_with("env.") || key.starts_with("tasks."))
    }

    /// The settings that decide what the policy computes from its weights.
    pub(crate) fn network(&self) -> Flat {
        self.identity()
            .only(|key| key.starts_with("agent.") && self.network_keys.iter().any(|own| own == key))
    }

    /// The settings that seeds of one experiment have in common.
    pub(crate) fn experiment(&self) -> Flat {
        if let Some(name) = &self.recorded_name {
            let mut own = self.problem();
            own.set("agent.kind", name.clone());
            return own;
        }
        let identity = self.identity();
        self.flat().only(|key| key != "seed" && (identity.get(key).is_some() || key == self.budget.key()))
    }
}

/// A checksum that stays when git gives a copy of `texts` other line ends.
fn checksum_of_lines<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let lines = texts.flat_map(str::lines);
    format!("{:08x}", lines.fold(0, |sum, line| crc32c::crc32c_append(sum, line.as_bytes())))
}
