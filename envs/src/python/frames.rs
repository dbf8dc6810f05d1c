//! The protocol of Python's workers and of `env serve`.
//!
//! A frame is a little-endian `u32` length, then that many bytes, at most 1 GiB, of which the first is its kind. Each
//! request gets one answer: `K` and a body, or `E` and JSON `{slot, message}`. Before it, a worker may send `W` frames,
//! with the text of a warning. Numbers are little-endian `f32`.
//!
//! | Kind | Request | Answer |
//! |---|---|---|
//! | `O`, open | JSON `{slots}`; a worker gets `{name, folder, kwargs, pickle}` | JSON `{observation_size, action_bounds, choices, horizon}` |
//! | `T`, task | A seed, in decimal | JSON: that task's named values |
//! | `R`, reset | JSON `[{slot, seed, task_seed, values}, …]` | An observation for each |
//! | `S`, step | A byte for each slot, 1 if it runs; then each slot's action | Each slot's observation; each one's reward; a byte for each: 0 goes on, 1 terminated, 2 truncated |
//! | `I`, info | A slot, in decimal | JSON: the numbers that its episode reported |
//! | `P`, picture, to a worker only | A slot, in decimal | The width and the seconds of a step, then three bytes for each pixel. Or nothing |

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::{Outcome, Spaces};

const MAX_BYTES: usize = 1 << 30;

pub(super) const OPEN: u8 = b'O';
pub(super) const TASK: u8 = b'T';
pub(super) const RESET: u8 = b'R';
pub(super) const STEP: u8 = b'S';
pub(super) const INFO: u8 = b'I';
pub(super) const PICTURE: u8 = b'P';
pub(super) const DONE: u8 = b'K';
pub(super) const FAILED: u8 = b'E';
/// Text for the user, which a worker may send before its answer.
pub(super) const WARNING: u8 = b'W';
/// The outcomes, indexed by their byte in the answer to a step.
pub(super) const OUTCOMES: [Outcome; 3] = [Outcome::Continues, Outcome::Terminated, Outcome::Truncated];

/// The answer to [`OPEN`].
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub observation_size: usize,
    /// The low and high end of each action, with `null` for no bound.
    pub action_bounds: Vec<[Option<f32>; 2]>,
    pub choices: Option<usize>,
    pub horizon: Option<usize>,
    /// Whether the environment offers no tasks, so that a task is a seed of its `reset`.
    #[serde(default, skip_serializing)]
    pub has_seeds_for_tasks: bool,
}

impl Description {
    pub fn of(spaces: &Spaces) -> Self {
        Self {
            observation_size: spaces.observation_size,
            action_bounds: spaces.action_bounds.iter().map(|&(low, high)| [Some(low), Some(high)]).collect(),
            choices: spaces.choices,
            horizon: Some(spaces.horizon),
            has_seeds_for_tasks: false,
        }
    }

    pub fn spaces(&self, horizon: usize) -> Spaces {
        let bound = |[low, high]: &[Option<f32>; 2]| {
            (low.unwrap_or(f32::NEG_INFINITY), high.unwrap_or(f32::INFINITY))
        };
        let bounds = self.action_bounds.iter().map(bound).collect();
        Spaces { choices: self.choices, ..Spaces::new(self.observation_size, bounds, horizon) }
    }
}

/// [`RESET`] carries a list of these.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub slot: usize,
    pub seed: u64,
    pub task_seed: u64,
    /// Named values that replace those that the task's seed gives.
    pub values: BTreeMap<String, f64>,
}

/// What [`FAILED`] carries.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    pub slot: Option<usize>,
    pub message: String,
}

pub(super) fn write(mut to: impl Write, kind: u8, parts: &[&[u8]]) -> io::Result<()> {
    let length = 1 + parts.iter().map(|part| part.len()).sum::<usize>() as u32;
    to.write_all(&[&[&length.to_le_bytes()[..], &[kind]], parts].concat().concat())?;
    to.flush()
}

pub(super) fn read(mut from: impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut head = [0; 5];
    from.read_exact(&mut head)?;
    let [length @ .., kind] = head;
    let length = u32::from_le_bytes(length) as usize;
    if !(1..=MAX_BYTES).contains(&length) || !kind.is_ascii_uppercase() {
        return Err(io::Error::other(format!("not a frame of 1 to {MAX_BYTES} bytes")));
    }
    let mut body = vec![0; length - 1];
    from.read_exact(&mut body)?;
    Ok((kind, body))
}

pub(super) fn bytes(numbers: impl IntoIterator<Item = f32>) -> Vec<u8> {
    numbers.into_iter().flat_map(f32::to_le_bytes).collect()
}

pub(super) fn numbers(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)
}
