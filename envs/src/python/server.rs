//! The worker's side of the bridge, for our own families.

use std::io::{ErrorKind, Read, Write};

use serde::Deserialize;

use super::frames::{self, Description, Failure, Start};
use super::{decode, encode};
use crate::{Batch, Error, Family, Outcome, Step, suggestion};

const MAX_SLOTS: usize = 16_384;

#[derive(Deserialize)]
struct Opening {
    slots: usize,
}

struct Server<'a> {
    family: &'a dyn Family,
    batch: Option<Box<dyn Batch>>,
    observations: Vec<f32>,
    /// For each slot, the steps that its episode may still take.
    left: Vec<usize>,
}

/// Answers the frames of `input` until it ends. A wrong request gets an error frame.
pub fn serve(family: &dyn Family, mut input: impl Read, mut output: impl Write) -> Result<(), Error> {
    let mut server = Server { family, batch: None, observations: vec![], left: vec![] };
    loop {
        let outcome = frames::read(&mut input).and_then(|(kind, body)| match server.answer(kind, &body) {
            Ok(answer) => frames::write(&mut output, frames::DONE, &[&answer]),
            Err(error) => frames::write(
                &mut output,
                frames::FAILED,
                &[&encode(Failure { slot: None, message: error.to_string() })],
            ),
        });
        match outcome {
            Ok(()) => {}
            Err(cause) if matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) => {
                return Ok(());
            }
            Err(cause) => return Err(Error::Input(format!("the input: {cause}"))),
        }
    }
}

impl Server<'_> {
    fn answer(&mut self, kind: u8, body: &[u8]) -> Result<Vec<u8>, Error> {
        match kind {
            frames::OPEN => self.open(decode::<Opening>(body)?.slots),
            frames::TASK => Ok(encode(self.family.task(decode(body)?).values)),
            frames::RESET => {
                let rows = decode::<Vec<Start>>(body)?.into_iter().map(|start| self.reset(start));
                Ok(rows.collect::<Result<Vec<_>, _>>()?.concat())
            }
            frames::STEP => self.step(body),
            frames::INFO => {
                let slot = decode(body)?;
                Ok(encode(
                    self.batch(slot)?.info(slot)?.into_iter().collect::<std::collections::BTreeMap<_, _>>(),
                ))
            }
            _ => Err(Error::Input(format!("there is no request `{}`", char::from(kind)))),
        }
    }

    fn open(&mut self, slots: usize) -> Result<Vec<u8>, Error> {
        if !(1..=MAX_SLOTS).contains(&slots) {
            return Err(Error::Input(format!("{slots} environments: expected 1 to {MAX_SLOTS}")));
        }
        let spaces = self.family.spaces();
        self.batch = Some(self.family.batch(slots)?);
        (self.observations, self.left) = (vec![0.0; slots * spaces.observation_size], vec![0; slots]);
        Ok(encode(Description::of(spaces)))
    }

    fn batch(&mut self, slot: usize) -> Result<&mut Box<dyn Batch>, Error> {
        let batch = self.batch.as_mut().filter(|_| slot < self.left.len());
        batch.ok_or_else(|| Error::Input(format!("slot {slot} has not been opened")))
    }

    fn reset(&mut self, Start { slot, seed, task_seed, values }: Start) -> Result<Vec<u8>, Error> {
        let (mut task, spaces) = (self.family.task(task_seed), self.family.spaces());
        if let Some(name) = values.keys().find(|name| !task.values.contains_key(*name)) {
            let names: Vec<_> = task.values.keys().map(String::as_str).collect();
            return Err(Error::Input(format!(
                "a task has no `{name}`: it has [{}]{}",
                names.join(", "),
                suggestion(name, &names)
            )));
        }
        task.values.extend(values);
        let mut observation = vec![0.0; spaces.observation_size];
        self.batch(slot)?.reset(slot, &task, seed, &mut observation)?;
        self.observations[slot * observation.len()..][..observation.len()].copy_from_slice(&observation);
        self.left[slot] = spaces.horizon;
        Ok(frames::bytes(observation))
    }

    fn step(&mut self, body: &[u8]) -> Result<Vec<u8>, Error> {
        let (spaces, slots) = (self.family.spaces(), self.left.len());
        let expected = slots * (1 + 4 * spaces.action_size());
        let Some(batch) = self.batch.as_mut().filter(|_| body.len() == expected) else {
            return Err(Error::Input(format!(
                "a step has {} bytes: expected {expected}, after opening",
                body.len()
            )));
        };
        let (running, mut actions): (_, Vec<_>) = (&body[..slots], frames::numbers(&body[slots..]).collect());
        if let Some(slot) = (0..slots).find(|&slot| running[slot] != 0 && self.left[slot] == 0) {
            return Err(Error::Input(format!("slot {slot} must be reset before it steps")));
        } else if actions.iter().any(|action| action.is_nan()) {
            return Err(Error::Input("an action is not a number".into()));
        }
        spaces.clip(&mut actions);
        let mut steps: Vec<_> =
            running.iter().map(|&runs| Step::new(0.0, frames::OUTCOMES[usize::from(runs == 0)])).collect();
        batch.step(&actions, &mut self.observations, &mut steps)?;
        let outcome = |(step, left): (&Step, &mut usize)| {
            *left = if step.outcome == Outcome::Continues { *left - 1 } else { 0 };
            let outcome = if step.outcome == Outcome::Continues && *left == 0 {
                Outcome::Truncated
            } else {
                step.outcome
            };
            frames::OUTCOMES.iter().position(|other| *other == outcome).unwrap_or_default() as u8
        };
        let mut answer =
            frames::bytes(self.observations.iter().copied().chain(steps.iter().map(|step| step.reward)));
        answer.extend(steps.iter().zip(&mut self.left).map(outcome));
        Ok(answer)
    }
}
