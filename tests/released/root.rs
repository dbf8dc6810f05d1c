//! The top level of `quickpaw`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use clap::ValueEnum;
use quickpaw::bayes::Device;
use quickpaw::envs::Task;
use quickpaw::{
    Config, Error, EvalSettings, Evaluation, Policy, Progress, Registry, Run, Split, StepReturn, TaskReturns,
    Training, Which, all_cores, command_line, load_policy,
};
use serde::Serialize;

fn config() {
    implements!(Config: Clone + Send + Sync);

    fn load(name: impl AsRef<Path>, overrides: &[&str], registry: &Registry) -> Result<Config, Error> {
        Config::load(name, overrides, registry)
    }
}

fn split() {
    implements!(Split: Debug + Clone + Copy + PartialEq + Eq + ValueEnum + Send + Sync);
    let _: [Split; _] = [Split::Train, Split::Test];
}

fn eval_settings() {
    implements!(EvalSettings: Debug + Clone + Default + Send + Sync);
    fields!(EvalSettings {
        steps: usize,
        tasks: usize,
        split: Option<Split>,
        adapt_episodes: Option<usize>,
        episodes: Option<usize>,
        seed: u64,
        threads: NonZeroUsize,
        ..
    });
}

fn evaluation() {
    implements!(Evaluation: Debug + Clone + PartialEq + Serialize + Send + Sync);
    fields!(Evaluation { steps: Vec<StepReturn>, per_task: Vec<TaskReturns>, .. });
}

fn step_return() {
    implements!(StepReturn: Debug + Clone + PartialEq + Serialize + Send + Sync);
    fields!(StepReturn {
        step: usize,
        mean: f64,
        low: f64,
        high: f64,
        adapt_env_steps: f64,
        info: BTreeMap<String, f64>,
        ..
    });
}

fn task_returns() {
    implements!(TaskReturns: Debug + Clone + PartialEq + Serialize + Send + Sync);
    fields!(TaskReturns { task: Task, returns: Vec<Vec<f64>>, .. });
}

fn policies(path: impl AsRef<Path>) -> Result<Policy, Error> {
    load_policy(path)
}

fn run() {
    implements!(Run: Send + Sync);
    let _: fn(&Run, Which, &EvalSettings) -> Result<Evaluation, Error> = Run::evaluate;
    let _: fn(Run, &[&str], &Registry) -> Result<Run, Error> = Run::with;
    let _: fn(&Run) -> Result<Vec<Progress>, Error> = Run::progress;

    fn export(
        run: &Run,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
        path: impl AsRef<Path>,
    ) -> Result<Task, Error> {
        run.export(which, values, settings, path)
    }

    fn open(folder: impl AsRef<Path>, registry: &Registry) -> Result<Run, Error> {
        Run::open(folder, registry)
    }
}

fn training() {
    implements!(Training: Send + Sync);
    let _: fn(Training, Device) -> Result<Training, Error> = Training::on;

    fn free_folder(wanted: impl AsRef<Path>) -> PathBuf {
        Training::free_folder(wanted)
    }

    fn create(config: &Config, folder: impl AsRef<Path>, threads: NonZeroUsize) -> Result<Training, Error> {
        Training::create(config, folder, threads)
    }

    fn resume(
        folder: impl AsRef<Path>,
        iterations: Option<usize>,
        threads: NonZeroUsize,
        registry: &Registry,
    ) -> Result<Training, Error> {
        Training::resume(folder, iterations, threads, registry)
    }

    fn run(training: &mut Training, watch: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<(), Error> {
        training.run(watch)
    }
}

fn which() {
    implements!(Which: Debug + Clone + Copy + PartialEq + Eq + FromStr<Err = Error> + Display + Send + Sync);
    let _: fn(usize) -> Which = Which::Iteration;
    let _: [Which; _] = [Which::Last, Which::Best];
}

fn progress() {
    implements!(Progress: Debug + Clone + Default + PartialEq + Send + Sync);
    fields!(Progress {
        iteration: usize,
        env_steps: u64,
        wall_s: f64,
        return_pre: f64,
        return_post: f64,
        diagnostics: Vec<(String, f64)>,
        ..
    });
    let _: fn(&Progress, &str) -> Option<f64> = Progress::diagnostic;
}

fn functions_and_aliases() {
    let _: fn(&Registry) -> ExitCode = command_line;
    let _: fn() -> NonZeroUsize = all_cores;
    let _: fn(Policy) -> quickpaw::agents::Policy = std::convert::identity;
    let _: fn(Error) -> quickpaw::envs::Error = std::convert::identity;
    let _: fn(Registry) -> quickpaw::envs::Registry = std::convert::identity;
}
