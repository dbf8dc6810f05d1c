//! `run.json`: what made a run, and where.

use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::{Error, VERSION, files, machine};

#[derive(Serialize, Deserialize)]
pub(crate) struct Provenance {
    version: String,
    command: Vec<String>,
    processor: String,
    instruction_set: String,
    /// Seconds since 1970.
    pub started: u64,
    #[serde(flatten)]
    pub course: Course,
}

/// What has decided a run's numbers, and is not in its config.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Course {
    /// The checksum of each version of a Python environment that it trained on, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<String>,
    /// Each budget that its schedules ran over before the present one, and until when.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_budgets: Vec<String>,
}

impl Provenance {
    pub fn here_and_now(config: &Config) -> Self {
        Self {
            version: VERSION.to_owned(),
            command: machine::arguments().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            processor: machine::processor(),
            instruction_set: quickpaw_agents::instruction_set().to_owned(),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            course: Course { code: Vec::from_iter(config.code_checksum()), earlier_budgets: vec![] },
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
            ("version", Some(&self.version), Some(&now.version)),
            ("instruction set", Some(&self.instruction_set), Some(&now.instruction_set)),
            ("checksum of the environment's code", self.course.code.last(), now.course.code.last()),
        ];
        let change = |(what, then, now): (&str, Option<&String>, Option<&String>)| {
            let (then, now) = then.zip(now).filter(|(then, now)| then != now)?;
            Some(format!(
                "the {what} has changed from {then} to {now}, so the run may differ from an unbroken one"
            ))
        };
        pairs.into_iter().filter_map(change).collect()
    }
}
