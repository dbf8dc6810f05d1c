//! An experiment's settings, checked once.

mod draft;
mod flat;
mod splits;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quickpaw_agents::LearnerSettings;
use quickpaw_bayes::Device;
use quickpaw_envs::{Family, Settings};
use toml::{Table, Value};

pub(crate) use self::draft::{BUILT_IN, Draft, parse_value, split_assignment};
pub(crate) use self::flat::{Flat, typed};
pub use self::splits::Split;
use self::splits::Splits;
use crate::{Error, Registry, files, machine};

pub(crate) const MAX_ITERATIONS: usize = 10_000_000;
/// TOML has no larger integers.
pub(crate) const MAX_SEED: u64 = i64::MAX as u64;
/// Keys that decide how long a run is, what it keeps and where things are, and none of its numbers.
const BOOKKEEPING: [&str; 5] = ["iterations", "keep_every", "eval_every", "env.python_path", "env.timeout"];
/// The keys of `[env]` of which one says what the environment is.
const SELECTORS: [&str; 3] = ["id", "robot", "python"];

/// A checked experiment: an environment, an agent, and how to train it.
#[derive(Clone)]
pub struct Config {
    pub(crate) seed: u64,
    pub(crate) iterations: usize,
    /// Iterations between snapshots, or 0 for none.
    pub(crate) keep_every: usize,
    /// Iterations between tests on held-out tasks, or 0 for none.
    pub(crate) eval_every: usize,
    pub(crate) splits: Splits,
    /// The run or checkpoint that the first parameters come from.
    pub(crate) init: Option<PathBuf>,
    pub(crate) family: Arc<dyn Family>,
    pub(crate) learner: LearnerSettings,
    /// `KEY=VALUE` for each way, the engine apart, in which the environment is not its id's.
    pub(crate) env_overrides: Vec<String>,
    /// Every setting, as `config.toml` has it.
    pub(crate) resolved: Table,
}

impl Config {
    /// What to lower where memory is short.
    const REMEDY: &str = "batch.tasks, batch.episodes, env.horizon or agent.hidden";

    /// Reads a TOML file or a built-in config, and applies `assignments` such as `"batch.tasks=20"`.
    pub fn load(name: impl AsRef<Path>, assignments: &[&str], registry: &Registry) -> Result<Self, Error> {
        Self::resolve(&Draft::find(name.as_ref())?.with(assignments)?, registry)
    }

    pub(crate) fn resolve(draft: &Draft, registry: &Registry) -> Result<Self, Error> {
        Self::read(draft, registry).map_err(|error| match error {
            Error::Input(cause) => files::bad_input(&draft.origin)(cause),
            other => other,
        })
    }

