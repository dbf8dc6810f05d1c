//! Decides whether DAMS gets a posterior over its tasks' values, and measures their priors.

use std::collections::HashSet;

use quickpaw_agents::Prior;
use quickpaw_envs::{Family, Task, VectorEnv};
use toml::{Table, Value};

use super::splits::{Split, Splits};
use super::task_sets::{TaskSets, sample_tasks, task_key};
use crate::Error;

/// With fewer fixed tasks for each value, a posterior learns them by heart, and is sure of wrong values in new ones.
const TASKS_PER_VALUE: usize = 40;
/// The first observations that are searched for each value.
const PROBES: usize = 16;
/// What a Python environment with a list of tasks calls a task's place in it, which says nothing of another task.
const INDEX: &str = "index";

/// Replaces `agent.dams.context = "auto"` in a config's `table` by what its tasks allow, and gives a posterior its
/// `prior` unless it has one. Returns what the user should know of that.
pub(super) fn settle(
    table: &mut Table,
    family: &dyn Family,
    splits: &Splits,
) -> Result<Option<String>, Error> {
    let is = |value: Option<&Value>, name: &str| {
        value.and_then(Value::as_str).is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let has_sac = is(table.get("optimizer"), "sac");
    let Some(dams) = table.get_mut("agent").and_then(|agent| agent.get_mut("dams")?.as_table_mut()) else {
        return Ok(None);
    };
    let is_auto = is(dams.get("context"), "auto");
    if !is_auto && (!is(dams.get("context"), "posterior") || dams.contains_key("prior")) {
        return Ok(None);
    }

    let found = if has_sac { Err("SAC cannot train with one".into()) } else { Found::new(family, splits) };
    let (priors, note) = match found {
        Err(cause) | Ok(Found { doubt: Some(cause), .. }) if is_auto => {
            (None, Some(format!("the agent gets a learned Γ, and no posterior over its task, since {cause}")))
        }
        Err(cause) => {
            return Err(Error::Input(format!(
                "`agent.dams.context` is \"posterior\", but {cause}: use \"learned\""
            )));
        }
        Ok(Found { priors, doubt }) => (
            Some(priors),
            doubt.map(|cause| format!("the posterior will be overconfident in new tasks, since {cause}")),
        ),
    };
    dams.insert("context".into(), if priors.is_some() { "posterior" } else { "learned" }.into());
    if let Some(priors) = priors {
        dams.extend((family.spaces().task_changes > 0.0).then(|| ("forgets".into(), true.into())));
        dams.insert(
            "prior".into(),
            Value::try_from(priors).map_err(|cause| Error::Failed(cause.to_string()))?,
        );
    }
    Ok(note)
}

struct Found {
    priors: Vec<Prior>,
    /// Why a posterior would be wrong in tasks that training never meets.
    doubt: Option<String>,
}

impl Found {
    /// The priors of the values that there are to infer, or why there are none.
    fn new(family: &dyn Family, splits: &Splits) -> Result<Self, String> {
        // Sets that cannot be drawn are reported where they are needed.
        let sets = TaskSets::draw(splits, family).unwrap_or_default();
        let names = Vec::from_iter(family.task(0).values.into_keys().filter(|name| name != INDEX));
        if names.is_empty() {
            return Err("the tasks have no named values".into());
        }
        let [train, test] = [Split::Train, Split::Test].map(|split| sets.get(split));
        let drawn = if splits.usual().is_some() { train.to_vec() } else { sample_tasks(family).collect() };
        let values = |tasks: &[Task], name: &str| -> Option<Vec<f64>> {
            tasks.iter().map(|task| task.values.get(name).copied()).collect()
        };
        let probed = Vec::from_iter(drawn.iter().cycle().take(PROBES).cloned());
        let shown = first_observations(family, &probed).unwrap_or_default();
        let met = match train {
            [] => drawn.iter().filter(|task| !sets.holds_out(task)).cloned().collect(),
            fixed => fixed.to_vec(),
        };
        let prior = |name: &String| {
            let different: HashSet<_> = values(&met, name)?.into_iter().map(f64::to_bits).collect();
            let is_hidden = !is_shown(&values(&probed, name)?, &shown);
            // A fixed set of several values is as sparse as a square grid of so many tasks.
            let is_grid = !train.is_empty() && names.len() > 1;
            let steps = if is_grid { different.len().isqrt() } else { different.len() };
            Prior::of_draws(name, values(&drawn, name)?, steps).filter(|_| is_hidden)
        };
        let priors = Vec::from_iter(names.iter().filter_map(prior));
        if priors.is_empty() {
            return Err("each value of the tasks is constant, or is in the observation".into());
        }
        if priors.len() > Prior::MAX_VALUES {
            return Err(format!("the tasks have more than {} values", Prior::MAX_VALUES));
        }

        let tested = [&drawn[..], test].concat();
        let lacks_choice = |prior: &&Prior| {
            let known = values(&met, &prior.name).unwrap_or_default();
            prior.choices().is_some()
                && values(&tested, &prior.name).into_iter().flatten().any(|own| !known.contains(&own))
        };
        let keys: HashSet<_> = train.iter().map(task_key).collect();
        let is_too_few = (1..TASKS_PER_VALUE * priors.len()).contains(&keys.len())
            && tested.iter().any(|task| !keys.contains(&task_key(task)));
        let doubt = match priors.iter().find(lacks_choice) {
            Some(prior) => Some(format!("training never meets some values of `{}`", prior.name)),
            None if is_too_few => Some(format!(
                "`tasks.train` has {} tasks, where their values need {}",
                keys.len(),
                TASKS_PER_VALUE * priors.len()
            )),
            None => None,
        };
        Ok(Self { priors, doubt })
    }
}

fn first_observations(family: &dyn Family, tasks: &[Task]) -> Result<Vec<Vec<f32>>, Error> {
    let mut env = VectorEnv::new(family, 1)?;
    let observe = |(seed, task): (u64, &Task)| env.reset(0, task, seed).map(|()| env.observations().to_vec());
    (0..).zip(tasks).map(observe).collect()
}

/// Whether some entry of the `observations` is `a + b · value`, in the tasks that have these `values`.
fn is_shown(values: &[f64], observations: &[Vec<f32>]) -> bool {
    let centred = |all: Vec<f64>| {
        let mean = all.iter().sum::<f64>() / all.len() as f64;
        Vec::from_iter(all.into_iter().map(|own| own - mean))
    };
    let dot =
        |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f64>();
    let own = centred(values[..observations.len()].into());
    (0..observations.first().map_or(0, Vec::len)).any(|entry| {
        let seen = centred(observations.iter().map(|row| row[entry].into()).collect());
        dot(&own, &seen).powi(2) > (1.0 - 1e-6) * dot(&own, &own) * dot(&seen, &seen)
    })
}
