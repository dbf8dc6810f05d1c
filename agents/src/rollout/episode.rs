//! The record of one episode.

use std::collections::BTreeMap;

use quickpaw_envs::{Outcome, Spaces, Task};

/// The task from some step of an episode on, as a posterior's training has it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Label {
    pub from: usize,
    /// The `u` of its values, and their codes.
    pub truth: Vec<f32>,
    pub code: Vec<f32>,
}

/// One episode, a row per step.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Episode {
    /// What the environment showed before each action.
    pub observations: Vec<f32>,
    /// What the policy drew, before any scaling or clipping.
    pub actions: Vec<f32>,
    /// What each action earned.
    pub rewards: Vec<f32>,
    /// How the last step ended.
    pub outcome: Outcome,
    /// What the environment says of the whole episode, such as `success`.
    pub info: Vec<(String, f64)>,
    /// What the agent keeps of the episode, for a later one to start from.
    pub memory: Vec<f64>,
    /// What the environment showed after the last action.
    pub(crate) last_observation: Vec<f32>,
    /// What the network saw, where that was not just the observations.
    pub(crate) inputs: Option<Vec<f32>>,
    /// The network's outputs, which each action was drawn from.
    pub(crate) outputs: Vec<f32>,
    /// The log-std that continuous actions were drawn with.
    pub(crate) log_std: Vec<f64>,
    /// The belief before each action, if the agent has one.
    pub(crate) beliefs: Option<Vec<f32>>,
    /// The rows that a posterior has read.
    pub(crate) read: Vec<f32>,
    /// The tasks that it changed to, each with the steps that it had taken by then. Like the labels, they are added
    /// once it has ended.
    pub(crate) changes: Vec<(usize, Task)>,
    pub(crate) labels: Vec<Label>,
}

impl Episode {
    /// The undiscounted return.
    pub fn total_reward(&self) -> f64 {
        self.rewards.iter().map(|&reward| f64::from(reward)).sum()
    }

    /// The mean of each number in the episodes' `info`, over those that have it. For a name that
    /// ends in `success`, an episode without it counts as a failure.
    pub fn mean_info<'a>(episodes: impl IntoIterator<Item = &'a Self>) -> BTreeMap<String, f64> {
        mean_info(episodes.into_iter().map(|episode| episode.info.iter().map(|(name, value)| (name, value))))
    }

    /// The agent's belief before each action: each latent's posterior mean, then the fraction of
    /// each one's prior variance that is left. An agent without beliefs gives none.
    pub fn beliefs(&self) -> Vec<&[f32]> {
        let steps = self.rewards.len().max(1);
        self.beliefs.iter().flat_map(|beliefs| beliefs.chunks(beliefs.len().div_ceil(steps))).collect()
    }

    /// The task in force at a `step`, if the episode started in `first`.
    #[doc(hidden)]
    pub fn task_at<'a>(&'a self, step: usize, first: &'a Task) -> &'a Task {
        self.changes.iter().rfind(|(from, _)| *from <= step).map_or(first, |(_, task)| task)
    }

    pub(crate) fn label(&self, step: usize) -> Option<&Label> {
        self.labels[..self.labels.partition_point(|label| label.from <= step)].last()
    }

    /// Whether the environment truncated it before the horizon.
    pub(crate) fn is_cut_short(&self, spaces: &Spaces) -> bool {
        self.outcome == Outcome::Truncated && self.rewards.len() < spaces.horizon
    }

    /// What the network saw before each action.
    pub(crate) fn inputs(&self) -> &[f32] {
        self.inputs.as_ref().unwrap_or(&self.observations)
    }

    pub(crate) fn input_size(&self) -> usize {
        self.inputs().len() / self.rewards.len()
    }

    /// What the environment showed before `step`, or after the last one.
    #[doc(hidden)]
    pub fn observation(&self, step: usize) -> &[f32] {
        let size = self.last_observation.len();
        self.observations.get(step * size..(step + 1) * size).unwrap_or(&self.last_observation)
    }

    /// The episodes of a `trial` as one, for returns that span them all.
    pub(crate) fn joined(trial: &[&Self]) -> Self {
        let join = |field: fn(&Self) -> &[f32]| trial.iter().flat_map(|one| field(one)).copied().collect();
        let mut labels = Vec::new();
        let mut start = 0;
        for one in trial {
            labels.extend(one.labels.iter().map(|own| Label { from: start + own.from, ..own.clone() }));
            start += one.rewards.len();
        }
        Self {
            observations: join(|one| &one.observations),
            actions: join(|one| &one.actions),
            rewards: join(|one| &one.rewards),
            inputs: Some(join(Self::inputs)),
            outputs: join(|one| &one.outputs),
            log_std: trial[0].log_std.clone(),
            labels,
            outcome: Outcome::Terminated,
            ..Self::default()
        }
    }

    /// An empty episode that can reach the horizon without growing.
    pub(super) fn with_room(spaces: &Spaces) -> Self {
        let room = |width| Vec::with_capacity(spaces.horizon * width);
        Self {
            observations: room(spaces.observation_size),
            actions: room(spaces.action_size()),
            rewards: room(1),
            ..Self::default()
        }
    }
}

/// Whether a number in an episode's `info` says that it succeeded.
pub fn is_success(name: &str) -> bool {
    name.to_lowercase().ends_with("success")
}

/// The rule of [`Episode::mean_info`], for any lists of named numbers.
pub fn mean_info<'a>(
    lists: impl IntoIterator<Item = impl IntoIterator<Item = (&'a String, &'a f64)>>,
) -> BTreeMap<String, f64> {
    let mut found = BTreeMap::<&str, Vec<f64>>::new();
    let mut all = 0;
    for list in lists {
        all += 1;
        list.into_iter().for_each(|(name, &value)| found.entry(name).or_default().push(value));
    }
    let mean = |(name, values): (&str, Vec<f64>)| {
        let count = if is_success(name) { all } else { values.len() };
        (name.to_owned(), values.iter().fold(0.0, |sum, value| sum + value) / count as f64)
    };
    found.into_iter().map(mean).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_success_is_a_failure_and_any_other_number_is_left_out() {
        let info = ["success", "grasp_success", "distance"].map(|name| (name.to_owned(), 1.0)).into();
        let means = Episode::mean_info(&[Episode { info, ..Episode::default() }, Episode::default()]);
        assert_eq!([means["success"], means["grasp_success"], means["distance"]], [0.5, 0.5, 1.0]);
        assert!(Episode::default().beliefs().is_empty());
    }
}
