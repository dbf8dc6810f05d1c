//! `quickpaw::envs`.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::path::Path;

use quickpaw::envs::{
    Batch, Checkup, Draw, Entry, Environment, Error, Face, Family, Finding, Outcome, Registry, Replay, Scene,
    Segment, Settings, Spaces, Step, Stream, Task, Tasks, batch_of, check, family_of, suggestion,
};
use rand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

fn checkup() {
    implements!(Checkup: Debug + Clone + Default + PartialEq + Serialize + Send + Sync);
    fields!(Checkup { findings: Vec<Finding>, steps_per_second: Option<f64>, .. });
    let _: fn(&Checkup) -> bool = Checkup::passed;
}

fn finding() {
    implements!(Finding: Debug + Clone + PartialEq + Serialize + Display + From<Error> + Send + Sync);
    fields!(Finding { is_error: bool, problem: String, fix: String, .. });
}

fn error() {
    implements!(Error: Debug + Clone + PartialEq + std::error::Error + Display + Send + Sync);
    let _: fn(String) -> Error = Error::Input;
    let _: fn(usize, String) -> Error = |slot, cause| Error::Episode { slot, cause };
    let _: fn(String) -> Error = Error::Failed;
    let _: fn(&(dyn Any + Send)) -> Error = Error::from_panic;
}

/// Is not `Sync`.
struct OwnBatch(std::cell::Cell<()>);

impl Batch for OwnBatch {
    fn reset(&mut self, _: usize, _: &Task, _: u64, _: &mut [f32]) -> Result<(), Error> {
        unimplemented!()
    }
    fn step(&mut self, _: &[f32], _: &mut [f32], _: &mut [Step]) -> Result<(), Error> {
        unimplemented!()
    }
}

fn batch() {
    implements!(Box<dyn Batch>: Send);
    let _: fn(&mut OwnBatch, usize, &Task, u64, &mut [f32]) -> Result<(), Error> = Batch::reset;
    let _: fn(&mut OwnBatch, &[f32], &mut [f32], &mut [Step]) -> Result<(), Error> = Batch::step;
    let _: fn(&mut OwnBatch, usize) -> Result<Vec<(String, f64)>, Error> = Batch::info;
    let _: fn(&OwnBatch, usize) -> Option<Scene> = Batch::scene;
}

struct OwnFamily;

impl Family for OwnFamily {
    fn spaces(&self) -> &Spaces {
        unimplemented!()
    }
    fn task(&self, _: u64) -> Task {
        unimplemented!()
    }
    fn batch(&self, _: usize) -> Result<Box<dyn Batch>, Error> {
        unimplemented!()
    }
}

fn family() {
    implements!(Box<dyn Family>: Send + Sync);
    let _: fn(&OwnFamily) -> &Spaces = Family::spaces;
    let _: fn(&OwnFamily, u64) -> Task = Family::task;
    let _: fn(&OwnFamily, usize) -> Result<Box<dyn Batch>, Error> = Family::batch;
    let _: fn(&OwnFamily) -> Option<Replay> = Family::replay;
    let _: fn(&OwnFamily) -> Vec<String> = Family::warnings;
    let _: fn(&OwnFamily) -> Vec<(String, String)> = Family::files;
}

fn outcome() {
    implements!(Outcome: Debug + Clone + Copy + PartialEq + Eq + Default + Send + Sync);
    let _: [Outcome; _] = [Outcome::Continues, Outcome::Terminated, Outcome::Truncated];
    let _ = |value: Outcome| match value {
        Outcome::Continues | Outcome::Terminated | Outcome::Truncated => {}
    };
}

fn spaces() {
    implements!(Spaces: Debug + Clone + PartialEq + Send + Sync);
    fields!(Spaces {
        observation_size: usize,
        action_bounds: Vec<(f32, f32)>,
        horizon: usize,
        choices: Option<usize>,
        scales_actions: bool,
        ..
    });
    let _: fn(usize, Vec<(f32, f32)>, usize) -> Spaces = Spaces::new;
    let _: fn(usize, usize, usize) -> Spaces = Spaces::discrete;
    let _: fn(&Spaces) -> usize = Spaces::action_size;
    let _: fn(&Spaces, &mut [f32]) = Spaces::clip;

    fn action_scales(spaces: &Spaces) -> impl Iterator<Item = (f32, f32)> + Clone {
        spaces.action_scales()
    }
}

fn step() {
    implements!(Step: Debug + Clone + Copy + PartialEq + Default + Send + Sync);
    fields!(Step { reward: f32, outcome: Outcome, .. });
    let _: fn(f32, Outcome) -> Step = Step::new;
}

fn entry() {
    implements!(Entry: Clone + Send + Sync);
    fields!(Entry { id: &'static str, description: &'static str, defaults: &'static str, .. });
    let _: fn(&Entry, &mut Settings) -> Result<Box<dyn Family>, Error> = Entry::build;

    fn new(build: impl Fn(&mut Settings) -> Result<Box<dyn Family>, Error> + Send + Sync + 'static) -> Entry {
        Entry::new("id", "description", build)
    }
}

fn registry() {
    implements!(Registry: Clone + Send + Sync);
    let _: fn() -> Registry = Registry::builtin;
    let _: fn(Registry, Entry) -> Registry = Registry::with;
    let _: fn(&Registry) -> &[Entry] = Registry::entries;
    let _: for<'s> fn(&'s Registry, &mut Settings) -> Result<&'s Entry, Error> = Registry::select;
}

fn replay() {
    implements!(Replay: Send);
    let _: fn(&mut Replay, &[f64], &[f64]) -> Result<(), Error> = Replay::place;
    let _: for<'s> fn(&'s mut Replay, &[f64]) -> Result<(&'s [f64], &'s [f64]), Error> = Replay::step;
}

