//! `quickpaw eval`.

use std::cell::LazyCell;
use std::path::PathBuf;

use clap::Args;
use quickpaw_agents::Workers;
use quickpaw_agents::is_success;
use serde::Serialize;

use super::console::{self, count};
use super::options::{Measurement, Overrides};
use super::trajectories::EpisodeLog;
use crate::config::Split;
use crate::evaluation::{Evaluation, TestBatch};
use crate::run::{self, Run};
use crate::{Error, Registry, VERSION, files, sweep};

/// Measure the return on new tasks, after 0, 1, … adaptation steps
#[derive(Args)]
#[command(after_help = "\
Examples:
  quickpaw eval runs/quickstart
  quickpaw eval runs/seed-0 runs/seed-1 runs/seed-2 --checkpoint best --json
  quickpaw eval runs/cheetah-vel --set 'env.task.goal={uniform=[2,3]}'")]
pub(super) struct Eval {
    /// Run folders that differ only in their seed, or a folder of them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    measurement: Measurement,
    #[command(flatten)]
    overrides: Overrides,
    /// Print JSON, with every episode's return
    #[arg(long)]
    json: bool,
    /// Save the measured episodes, one JSON object to a line
    #[arg(long, value_name = "FILE")]
    trajectories: Option<PathBuf>,
}

#[derive(Serialize)]
struct Output<'a> {
    env: &'a str,
    engine: Option<&'a str>,
    overrides: &'a [String],
    agent: String,
    checkpoint: String,
    seed: u64,
    mean_actions: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    split: Option<&'a str>,
    version: &'a str,
    runs: Vec<Source>,
    #[serde(flatten)]
    evaluation: Evaluation,
}

#[derive(Serialize)]
struct Source {
    folder: String,
    iteration: usize,
    /// After each number of adaptation steps.
    means: Vec<f64>,
}

impl Eval {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let runs = sweep::open_runs(&self.runs, registry)?;
        require_one_experiment(&runs)?;
        let runs =
            runs.into_iter().map(|run| self.overrides.apply(run, registry)).collect::<Result<Vec<_>, _>>()?;
        if runs[0].config.resolved["env"].get("python").is_some() {
            super::env::quick_check(&runs[0].config)?;
        }
        let which = self.measurement.adaptation.checkpoint;
        let settings = self.measurement.settings(&runs[0].config);
        let iteration = |run: &Run| Ok(run.agent(which, Workers::new(settings.threads))?.1);
        let iterations = runs.iter().map(iteration).collect::<Result<Vec<_>, Error>>()?;
        let mut log = self.trajectories.as_deref().map(EpisodeLog::new).transpose()?;

        let pooled = Vec::from_iter(&runs);
        console::warn(run::repeated_seed(&pooled));
        console::warn(run::evaluation_cautions(&pooled, which, &settings));

        let mut evaluations = Vec::new();
        let mut sources = Vec::new();
        for (run, iteration) in runs.iter().zip(iterations) {
            let folder = run.folder.to_string_lossy().into_owned();
            console::note(format!("evaluating {folder} at iteration {iteration}"));
            let watch = |batch: TestBatch| log.as_mut().map_or(Ok(()), |log| log.add(&folder, &batch));
            let evaluation = run.evaluate_watched(which, &settings, watch)?;
            sources.push(Source {
                folder,
                iteration,
                means: evaluation.steps.iter().map(|step| step.mean).collect(),
            });
            evaluations.push(evaluation);
        }
        log.map_or(Ok(()), |log| log.file.finish())?;

        let config = &runs[0].config;
        let output = Output {
            env: config.env_id(),
            engine: config.engine(),
            overrides: &config.env_overrides,
            agent: config.method().to_lowercase(),
            checkpoint: which.to_string(),
            seed: settings.seed,
            mean_actions: settings.mean_actions,
            split: settings.split.map(Split::name),
            version: VERSION,
            runs: sources,
            evaluation: Evaluation::pooled(&evaluations),
        };
        if self.json {
            return console::print_json(&output);
        }
        console::print(format!("{} on {}\n{}", config.method(), config.env_label(), output.table()))
    }
}

fn require_one_experiment(runs: &[Run]) -> Result<(), Error> {
    let first = LazyCell::new(|| runs[0].experiment());
    for run in &runs[1..] {
        if let Some(contrast) = run.experiment().difference(&first) {
            let other = runs[0].folder.display();
            let advice = "evaluate them apart, or compare them with `report`";
            return Err(files::bad_input(&run.folder)(format!(
                "cannot be pooled with {other}: {contrast}; {advice}"
            )));
        }
    }
    Ok(())
}

impl Output<'_> {
    fn table(&self) -> String {
        let runs = self.runs.len();
        let tasks = self.evaluation.per_task.len();
        let over = format!("95% interval over {}", if runs > 1 { "runs" } else { "tasks" });
        let mut rows = vec![["step", "return", &over, "experience per task"].map(String::from).to_vec()];
        let info: Vec<_> = self.evaluation.steps[0].info.keys().filter(|name| is_success(name)).collect();
        rows[0].extend(info.iter().map(|name| name.escape_debug().to_string()));
        for step in &self.evaluation.steps {
            let interval =
                if runs * tasks > 1 { format!("{:.1} to {:.1}", step.low, step.high) } else { "-".into() };
            let experience = format!("{:.0} steps", step.adapt_env_steps);
            let rates = info.iter().map(|name| format!("{:.2}", step.info.get(*name).unwrap_or(&0.0)));
            rows.push(
                [step.step.to_string(), format!("{:.1}", step.mean), interval, experience]
                    .into_iter()
                    .chain(rates)
                    .collect(),
            );
        }
        let runs = count(runs, "run");
        let tasks = count(tasks, &format!("{} task", self.split.unwrap_or("new")));
        let Self { checkpoint, seed, .. } = self;
        let actions = if self.mean_actions { ", mean actions" } else { "" };
        format!(
            "{runs}, checkpoint {checkpoint}, {tasks}, seed {seed}{actions}\n\n{}",
            console::table(&rows, 0)
        )
    }
}
