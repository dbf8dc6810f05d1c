//! The command line.

mod bayes;
mod bench;
mod console;
mod device;
mod env;
mod interrupt;
mod meter;
mod replay;
mod report;
mod sweep;
mod train;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::console::Console;
use crate::{Error, Registry, machine, requests};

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
    Train(requests::Train),
    Eval(requests::Evaluate),
    Report(Box<report::Report>),
    Render(requests::Render),
    Export(requests::Export),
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

pub(crate) fn exit_status(registry: &Registry) -> u8 {
    machine::hide_explained_panics();
    let outcome = match Command::parse_from(machine::arguments()) {
        Command::Train(request) => train::run(&request, registry),
        Command::Eval(request) => {
            request.run(registry, &Console).and_then(|found| console::print(found.text))
        }
        Command::Report(command) => command.run(registry),
        Command::Render(request) => request
            .run(registry, &Console)
            .and_then(|task| console::print(format!("Wrote {}: {task}", request.out.display()))),
        Command::Export(request) => request
            .run(registry, &Console)
            .and_then(|exported| console::print(format!("Wrote {}: {exported}", request.out.display()))),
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
