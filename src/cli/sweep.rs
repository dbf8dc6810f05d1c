//! `quickpaw sweep`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;

use super::console::{self, Console};
use super::interrupt;
use crate::config::{Config, MAX_SEED};
use crate::evaluation::EvalSettings;
use crate::report::{self, FINAL_WINDOW};
use crate::requests::{DeviceName, Overrides, Threads, Trust};
use crate::run::Run;
use crate::sweep::{self, Folder, Plan, slurm};
use crate::{Error, Registry, text};

/// Train every seed of every variant, here or on Slurm; run it again to finish or extend it
#[derive(Args)]
#[command(after_help = "\
Examples:
  quickpaw sweep cheetah-dir --out sweeps/methods --seeds 0,1,2 --vary agent.kind=dams,maml
  quickpaw sweep navigation --out sweeps/width --seeds 0,1 --vary 'agent.hidden=[32,32],[64,64]'
  quickpaw sweep cheetah-vel --out sweeps/vel --seeds 0,1,2 --slurm --partition cpu --cpus 8 --wait")]
pub(super) struct Sweep {
    /// A TOML file, or a built-in config
    config: PathBuf,
    /// The folder for the runs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Seeds, such as 0,1,2
    #[arg(long, required = true, value_delimiter = ',', value_parser = parse_seed)]
    seeds: Vec<u64>,
    /// Values to try for a setting; with several keys, every combination
    #[arg(long, value_name = "KEY=A,B")]
    vary: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    threads: Threads,
    /// Where the learner runs. Here the runs take turns on it; with --slurm, ask for a GPU as in --sbatch=--gpus=1
    #[arg(long, default_value = "cpu")]
    device: DeviceName,
    /// Submit the runs to Slurm, as job arrays
    #[arg(long, conflicts_with = "threads")]
    slurm: bool,
    /// Return when all the jobs have ended, as a local sweep always does
    #[arg(long)]
    wait: bool,
    /// Slurm's partition
    #[arg(long, requires = "slurm", value_name = "NAME")]
    partition: Option<String>,
    /// Slurm's time limit for each run, such as 2:00:00
    #[arg(long, requires = "slurm")]
    time: Option<String>,
    /// Slurm's CPUs for each run
    #[arg(long, requires = "slurm", value_name = "N", alias = "cpus-per-task")]
    cpus: Option<u32>,
    /// The most runs that Slurm may have running at once
    #[arg(long, requires = "slurm", value_name = "N")]
    throttle: Option<NonZeroU32>,
    /// Any other option of sbatch, such as --sbatch=--mem=2G; may be repeated
    #[arg(long, requires = "slurm", value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

fn parse_seed(text: &str) -> Result<u64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|seed| *seed <= MAX_SEED)
        .ok_or("expected whole numbers, such as 0,1,2".into())
}

impl Sweep {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let draft = self.overrides.draft(&self.config, registry)?;
        let threads = self.threads.get()?;
        // A cluster's GPUs are on its nodes.
        let device = if self.slurm { None } else { self.device.open()? };
        let plan = Plan::new(&draft, &self.vary, &self.seeds, registry)?;
        console::warn(plan.warnings());
        if self.device != DeviceName::Cpu {
            console::warn(plan.environments().find_map(Config::device_warning));
        }
        plan.environments().try_for_each(|config| config.quick_check(&Console))?;
        if self.slurm {
            slurm::require(&self.sbatch)?;
        }
        let folder = Folder::prepare(&self.out, &plan, self.trust.trust, registry)?;
        let stuck = folder.stuck.clone();
        folder.notes.iter().for_each(|note| console::note(format!("note: {note}")));
        let is_done = |path: &PathBuf| Run::open(path, registry).is_ok_and(|run| run.is_finished());
        let left: Vec<_> = folder
            .runs
            .iter()
            .filter(|job| !stuck.contains_key(&job.index) && !is_done(&job.folder))
            .cloned()
            .collect();
        console::note(format!(
            "{}, of which {} unfinished",
            text::count(folder.runs.len(), "run"),
            left.len()
        ));

