//! `run.json`: what made a run, and where.

use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{Error, VERSION, files, machine};

#[derive(Serialize, Deserialize)]
pub(crate) struct Provenance {
    version: String,
    command: Vec<String>,
    processor: String,
    instruction_set: String,
    /// Seconds since 1970.
    pub started: u64,
}

impl Provenance {
    pub fn here_and_now() -> Self {
        Self {
            version: VERSION.to_owned(),
            command: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
            processor: machine::processor(),
            instruction_set: quickpaw_agents::instruction_set().to_owned(),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        files::write(path, serde_json::to_string_pretty(self).map_err(files::cannot_write(path))? + "\n")
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        serde_json::from_slice(&files::read(path, 16 << 20)?).map_err(files::bad_input(path))
    }

    /// A sentence for each difference from `now` that can change a result.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        let pairs = [
            ("version", &self.version, &now.version),
            ("instruction set", &self.instruction_set, &now.instruction_set),
        ];
        let changed = pairs.into_iter().filter(|(_, then, now)| then != now);
        changed
            .map(|(what, then, now)| {
                format!(
                    "the {what} has changed from {then} to {now}, so the run may differ from an unbroken one"
                )
            })
            .collect()
    }
}
