//! Many runs of one config. Every run folder is made first, so that each job only has to resume.

mod folder;
mod local;
mod plan;
mod record;
pub(crate) mod slurm;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use self::folder::{Folder, open_runs};
pub(crate) use self::local::train_here;
pub(crate) use self::plan::Plan;

/// One run of a sweep.
#[derive(Clone)]
pub(crate) struct Job {
    /// Its place in the sweep and in a job array, which stays when seeds are added.
    pub index: usize,
    pub folder: PathBuf,
}

impl Job {
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Why jobs stopped, by index.
pub(crate) type Causes = BTreeMap<usize, String>;
