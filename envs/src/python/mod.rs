//! The bridge to Python, both ways: Gymnasium environments as families, and ours served to Python.

mod code;
#[cfg(unix)]
mod family;
mod frames;
#[cfg(unix)]
mod guide;
#[cfg(unix)]
mod process;
#[cfg(test)]
mod properties;
mod server;
mod source;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use self::code::python_sources;
pub use self::server::serve;
use crate::{Entry, Error};

static INTERPRETER: OnceLock<PathBuf> = OnceLock::new();

/// Has workers run `interpreter` in place of `python3`. Only the first call counts.
pub fn set_interpreter(interpreter: PathBuf) {
    INTERPRETER.get_or_init(|| interpreter);
}

pub(crate) fn entry() -> Entry {
    #[cfg(unix)]
    let build = family::read;
    #[cfg(not(unix))]
    let build = |_: &mut crate::Settings| Err(Error::Input("`env.python` needs a Unix system".into()));
    Entry::new("python", "a Gymnasium environment", build)
}

/// The same keys, for a family that starts no Python.
pub(crate) fn unopened_entry() -> Entry {
    Entry::new("python", "a Gymnasium environment", source::read_unopened)
}

fn decode<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json)
        .map_err(|cause| Error::Failed(format!("a frame of the Python bridge is wrong: {cause}")))
}

/// Locks `mutex`, whose data a panic cannot leave half changed.
#[cfg(unix)]
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn encode(value: impl serde::Serialize) -> Vec<u8> {
    serde_json::json!(value).to_string().into_bytes()
}
