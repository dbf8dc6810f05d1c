//! Trains in a run folder, so that it can be resumed whenever the process ends.
//!
//! The checkpoint decides how far the run has come. Rows and snapshots reach the disk before the
//! checkpoint that counts them, and resuming cuts off any that came after it.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use quickpaw_agents::Workers;
use quickpaw_bayes::Device;

use super::checkpoint::{Checkpoint, State};
use super::provenance::Provenance;
use super::{
    CHECKPOINT, CONFIG, CURVES, EVENTS, History, INIT, PROGRESS, PROVENANCE, Run, SNAPSHOTS, events,
};
use crate::config::{Draft, Flat};
use crate::trainer::Trainer;
use crate::{Config, Error, Progress, Registry, files, report};

/// The least time between checkpoints.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// A run folder, open for training. No other process can train in it meanwhile.
pub struct Training {
    folder: PathBuf,
    trainer: Trainer,
    history: History,
    best: State,
    /// Seconds since 1970.
    started: f64,
    /// What the user should know of a resumed run.
    pub(crate) notes: Vec<String>,
    _lock: File,
}

impl Training {
    /// `wanted` if nothing is there, or else the first of `wanted-2`, `wanted-3`, … that is free.
    pub fn free_folder(wanted: impl AsRef<Path>) -> PathBuf {
        let (mut folder, mut number) = (wanted.as_ref().to_owned(), 1);
        while !files::is_free(&folder) {
            number += 1;
            folder = wanted.as_ref().to_owned();
            folder.as_mut_os_string().push(format!("-{number}"));
        }
        folder
    }

    /// Makes a run folder at iteration 0. `folder` must be absent or empty.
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

    /// Everything that can be wrong with `config` shows here, before any folder is made.
    pub(crate) fn first_trainer(config: &Config, threads: NonZeroUsize) -> Result<Trainer, Error> {
        config.require_training_memory(threads)?;
        let mut trainer = Trainer::new(config, Workers::new(threads));
        if let Some(init) = &config.init {
            let source = Checkpoint::read(&if init.is_dir() { init.join(CHECKPOINT) } else { init.clone() })?;
            let shape =
                source.settings.only(|key| ["agent.kind", "agent.hidden", "agent.activation"].contains(&key));
            if let Some(contrast) = shape.contrast(&config.identity()) {
                return Err(files::bad_input(init)(format!(
                    "cannot start from this policy: there, {contrast}"
                )));
            }
            super::restore(&mut *trainer.agent, &source.last, init)?;
            trainer.config.resolved["init"] = INIT.into();
        }
        Ok(trainer)
    }

