//! The keys that say which Python environment to open, and a family that stands for one that has not been opened.

use std::fmt::Display;
use std::time::Duration;

use crate::{Batch, Error, Family, Settings, Spaces, Task, Tasks};

/// Where a run folder keeps the file of `env.pickle`.
const PICKLE_FILE: &str = "environment.json";
const MAX_PICKLE_BYTES: u64 = 64 << 20;

#[cfg_attr(not(unix), expect(dead_code, reason = "only workers read these"))]
pub(super) struct Source {
    pub name: String,
    pub folder: String,
    pub kwargs: toml::Table,
    pub timeout: Duration,
    /// Whether each slot has a worker to itself.
    pub isolate: bool,
    /// The text of `env.pickle`.
    pub pickle: Option<String>,
}

impl Source {
    pub fn read(env: &mut Settings) -> Result<Self, Error> {
        let name = env.text("python", None, "module:name, or a Gymnasium id")?;
        let folder = env.text("python_path", Some("."), "the folder of the module")?;
        let folder = env.folder().join(folder);
        let folder = folder.canonicalize().unwrap_or(folder).to_string_lossy().into_owned();
        env.resolve_as("python_path", folder.clone());
        Ok(Self {
            name,
            folder,
            kwargs: env.checked(
                "kwargs",
                toml::Table::new(),
                "a table of the environment's arguments",
                |_| true,
            )?,
            timeout: Duration::from_secs_f64(env.number("timeout", 60.0, 0.01..=1e6)?),
            isolate: env.flag("isolate", false)?,
            pickle: env.has("pickle").then(|| read_pickle(env)).transpose()?,
        })
    }

    pub fn files(&self) -> Vec<(String, String)> {
        self.pickle.iter().map(|text| (PICKLE_FILE.to_owned(), text.clone())).collect()
    }
}

/// Reads the file in which the Python package has saved a class or a function.
fn read_pickle(env: &mut Settings) -> Result<String, Error> {
    let name = env.text("pickle", None, "the file of a pickled environment")?;
    let path = env.folder().join(name);
    let wrong = |cause: &dyn Display| Error::Input(format!("`env.pickle`, {}: {cause}", path.display()));
    if path.metadata().map_err(|cause| wrong(&cause))?.len() > MAX_PICKLE_BYTES {
        return Err(wrong(&format!(
            "larger than the limit of {MAX_PICKLE_BYTES} bytes; have the environment load its data from a file"
        )));
    }
    env.resolve_as("pickle", PICKLE_FILE.into());
    std::fs::read_to_string(&path).map_err(|cause| wrong(&cause))
}

/// It has the settings and the files of its environment, and neither its spaces, its tasks nor its episodes.
struct Unopened {
    source: Source,
    spaces: Spaces,
}

pub(super) fn read_unopened(env: &mut Settings) -> Result<Box<dyn Family>, Error> {
    let source = Source::read(env)?;
    let stated = env.peek("horizon").and_then(toml::Value::as_integer).unwrap_or(1);
    let horizon = env.horizon(stated as usize)?;
    if env.has("task") {
        Tasks::read_open(env, "task", vec![])?;
    }
    let spaces = Spaces::new(1, vec![(-1.0, 1.0)], horizon);
    Ok(Box::new(Unopened { source, spaces }))
}

impl Family for Unopened {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        Task::new(seed).with("unknown", seed as f64)
    }

    fn batch(&self, _slots: usize) -> Result<Box<dyn Batch>, Error> {
        Err(Error::Failed("the Python environment has not been opened".into()))
    }

    fn files(&self) -> Vec<(String, String)> {
        self.source.files()
    }
}
