//! The contract between an agent and the tasks that it learns.

use crate::{Error, Scene, Simulator, Spaces, Task};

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

/// See [`Family::names`].
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
pub struct Names {
    pub observation: Vec<String>,
    pub action: Vec<String>,
}

/// A distribution over tasks that share their spaces.
pub trait Family: Send + Sync {
    /// The spaces of every task.
    fn spaces(&self) -> &Spaces;

    /// The task that belongs to `seed`. Equal seeds give equal tasks.
    fn task(&self, seed: u64) -> Task;

    /// Makes room for `slots` simultaneous episodes.
    ///
    /// # Errors
    /// If what runs the episodes, such as an engine or a worker process, cannot start.
    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error>;

    /// Direct access to the physics, if the family simulates a robot.
    fn simulator(&self) -> Option<Simulator> {
        None
    }

    /// What the user should know before training, such as physics that is only approximated.
    fn warnings(&self) -> Vec<String> {
        vec![]
    }

    /// An estimate of the bytes of a [`Batch`], where those are many.
    #[doc(hidden)]
    fn memory(&self) -> f64 {
        0.0
    }

    /// What each number of an observation is, and each of an action, as far as they have names.
    #[doc(hidden)]
    fn names(&self) -> Names {
        Names::default()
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
    ///
    /// # Errors
    /// If the task lacks a value that the family needs, or the environment fails.
    ///
    /// # Panics
    /// An implementation may panic if there is no such slot or `observation` is not of the family's size.
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error>;

    /// Advances each slot whose entry in `steps` continues, and overwrites that entry and the
    /// slot's observation. `actions` and `observations` have one row per entry of `steps`.
    ///
    /// # Errors
    /// If an episode fails. [`Error::Episode`] says which one, where that is known.
    ///
    /// # Panics
    /// An implementation may panic if the slices differ in their rows, have none or more than there
    /// are slots, or let a slot continue that was not reset.
    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error>;

    /// Gives the episode in `slot` another `task` from its next step on, and writes its observation again.
    #[doc(hidden)]
    fn change_task(&mut self, _slot: usize, _task: &Task, _observation: &mut [f32]) -> Result<(), Error> {
        Err(Error::Input("this environment's task cannot change within an episode".into()))
    }

    /// The tasks that the episode in `slot` has changed to, each with the steps that it had taken by then.
    #[doc(hidden)]
    fn changes(&self, _slot: usize) -> &[(usize, Task)] {
        &[]
    }

    /// Named numbers that sum up the episode in `slot` so far, to be logged.
    ///
    /// # Errors
    /// If the environment cannot be asked.
    fn info(&mut self, _slot: usize) -> Result<Vec<(String, f64)>, Error> {
        Ok(vec![])
    }

    /// A picture of the episode in `slot`, if the family can be drawn.
    ///
    /// # Panics
    /// An implementation may panic if there is no such slot.
    fn scene(&self, _slot: usize) -> Option<Scene> {
        None
    }

    /// In how many solves so far a physics engine gave up before its answer was exact, if it can tell.
    fn unconverged(&self) -> Option<u64> {
        None
    }

    /// The environment's own picture of the episode in `slot`, if it draws one.
    #[doc(hidden)]
    fn image(&mut self, _slot: usize) -> Result<Option<crate::Image>, Error> {
        Ok(None)
    }
}
