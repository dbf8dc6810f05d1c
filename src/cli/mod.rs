//! The command line.

mod bayes;
mod bench;
mod console;
mod device;
pub mod embedded;
mod env;
mod eval;
mod interrupt;
mod meter;
mod options;
mod outputs;
mod replay;
mod report;
mod sweep;
mod train;
mod trajectories;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::{Error, Registry, machine};

/// Fast meta-reinforcement learning: DAMS and its baselines on simulated robots.
#[derive(Parser)]
#[command(
    name = "quickpaw",
    version,
    after_help = "\
Examples:
  quickpaw train quickstart
  quickpaw eval runs/quickstart
  quickpaw report runs/quickstart --out report.html

Exit status: 0 done, 2 the input is wrong, 1 anything else."
)]
enum Command {
    Train(train::Train),
    Eval(eval::Eval),
    Report(report::Report),
    Render(outputs::Render),
    Export(outputs::Export),
    Sweep(sweep::Sweep),
    /// List environments, check one, replay actions in one, or serve one to Python
    #[command(subcommand)]
    Env(env::Env),
    Bayes(bayes::Bayes),
    Bench(bench::Bench),
    CheckDevice(device::CheckDevice),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(quickpaw completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the `quickpaw` command line on this process's arguments, with the environments and methods of `registry`.
pub fn command_line(registry: &Registry) -> ExitCode {
    exit_status(registry).into()
}

fn exit_status(registry: &Registry) -> u8 {
    machine::hide_explained_panics();
    let outcome = match Command::parse_from(machine::arguments()) {
        Command::Train(command) => command.run(registry),
        Command::Eval(command) => command.run(registry),
        Command::Report(command) => command.run(registry),
        Command::Render(command) => command.run(registry),
        Command::Export(command) => command.run(registry),
        Command::Sweep(command) => command.run(registry),
        Command::Env(command) => command.run(registry),
        Command::Bayes(command) => command.run(),
        Command::CheckDevice(command) => command.run(registry),
        Command::Bench(command) => command.run(registry),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "quickpaw", &mut script);
            console::print(String::from_utf8_lossy(&script).trim_end())
        }
    };
    let Err(error) = outcome else { return 0 };
    console::note(format!("error: {error}"));
    if matches!(error, Error::Input(_)) { 2 } else { 1 }
}
