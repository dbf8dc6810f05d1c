//! The one merge of settings. From the bottom up, its layers are the usual preset, the environment's defaults, the
//! config's own `preset`, the file, and the assignments. Each may have a table `[when.KIND]`, which overrides that layer's keys for one method.

use quickpaw_envs::{Entry, Settings};
use toml::{Table, Value};

use super::budget::BUDGET_KEYS;
use super::keys::{SELECTORS, WHEN};
use crate::Error;

const PRESETS: [(&str, &str); 5] = [
    ("oneshot", include_str!("../../configs/presets/oneshot.toml")),
    ("locomotion", include_str!("../../configs/presets/locomotion.toml")),
    ("exploration", include_str!("../../configs/presets/exploration.toml")),
    ("exploration-ppo", include_str!("../../configs/presets/exploration-ppo.toml")),
    // The papers' protocol is what each key has where it is read.
    (PAPER, ""),
];
pub(crate) const PAPER: &str = "paper";

/// `over` on top of `under`, key by key. Of the two budgets, and of the keys that select an environment, that of
/// `over` stays.
pub(crate) fn merge(mut under: Table, over: Table) -> Table {
    let displace = |under: &mut Table, over: &Table, rivals: &[&str]| {
        if rivals.iter().any(|key| over.contains_key(*key)) {
            under.retain(|key, _| over.contains_key(key) || !rivals.contains(&key));
        }
    };
    displace(&mut under, &over, &BUDGET_KEYS);
    if let Some((under, over)) = both(&mut under, &over, "env") {
        displace(under, over, &SELECTORS);
    }
    extend(&mut under, over);
    under
}

fn extend(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Table(under)), Value::Table(over)) => extend(under, over),
            (_, value) => drop(under.insert(key, value)),
        }
    }
}

fn both<'a>(under: &'a mut Table, over: &'a Table, key: &str) -> Option<(&'a mut Table, &'a Table)> {
    under.get_mut(key)?.as_table_mut().zip(over.get(key)?.as_table())
}

/// One layer on top of another. Nothing of `under` stays that would undo a key of `over`, or clash with it.
pub(super) fn overlay(mut under: Table, over: Table) -> Table {
    if let Some((agent, over)) = both(&mut under, &over, "agent") {
        for method in agent.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
            method.retain(|key, _| !over.contains_key(key));
        }
    }
    if let Some((env, over)) = both(&mut under, &over, "env") {
        let selector = |table: &Table| SELECTORS.into_iter().find(|key| table.contains_key(*key));
        if selector(env).zip(selector(over)).is_some_and(|(old, new)| old != new) {
            env.retain(|key, _| ["horizon", "oracle"].contains(&key));
        }
        env.retain(|key, _| key != "pickle" || !over.contains_key("python"));
    }
    merge(under, over)
}

/// The method whose `[when]` counts, among all that a config may name.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub kind: &'a str,
    pub kinds: &'a [&'a str],
}

