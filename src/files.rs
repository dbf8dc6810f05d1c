//! Reads files of bounded size, and writes files that appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use crate::Error;

/// The name of the empty file that a process holds while it writes to a folder.
pub(crate) const LOCK: &str = ".lock";

/// Makes the error for a file that the user named and can correct.
pub(crate) fn bad_input<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Input(format!("{}: {cause}", path.display()))
}

pub(crate) fn cannot_write<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Failed(format!("cannot write {}: {cause}", path.display()))
}

pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let file = File::open(path).map_err(bad_input(path))?;
    let mut bytes = Vec::new();
    let stated = file.metadata().map_err(bad_input(path))?.len();
    if stated > limit || file.take(limit + 1).read_to_end(&mut bytes).map_err(bad_input(path))? as u64 > limit
    {
        return Err(bad_input(path)(format!("larger than the limit of {limit} bytes")));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    String::from_utf8(read(path, limit)?).map_err(|cause| bad_input(path)(format!("not UTF-8 text: {cause}")))
}

/// The folder that `path` is in.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Refuses a destination that [`write`] could not, or should not, replace.
pub(crate) fn check_destination(path: &Path) -> Result<(), Error> {
    if path.file_name().is_none() || path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(bad_input(path)("expected the name of a file to write"));
    }
    if !parent(path).is_dir() {
        return Err(bad_input(path)("its folder does not exist"));
    }
    Ok(())
}

/// A file under a hidden name, until it is complete. The name is fixed, so that whatever a killed
/// process leaves is replaced by the next.
pub(crate) struct Pending {
    pub writer: BufWriter<File>,
    partial: PathBuf,
    path: PathBuf,
}

impl Pending {
    pub fn new(path: &Path) -> Result<Self, Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let partial = path.with_file_name(format!(".{name}.partial"));
        let writer = BufWriter::new(File::create(&partial).map_err(cannot_write(path))?);
        Ok(Self { writer, partial, path: path.to_owned() })
    }

    pub fn finish(mut self) -> Result<(), Error> {
        (self.writer.flush())
            .and_then(|()| self.writer.get_ref().sync_data())
            .and_then(|()| fs::rename(&self.partial, &self.path))
            .map_err(cannot_write(&self.path))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.partial));
    }
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
    let mut pending = Pending::new(path)?;
    pending.writer.write_all(bytes.as_ref()).map_err(cannot_write(path))?;
    pending.finish()
}

pub(crate) fn append(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
    let file = File::options().append(true).open(path);
    file.and_then(|mut file| file.write_all(bytes.as_ref())).map_err(cannot_write(path))
}

/// Waits until the file is on the disk.
pub(crate) fn sync(path: &Path) -> Result<(), Error> {
    File::options().append(true).open(path).and_then(|file| file.sync_data()).map_err(cannot_write(path))
}

/// Keeps other processes out of `folder` until the file is dropped or this process ends.
pub(crate) fn lock(folder: &Path) -> Result<File, Error> {
    let path = folder.join(LOCK);
    let file = File::options().create(true).append(true).open(&path).map_err(cannot_write(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(bad_input(folder)("in use: another process is running in it")),
        Err(TryLockError::Error(cause)) => {
            Err(Error::Failed(format!("cannot lock {}: {cause}", path.display())))
        }
    }
}

/// Whether `folder` is absent, or holds no more than a lock.
pub(crate) fn is_free(folder: &Path) -> bool {
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == LOCK)),
        Err(_) => folder.symlink_metadata().is_err(),
    }
}

/// `text` as one word of a POSIX shell.
pub(crate) fn quoted(text: impl AsRef<Path>) -> String {
    let text = text.as_ref().to_string_lossy();
    shlex::Quoter::new().allow_nul(true).quote(&text).unwrap_or_default().into_owned()
}

/// Marks a CSV cell as text if a spreadsheet would take it for a formula.
pub(crate) fn escape_formula(cell: &str) -> String {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
