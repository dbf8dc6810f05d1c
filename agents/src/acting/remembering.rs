//! A policy that sees, after each observation, what a filter has made of the trial so far.

use std::sync::Arc;

use quickpaw_envs::Spaces;

use crate::policy::Policy;
use crate::rollout::{Acting, Actor, Behaviour, Episode, Pooling, Slot, Transitions};

/// A model of tasks at frozen parameters.
pub(crate) trait Filter: Send + Sync + 'static {
    const POOLING: Pooling;

    fn start(&self, slots: &[Slot]) -> Box<dyn Tracking + '_>;

    /// What an exported policy sees for good, in place of the inputs that would follow from `memory`.
    fn held(&self, memory: &[f64]) -> Vec<f64>;

    /// The mean deviation of the belief that `memory` stands for, if there is one.
    fn spread(&self, _memory: &[f64]) -> Option<f64> {
        None
    }

    /// An actor for `tasks` tasks, who remembers nothing yet.
    fn actor(self, policy: Arc<dyn Behaviour>, spaces: &Spaces, tasks: usize) -> Actor
    where
        Self: Sized,
    {
        let observation_size = spaces.observation_size;
        Actor::new(Arc::new(Remembering { policy, filter: self, observation_size }), tasks)
    }
}

/// A filter in episodes that run side by side.
pub(crate) trait Tracking {
    /// Appends what the policy sees after the observation.
    fn write_input(&self, slot: usize, row: &mut Vec<f32>);

    /// Appends the belief that this input follows from, if there is one, as [`Acting::belief`] has it.
    fn write_belief(&self, _slot: usize, _row: &mut Vec<f32>) {}

    fn observe(&mut self, transitions: &Transitions);

    /// What the next episode of the trial starts from.
    fn memory(&self, slot: usize) -> Vec<f64>;

    /// The belief after the latest step, which the input need not follow yet.
    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        let mut belief = Vec::new();
        self.write_belief(slot, &mut belief);
        (!belief.is_empty()).then_some(belief)
    }

    fn particles(&self, _slot: usize) -> Option<Vec<Vec<f32>>> {
        None
    }
}

struct Remembering<F> {
    policy: Arc<dyn Behaviour>,
    filter: F,
    observation_size: usize,
}

impl<F: Filter> Behaviour for Remembering<F> {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        Box::new(Episodes {
            policy: self.policy.start(slots),
            tracking: self.filter.start(slots),
            observation_size: self.observation_size,
            beliefs: vec![vec![]; slots.len()],
            steps: 0,
            rows: vec![],
        })
    }

    fn weights(&self, task: usize) -> &[f64] {
        self.policy.weights(task)
    }

    fn export(&self, task: usize, memory: &[f64]) -> Option<Policy> {
        self.policy.export(task, &self.filter.held(memory))
    }
}

struct Episodes<'a> {
    policy: Box<dyn Acting + 'a>,
    tracking: Box<dyn Tracking + 'a>,
    observation_size: usize,
    /// For each slot, the belief at every step, those after its episode's end included.
    beliefs: Vec<Vec<f32>>,
    steps: usize,
    /// Room for the policy's inputs.
    rows: Vec<f32>,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        self.rows.clear();
        for (slot, observation) in observations.chunks_exact(self.observation_size).enumerate() {
            self.rows.extend_from_slice(observation);
            self.tracking.write_input(slot, &mut self.rows);
            self.tracking.write_belief(slot, &mut self.beliefs[slot]);
        }
        self.steps += 1;
        self.policy.act(&self.rows, actions);
    }

    fn observe(&mut self, transitions: &Transitions) {
        self.tracking.observe(transitions);
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.policy.finish(slot, episode);
        episode.memory = self.tracking.memory(slot);
        let mut beliefs = std::mem::take(&mut self.beliefs[slot]);
        beliefs.truncate(beliefs.len() / self.steps * episode.rewards.len());
        episode.beliefs = (!beliefs.is_empty()).then_some(beliefs);
    }

    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        self.tracking.belief(slot)
    }

    fn particles(&self, slot: usize) -> Option<Vec<Vec<f32>>> {
        self.tracking.particles(slot)
    }
}
