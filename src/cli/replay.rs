//! `quickpaw env replay`.

use std::fmt;
use std::io::{self, BufRead, BufWriter, Read, Seek, Write};

use quickpaw_envs::Simulator;
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};
use tempfile::SpooledTempFile;

use super::console;
use crate::Error;
use crate::config::Config;

const MAX_LINE_BYTES: u64 = 64 << 20;
/// The bytes of each list in an answer that stay in memory. A longer one waits in a temporary file.
const MAX_HELD_BYTES: usize = 16 << 20;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    actions: Rows,
}

/// A list of lists. A `Vec` for each would take up to 14 times the memory of their text.
#[derive(Default)]
struct Rows {
    numbers: Vec<f64>,
    lengths: Vec<usize>,
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Rows {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut rows: A) -> Result<Self, A::Error> {
        while let Some(row) = rows.next_element::<Vec<f64>>()? {
            self.lengths.push(row.len());
            self.numbers.extend(row);
        }
        Ok(self)
    }
}

/// The text of the states after each action. None of it is printed until every step has succeeded.
struct Answer {
    qpos: BufWriter<SpooledTempFile>,
    qvel: BufWriter<SpooledTempFile>,
}

impl Answer {
    fn of(simulator: &mut Simulator, request: &Request) -> Result<Self, Error> {
        let list = || BufWriter::new(SpooledTempFile::new(MAX_HELD_BYTES));
        let cannot = |cause| Error::Failed(format!("cannot keep the answer in a temporary file: {cause}"));
        let mut answer = Self { qpos: list(), qvel: list() };
        let mut rest = &request.actions.numbers[..];
        simulator.place(&request.qpos, &request.qvel)?;
        for (time, &length) in request.actions.lengths.iter().enumerate() {
            let (qpos, qvel) = simulator.step(&rest[..length])?;
            rest = &rest[length..];
            for (list, state) in [(&mut answer.qpos, qpos), (&mut answer.qvel, qvel)] {
                list.write_all(if time == 0 { b"" } else { b"," }).map_err(cannot)?;
                serde_json::to_writer(list, state).map_err(|cause| cannot(cause.into()))?;
            }
        }
        answer.qpos.rewind().and(answer.qvel.rewind()).map_err(cannot)?;
        Ok(answer)
    }

    fn write(mut self, to: &mut impl Write) -> io::Result<()> {
        write!(to, r#"{{"qpos":["#)?;
        io::copy(self.qpos.get_mut(), to)?;
        write!(to, r#"],"qvel":["#)?;
        io::copy(self.qvel.get_mut(), to)?;
        writeln!(to, "]}}")
    }
}

pub(super) fn replay(config: &Config) -> Result<(), Error> {
    let no_robot = || Error::Input(format!("{} has no robot to replay", config.env_id()));
    let mut simulator = config.family.simulator().ok_or_else(no_robot)?;
    let mut input = io::stdin().lock();
    console::warn(config.family.warnings());
    for number in 1.. {
        let wrong = |cause: &dyn fmt::Display| Error::Input(format!("line {number} of the input: {cause}"));
        let mut line = String::new();
        match (&mut input).take(MAX_LINE_BYTES + 1).read_line(&mut line).map_err(|cause| wrong(&cause))?
            as u64
        {
            0 => break,
            1..=MAX_LINE_BYTES => {}
            _ => return Err(wrong(&format!("longer than the limit of {MAX_LINE_BYTES} bytes"))),
        }
        // With carriage returns for line ends, one line holds many requests.
        for request in serde_json::Deserializer::from_str(line.trim_start_matches('\u{feff}')).into_iter() {
            let answer = Answer::of(&mut simulator, &request.map_err(|cause| wrong(&cause))?)
                .map_err(|cause| wrong(&cause))?;
            if !console::offer(|output| answer.write(output))? {
                return Ok(());
            }
        }
    }
    Ok(())
}
