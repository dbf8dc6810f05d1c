//! A sweep's folder: its runs, and a record of what they were asked to be.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Job, Plan};
use crate::claim::Claim;
use crate::config::{BUDGET_KEYS, CONFIG_FILE, Config, Draft, Flat};
use crate::run::Run;
use crate::run::layout::is_run;
use crate::training::Training;
use crate::{Error, Registry, files};

const RECORD: &str = "sweep.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    /// Every setting but the seed, by the variant's name.
    variants: BTreeMap<String, Flat>,
    /// Folder names. The list only grows, so that a place in it can stand for a run in Slurm's queue.
    runs: Vec<String>,
}

/// No other process can sweep in it meanwhile.
pub(crate) struct Folder {
    pub(super) path: PathBuf,
    /// The runs of the plan.
    pub runs: Vec<Job>,
    /// Every run that was ever planned here, by index.
    pub(super) names: Vec<String>,
    pub claim: Claim,
}

impl Folder {
    /// `base`, with the sets of tasks drawn as they were if `path` holds a sweep from before `tasks.distinct`.
    pub fn continuing(path: &Path, base: Draft) -> Draft {
        let is_plain =
            |record: Record| record.variants.values().any(|one| one.get("tasks.distinct").is_none());
        if Record::read(&path.join(RECORD)).is_ok_and(is_plain) { base.with_plain_draws() } else { base }
    }

    /// Makes whatever `plan` needs and `path` lacks.
    pub fn prepare(path: &Path, plan: &Plan, registry: &Registry) -> Result<Self, Error> {
        let file = path.join(RECORD);
        if !file.exists() && !files::is_free(path) {
            return Err(files::bad_input(path)("exists, and is neither a sweep nor an empty folder"));
        }
        fs::create_dir_all(path).map_err(files::cannot_write(path))?;
        let claim = Claim::take(path)?;
        let variants =
            plan.variants.iter().map(|variant| (variant.name.clone(), variant.settings())).collect();
        let mut record = Record { format: FORMAT, variants, runs: vec![] };
        if file.exists() {
            let earlier = Record::read(&file)?;
            if let Some(change) =
                earlier.change(&record).or_else(|| earlier.change_from_runs(path, plan, registry))
            {
                return Err(files::bad_input(path)(format!(
                    "holds another sweep: {change}; choose another --out"
                )));
            }
            record = earlier;
        }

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
        for (job, seed, variant) in
            runs.iter().filter(|(job, _, variant)| Training::is_vacant(&job.folder, &variant.config))
        {
            Training::create(&variant.config.with_seed(*seed), &job.folder, NonZeroUsize::MIN)?;
        }
        let runs = runs.into_iter().map(|(job, ..)| job).collect();
        Ok(Self { path: path.to_owned(), runs, names: record.runs, claim })
    }
}

impl Record {
    fn read(path: &Path) -> Result<Self, Error> {
        let record: Self =
            serde_json::from_slice(&files::read(path, MAX_BYTES)?).map_err(files::bad_input(path))?;
        if record.format != FORMAT {
            return Err(files::bad_input(path)(format!(
                "has format {}: this release reads {FORMAT}",
                record.format
            )));
        }
        Ok(record)
    }

    fn change(&self, wanted: &Self) -> Option<String> {
        if !self.variants.keys().eq(wanted.variants.keys()) {
            let names: Vec<_> = self.variants.keys().take(8).map(|name| name.trim_end_matches('_')).collect();
            return Some(format!("--vary has changed from [{}]", names.join(", ")));
        }
        let mut pairs = self.variants.values().zip(wanted.variants.values());
        pairs.find_map(|(had, wanted)| had.contrast(wanted)).map(|contrast| format!("there, {contrast}"))
    }

    /// Compares each variant with one of its runs, which knows the settings that the record has no key for.
    fn change_from_runs(&self, path: &Path, plan: &Plan, registry: &Registry) -> Option<String> {
        // A run has its own copy of `init`, and may have been extended on its own.
        let settings =
            |config: &Config| config.experiment().only(|key| key != "init" && !BUDGET_KEYS.contains(&key));
        let contrast = plan.variants.iter().find_map(|variant| {
            let mut own = self.runs.iter().filter(|name| variant_of(name) == variant.name);
            let draft = own.find_map(|name| Draft::read_stored(&path.join(name).join(CONFIG_FILE)).ok())?;
            settings(&Config::resolve(&draft, registry).ok()?).difference(&settings(&variant.config))
        });
        contrast.map(|contrast| format!("there, {contrast}"))
    }
}

/// The name of the variant that the run called `name` belongs to.
fn variant_of(name: &str) -> &str {
    name.rsplit_once("seed=").map_or(name, |(variant, _)| variant)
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