fn face() {
    implements!(Face: Debug + Clone + Copy + PartialEq + Send + Sync);
    fields!(Face { corners: [[f64; 2]; 4], body: usize, .. });
}

fn scene() {
    implements!(Scene: Debug + Clone + PartialEq + Send + Sync);
    fields!(Scene {
        segments: Vec<Segment>,
        faces: Vec<Face>,
        position: f64,
        velocity: f64,
        goal: String,
        step_seconds: f64,
        ..
    });
}

fn segment() {
    implements!(Segment: Debug + Clone + Copy + PartialEq + Send + Sync);
    fields!(Segment { ends: [[f64; 2]; 2], radius: f64, body: usize, .. });
}

fn settings() {
    implements!(Settings: Debug + Clone + Send + Sync);
    let _: fn(&str, Table) -> Settings = Settings::new;
    let _: fn(Settings, &Path) -> Settings = Settings::in_folder;
    let _: fn(&Settings) -> &Path = Settings::folder;
    let _: fn(&Settings, &str) -> bool = Settings::has;
    let _: fn(&mut Settings, &str, f64, RangeInclusive<f64>) -> Result<f64, Error> = Settings::number;
    let _: fn(&mut Settings, &str, usize, RangeInclusive<usize>) -> Result<usize, Error> = Settings::count;
    let _: fn(&mut Settings, &str, bool) -> Result<bool, Error> = Settings::flag;
    let _: fn(&Settings) -> &[(String, Value)] = Settings::overrides;
    let _: fn(Settings) -> Result<Table, Error> = Settings::finish;

    fn checked<T: Serialize + DeserializeOwned>(
        settings: &mut Settings,
        key: &str,
        default: T,
        expected: &str,
        is_valid: impl Fn(&T) -> bool,
    ) -> Result<T, Error> {
        settings.checked::<T>(key, default, expected, is_valid)
    }

    fn choice<T: Copy + PartialEq>() {
        let _: fn(&mut Settings, &str, Option<T>, &[(&str, T)]) -> Result<T, Error> = Settings::choice::<T>;
    }

    fn section<T>(
        settings: &mut Settings,
        key: &str,
        read: impl FnOnce(&mut Settings) -> Result<T, Error>,
    ) -> Result<T, Error> {
        settings.section::<T>(key, read)
    }
}

/// Is not `Sync`.
struct OwnEnvironment(std::cell::Cell<()>);

impl Environment for OwnEnvironment {
    fn reset(&mut self, _: &Task, _: u64, _: &mut [f32]) -> Result<(), Error> {
        unimplemented!()
    }
    fn step(&mut self, _: &[f32], _: &mut [f32]) -> Result<Step, Error> {
        unimplemented!()
    }
}

fn environment() {
    implements!(Box<dyn Environment>: Send);
    let _: fn(&mut OwnEnvironment, &Task, u64, &mut [f32]) -> Result<(), Error> = Environment::reset;
    let _: fn(&mut OwnEnvironment, &[f32], &mut [f32]) -> Result<Step, Error> = Environment::step;
}

fn batches<E: Environment + 'static>(slots: usize, make: impl FnMut() -> E) -> Box<dyn Batch> {
    batch_of::<E>(slots, make)
}

fn families<E: Environment + 'static>(
    spaces: Spaces,
    tasks: Tasks,
    make: impl Fn() -> E + Send + Sync + 'static,
) -> Box<dyn Family> {
    family_of::<E>(spaces, tasks, make)
}

fn stream() {
    implements!(Stream: Debug + Clone + Copy + PartialEq + Eq + Send + Sync);
    let _: fn(u64) -> Stream = Stream::new;
    let _: fn(Stream, usize) -> Stream = Stream::at;
    let _: fn(Stream, &str) -> Stream = Stream::named;
    let _: fn(Stream) -> u64 = Stream::seed;

    fn rng(stream: Stream) -> impl Rng + Send + 'static {
        stream.rng()
    }
}

fn draw() {
    implements!(Draw: Debug + Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    let _: fn(Vec<f64>) -> Draw = Draw::Uniform;
    let _: fn(Vec<f64>) -> Draw = Draw::Choice;
}

fn task() {
    implements!(Task: Debug + Clone + PartialEq + Serialize + DeserializeOwned + Display + Send + Sync);
    fields!(Task { seed: u64, values: BTreeMap<String, f64>, .. });
    let _: fn(u64) -> Task = Task::new;
    let _: fn(Task, &str, f64) -> Task = Task::with;
    let _: fn(&Task, &str) -> Result<f64, Error> = Task::value;
}

fn tasks() {
    implements!(Tasks: Debug + Clone + Default + Send + Sync);
    let _: fn(&mut Settings, Vec<(&str, Draw)>) -> Result<Tasks, Error> = Tasks::read;
    let _: fn(&Tasks, u64) -> Task = Tasks::task;
}

fn functions() {
    let _: fn(&dyn Family) -> Checkup = check;
    let _: fn(&str, &[&str]) -> String = suggestion;
}
