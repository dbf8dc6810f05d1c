//! Evaluates runs, and pools their seeds.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::options::{Measurement, Overrides};
use super::trajectories::EpisodeLog;
use crate::config::Split;
use crate::evaluation::{EvalSettings, Evaluation, PosteriorFit, TestBatch};
use crate::report::table::{self, Table};
use crate::report::{self, Group};
use crate::run::layout::{check_output, is_run};
use crate::run::{self, Run, Which};
use crate::text::{self, count};
use crate::{Error, Listener, Registry, VERSION, files, sweep};

/// Measure the return on new tasks, after 0, 1, … adaptation steps
#[derive(Args, Default)]
#[command(after_help = "\
Examples:
  quickpaw eval runs/quickstart
  quickpaw eval runs/seed-0 runs/seed-1 runs/seed-2 --checkpoint best --json
  quickpaw eval sweeps/methods --steps 1 --table table.tex --label dams=Ours
  quickpaw eval runs/cheetah-vel --task goal=2.5
  quickpaw eval runs/cheetah-vel --set 'env.task.goal={uniform=[2,3]}'")]
#[non_exhaustive]
pub struct Evaluate {
    /// Runs that differ only in their seed, to pool; or folders of runs, such as sweeps, to compare
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<PathBuf>,
    /// See [`Measurement`].
    #[command(flatten)]
    pub measurement: Measurement,
    /// See [`Overrides`].
    #[command(flatten)]
    pub overrides: Overrides,
    /// Print JSON, with every episode's return
    #[arg(long)]
    pub json: bool,
    /// Save the returns and their paired differences, in a file that ends in .md, .csv or .tex
    #[arg(long, value_name = "FILE")]
    pub table: Option<PathBuf>,
    /// A name for a group of seeds, as in `report`; may be repeated
    #[arg(long, value_name = "[KEY=]NAME")]
    pub label: Vec<String>,
    /// Save the measured episodes, one JSON object to a line
    #[arg(long, value_name = "FILE")]
    pub trajectories: Option<PathBuf>,
}

#[derive(Serialize)]
struct Output<'a> {
    env: &'a str,
    engine: Option<&'a str>,
    overrides: &'a [String],
    /// What `--set` and `--engine` changed.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tested_with: &'a [String],
    agent: String,
    group: String,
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

/// The JSON of several groups.
#[derive(Serialize)]
struct Comparison<'a> {
    groups: &'a [Output<'a>],
    differences: Vec<&'a table::Row>,
}

/// What [`Evaluate`] gives.
#[non_exhaustive]
pub struct Evaluated {
    /// The pooled returns of each group of seeds.
    pub groups: Vec<Evaluation>,
    /// What the command prints: tables, or JSON.
    pub text: String,
}

impl Evaluate {
    /// Evaluates the runs, and writes the files that are asked for.
    ///
    /// # Errors
    /// Those of [`Run::open`] and [`Run::evaluate`]. Also [`Error::Input`] if the runs cannot be pooled.
    pub fn run(&self, registry: &Registry, listener: &dyn Listener) -> Result<Evaluated, Error> {
        if self.runs.is_empty() {
            return Err(Error::Input("expected a run to evaluate".into()));
        }
        let settings = self.measurement.settings()?;
        let format = self.table.as_deref().map(table::Format::of).transpose()?;
        self.table.as_deref().map_or(Ok(()), check_output)?;
        let runs = sweep::open_runs(&self.runs, registry)?;
        // Whoever lists runs one by one means to pool them.
        if format.is_none() && self.runs.iter().any(|path| is_run(path)) {
            require_one_experiment(&runs)?;
        }
        self.measurement.adaptation.trust.grant(&runs);
        let runs = self.overrides.apply_all(runs, registry)?;
        let mut seen = BTreeSet::new();
        for Run { config, .. } in &runs {
            if config.runs_python() && seen.insert(config.resolved["env"].to_string()) {
                config.quick_check(listener)?;
            }
        }
        let which = self.measurement.adaptation.checkpoint;
        let settings = |run: &Run| settings(&run.config);
        let mut sections = report::sections(&runs, &self.label, &settings(&runs[0]))?;
        runs.iter().try_for_each(|run| run.check_evaluation(which, &settings(run)).map(drop))?;
        runs.iter().filter(|_| self.trajectories.is_some()).try_for_each(Run::require_agent)?;
        let mut log = self.trajectories.as_deref().map(EpisodeLog::new).transpose()?;
        self.measurement.warn(&runs, listener);

        let mut outputs = Vec::new();
        for group in sections.iter_mut().flat_map(|section| &mut section.groups) {
            outputs.push(evaluate(group, which, &settings(group.runs[0]), &mut log, listener)?);
        }
        log.map_or(Ok(()), |log| log.file.finish())?;

        let methods = BTreeSet::from_iter(outputs.iter().map(Output::method));
        let table = Table::new(&sections, &Vec::from_iter(methods).join(", or "));
        if let Some((path, format)) = self.table.as_ref().zip(format) {
            files::write(path, table.write(format)?)?;
            listener.status(&format!("Wrote {}", path.display()));
        }
        let config = &runs[0].config;
        let text = match (&*outputs, self.json) {
            ([output], true) => json(output)?,
            ([output], false) => {
                let others = runs[0].changes.iter().filter(|change| !change.starts_with("env")).cloned();
                let env = [vec![config.env_label()], others.collect(), settings(&runs[0]).fixed_values()]
                    .concat()
                    .join(", ");
                format!("{} on {env}\n{}", config.method(), output.table())
            }
            (_, true) => json(&Comparison { groups: &outputs, differences: table.differences().collect() })?,
            (_, false) => {
                let (header, parts) = table.cells(str::to_owned, str::to_owned);
                let text = |part: table::Part| {
                    format!(
                        "{}\n{}\n\n",
                        part.title,
                        text::table(&[vec![header.clone()], part.rows].concat(), 1)
                    )
                };
                parts.into_iter().map(text).collect::<String>() + &table.caption
            }
        };
        Ok(Evaluated { groups: outputs.into_iter().map(|output| output.evaluation).collect(), text })
    }
}

