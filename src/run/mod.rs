//! Run folders: the format of each file in one, and [`Run`], which reads them.

mod checkpoint;
mod config;
mod container;
mod evaluate;
pub(crate) mod events;
mod export;
mod history;
pub(crate) mod layout;
pub(crate) mod migrate;
mod onnx;
mod pooling;
mod provenance;
mod replay;
mod tally;
mod trial;

use std::path::{Path, PathBuf};

use quickpaw_agents::{Agent, Workers};
use quickpaw_envs::Stream;

pub use self::checkpoint::Which;
pub(crate) use self::checkpoint::{Checkpoint, State};
pub(crate) use self::evaluate::Adapted;
pub use self::export::load_policy;
pub(crate) use self::history::History;
use self::layout::{CHECKPOINT, PROGRESS, require_run, snapshot};
pub(crate) use self::pooling::{evaluation_cautions, repeated_seed};
pub(crate) use self::provenance::Provenance;
pub(crate) use self::tally::Tally;
use crate::config::{Budget, CONFIG_FILE, Config, Draft};
use crate::trainer::Progress;
use crate::{Error, Registry, files};

/// A run folder, open for reading. Training may be going on in it.
pub struct Run {
    pub(crate) folder: PathBuf,
    /// The settings that the run is tested with: its own, unless [`Self::with`] has changed them.
    pub(crate) config: Config,
    /// The settings that it was trained with.
    pub(crate) trained: Config,
    /// The assignments that lead from those to the settings of its tests.
    pub(crate) changes: Vec<String>,
    pub(crate) checkpoint: Checkpoint,
}

impl Run {
    /// Reads the config and the checkpoint in `folder`.
    ///
    /// # Errors
    /// [`Error::Input`] if `folder` is not a run, or if its config or checkpoint is invalid or they do
    /// not belong together.
    pub fn open(folder: impl AsRef<Path>, registry: &Registry) -> Result<Self, Error> {
        Self::open_with(folder.as_ref(), &[], registry)
    }

    /// Opens `folder` as if its config had `assignments`, which must not change what training computes.
    pub(crate) fn open_with(
        folder: &Path,
        assignments: &[String],
        registry: &Registry,
    ) -> Result<Self, Error> {
        require_run(folder)?;
        let config =
            Config::resolve(&Draft::open(&folder.join(CONFIG_FILE), registry)?.with(assignments)?, registry)?;
        let checkpoint = read_own(&folder.join(CHECKPOINT), &config)?;
        Ok(Self { folder: folder.to_owned(), trained: config.clone(), changes: vec![], config, checkpoint })
    }

    /// Returns the same run, to be tested under other settings, such as `"env.engine=simd"`.
    ///
    /// # Errors
    /// [`Error::Input`] if an assignment is invalid, or is to a key outside `env`, `agent` and `tasks`.
    pub fn with(self, assignments: &[&str], registry: &Registry) -> Result<Self, Error> {
        let is_for_tests =
            |text: &&&str| ["env", "agent", "tasks"].iter().any(|table| text.trim().starts_with(table));
        if let Some(idle) = assignments.iter().find(|text| !is_for_tests(text)) {
            return Err(Error::Input(format!(
                "`{idle}` has no effect on a trained run: expected a key of env, agent or tasks"
            )));
        }
        if assignments.is_empty() {
            return Ok(self);
        }
        let mut run = Self { config: Config::resolve(&self.draft().with(assignments)?, registry)?, ..self };
        run.changes.extend(assignments.iter().map(|text| text.trim().to_owned()));
        Ok(run)
    }

    /// Its settings, to be changed.
    pub(crate) fn draft(&self) -> Draft {
        Draft::new(self.config.resolved.clone(), self.folder.join(CONFIG_FILE))
    }

    /// Reads the progress of each iteration up to the last checkpoint, as far as `progress.csv` has it.
    ///
    /// # Errors
    /// [`Error::Input`] if `progress.csv` cannot be read or is damaged.
    pub fn progress(&self) -> Result<Vec<Progress>, Error> {
        Ok(self.history()?.rows)
    }

    pub(crate) fn history(&self) -> Result<History, Error> {
        History::read(&self.folder.join(PROGRESS), self.iteration())
    }

    /// The iteration of the last checkpoint.
    pub(crate) fn iteration(&self) -> usize {
        self.checkpoint.last.iteration
    }

    pub(crate) fn is_finished(&self) -> bool {
        match self.config.budget {
            Budget::Iterations(total) => self.iteration() as u64 >= total,
            Budget::EnvSteps(total) => self.tally().is_ok_and(|tally| tally.env_steps >= total),
        }
    }

    /// The checkpoint's tally, or else what the rows tell of it.
    pub(crate) fn tally(&self) -> Result<Tally, Error> {
        let estimate = || Ok(migrate::tally(&self.progress()?, self.iteration(), &self.config));
        self.checkpoint.tally.clone().map_or_else(estimate, Ok)
    }

    /// The agent of a checkpoint, and that checkpoint's iteration.
    pub(crate) fn agent(&self, which: Which, workers: Workers) -> Result<(Box<dyn Agent>, usize), Error> {
        let state = self.state(which)?;
        let mut agent = self.config.learner.agent(Stream::new(0), workers);
        state.restore(&mut *agent, &self.folder)?;
        Ok((agent, state.iteration))
    }

    fn state(&self, which: Which) -> Result<State, Error> {
        let Checkpoint { last, best, .. } = &self.checkpoint;
        let iteration = match which {
            Which::Last => last.iteration,
            Which::Best => best.iteration,
            Which::Iteration(iteration) => iteration,
        };
        if let Some(state) = [last, best].into_iter().find(|state| state.iteration == iteration) {
            return Ok(state.clone());
        }
        let path = snapshot(&self.folder, iteration);
        if iteration > last.iteration || !path.exists() {
            let kept = match self.config.keep_every {
                0 => "; `keep_every` keeps others".to_owned(),
                every => format!(", or a multiple of {every} before the last"),
            };
            let expected = format!("expected last ({}) or best ({}){kept}", last.iteration, best.iteration);
            return Err(files::bad_input(&self.folder)(format!("no checkpoint {iteration}: {expected}")));
        }
        Ok(read_own(&path, &self.trained)?.last)
    }
}

/// A checkpoint that training with `config` wrote.
fn read_own(path: &Path, config: &Config) -> Result<Checkpoint, Error> {
    let mut checkpoint = Checkpoint::read(path)?;
    let identity = config.identity();
    migrate::complete(checkpoint.format, &mut checkpoint.settings, &identity);
    let Some(contrast) = checkpoint.settings.difference(&identity) else { return Ok(checkpoint) };
    Err(files::bad_input(path)(format!(
        "belongs to another run, or {CONFIG_FILE} was edited: in the checkpoint, {contrast}"
    )))
}
