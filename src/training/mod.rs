//! Trains in a run folder, so that it can be resumed whenever the process ends.
//!
//! The checkpoint decides how far the run has come. Rows, replayed trials and snapshots reach the disk before the
//! checkpoint that counts them, and resuming cuts off any that came after it.

mod create;
mod init;
mod recording;
mod resume;
mod save;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use quickpaw_nn::Device;

pub use self::recording::Recording;
use crate::Error;
use crate::claim::Claim;
use crate::config::Config;
use crate::run::{History, State, Tally};
use crate::trainer::{DIVERGED, Progress, Trainer};

/// The least time between checkpoints.
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// Iterations in a row without a finite gradient that end a run.
const MAX_DIVERGED: usize = 10;

/// A run folder, open for training. No other process can train in it meanwhile.
pub struct Training {
    claim: Claim,
    trainer: Trainer,
    history: History,
    best: State,
    tally: Tally,
    /// When the run began, in seconds since 1970.
    started: f64,
    /// What the user should know of the folder, or of resuming in it.
    pub(crate) notes: Vec<String>,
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
        self.trainer = trainer;
        self.fill_replay_buffer().map(|()| self)
    }

    /// Trains until the config's budget is spent or `observe` breaks off, and saves.
    ///
    /// # Errors
    /// [`Error::Failed`] if the environment or the agent fails or panics, if its gradients are not finite, if a
    /// file cannot be written, or if the folder has been moved. The last checkpoint is then intact.
    pub fn run(&mut self, mut observe: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<(), Error> {
        let mut saved = Instant::now();
        while !self.is_finished() {
            self.trainer.step()?;
            self.log()?;
            let flow = observe(&self.trainer.progress);
            self.require_finite_gradients()?;
            if flow.is_break() {
                break;
            }
            if saved.elapsed() >= SAVE_EVERY && !self.is_finished() {
                saved = Instant::now();
                self.save()?;
            }
        }
        self.save()
    }

    /// A run can recover from a bad batch. It fails if that goes on, or if it ends without a good one.
    fn require_finite_gradients(&self) -> Result<(), Error> {
        let diverged = self.history.rows.iter().rev().take_while(|row| row.has_diverged()).count();
        if diverged >= MAX_DIVERGED || diverged == self.progress().iteration && self.is_finished() {
            let first = self.progress().iteration + 1 - diverged;
            return Err(Error::Failed(format!(
                "the gradient has been NaN or infinite since iteration {first}: {DIVERGED}"
            )));
        }
        Ok(())
    }

    /// Whether the folder is still where it was, and this process's own.
    pub(crate) fn has_folder(&self) -> bool {
        self.claim.within(|_| Ok(())).is_ok()
    }

    /// Where training stands.
    pub fn progress(&self) -> &Progress {
        &self.trainer.progress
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
