//! A step as a model of tasks reads it: a row of named columns.

use std::ops::Range;

use quickpaw_envs::{Outcome, Spaces};
use quickpaw_nn::Var;

use crate::rollout::{Episode, Standardiser, Transition, deliver};

/// Deviations beyond which a standardised number is cut off.
const LIMIT: f32 = 10.0;

/// A part of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Column {
    /// What the action earned.
    Reward,
    /// The observation before the action.
    Observation,
    /// The action as the environment got it. A discrete one is one-hot.
    Action,
    /// The next observation, less this one.
    Change,
    /// The reward, less that of the episode's step before.
    RewardChange,
    /// 1 at an episode's last step.
    Done,
}

impl Column {
    /// All that the environment says of a step.
    pub const TRANSITION: [Self; 4] = [Self::Reward, Self::Observation, Self::Action, Self::Change];

    /// The numbers in all of `columns`.
    pub fn size(columns: &[Self], spaces: &Spaces) -> usize {
        let size = |column: &Self| match column {
            Self::Reward | Self::RewardChange | Self::Done => 1,
            Self::Observation | Self::Change => spaces.observation_size,
            Self::Action => spaces.choices.unwrap_or(spaces.action_size()),
        };
        columns.iter().map(size).sum()
    }
}

/// The columns of a row, and how they are standardised.
#[derive(Clone)]
pub(crate) struct RowFormat {
    pub spaces: Spaces,
    columns: Vec<Column>,
    /// Without it, every reward reads as 0.
    pub sees_reward: bool,
    /// For each number, what is taken from it, and what it is then multiplied by.
    means: Vec<f32>,
    factors: Vec<f32>,
}

impl RowFormat {
    /// Standardises each number by the statistics of `standardiser`. Until that has any, the units are unknown, and
    /// every number is 0.
    pub fn new(spaces: &Spaces, columns: &[Column], sees_reward: bool, standardiser: &Standardiser) -> Self {
        let (means, factors) = standardiser
            .maps()
            .map(|(mean, factor)| (mean, factor * standardiser.updates().min(1.0)))
            .unzip();
        Self { spaces: spaces.clone(), columns: columns.into(), sees_reward, means, factors }
    }

    /// The numbers in a row.
    pub fn size(&self) -> usize {
        self.means.len()
    }

    /// Where a column lies in a row.
    pub fn range(&self, column: Column) -> Range<usize> {
        let index = self.columns.iter().position(|own| *own == column);
        let index = index.unwrap_or_else(|| panic!("{column:?} is not among the belief's `columns`"));
        Column::size(&self.columns[..index], &self.spaces)
            ..Column::size(&self.columns[..=index], &self.spaces)
    }

    /// What rewards are multiplied by.
    pub fn reward_scale(&self) -> f32 {
        self.factors[self.range(Column::Reward).start]
    }

    pub fn standardise(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.size()) {
            for (value, (mean, factor)) in row.iter_mut().zip(self.means.iter().zip(&self.factors)) {
                *value = ((*value - mean) * factor).clamp(-LIMIT, LIMIT);
            }
        }
    }

    /// What [`Self::standardise`] does, on the tape.
    pub fn standardised<'g>(&self, rows: Var<'g>) -> Var<'g> {
        let [means, factors] = [&self.means, &self.factors].map(|row| rows.graph().input(row, row.len()));
        ((rows - means) * factors).clamp(f64::from(-LIMIT), f64::from(LIMIT))
    }

    /// What the agent reads of a `reward`.
    pub fn seen(&self, reward: f32) -> f32 {
        if self.sees_reward { reward } else { 0.0 }
    }

    /// Appends the row of a `transition`. At an episode's first step, `last_reward` is its own.
    pub fn write(&self, transition: Transition, last_reward: f32, rows: &mut Vec<f32>) {
        let Transition { observation, action, reward, next_observation, outcome } = transition;
        for column in &self.columns {
            match (column, self.spaces.choices) {
                (Column::Reward, _) => rows.push(self.seen(reward)),
                (Column::Observation, _) => rows.extend(observation),
                (Column::Action, None) => rows.extend(action),
                (Column::Action, Some(choices)) => {
                    let index = (action[0] - self.spaces.action_bounds[0].0) as usize;
                    rows.extend((0..choices).map(|choice| f32::from(choice == index)))
                }
                (Column::Change, _) => rows
                    .extend(next_observation.iter().zip(observation).map(|(after, before)| after - before)),
                (Column::RewardChange, _) => rows.push(self.seen(reward - last_reward)),
                (Column::Done, _) => rows.push(f32::from(outcome != Outcome::Continues)),
            }
        }
    }

    /// Appends the row of one `step` of a recorded trial, counted from its first episode's start.
    pub fn write_step<'a>(
        &self,
        trial: impl IntoIterator<Item = &'a Episode>,
        step: usize,
        rows: &mut Vec<f32>,
    ) {
        let (episode, step) = locate(trial, step);
        let size = self.spaces.action_size();
        let mut action = episode.actions[step * size..][..size].to_vec();
        deliver(&self.spaces, &mut action);
        let transition = Transition {
            observation: episode.observation(step),
            action: &action,
            reward: episode.rewards[step],
            next_observation: episode.observation(step + 1),
            outcome: if step + 1 == episode.rewards.len() { episode.outcome } else { Outcome::Continues },
        };
        self.write(transition, episode.rewards[step.saturating_sub(1)], rows);
    }

    /// The rows of all steps of some `episodes`.
    pub fn rows_of<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Vec<f32> {
        let mut rows = Vec::new();
        for episode in episodes {
            (0..episode.rewards.len()).for_each(|step| self.write_step([episode], step, &mut rows));
        }
        rows
    }
}

/// The steps of some episodes together.
pub(crate) fn step_count<'a>(episodes: impl IntoIterator<Item = &'a Episode>) -> usize {
    episodes.into_iter().map(|episode| episode.rewards.len()).sum()
}

/// The episode that has a trial's `step`, and the step's index in it.
pub(crate) fn locate<'a>(
    trial: impl IntoIterator<Item = &'a Episode>,
    mut step: usize,
) -> (&'a Episode, usize) {
    for episode in trial {
        match step.checked_sub(episode.rewards.len()) {
            Some(later) => step = later,
            None => return (episode, step),
        }
    }
    panic!("the step is past the trial's end")
}
