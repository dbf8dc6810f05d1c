//! Starts from the policy of another run.

use std::path::Path;

use quickpaw_agents::LearnerSettings;
use quickpaw_envs::Settings;

use super::Training;
use crate::config::{Config, Draft, Flat, PRIOR, parse_value};
use crate::run::Checkpoint;
use crate::run::layout::{CHECKPOINT, INIT, RECORD};
use crate::trainer::Trainer;
use crate::{Error, Registry, files};

/// The keys of a network that no assignment may change: its tensors could fit and mean something else.
const SHAPE: [&str; 4] = ["agent.kind", "agent.hidden", "agent.activation", "agent.dams.context"];

impl Training {
    /// Gives `draft` the network of the policy at `init`, but for the keys that are assigned. Returns what that
    /// changed, as `KEY=VALUE`.
    pub(crate) fn take_network(
        draft: &mut Draft,
        init: &Path,
        registry: &Registry,
    ) -> Result<Vec<String>, Error> {
        let source = read(init)?.settings;
        let own = Config::resolve(draft, registry)?;
        let mut settings = Settings::new("", source.table());
        LearnerSettings::read(&mut settings, own.family.spaces(), registry)
            .map_err(files::bad_input(init))?;
        let own = own.identity();
        let assigned = draft.assigned();
        let mut taken = Vec::new();
        let mut take = |draft: &mut Draft, key: &str| {
            let Some(value) = source.get(key).filter(|_| assigned.get(key).is_none()) else { return Ok(()) };
            taken.extend(own.get(key).filter(|own| *own != value).map(|_| format!("{key}={value}")));
            draft.set(key, parse_value(value))
        };
        // A run whose source has no value network may draw one of its own.
        let is_needed =
            |key: &&String| source.get("value.hidden") != Some("[]") || !key.starts_with("value.");
        settings.network_keys().iter().filter(is_needed).try_for_each(|key| take(draft, key))?;
        // SAC has a policy of its own kind, and a network may rule out the config's way of training it.
        let has_sac = |settings: &Flat| settings.get("optimizer") == Some("sac");
        if Config::resolve(draft, registry)
            .map_or(true, |config| has_sac(&config.identity()) != has_sac(&source))
        {
            take(draft, "optimizer")?;
        }
        if Config::resolve(draft, registry).is_err() {
            take(draft, "agent.inner_steps")?;
        }
        Ok(taken)
    }
}

/// Gives a new `trainer` the state at `init`.
pub(super) fn start_from(init: &Path, trainer: &mut Trainer) -> Result<(), Error> {
    let mut source = read(init)?;
    let shape = source.settings.only(|key| SHAPE.contains(&key));
    if let Some(contrast) = shape.contrast(&trainer.config.identity()) {
        return Err(files::bad_input(init)(format!("cannot start from this policy: there, {contrast}")));
    }
    trainer.config.learner.forget_training(&mut source.last.tensors);
    // Tasks with other values need other tensors for those, which start afresh.
    if source.settings.get(PRIOR) != trainer.config.flat().get(PRIOR) {
        let is_of_values =
            |name: &str| ["model.flow.", "particle_map", "value."].iter().any(|own| name.starts_with(own));
        let mut fresh = trainer.agent.lean_state();
        source.last.tensors.retain(|name, own| {
            !is_of_values(name) || fresh.get(name).is_some_and(|other| other.shape == own.shape)
        });
        fresh.retain(|name, _| is_of_values(name) && !source.last.tensors.contains_key(name));
        source.last.tensors.extend(fresh);
    }
    source.last.restore(&mut *trainer.agent, init)?;
    trainer.config.resolved["init"] = INIT.into();
    Ok(())
}

fn read(init: &Path) -> Result<Checkpoint, Error> {
    if init.join(RECORD).exists() {
        return Err(files::bad_input(init)("is a recorded run, and has no agent to start from"));
    }
    Checkpoint::read(&if init.is_dir() { init.join(CHECKPOINT) } else { init.to_owned() })
}
