//! Tests a family against what agents rely on.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::{Rng, RngExt};

use crate::{Error, Family, Outcome, Spaces, Step, Stream, Task, VectorEnv};

const TASKS: u64 = 12;
const MAX_STEPS: usize = 200;
/// As many as a rollout worker steps together.
const SLOTS: usize = 16;
const TIMED: Duration = Duration::from_secs(1);
/// Marks a number that the environment has not written.
const UNWRITTEN: f32 = -1.234_567e33;

/// Something that is wrong with a family, or may be.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it would spoil training. If not, it is a warning.
    pub is_error: bool,
    /// What was seen.
    pub problem: String,
    /// What to do about it.
    pub fix: String,
}

/// What [`check`] found.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// Empty if all is well.
    pub findings: Vec<Finding>,
    /// With random actions on one thread, resets included. Absent if it does not run.
    pub steps_per_second: Option<f64>,
}

impl Checkup {
    /// Whether no finding is an error.
    pub fn passed(&self) -> bool {
        !self.findings.iter().any(|finding| finding.is_error)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}: {}\n  fix: {}",
            if self.is_error { "error" } else { "warning" },
            self.problem,
            self.fix
        )
    }
}

fn error(problem: impl Into<String>, fix: &str) -> Finding {
    Finding { is_error: true, problem: problem.into(), fix: fix.to_owned() }
}

fn warning(problem: impl Into<String>, fix: &str) -> Finding {
    Finding { is_error: false, ..error(problem, fix) }
}

impl From<Error> for Finding {
    fn from(cause: Error) -> Self {
        let cause = if let Error::Episode { cause, .. } = cause { cause } else { cause.to_string() };
        error(
            format!("an episode failed: {cause}"),
            "correct what this message names; it came up with random actions",
        )
    }
}

/// Runs short episodes with random actions, and checks shapes, finite values, seeding, that tasks
/// differ and survive a reset, and the speed. It takes a second or two.
pub fn check(family: &dyn Family) -> Checkup {
    let approximated = |problem| warning(problem, "accept the approximation, or change what it names");
    let mut checkup =
        Checkup { findings: family.warnings().into_iter().map(approximated).collect(), ..Checkup::default() };
    let outcome = catch_unwind(AssertUnwindSafe(|| examine(family, &mut checkup)));
    checkup.findings.extend(outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic).into())).err());
    checkup
}

/// The observations and the steps of an episode.
type Record = (Vec<f32>, Vec<Step>);

fn examine(family: &dyn Family, checkup: &mut Checkup) -> Result<(), Finding> {
    let (spaces, findings) = (family.spaces(), &mut checkup.findings);
    if let Some(fault) = spaces.fault() {
        return Err(error(fault, "correct the spaces"));
    }
    let tasks: Vec<_> = (0..TASKS).map(|seed| family.task(Stream::new(seed).seed())).collect();
    if tasks.iter().any(|task| family.task(task.seed) != *task) {
        let fix =
            "draw a task from its seed alone; in Python, from `self.np_random`, `np.random` or `random`";
        return Err(error("one seed gives different tasks", fix));
    }

    let mut env = VectorEnv::new(family, SLOTS)?;
    let mut fresh = VectorEnv::new(family, 1)?;
    let first = record(spaces, &mut fresh, &tasks[0], 1)?;
    if record(spaces, &mut env, &tasks[0], 1)? != first {
        let fix = "draw all randomness from the seed that `reset` gets; in Python, call `super().reset(seed=seed)` \
                   and use `self.np_random`";
        return Err(error("the same task, seed and actions give different episodes", fix));
    }
    let records =
        tasks.iter().map(|task| record(spaces, &mut env, task, 1)).collect::<Result<Vec<_>, _>>()?;
    record(spaces, &mut env, &tasks[1], 2)?;
    if records[0] != first || record(spaces, &mut env, &tasks[0], 1)? != first {
        let fix = "make `reset` put back everything that an episode or a task changes";
        findings.push(error("an episode depends on the episodes before it", fix));
    } else if records.iter().all(|record| *record == first) {
        findings.push(indifferent(&tasks, &first));
    }
    findings.extend(advice(spaces, &records));
    checkup.steps_per_second = Some(speed(spaces, &mut env, &tasks)?);
    Ok(())
}

