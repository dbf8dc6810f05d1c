//! Writes the run folder of a method that trains elsewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use quickpaw_agents::is_success;
use quickpaw_envs::Spaces;
use toml::Table;

use crate::claim::Claim;
use crate::config::{CONFIG_FILE, Config, Draft, MAX_SEED};
use crate::evaluation::Trials;
use crate::requests::{Evaluate, Measurement, Overrides};
use crate::run::layout::{CURVES, EVENTS, PROGRESS, PROVENANCE, RECORD};
use crate::run::migrate::FORMAT;
use crate::run::{History, Provenance, Record, Run, events, trust};
use crate::trainer::{FIXED_COLUMNS, Progress, column};
use crate::{Error, Listener, Registry, files, report};

const MAX_NAME: usize = 200;

/// A run folder, open for the curves and the evaluations of a user's method.
pub struct Recording {
    claim: Claim,
    folder: PathBuf,
    registry: Registry,
    config: Config,
    record: Record,
    history: History,
    began: Instant,
    /// The same in seconds since 1970.
    started: f64,
}

impl Recording {
    /// Makes `folder`, for the method called `name` on the environment and the tasks of `draft`.
    pub(crate) fn create(
        mut draft: Draft,
        folder: &Path,
        name: &str,
        seed: u64,
        registry: &Registry,
    ) -> Result<Self, Error> {
        let name = name.trim();
        if name.is_empty() || name.chars().count() > MAX_NAME || name.contains(char::is_control) {
            return Err(Error::Input(format!(
                "the name is {name:.80?}: expected one line of 1 to {MAX_NAME} letters"
            )));
        }
        let wrong = |_| Error::Input(format!("the seed is {seed}: expected 0 to {MAX_SEED}"));
        draft.set_by("seed", "seed", i64::try_from(seed).map_err(wrong)?.into())?;
        let mut config = Config::resolve(&draft, registry)?;
        config.recorded_name = Some(name.to_owned());
        config.task_sets()?;
        if !files::is_free(folder) {
            return Err(files::bad_input(folder)("exists, and is not an empty folder"));
        }
        fs::create_dir_all(folder).map_err(files::cannot_write(folder))?;
        let folder = std::path::absolute(folder).map_err(files::bad_input(folder))?;
        let provenance = Provenance::here_and_now(&config);
        let recording = Self {
            claim: Claim::take(&folder)?,
            folder,
            registry: registry.clone(),
            config,
            record: Record::new(name),
            history: History::new(),
            began: Instant::now(),
            started: provenance.started as f64,
        };
        recording.write_logs()?;
        recording.save()?;
        trust::grant(&recording.config);
        recording.claim.within(|folder| {
            provenance.write(&folder.join(PROVENANCE))?;
            recording.config.write_files(folder)?;
            files::write(&folder.join(CONFIG_FILE), format!("format = {FORMAT}\n{}", recording.protocol()))
        })?;
        Ok(recording)
    }

    /// The settings that hold for any method.
    fn protocol(&self) -> Table {
        let mut table = self.config.resolved.clone();
        table.retain(|key, _| ["seed", "env", "tasks"].contains(&key));
        let episodes = self.config.learner.episodes() as i64;
        table.extend(toml::toml!(batch.episodes = episodes));
        table
    }

    /// The spaces of its environment.
    pub fn spaces(&self) -> &Spaces {
        self.config.family.spaces()
    }

    /// Adds a row to `progress.csv`. `wall_s` is the time since the folder was made, unless it is given.
    ///
    /// # Errors
    /// [`Error::Input`] if a return is not finite, if the steps go back, or if two names share a column.
    /// [`Error::Failed`] if a file cannot be written.
    pub fn log(
        &mut self,
        env_steps: u64,
        [return_pre, return_post]: [f64; 2],
        wall_s: Option<f64>,
        others: Vec<(String, f64)>,
    ) -> Result<(), Error> {
        let wall_s = wall_s.unwrap_or(self.began.elapsed().as_secs_f64());
        let fixed = FIXED_COLUMNS[2..].iter().zip([wall_s, return_pre, return_post]);
        if let Some((name, value)) = fixed.into_iter().find(|(_, value)| !value.is_finite()) {
            return Err(Error::Input(format!("`{name}` is {value}: expected a finite number")));
        }
        let before = self.history.rows.last().map_or(0, |row| row.env_steps);
        if env_steps < before {
            return Err(Error::Input(format!(
                "`env_steps` is {env_steps}, after {before}: expected all the steps so far"
            )));
        }
        let mut diagnostics = Vec::<(String, f64)>::new();
        for (name, value) in others {
            let is_ours = ["info_", "test_"].iter().any(|start| name.starts_with(start));
            let own = column(&if is_success(&name) && !is_ours { format!("info_{name}") } else { name });
            if diagnostics.iter().any(|(earlier, _)| *earlier == own) {
                return Err(Error::Input(format!("two of the names make the column `{own}`")));
            }
            diagnostics.push((own, value));
        }
        let iteration = self.history.rows.len() + 1;
        let row = Progress { iteration, env_steps, wall_s, return_pre, return_post, diagnostics };
        if self.history.push(row.clone()) {
            return self.write_logs();
        }
        self.claim.within(|folder| {
            files::append(&folder.join(PROGRESS), self.history.line(&row))?;
            files::append(&folder.join(EVENTS), events::record(self.started, &row))
        })
    }

    /// Measures `trials` as `eval` would with these flags, keeps the result, and returns what `eval --json` prints.
    ///
    /// # Errors
    /// Those of [`Evaluate::run`], and whatever `trials` report.
    pub fn evaluate(
        &mut self,
        trials: &mut dyn Trials,
        measurement: Measurement,
        overrides: Overrides,
        listener: &dyn Listener,
    ) -> Result<String, Error> {
        let run = overrides.apply(Run::open(&self.folder, &self.registry)?, &self.registry)?;
        let settings = measurement.settings()?(&run.config);
        let evaluation = run.evaluate_trials(trials, &settings)?;
        self.record.keep(&run, &settings, self.history.rows.len(), evaluation);
        self.save()?;
        let runs = vec![self.folder.clone()];
        let request = Evaluate { runs, measurement, overrides, json: true, ..Evaluate::default() };
        Ok(request.run(&self.registry, listener)?.text)
    }

    /// Saves, and says whether the method's training came to its end.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn close(mut self, is_finished: bool) -> Result<(), Error> {
        self.record.is_finished = is_finished;
        self.save()
    }

    fn write_logs(&self) -> Result<(), Error> {
        let rows = &self.history.rows;
        self.claim.within(|folder| {
            files::write(&folder.join(PROGRESS), self.history.text())?;
            events::update(&folder.join(EVENTS), self.started, rows, rows.len())
        })
    }

    fn save(&self) -> Result<(), Error> {
        self.claim.within(|folder| {
            files::write(&folder.join(CURVES), report::learning_curve(&self.config, &self.history.rows))?;
            self.record.write(&folder.join(RECORD))
        })
    }
}
