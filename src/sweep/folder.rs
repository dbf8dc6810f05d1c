//! A sweep's folder: its runs, and a record of what they were asked to be.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Job, Plan};
use crate::config::Flat;
use crate::training::Training;
use crate::{Error, files};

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
    _lock: File,
}

impl Folder {
    /// Makes whatever `plan` needs and `path` lacks.
    pub fn prepare(path: &Path, plan: &Plan) -> Result<Self, Error> {
        let file = path.join(RECORD);
        if !file.exists() && !files::is_free(path) {
            return Err(files::bad_input(path)("exists, and is neither a sweep nor an empty folder"));
        }
        fs::create_dir_all(path).map_err(files::cannot_write(path))?;
        let lock = files::lock(path)?;
        let variants =
            plan.variants.iter().map(|variant| (variant.name.clone(), variant.settings())).collect();
        let mut record = Record { format: FORMAT, variants, runs: vec![] };
        if file.exists() {
            let earlier = Record::read(&file)?;
            if let Some(change) = earlier.change(&record) {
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
        for (job, seed, variant) in runs.iter().filter(|(job, ..)| !job.folder.exists()) {
            Training::create(&variant.config.with_seed(*seed), &job.folder, NonZeroUsize::MIN)?;
        }
        let runs = runs.into_iter().map(|(job, ..)| job).collect();
        Ok(Self { path: path.to_owned(), runs, names: record.runs, _lock: lock })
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
}
