//! Checks a draft, and fills in every default.

use std::path::Path;

use quickpaw_agents::LearnerSettings;
use quickpaw_envs::Settings;
use toml::{Table, Value};

use super::draft::Draft;
use super::flat::{Flat, typed};
use super::keys::{BOOKKEEPING, MAX_ITERATIONS, MAX_SEED, SELECTORS};
use super::splits::Splits;
use super::{Budget, Config, defaults};
use crate::{Error, Registry, files};

impl Config {
    /// Reads a TOML file or a built-in config, and applies `assignments` such as `"batch.tasks=20"`.
    ///
    /// # Errors
    /// [`Error::Input`] if there is no such config, or if a key, a value or a file that it names is
    /// invalid. [`Error::Failed`] if the environment cannot be built for another reason.
    pub fn load(name: impl AsRef<Path>, assignments: &[&str], registry: &Registry) -> Result<Self, Error> {
        Self::resolve(&Draft::find(name.as_ref())?.with(assignments)?, registry)
    }

    /// Checks `draft` and builds its environment. A fault of the input names the file that it came from.
    pub(crate) fn resolve(draft: &Draft, registry: &Registry) -> Result<Self, Error> {
        Self::read(draft, registry).map_err(|error| match error {
            Error::Input(cause) => files::bad_input(&draft.origin)(cause),
            other => other,
        })
    }

    fn read(draft: &Draft, registry: &Registry) -> Result<Self, Error> {
        let folder = files::parent(&draft.origin);
        let kinds = LearnerSettings::kinds(registry);
        let layers = |kind: &str| {
            let given = defaults::expand(draft.table.clone(), kind, &kinds)?;
            let env = given.get("env").and_then(Value::as_table).cloned().unwrap_or_default();
            // Without an entry, reading the table says what is wrong with `[env]`.
            let entry = registry.select(&mut Settings::new("env", env)).ok();
            let under = entry.map(|entry| defaults::of_entry(entry, &given, kind, &kinds)).transpose()?;
            Ok::<_, Error>((defaults::with_defaults(given.clone(), under.unwrap_or_default()), given, entry))
        };
        let plain = layers("")?.0;
        let kind = plain.get("agent").and_then(|agent| agent.get("kind")?.as_str());
        let (table, given, entry) = layers(kind.unwrap_or(kinds[0]))?;
        let Some(entry) = entry else { return Self::read_table(table, folder, registry) };
        Self::read_table(table.clone(), folder, registry).map_err(|error| match error {
            Error::Input(cause) if names_key(&cause, &table) && !names_key(&cause, &given) => {
                Error::Input(format!("in the defaults of {}: {cause}", entry.id))
            }
            other => other,
        })
    }

    /// Reads `table`, whose paths are relative to `folder`.
    fn read_table(table: Table, folder: &Path, registry: &Registry) -> Result<Self, Error> {
        let mut top = Settings::new("", table).in_folder(folder);
        let seed = top.count("seed", 0, 0..=MAX_SEED as usize)? as u64;
        let (entry, family) = top.section("env", |env| {
            let entry = registry.select(env)?;
            Ok((entry.clone(), entry.build(env)?))
        })?;
        let overrides = top.overrides().iter();
        let env_overrides = overrides
            .filter(|(key, _)| {
                key.strip_prefix("env.").is_some_and(|key| key != "engine" && !SELECTORS.contains(&key))
            })
            .filter(|(key, _)| !BOOKKEEPING.contains(&&**key))
            .map(|(key, value)| format!("{key}={}", typed(value)))
            .collect();

        let budget = Budget::read(&mut top)?;
        let keep_every = top.count("keep_every", 0, 0..=MAX_ITERATIONS)?;
        let eval_every = top.count("eval_every", 0, 0..=MAX_ITERATIONS)?;
        let init = top.checked("init", String::new(), "the path of a run or a checkpoint", |_| true)?;
        let learner = LearnerSettings::read_with(&mut top, Table::new(), registry)?;
        learner.check(family.spaces())?;
        let splits = top.section("tasks", |table| Splits::read(table, &*family))?;

        let mut resolved = top.finish()?;
        resolved.get_mut("agent").and_then(Value::as_table_mut).map(hoist);
        let init = (!init.is_empty()).then(|| folder.join(init));
        Ok(Self {
            seed,
            budget,
            keep_every,
            eval_every,
            splits,
            drawn_sets: Default::default(),
            init,
            entry,
            family: family.into(),
            learner,
            env_overrides,
            resolved,
        })
    }

