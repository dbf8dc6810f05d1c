//! Starts from the policy of another run.

use std::path::Path;

use super::Training;
use crate::config::{Config, Draft, Flat, parse_value};
use crate::run::Checkpoint;
use crate::run::layout::{CHECKPOINT, INIT};
use crate::trainer::Trainer;
use crate::{Error, Registry, files};

/// The settings that a run must share with the one that it starts from.
const SHAPE: [&str; 4] = ["agent.kind", "agent.hidden", "agent.activation", CONTEXT];
const CONTEXT: &str = "agent.dams.context";
/// The others that decide which tensors an agent has, or what it computes from them.
const NETWORK: [&str; 33] = [
    "agent.normalize_observations",
    "agent.dams.sampler",
    "agent.dams.latents",
    "agent.dams.width",
    "agent.dams.within_episode",
    "agent.dams.particle_std",
    "agent.dams.score_step",
    "agent.dams.learned_step",
    "agent.dams.return_weight",
    "agent.dams.product_weight",
    "agent.dams.weight_noise",
    "agent.bruno.noise_dimensions",
    "agent.bruno.couplings",
    "agent.bruno.width",
    "agent.bruno.kernel_features",
    "agent.dams.features",
    "agent.dams.flow_loss",
    "agent.dams.centre_rewards",
    "agent.rl2.memory",
    "agent.rl2.embedding",
    "agent.varibad.memory",
    "agent.varibad.embedding",
    "agent.varibad.latents",
    "agent.varibad.width",
    "agent.varibad.dynamics_weight",
    "agent.pearl.latents",
    "agent.pearl.depth",
    "agent.pearl.width",
    "agent.pearl.sees_change",
    "sac.hidden",
    "value.sees_reward",
    "value.hidden",
    "value.bootstrap",
];

impl Training {
    /// Gives `draft` the network of the policy at `init`, but for the keys that `assignments` set. Returns
    /// what that changed, as `KEY=VALUE`.
    pub(crate) fn take_network(
        draft: &mut Draft,
        init: &Path,
        assignments: &[String],
        registry: &Registry,
    ) -> Result<Vec<String>, Error> {
        let source = settings(&read(init)?);
        let has_value_network = source.get("value.hidden").is_some_and(|layers| layers != "[]");
        let asked = Draft { table: toml::Table::new(), origin: draft.origin.clone() }.with(assignments)?;
        let asked = Flat::of(&asked.table);
        let own = Config::resolve(draft, registry)?.identity();
        let mut taken = Vec::new();
        for key in SHAPE.into_iter().chain(NETWORK) {
            // A run whose source has no value network may draw one of its own.
            let is_free = asked.get(key).is_none() && (has_value_network || !key.starts_with("value."));
            let Some(value) = source.get(key).filter(|_| is_free) else { continue };
            draft.set(key, parse_value(value))?;
            if own.get(key).is_some_and(|own| own != value) {
                taken.push(format!("{key}={value}"));
            }
        }
        Ok(taken)
    }
}

/// Gives a new `trainer` the state at `init`.
pub(super) fn start_from(init: &Path, trainer: &mut Trainer) -> Result<(), Error> {
    let mut source = read(init)?;
    let shape = settings(&source).only(|key| SHAPE.contains(&key));
    if let Some(contrast) = shape.contrast(&trainer.config.identity()) {
        return Err(files::bad_input(init)(format!("cannot start from this policy: there, {contrast}")));
    }
    trainer.config.learner.forget_training(&mut source.last.tensors);
    source.last.restore(&mut *trainer.agent, init)?;
    trainer.config.resolved["init"] = INIT.into();
    Ok(())
}

fn read(init: &Path) -> Result<Checkpoint, Error> {
    Checkpoint::read(&if init.is_dir() { init.join(CHECKPOINT) } else { init.to_owned() })
}

fn settings(checkpoint: &Checkpoint) -> Flat {
    let mut settings = checkpoint.settings.clone();
    // The first release had no such key, and only this context.
    if settings.get(CONTEXT).is_none() && settings.get("agent.dams.sampler").is_some() {
        settings.set(CONTEXT, "score".into());
    }
    settings
}
