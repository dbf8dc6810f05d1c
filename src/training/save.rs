//! Writes a run's logs and checkpoints.

use std::fs;
use std::path::Path;

use quickpaw_agents::Tensor;

use super::Training;
use crate::config::{CONFIG_FILE, Flat};
use crate::run::layout::{CHECKPOINT, CURVES, EVENTS, PROGRESS, REPLAY, SNAPSHOTS, snapshot};
use crate::run::migrate::FORMAT;
use crate::run::{Checkpoint, State, events, replay, trust};
use crate::{Error, files, report};

impl Training {
    fn state(&self) -> State {
        State { iteration: self.progress().iteration, tensors: self.trainer.agent.state() }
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
            self.claim.within(|folder| {
                files::append(&folder.join(PROGRESS), self.history.line(row))?;
                files::append(&folder.join(EVENTS), events::record(self.started, row))
            })?;
        }
        let mut has_new_replay_file = false;
        if let Some(buffer) = self.trainer.agent.replay_buffer() {
            let recorded = self.tally.replay.get_or_insert_default();
            has_new_replay_file = buffer.starts_anew();
            self.claim.within(|folder| recorded.append(folder, buffer))?;
        }
        if self.tally.add(row) {
            self.best = State { iteration: row.iteration, tensors: self.trainer.agent.lean_state() };
        }
        if row.iteration.checked_rem(self.config().keep_every) == Some(0) {
            self.claim.within(|folder| {
                fs::create_dir_all(folder.join(SNAPSHOTS)).map_err(files::cannot_write(folder))?;
                self.write_alone(&snapshot(folder, row.iteration))
            })?;
        }
        if has_new_replay_file {
            self.save()?;
            self.claim.within(replay::take_successor)?;
        }
        Ok(())
    }

    /// Writes the learning curve and the checkpoint. The checkpoint comes last, so that a run which it
    /// calls finished has all its files.
    pub(super) fn save(&self) -> Result<(), Error> {
        let last = self.state();
        let is_lost = |tensor: &Tensor| !tensor.values.iter().all(|value| value.is_finite());
        if let Some((name, _)) = last.tensors.iter().find(|(_, tensor)| is_lost(tensor)) {
            return Err(Error::Failed(format!(
                "by iteration {}, `{name}` is NaN or infinite",
                last.iteration
            )));
        }
        let mut best = self.best.clone();
        self.config().learner.forget_training(&mut best.tensors);
        let tally = Some(self.tally.clone());
        let checkpoint = Checkpoint { format: FORMAT, settings: self.settings(), last, best, tally };
        self.claim.within(|folder| {
            files::sync(&folder.join(PROGRESS))?;
            if self.tally.replay.is_some() && folder.join(REPLAY).exists() {
                files::sync(&folder.join(REPLAY))?;
            }
            files::write(&folder.join(CURVES), report::learning_curve(self.config(), &self.history.rows))?;
            checkpoint.write(&folder.join(CHECKPOINT))
        })
    }

    /// Writes a checkpoint that holds the present state and no other.
    pub(super) fn write_alone(&self, path: &Path) -> Result<(), Error> {
        Checkpoint::of(self.settings(), self.state()).write(path)
    }

    pub(super) fn write_logs(&self) -> Result<(), Error> {
        self.claim.within(|folder| {
            files::write(&folder.join(PROGRESS), self.history.text())?;
            events::update(
                &folder.join(EVENTS),
                self.started,
                &self.history.rows,
                self.trainer.progress.iteration,
            )
        })
    }

    pub(super) fn write_config(&self) -> Result<(), Error> {
        trust::grant(self.config());
        self.claim.within(|folder| files::write(&folder.join(CONFIG_FILE), self.config().stored()))
    }
}
