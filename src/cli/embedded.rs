//! The commands, for the Python package. It passes their flags, so that it has their checks and their results.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Parser;
use quickpaw_envs::{Family, Image, Scene};
use toml::Table;

use super::options::Overrides;
use super::train::Train;
use crate::config::{Config, Draft};
use crate::{Error, Progress, Registry, Training, machine, picture};

/// Runs the command line on `arguments`, whose first is the script that stands for this program.
/// Returns the exit status.
pub fn command_line(arguments: Vec<OsString>, registry: &Registry) -> u8 {
    machine::set_arguments(arguments);
    super::exit_status(registry)
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct TrainFlags {
    #[command(flatten)]
    train: Train,
}

/// `quickpaw train`, with its folder made or taken up, before its first iteration.
pub struct Job {
    training: Training,
    /// The run folder.
    pub folder: PathBuf,
}

impl Job {
    /// Does what `quickpaw train` does with `flags`, up to the training itself.
    ///
    /// # Errors
    /// Those of the command.
    pub fn open(flags: Vec<OsString>, registry: &Registry) -> Result<Self, Error> {
        let parsed = TrainFlags::try_parse_from(flags).map_err(|cause| {
            let text = cause.to_string();
            Error::Input(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().into())
        })?;
        let (training, folder) = parsed.train.open(registry)?;
        Ok(Self { training, folder })
    }

    /// What the user should know before training.
    pub fn warnings(&self) -> Vec<String> {
        [self.training.notes.clone(), self.training.config().warnings()].concat()
    }

    /// The share of the budget that is spent.
    pub fn share(&self) -> f64 {
        share(self.training.progress(), self.training.config())
    }

    /// As [`Training::run`]. `observe` also gets the share of the budget that is spent, and any warnings.
    ///
    /// # Errors
    /// Those of [`Training::run`].
    pub fn run(
        mut self,
        mut observe: impl FnMut(&Progress, f64, Vec<String>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let config = self.training.config().clone();
        self.training.run(|progress| observe(progress, share(progress, &config), progress.warnings()))
    }
}

fn share(progress: &Progress, config: &Config) -> f64 {
    (progress.spent(config.budget) as f64 / config.budget.total().max(1) as f64).min(1.0)
}

/// The environment of an id, a file or a built-in config, with `--engine` and `--set`.
///
/// # Errors
/// Those of [`Config::load`].
pub fn family(
    name: &Path,
    engine: Option<String>,
    set: Vec<String>,
    registry: &Registry,
) -> Result<Arc<dyn Family>, Error> {
    let draft = match registry.entries().iter().find(|entry| name == entry.id) {
        Some(entry) => {
            Draft { table: Table::new(), origin: name.into() }.with(&[format!("env.id={}", entry.id)])?
        }
        None => Draft::find(name)?,
    };
    Ok(Config::resolve(&Overrides { engine, set }.over(draft, registry)?, registry)?.family)
}

/// The picture that `render` would draw of the last of an episode's `scenes`.
///
/// # Errors
/// If there are none, or it cannot be drawn.
pub fn frame(scenes: &[Scene]) -> Result<Image, Error> {
    let last = scenes
        .last()
        .ok_or_else(|| Error::Input("the environment must be reset before it is drawn".into()))?;
    let drawn = picture::last_frame(scenes)?;
    let pixels = drawn.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]).collect();
    Ok(Image { width: drawn.width() as usize, pixels, step_seconds: last.step_seconds })
}