        let runs = folder.runs.clone();
        let causes = if self.slurm {
            let queue = slurm::Queue::of(&self.out, &self.sbatch)?;
            console::note(queue.submit(
                &folder,
                &left,
                &self.sbatch_options(),
                self.throttle,
                self.device,
            )?);
            drop(folder);
            if !self.wait && !left.is_empty() {
                console::warn(stuck.values());
                return console::print(
                    "The jobs are with Slurm. The same command with --wait waits for them.",
                );
            }
            queue.wait(&|text| console::note(text))?;
            left.iter().map(|job| (job.index, slurm::last_words(job))).collect()
        } else {
            const AGAIN: &str = "interrupted; the same command goes on";
            interrupt::watch(AGAIN.into());
            let causes =
                sweep::train_here(&left, threads, device.as_ref(), plan.memory(), registry, &Console);
            if interrupt::is_requested() {
                return Err(Error::Failed(AGAIN.into()));
            }
            causes
        };
        self.summarise(&runs, &causes, &stuck, registry)
    }

    fn sbatch_options(&self) -> Vec<String> {
        let cpus = self.cpus.map(|cpus| cpus.to_string());
        let named = [("partition", &self.partition), ("time", &self.time), ("cpus-per-task", &cpus)];
        let named =
            named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
        named.chain(self.sbatch.clone()).collect()
    }

    fn summarise(
        &self,
        runs: &[sweep::Job],
        causes: &sweep::Causes,
        stuck: &sweep::Causes,
        registry: &Registry,
    ) -> Result<(), Error> {
        let mut rows =
            vec![["run", "iterations", "return before", "after adapting"].map(String::from).to_vec()];
        let mut finished = Vec::new();
        let mut failures = Vec::new();
        for job in runs {
            let state = Run::open(&job.folder, registry).and_then(|run| Ok((run.progress()?.pop(), run)));
            match state {
                _ if stuck.contains_key(&job.index) => failures.push((job, stuck[&job.index].clone())),
                Ok((last, run)) if run.is_finished() => {
                    let returns = last.map_or([0; 2].map(|_| "-".into()), |last| {
                        text::returns([last.return_pre, last.return_post])
                    });
                    rows.push([[job.name(), run.iteration().to_string()], returns].concat());
                    finished.push(run);
                }
                Ok(_) => failures.push((job, causes.get(&job.index).cloned().unwrap_or("unfinished".into()))),
                Err(cause) => failures.push((job, cause.to_string())),
            }
        }
        if !finished.is_empty() {
            let program = console::program();
            let sweep = console::argument(&self.out);
            let next =
                format!("Try next:\n  {program} eval {sweep}\n  {program} report {sweep} --out report.html");
            console::print(format!("{}\n\n{}{next}", text::table(&rows, 1), ranking(&finished)?))?;
        }
        if failures.is_empty() {
            return Ok(());
        }
        let list: String =
            failures.iter().map(|(job, cause)| format!("\n  {}: {cause}", job.name())).collect();
        let failed = failures.len();
        Err(Error::Failed(format!(
            "{failed} of {} runs failed; the same command tries them again{list}",
            runs.len()
        )))
    }
}

/// For each environment, its groups of seeds from the best to the worst.
fn ranking(runs: &[Run]) -> Result<String, Error> {
    let mut text = String::new();
    for mut section in report::sections(runs, &[], &EvalSettings::default())? {
        section.read_histories()?;
        let groups = section
            .groups
            .iter()
            .filter_map(|group| Some((group.final_return(|row| row.return_post)?, group)));
        let mut groups: Vec<_> = groups.collect();
        let decimals = text::decimals(groups.iter().map(|(after, _)| after.value));
        groups.sort_by(|a, b| b.0.value.total_cmp(&a.0.value));
        let mut rows =
            vec![["rank", "setting", "seeds", "return before", "after adapting"].map(String::from).to_vec()];
        for (rank, (after, group)) in (1_usize..).zip(groups) {
            let before = group.final_return(|row| row.return_pre).unwrap_or(after);
            let seeds = group.runs.len().to_string();
            rows.push(vec![
                rank.to_string(),
                group.label.clone(),
                seeds,
                before.text(decimals, false),
                after.text(decimals, false),
            ]);
        }
        if rows.len() > 1 {
            text += &format!("{}\n{}\n\n", section.title(false), text::table(&rows, 2));
        }
    }
    if !text.is_empty() {
        text += &format!(
            "Training returns of the last {FINAL_WINDOW} iterations, ± half a 95% interval over seeds.\n\n"
        );
    }
    Ok(text)
}
