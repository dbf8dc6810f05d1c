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
mod record;
pub(crate) mod replay;
mod tally;
mod trial;
pub(crate) mod trust;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use quickpaw_agents::{Agent, Tensors, Workers};
use quickpaw_envs::Stream;

pub use self::checkpoint::Which;
pub(crate) use self::checkpoint::{Checkpoint, State};
pub(crate) use self::evaluate::Adapted;
pub use self::export::{Exported, load_policy};
pub(crate) use self::history::History;
use self::layout::{CHECKPOINT, PROGRESS, RECORD, require_run, snapshot};
pub(crate) use self::pooling::{evaluation_cautions, repeated_seed};
pub(crate) use self::provenance::Provenance;
pub(crate) use self::record::Record;
pub(crate) use self::tally::Tally;
use crate::config::{Budget, CONFIG_FILE, Config, Draft, Flat};
use crate::trainer::Progress;
use crate::{Error, Registry, files};

/// A run folder, open for reading. Training may be going on in it.
#[derive(Clone)]
pub struct Run {
    pub(crate) folder: PathBuf,
    /// The settings that the run is tested with: its own, unless [`Self::with`] has changed them.
    pub(crate) config: Config,
    /// The settings that it was trained with.
    pub(crate) trained: Config,
    /// The assignments that lead from those to the settings of its tests.
    pub(crate) changes: Vec<String>,
    /// That of a recorded run has no tensors.
    pub(crate) checkpoint: Checkpoint,
    /// If the method is not ours.
    pub(crate) record: Option<Record>,
    /// While its Python environment has not been opened, what can open that.
    unopened: Option<Registry>,
}

impl Run {
    /// Reads the config and the checkpoint in `folder`. That runs none of its Python, if it has any.
    ///
    /// # Errors
    /// [`Error::Input`] if `folder` is not a run, or if its config or checkpoint is invalid or they do
    /// not belong together.
    pub fn open(folder: impl AsRef<Path>, registry: &Registry) -> Result<Self, Error> {
        let folder = folder.as_ref();
        require_run(folder)?;
        let inert = registry.without_python();
        let mut draft = Draft::open(&folder.join(CONFIG_FILE), &inert)?;
        // Only the environment knows what a listed task may name.
        let has_python = Flat::of(&draft.table).get("env.python").is_some();
        let tasks = has_python.then(|| draft.table.remove("tasks")).flatten();
        let mut config = Config::resolve(&draft, &inert)?;
        config.resolved.extend(tasks.map(|tasks| ("tasks".to_owned(), tasks)));
        Ok(Self { unopened: has_python.then(|| registry.clone()), ..Self::of(folder, config)? })
    }

    fn of(folder: &Path, mut config: Config) -> Result<Self, Error> {
        let path = folder.join(RECORD);
        let record = path.exists().then(|| Record::read(&path)).transpose()?;
        config.recorded_name = record.as_ref().map(|record| record.name.clone());
        let checkpoint = if record.is_some() {
            let rows = History::read(&folder.join(PROGRESS), usize::MAX)?.rows;
            let iteration = rows.last().map_or(0, |row| row.iteration);
            Checkpoint::of(config.identity(), State { iteration, tensors: Tensors::new() })
        } else {
            read_own(&folder.join(CHECKPOINT), &config)?
        };
        Ok(Self {
            folder: folder.to_owned(),
            trained: config.clone(),
            changes: vec![],
            config,
            checkpoint,
            record,
            unopened: None,
        })
    }

    /// Lets its Python environment run, now and whenever this user opens it again. A run that this user has
    /// trained needs no such thing.
    pub fn trust(&self) {
        trust::grant(&self.trained);
    }

    /// The same run with its environment open, as if its config had `assignments`, which must not change what
    /// training computes.
    pub(crate) fn opened(&self, assignments: &[String], registry: &Registry) -> Result<Self, Error> {
        if !trust::is_granted(&self.trained) {
            return Err(files::bad_input(&self.folder)(format!(
                "this would run the Python code `{}`, which you have not trained on here: if you trust where the run \
                 came from, add --trust once, or in Python trust=True",
                self.trained.env_id().escape_debug()
            )));
        }
        let draft = Draft::open(&self.folder.join(CONFIG_FILE), registry)?.with(assignments)?;
        Self::of(&self.folder, Config::resolve(&draft, registry)?)
    }

