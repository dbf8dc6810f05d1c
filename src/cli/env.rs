//! `quickpaw env`.

use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use quickpaw_envs::Replay;
use serde::{Deserialize, Serialize};

use super::console;
use super::options::Overrides;
use crate::config::BUILT_IN;
use crate::{Config, Error, Registry};

const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Subcommand)]
pub(super) enum Env {
    /// List the environments and the built-in configs
    List,
    /// Step a robot from given states: JSON lines in, JSON lines out
    #[command(
        after_help = r#"Each line {"qpos": […], "qvel": […], "actions": [[…], …]} is answered at once with
{"qpos": [[…], …], "qvel": [[…], …]}: the state after each action, in MuJoCo's order and frames.

Example:
  quickpaw env replay cheetah-dir --engine planar < states.jsonl"#
    )]
    Replay(Target),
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
    console::print(console::table(&rows, 3))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    actions: Vec<Vec<f64>>,
}

#[derive(Default, Serialize)]
struct Answer {
    qpos: Vec<Vec<f64>>,
    qvel: Vec<Vec<f64>>,
}

fn replay(config: &Config) -> Result<(), Error> {
    let no_robot = || Error::Input(format!("{} has no robot to replay", config.env_id()));
    let (mut replay, mut input) = (config.family.replay().ok_or_else(no_robot)?, io::stdin().lock());
    for number in 1.. {
        let wrong =
            |cause: &dyn std::fmt::Display| Error::Input(format!("line {number} of the input: {cause}"));
        let mut line = String::new();
        match (&mut input).take(MAX_LINE_BYTES + 1).read_line(&mut line).map_err(|cause| wrong(&cause))?
            as u64
        {
            0 => break,
            1..=MAX_LINE_BYTES => {}
            _ => return Err(wrong(&format!("longer than the limit of {MAX_LINE_BYTES} bytes"))),
        }
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        let request = serde_json::from_str(line).map_err(|cause| wrong(&cause))?;
        let answer = answer(&mut replay, &request).map_err(|cause| wrong(&cause))?;
        if !console::offer(serde_json::json!(answer))? {
            break;
        }
    }
    Ok(())
}

fn answer(replay: &mut Replay, request: &Request) -> Result<Answer, Error> {
    replay.place(&request.qpos, &request.qvel)?;
    let mut answer = Answer::default();
    for action in &request.actions {
        let (qpos, qvel) = replay.step(action)?;
        answer.qpos.push(qpos.to_vec());
        answer.qvel.push(qvel.to_vec());
    }
    Ok(answer)
}
