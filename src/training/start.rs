//! Makes a run folder, or goes back to the checkpoint in one.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use quickpaw_agents::Workers;

use super::Training;
use crate::config::{CONFIG_FILE, Config, Draft};
use crate::run::layout::{CHECKPOINT, INIT, PROVENANCE, is_run, require_run};
use crate::run::{Checkpoint, History, Provenance, Run, State};
use crate::trainer::Trainer;
use crate::{Error, Registry, files};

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
    /// [`Error::Input`] if `folder` is taken, if training would need too much memory, or if the config's
    /// `init` is unreadable or does not fit. [`Error::Failed`] if a file cannot be written.
    pub fn create(config: &Config, folder: impl AsRef<Path>, threads: NonZeroUsize) -> Result<Self, Error> {
        let folder = folder.as_ref();
        require_free(folder)?;
        let trainer = Self::first_trainer(config, threads)?;
        // An empty folder that the user made may be a mount point or the working folder, and must stay.
        if folder.exists() {
            let lock = files::lock(folder)?;
            require_free(folder)?;
            return Self::fill(folder, trainer, lock);
        }
        let parent = files::parent(folder);
        let scratch =
            fs::create_dir_all(parent).and_then(|()| tempfile::TempDir::with_prefix_in(".new-", parent));
        let scratch = scratch.map_err(files::cannot_write(folder))?;
        let hidden = scratch.path().join("run");
        fs::create_dir(&hidden).map_err(files::cannot_write(folder))?;
        let training = Self::fill(&hidden, trainer, files::lock(&hidden)?)?;
        fs::rename(hidden, folder)
            .map_err(|cause| require_free(folder).err().unwrap_or(files::cannot_write(folder)(cause)))?;
        Ok(Self { folder: folder.to_owned(), ..training })
    }

    /// Makes the trainer of iteration 0. Everything that can be wrong with `config` shows here, before
    /// any folder is made.
    pub(crate) fn first_trainer(config: &Config, threads: NonZeroUsize) -> Result<Trainer, Error> {
        config.require_training_memory(threads)?;
        let mut trainer = Trainer::new(config, Workers::new(threads));
        if let Some(init) = &config.init {
            let mut source =
                Checkpoint::read(&if init.is_dir() { init.join(CHECKPOINT) } else { init.clone() })?;
            let shape =
                source.settings.only(|key| ["agent.kind", "agent.hidden", "agent.activation"].contains(&key));
            if let Some(contrast) = shape.contrast(&config.identity()) {
                return Err(files::bad_input(init)(format!(
                    "cannot start from this policy: there, {contrast}"
                )));
            }
            config.learner.forget_training(&mut source.last.tensors);
            source.last.restore(&mut *trainer.agent, init)?;
            trainer.config.resolved["init"] = INIT.into();
        }
        Ok(trainer)
    }

    fn fill(folder: &Path, trainer: Trainer, lock: File) -> Result<Self, Error> {
        let provenance = Provenance::here_and_now();
        let best = State { iteration: 0, tensors: trainer.agent.state() };
        provenance.write(&folder.join(PROVENANCE))?;
        let folder = folder.to_owned();
        let started = provenance.started as f64;
        let training =
            Self { folder, trainer, history: History::new(), best, started, notes: vec![], _lock: lock };
        if training.config().init.is_some() {
            training.write_alone(&training.folder.join(INIT))?;
        }
        for (name, text) in training.config().family.files() {
            let path = training.folder.join(name);
            fs::create_dir_all(files::parent(&path)).map_err(files::cannot_write(&path))?;
            files::write(&path, text)?;
        }
        training.write_logs()?;
        training.save()?;
        // This file is what makes a folder a run.
        training.write_config()?;
        Ok(training)
    }

    /// Goes back to the checkpoint in `folder`. `iterations` sets a new length for the run.
    ///
    /// # Errors
    /// Those of [`Run::open`] and [`Run::progress`]. Also [`Error::Input`] if another process is training
    /// in `folder`, if `iterations` is fewer than are done, or if training would need too much memory;
    /// and [`Error::Failed`] if a file cannot be written.
    pub fn resume(
        folder: impl AsRef<Path>,
        iterations: Option<usize>,
        threads: NonZeroUsize,
        registry: &Registry,
    ) -> Result<Self, Error> {
        Self::resume_with(
            folder.as_ref(),
            iterations.map(|count| format!("iterations={count}")),
            threads,
            registry,
        )
    }

    /// Resumes with `budget`, an assignment to one of its keys, as the new length of the run.
    pub(crate) fn resume_with(
        folder: &Path,
        budget: Option<String>,
        threads: NonZeroUsize,
        registry: &Registry,
    ) -> Result<Self, Error> {
        require_run(folder)?;
        let lock = files::lock(folder)?;
        let mut run = Run::open(folder, registry)?;
        let history = run.history()?;
        if history.rows.len() != run.iteration() {
            return Err(files::bad_input(folder)(
                "has only a thinned curve, and cannot go on: --init starts a new run from its policy",
            ));
        }
        let progress = history.rows.last().cloned().unwrap_or_default();
        if let Some(assignment) = &budget {
            let old = run.config.budget;
            let draft = Draft { table: run.config.resolved, origin: folder.join(CONFIG_FILE) };
            run.config = Config::resolve(&draft.with(&[assignment])?, registry)?;
            let new = run.config.budget;
            if new != old && new.total() < progress.spent(new) {
                return Err(Error::Input(format!(
                    "`{}` is {}: expected at least the {} that are done",
                    new.key(),
                    new.total(),
                    progress.spent(new)
                )));
            }
        }
        run.config.require_training_memory(threads)?;
        let mut trainer = Trainer::new(&run.config, Workers::new(threads));
        run.checkpoint.last.restore(&mut *trainer.agent, folder)?;
        trainer.progress = progress;

        let now = Provenance::here_and_now();
        let (started, notes) = match Provenance::read(&folder.join(PROVENANCE)) {
            Ok(then) => (then.started, then.changes(&now)),
            Err(cause) => {
                (now.started, vec![format!("cannot tell whether the version has changed: {cause}")])
            }
        };
        let folder = run.folder;
        let best = run.checkpoint.best;
        let started = started as f64;
        let training = Self { folder, trainer, history, best, started, notes, _lock: lock };
        if budget.is_some() {
            training.write_config()?;
        }
        training.write_logs()?;
        Ok(training)
    }
}

fn require_free(folder: &Path) -> Result<(), Error> {
    if files::is_free(folder) {
        return Ok(());
    }
    let resume =
        format!("already holds a run: choose another folder, or use --resume {}", files::quoted(folder));
    Err(files::bad_input(folder)(if is_run(folder) { &resume } else { "exists, and is not an empty folder" }))
}