impl Choice<'_> {
    /// Replaces the `when` of `layer` by the keys for this method.
    pub fn select(self, mut layer: Table) -> Result<Table, Error> {
        let given = Table::from_iter(layer.remove(WHEN).map(|when| (WHEN.to_owned(), when)));
        Settings::new("", given).section(WHEN, |tables| {
            for &name in self.kinds {
                let keys = tables.checked(name, Table::new(), "a table of keys", |_| true)?;
                if name.eq_ignore_ascii_case(self.kind) {
                    layer = overlay(layer, keys);
                }
            }
            Ok(layer)
        })
    }

    /// Replaces the `preset` of `layer` by its keys. A run's own config then does not change with the preset.
    pub fn with_preset(self, mut layer: Table) -> Result<Table, Error> {
        let Some(name) = layer.remove("preset") else { return Ok(layer) };
        let text = Settings::new("", Table::from_iter([("preset".to_owned(), name)]))
            .choice("preset", None, &PRESETS)?;
        let preset = text.parse().map_err(|cause| Error::Failed(format!("the preset: {cause}")))?;
        Ok(overlay(self.with_preset(self.select(preset)?)?, layer))
    }

    /// The layer that goes under a config with this `preset`: the environment's own settings, on the usual preset if
    /// the config has none.
    pub fn defaults(self, entry: &Entry, preset: Option<&Value>) -> Result<Table, Error> {
        let fault = |cause: String| Error::Failed(format!("the defaults of {}: {cause}", entry.id));
        let is_paper = preset.and_then(Value::as_str).is_some_and(|name| name.eq_ignore_ascii_case(PAPER));
        let text = if is_paper && entry.defaults.is_empty() { entry.protocol } else { entry.defaults };
        let mut defaults = text.parse::<Table>().map_err(|cause| fault(cause.to_string()))?;
        if defaults.contains_key("env") {
            return Err(fault("expected no `env`, whose defaults are given where its keys are read".into()));
        }
        if preset.is_none() {
            defaults.entry("preset").or_insert(PRESETS[0].0.into());
        }
        self.select(defaults)
            .and_then(|layer| self.with_preset(layer))
            .map_err(|cause| fault(cause.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use crate::config::{Budget, Config};
    use crate::{Error, Registry};

    fn load(defaults: &'static str, assignments: &[&str]) -> Result<Config, Error> {
        let registry = Registry::builtin();
        let mut entry = registry.entries().iter().find(|entry| entry.id == "navigation-v1").unwrap().clone();
        entry.defaults = defaults;
        Config::load("navigation", assignments, &registry.with(entry))
    }

    #[test]
    fn every_key_of_an_environments_defaults_counts_until_it_is_overridden() {
        let defaults = "env_steps = 900\neval_every = 2\nbatch = { tasks = 3, episodes = 5 }\n\
                        trpo.max_kl = 0.5\ntasks.test = 4\nagent = { kind = 'maml', maml.inner_lr = 0.25 }";
        let config = load(defaults, &[]).unwrap();
        assert_eq!(config.budget, Budget::EnvSteps(900));
        for (key, value) in [
            ("eval_every", "2"),
            ("batch.tasks", "3"),
            ("trpo.max_kl", "0.5"),
            ("tasks.test", "4"),
            ("agent.kind", "maml"),
            ("agent.inner_lr", "0.25"),
        ] {
            assert_eq!(config.flat().get(key), Some(value));
        }
        let config = load(defaults, &["iterations=7", "batch.tasks=9", "agent.inner_lr=1"]).unwrap();
        assert_eq!(config.budget, Budget::Iterations(7));
        assert_eq!([config.learner.tasks(), config.learner.episodes()], [9, 5]);
        assert_eq!(config.flat().get("agent.inner_lr"), Some("1.0"));

        let config = load(defaults, &["preset=oneshot"]).unwrap();
        assert_eq!([config.learner.tasks_for(200.0, 1e9), config.eval_every], [16, 2]);
        assert_eq!(load("preset = 'oneshot'", &[]).unwrap().learner.episodes(), 1);
    }

    #[test]
    fn a_table_for_one_method_overrides_its_own_layer_and_none_above() {
        let defaults = "batch.tasks = 3\niterations = 9\nwhen.rl2 = { batch.tasks = 5, env_steps = 70 }";
        let tasks = |assignments: &[&str]| load(defaults, assignments).unwrap().learner.tasks();
        assert_eq!(
            [tasks(&[]), tasks(&["agent.kind=RL2"]), tasks(&["agent.kind=rl2", "batch.tasks=4"])],
            [3, 5, 4]
        );
        assert_eq!(load(defaults, &["agent.kind=rl2"]).unwrap().budget, Budget::EnvSteps(70));
        assert_eq!(tasks(&["batch.tasks=4", "when.dams.batch.tasks=6"]), 6);
        assert_eq!(tasks(&["when.dams.batch.tasks=6", "batch.tasks=4"]), 6);
        let message = load(defaults, &["when.rl3.batch.tasks=6"]).err().unwrap().to_string();
        assert!(message.contains("when.rl3") && message.contains("rl2"), "{message}");
    }

    #[test]
    fn a_wrong_default_is_traced_to_its_environment() {
        for defaults in
            ["batch.taks = 3", "bacth.tasks = 3", "agent.hiden = [3]", "trpo.max_kl = -1", "env.horizon = 3"]
        {
            let message = load(defaults, &[]).err().unwrap().to_string();
            assert!(message.contains("the defaults of navigation-v1"), "{message}");
        }
        let message = load("batch.tasks = 3", &["batch.tasks=0"]).err().unwrap().to_string();
        assert!(!message.contains("defaults"), "{message}");
    }
}
