//! The tasks that an agent currently faces, and the workers that run their episodes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use quickpaw_envs::{Batch, Error, Family, Scene, Spaces, Stream, Task};

use crate::rollout::{Chunk, Episode, Slot};
use crate::samples::Samples;
use crate::workers::lock;
use crate::{Actor, Phase, Workers, vector};

/// Episodes that step together: a whole number of SIMD registers, filled across tasks.
const CHUNK: usize = 16;

/// Collects episodes for an agent, and keeps count of them.
pub struct Arena {
    family: Arc<dyn Family>,
    workers: Workers,
    /// Environment batches that no worker is using. There are never more than threads.
    idle: Mutex<Vec<Box<dyn Batch>>>,
    tasks: Vec<(Task, Stream)>,
    episodes: usize,
    /// For each collection since the tasks were set: its mean return and its steps.
    collections: Vec<(f64, usize)>,
}

impl Arena {
    /// An arena with no tasks yet, in which an agent gets `episodes` per task at a time.
    pub fn new(family: Arc<dyn Family>, workers: Workers, episodes: usize) -> Self {
        Self { family, workers, idle: Mutex::default(), tasks: vec![], episodes, collections: vec![] }
    }

    /// Starts on new tasks, each with the stream of all randomness that it involves.
    pub fn set_tasks(&mut self, tasks: Vec<(Task, Stream)>) {
        self.tasks = tasks;
        self.collections.clear();
    }

    /// The mean return of each collection that the agent has made on these tasks.
    pub fn mean_returns(&self) -> Vec<f64> {
        self.collections.iter().map(|collection| collection.0).collect()
    }

    /// The environment steps of each such collection, over all tasks.
    pub fn env_steps(&self) -> Vec<usize> {
        self.collections.iter().map(|collection| collection.1).collect()
    }

    /// Runs `episodes` of every task, outside the agent's count. Every actor meets the same start
    /// states and the same noise.
    pub fn test(&self, actor: &Actor, episodes: usize) -> Result<Vec<Vec<Episode>>, Error> {
        self.roll_out(actor, episodes, |stream| stream.named("test"))
    }

    /// Pictures of every step of the first episode of [`Self::test`], if the family has any.
    pub fn film(&self, actor: &Actor) -> Result<Vec<Scene>, Error> {
        let (slots, mut scenes) = ([self.slot(0, 0, |stream| stream.named("test"))], Vec::new());
        let chunk = Chunk { spaces: self.spaces(), actor, slots: &slots };
        chunk.run(&mut *self.family.batch(1)?, |batch| scenes.extend(batch.scene(0)))?;
        Ok(scenes)
    }

    pub(crate) fn spaces(&self) -> &Spaces {
        self.family.spaces()
    }

    pub(crate) fn tasks(&self) -> usize {
        self.tasks.len()
    }

    pub(crate) fn episodes(&self) -> usize {
        self.episodes
    }

    /// Randomness for the agent's own use in `task`.
    pub(crate) fn stream(&self, task: usize) -> Stream {
        self.tasks[task].1.named("agent")
    }

    /// A fresh batch of every task, with advantages by GAE(`discount`, `lambda`).
    pub(crate) fn collect(
        &mut self,
        actor: &Actor,
        discount: f64,
        lambda: f64,
    ) -> Result<Vec<Samples>, Error> {
        let round = self.collections.len();
        let batches = self.roll_out(actor, self.episodes, |stream| stream.named("collect").at(round))?;
        let batches: Vec<_> = batches.into_iter().map(Mutex::new).collect();
        let of_task = |task: usize| {
            Samples::new(std::mem::take(&mut *lock(&batches[task])), actor.log_std(task), discount, lambda)
        };
        let samples = self.workers.during(Phase::Adaptation, || self.workers.map(batches.len(), of_task));
        let mean_return = vector::mean(samples.iter().map(|samples| samples.mean_return));
        self.collections.push((mean_return, samples.iter().map(Samples::rows).sum()));
        Ok(samples)
    }

    fn slot(&self, index: usize, episode: usize, purpose: impl Fn(Stream) -> Stream) -> Slot<'_> {
        let (task, stream) = &self.tasks[index];
        Slot { task, index, episode, stream: purpose(*stream).at(episode) }
    }

    fn roll_out(
        &self,
        actor: &Actor,
        episodes: usize,
        purpose: impl Fn(Stream) -> Stream,
    ) -> Result<Vec<Vec<Episode>>, Error> {
        let slots: Vec<_> = (0..self.tasks() * episodes)
            .map(|at| self.slot(at / episodes, at % episodes, &purpose))
            .collect();
        let (chunks, failed): (Vec<_>, _) = (slots.chunks(CHUNK).collect(), AtomicBool::new(false));
        let run = |index: usize| {
            if failed.load(Ordering::Relaxed) {
                return Ok(vec![]);
            }
            let chunk = Chunk { spaces: self.spaces(), actor, slots: chunks[index] };
            catch_unwind(AssertUnwindSafe(|| self.run_chunk(&chunk)))
                .unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
                .map_err(|error| chunk.locate(error))
                .inspect_err(|_| failed.store(true, Ordering::Relaxed))
        };
        let results = self.workers.during(Phase::Rollout, || self.workers.map(chunks.len(), run));
        let mut all = results.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        Ok((0..self.tasks()).map(|_| all.by_ref().take(episodes).collect()).collect())
    }

    fn run_chunk(&self, chunk: &Chunk) -> Result<Vec<Episode>, Error> {
        let idle = lock(&self.idle).pop();
        let mut batch = idle.map_or_else(|| self.family.batch(CHUNK), Ok)?;
        let episodes = chunk.run(&mut *batch, |_| ())?;
        lock(&self.idle).push(batch);
        Ok(episodes)
    }
}
