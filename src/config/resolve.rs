//! Checks a draft, and fills in every default.

use std::sync::Arc;

use quickpaw_agents::LearnerSettings;
use quickpaw_envs::{Entry, Family, Settings};
use toml::{Table, Value};

use super::draft::Draft;
use super::flat::{Flat, typed};
use super::keys::{BOOKKEEPING, MAX_ITERATIONS, MAX_SEED, SELECTORS};
use super::layers::{Choice, overlay};
use super::splits::Splits;
use super::{Budget, Config, posterior};
use crate::{Error, Registry, files};

impl Config {
    /// Checks `draft` and builds its environment. A fault of the input names the file that it came from.
    pub(crate) fn resolve(draft: &Draft, registry: &Registry) -> Result<Self, Error> {
        Self::read(draft, registry).map_err(|error| match error {
            Error::Input(cause) => files::bad_input(&draft.origin)(cause),
            other => other,
        })
    }

    fn read(draft: &Draft, registry: &Registry) -> Result<Self, Error> {
        let kinds = &LearnerSettings::kinds(registry);
        let layers = |kind: &str| {
            let choice = Choice { kind, kinds };
            let given = draft.given(choice)?;
            let preset = given.get("preset").cloned();
            let given = choice.with_preset(given)?;
            let env = given.get("env").and_then(Value::as_table).cloned().unwrap_or_default();
            // Without an entry, reading the table says what is wrong with `[env]`.
            let entry = registry.select(&mut Settings::new("env", env)).ok();
            let defaults = entry.map_or(Ok(Table::new()), |entry| choice.defaults(entry, preset.as_ref()))?;
            Ok::<_, Error>((overlay(defaults.clone(), given), defaults))
        };
        let plain = layers("")?.0;
        let kind = plain.get("agent").and_then(|agent| agent.get("kind")?.as_str());
        let kind = kind.unwrap_or(kinds[0]);
        let (table, defaults) = layers(kind)?;

        let flat = Flat::of(&table);
        if let Some(key) = ["agent.dams.centre_rewards", "value.scale_rewards"]
            .into_iter()
            .find(|key| flat.get(key).is_some())
        {
            return Err(Error::Input(format!(
                "`{key}` is gone, and the units of rewards no longer matter: delete the key"
            )));
        }
        let mut top = Settings::new("", table).in_folder(files::parent(&draft.origin));
        let seed = top.count("seed", 0, 0..=MAX_SEED as usize)? as u64;
        let (entry, family) = top.section("env", |env| {
            let entry = registry.select(env)?;
            Ok((entry, Arc::<dyn Family>::from(entry.build(env)?)))
        })?;
        let read = |top: Settings| Self::read_training(top, kind, entry, &family, registry);
        let config = read(top).map_err(|error| {
            let mut alone = Settings::new("", defaults);
            drop(alone.count("seed", 0, 0..=usize::MAX).and(alone.section("env", |_| Ok(()))));
            match read(alone) {
                Err(own) if own == error => Error::Input(format!("in the defaults of {}: {error}", entry.id)),
                _ => error,
            }
        });
        Ok(config?.with_seed(seed))
    }

    /// Reads all of `top` that follows the environment.
    fn read_training(
        mut top: Settings,
        kind: &str,
        entry: &Entry,
        family: &Arc<dyn Family>,
        registry: &Registry,
    ) -> Result<Self, Error> {
        let overrides = top.overrides().iter();
        let env_overrides = overrides
            .filter(|(key, _)| {
                key.strip_prefix("env.").is_some_and(|key| {
                    !["engine", "scale_actions"].contains(&key) && !SELECTORS.contains(&key)
                })
            })
            .filter(|(key, _)| !BOOKKEEPING.contains(&&**key))
            .map(|(key, value)| format!("{key}={}", typed(value)))
            .collect();

        let budget = Budget::read(&mut top)?;
        let keep_every = top.count("keep_every", 0, 0..=MAX_ITERATIONS)?;
        let eval_every = top.count("eval_every", 0, 0..=MAX_ITERATIONS)?;
        let init = top.checked("init", String::new(), "the path of a run or a checkpoint", |_| true)?;
        let init = (!init.is_empty()).then(|| top.folder().join(init));
        let splits = top.section("tasks", |table| Splits::read(table, &**family))?;
        let context_note = match kind.eq_ignore_ascii_case("dams") {
            true => posterior::settle(top.given_mut(), &**family, &splits)?,
            false => None,
        };
        let agent = top.peek("agent").cloned();
        let learner = LearnerSettings::read(&mut top, family.spaces(), registry)?;

        let network_keys = top.network_keys().to_vec();
        let idle_keys =
            learner.idle_keys().into_iter().map(String::from).chain(top.idle_keys().to_vec()).collect();
        let mut resolved = top.finish()?;
        hoist(resolved["agent"].as_table_mut().expect("it was read as a table"), agent.as_ref());
        Ok(Self {
            seed: 0,
            budget,
            keep_every,
            eval_every,
            splits,
            drawn_sets: Default::default(),
            init,
            entry: entry.clone(),
            family: family.clone(),
            learner,
            env_overrides,
            network_keys,
            idle_keys,
            context_note,
            recorded_name: None,
            resolved,
        })
    }

