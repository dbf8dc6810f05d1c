//! The worker's side of the bridge, for our own families.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read, Write};

use serde::Deserialize;

use super::frames::{self, Description, Failure, Start};
use super::{decode, encode};
use crate::{Error, Family, Outcome, VectorEnv};

const MAX_SLOTS: usize = 16_384;

#[derive(Deserialize)]
struct Opening {
    slots: usize,
}

struct Server<'a> {
    family: &'a dyn Family,
    /// Absent until the client opens it.
    env: Option<VectorEnv>,
}

/// Answers the frames of `input` until it ends. A wrong request gets an error frame.
pub fn serve(family: &dyn Family, mut input: impl Read, mut output: impl Write) -> Result<(), Error> {
    let mut server = Server { family, env: None };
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
                Ok(encode(BTreeMap::from_iter(self.opened(slot)?.info(slot)?)))
            }
            _ => Err(Error::Input(format!("there is no request `{}`", char::from(kind)))),
        }
    }

    fn open(&mut self, slots: usize) -> Result<Vec<u8>, Error> {
        if !(1..=MAX_SLOTS).contains(&slots) {
            return Err(Error::Input(format!("{slots} environments: expected 1 to {MAX_SLOTS}")));
        }
        self.env = Some(VectorEnv::new(self.family, slots)?);
        Ok(encode(Description::of(self.family.spaces())))
    }

    /// The environment, if it has `slot`.
    fn opened(&mut self, slot: usize) -> Result<&mut VectorEnv, Error> {
        let env = self.env.as_mut().filter(|env| slot < env.steps().len());
        env.ok_or_else(|| Error::Input(format!("slot {slot} has not been opened")))
    }

    fn reset(&mut self, Start { slot, seed, task_seed, values }: Start) -> Result<Vec<u8>, Error> {
        let mut task = self.family.task(task_seed);
        for (name, value) in values {
            task.set(&name, value)?;
        }
        let size = self.family.spaces().observation_size;
        let env = self.opened(slot)?;
        env.reset(slot, &task, seed)?;
        Ok(frames::bytes(env.observations()[slot * size..][..size].iter().copied()))
    }

    fn step(&mut self, body: &[u8]) -> Result<Vec<u8>, Error> {
        let slots = self.env.as_ref().map_or(0, |env| env.steps().len());
        let expected = slots * (1 + 4 * self.family.spaces().action_size());
        let Some(env) = self.env.as_mut().filter(|_| body.len() == expected) else {
            return Err(Error::Input(format!(
                "a step has {} bytes: expected {expected}, after opening",
                body.len()
            )));
        };
        let (running, actions) = body.split_at(slots);
        let actions: Vec<_> = frames::numbers(actions).collect();
        let has_ended = |slot: usize| env.steps()[slot].outcome != Outcome::Continues;
        if let Some(slot) = (0..slots).find(|&slot| running[slot] != 0 && has_ended(slot)) {
            return Err(Error::Input(format!("slot {slot} must be reset before it steps")));
        } else if actions.iter().any(|action| action.is_nan()) {
            return Err(Error::Input("an action is not a number".into()));
        }
        for slot in (0..slots).filter(|&slot| running[slot] == 0) {
            env.vacate(slot);
        }
        env.step(&actions)?;
        let rewards = env.steps().iter().map(|step| step.reward);
        let mut answer = frames::bytes(env.observations().iter().copied().chain(rewards));
        answer.extend(env.steps().iter().map(|step| {
            frames::OUTCOMES.iter().position(|outcome| *outcome == step.outcome).unwrap_or_default() as u8
        }));
        Ok(answer)
    }
}
