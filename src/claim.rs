//! One process's hold on a folder that it writes to.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::files::{self, LOCK};
use crate::system::{RENAMES_OPEN_FOLDERS, is_same_file, path_through};

/// Keeps other processes out of a folder until it is dropped or this process ends. A file system without
/// locks cannot keep them out: there the latest process takes the folder over, and the others stop.
pub(crate) struct Claim {
    /// The folder, as the user knows it.
    pub path: PathBuf,
    /// What the user should know if there is no lock.
    pub note: Option<String>,
    /// The same folder, whatever the working folder becomes.
    absolute: PathBuf,
    lock: Lock,
    /// The folder itself, where the system lets a path lead through an open file.
    handle: Option<File>,
}

struct Lock {
    file: File,
    owner: u32,
}

impl Drop for Lock {
    /// A fork of this process shares the lock, and would keep it after the file is closed here.
    fn drop(&mut self) {
        if self.owner == std::process::id() {
            drop(self.file.unlock());
        }
    }
}

impl Claim {
    pub fn take(folder: &Path) -> Result<Self, Error> {
        Self::take_by(folder, File::try_lock)
    }

    fn take_by(folder: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<Self, Error> {
        let handle =
            File::open(folder).ok().filter(|handle| path_through(handle).is_some_and(|path| path.is_dir()));
        let path = folder.join(LOCK);
        // Windows locks no file that is open only for appending.
        let open = || {
            File::options()
                .create(true)
                .truncate(false)
                .write(true)
                .open(&path)
                .map(|file| Lock { file, owner: std::process::id() })
                .map_err(files::cannot_write(&path))
        };
        let absolute = std::path::absolute(folder).map_err(files::bad_input(folder))?;
        let mut claim = Self { absolute, path: folder.to_owned(), note: None, lock: open()?, handle };
        match try_lock(&claim.lock.file) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(files::bad_input(folder)("in use: another process is running in it"));
            }
            Err(TryLockError::Error(cause)) => {
                files::write(&path, "")?;
                claim.lock = open()?;
                claim.note = Some(format!(
                    "this file system has no locks: {cause}; a second process in the folder is not refused, and makes the first stop"
                ));
            }
        }
        Ok(claim)
    }

    /// Renames the folder, and keeps hold of it. `refused` makes the error if it cannot be renamed.
    pub fn rename(self, to: &Path, refused: impl FnOnce(io::Error) -> Error) -> Result<Self, Error> {
        self.rename_by(to, refused, !RENAMES_OPEN_FOLDERS)
    }

    fn rename_by(
        self,
        to: &Path,
        refused: impl FnOnce(io::Error) -> Error,
        lets_go: bool,
    ) -> Result<Self, Error> {
        let from = self.path.clone();
        let absolute = std::path::absolute(to).map_err(files::bad_input(to))?;
        let held = (!lets_go).then_some(self);
        fs::rename(from, to).map_err(refused)?;
        held.map_or_else(|| Self::take(to), |held| Ok(Self { path: to.to_owned(), absolute, ..held }))
    }

    /// Gives `work` the folder to write in, unless it is no longer this process's own. If the folder is
    /// moved meanwhile, on Linux that path follows it, and so never leads into another.
    pub fn within<T>(&self, work: impl FnOnce(&Path) -> Result<T, Error>) -> Result<T, Error> {
        if !is_same_file(&self.lock.file, &self.absolute.join(LOCK)) {
            return Err(Error::Failed(format!(
                "{} was moved, removed or taken over by another process, so this one stops",
                self.path.display()
            )));
        }
        let anchor = self.handle.as_ref().and_then(path_through).unwrap_or_else(|| self.absolute.clone());
        let named = |text: String| text.replace(&*anchor.to_string_lossy(), &self.path.to_string_lossy());
        work(&anchor).map_err(|error| match error {
            Error::Failed(text) => Error::Failed(named(text)),
            Error::Input(text) => Error::Input(named(text)),
            other => other,
        })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn sign(claim: &Claim, name: &str) -> Result<(), Error> {
        claim.within(|folder| files::write(&folder.join("owner"), name))
    }

    #[test]
    fn a_write_that_has_begun_follows_its_folder_and_the_next_is_refused() {
        let desk = tempfile::TempDir::new().unwrap();
        let [path, moved] = ["run", "moved"].map(|name| desk.path().join(name));
        fs::create_dir(&path).unwrap();
        let old = Claim::take(&path).unwrap();
        old.within(|folder| {
            fs::rename(&path, &moved).and_then(|()| fs::create_dir(&path)).unwrap();
            sign(&Claim::take(&path)?, "new")?;
            files::write(&folder.join("owner"), "old")
        })
        .unwrap();
        assert!(sign(&old, "later").unwrap_err().to_string().contains("was moved"));
        assert_eq!(
            [path, moved].map(|folder| fs::read_to_string(folder.join("owner")).unwrap()),
            ["new", "old"]
        );
    }

    #[test]
    fn a_renamed_folder_is_held_whether_or_not_it_was_let_go_meanwhile() {
        for lets_go in [false, true] {
            let desk = tempfile::TempDir::new().unwrap();
            let [path, moved] = ["new", "run"].map(|name| desk.path().join(name));
            fs::create_dir(&path).unwrap();
            let claim =
                Claim::take(&path).unwrap().rename_by(&moved, files::cannot_write(&moved), lets_go).unwrap();
            sign(&claim, "first").unwrap();
            assert!(Claim::take(&moved).is_err() && moved.join("owner").exists());
        }
    }

    #[test]
    fn without_locks_the_latest_process_takes_over() {
        let desk = tempfile::TempDir::new().unwrap();
        let take = || {
            Claim::take_by(desk.path(), |_| Err(TryLockError::Error(std::io::ErrorKind::Unsupported.into())))
                .unwrap()
        };
        let first = take();
        assert!(first.note.as_ref().unwrap().contains("no locks"));
        sign(&first, "first").unwrap();
        sign(&take(), "second").unwrap();
        assert!(sign(&first, "first").is_err());
        assert_eq!(fs::read_to_string(desk.path().join("owner")).unwrap(), "second");
    }
}