    fn read(draft: &Draft, registry: &Registry) -> Result<Self, Error> {
        let mut top = Settings::new("", draft.table.clone()).in_folder(files::parent(&draft.origin));
        let seed = top.count("seed", 0, 0..=MAX_SEED as usize)? as u64;
        let (family, defaults) = top.section("env", |env| {
            let entry = registry.select(env)?;
            Ok((entry.build(env)?, entry.defaults))
        })?;
        let overrides = top.overrides().iter();
        let env_overrides = overrides
            .filter(|(key, _)| {
                key.strip_prefix("env.").is_some_and(|key| key != "engine" && !SELECTORS.contains(&key))
            })
            .filter(|(key, _)| !BOOKKEEPING.contains(&&**key))
            .map(|(key, value)| format!("{key}={}", typed(value)))
            .collect();

        let mut protocol: Table = defaults
            .parse()
            .map_err(|error| Error::Failed(format!("the environment's defaults: {error}")))?;
        let agent = protocol.remove("agent").and_then(|agent| agent.try_into().ok()).unwrap_or_default();
        let iterations = Settings::new("", protocol).count("iterations", 500, 0..=MAX_ITERATIONS)?;
        let iterations = top.count("iterations", iterations, 0..=MAX_ITERATIONS)?;
        let keep_every = top.count("keep_every", 0, 0..=MAX_ITERATIONS)?;
        let eval_every = top.count("eval_every", 0, 0..=MAX_ITERATIONS)?;
        let init = top.checked("init", String::new(), "the path of a run or a checkpoint", |_| true)?;
        let learner = LearnerSettings::read_with(&mut top, agent, registry)?;
        let splits = top.section("tasks", |table| Splits::read(table, &*family))?;

        let mut resolved = top.finish()?;
        resolved.get_mut("agent").and_then(Value::as_table_mut).map(hoist);
        let init = (!init.is_empty()).then(|| files::parent(&draft.origin).join(init));
        Ok(Self {
            seed,
            iterations,
            keep_every,
            eval_every,
            splits,
            init,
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

    fn text(&self, table: &str, key: &str) -> Option<&str> {
        self.resolved.get(table)?.get(key)?.as_str()
    }

    /// An id, the name of a robot's file, or `module:name`.
    pub(crate) fn env_id(&self) -> &str {
        let name = SELECTORS.iter().find_map(|key| self.text("env", key)).unwrap_or_default();
        name.strip_prefix("robot/").unwrap_or(name)
    }

    pub(crate) fn engine(&self) -> Option<&str> {
        self.text("env", "engine")
    }

    /// The method's name, as papers write it.
    pub(crate) fn method(&self) -> String {
        self.text("agent", "kind").unwrap_or_default().to_uppercase()
    }

    /// The engine and the overrides: what must stand beside the id wherever a return does.
    pub(crate) fn env_notes(&self) -> Vec<String> {
        let engine = self.engine().map(|engine| format!("{engine} engine"));
        engine.into_iter().chain(self.env_overrides.clone()).collect()
    }

    pub(crate) fn env_label(&self) -> String {
        [vec![self.env_id().to_owned()], self.env_notes()].concat().join(", ")
    }

    /// Every setting, and a checksum of the environment's files.
    pub(crate) fn flat(&self) -> Flat {
        let (mut table, files) = (self.resolved.clone(), self.family.files());
        if let (Some(Value::Table(env)), [_, ..]) = (table.get_mut("env"), &files[..]) {
            // A copy that git has given other line ends is the same robot.
            let lines = files.iter().flat_map(|(_, text)| text.lines());
            let checksum = lines.fold(0, |sum, line| crc32c::crc32c_append(sum, line.as_bytes()));
            env.insert("robot_checksum".into(), format!("{checksum:08x}").into());
        }
        Flat::of(&table)
    }

    /// The settings that decide the run's numbers.
    pub(crate) fn identity(&self) -> Flat {
        let own = format!("agent.{}.", self.text("agent", "kind").unwrap_or_default());
        let is_unused =
            |key: &str| key.starts_with("agent.") && key.matches('.').count() > 1 && !key.starts_with(&own);
        self.flat().only(|key| !BOOKKEEPING.contains(&key) && !is_unused(key))
    }

    /// What seeds of one experiment have in common.
    pub(crate) fn experiment(&self) -> Flat {
        self.identity().only(|key| key != "seed")
    }

    /// An upper estimate of the bytes that an iteration needs.
    pub(crate) fn training_memory(&self, threads: NonZeroUsize) -> f64 {
        let batch = [1 + self.learner.inner_steps(), self.learner.tasks(), self.learner.episodes()];
        self.learner.memory(self.family.spaces(), batch, threads.get())
    }

    pub(crate) fn require_training_memory(&self, threads: NonZeroUsize) -> Result<(), Error> {
        machine::require_memory(self.training_memory(threads), Self::REMEDY)
    }

    pub(crate) fn require_device_memory(&self, device: &Device) -> Result<(), Error> {
        let needed = self.learner.device_memory(self.family.spaces());
        match device.free_memory().filter(|&free| (free as f64) < needed) {
            None => Ok(()),
            Some(free) => Err(Error::Input(format!(
                "this needs about {:.1} GB on the GPU, which has {:.1} GB free: lower {}, or use --device cpu",
                needed / 1e9,
                free as f64 / 1e9,
                Self::REMEDY
            ))),
        }
    }
}

/// Moves what the method in use resolved to up into `[agent]`, and leaves in each method's table
/// only what differs from it. The result means the same, and reads as a user would write it.
fn hoist(agent: &mut Table) {
    let kind = agent["kind"].as_str().unwrap_or_default();
    for (key, value) in agent[kind].as_table().cloned().unwrap_or_default() {
        if let Some(shared) = agent.get_mut(&key) {
            *shared = value;
        }
    }
    let shared = agent.clone();
    for own in agent.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        own.retain(|key, value| shared.get(key) != Some(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str, assignments: &[&str]) -> Config {
        Config::load(name, assignments, &Registry::builtin()).unwrap()
    }

    #[test]
    fn a_resolved_config_resolves_to_itself_and_can_still_change_method() {
        for (name, _) in BUILT_IN {
            for (kind, other) in [("dams", "maml"), ("maml", "dams"), ("bruno", "maml")] {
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
