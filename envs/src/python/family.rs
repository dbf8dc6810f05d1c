//! A family whose episodes run in Python workers: one process for each batch.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use serde_json::json;

use super::frames::{self, Description, Start};
use super::process::Process;
use super::{decode, encode};
use crate::{Batch, Error, Family, Outcome, Settings, Spaces, Step, Task};

/// The runs of a sweep or a report share one worker that knows their spaces and tasks.
static GUIDES: Mutex<Vec<Weak<Guide>>> = Mutex::new(Vec::new());

struct Guide {
    /// What makes a worker open the environment.
    request: Vec<u8>,
    timeout: Duration,
    description: Description,
    process: Mutex<Process>,
}

struct Python {
    guide: Arc<Guide>,
    spaces: Spaces,
}

pub(super) fn read(env: &mut Settings) -> Result<Box<dyn Family>, Error> {
    let name = env.text("python", None, "module:name, or a Gymnasium id")?;
    let folder = env.text("python_path", Some("."), "the folder of the module")?;
    let folder = env.folder().join(folder);
    let folder = folder.canonicalize().unwrap_or(folder).to_string_lossy().into_owned();
    env.resolve_as("python_path", folder.clone());
    let kwargs =
        env.checked("kwargs", toml::Table::new(), "a table of the environment's arguments", |_| true)?;
    let timeout = Duration::from_secs_f64(env.number("timeout", 60.0, 0.01..=1e6)?);

    let request = encode(json!({ "name": name.trim(), "folder": folder, "kwargs": kwargs }));
    let guide = Guide::find(request, timeout)
        .map_err(|cause| Error::Input(format!("`env.python` is \"{name}\": {cause}")))?;
    if guide.description.horizon.is_none() && !env.has("horizon") {
        return Err(Error::Input(
            "`env.horizon` is missing: expected the most steps that an episode may take".into(),
        ));
    }
    let horizon = env.horizon(guide.description.horizon.unwrap_or(0))?;
    Ok(Box::new(Python {
        spaces: Spaces { scales_actions: true, ..guide.description.spaces(horizon) },
        guide,
    }))
}

impl Guide {
    fn find(request: Vec<u8>, timeout: Duration) -> Result<Arc<Self>, Error> {
        let mut guides = GUIDES.lock().unwrap_or_else(PoisonError::into_inner);
        guides.retain(|guide| guide.strong_count() > 0);
        let is_same = |guide: &Arc<Self>| guide.request == request && guide.timeout == timeout;
        if let Some(guide) = guides.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(guide);
        }
        let (process, answer) = Process::open(&request, timeout)?;
        let guide =
            Arc::new(Self { request, timeout, description: decode(&answer)?, process: process.into() });
        guides.push(Arc::downgrade(&guide));
        Ok(guide)
    }
}

impl Family for Python {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    /// Asks the worker for a task. If that fails, so will its first episode, which can say why.
    fn task(&self, seed: u64) -> Task {
        let answer = self
            .guide
            .process
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .ask(frames::TASK, &[&encode(seed)]);
        Task { seed, values: answer.and_then(|answer| decode(&answer)).unwrap_or_default() }
    }

    fn batch(&self, _slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(Process::open(&self.guide.request, self.guide.timeout)?.0))
    }
}

impl Batch for Process {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let start = Start { slot, seed, task_seed: task.seed, values: task.values.clone() };
        let answer = self.ask(frames::RESET, &[&encode([start])])?;
        observation.iter_mut().zip(frames::numbers(&answer)).for_each(|(cell, value)| *cell = value);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        let running: Vec<_> = steps.iter().map(|step| u8::from(step.outcome == Outcome::Continues)).collect();
        let answer = self.ask(frames::STEP, &[&running, &frames::bytes(actions.iter().copied())])?;
        if answer.len() != 4 * observations.len() + 5 * steps.len() {
            return Err(Error::Failed("the Python worker's environment has changed its spaces".into()));
        }
        let (seen, rest) = answer.split_at(4 * observations.len());
        let (rewards, outcomes) = rest.split_at(4 * steps.len());
        observations.iter_mut().zip(frames::numbers(seen)).for_each(|(cell, value)| *cell = value);
        for ((step, reward), &outcome) in steps.iter_mut().zip(frames::numbers(rewards)).zip(outcomes) {
            if step.outcome == Outcome::Continues {
                *step = Step::new(reward, frames::OUTCOMES[usize::from(outcome)]);
            }
        }
        Ok(())
    }

    fn info(&mut self, slot: usize) -> Result<Vec<(String, f64)>, Error> {
        Ok(decode::<BTreeMap<String, f64>>(&self.ask(frames::INFO, &[&encode(slot)])?)?.into_iter().collect())
    }
}
