//! `sweep.json`: what a sweep's runs were asked to be.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::config::{BUDGET_KEYS, CONFIG_FILE, Draft, Flat};
use crate::run::migrate::{self, FORMAT};
use crate::{Error, Registry, files};

pub(super) const RECORD: &str = "sweep.json";
const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    /// Every setting but the seed, by the variant's name.
    variants: BTreeMap<String, Flat>,
    /// Folder names. The list only grows, so that a place in it can stand for a run in Slurm's queue.
    pub runs: Vec<String>,
    /// The name and the assignments of one variant, by which a plan that shares none with it is checked.
    #[serde(default)]
    witness: Option<(String, Vec<String>)>,
}

impl Record {
    pub fn new() -> Self {
        Self { format: FORMAT, variants: BTreeMap::new(), runs: vec![], witness: None }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let record: Self =
            serde_json::from_slice(&files::read(path, MAX_BYTES)?).map_err(files::bad_input(path))?;
        migrate::require_readable(record.format, FORMAT).map_err(files::bad_input(path))?;
        Ok(record)
    }

    /// Brings the record of the sweep in `folder` to today's format.
    fn migrate(&mut self, folder: &Path, registry: &Registry) {
        for (name, settings) in self.variants.iter_mut().filter(|_| self.format < FORMAT) {
            *settings = migrate::settings(self.format, std::mem::take(settings));
            let mut own = self.runs.iter().filter(|run| variant_of(run) == name);
            if let Some(draft) =
                own.find_map(|run| Draft::open(&folder.join(run).join(CONFIG_FILE), registry).ok())
            {
                migrate::complete(self.format, settings, &Flat::of(&draft.table));
            }
        }
        self.format = FORMAT;
    }

    /// Takes in the variants of `plan`, which may be new or longer. Refuses a plan that is another sweep.
    pub fn grow(&mut self, path: &Path, plan: &Plan, registry: &Registry) -> Result<(), Error> {
        self.migrate(path, &registry.without_python());
        if let Some(change) = self.change(plan, registry).filter(|_| !self.variants.is_empty()) {
            return Err(files::bad_input(path)(format!(
                "holds another sweep: {change}; choose another --out"
            )));
        }
        self.variants.extend(plan.variants.iter().map(|variant| (variant.name.clone(), variant.settings())));
        self.witness = Some((plan.variants[0].name.clone(), plan.variants[0].assignments.clone()));
        Ok(())
    }

    fn change(&self, plan: &Plan, registry: &Registry) -> Option<String> {
        let mut pairs = Vec::new();
        let mut new = Vec::new();
        for variant in &plan.variants {
            match self.variants.get(&variant.name) {
                Some(had) => pairs.push((had, variant.settings())),
                None => new.push(variant),
            }
        }
        if pairs.is_empty() {
            let Some(pair) = self.witness_under(plan, registry) else {
                let names: Vec<_> =
                    self.variants.keys().take(8).map(|name| name.trim_end_matches('_')).collect();
                return Some(format!(
                    "--vary has changed from [{}]: expected the same keys, with more values",
                    names.join(", ")
                ));
            };
            pairs.push(pair);
        }
        let twin = new.into_iter().find_map(|variant| {
            let settings = variant.settings();
            let (name, _) = self.variants.iter().find(|(_, had)| **had == settings)?;
            Some(format!("`{}` is there as `{}`", variant.assignments.join(" "), name.trim_end_matches('_')))
        });
        let contrast = pairs.into_iter().find_map(|(had, wanted)| {
            let total = |flat: &Flat, key: &str| flat.get(key)?.parse::<u64>().ok();
            let shrinks = |key: &str| {
                total(had, key).zip(total(&wanted, key)).is_some_and(|(had, wanted)| wanted < had)
            };
            let shrunk = had.only(|key| BUDGET_KEYS.contains(&key) && shrinks(key));
            had.identity().difference(&wanted.identity()).or(shrunk.contrast(&wanted))
        });
        contrast.map(|contrast| format!("there, {contrast}")).or(twin)
    }

    /// The witness's settings as they were, and as `plan` would make them if it varies the same keys.
    fn witness_under(&self, plan: &Plan, registry: &Registry) -> Option<(&Flat, Flat)> {
        let (name, assignments) = self.witness.as_ref()?;
        let key = |assignment: &String| assignment.split('=').next().map(String::from);
        if !assignments.iter().map(key).eq(plan.variants[0].assignments.iter().map(key)) {
            return None;
        }
        Some((self.variants.get(name)?, plan.settings_with(assignments, registry).ok()?))
    }
}

/// The name of the variant that the run called `name` belongs to.
pub(super) fn variant_of(name: &str) -> &str {
    name.rsplit_once("seed=").map_or(name, |(variant, _)| variant)
}
