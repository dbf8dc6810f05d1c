//! `quickpaw train`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::Args;
use quickpaw_bayes::Device;

use super::device::DeviceName;
use super::meter::Meter;
use super::options::{Overrides, Threads};
use super::{console, interrupt};
use crate::config::{Budget, Config, MAX_SEED};
use crate::run::layout::CURVES;
use crate::trainer::Progress;
use crate::training::Training;
use crate::{Error, Registry, files};

/// Meta-train an agent, or go on with a run
#[derive(Args)]
#[command(after_help = "\
Examples:
  quickpaw train cheetah-vel-oneshot
  quickpaw train cheetah-vel --engine planar --seed 1 --set agent.kind=maml --out runs/maml
  quickpaw train --resume runs/maml --set iterations=800")]
pub(super) struct Train {
    /// A TOML file, or a built-in config (see `env list`)
    #[arg(required_unless_present = "resume")]
    config: Option<PathBuf>,
    /// The run folder to make [default: runs/CONFIG]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Decides all randomness [default: the config's, or 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_SEED))]
    seed: Option<u64>,
    /// Start from the policy of another run, or of a checkpoint file, with its method and network
    #[arg(long, value_name = "RUN")]
    init: Option<PathBuf>,
    /// Go on from the last checkpoint in this run folder; --set may change the budget, eval_every and keep_every
    #[arg(long, value_name = "DIR", conflicts_with_all = ["config", "out", "seed", "init", "engine"])]
    resume: Option<PathBuf>,
    /// Where the learner runs
    #[arg(long, default_value = "cpu")]
    device: DeviceName,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    threads: Threads,
}

impl Train {
    /// Makes the run folder, or takes it up again.
    pub fn open(&self, registry: &Registry) -> Result<(Training, PathBuf), Error> {
        let device = self.device.open()?;
        let (mut training, folder) = match &self.resume {
            Some(folder) => (
                Training::resume_with(folder, self.overrides.set.clone(), self.threads.get(), registry)?,
                folder.clone(),
            ),
            None => {
                self.create(self.config.as_deref().unwrap_or(Path::new("")), device.as_ref(), registry)?
            }
        };
        if let Some(device) = device {
            training = training.on(device)?;
        }
        Ok((training, folder))
    }

    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let (mut training, folder) = self.open(registry)?;
        let config = training.config().clone();
        let start = training.progress().clone();
        let resume =
            format!("go on with: {} train --resume {}", console::program(), console::argument(&folder));
        interrupt::watch(format!("interrupted; {resume}"));
        training.notes.iter().for_each(|note| console::note(format!("note: {note}")));
        console::warn(config.warnings());
        if training.is_finished() {
            console::note(format!(
                "note: nothing is left to do; --set {}=N extends a run",
                config.budget.key()
            ));
        } else {
            let method = config.method();
            let env = config.env_label();
            let threads = self.threads.get().get();
            let span = match config.budget {
                Budget::Iterations(total) => format!("iterations {} to {total}", start.iteration + 1),
                Budget::EnvSteps(total) => format!("steps {} to {total}", start.env_steps + 1),
            };
            let threads = console::count(threads, "thread");
            console::note(format!("{method} on {env}: {span}, {threads}, in {}", folder.display()));
        }

        let mut meter = Meter::new(start.spent(config.budget), config.budget);
        let outcome = training.run(|progress| {
            meter.show(progress);
            if interrupt::is_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        meter.bar.finish_and_clear();
        let advice = if training.has_folder() {
            format!("\nThe last checkpoint is intact; {resume}")
        } else {
            String::new()
        };
        outcome.map_err(|cause| Error::Failed(format!("{cause}{advice}")))?;
        if !training.is_finished() {
            let done = training.progress().iteration;
            return Err(Error::Failed(format!("interrupted after iteration {done}; {resume}")));
        }
        console::print(summary(&training, &folder))
    }

    fn create(
        &self,
        name: &Path,
        device: Option<&Device>,
        registry: &Registry,
    ) -> Result<(Training, PathBuf), Error> {
        let mut draft = self.overrides.draft(name, registry)?;
        if let Some(seed) = self.seed {
            draft.set("seed", (seed as i64).into())?;
        }
        if let Some(init) = &self.init {
            let path = init.canonicalize().map_err(files::bad_input(init))?;
            draft.set("init", path.to_string_lossy().as_ref().into())?;
            let taken = Training::take_network(&mut draft, init, &self.overrides.set, registry)?;
            if !taken.is_empty() {
                console::note(format!("note: --init brings its network: {}", taken.join(", ")));
            }
        }
        let config = Config::resolve(&draft, registry)?;
        device.map_or(Ok(()), |device| config.require_device_memory(device))?;
        super::env::quick_check(&config)?;
        let usual = || Training::free_folder(Path::new("runs").join(name.file_stem().unwrap_or_default()));
        let folder = self.out.clone().unwrap_or_else(usual);
        let training = Training::create(&config, &folder, self.threads.get())?;
        Ok((training, folder))
    }
}

fn summary(training: &Training, folder: &Path) -> String {
    let config = training.config();
    let history = training.history();
    let mut lines = vec![format!("{} on {}", config.method(), config.env_label())];
    if let Some(Progress { iteration, env_steps, wall_s, return_pre, return_post, .. }) = history.rows.last()
    {
        let iterations = console::count(*iteration, "iteration");
        let time = console::duration(*wall_s);
        lines.push(format!("{iterations}, {env_steps} environment steps, {time}"));
        let steps = match config.learner.inner_steps() {
            _ if !config.learner.is_built_in() => "adapting".to_owned(),
            1 => "one step".to_owned(),
            steps => format!("{steps} steps"),
        };
        lines.push(format!("Final return: {return_pre:.1} before adapting, {return_post:.1} after {steps}"));
    }
    let program = console::program();
    let run = console::argument(folder);
    lines.push(format!("Learning curve: {}\n\nTry next:", folder.join(CURVES).display()));
    lines.push(format!("  {program} eval {run}"));
    lines.push(format!("  {program} report {run} --out report.html"));
    if config.engine().is_some() {
        lines.push(format!("  {program} render {run} --out policy.gif"));
    }
    lines.join("\n")
}