    /// The same run, ready for episodes.
    fn ready(&self) -> Result<Cow<'_, Self>, Error> {
        self.unopened
            .as_ref()
            .map_or(Ok(Cow::Borrowed(self)), |registry| self.opened(&[], registry).map(Cow::Owned))
    }

    /// Returns the same run, to be tested under other settings, such as `"env.engine=simd"`.
    ///
    /// # Errors
    /// [`Error::Input`] if an assignment is invalid, is to a key outside `env`, `agent` and `tasks`, or changes the
    /// network; or if its Python environment is not trusted or cannot be opened.
    pub fn with(mut self, assignments: &[&str], registry: &Registry) -> Result<Self, Error> {
        let assigns = |start: &str| {
            Vec::from_iter(
                assignments.iter().map(|text| text.trim().to_owned()).filter(|text| text.starts_with(start)),
            )
        };
        let is_for_tests =
            |text: &&&str| ["env", "agent", "tasks"].iter().any(|table| text.trim().starts_with(table));
        if let Some(idle) = assignments.iter().find(|text| !is_for_tests(text)) {
            return Err(Error::Input(format!(
                "`{idle}` has no effect on a trained run: expected a key of env, agent or tasks"
            )));
        }
        if self.unopened.is_some() {
            self = self.opened(&assigns("env.python_path"), registry)?;
        }
        if assignments.is_empty() {
            return Ok(self);
        }
        // The policy's outputs mean the same in another environment.
        let scaling = format!("env.scale_actions={}", self.config.family.spaces().scales_actions);
        let mut config = Config::resolve(&self.draft().with(&[scaling])?.with(assignments)?, registry)?;
        config.recorded_name = self.config.recorded_name.clone();
        if let Some(contrast) = self.trained.network().contrast(&config.flat()) {
            return Err(files::bad_input(&self.folder)(format!(
                "that network does not fit the trained weights: in the run, {contrast}"
            )));
        }
        let given = Draft::new(Default::default(), "").with(assignments)?.assigned();
        config.splits.is_redrawn =
            self.config.splits.is_redrawn || given.keys().any(|key| key.starts_with("env.task."));
        self.changes.extend(assigns(""));
        Ok(Self { config, ..self })
    }

    /// Its settings, to be changed.
    pub(crate) fn draft(&self) -> Draft {
        Draft::complete(self.config.resolved.clone(), self.folder.join(CONFIG_FILE))
    }

    /// Reads the progress of each iteration up to the last checkpoint, as far as `progress.csv` has it.
    ///
    /// # Errors
    /// [`Error::Input`] if `progress.csv` cannot be read or is damaged.
    pub fn progress(&self) -> Result<Vec<Progress>, Error> {
        Ok(self.history()?.rows)
    }

    pub(crate) fn history(&self) -> Result<History, Error> {
        let path = self.folder.join(PROGRESS);
        let history = History::read(&path, self.iteration())?;
        let is_foreign = |row: &&Progress| {
            self.checkpoint.tally.as_ref().is_some_and(|tally| tally.contradicts(row, self.iteration()))
        };
        match history.rows.iter().rev().find(is_foreign) {
            None => Ok(history),
            Some(row) => Err(files::bad_input(&path)(format!(
                "belongs to another run: the checkpoint has another return for iteration {}; put back its own, or \
                 remove it to go on without its rows",
                row.iteration
            ))),
        }
    }

    /// The iteration of the last checkpoint.
    pub(crate) fn iteration(&self) -> usize {
        self.checkpoint.last.iteration
    }

    pub(crate) fn is_finished(&self) -> bool {
        if let Some(record) = &self.record {
            return record.is_finished;
        }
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

    /// Refuses a recorded run.
    pub(crate) fn require_agent(&self) -> Result<(), Error> {
        let cause = "is a recorded run: it has its method's curves and evaluations, and no agent";
        self.record.as_ref().map_or(Ok(()), |_| Err(files::bad_input(&self.folder)(cause)))
    }

    /// The agent of a checkpoint, and that checkpoint's iteration.
    pub(crate) fn agent(&self, which: Which, workers: Workers) -> Result<(Box<dyn Agent>, usize), Error> {
        self.require_agent()?;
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
