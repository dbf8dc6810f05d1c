//! `quickpaw env replay`.

use std::io::{self, BufRead, Read};

use quickpaw_envs::Simulator;
use serde::{Deserialize, Serialize};

use super::console;
use crate::Error;
use crate::config::Config;

const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    actions: Vec<Vec<f64>>,
}

#[derive(Default, Serialize)]
struct Answer {
    qpos: Vec<Vec<f64>>,
    qvel: Vec<Vec<f64>>,
}

pub(super) fn replay(config: &Config) -> Result<(), Error> {
    let no_robot = || Error::Input(format!("{} has no robot to replay", config.env_id()));
    let mut simulator = config.family.replay().ok_or_else(no_robot)?;
    let mut input = io::stdin().lock();
    console::warn(config.family.warnings());
    for number in 1.. {
        let wrong =
            |cause: &dyn std::fmt::Display| Error::Input(format!("line {number} of the input: {cause}"));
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
            let answer = answer(&mut simulator, &request.map_err(|cause| wrong(&cause))?)
                .map_err(|cause| wrong(&cause))?;
            if !console::offer(serde_json::json!(answer))? {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn answer(simulator: &mut Simulator, request: &Request) -> Result<Answer, Error> {
    simulator.place(&request.qpos, &request.qvel)?;
    let mut answer = Answer::default();
    for action in &request.actions {
        let (qpos, qvel) = simulator.step(action)?;
        answer.qpos.push(qpos.to_vec());
        answer.qvel.push(qvel.to_vec());
    }
    Ok(answer)
}
