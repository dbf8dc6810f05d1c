//! Tests a family against what agents rely on.

mod episodes;
mod finding;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::episodes::{Record, Trial, record_together, speed};
pub use self::finding::Finding;
use self::finding::{error, warning};
use crate::{Error, Family, Spaces, Stream, Task, VectorEnv};

const TASKS: u64 = 12;
/// The slots that step together while the speed is measured.
const SLOTS: usize = 16;
/// The actions that are each held for an episode, in search of a sparse reward.
const HELD_ACTIONS: u64 = 8;
const REACH: &str =
    "make the task reach the reward or the dynamics, and do not let `reset` forget or redraw it";

/// What [`check`] found.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// The errors and warnings, of which there are none if all is well.
    pub findings: Vec<Finding>,
    /// The speed with random actions on one thread, resets included. Absent if the family fails.
    pub steps_per_second: Option<f64>,
    /// In how many solves of the check a lane of the SIMD engine did not converge. Absent for other engines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconverged: Option<u64>,
}

impl Checkup {
    /// Whether no finding is an error.
    pub fn passed(&self) -> bool {
        !self.findings.iter().any(|finding| finding.is_error)
    }
}

/// Runs short episodes with random actions, and checks shapes, finite values, seeding, that episodes
/// leave one another alone, that tasks differ and survive a reset, and the speed. It takes a second or two.
pub fn check(family: &dyn Family) -> Checkup {
    let noted = |problem| warning(problem, "change what it names, unless that is what you meant");
    let mut checkup =
        Checkup { findings: family.warnings().into_iter().map(noted).collect(), ..Checkup::default() };
    let stop = caught(|| {
        let mut examination = Examination::of(family, SLOTS)?;
        let records = examination.alone(|_| false)?;
        match examination.disturbance(&records)? {
            Some(finding) => checkup.findings.push(Finding { is_error: true, ..finding }),
            None if are_same(&records) => checkup.findings.extend(examination.indifference()?),
            None => {}
        }
        checkup.findings.extend(advice(family.spaces(), &records));
        checkup.steps_per_second = Some(speed(family.spaces(), &mut examination.env, &examination.tasks)?);
        checkup.unconverged = examination.env.unconverged();
        Ok(())
    });
    checkup.findings.extend(stop.err().map(|finding| Finding { is_error: true, ..finding }));
    checkup
}

/// The quick part of [`check`], with which training starts. What training can live with, such as
/// randomness that no seed decides, is only a warning here.
///
/// # Errors
/// [`Error::Failed`] if an episode fails, and [`Error::Input`] if episodes disturb one another.
#[doc(hidden)]
pub fn quick_check(family: &dyn Family) -> Result<Option<Finding>, Error> {
    let found = caught(|| {
        let mut examination = Examination::of(family, 2)?;
        let have_values = examination.have_different_values();
        let records =
            examination.alone(|records| records.len() > 1 && !(have_values && are_same(records)))?;
        Ok(examination.disturbance(&records)?.or((have_values && are_same(&records)).then(unnoticed_task)))
    });
    let text = |finding: Finding| format!("{}\n  fix: {}", finding.problem, finding.fix);
    match found {
        Ok(Some(finding)) if finding.is_error => Err(Error::Input(text(finding))),
        Err(finding) if finding.is_error => Err(Error::Failed(text(finding))),
        Ok(finding) => Ok(finding),
        Err(finding) => Ok(Some(finding)),
    }
}

fn caught<T>(work: impl FnOnce() -> Result<T, Finding>) -> Result<T, Finding> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic).into()))
}

fn are_same(records: &[Record]) -> bool {
    records.iter().all(|record| *record == records[0])
}

/// A family under test. An `Err` of its methods is a finding after which no other test would mean anything.
struct Examination<'a> {
    family: &'a dyn Family,
    tasks: Vec<Task>,
    env: VectorEnv,
}

impl<'a> Examination<'a> {
    fn of(family: &'a dyn Family, slots: usize) -> Result<Self, Finding> {
        if let Some(fault) = family.spaces().fault() {
            return Err(error(fault, "correct the spaces"));
        }
        let tasks = (0..TASKS).map(|seed| family.task(Stream::new(seed).seed())).collect();
        Ok(Self { family, tasks, env: VectorEnv::new(family, slots)? })
    }

    fn have_different_values(&self) -> bool {
        self.tasks.iter().any(|task| task.values != self.tasks[0].values)
    }

