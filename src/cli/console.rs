//! Results go to standard output and messages to standard error. Either may be a closed pipe.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde::Serialize;

use super::interrupt;
use crate::{Error, Listener, files, machine};

pub(super) fn print(text: impl Display) -> Result<(), Error> {
    offer(|output| writeln!(output, "{text}")).map(drop)
}

pub(super) fn print_json(value: &impl Serialize) -> Result<(), Error> {
    print(serde_json::to_string(value).map_err(|cause| Error::Failed(cause.to_string()))?)
}

/// Lets `write` print, and says whether anyone still reads.
pub(super) fn offer(write: impl FnOnce(&mut io::Stdout) -> io::Result<()>) -> Result<bool, Error> {
    match write(&mut io::stdout()) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(files::cannot_write(Path::new("to standard output"))(cause)),
    }
}

pub(super) fn note(text: impl Display) {
    // One write, so that the lines of several threads stay whole.
    drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
}

pub(super) fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    warnings.into_iter().for_each(|warning| note(format!("warning: {warning}")));
}

/// This program, as the user would type it again.
pub(super) fn program() -> String {
    let typed = machine::arguments().into_iter().next().unwrap_or("quickpaw".into());
    files::quoted(typed)
}

/// `path` as an argument of a command to copy.
pub(super) fn argument(path: &Path) -> String {
    let is_like_a_flag = path.as_os_str().as_encoded_bytes().starts_with(b"-");
    files::quoted(if is_like_a_flag { Path::new(".").join(path) } else { path.to_owned() })
}

/// Says on standard error what a request says, and stops it at Ctrl-C.
pub(super) struct Console;

impl Listener for Console {
    fn status(&self, text: &str) {
        note(text);
    }

    fn note(&self, text: &str) {
        note(format!("note: {text}"));
    }

    fn warning(&self, text: &str) {
        warn([text]);
    }

    fn is_stopped(&self) -> bool {
        interrupt::is_requested()
    }
}
