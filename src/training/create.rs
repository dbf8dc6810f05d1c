//! Makes a run folder.

use std::ffi::OsStr;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use quickpaw_agents::Workers;

use super::Training;
use crate::claim::Claim;
use crate::config::{CONFIG_FILE, Config};
use crate::files::LOCK;
use crate::run::layout::{CHECKPOINT, INIT, PROGRESS, PROVENANCE, is_own_file, is_run};
use crate::run::{Checkpoint, History, Provenance, State, Tally};
use crate::trainer::Trainer;
use crate::{Error, files};

impl Training {
    /// Returns `wanted` if nothing is there, or else the first of `wanted-2`, `wanted-3`, … that is free.
    pub fn free_folder(wanted: impl AsRef<Path>) -> PathBuf {
        let mut folder = wanted.as_ref().to_owned();
        let mut number = 1;
        while !files::is_free(&folder) {
            number += 1;
            folder = wanted.as_ref().to_owned();
            folder.as_mut_os_string().push(format!("-{number}"));
        }
        folder
    }

    /// Makes a run folder at iteration 0. `folder` must be absent or empty.
    ///
    /// # Errors
    /// [`Error::Input`] if `folder` is taken, if training would need too much memory, if the environment
    /// has too few tasks for the config's sets, or if its `init` is unreadable or does not fit.
    /// [`Error::Failed`] if a file cannot be written.
    pub fn create(config: &Config, folder: impl AsRef<Path>, threads: NonZeroUsize) -> Result<Self, Error> {
        let folder = folder.as_ref();
        require_vacant(folder, config)?;
        let trainer = Self::first_trainer(config, threads)?;
        // An empty folder that the user made may be a mount point or the working folder, and must stay.
        if folder.exists() {
            let claim = Claim::take(folder)?;
            require_vacant(folder, config)?;
            return Self::fill(claim, trainer);
        }
        // The name is fixed, so that the same command takes up whatever a killed one left.
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        let hidden = files::parent(folder).join(format!(".new-{:08x}", crc32c::crc32c(name)));
        fs::create_dir_all(&hidden).map_err(files::cannot_write(folder))?;
        let claim = Claim::take(&hidden).map_err(|cause| match cause {
            Error::Input(_) => files::bad_input(folder)("in use: another process is making it"),
            other => other,
        })?;
        let made = Self::fill(claim, trainer).and_then(|mut training| {
            let taken =
                |cause| require_vacant(folder, config).err().unwrap_or(files::cannot_write(folder)(cause));
            training.claim = training.claim.rename(folder, taken)?;
            Ok(training)
        });
        made.inspect_err(|_| drop(fs::remove_dir_all(&hidden)))
    }

    /// Makes the trainer of iteration 0. Everything that can be wrong with `config` shows here, before
    /// any folder is made.
    pub(crate) fn first_trainer(config: &Config, threads: NonZeroUsize) -> Result<Trainer, Error> {
        config.require_training_memory(threads)?;
        config.task_sets()?;
        let mut trainer = Trainer::new(config, Workers::new(threads));
        if let Some(init) = &config.init {
            super::init::start_from(init, &mut trainer)?;
        }
        Ok(trainer)
    }

    /// Writes the files of iteration 0, in place of those of any earlier attempt.
    fn fill(claim: Claim, trainer: Trainer) -> Result<Self, Error> {
        let provenance = Provenance::here_and_now(&trainer.config);
        let training = Self {
            best: State { iteration: 0, tensors: trainer.agent.state() },
            history: History::new(),
            tally: Tally::default(),
            started: provenance.started as f64,
            notes: Vec::from_iter(claim.note.clone()),
            trainer,
            claim,
        };
        training.claim.within(|folder| {
            // An earlier attempt may have left these. The config would make the folder a run too soon.
            for name in [CONFIG_FILE, INIT] {
                drop(fs::remove_file(folder.join(name)));
            }
            provenance.write(&folder.join(PROVENANCE))?;
            if training.config().init.is_some() {
                training.write_alone(&folder.join(INIT))?;
            }
            training.config().write_files(folder)
        })?;
        training.write_logs()?;
        training.save()?;
        // This file is what makes a folder a run.
        training.write_config()?;
        Ok(training)
    }

    /// Whether a run of `config` may be made in `folder`: it is free, or holds no more than the first
    /// files of a run that was never made whole.
    pub(crate) fn is_vacant(folder: &Path, config: &Config) -> bool {
        let of_env = config.family.files();
        let is_ours = |name: &OsStr| {
            files::is_litter(name)
                || is_own_file(name)
                || of_env.iter().any(|(path, _)| Path::new(path).starts_with(name))
        };
        let has_only_ours = || {
            folder.read_dir().is_ok_and(|mut entries| {
                entries.all(|entry| entry.is_ok_and(|entry| is_ours(&entry.file_name())))
            })
        };
        // A run that has lost its config is not to be written over.
        let is_untrained = || {
            let checkpoint = folder.join(CHECKPOINT);
            History::read(&folder.join(PROGRESS), usize::MAX).is_ok_and(|history| history.rows.is_empty())
                && (!checkpoint.exists()
                    || Checkpoint::read(&checkpoint).is_ok_and(|found| found.last.iteration == 0))
        };
        let was_begun = folder.join(LOCK).exists() && Provenance::read(&folder.join(PROVENANCE)).is_ok();
        files::is_free(folder) || was_begun && !is_run(folder) && has_only_ours() && is_untrained()
    }
}

fn require_vacant(folder: &Path, config: &Config) -> Result<(), Error> {
    if Training::is_vacant(folder, config) {
        return Ok(());
    }
    let resume =
        format!("already holds a run: choose another folder, or use --resume {}", files::quoted(folder));
    Err(files::bad_input(folder)(if is_run(folder) { &resume } else { "exists, and is not an empty folder" }))
}
