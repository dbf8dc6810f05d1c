//! A sweep's folder: its runs, which grow with the plan.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::record::{RECORD, Record, variant_of};
use super::{Causes, Job, Plan};
use crate::claim::Claim;
use crate::config::{BOOKKEEPING, Budget, Config};
use crate::run::Run;
use crate::run::layout::is_run;
use crate::training::Training;
use crate::{Error, Registry, files};

/// No other process can sweep in it meanwhile.
pub(crate) struct Folder {
    pub(super) path: PathBuf,
    /// The runs of the plan.
    pub runs: Vec<Job>,
    /// Every run that was ever planned here, by index.
    pub(super) names: Vec<String>,
    /// What the user should know of the folder.
    pub notes: BTreeSet<String>,
    /// Why some runs could not be given the plan's budget.
    pub stuck: Causes,
    _claim: Claim,
}

impl Folder {
    /// Makes whatever `plan` needs and `path` lacks. The runs that are there may be `trusted`.
    pub fn prepare(path: &Path, plan: &Plan, trusted: bool, registry: &Registry) -> Result<Self, Error> {
        let file = path.join(RECORD);
        if !file.exists() && !files::is_free(path) {
            return Err(files::bad_input(path)("exists, and is neither a sweep nor an empty folder"));
        }
        fs::create_dir_all(path).map_err(files::cannot_write(path))?;
        let claim = Claim::take(path)?;
        let mut record = if file.exists() { Record::read(&file)? } else { Record::new() };
        record.grow(path, plan, registry)?;

        let mut places: HashMap<_, _> = record.runs.iter().cloned().zip(0..).collect();
        let mut runs = Vec::new();
        // Seed by seed, so that a sweep that is cut short has some runs of every variant.
        for (seed, variant) in
            plan.seeds.iter().flat_map(|seed| plan.variants.iter().map(move |one| (*seed, one)))
        {
            let name = format!("{}seed={seed}", variant.name);
            let index = *places.entry(name.clone()).or_insert_with(|| {
                record.runs.push(name.clone());
                record.runs.len() - 1
            });
            runs.push((Job { index, folder: path.join(name) }, seed, variant));
        }
        files::write(&file, serde_json::to_string_pretty(&record).map_err(files::cannot_write(&file))?)?;
        let mut notes = BTreeSet::from_iter(claim.note.clone());
        let mut stuck = Causes::new();
        for (job, seed, variant) in &runs {
            if Training::is_vacant(&job.folder, &variant.config) {
                Training::create(&variant.config.with_seed(*seed), &job.folder, NonZeroUsize::MIN)?;
                continue;
            }
            // A run that does not open fails in its turn, and stops no other.
            let Ok(run) = Run::open(&job.folder, registry) else { continue };
            if trusted {
                run.trust();
            }
            let Some(changes) = catching_up(&run, &variant.config).ok().filter(|changes| !changes.is_empty())
            else {
                continue;
            };
            notes.insert(format!("earlier runs go on with {}", changes.join(", ")));
            match Training::resume_with(&job.folder, changes, NonZeroUsize::MIN, registry) {
                Ok(training) => notes.extend(training.notes),
                Err(cause) => drop(stuck.insert(job.index, cause.to_string())),
            }
        }
        let runs = runs.into_iter().map(|(job, ..)| job).collect();
        Ok(Self { path: path.to_owned(), runs, names: record.runs, notes, stuck, _claim: claim })
    }
}

/// The assignments that give `run` the budget of `config`, unless it has come further, and its logging.
fn catching_up(run: &Run, config: &Config) -> Result<Vec<String>, Error> {
    let wanted = config.budget;
    let reached = match (run.config.budget, wanted) {
        (own, _) if own.key() == wanted.key() => own.total(),
        (_, Budget::Iterations(_)) => run.iteration() as u64,
        (_, Budget::EnvSteps(_)) => run.tally()?.env_steps,
    };
    let [had, wanted_keys] = [&run.config, config].map(Config::flat);
    let is_due = |key: &&str| *key != "env.python_path" && (*key != wanted.key() || reached < wanted.total());
    let changed = BOOKKEEPING.into_iter().filter(is_due).filter(|key| had.get(key) != wanted_keys.get(key));
    Ok(changed.filter_map(|key| Some(format!("{key}={}", wanted_keys.get(key)?))).collect())
}

/// Opens runs, and all the runs directly inside any other folder, by name. A sweep's variants come in
/// the order of its `--vary`. A run that is named twice counts once.
pub(crate) fn open_runs(paths: &[PathBuf], registry: &Registry) -> Result<Vec<Run>, Error> {
    let mut runs = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut names: Vec<_> =
            inside.filter(|name| name.as_encoded_bytes()[0] != b'.' && is_run(&path.join(name))).collect();
        let record = path.join(RECORD);
        let planned = if record.exists() { Record::read(&record)?.runs } else { vec![] };
        names.sort_by_cached_key(|name| {
            let text = name.to_string_lossy();
            let place = planned.iter().position(|run| variant_of(run) == variant_of(&text));
            (place.unwrap_or(usize::MAX), name.clone())
        });
        let folders = if is_run(path) || names.is_empty() {
            vec![path.clone()]
        } else {
            names.iter().map(|name| path.join(name)).collect()
        };
        for folder in folders.into_iter().filter(|folder| seen.insert(folder.canonicalize().ok())) {
            runs.push(Run::open(folder, registry)?);
        }
    }
    Ok(runs)
}
