//! What a release has saved opens in every later one. The fixtures are never made again.
//!
//! Beside each stored run, `NAME.jsonl` has the episodes that the last release of its format gave for [`episodes`].

use std::collections::HashSet;
use std::fs;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::*;
use crate::requests::Evaluate;
use crate::run::container::{Container, Format};
use crate::run::{Checkpoint, Run};
use crate::training::Training;

/// Each run, and how the names of the tensors start that its adaptation goes through.
const RUNS: [(&str, &str); 15] = [
    ("format-1/sweep/agent.kind=dams_seed=0", "sampler."),
    ("format-1/sweep/agent.kind=maml_seed=0", "layer1."),
    ("format-1-bruno/run", "model.flow."),
    ("format-1-oneshot/run", "model.encoder."),
    ("format-2/pearl", "model.encoder."),
    ("format-2/rl2", "model.memory."),
    ("format-2/varibad", "model.memory."),
    ("format-2/dams-sac", "model.encoder."),
    ("format-2/bruno", "model.flow."),
    ("format-2/bruno-kernel", "model.kernel."),
    ("format-2/planar-rk4", "layer1."),
    ("format-2/repeats/seed=0", "layer1."),
    ("format-3/dams", "model.encoder."),
    ("format-3/posterior", "model.encoder."),
    ("format-3/bruno", "model.flow."),
];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn copy(from: &Path, to: &Path) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let to = to.join(entry.file_name());
        match entry.path().is_dir() {
            true => fs::create_dir(&to).map(|()| copy(&entry.path(), &to)).unwrap(),
            false => drop(fs::copy(entry.path(), to).unwrap()),
        }
    }
}

fn copy_of(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy(&fixture(name), folder.path());
    folder
}

/// The observations, actions, rewards and beliefs in a file of episodes.
fn numbers(file: &Path) -> Vec<f64> {
    fn flatten(value: &Value) -> Vec<f64> {
        value
            .as_array()
            .map_or(Vec::from_iter(value.as_f64()), |list| list.iter().flat_map(flatten).collect())
    }
    let of_line = |line: &str| {
        let episode: Value = serde_json::from_str(line).unwrap();
        ["observations", "actions", "rewards", "beliefs"].map(|key| flatten(&episode[key])).concat()
    };
    fs::read_to_string(file).unwrap().lines().flat_map(of_line).collect()
}

/// `eval --tasks 2 --episodes 1 --steps 1 --trajectories`.
fn episodes(run: &Path) -> Vec<f64> {
    let file = run.join("episodes.jsonl");
    let mut request =
        Evaluate { runs: vec![run.into()], trajectories: Some(file.clone()), ..Evaluate::default() };
    request.measurement.tasks = Some(2);
    request.measurement.episodes = Some(1);
    request.measurement.steps = Some(1);
    request.run(&Registry::builtin(), &()).unwrap();
    numbers(&file)
}

/// The largest difference from the episodes that were recorded for the fixture `name`.
fn error(run: &Path, name: &str) -> f64 {
    let expected = numbers(&fixture(&format!("{name}.jsonl")));
    let found = episodes(run);
    assert_eq!(found.len(), expected.len(), "{name}");
    found
        .iter()
        .zip(expected)
        .map(|(found, expected)| (found - expected).abs() / (1.0 + expected.abs()))
        .fold(0.0, f64::max)
}

const TOLERANCE: f64 = 2e-5;

fn resume(run: &Path, iterations: Option<usize>) {
    let mut training = Training::resume(run, iterations, NonZeroUsize::MIN, &Registry::builtin()).unwrap();
    training.run(|_| ControlFlow::Continue(())).unwrap();
}

#[test]
fn a_stored_run_acts_and_believes_as_it_did_and_not_without_its_encoder() {
    for (name, encoder) in RUNS {
        let run = copy_of(name);
        let as_stored = error(run.path(), name);
        resume(run.path(), None);
        let saved_again = error(run.path(), name);

        let path = run.path().join(CHECKPOINT);
        let mut checkpoint = Checkpoint::read(&path).unwrap();
        let own = checkpoint.last.tensors.iter_mut().filter(|(name, _)| name.starts_with(encoder));
        own.for_each(|(_, tensor)| tensor.values.fill(0.0));
        checkpoint.write(&path).unwrap();
        let zeroed = error(run.path(), name);
        assert!(
            as_stored.max(saved_again) < TOLERANCE && zeroed > 10.0 * TOLERANCE,
            "{name}: {as_stored} {saved_again} {zeroed}"
        );
    }
}

#[test]
fn a_stored_run_loses_no_number_and_goes_on() {
    for (name, _) in RUNS {
        let run = copy_of(name);
        let format = Format { name: "quickpaw checkpoint", version: FORMAT };
        let tensors = || Container::read(format, &run.path().join(CHECKPOINT)).unwrap().tensors;
        let before = tensors();
        resume(run.path(), None);
        let after = tensors();
        let kept: HashSet<_> =
            after.values().flat_map(|tensor| &tensor.values).map(|value| value.abs().to_bits()).collect();
        for (key, old) in &before {
            let is_kept = match after.get(key).filter(|new| {
                !(name.ends_with("rl2") && key.starts_with("training.")) || new.shape == old.shape
            }) {
                // Some of these moved from the mean to the deviation, which the episodes check.
                Some(_) if key.contains("model.inputs.") => true,
                Some(new) if new.shape == old.shape => new == old,
                // It had columns that nothing read.
                Some(new) => new.values.iter().all(|value| old.values.contains(value)),
                None => old.values.iter().all(|value| {
                    *value == 0.0
                        || kept.contains(&value.abs().to_bits())
                        || key.starts_with("best.model.a")
                        || key == "best.model.counts"
                }),
            };
            assert!(is_kept, "{name}: {key}");
        }

        let rows = || Run::open(run.path(), &Registry::builtin()).unwrap().progress().unwrap();
        let stored = rows();
        resume(run.path(), Some(stored.len() + 1));
        let longer = rows();
        assert!(
            longer
                .iter()
                .map(|row| row.return_post)
                .take(stored.len())
                .eq(stored.iter().map(|row| row.return_post))
        );
        assert!(longer.last().unwrap().warnings().iter().all(|warning| !warning.contains("NaN")), "{name}");
    }
}

#[test]
fn a_stored_run_needs_no_default() {
    for (name, _) in RUNS {
        let draft = Draft::open(&fixture(name).join(CONFIG_FILE), &Registry::builtin()).unwrap();
        let resolved = Config::resolve(&draft, &Registry::builtin()).unwrap().identity();
        let stored = Flat::of(&draft.table);
        assert_eq!(
            resolved.keys().find(|key| stored.get(key).is_none() && *key != "env.robot_checksum"),
            None,
            "{name}"
        );
    }
}

#[test]
fn the_pretrained_runs_open() {
    for entry in fixture("../../pretrained").read_dir().unwrap() {
        Run::open(entry.unwrap().path(), &Registry::builtin()).unwrap().start(crate::Which::Best, 0).unwrap();
    }
}
