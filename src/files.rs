//! Reads files of bounded size, and writes files that appear whole or not at all.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Read, Write};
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
    let too_large = || bad_input(path)(format!("larger than the limit of {limit} bytes"));
    let stated = file.metadata().map_err(bad_input(path))?.len();
    if stated > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(stated as usize).map_err(bad_input(path))?;
    if file.take(limit + 1).read_to_end(&mut bytes).map_err(bad_input(path))? as u64 > limit {
        return Err(too_large());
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
    check_writable(path)
}

/// Refuses a file or a folder that could not be written, even with the folders above it made. It leaves
/// nothing behind.
pub(crate) fn check_writable(path: &Path) -> Result<(), Error> {
    let probe = || {
        path.symlink_metadata()
            .map(drop)
            .or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })?;
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).map(drop).map_err(|cause| cause.kind().into())
    };
    probe().map_err(|cause: std::io::Error| bad_input(path)(format!("cannot be written: {cause}")))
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
    File::options().write(true).open(path).and_then(|file| file.sync_data()).map_err(cannot_write(path))
}

/// Whether `name` is that of a lock, or of a [`Pending`] file that a killed process left.
pub(crate) fn is_litter(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name == LOCK.as_bytes() || name.starts_with(b".") && name.ends_with(b".partial")
}

/// Whether `folder` is absent, or holds only litter.
pub(crate) fn is_free(folder: &Path) -> bool {
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| is_litter(&entry.file_name()))),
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
