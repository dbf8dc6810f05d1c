//! What lies under a config's own keys: its `preset`, and under that its environment's defaults. Each of
//! the three may have a table `[when.KIND]`, which overrides its keys for that method.

use quickpaw_envs::{Entry, Settings};
use toml::{Table, Value};

use super::budget::BUDGET_KEYS;
use super::keys::WHEN;
use crate::Error;

const PRESETS: [(&str, &str); 3] = [
    ("oneshot", include_str!("../../configs/presets/oneshot.toml")),
    ("locomotion", include_str!("../../configs/presets/locomotion.toml")),
    ("exploration", include_str!("../../configs/presets/exploration.toml")),
];

/// For a Python environment, whose steps are too slow for the usual batch of 1,600 episodes. With the
/// preset's own noise, which suits robots, a point in a plane seldom learns to find its goal.
const PYTHON: &str = "preset = 'oneshot'\nenv_steps = 1_000_000\npolicy.initial_std = 0.6";

/// Replaces the `preset` of `config` by its keys, and its `when` by the keys for the method `kind`, which must
/// be among `kinds`. A run's own config then has them all, and does not change with the preset.
pub(super) fn expand(mut config: Table, kind: &str, kinds: &[&str]) -> Result<Table, Error> {
    if let Some(when) = config.remove(WHEN) {
        let mut when = Settings::new("", Table::from_iter([(WHEN.to_owned(), when)]));
        let own = when.section(WHEN, |tables| {
            let mut own = Table::new();
            for &name in kinds {
                let keys = tables.checked(name, Table::new(), "a table of keys", |_| true)?;
                own.extend(keys.into_iter().filter(|_| name.eq_ignore_ascii_case(kind)));
            }
            Ok(own)
        })?;
        config = with_defaults(own, config);
    }
    let Some(name) = config.remove("preset") else { return Ok(config) };
    let text = Settings::new("", Table::from_iter([("preset".to_owned(), name)]))
        .choice("preset", None, &PRESETS)?;
    let preset = text.parse().map_err(|cause| Error::Failed(format!("the preset: {cause}")))?;
    Ok(with_defaults(config, expand(preset, kind, kinds)?))
}

/// The settings of an environment's protocol, for a `config` that has been expanded as these will be.
pub(super) fn of_entry(entry: &Entry, config: &Table, kind: &str, kinds: &[&str]) -> Result<Table, Error> {
    let text = if entry.id == "python" && !config.contains_key("batch") { PYTHON } else { entry.defaults };
    let fault = |cause: String| Error::Failed(format!("the defaults of {}: {cause}", entry.id));
    let defaults = text.parse::<Table>().map_err(|cause| fault(cause.to_string()))?;
    if defaults.contains_key("env") {
        return Err(fault("expected no `env`, whose defaults are given where its keys are read".into()));
    }
    expand(defaults, kind, kinds).map_err(|cause| fault(cause.to_string()))
}

/// Adds to `config` each of `defaults` that it does not override.
pub(super) fn with_defaults(mut config: Table, mut defaults: Table) -> Table {
    if BUDGET_KEYS.iter().any(|key| config.contains_key(*key)) {
        defaults.retain(|key, _| !BUDGET_KEYS.contains(&key));
    }
    // A key of the config's `[agent]` would otherwise lose to the defaults' table for the method.
    if let (Some(Value::Table(agent)), Some(given)) = (defaults.get_mut("agent"), config.get("agent")) {
        for own in agent.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
            own.retain(|key, _| given.get(key).is_none());
        }
    }
    underlay(&mut config, defaults);
    config
}

fn underlay(table: &mut Table, defaults: Table) {
    for (key, default) in defaults {
        match (table.get_mut(&key), default) {
            (Some(Value::Table(given)), Value::Table(defaults)) => underlay(given, defaults),
            (None, default) => drop(table.insert(key, default)),
            _ => {}
        }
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
        assert_eq!([config.learner.episodes(), config.eval_every], [1, 2]);
        assert_eq!(load("preset = 'oneshot'", &[]).unwrap().learner.episodes(), 1);
    }

    #[test]
    fn a_table_for_one_method_overrides_its_own_file_and_no_assignment() {
        let defaults = "batch.tasks = 3\niterations = 9\nwhen.rl2 = { batch.tasks = 5, env_steps = 70 }";
        let tasks = |assignments: &[&str]| load(defaults, assignments).unwrap().learner.tasks();
        assert_eq!(
            [tasks(&[]), tasks(&["agent.kind=RL2"]), tasks(&["agent.kind=rl2", "batch.tasks=4"])],
            [3, 5, 4]
        );
        assert_eq!(load(defaults, &["agent.kind=rl2"]).unwrap().budget, Budget::EnvSteps(70));
        assert_eq!(tasks(&["batch.tasks=4", "when.dams.batch.tasks=6"]), 6);
        assert_eq!(tasks(&["when.dams.batch.tasks=6", "batch.tasks=4"]), 4);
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
