//! Submits a sweep's runs to Slurm as one job array. Slurm's queue is the only record of what has
//! been submitted, so a submission cannot be lost or forgotten.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::{Folder, Job};
use crate::{Error, files};

const SCRIPT: &str = "job.sh";
const LOG: &str = "train.log";
/// The pause between two looks at the queue grows to this, to spare the controller.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long the controller may be out of reach while we wait.
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn require() -> Result<(), Error> {
    call(Command::new("sbatch").arg("--version"))
        .map(drop)
        .map_err(|cause| Error::Input(format!("--slurm: {cause}")))
}

/// One sweep's jobs.
pub(crate) struct Queue {
    folder: PathBuf,
    job_name: String,
}

impl Queue {
    pub fn of(folder: &Path) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(files::bad_input(folder))?;
        let job_name = format!("quickpaw-{:08x}", crc32c::crc32c(folder.as_os_str().as_encoded_bytes()));
        Ok(Self { folder, job_name })
    }

    /// The array indexes that are pending, running, suspended or completing, in any partition.
    fn indexes(&self) -> Result<HashSet<usize>, Error> {
        let mut squeue = Command::new("squeue");
        squeue.args(["--all", "--noheader", "--array", "--format=%K", "--name", &self.job_name]);
        // The user's defaults for squeue would hide jobs, or show ended ones.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
        {
            squeue.env_remove(name);
        }
        Ok(call(&mut squeue)?.lines().filter_map(|line| line.trim().parse().ok()).collect())
    }

    /// Submits those of `jobs` that are not in the queue, and says what it did.
    pub fn submit(&self, folder: &Folder, jobs: &[Job], options: &[String]) -> Result<String, Error> {
        let queued = self.indexes()?;
        let mut new: Vec<_> =
            jobs.iter().map(|job| job.index).filter(|index| !queued.contains(index)).collect();
        new.sort_unstable();
        let waiting = jobs.len() - new.len();
        if new.is_empty() {
            return Ok(format!("nothing to submit: {waiting} in the queue already"));
        }
        let script = self.folder.join(SCRIPT);
        files::write(&folder.path.join(SCRIPT), self.script(&folder.names)?)?;
        let ranges =
            new.chunk_by(|a, b| a + 1 == *b).map(|span| format!("{}-{}", span[0], span[span.len() - 1]));
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--requeue", "--output=/dev/null"]).args(options);
        sbatch.arg(format!("--array={}", ranges.collect::<Vec<_>>().join(",")));
        let answer = call(sbatch.args(["--parsable", "--job-name", &self.job_name]).arg(script))?;
        Ok(format!("submitted {} as job {}; {waiting} in the queue already", new.len(), answer.trim()))
    }

    fn script(&self, names: &[String]) -> Result<String, Error> {
        let program = std::env::current_exe()
            .map_err(|cause| Error::Failed(format!("cannot find this program: {cause}")))?;
        let case = |(index, name)| format!("  {index}) run={} ;;\n", files::quoted(name));
        let cases: String = names.iter().enumerate().map(case).collect();
        let folder = files::quoted(&self.folder);
        let program = files::quoted(program);
        // The first command ends the part in which sbatch looks for #SBATCH lines.
        Ok(format!(
            "#!/bin/sh\nset -eu\ncd {folder}\ncase $SLURM_ARRAY_TASK_ID in\n{cases}esac\n\
             exec {program} train --resume \"./$run\" --threads \"${{SLURM_CPUS_PER_TASK:-1}}\" >>\"./$run/{LOG}\" 2>&1\n"
        ))
    }

    /// Returns when none of the sweep's jobs is in the queue.
    pub fn wait(&self, note: &dyn Fn(String)) -> Result<(), Error> {
        let started = Instant::now();
        let mut answered = Instant::now();
        let mut shown = None;
        loop {
            match self.indexes().map(|indexes| indexes.len()) {
                Ok(0) => return Ok(()),
                Ok(left) => {
                    answered = Instant::now();
                    if shown.replace(left) != Some(left) {
                        note(format!("waiting for {left} in Slurm's queue"));
                    }
                }
                Err(cause) if answered.elapsed() > PATIENCE => return Err(cause),
                Err(cause) => note(format!("warning: {cause}")),
            }
            std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_secs(1), LONGEST_PAUSE));
        }
    }
}

/// What a job's log says of its end.
pub(crate) fn last_words(job: &Job) -> String {
    let path = job.folder.join(LOG);
    let Ok(log) = std::fs::read_to_string(&path) else {
        return "its job did not start, or could not reach the sweep's folder".into();
    };
    let error = log.lines().rev().take(3).find_map(|line| line.strip_prefix("error: "));
    format!("{} (see {})", error.unwrap_or("its job ended early"), path.display())
}

fn call(command: &mut Command) -> Result<String, Error> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|cause| Error::Failed(format!("cannot run {name}: {cause}")))?;
    if !output.status.success() {
        return Err(Error::Failed(format!(
            "{name} failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
