//! Runs the episodes of a check, with random actions.

use std::time::{Duration, Instant};

use rand::{Rng, RngExt};

use super::finding::{Finding, error, warning};
use crate::{Error, Outcome, Spaces, Step, Stream, Task, VectorEnv};

const MAX_STEPS: usize = 200;
const TIMED: Duration = Duration::from_secs(1);
/// Marks a number that the environment has not written.
const UNWRITTEN: f32 = -1.234_567e33;

/// All that should decide an episode.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub task: &'a Task,
    /// The seed of the reset and of the actions.
    pub seed: u64,
    /// Whether every action is the first one again, which goes further than a random walk does.
    pub holds_action: bool,
}

/// The observations and the steps of an episode.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Record {
    pub observations: Vec<f32>,
    pub steps: Vec<Step>,
}

impl<'a> Trial<'a> {
    pub fn new(task: &'a Task, seed: u64) -> Self {
        Self { task, seed, holds_action: false }
    }

    /// Runs this episode alone.
    pub fn record(self, spaces: &Spaces, env: &mut VectorEnv) -> Result<Record, Finding> {
        record_together(spaces, env, [self]).map(|[record]| record)
    }
}

/// Runs `trials` side by side, in the first slots.
pub(super) fn record_together<const N: usize>(
    spaces: &Spaces,
    env: &mut VectorEnv,
    trials: [Trial; N],
) -> Result<[Record; N], Finding> {
    let mut rngs = trials.map(|trial| Stream::new(trial.seed).rng());
    let mut records = trials.map(|_| Record::default());
    let mut actions = vec![0.0; N * spaces.action_size()];
    let mut running = Vec::from_iter(0..N);
    for (slot, trial) in trials.iter().enumerate() {
        env.reset_over(UNWRITTEN, slot, trial.task, trial.seed)?;
    }
    for time in 0.. {
        for &slot in &running {
            let observation =
                &env.observations()[slot * spaces.observation_size..][..spaces.observation_size];
            let step = env.steps()[slot];
            inspect(observation, step, || format!("after {time} step(s) of the task {}", trials[slot].task))?;
            records[slot].observations.extend(observation);
            records[slot].steps.extend((time > 0).then_some(step));
            if time == 0 || !trials[slot].holds_action {
                let action = &mut actions[slot * spaces.action_size()..][..spaces.action_size()];
                draw_actions(spaces, &mut rngs[slot], action);
            }
        }
        running.retain(|&slot| env.steps()[slot].outcome == Outcome::Continues);
        if running.is_empty() || time == MAX_STEPS {
            break;
        }
        env.step(&actions)?;
    }
    Ok(records)
}

/// Finds a number that is missing or not finite. It is an error only if training could not go on.
fn inspect(observation: &[f32], step: Step, when: impl Fn() -> String) -> Result<(), Finding> {
    let guard = "guard the division, root or logarithm behind it, or end the episode before it overflows";
    if !step.reward.is_finite() {
        Err(error(format!("the reward is {} {}, which is not finite", step.reward, when()), guard))
    } else if let Some(at) = observation.iter().position(|value| !value.is_finite()) {
        let problem = format!("observation[{at}] is {} {}, which is not finite", observation[at], when());
        Err(Finding { is_error: step.outcome == Outcome::Continues, ..error(problem, guard) })
    } else if let Some(at) = observation.iter().position(|&value| value == UNWRITTEN) {
        let fix = "write every number of the observation, or make the observation size smaller";
        Err(warning(format!("observation[{at}] was not written {}", when()), fix))
    } else {
        Ok(())
    }
}

fn draw_actions(spaces: &Spaces, rng: &mut impl Rng, actions: &mut [f32]) {
    for (action, (offset, factor)) in actions.iter_mut().zip(spaces.action_scales().cycle()) {
        *action = match spaces.choices {
            Some(choices) => offset + rng.random_range(0..choices) as f32,
            None => offset + factor * rng.random_range(-1.0..1.0),
        };
    }
}

/// Steps per second with every slot of `env` in use.
pub(super) fn speed(spaces: &Spaces, env: &mut VectorEnv, tasks: &[Task]) -> Result<f64, Error> {
    let slots = env.steps().len();
    let mut actions = vec![0.0; slots * spaces.action_size()];
    let mut rng = Stream::new(0).rng();
    let mut start = None::<Instant>;
    let mut taken = 0;
    let is_over = |start: Option<Instant>| start.is_some_and(|start| start.elapsed() > TIMED);
    for task in tasks.iter().cycle() {
        for slot in 0..slots {
            env.reset(slot, task, rng.random_range(0..1 << 32))?;
        }
        // The first resets may have had to build the environments.
        start.get_or_insert_with(Instant::now);
        loop {
            let running = env.steps().iter().filter(|step| step.outcome == Outcome::Continues).count();
            if running == 0 || is_over(start) {
                break;
            }
            draw_actions(spaces, &mut rng, &mut actions);
            env.step(&actions)?;
            taken += running;
        }
        if is_over(start) {
            break;
        }
    }
    Ok(taken as f64 / start.map_or(1.0, |start| start.elapsed().as_secs_f64()))
}
