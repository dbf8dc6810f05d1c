//! The files of a run folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::config::CONFIG_FILE;
use crate::{Error, files};

pub(crate) const CURVES: &str = "curves.svg";
pub(crate) const PROGRESS: &str = "progress.csv";
pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";
pub(crate) const SNAPSHOTS: &str = "checkpoints";
pub(crate) const INIT: &str = "init.safetensors";
pub(crate) const PROVENANCE: &str = "run.json";
pub(crate) const RECORD: &str = "record.json";
pub(crate) const REPLAY: &str = "replay.bin";
pub(crate) const EVENTS: &str = "events.out.tfevents.0.quickpaw";

pub(crate) fn is_run(folder: &Path) -> bool {
    folder.join(CONFIG_FILE).is_file()
}

/// Whether `name` is that of a file that a run may have.
pub(crate) fn is_own_file(name: &OsStr) -> bool {
    [CONFIG_FILE, CURVES, PROGRESS, CHECKPOINT, INIT, PROVENANCE, EVENTS, RECORD, REPLAY]
        .iter()
        .any(|own| name.eq_ignore_ascii_case(own))
}

/// Refuses a file that cannot be written, or that would replace a part of a run.
pub(crate) fn check_output(path: &Path) -> Result<(), Error> {
    files::check_destination(path)?;
    let folder = files::parent(path);
    let is_own = is_own_file(path.file_name().unwrap_or_default());
    let is_snapshot = path.exists() && folder.ends_with(SNAPSHOTS) && is_run(&folder.join(".."));
    if is_snapshot
        || is_own && is_run(folder) && [CHECKPOINT, RECORD].iter().any(|name| folder.join(name).exists())
    {
        return Err(files::bad_input(path)("is a part of a run: choose another name"));
    }
    Ok(())
}

pub(crate) fn require_run(folder: &Path) -> Result<(), Error> {
    match (is_run(folder), folder.exists()) {
        (true, _) => Ok(()),
        (false, true) if folder.join(PROVENANCE).exists() => Err(files::bad_input(folder)(format!(
            "not a run folder: it has no {CONFIG_FILE}; if its making was cut short, the same command makes it again"
        ))),
        (false, true) => Err(files::bad_input(folder)(format!("not a run folder: it has no {CONFIG_FILE}"))),
        (false, false) => Err(files::bad_input(folder)("no such run folder")),
    }
}

pub(crate) fn snapshot(folder: &Path, iteration: usize) -> PathBuf {
    folder.join(SNAPSHOTS).join(format!("{iteration:06}.safetensors"))
}
