//! Goes back to the checkpoint in a run folder.

use std::num::NonZeroUsize;
use std::path::Path;

use quickpaw_agents::Workers;
use quickpaw_envs::suggestion;

use super::Training;
use crate::claim::Claim;
use crate::config::{BOOKKEEPING, BUDGET_KEYS, Config, split_assignment};
use crate::run::layout::{PROVENANCE, require_run};
use crate::run::migrate::FORMAT;
use crate::run::{Provenance, Run};
use crate::trainer::{Progress, Trainer};
use crate::{Error, Registry, files};

impl Training {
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

    /// Resumes with `assignments` to keys that do not change what training computes, such as its budget.
    pub(crate) fn resume_with(
        folder: &Path,
        assignments: impl IntoIterator<Item = String>,
        threads: NonZeroUsize,
        registry: &Registry,
    ) -> Result<Self, Error> {
        let mut budget = None;
        let mut others = Vec::new();
        for assignment in assignments {
            match split_assignment(&assignment)?.0 {
                key if BUDGET_KEYS.contains(&key) => budget = Some(assignment),
                key if BOOKKEEPING.contains(&key) => others.push(assignment),
                key => return Err(fixed_key(key)),
            }
        }
        require_run(folder)?;
        let claim = Claim::take(folder)?;
        let run = Run::open(folder, registry)?.opened(&others, registry)?;
        run.require_agent()?;
        let history = run.history()?;
        let iteration = run.iteration();
        if history.is_thinned(iteration) {
            return Err(files::bad_input(folder)(
                "has only a thinned curve, and cannot go on: --init starts a new run from its policy",
            ));
        }
        let tally = run.tally()?;
        let last_row = history.rows.last().cloned().unwrap_or_default();
        let progress = Progress { iteration, env_steps: tally.env_steps, ..last_row };
        let config = match &budget {
            Some(assignment) => with_budget(&run, assignment, &progress, registry)?,
            None => run.config.clone(),
        };
        config.require_training_memory(threads)?;
        let mut trainer = Trainer::new(&config, Workers::new(threads));
        run.checkpoint.last.restore(&mut *trainer.agent, folder)?;
        trainer.progress = progress;

        let mut notes = Vec::from_iter(claim.note.clone());
        let loss = match run.checkpoint.tally {
            Some(_) => "they stay missing, and training is not affected",
            None => "this checkpoint relies on them, so `env_steps` and the choice of the best are estimates",
        };
        notes.extend(history.gap(iteration).map(|gap| format!("{gap}; {loss}")));
        let started = update_provenance(&claim, &run, &trainer, &mut notes)?;
        let mut training = Self { claim, trainer, history, best: run.checkpoint.best, tally, started, notes };
        training.fill_replay_buffer()?;
        if budget.is_some() || !others.is_empty() || run.checkpoint.format < FORMAT {
            training.write_config()?;
        }
        training.write_logs()?;
        Ok(training)
    }

    /// Gives a new agent the replay buffer of the last iteration, if there is training left for it.
    pub(super) fn fill_replay_buffer(&mut self) -> Result<(), Error> {
        let recorded = self.tally.replay.filter(|_| !self.is_finished());
        let Some((recorded, buffer)) = recorded.zip(self.trainer.agent.replay_buffer()) else {
            return Ok(());
        };
        self.claim.within(|folder| recorded.restore(folder, buffer))
    }
}

fn fixed_key(key: &str) -> Error {
    Error::Input(format!(
        "--resume can change only `{}`, not `{key}`{}; --init RUN starts a new run from a policy",
        BOOKKEEPING.join("`, `"),
        suggestion(key, &BOOKKEEPING)
    ))
}

/// The config of `run` with the budget of `assignment`.
fn with_budget(run: &Run, assignment: &str, done: &Progress, registry: &Registry) -> Result<Config, Error> {
    let config = Config::resolve(&run.draft().with(&[assignment])?, registry)?;
    let budget = config.budget;
    if budget != run.config.budget && budget.total() < done.spent(budget) {
        return Err(Error::Input(format!(
            "`{}` is {}: expected at least the {} that are done",
            budget.key(),
            budget.total(),
            done.spent(budget)
        )));
    }
    Ok(config)
}

/// Notes and records what will make `run`, as `trainer` goes on with it, unlike an unbroken one. Returns
/// when it began.
fn update_provenance(
    claim: &Claim,
    run: &Run,
    trainer: &Trainer,
    notes: &mut Vec<String>,
) -> Result<f64, Error> {
    let Trainer { config, progress, .. } = trainer;
    let now = Provenance::here_and_now(config);
    let mut provenance = Provenance::read(&run.folder.join(PROVENANCE)).unwrap_or_else(|cause| {
        notes.push(format!("cannot tell whether the version has changed: {cause}"));
        Provenance::here_and_now(config)
    });
    notes.extend(provenance.changes(&now));

    let before = provenance.course.clone();
    let course = &mut provenance.course;
    if progress.iteration == 0 {
        *course = now.course;
    } else {
        if !progress.exhausts(config.budget) {
            course.code.extend(now.course.code);
            course.code.dedup();
        }
        let old = run.config.budget;
        if config.learner.has_schedule() && config.budget != old {
            let earlier = format!("{}={} until iteration {}", old.key(), old.total(), progress.iteration);
            notes.push(format!("the schedules ran over {earlier}, and follow the new budget from there"));
            // Seeds whose episodes end early spend one budget in different numbers of iterations, and still pool.
            let is_spent = progress.exhausts(old);
            course.earlier_budgets.push(if is_spent {
                format!("{}={}", old.key(), old.total())
            } else {
                earlier
            });
            course.earlier_budgets.dedup();
        }
    }
    if provenance.course != before {
        claim.within(|folder| provenance.write(&folder.join(PROVENANCE)))?;
    }
    Ok(provenance.started as f64)
}
