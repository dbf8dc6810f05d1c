//! Results go to standard output and messages to standard error. Either may be a closed pipe.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde::Serialize;

use crate::{Error, files, machine};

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

/// Rows in columns. The first `left` columns are set flush left, and the others flush right.
pub(super) fn table(rows: &[Vec<String>], left: usize) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        let padded = cells.map(
            |(at, (cell, &width))| {
                if at < left { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            },
        );
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        whole @ 0..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// "1 run", "2 runs".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