/// For tasks that all gave the episode `record`.
fn indifferent(tasks: &[Task], (_, steps): &Record) -> Finding {
    if tasks.iter().all(|task| task.values == tasks[0].values) {
        let fix =
            "to learn to adapt, give it tasks that differ: `[env.task]`, or `sample_tasks` and `set_task`";
        return warning("all tasks are the same", fix);
    }
    let fix = "make the task reach the reward or the dynamics, and do not let `reset` forget or redraw it";
    let finding = error("different tasks give the same episode: the task is ignored, or lost on reset", fix);
    // Random actions may never find a sparse reward.
    Finding { is_error: steps.iter().any(|step| step.reward != steps[0].reward), ..finding }
}

fn advice(spaces: &Spaces, records: &[Record]) -> impl Iterator<Item = Finding> {
    let largest =
        records.iter().flat_map(|record| &record.0).fold(0.0f32, |largest, value| largest.max(value.abs()));
    let is_odd = |&&(low, high): &&(f32, f32)| {
        (high - low).is_finite() && (low > 0.0 || high < 0.0 || !(0.2..=20.0).contains(&(high - low)))
    };
    let odd = spaces
        .action_bounds
        .iter()
        .find(is_odd)
        .filter(|_| !spaces.scales_actions && spaces.choices.is_none());
    [
        (spaces.horizon > 1 && records.iter().all(|record| record.1.len() == 1)).then(|| {
            warning(
                "every episode ends at its first step",
                "see that the first state is not terminal, as by `env.healthy`",
            )
        }),
        (largest > 100.0).then(|| {
            warning(format!("observations reach {largest:.0}"), "set agent.normalize_observations = true")
        }),
        odd.map(|bounds| {
            warning(
                format!("an action has the bounds {bounds:?}, but a new policy acts within about ±1"),
                "set env.scale_actions = true",
            )
        }),
    ]
    .into_iter()
    .flatten()
}

fn draw_actions(spaces: &Spaces, rng: &mut impl Rng, actions: &mut [f32]) {
    for (action, (offset, factor)) in actions.iter_mut().zip(spaces.action_scales().cycle()) {
        *action = match spaces.choices {
            Some(choices) => rng.random_range(0..choices) as f32,
            None => offset + factor * rng.random_range(-1.0..1.0),
        };
    }
}

fn record(spaces: &Spaces, env: &mut VectorEnv, task: &Task, seed: u64) -> Result<Record, Finding> {
    let mut rng = Stream::new(seed).rng();
    let mut record = Record::default();
    let mut action = vec![0.0; spaces.action_size()];
    env.reset_over(UNWRITTEN, 0, task, seed)?;
    loop {
        let observation = &env.observations()[..spaces.observation_size];
        let step = env.steps()[0];
        let when = format!("after {} step(s) of the task {task}", record.1.len());
        if let Some(at) = observation.iter().position(|&value| value == UNWRITTEN) {
            let fix = "write every number of the observation, or make the observation size smaller";
            return Err(error(format!("observation[{at}] was not written {when}"), fix));
        }
        let fix = "guard the division, root or logarithm behind it, or end the episode before it overflows";
        if let Some(at) = observation.iter().position(|value| !value.is_finite()) {
            return Err(error(
                format!("observation[{at}] is {} {when}, which is not finite", observation[at]),
                fix,
            ));
        } else if !step.reward.is_finite() {
            return Err(error(format!("the reward is {} {when}, which is not finite", step.reward), fix));
        }
        record.0.extend(observation);
        if step.outcome != Outcome::Continues || record.1.len() == MAX_STEPS {
            return Ok(record);
        }
        draw_actions(spaces, &mut rng, &mut action);
        env.step(&action)?;
        record.1.push(env.steps()[0]);
    }
}

fn speed(spaces: &Spaces, env: &mut VectorEnv, tasks: &[Task]) -> Result<f64, Error> {
    let mut actions = vec![0.0; SLOTS * spaces.action_size()];
    let mut rng = Stream::new(0).rng();
    let mut start = None::<Instant>;
    let mut taken = 0;
    let is_over = |start: Option<Instant>| start.is_some_and(|start| start.elapsed() > TIMED);
    for task in tasks.iter().cycle() {
        for slot in 0..SLOTS {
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