fn json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|cause| Error::Failed(cause.to_string()))
}

/// Evaluates the runs of `group`, which keeps what each gave, and pools them.
fn evaluate<'a>(
    group: &mut Group<'a>,
    which: Which,
    settings: &EvalSettings,
    log: &mut Option<EpisodeLog>,
    listener: &dyn Listener,
) -> Result<Output<'a>, Error> {
    listener.warnings(run::repeated_seed(&group.runs));
    listener.warnings(run::evaluation_cautions(&group.runs, which, settings));
    let mut sources = Vec::new();
    for run in &group.runs {
        let folder = run.folder.to_string_lossy().into_owned();
        let iteration = run.check_evaluation(which, settings)?;
        listener.status(&format!("evaluating {folder} at iteration {iteration}"));
        let watch = |batch: TestBatch| {
            listener.require_running()?;
            log.as_mut().map_or(Ok(()), |log| log.add(&folder, &batch))
        };
        let evaluation = run.evaluate_watched(which, settings, watch)?;
        sources.push(Source {
            folder,
            iteration,
            means: evaluation.steps.iter().map(|step| step.mean).collect(),
        });
        group.evaluations.push(evaluation);
    }
    let config = &group.runs[0].config;
    Ok(Output {
        env: config.env_id(),
        engine: config.engine(),
        overrides: &config.env_overrides,
        tested_with: &group.runs[0].changes,
        agent: config.method_id(),
        group: group.label.clone(),
        checkpoint: which.to_string(),
        seed: settings.seed,
        mean_actions: settings.mean_actions,
        split: settings.split.map(Split::name),
        version: VERSION,
        runs: sources,
        evaluation: Evaluation::pooled(&group.evaluations),
    })
}

fn require_one_experiment(runs: &[Run]) -> Result<(), Error> {
    let first = LazyCell::new(|| runs[0].experiment());
    for run in &runs[1..] {
        if let Some(contrast) = run.experiment().difference(&first) {
            let other = runs[0].folder.display();
            let advice = "evaluate them apart, or compare them with --table FILE";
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
        let has_success = self.evaluation.has_success();
        rows[0].extend(has_success.then(|| "success, %".to_owned()));
        let decimals = text::decimals(self.evaluation.steps.iter().map(|step| step.mean));
        for step in &self.evaluation.steps {
            let interval = if runs * tasks > 1 {
                format!("{:.decimals$} to {:.decimals$}", step.low, step.high)
            } else {
                "-".into()
            };
            let experience = format!("{:.0} steps", step.adapt_env_steps);
            let rates = has_success.then(|| step.success_rate().percent_text(false));
            rows.push(
                [step.step.to_string(), format!("{:.decimals$}", step.mean), interval, experience]
                    .into_iter()
                    .chain(rates)
                    .collect(),
            );
        }
        format!("{}, {}\n\n{}{}", count(runs, "run"), self.method(), self.posterior(), text::table(&rows, 0))
    }

    /// How well the posterior holds each value as the last step's episodes end, if there is one.
    fn posterior(&self) -> String {
        let Some(last) = self.evaluation.steps.last().filter(|step| !step.posterior.is_empty()) else {
            return String::new();
        };
        let row = |(name, fit): (&String, &PosteriorFit)| {
            let [width, error] = [fit.width, fit.error].map(text::significant);
            let claim = fit.claimed.map_or(format!("90% in a width of {width}"), |share| {
                format!("{:.0}% for one choice", 100.0 * share)
            });
            vec![name.escape_debug().to_string(), claim, format!("{:.0}%", 100.0 * fit.coverage), error]
        };
        let header = ["posterior of", "claims", "is right", "mean error"].map(String::from).to_vec();
        format!(
            "{}\n\n",
            text::table(&Vec::from_iter([header].into_iter().chain(last.posterior.iter().map(row))), 1)
        )
    }

    /// How it was measured.
    fn method(&self) -> String {
        let tasks = count(self.evaluation.per_task.len(), &format!("{} task", self.split.unwrap_or("new")));
        let actions = if self.mean_actions { ", mean actions" } else { "" };
        format!("checkpoint {}, {tasks}, seed {}{actions}", self.checkpoint, self.seed)
    }
}
