//! `quickpaw bench`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::console;
use crate::config::Config;
use crate::diagnostics::bench::{self, Iteration, Physics};
use crate::requests::{DeviceName, Overrides, Threads};
use crate::{Error, Registry, VERSION, machine, text};

const USUAL_CONFIG: &str = "cheetah-dir-gym";
/// The agent, the engine and the Fisher fraction of each usual case.
const USUAL_CASES: [(&str, &str, f64); 5] = [
    ("maml", "simd", 1.0),
    ("maml", "simd", 0.2),
    ("dams", "simd", 1.0),
    ("dams", "simd", 0.2),
    ("maml", "rapier", 1.0),
];

/// Measure physics steps per second, and where an iteration's time goes
#[derive(Args)]
#[command(mut_arg("threads", |threads| threads.help("Worker threads [default: 1]")), after_help = "\
With no config, --engine or --set, it times both engines, and both agents on cheetah-dir-gym.

Examples:
  quickpaw bench
  quickpaw bench cheetah-dir --engine simd --threads 2 --json
  quickpaw bench cheetah-dir --engine simd --threads 2 --device cuda")]
pub(super) struct Bench {
    /// Time only the iterations of this TOML file or built-in config
    config: Option<PathBuf>,
    /// Iterations to average over
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    iterations: u32,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    threads: Threads,
    /// Time each case with the learner on this device too, beside the CPU
    #[arg(long, default_value = "cpu")]
    device: DeviceName,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let device = self.device.open()?;
        let draft =
            self.overrides.draft(self.config.as_deref().unwrap_or(Path::new(USUAL_CONFIG)), registry)?;
        let is_usual =
            self.config.is_none() && self.overrides.engine.is_none() && self.overrides.set.is_empty();
        let case = |(kind, engine, fraction)| {
            [
                format!("agent.kind={kind}"),
                format!("env.engine={engine}"),
                format!("trpo.fisher_fraction={fraction}"),
            ]
        };
        let cases = if is_usual { USUAL_CASES.map(case).map(Vec::from).to_vec() } else { vec![vec![]] };
        let mut iterations = Vec::new();
        for assignments in cases {
            let config = Config::resolve(&draft.clone().with(&assignments)?, registry)?;
            console::note(format!("timing {} on {}", config.method(), config.env_label()));
            let threads = self.threads.threads.map_or(Ok(NonZeroUsize::MIN), |_| self.threads.get())?;
            for device in [None].into_iter().chain(device.as_ref().map(Some)) {
                iterations.push(bench::iteration(&config, threads, device, self.iterations)?);
            }
        }
        let physics = if is_usual { bench::physics() } else { vec![] };
        let processor = machine::processor();
        let instruction_set = quickpaw_agents::instruction_set();
        if self.json {
            return console::print_json(&json!({
                "version": VERSION, "processor": processor, "instruction_set": instruction_set,
                "physics": physics, "iterations": iterations,
            }));
        }
        let physics = if is_usual { physics_table(&physics) } else { String::new() };
        console::print(format!("{processor}, {instruction_set}\n\n{physics}{}", iteration_table(&iterations)))
    }
}

fn physics_table(figures: &[Physics]) -> String {
    let mut rows =
        vec![["engine", "control deviation", "physics steps per CPU-second"].map(String::from).to_vec()];
    rows.extend(figures.iter().map(|Physics { engine, control_deviation, steps_per_s }| {
        vec![engine.clone(), format!("{control_deviation:.1}"), format!("{steps_per_s:.0}")]
    }));
    text::table(&rows, 1) + "\n\n"
}

fn iteration_table(cases: &[Iteration]) -> String {
    let row = |name: &str, cell: &dyn Fn(&Iteration) -> String| {
        std::iter::once(name.to_owned()).chain(cases.iter().map(cell)).collect::<Vec<_>>()
    };
    let mut rows = vec![
        row("agent", &|case| case.agent.clone()),
        row("engine", &|case| case.engine.clone().unwrap_or("-".into())),
        row("fisher_fraction", &|case| case.fisher_fraction.to_string()),
        row("device", &|case| case.device.into()),
        row("CPU time", &|case| format!("{:.3}", case.cpu_s)),
        row("wall time", &|case| format!("{:.3}", case.wall_s)),
    ];
    for (at, phase) in cases[0].phases.iter().enumerate() {
        rows.push(row(&format!("  {}", phase.name), &|case| {
            let rate = case.phases[at].gflops.map_or(String::new(), |rate| format!(" ({rate:3.0})"));
            format!("{:.3}{rate}", case.phases[at].wall_s)
        }));
    }
    rows.push(row("learner", &|case| format!("{:.3}", case.learner_s)));
    rows.push(row("serial", &|case| format!("{:.1}%", 100.0 * case.serial_share)));
    let Iteration { env, env_steps, threads, .. } = &cases[0];
    let threads = text::count(threads.get(), "thread");
    let heading = format!("An iteration of {env}, {env_steps:.0} steps, {threads}: seconds (GFLOP/s)");
    format!("{heading}\n{}", text::table(&rows, 1))
}