    /// An episode of each task in turn, all with one seed, until there are `enough`.
    fn alone(&mut self, enough: impl Fn(&[Record]) -> bool) -> Result<Vec<Record>, Finding> {
        let spaces = self.family.spaces();
        let is_seeded = self.tasks.iter().all(|task| self.family.task(task.seed) == *task);
        let mut records = Vec::new();
        for task in &self.tasks {
            if !enough(&records) {
                records.push(Trial::new(task, 1).record(spaces, &mut self.env)?);
            }
        }
        if !is_seeded {
            let fix =
                "draw a task from its seed alone; in Python, from `self.np_random`, `np.random` or `random`";
            return Err(warning("one seed gives different tasks", fix));
        }
        if Trial::new(&self.tasks[0], 1).record(spaces, &mut VectorEnv::new(self.family, 1)?)? != records[0] {
            let fix = "draw all randomness from the seed that `reset` gets; in Python, call \
                       `super().reset(seed=seed)` and use `self.np_random`";
            return Err(warning("the same task, seed and actions give different episodes", fix));
        }
        Ok(records)
    }

    /// Finds whether an episode depends on those before it or beside it.
    fn disturbance(&mut self, records: &[Record]) -> Result<Option<Finding>, Finding> {
        let spaces = self.family.spaces();
        let other = records.iter().position(|record| *record != records[0]).unwrap_or(1);
        let trials = [Trial::new(&self.tasks[0], 1), Trial::new(&self.tasks[other], 2)];
        let second = trials[1].record(spaces, &mut self.env)?;
        if trials[0].record(spaces, &mut self.env)? != records[0] {
            return Ok(Some(lasting_state()));
        }
        let problem = "instances of the environment disturb each other, as if they shared a simulator";
        let fix = "give each instance its own state; in Python, `env.isolate = true` gives each a process";
        let together = record_together(spaces, &mut self.env, trials);
        if together.is_ok_and(|together| together == [records[0].clone(), second]) {
            return Ok(None);
        }
        // New instances have no past, so only their neighbours can make them differ.
        let alone = [records[0].clone(), trials[1].record(spaces, &mut VectorEnv::new(self.family, 1)?)?];
        Ok(Some(match record_together(spaces, &mut VectorEnv::new(self.family, 2)?, trials) {
            Ok(together) if together == alone => lasting_state(),
            Ok(_) => error(problem, fix),
            Err(finding) => error(format!("{problem}: with two, {}", finding.problem), fix),
        }))
    }

    /// Says what is wrong with tasks that all gave the same episode, unless bolder actions tell them apart.
    fn indifference(&mut self) -> Result<Option<Finding>, Finding> {
        if !self.have_different_values() {
            let fix = "to learn to adapt, give it tasks that differ: `[env.task]`, or `sample_tasks` and `set_task`";
            return Ok(Some(warning("all tasks are the same", fix)));
        }
        let mut changes = Vec::new();
        for seed in 0..HELD_ACTIONS {
            let trials = self.tasks.iter().map(|task| Trial { task, seed, holds_action: true });
            let records: Vec<_> = trials
                .map(|trial| trial.record(self.family.spaces(), &mut self.env))
                .collect::<Result<_, _>>()?;
            if !are_same(&records) {
                return Ok(None);
            }
            changes.extend(records[0].steps.windows(2).map(|pair| pair[0].reward != pair[1].reward));
        }
        // While an action is held, a sparse reward stays as it is, even with a cost of control.
        let is_dense = 2 * changes.iter().filter(|&&changed| changed).count() > changes.len();
        let problem = "different tasks give the same episode, though the reward is dense: the task does not \
                       reach it, or is lost on reset";
        Ok(Some(if is_dense { error(problem, REACH) } else { unnoticed_task() }))
    }
}

fn lasting_state() -> Finding {
    let fix = "make `reset` put back everything that an episode or a task changes";
    warning("an episode depends on the episodes before it, so a seed does not repeat it", fix)
}

fn unnoticed_task() -> Finding {
    let fix = format!("none if the reward is sparse; otherwise {REACH}");
    warning("with random actions, different tasks give the same episode", &fix)
}

fn advice(spaces: &Spaces, records: &[Record]) -> impl Iterator<Item = Finding> {
    let largest = records
        .iter()
        .flat_map(|record| &record.observations)
        .fold(0.0f32, |largest, value| largest.max(value.abs()));
    let is_odd = |&&(low, high): &&(f32, f32)| {
        (high - low).is_finite() && (low > 0.0 || high < 0.0 || !(0.2..=20.0).contains(&(high - low)))
    };
    let odd = spaces
        .action_bounds
        .iter()
        .find(is_odd)
        .filter(|_| !spaces.scales_actions && spaces.choices.is_none());
    [
        (spaces.horizon > 1 && records.iter().all(|record| record.steps.len() == 1)).then(|| {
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
