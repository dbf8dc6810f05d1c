//! The contract between an agent and the tasks that it learns.

use crate::{Error, Scene, Simulator, Task};

/// What an agent sees and may do.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Spaces {
    /// Numbers in an observation.
    pub observation_size: usize,
    /// `(low, high)` of each action dimension. Actions are clipped to them before a step.
    pub action_bounds: Vec<(f32, f32)>,
    /// Steps after which an episode is truncated.
    pub horizon: usize,
    /// With discrete actions, how many there are. An action is then one number: 0, 1, 2, …
    pub choices: Option<usize>,
    /// Whether a policy acts within ±1, which is then stretched over each finite pair of bounds.
    pub scales_actions: bool,
}

impl Spaces {
    /// The baseline's regression grows with the cube of an observation's size.
    const MAX_SIZE: usize = 4096;

    /// Spaces with continuous actions.
    pub fn new(observation_size: usize, action_bounds: Vec<(f32, f32)>, horizon: usize) -> Self {
        Self { observation_size, action_bounds, horizon, choices: None, scales_actions: false }
    }

    /// Spaces in which an action is one of `choices`.
    pub fn discrete(observation_size: usize, choices: usize, horizon: usize) -> Self {
        Self {
            choices: Some(choices),
            ..Self::new(observation_size, vec![(0.0, choices as f32 - 1.0)], horizon)
        }
    }

    /// `(offset, factor)` of the map from what a policy draws to each action dimension.
    pub fn action_scales(&self) -> impl Iterator<Item = (f32, f32)> + Clone {
        self.action_bounds.iter().map(|&(low, high)| {
            // Some environments write the largest number for "no bound".
            let is_scaled = self.scales_actions && self.choices.is_none() && low.abs().max(high.abs()) < 1e30;
            if is_scaled { (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0) } else { (0.0, 1.0) }
        })
    }

    /// Says what makes these spaces unusable.
    pub(crate) fn fault(&self) -> Option<String> {
        let most = Self::MAX_SIZE;
        let sizes = [
            ("observation size", self.observation_size),
            ("action size", self.action_size()),
            ("number of choices", self.choices.unwrap_or(1)),
        ];
        let size = sizes.into_iter().find(|(_, size)| !(1..=most).contains(size));
        let bounds = self
            .action_bounds
            .iter()
            .find(|&&(low, high)| !(low <= high && low < f32::INFINITY && high > f32::NEG_INFINITY));
        (size.map(|(name, size)| format!("the {name} is {size}: expected 1 to {most}")))
            .or(bounds.map(|bounds| {
                format!("an action has the bounds {bounds:?}: expected a low end and then a high end")
            }))
            .or((self.horizon == 0).then(|| "the horizon is 0: expected at least 1".to_owned()))
    }

    /// Numbers in an action.
    pub fn action_size(&self) -> usize {
        self.action_bounds.len()
    }

    /// Clips one action, or several in a row, to the bounds.
    pub fn clip(&self, actions: &mut [f32]) {
        for (action, &(low, high)) in actions.iter_mut().zip(self.action_bounds.iter().cycle()) {
            *action = action.max(low).min(high);
        }
    }
}

/// How a step left its episode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Outcome {
    /// The episode goes on.
    #[default]
    Continues,
    /// The task itself ended: the goal was reached, or the robot fell.
    Terminated,
    /// The episode was cut short, as by a time limit.
    Truncated,
}

/// The result of one action.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Step {
    /// The reward for the action.
    pub reward: f32,
    /// Whether the episode goes on.
    pub outcome: Outcome,
}

impl Step {
    /// A step with this reward and outcome.
    pub fn new(reward: f32, outcome: Outcome) -> Self {
        Self { reward, outcome }
    }
}

/// A distribution over tasks that share their spaces.
pub trait Family: Send + Sync {
    /// The spaces of every task.
    fn spaces(&self) -> &Spaces;

    /// The task that belongs to `seed`. Equal seeds give equal tasks.
    fn task(&self, seed: u64) -> Task;

    /// Makes room for `slots` simultaneous episodes.
    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error>;

    /// Direct access to the physics, if the family simulates a robot.
    fn replay(&self) -> Option<Simulator> {
        None
    }

    /// What the user should know before training, such as physics that is only approximated.
    fn warnings(&self) -> Vec<String> {
        vec![]
    }

    /// Files that a run folder must keep: each one's relative path there, and its text.
    fn files(&self) -> Vec<(String, String)> {
        vec![]
    }
}

/// Episodes that step together, each in its own slot with its own task.
///
/// An episode depends on its task, its seed and its actions alone: not on its slot, its
/// neighbours or what ran there before. [`VectorEnv`](crate::VectorEnv) enforces the horizon.
pub trait Batch: Send {
    /// Starts an episode in `slot` and writes its first observation.
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error>;

    /// Advances each slot whose entry in `steps` continues, and overwrites that entry and the
    /// slot's observation. `actions` and `observations` have one row per entry of `steps`.
    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error>;

    /// Named numbers that sum up the episode in `slot` so far, to be logged.
    fn info(&mut self, _slot: usize) -> Result<Vec<(String, f64)>, Error> {
        Ok(vec![])
    }

    /// A picture of the episode in `slot`, if the family can be drawn.
    fn scene(&self, _slot: usize) -> Option<Scene> {
        None
    }
}
