//! A family whose episodes run in Python workers: one process for each batch, or for each slot.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, OnceLock};

use super::frames::{self, Start};
use super::guide::Guide;
use super::process::Process;
use super::source::Source;
use super::{decode, encode};
use crate::{Batch, Error, Family, Image, Outcome, Settings, Spaces, Step, Task, Tasks};

#[derive(Clone)]
struct Python {
    guide: Arc<Guide>,
    spaces: Spaces,
    source: Arc<Source>,
    /// Why a task could not be drawn. [`Family::task`] cannot say so, and the next episode does.
    failure: Arc<OnceLock<Error>>,
    /// The values that `[env.task]` draws, in place of the environment's own.
    redrawn: Tasks,
}

pub(super) fn read(env: &mut Settings) -> Result<Box<dyn Family>, Error> {
    let source = Arc::new(Source::read(env)?);
    let guide = Guide::find(&source)
        .map_err(|cause| Error::Input(format!("`env.python` is \"{}\": {cause}", source.name)))?;
    if guide.description.horizon.is_none() && !env.has("horizon") {
        return Err(Error::Input(
            "`env.horizon` is missing: expected the most steps that an episode may take".into(),
        ));
    }
    let horizon = env.horizon(guide.description.horizon.unwrap_or(0))?;
    let spaces = Spaces { scales_actions: true, ..guide.description.spaces(horizon) };
    let redrawn = if env.has("task") { read_redrawn(env, &guide)? } else { Tasks::default() };
    Ok(Box::new(Python { guide, spaces, source, failure: Arc::default(), redrawn }))
}

impl Family for Python {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        let mut task = Task::new(seed);
        if self.failure.get().is_none() {
            match self.guide.values(seed) {
                Ok(values) => task.values = values,
                Err(cause) => drop(self.failure.set(Error::Failed(format!("cannot draw a task: {cause}")))),
            }
        }
        task.values.extend(self.redrawn.task(seed).values);
        task
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(Workers {
            share: if self.source.isolate { 1 } else { slots.max(1) },
            workers: [(0, self.guide.start_worker()?)].into(),
            family: self.clone(),
        }))
    }

    fn files(&self) -> Vec<(String, String)> {
        self.source.files()
    }

    fn warnings(&self) -> Vec<String> {
        let warning = "the environment offers no tasks, so a task is a seed of `reset`, which stays through a trial: \
            `sample_tasks` and `set_task` would tell the task from the first state";
        Vec::from_iter(self.guide.description.has_seeds_for_tasks.then(|| warning.into()))
    }
}

struct Workers {
    family: Python,
    /// How many consecutive slots each worker has.
    share: usize,
    /// The workers that have started, by their first slot.
    workers: BTreeMap<usize, Process>,
}

impl Workers {
    /// Asks the worker of `slot`, which counts its own slots from 0.
    fn ask(&mut self, slot: usize, kind: u8, parts: &[&[u8]]) -> Result<Vec<u8>, Error> {
        let first = slot - slot % self.share;
        let worker = match self.workers.entry(first) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.family.guide.start_worker()?),
        };
        worker.ask(kind, parts).map_err(|error| match error {
            Error::Episode { slot, cause } => Error::Episode { slot: first + slot, cause },
            other => other,
        })
    }
}

impl Batch for Workers {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        if let Some(failure) = self.family.failure.get() {
            return Err(failure.clone());
        }
        let start =
            Start { slot: slot % self.share, seed, task_seed: task.seed, values: task.values.clone() };
        let answer = self.ask(slot, frames::RESET, &[&encode([start])])?;
        if answer.len() != 4 * observation.len() {
            return Err(changed_spaces());
        }
        observation.iter_mut().zip(frames::numbers(&answer)).for_each(|(cell, value)| *cell = value);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        let actions = actions.chunks(self.share * self.family.spaces.action_size());
        let observations = observations.chunks_mut(self.share * self.family.spaces.observation_size);
        for (at, ((actions, observations), steps)) in
            actions.zip(observations).zip(steps.chunks_mut(self.share)).enumerate()
        {
            let running: Vec<_> =
                steps.iter().map(|step| u8::from(step.outcome == Outcome::Continues)).collect();
            if running.contains(&1) {
                let actions = frames::bytes(actions.iter().copied());
                let answer = self.ask(at * self.share, frames::STEP, &[&running, &actions])?;
                read_steps(&answer, observations, steps)?;
            }
        }
        Ok(())
    }

    fn info(&mut self, slot: usize) -> Result<Vec<(String, f64)>, Error> {
        let answer = self.ask(slot, frames::INFO, &[&encode(slot % self.share)])?;
        Ok(decode::<BTreeMap<String, f64>>(&answer)?.into_iter().collect())
    }

    fn image(&mut self, slot: usize) -> Result<Option<Image>, Error> {
        let answer = self.ask(slot, frames::PICTURE, &[&encode(slot % self.share)])?;
        let Some((head, pixels)) = answer.split_at_checked(8) else { return Ok(None) };
        let head = Vec::from_iter(frames::numbers(head));
        Ok(Some(Image {
            width: head[0] as usize,
            pixels: pixels.as_chunks().0.into(),
            step_seconds: head[1].into(),
        }))
    }
}

fn changed_spaces() -> Error {
    Error::Failed("the Python worker's environment has changed its spaces".into())
}

/// Reads `[env.task]`, which may name only values that the environment's tasks have.
fn read_redrawn(env: &mut Settings, guide: &Arc<Guide>) -> Result<Tasks, Error> {
    let redrawn = Tasks::read_open(env, "task", vec![])?;
    let mut task = Task { values: guide.values(0)?, ..Task::new(0) };
    for (name, least) in redrawn.least() {
        task.set(&name, least).map_err(|cause| Error::Input(format!("`env.task.{name}`: {cause}")))?;
    }
    Ok(redrawn)
}

/// Copies a worker's answer into the slots that were running.
fn read_steps(answer: &[u8], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
    if answer.len() != 4 * observations.len() + 5 * steps.len() {
        return Err(changed_spaces());
    }
    let size = observations.len() / steps.len();
    let (seen, rest) = answer.split_at(4 * observations.len());
    let (rewards, outcomes) = rest.split_at(4 * steps.len());
    for (slot, (step, reward)) in steps.iter_mut().zip(frames::numbers(rewards)).enumerate() {
        if step.outcome == Outcome::Continues {
            let code = outcomes[slot];
            let wrong =
                || Error::Failed(format!("the Python worker sent the outcome {code}: expected 0 to 2"));
            *step = Step::new(reward, *frames::OUTCOMES.get(usize::from(code)).ok_or_else(wrong)?);
            let row = observations[slot * size..][..size].iter_mut();
            row.zip(frames::numbers(&seen[4 * slot * size..])).for_each(|(cell, value)| *cell = value);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_moves_the_running_slots_and_a_wrong_one_is_an_error() {
        let answer = |outcome| [frames::bytes([0.0, 5.0, 0.0, 6.0]), vec![0, outcome]].concat();
        let ended = Step::new(1.0, Outcome::Terminated);
        let mut observations = [3.0, 4.0];
        let mut steps = [ended, Step::default()];
        let error = read_steps(&answer(3), &mut observations, &mut steps).unwrap_err();
        assert!(error.to_string().contains("outcome 3"), "{error}");
        assert_eq!(read_steps(&answer(2)[1..], &mut observations, &mut steps), Err(changed_spaces()));
        read_steps(&answer(2), &mut observations, &mut steps).unwrap();
        assert_eq!((observations, steps), ([3.0, 5.0], [ended, Step::new(6.0, Outcome::Truncated)]));
    }
}
