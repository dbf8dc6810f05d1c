//! Configs in files, of which a run's own has a format.

use std::path::Path;

use super::migrate::{self, FORMAT};
use crate::config::{Config, Draft};
use crate::{Error, Registry, files};

impl Draft {
    /// A TOML file, or a built-in config.
    pub fn open(name: &Path, registry: &Registry) -> Result<Self, Error> {
        migrate::config(Self::find(name)?, registry)
    }

    /// The same for a new run, which measures the priors of its own tasks, and sees whether they change.
    pub fn for_new_run(name: &Path, registry: &Registry) -> Result<Self, Error> {
        let mut draft = Self::open(name, registry)?;
        let dams = draft.table.get_mut("agent").and_then(|agent| agent.get_mut("dams")?.as_table_mut());
        if let Some(dams) = dams {
            dams.retain(|key, _| !["prior", "forgets"].contains(&key));
        }
        Ok(draft)
    }
}

impl Config {
    /// Reads a TOML file or a built-in config, and applies `assignments` such as `"batch.tasks=20"`.
    ///
    /// # Errors
    /// [`Error::Input`] if there is no such config, or if a key, a value or a file that it names is
    /// invalid. [`Error::Failed`] if the environment cannot be built for another reason.
    pub fn load(name: impl AsRef<Path>, assignments: &[&str], registry: &Registry) -> Result<Self, Error> {
        Self::resolve(&Draft::for_new_run(name.as_ref(), registry)?.with(assignments)?, registry)
    }

    /// Copies the environment's files, such as a robot's, into a run's `folder`.
    pub(crate) fn write_files(&self, folder: &Path) -> Result<(), Error> {
        self.family.files().into_iter().try_for_each(|(name, text)| {
            let path = folder.join(name);
            std::fs::create_dir_all(files::parent(&path)).map_err(files::cannot_write(&path))?;
            files::write(&path, text)
        })
    }

    /// The text of a run's `config.toml`.
    pub(crate) fn stored(&self) -> String {
        format!("format = {FORMAT}\n{}", self.resolved)
    }
}
