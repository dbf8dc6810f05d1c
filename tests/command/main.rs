//! The command, end to end.

mod bayes;
mod budget;
mod changes;
mod configs;
mod defaults;
mod devices;
mod errors;
mod evaluation;
mod export;
mod extensions;
mod figures;
mod folders;
mod formats;
mod growth;
mod honesty;
mod learning;
mod outputs;
mod pooling;
mod posterior;
mod replay;
mod resume;
mod robots;
mod sensors;
mod signals;
mod splits;
mod sweep;
mod tables;
mod training;
mod trust;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// An iteration of it takes a few milliseconds.
const TINY: &str = "\
preset = 'paper'
iterations = 4
env = { id = 'cheetah-vel-v1', engine = 'simd', horizon = 20 }
agent.hidden = [8, 8]
batch = { tasks = 5, episodes = 4 }
";

/// An empty working folder, but for `tiny.toml`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("tiny.toml", TINY);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split as a shell would split it.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quickpaw"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("XDG_DATA_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("data"));
        command
    }

    /// Standard output and standard error of a command that ends with `status`.
    #[track_caller]
    fn ends(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.ends(0, line).0
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Asserts that `line` is refused with a message that has `part`, and that no file changes.
    #[track_caller]
    fn refuses(&self, line: &str, part: &str) {
        let before = self.files("");
        let (stdout, stderr) = self.ends(2, line);
        assert!(stdout.is_empty() && stderr.contains(part), "{line}\n{stdout}{stderr}");
        assert!(before == self.files(""), "{line} changed a file");
    }

    /// The mean return after each adaptation step.
    #[track_caller]
    fn means(&self, arguments: &str) -> Vec<f64> {
        let output = self.json(&format!("eval {arguments}"));
        output["steps"].as_array().unwrap().iter().map(|step| step["mean"].as_f64().unwrap()).collect()
    }

    /// Everything under `folder`, by relative path.
    fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        let mut pending = vec![self.path(folder)];
        while let Some(path) = pending.pop() {
            pending.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            let name = path.strip_prefix(self.path(folder)).unwrap().to_owned();
            files.insert(name, fs::read(path).unwrap_or_default());
        }
        files
    }

    /// A run's files, without what holds a time.
    fn timeless(&self, run: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = self.files(run);
        let without_time = |line: &str| {
            let mut cells: Vec<_> = line.split(',').collect();
            cells.remove(2);
            cells.join(",") + "\n"
        };
        let rows: String = self.read(&format!("{run}/progress.csv")).lines().map(without_time).collect();
        files.insert("progress.csv".into(), rows.into());
        files.remove(Path::new("run.json")).unwrap();
        files.get_mut(Path::new("events.out.tfevents.0.quickpaw")).unwrap().clear();
        files
    }

    #[track_caller]
    fn assert_same_run(&self, one: &str, other: &str) {
        let [one, other] = [one, other].map(|run| self.timeless(run));
        assert!(one.keys().eq(other.keys()), "{:?} and {:?}", one.keys(), other.keys());
        for (name, bytes) in one {
            assert!(other[&name] == bytes, "{name:?} differs");
        }
    }

    /// A column of a run's `progress.csv`.
    fn column(&self, run: &str, name: &str) -> Vec<f64> {
        let mut reader = csv::Reader::from_path(self.path(run).join("progress.csv")).unwrap();
        let at = reader.headers().unwrap().iter().position(|header| header == name).unwrap();
        reader.records().map(|record| record.unwrap()[at].parse().unwrap()).collect()
    }

    fn copy(&self, from: &Path, to: &str) {
        for entry in from.read_dir().unwrap().map(Result::unwrap) {
            let to = format!("{to}/{}", entry.file_name().display());
            match fs::read(entry.path()) {
                Ok(bytes) => self.write(&to, bytes),
                Err(_) => self.copy(&entry.path(), &to),
            }
        }
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
