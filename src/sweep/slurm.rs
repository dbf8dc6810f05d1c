//! Submits a sweep's runs to Slurm as job arrays. Slurm's queue is the only record of what has
//! been submitted, so a submission cannot be lost or forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use clap::ValueEnum;

use super::{Folder, Job};
use crate::requests::DeviceName;
use crate::{Error, files};

/// Slurm's default `MaxArraySize`. An array's indexes must be below it.
const USUAL_ARRAY_SIZE: usize = 1001;
const LOG: &str = "train.log";
/// The pause between two looks at the queue grows to this, to spare the controller.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long the controller may be out of reach while we wait.
const PATIENCE: Duration = Duration::from_secs(300);

/// Refuses a machine without Slurm, and `options` of sbatch that ours would override.
pub(crate) fn require(options: &[String]) -> Result<(), Error> {
    if let Some(option) =
        options.iter().find(|option| option.starts_with("--array") || option.starts_with("-a"))
    {
        return Err(Error::Input(format!(
            "--sbatch={option}: the sweep sets the array itself; --throttle N limits how many run at once"
        )));
    }
    call(Command::new("sbatch").arg("--version"))
        .map(drop)
        .map_err(|cause| Error::Input(format!("--slurm: {cause}")))
}

/// One sweep's jobs.
pub(crate) struct Queue {
    folder: PathBuf,
    job_name: String,
    /// The option that names the clusters which they go to, unless that is the local one.
    clusters: Option<String>,
}