    pub(crate) fn with_seed(&self, seed: u64) -> Self {
        let mut config = Self { seed, ..self.clone() };
        config.resolved["seed"] = (seed as i64).into();
        config
    }
}

/// Whether the first key that `message` names is in `table`.
fn names_key(message: &str, table: &Table) -> bool {
    let named = message.split('`').nth(1).unwrap_or_default();
    Flat::of(table)
        .keys()
        .any(|key| key.strip_prefix(named).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

/// Moves what the method in use resolved to up into `[agent]`, and leaves in each method's table
/// only what differs from it. The result means the same, and reads as a user would write it.
fn hoist(agent: &mut Table) {
    let mut shared =
        agent[agent["kind"].as_str().unwrap_or_default()].as_table().cloned().unwrap_or_default();
    // A method's own key may have the name of one that only `[agent]` has, such as `backend`.
    let tables = || agent.values().filter_map(Value::as_table);
    shared.retain(|key, _| agent.contains_key(key) && tables().all(|own| own.contains_key(key)));
    for own in agent.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        own.retain(|key, value| shared.get(key) != Some(value));
    }
    agent.extend(shared);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::BUILT_IN;

    fn load(name: &str, assignments: &[&str]) -> Config {
        Config::load(name, assignments, &Registry::builtin()).unwrap()
    }

    #[test]
    fn a_resolved_config_resolves_to_itself_and_can_still_change_method() {
        for (name, text) in BUILT_IN {
            // The others give each method a batch and an optimiser of its own.
            let is_for_all = !text.contains("preset") && !name.ends_with("reference");
            let switches = [("dams", "maml"), ("maml", "dams"), ("bruno", "maml")];
            let own = load(name, &[]).flat().get("agent.kind").unwrap().to_owned();
            let none = [(&*own, &*own)];
            for (kind, other) in if is_for_all { &switches[..] } else { &none } {
                let config = load(name, &[&format!("agent.kind={kind}")]);
                let saved =
                    Draft { table: config.resolved.to_string().parse().unwrap(), origin: name.into() };
                let again = Config::resolve(&saved, &Registry::builtin()).unwrap();
                assert_eq!((&again.resolved, &again.learner), (&config.resolved, &config.learner));

                let switch = [&*format!("agent.kind={other}")];
                let switched = Config::resolve(&saved.with(&switch).unwrap(), &Registry::builtin()).unwrap();
                assert_eq!(switched.learner, load(name, &switch).learner, "{name}");
            }
        }
    }

    #[test]
    fn every_method_takes_every_config_that_its_actions_allow() {
        for (name, _) in
            BUILT_IN.iter().filter(|(name, _)| !name.ends_with("reference") && !name.ends_with("sac"))
        {
            for kind in LearnerSettings::methods() {
                let config = Config::load(name, &[&format!("agent.kind={kind}")], &Registry::builtin());
                let is_refused = kind == "pearl" && ["gridworld", "bandit"].contains(name);
                let message = config.err().map(|error| error.to_string());
                assert_eq!(
                    message.as_ref().map(|text| text.contains("discrete")),
                    is_refused.then_some(true),
                    "{message:?}"
                );
            }
        }
    }

    #[test]
    fn an_assignment_beats_the_protocol_and_the_methods_table() {
        let rate =
            |assignments: &[&str]| load("navigation", assignments).resolved["agent"]["inner_lr"].clone();
        assert_eq!(rate(&["agent.kind=maml"]), 0.5.into());
        assert_eq!(rate(&["agent.kind=maml", "agent.maml.inner_lr=0.3"]), 0.3.into());
        assert_eq!(rate(&["agent.kind=maml", "agent.maml.inner_lr=0.3", "agent.inner_lr = 1"]), 1.0.into());
    }

    #[test]
    fn only_real_overrides_are_labelled() {
        assert_eq!(load("cheetah-vel", &["env.horizon=200"]).env_label(), "cheetah-vel-v1, rapier engine");
        let label = load("cheetah-vel", &["env.engine=planar", "env.task.goal={uniform=[2,3]}"]).env_label();
        assert_eq!(label, "cheetah-vel-v1, planar engine, env.task.goal={ uniform = [2.0, 3.0] }");
    }
}
