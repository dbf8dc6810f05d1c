//! The `quickpaw` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    quickpaw::command_line(&quickpaw::Registry::builtin())
}