    pub(crate) fn with_seed(&self, seed: u64) -> Self {
        let mut config = Self { seed, ..self.clone() };
        config.resolved["seed"] = (seed as i64).into();
        config
    }
}

/// Moves what the method in use resolved to up into `[agent]`, and leaves in each method's table only what differs from
/// it. Of another method's own keys, only the `given` ones stay. The result means the same, and reads as a user would
/// write it.
fn hoist(agent: &mut Table, given: Option<&Value>) {
    let kind = typed(&agent["kind"]);
    let mut shared = agent[&kind].as_table().cloned().unwrap_or_default();
    // A method's own key may have the name of one that only `[agent]` has.
    shared.retain(|key, _| {
        agent.get(key).is_some_and(|value| !value.is_table()) && !["kind", "backend"].contains(&key)
    });
    agent.retain(|name, value| {
        let Some(own) = value.as_table_mut() else { return true };
        let is_kept = |key: &str| name == kind || given.and_then(|given| given.get(name)?.get(key)).is_some();
        own.retain(|key, value| shared.get(key).map_or(is_kept(key), |hoisted| hoisted != value));
        !own.is_empty()
    });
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
            let is_for_all = text.contains("paper\"") && !name.ends_with("reference");
            let switches = [("dams", "maml"), ("maml", "dams"), ("bruno", "maml")];
            let own = load(name, &[]).flat().get("agent.kind").unwrap().to_owned();
            let none = [(&*own, &*own)];
            for (kind, other) in if is_for_all { &switches[..] } else { &none } {
                let config = load(name, &[&format!("agent.kind={kind}")]);
                let saved = Draft::complete(config.resolved.to_string().parse().unwrap(), name);
                let again = Config::resolve(&saved, &Registry::builtin()).unwrap();
                assert_eq!(again.resolved, config.resolved);

                let switch = [&*format!("agent.kind={other}")];
                let switched = Config::resolve(&saved.with(&switch).unwrap(), &Registry::builtin()).unwrap();
                assert_eq!(switched.identity(), load(name, &switch).identity(), "{name}");
            }
        }
    }

    #[test]
    fn every_method_takes_every_config_that_its_actions_allow() {
        for (name, _) in
            BUILT_IN.iter().filter(|(name, _)| !name.ends_with("reference") && !name.ends_with("sac"))
        {
            for kind in LearnerSettings::kinds(&Registry::builtin()) {
                let config = Config::load(name, &[&format!("agent.kind={kind}")], &Registry::builtin());
                let cause = match (*name, kind) {
                    ("gridworld" | "bandit", "pearl") => Some("discrete"),
                    ("cheetah-reversed", "maml") => Some("adapts by its rewards"),
                    _ => None,
                };
                match (config.err().map(|error| error.to_string()), cause) {
                    (Some(message), Some(cause)) => assert!(message.contains(cause), "{message}"),
                    (message, cause) => assert_eq!(message.as_deref(), cause),
                }
            }
        }
    }

    #[test]
    fn an_assignment_beats_the_files_table_for_the_method_and_no_assigned_one() {
        let rate =
            |assignments: &[&str]| load("navigation", assignments).resolved["agent"]["inner_lr"].clone();
        assert_eq!(rate(&["agent.kind=maml"]), 0.5.into());
        assert_eq!(rate(&["agent.kind=maml", "agent.maml.inner_lr=0.3"]), 0.3.into());
        assert_eq!(rate(&["agent.kind=maml", "agent.inner_lr = 1"]), 1.0.into());
        assert_eq!(rate(&["agent.kind=maml", "agent.maml.inner_lr=0.3", "agent.inner_lr = 1"]), 0.3.into());
    }

    #[test]
    fn only_real_overrides_are_labelled() {
        assert_eq!(load("cheetah-vel", &["env.horizon=200"]).env_label(), "cheetah-vel-v1, rapier engine");
        let label = load("cheetah-vel", &["env.engine=simd", "env.task.goal={uniform=[2,3]}"]).env_label();
        assert_eq!(label, "cheetah-vel-v1, simd engine, env.task.goal={ uniform = [2.0, 3.0] }");
    }
}
