//! All that is particular to an operating system.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Whether a folder can be renamed while a file in it is open.
pub(crate) const RENAMES_OPEN_FOLDERS: bool = !cfg!(windows);

/// Where programs keep what belongs to this user.
pub(crate) fn data_folder() -> Option<PathBuf> {
    let (variable, usual) =
        if cfg!(windows) { ("LOCALAPPDATA", "AppData/Local") } else { ("XDG_DATA_HOME", ".local/share") };
    let stated = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    stated.or_else(|| Some(std::env::home_dir()?.join(usual)))
}

/// The bytes that `ulimit -v` and `-d` allow.
#[cfg(unix)]
pub(crate) fn memory_limits() -> [Option<u64>; 2] {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current)
}

#[cfg(not(unix))]
pub(crate) fn memory_limits() -> [Option<u64>; 2] {
    [None; 2]
}

/// A path that leads through an open file, on systems that may have one.
#[cfg(unix)]
pub(crate) fn path_through(handle: &File) -> Option<PathBuf> {
    Some(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(handle)).into())
}

#[cfg(not(unix))]
pub(crate) fn path_through(_: &File) -> Option<PathBuf> {
    None
}

pub(crate) fn is_same_file(file: &File, path: &Path) -> bool {
    #[cfg(unix)]
    let identity = |found: fs::Metadata| {
        use std::os::unix::fs::MetadataExt;
        [found.dev(), found.ino()]
    };
    #[cfg(not(unix))]
    let identity = |found: fs::Metadata| found.modified().ok();
    matches!([file.metadata(), path.metadata()].map(|found| found.map(identity)), [Ok(a), Ok(b)] if a == b)
}

/// Runs `install`, which takes all three signals, and then ignores again those that were ignored.
#[cfg(unix)]
pub(crate) fn keeping_ignored(install: impl FnOnce()) {
    let is_ignored = |signal: &libc::c_int| {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    };
    let ignored: Vec<_> =
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_ignored).collect();
    install();
    for signal in ignored {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

#[cfg(not(unix))]
pub(crate) fn keeping_ignored(install: impl FnOnce()) {
    install();
}
