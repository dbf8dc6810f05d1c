//! The contract between an agent and the tasks that it learns.

use crate::{Error, Replay, Scene, Task};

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
}

impl Spaces {
    /// Spaces with continuous actions.
    pub fn new(observation_size: usize, action_bounds: Vec<(f32, f32)>, horizon: usize) -> Self {
        Self { observation_size, action_bounds, horizon }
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
    fn replay(&self) -> Option<Replay> {
        None
    }
}

/// Episodes that step together, each in its own slot with its own task.
///
/// An episode depends on its task, its seed and its actions alone: not on its slot, its
/// neighbours or what ran there before. The caller enforces the horizon.
pub trait Batch: Send {
    /// Starts an episode in `slot` and writes its first observation.
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error>;

    /// Advances each slot whose entry in `steps` continues, and overwrites that entry and the
    /// slot's observation. `actions` and `observations` have one row per entry of `steps`.
    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error>;

    /// A picture of the episode in `slot`, if the family can be drawn.
    fn scene(&self, _slot: usize) -> Option<Scene> {
        None
    }
}
