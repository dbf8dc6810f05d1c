//! A behaviour as the rollout workers hold it, with the memories that its episodes start from.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use quickpaw_envs::{Error, Spaces, Stream};

use super::{Behaviour, Draws, Episode, Follower, Slot, Standardiser};
use crate::policy::{Policy, Program};

/// An immutable policy for each task of a [`crate::Collector`].
#[derive(Clone)]
pub struct Actor {
    pub(crate) behaviour: Arc<dyn Behaviour>,
    /// For each task, the memories that its episodes take in turn.
    memories: Vec<Vec<Vec<f64>>>,
    /// For observations. Without one of its own, it takes the collector's.
    pub(crate) normaliser: Option<Arc<Standardiser>>,
}

// An actor is never changed, so a panic cannot leave it half-changed.
impl UnwindSafe for Actor {}
impl RefUnwindSafe for Actor {}

impl Actor {
    /// An actor that plays `tasks` tasks with `behaviour`, and remembers nothing yet.
    pub fn new(behaviour: Arc<dyn Behaviour>, tasks: usize) -> Self {
        Self { behaviour, memories: vec![vec![]; tasks], normaliser: None }
    }

    /// The actor for the next episodes of a trial: each starts from the [`Episode::memory`] that the
    /// episode in its place left. A task with more episodes than `batches` has takes them in turn.
    pub fn after(&self, batches: &[Vec<Episode>]) -> Self {
        let of_task = |batch: &Vec<Episode>| batch.iter().map(|episode| episode.memory.clone()).collect();
        self.remembering(batches.iter().map(of_task).collect())
    }

    /// The same actor, whose episodes of task `i` start from each of `memories[i]` in turn.
    pub(crate) fn remembering(&self, memories: Vec<Vec<Vec<f64>>>) -> Self {
        Self { behaviour: self.behaviour.clone(), memories, normaliser: self.normaliser.clone() }
    }

    pub(crate) fn tasks(&self) -> usize {
        self.memories.len()
    }

    pub(crate) fn memory(&self, task: usize, episode: usize) -> &[f64] {
        let memories = &self.memories[task];
        memories.get(episode % memories.len().max(1)).map_or(&[], |memory| memory)
    }

    /// The weights of one task's network.
    ///
    /// # Panics
    /// If there is no such task.
    pub fn weights(&self, task: usize) -> &[f64] {
        self.behaviour.weights(task)
    }

    /// The particles of one task, if they are drawn before its episodes begin.
    #[doc(hidden)]
    pub fn task_particles(&self, task: usize) -> Vec<Vec<f64>> {
        self.behaviour.task_particles(task)
    }

    /// So many draws from the posterior that an `episode` of this actor ended with, if it has one.
    #[doc(hidden)]
    pub fn posterior(&self, task: usize, episode: &Episode, count: usize) -> Vec<Draws> {
        self.behaviour.start(&[Slot::new(task, 0, Stream::new(0), &episode.memory)]).posterior(0, count)
    }

    /// The same before a task's first `episode`, and then after each `stride` of its steps.
    #[doc(hidden)]
    pub fn posteriors(
        &self,
        task: usize,
        episode: &Episode,
        spaces: &Spaces,
        stride: usize,
        count: usize,
    ) -> Vec<Vec<Draws>> {
        let follower = Follower::new(self, spaces, Slot::new(task, 0, Stream::new(0), self.memory(task, 0)));
        let mut all = vec![follower.acting.posterior(0, count)];
        let mut is_due = (1..=stride).map(|step| step == stride).cycle();
        follower.watch(episode, |acting| {
            all.extend((is_due.next() == Some(true)).then(|| acting.posterior(0, count)))
        });
        all
    }

    /// The agent in a new task, as a program that goes on adapting, if it has a belief or a memory.
    #[doc(hidden)]
    pub fn program(&self, spaces: &Spaces) -> Option<Result<Program, Error>> {
        let identity = Standardiser::new(spaces.observation_size);
        self.behaviour.program(&Vec::from_iter(self.normaliser.as_deref().unwrap_or(&identity).maps()))
    }

    /// One task's policy as a plain network from the environment's observations to its actions: at
    /// the mean of its particles, without weight noise, and with its memory held where it starts.
    ///
    /// # Errors
    /// If its [`Behaviour`] exports no policy.
    pub fn export(&self, task: usize, spaces: &Spaces) -> Result<Policy, Error> {
        let refusal =
            || Error::Input("this agent cannot be exported: its `Behaviour` gives no policy".into());
        let plain = self.behaviour.export(task, self.memory(task, 0)).ok_or_else(refusal)?;
        Ok(plain.in_units(self.normaliser.iter().flat_map(|normaliser| normaliser.maps()), spaces))
    }
}
