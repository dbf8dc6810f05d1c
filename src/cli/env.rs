//! `quickpaw env`.

use std::io;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::console;
use super::replay::replay;
use crate::config::{BUILT_IN, Config};
use crate::requests::Overrides;
use crate::{Error, Registry, text};

#[derive(Subcommand)]
pub(super) enum Env {
    /// List the environments and the built-in configs
    List,
    /// Test an environment's shapes, values, seeding and tasks, and measure its speed
    Check {
        #[command(flatten)]
        target: Target,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Step a robot from given states: JSON lines in, JSON lines out
    #[command(
        after_help = r#"Each line {"qpos": […], "qvel": […], "actions": [[…], …]} is answered at once with
{"qpos": [[…], …], "qvel": [[…], …]}: the state after each action, in MuJoCo's order and frames.

Example:
  quickpaw env replay cheetah-dir --engine simd < states.jsonl"#
    )]
    Replay(Target),
    /// Step an environment for another program, by binary frames on standard input and output
    Serve(Target),
    /// Print the Python client of `env serve`, a Gymnasium VectorEnv
    #[command(after_help = "Example:\n  quickpaw env client > quickpaw_env.py")]
    Client,
}

#[derive(Args)]
pub(super) struct Target {
    /// A TOML file, or a built-in config
    config: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

impl Target {
    fn config(&self, registry: &Registry) -> Result<Config, Error> {
        Config::resolve(&self.overrides.draft(&self.config, registry)?, registry)
    }
}

impl Env {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        match self {
            Self::List => list(registry),
            Self::Check { target, json } => check(&target.config(registry)?, json),
            Self::Serve(target) => {
                let config = target.config(registry)?;
                console::warn(config.family.warnings());
                quickpaw_envs::serve(&*config.family, io::stdin().lock(), io::stdout().lock())
            }
            Self::Client => console::print(include_str!("../../python/quickpaw_env.py").trim_end()),
            Self::Replay(target) => replay(&target.config(registry)?),
        }
    }
}

fn list(registry: &Registry) -> Result<(), Error> {
    let built_in = BUILT_IN.iter().filter_map(|(name, _)| {
        let draft = crate::config::Draft::built_in(name)?;
        Some((*name, Config::resolve(&draft, registry).ok()?))
    });
    let built_in: Vec<_> = built_in.collect();
    let mut rows = vec![["id", "built-in configs", "description"].map(String::from).to_vec()];
    for entry in registry.entries() {
        let names = built_in.iter().filter(|(_, config)| config.env_id() == entry.id).map(|(name, _)| *name);
        rows.push(vec![entry.id.into(), names.collect::<Vec<_>>().join(", "), entry.description.into()]);
    }
    console::print(text::table(&rows, 3))
}

fn check(config: &Config, json: bool) -> Result<(), Error> {
    let checkup = quickpaw_envs::check(&*config.family);
    let spaces = config.family.spaces();
    if json {
        console::print_json(&checkup)?;
    } else {
        let actions =
            spaces.choices.map_or(format!("actions of {} numbers", spaces.action_size()), |choices| {
                format!("{choices} discrete actions")
            });
        let mut lines = vec![
            config.env_label(),
            format!(
                "observations of {} numbers, {actions}, horizon {}",
                spaces.observation_size, spaces.horizon
            ),
        ];
        lines.extend(
            checkup.steps_per_second.map(|speed| format!("{speed:.0} steps per second on one thread")),
        );
        lines.extend(
            checkup.unconverged.map(|count| format!("{count} solves in which a lane did not converge")),
        );
        lines.extend(checkup.findings.iter().map(ToString::to_string));
        lines.extend(checkup.passed().then(|| "ok: shapes, finite values, seeding and resets".to_owned()));
        console::print(lines.join("\n"))?;
    }
    match checkup.findings.iter().find(|finding| finding.is_error) {
        Some(finding) => Err(Error::Input(format!(
            "{} failed its check: {}",
            config.env_id(),
            finding.problem.lines().next().unwrap_or_default()
        ))),
        None => Ok(()),
    }
}
