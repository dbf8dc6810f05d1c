//! The file that `eval --trajectories` writes: an episode to a line, as JSON.

use std::io::Write;
use std::path::Path;

use quickpaw_agents::Episode;
use quickpaw_envs::{Outcome, Task};
use serde::Serialize;

use crate::Error;
use crate::evaluation::TestBatch;
use crate::files::{self, Pending};
use crate::run::layout::check_output;

pub(super) struct EpisodeLog<'a> {
    path: &'a Path,
    pub file: Pending,
}

#[derive(Serialize)]
struct EpisodeLine<'a> {
    run: &'a str,
    task_index: usize,
    task: &'a Task,
    step: usize,
    episode: usize,
    terminated: bool,
    observations: Vec<&'a [f32]>,
    actions: Vec<&'a [f32]>,
    rewards: &'a [f32],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    beliefs: Vec<&'a [f32]>,
}

impl<'a> EpisodeLog<'a> {
    pub fn new(path: &'a Path) -> Result<Self, Error> {
        check_output(path)?;
        Ok(Self { path, file: Pending::new(path)? })
    }

    pub fn add(&mut self, run: &str, batch: &TestBatch) -> Result<(), Error> {
        for (episode, Episode { observations, actions, rewards, outcome, .. }) in
            batch.episodes.iter().enumerate()
        {
            let line = EpisodeLine {
                run,
                task_index: batch.index,
                task: batch.task,
                step: batch.step,
                episode,
                terminated: *outcome == Outcome::Terminated,
                observations: observations.chunks(observations.len() / rewards.len()).collect(),
                actions: actions.chunks(actions.len() / rewards.len()).collect(),
                rewards,
                beliefs: batch.episodes[episode].beliefs(),
            };
            serde_json::to_writer(&mut self.file.writer, &line).map_err(files::cannot_write(self.path))?;
            writeln!(self.file.writer).map_err(files::cannot_write(self.path))?;
        }
        Ok(())
    }
}