impl Queue {
    /// The jobs of the sweep in `folder`, which sbatch gets with these `options`.
    pub fn of(folder: &Path, options: &[String]) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(files::bad_input(folder))?;
        let job_name = format!("quickpaw-{:08x}", crc32c::crc32c(folder.as_os_str().as_encoded_bytes()));
        let clusters = clusters(options).or(std::env::var("SBATCH_CLUSTERS").ok());
        Ok(Self { folder, job_name, clusters: clusters.map(|names| format!("--clusters={names}")) })
    }

    /// The runs that are pending, running, suspended or completing, in any partition: by its index in the
    /// sweep, the job id of each one's array.
    fn queued(&self) -> Result<BTreeMap<usize, u64>, Error> {
        let mut squeue = Command::new("squeue");
        squeue
            .args(["--all", "--noheader", "--array", "--format=%o %F %K", "--name", &self.job_name])
            .args(&self.clusters);
        // The user's defaults for squeue would hide jobs, or show ended ones.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
        {
            squeue.env_remove(name);
        }
        Ok(call(&mut squeue)?.lines().filter_map(parse_queued).collect())
    }

    /// Submits those of `jobs` that are not in the queue, and says what it did. With a `throttle`, each
    /// array waits for those before it, since Slurm's limit holds for one array only.
    pub fn submit(
        &self,
        folder: &Folder,
        jobs: &[Job],
        options: &[String],
        throttle: Option<NonZeroU32>,
        device: DeviceName,
    ) -> Result<String, Error> {
        let queued = self.queued()?;
        let mut new: Vec<_> =
            jobs.iter().map(|job| job.index).filter(|index| !queued.contains_key(index)).collect();
        new.sort_unstable();
        let waiting = jobs.len() - new.len();
        if new.is_empty() {
            return Ok(format!("nothing to submit: {waiting} in the queue already"));
        }
        let size = array_size(
            &call(Command::new("scontrol").args(&self.clusters).args(["show", "config"])).unwrap_or_default(),
        );
        let mut before: BTreeSet<_> = queued.values().map(u64::to_string).collect();
        let mut ids = Vec::new();
        for array in new.chunk_by(|a, b| a / size == b / size) {
            let first = array[0] / size * size;
            let names = &folder.names[first..=array[array.len() - 1]];
            files::write(&folder.path.join(script_name(first)), self.script(names, device)?)?;
            let mut sbatch = Command::new("sbatch");
            sbatch.args(["--requeue", "--output=/dev/null"]);
            if throttle.is_some() && !before.is_empty() {
                sbatch.arg(format!("--dependency=afterany:{}", Vec::from_iter(before).join(":")));
            }
            sbatch.args(options).arg(array_option(array, first, throttle));
            sbatch
                .args(["--parsable", "--job-name", &self.job_name])
                .arg(self.folder.join(script_name(first)));
            let answer = call(&mut sbatch).map_err(|cause| match &ids[..] {
                [] => cause,
                _ => Error::Failed(format!(
                    "{cause}; some runs are in the queue, and the same command submits the rest"
                )),
            })?;
            // A cluster's name may follow the id.
            let id = answer.trim().split(';').next().unwrap_or_default().to_owned();
            before = [id.clone()].into();
            ids.push(id);
        }
        Ok(format!("submitted {} as job {}; {waiting} in the queue already", new.len(), ids.join(", ")))
    }

    /// The script of an array whose index 0 is the first of `names`. It is bytes, as a path is.
    fn script(&self, names: &[String], device: DeviceName) -> Result<Vec<u8>, Error> {
        let program = crate::machine::program()
            .map_err(|cause| Error::Failed(format!("cannot find this program: {cause}")))?;
        let quoted = |path: &Path| {
            let word = shlex::bytes::try_quote(path.as_os_str().as_encoded_bytes());
            word.map(Vec::from).map_err(files::bad_input(path))
        };
        let case = |(index, name)| format!("  {index}) run={} ;;\n", files::quoted(name));
        let cases: String = names.iter().enumerate().map(case).collect();
        let train = r#"train --resume "./$run" --threads "${SLURM_CPUS_PER_TASK:-1}""#;
        let device = device.to_possible_value().expect("none is skipped");
        let train = format!("{train} --device {}", device.get_name());
        // The first command ends the part in which sbatch looks for #SBATCH lines.
        let parts = [
            "#!/bin/sh\nset -eu\ncd ".into(),
            quoted(&self.folder)?,
            format!("\ncase $SLURM_ARRAY_TASK_ID in\n{cases}esac\nexec ").into(),
            quoted(&program)?,
            format!(" {train} >>\"./$run/{LOG}\" 2>&1\n").into(),
        ];
        Ok(parts.concat())
    }

    /// Returns when none of the sweep's jobs is in the queue.
    pub fn wait(&self, note: &dyn Fn(String)) -> Result<(), Error> {
        let started = Instant::now();
        let mut answered = Instant::now();
        let mut shown = None;
        loop {
            match self.queued().map(|runs| runs.len()) {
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

/// What the last `-M` or `--clusters` among sbatch's `options` names. A long option may be cut short.
fn clusters(options: &[String]) -> Option<String> {
    let value = |(at, option): (usize, &String)| {
        let (name, own) = match option.strip_prefix("-M") {
            Some(own) => ("--clusters", own),
            None => option.split_once('=').unwrap_or((option, "")),
        };
        let own = if own.is_empty() { options.get(at + 1)? } else { own };
        ["--cluster", "--clusters"].contains(&name).then(|| own.trim().to_owned())
    };
    options.iter().enumerate().rev().find_map(value)
}

/// The script of the array that starts at the sweep's run `first`. The queue shows it, and so tells that number.
fn script_name(first: usize) -> String {
    if first == 0 { "job.sh".into() } else { format!("job-{first}.sh") }
}

/// A run's index in the sweep and its array's id, from the script, the id and the index that squeue prints.
fn parse_queued(line: &str) -> Option<(usize, u64)> {
    let mut words = line.split_whitespace().rev();
    let index: usize = words.next()?.parse().ok()?;
    let id = words.next()?.parse().ok()?;
    let first = match words.next()?.rsplit('/').next()?.strip_prefix("job")?.strip_suffix(".sh")? {
        "" => 0,
        number => number.strip_prefix('-')?.parse::<usize>().ok()?,
    };
    Some((first + index, id))
}

/// How many runs an array may hold, by what `scontrol show config` prints.
fn array_size(config: &str) -> usize {
    let words: Vec<_> = config.split([' ', '\n', '=', ',']).filter(|word| !word.is_empty()).collect();
    let limit =
        |key: &str| words.windows(2).find(|pair| pair[0] == key)?[1].parse().ok().filter(|&size| size > 0);
    limit("MaxArraySize").unwrap_or(USUAL_ARRAY_SIZE).min(limit("max_array_tasks").unwrap_or(usize::MAX))
}

/// sbatch's `--array` for `indexes` of the sweep, in order, where the array starts at `first`.
fn array_option(indexes: &[usize], first: usize, throttle: Option<NonZeroU32>) -> String {
    let range = |span: &[usize]| format!("{}-{}", span[0] - first, span[span.len() - 1] - first);
    let ranges: Vec<_> = indexes.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    format!("--array={}{}", ranges.join(","), throttle.map_or(String::new(), |most| format!("%{most}")))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_cluster_is_found_however_it_is_named() {
        let of = |line: &str| clusters(&Vec::from_iter(line.split(' ').map(String::from)));
        for line in ["--clusters=b", "-Mb --mem=2G", "-M b", "--clusters b", "-Ma --cluster=b"] {
            assert_eq!(of(line).as_deref(), Some("b"), "{line}");
        }
        assert_eq!(of("--cluster-constraint=b --mem=2G"), None);
    }

    #[test]
    fn an_array_is_as_large_as_the_cluster_allows() {
        let config = "MaxArraySize            = 40001\nMaxJobCount             = 10000\n";
        assert_eq!(array_size(config), 40001);
        assert_eq!(array_size(&format!("{config}SchedulerParameters = defer,max_array_tasks=300\n")), 300);
        assert_eq!(array_size(""), 1001);
    }

    #[test]
    fn indexes_count_from_the_start_of_their_array() {
        assert_eq!(array_option(&[1001, 1002, 1003, 1007], 1001, NonZeroU32::new(4)), "--array=0-2,6-6%4");
        for first in [0, 1001] {
            let line = format!("/my sweeps/job-7.sh/{} 52 6", script_name(first));
            assert_eq!(parse_queued(&line), Some((first + 6, 52)));
        }
        assert_eq!(parse_queued("/half of a name 1 2"), None);
    }
}
