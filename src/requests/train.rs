//! Makes a run folder, or takes one up again.

use std::path::{Path, PathBuf};

use clap::Args;
use quickpaw_nn::Device;

use super::options::{DeviceName, Overrides, Threads, Trust};
use crate::config::{Config, MAX_SEED};
use crate::run::Run;
use crate::training::Training;
use crate::{Error, Listener, Registry, files};

/// Meta-train an agent, or go on with a run
#[derive(Args, Default)]
#[command(after_help = "\
Examples:
  quickpaw train cheetah-vel-oneshot
  quickpaw train cheetah-vel --engine simd --seed 1 --set agent.kind=maml --out runs/maml
  quickpaw train --resume runs/maml --set iterations=800")]
#[non_exhaustive]
pub struct Train {
    /// A TOML file, or a built-in config (see `env list`)
    #[arg(required_unless_present = "resume")]
    pub config: Option<PathBuf>,
    /// The run folder to make [default: runs/CONFIG]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Decides all randomness [default: the config's, or 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Start from the policy of another run, or of a checkpoint file, with its method and network
    #[arg(long, value_name = "RUN")]
    pub init: Option<PathBuf>,
    /// Go on from the last checkpoint in this run folder; --set may change the budget, eval_every and keep_every
    #[arg(long, value_name = "DIR")]
    pub resume: Option<PathBuf>,
    /// Where the learner runs
    #[arg(long, default_value = "cpu")]
    pub device: DeviceName,
    /// See [`Overrides`].
    #[command(flatten)]
    pub overrides: Overrides,
    /// See [`Trust`].
    #[command(flatten)]
    pub trust: Trust,
    /// See [`Threads`].
    #[command(flatten)]
    pub threads: Threads,
}

impl Train {
    /// Does all that comes before [`Training::run`], and also returns the run's folder.
    ///
    /// # Errors
    /// Those of [`Config::load`], [`Training::create`] and [`Training::resume`].
    pub fn open(&self, registry: &Registry, listener: &dyn Listener) -> Result<(Training, PathBuf), Error> {
        let device = self.device.open()?;
        if let Some(folder) = self.resume.as_ref().filter(|_| self.trust.trust) {
            Run::open(folder, registry)?.trust();
        }
        let new = [
            ("CONFIG", self.config.is_some()),
            ("--out", self.out.is_some()),
            ("--seed", self.seed.is_some()),
            ("--init", self.init.is_some()),
            ("--engine", self.overrides.engine.is_some()),
        ];
        let (mut training, folder) = match (&self.resume, new.into_iter().find(|(_, is_given)| *is_given)) {
            (Some(_), Some((flag, _))) => {
                return Err(Error::Input(format!(
                    "--resume cannot be used with {flag}, which is for a new run"
                )));
            }
            (Some(folder), None) => (
                Training::resume_with(folder, self.overrides.set.clone(), self.threads.get()?, registry)?,
                folder.clone(),
            ),
            (None, _) => self.create(device.as_ref(), registry, listener)?,
        };
        if let Some(device) = device {
            training = training.on(device)?;
            listener.warnings(training.config().device_warning());
        }
        training.notes.iter().for_each(|note| listener.note(note));
        listener.warnings(training.config().warnings());
        Ok((training, folder))
    }

    fn create(
        &self,
        device: Option<&Device>,
        registry: &Registry,
        listener: &dyn Listener,
    ) -> Result<(Training, PathBuf), Error> {
        let name = self.config.as_deref().unwrap_or(Path::new(""));
        let mut draft = self.overrides.draft(name, registry)?;
        if let Some(seed) = self.seed {
            let wrong = |_| Error::Input(format!("--seed is {seed}: expected 0 to {MAX_SEED}"));
            draft.set_by("--seed", "seed", i64::try_from(seed).map_err(wrong)?.into())?;
        }
        if let Some(init) = &self.init {
            let path = init.canonicalize().map_err(files::bad_input(init))?;
            draft.set_by("--init", "init", path.to_string_lossy().as_ref().into())?;
            let taken = Training::take_network(&mut draft, init, registry)?;
            if !taken.is_empty() {
                listener.note(&format!("--init brings its network: {}", taken.join(", ")));
            }
        }
        let config = Config::resolve(&draft, registry)?;
        device.map_or(Ok(()), |device| config.require_device_memory(device))?;
        config.require_training_memory(self.threads.get()?)?;
        config.quick_check(listener)?;
        listener.warnings(config.idle_warning(&draft.chosen_keys()));
        let usual = || Training::free_folder(Path::new("runs").join(name.file_stem().unwrap_or_default()));
        let folder = self.out.clone().unwrap_or_else(usual);
        Ok((Training::create(&config, &folder, self.threads.get()?)?, folder))
    }
}