    fn fill(folder: &Path, trainer: Trainer, lock: File) -> Result<Self, Error> {
        let (provenance, best) =
            (Provenance::here_and_now(), State { iteration: 0, tensors: trainer.agent.state() });
        provenance.write(&folder.join(PROVENANCE))?;
        let (folder, started) = (folder.to_owned(), provenance.started as f64);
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
    pub fn resume(
        folder: impl AsRef<Path>,
        iterations: Option<usize>,
        threads: NonZeroUsize,
        registry: &Registry,
    ) -> Result<Self, Error> {
        let folder = folder.as_ref();
        super::require_run(folder)?;
        let lock = files::lock(folder)?;
        let mut run = Run::open(folder, registry)?;
        if let Some(iterations) = iterations {
            if iterations < run.iteration() {
                let done = run.iteration();
                return Err(Error::Input(format!(
                    "`iterations` is {iterations}: expected at least the {done} that are done"
                )));
            }
            let draft = Draft { table: run.config.resolved, origin: folder.join(CONFIG) };
            run.config = Config::resolve(&draft.with(&[format!("iterations={iterations}")])?, registry)?;
        }
        run.config.require_training_memory(threads)?;
        let (history, mut trainer) = (run.history()?, Trainer::new(&run.config, Workers::new(threads)));
        super::restore(&mut *trainer.agent, &run.checkpoint.last, folder)?;
        trainer.progress = history.rows.last().cloned().unwrap_or_default();

        let now = Provenance::here_and_now();
        let (started, notes) = match Provenance::read(&folder.join(PROVENANCE)) {
            Ok(then) => (then.started, then.changes(&now)),
            Err(cause) => {
                (now.started, vec![format!("cannot tell whether the version has changed: {cause}")])
            }
        };
        let (folder, best, started) = (run.folder, run.checkpoint.best, started as f64);
        let training = Self { folder, trainer, history, best, started, notes, _lock: lock };
        if iterations.is_some() {
            training.write_config()?;
        }
        training.write_logs()?;
        Ok(training)
    }

    /// Moves the learner to one of dfdx's devices, such as a GPU. Its checkpoints open on any.
    pub fn on(mut self, device: Device) -> Result<Self, Error> {
        self.config().require_device_memory(&device)?;
        let mut trainer = Trainer::new(self.config(), self.trainer.workers.clone().on(Some(device)));
        trainer.agent.restore(&self.trainer.agent.state())?;
        trainer.progress = std::mem::take(&mut self.trainer.progress);
        Ok(Self { trainer, ..self })
    }

    /// Trains until the config's `iterations` are done or `observe` breaks off, and saves.
    pub fn run(&mut self, mut observe: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<(), Error> {
        let mut saved = Instant::now();
        while !self.is_finished() {
            self.trainer.iterate()?;
            self.log()?;
            if observe(&self.trainer.progress).is_break() {
                break;
            }
            if saved.elapsed() >= SAVE_EVERY && !self.is_finished() {
                saved = Instant::now();
                self.save()?;
            }
        }
        self.save()
    }

    pub(crate) fn config(&self) -> &Config {
        &self.trainer.config
    }

    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.history.rows.len() >= self.config().iterations
    }

    fn state(&self) -> State {
        State { iteration: self.history.rows.len(), tensors: self.trainer.agent.state() }
    }

    fn settings(&self) -> Flat {
        self.config().identity()
    }

    /// Takes note of the iteration just done.
    fn log(&mut self) -> Result<(), Error> {
        let row = &self.trainer.progress;
        if self.history.push(row.clone()) {
            self.write_logs()?;
        } else {
            files::append(&self.folder.join(PROGRESS), self.history.line(row))?;
            files::append(&self.folder.join(EVENTS), events::record(self.started, row))?;
        }
        let smoothed = |iteration| self.history.smoothed(iteration, |row| row.return_post);
        if self.best.iteration == 0 || smoothed(row.iteration) > smoothed(self.best.iteration) {
            self.best = self.state();
        }
        if row.iteration.checked_rem(self.config().keep_every) == Some(0) {
            fs::create_dir_all(self.folder.join(SNAPSHOTS)).map_err(files::cannot_write(&self.folder))?;
            self.write_alone(&super::snapshot(&self.folder, row.iteration))?;
        }
        Ok(())
    }

    /// The checkpoint comes last, so that a run which it calls finished has all its files.
    fn save(&self) -> Result<(), Error> {
        files::sync(&self.folder.join(PROGRESS))?;
        files::write(&self.folder.join(CURVES), report::learning_curve(self.config(), &self.history.rows))?;
        let checkpoint =
            Checkpoint { settings: self.settings(), last: self.state(), best: self.best.clone() };
        checkpoint.write(&self.folder.join(CHECKPOINT))
    }

    fn write_alone(&self, path: &Path) -> Result<(), Error> {
        Checkpoint::of(self.settings(), self.state()).write(path)
    }

    fn write_logs(&self) -> Result<(), Error> {
        files::write(&self.folder.join(PROGRESS), self.history.text())?;
        let records = self.history.rows.iter().flat_map(|row| events::record(self.started, row));
        files::write(&self.folder.join(EVENTS), [events::opening(self.started), records.collect()].concat())
    }

    fn write_config(&self) -> Result<(), Error> {
        files::write(&self.folder.join(CONFIG), self.config().resolved.to_string())
    }
}

fn require_free(folder: &Path) -> Result<(), Error> {
    if files::is_free(folder) {
        return Ok(());
    }
    let resume =
        format!("already holds a run: choose another folder, or use --resume {}", files::quoted(folder));
    Err(files::bad_input(folder)(if super::is_run(folder) {
        &resume
    } else {
        "exists, and is not an empty folder"
    }))
}
