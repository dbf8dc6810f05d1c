//! Writes a run's logs and checkpoints.

use std::fs;
use std::path::Path;

use super::Training;
use crate::config::{CONFIG_FILE, Flat};
use crate::run::layout::{CHECKPOINT, CURVES, EVENTS, PROGRESS, SNAPSHOTS, snapshot};
use crate::run::{Checkpoint, State, events};
use crate::{Error, files, report};

impl Training {
    fn state(&self) -> State {
        State { iteration: self.history.rows.len(), tensors: self.trainer.agent.state() }
    }

    fn settings(&self) -> Flat {
        self.config().identity()
    }

    /// Takes note of the iteration just done.
    pub(super) fn log(&mut self) -> Result<(), Error> {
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
            self.write_alone(&snapshot(&self.folder, row.iteration))?;
        }
        Ok(())
    }

    /// Writes the learning curve and the checkpoint. The checkpoint comes last, so that a run which it
    /// calls finished has all its files.
    pub(super) fn save(&self) -> Result<(), Error> {
        files::sync(&self.folder.join(PROGRESS))?;
        files::write(&self.folder.join(CURVES), report::learning_curve(self.config(), &self.history.rows))?;
        let mut best = self.best.clone();
        self.config().learner.forget_training(&mut best.tensors);
        let checkpoint = Checkpoint { settings: self.settings(), last: self.state(), best };
        checkpoint.write(&self.folder.join(CHECKPOINT))
    }

    /// Writes a checkpoint that holds the present state and no other.
    pub(super) fn write_alone(&self, path: &Path) -> Result<(), Error> {
        Checkpoint::of(self.settings(), self.state()).write(path)
    }

    pub(super) fn write_logs(&self) -> Result<(), Error> {
        files::write(&self.folder.join(PROGRESS), self.history.text())?;
        events::update(
            &self.folder.join(EVENTS),
            self.started,
            &self.history.rows,
            self.trainer.progress.iteration,
        )
    }

    pub(super) fn write_config(&self) -> Result<(), Error> {
        files::write(&self.folder.join(CONFIG_FILE), self.config().resolved.to_string())
    }
}
