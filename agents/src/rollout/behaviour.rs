//! What the rollout workers ask of an agent.

use quickpaw_envs::{Error, Outcome, Spaces, Step, Stream};
use quickpaw_nn::Var;

use super::{Draws, Episode};
use crate::policy::{Policy, Program};

/// A way of acting in every task, at frozen parameters. All workers share it.
pub trait Behaviour: Send + Sync {
    /// Starts an episode in each of `slots`, which then step side by side.
    ///
    /// An episode must depend on its own slot alone, or results depend on the number of threads.
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_>;

    /// The weights of one task's network, if it has one.
    fn weights(&self, _task: usize) -> &[f64] {
        &[]
    }

    /// The particles of one task, if they are drawn before its episodes begin.
    #[doc(hidden)]
    fn task_particles(&self, _task: usize) -> Vec<Vec<f64>> {
        vec![]
    }

    /// One task's policy as a plain network, with its memory held at `memory`, if it can be one.
    /// The [`crate::Actor`] then gives it the environment's units and bounds.
    fn export(&self, _task: usize, _memory: &[f64]) -> Option<Policy> {
        None
    }

    /// On the tape, the likeliest draw or the logits for a row of `inputs`, if one network serves all tasks.
    #[doc(hidden)]
    fn define<'g>(&self, _inputs: Var<'g>) -> Option<Var<'g>> {
        None
    }

    /// The agent with its memory as a state, if it has one. `maps` standardise its observations.
    #[doc(hidden)]
    fn program(&self, _maps: &[(f32, f32)]) -> Option<Result<Program, Error>> {
        None
    }
}

/// An episode that is about to start.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Slot<'a> {
    /// The index of its task, among the collector's.
    pub task: usize,
    /// Its index among the episodes of that task.
    pub episode: usize,
    /// All its randomness. The names `reset` and `actions` are taken.
    pub stream: Stream,
    /// What the agent remembers at its start. It is empty when a trial begins.
    pub memory: &'a [f64],
    /// Whether to take the likeliest action each time, and draw none.
    pub mean_actions: bool,
}

impl<'a> Slot<'a> {
    pub(crate) fn new(task: usize, episode: usize, stream: Stream, memory: &'a [f64]) -> Self {
        Self { task, episode, stream, memory, mean_actions: false }
    }
}

/// Episodes under way, with a row for each slot. An episode that has ended keeps its row, and its
/// actions are ignored.
pub trait Acting: Send {
    /// Writes an action for each observation. With `agent.normalize_observations`, those are standardised.
    fn act(&mut self, observations: &[f32], actions: &mut [f32]);

    /// Takes in the step that those actions led to.
    fn observe(&mut self, _transitions: &Transitions) {}

    /// Completes the record of the episode in `slot`, as with its [`Episode::memory`].
    fn finish(&mut self, _slot: usize, _episode: &mut Episode) {}

    /// What the episode in `slot` now believes of its task, if the agent has a belief: each latent's
    /// posterior mean, then the fraction of each one's prior variance that is left.
    fn belief(&self, _slot: usize) -> Option<Vec<f32>> {
        None
    }

    /// The particles that now stand for the task of `slot`, if the agent has any.
    fn particles(&self, _slot: usize) -> Option<Vec<Vec<f32>>> {
        None
    }

    /// So many draws of each of the task's values, if the agent has a posterior over any.
    fn posterior(&self, _slot: usize, _count: usize) -> Vec<Draws> {
        vec![]
    }
}

/// One step of one episode, in the environment's own units.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Transition<'a> {
    /// The observation before the action.
    pub observation: &'a [f32],
    /// The action as the environment got it.
    pub action: &'a [f32],
    /// What the action earned.
    pub reward: f32,
    /// The observation after the action.
    pub next_observation: &'a [f32],
    /// Whether the episode goes on.
    pub outcome: Outcome,
}

/// One step of all slots.
#[derive(Debug, Clone, Copy)]
pub struct Transitions<'a> {
    pub(crate) spaces: &'a Spaces,
    pub(crate) observations: &'a [f32],
    pub(crate) actions: &'a [f32],
    pub(crate) next_observations: &'a [f32],
    /// For each slot, its step, or `None` if its episode had ended before.
    pub(crate) steps: &'a [Option<Step>],
}

impl<'a> Transitions<'a> {
    /// The transition of each slot in turn, or `None` where the episode had ended before.
    pub fn iter(&self) -> impl Iterator<Item = Option<Transition<'a>>> {
        let observation_size = self.spaces.observation_size;
        let action_size = self.spaces.action_size();
        self.steps.iter().enumerate().map(move |(slot, step)| {
            step.map(|step| Transition {
                observation: &self.observations[slot * observation_size..][..observation_size],
                action: &self.actions[slot * action_size..][..action_size],
                reward: step.reward,
                next_observation: &self.next_observations[slot * observation_size..][..observation_size],
                outcome: step.outcome,
            })
        })
    }
}
