//! Trains in a run folder, so that it can be resumed whenever the process ends.
//!
//! The checkpoint decides how far the run has come. Rows and snapshots reach the disk before the
//! checkpoint that counts them, and resuming cuts off any that came after it.

mod save;
mod start;

use std::fs::File;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use quickpaw_bayes::Device;

use crate::Error;
use crate::config::Config;
use crate::run::{History, State};
use crate::trainer::{Progress, Trainer};

/// The least time between checkpoints.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// A run folder, open for training. No other process can train in it meanwhile.
pub struct Training {
    folder: PathBuf,
    trainer: Trainer,
    history: History,
    best: State,
    /// When the run began, in seconds since 1970.
    started: f64,
    /// What the user should know of a resumed run.
    pub(crate) notes: Vec<String>,
    _lock: File,
}

impl Training {
    /// Moves the learner to one of dfdx's devices, such as a GPU. Its checkpoints open on any.
    ///
    /// # Errors
    /// [`Error::Input`] if the device has too little free memory. Otherwise whatever the agent reports on
    /// restoring its own state.
    pub fn on(mut self, device: Device) -> Result<Self, Error> {
        self.config().require_device_memory(&device)?;
        let mut trainer = Trainer::new(self.config(), self.trainer.workers.clone().on(Some(device)));
        trainer.agent.restore(&self.trainer.agent.state())?;
        trainer.progress = std::mem::take(&mut self.trainer.progress);
        Ok(Self { trainer, ..self })
    }

    /// Trains until the config's budget is spent or `observe` breaks off, and saves.
    ///
    /// # Errors
    /// [`Error::Failed`] if the environment or the agent fails or panics, or if a file cannot be written.
    /// The last checkpoint is then intact.
    pub fn run(&mut self, mut observe: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<(), Error> {
        let mut saved = Instant::now();
        while !self.is_finished() {
            self.trainer.step()?;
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
        self.trainer.progress.exhausts(self.config().budget)
    }
}
