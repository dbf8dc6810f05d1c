//! The tasks that an agent currently faces, and the workers that run their episodes.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use quickpaw_envs::{Batch, Error, Family, Scene, Spaces, Stream, Task};

use crate::rollout::{Chunk, Episode, Slot};
use crate::standardiser::{Standardiser, Tally};
use crate::workers::lock;
use crate::{Actor, Phase, Samples, Workers, vector};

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
    /// Since the tasks were set.
    collections: Vec<Collection>,
    /// For actors without their own, and the observations that have been collected under it.
    pub(crate) normaliser: Option<(Arc<Standardiser>, Tally)>,
}

struct Collection {
    mean_return: f64,
    steps: usize,
    episodes: usize,
    info: BTreeMap<String, f64>,
}

impl Arena {
    /// An arena with no tasks yet, in which an agent gets `episodes` per task at a time.
    pub fn new(family: Arc<dyn Family>, workers: Workers, episodes: usize) -> Self {
        Self {
            family,
            workers,
            idle: Mutex::default(),
            tasks: vec![],
            episodes,
            collections: vec![],
            normaliser: None,
        }
    }

    /// Starts on new tasks, each with the stream of all randomness that it involves.
    pub fn set_tasks(&mut self, tasks: Vec<(Task, Stream)>) {
        self.tasks = tasks;
        self.collections.clear();
    }

    /// The mean return of each collection that the agent has made on these tasks.
    pub fn mean_returns(&self) -> Vec<f64> {
        self.collections.iter().map(|collection| collection.mean_return).collect()
    }

    /// The environment steps of each such collection, over all tasks.
    pub fn env_steps(&self) -> Vec<usize> {
        self.collections.iter().map(|collection| collection.steps).collect()
    }

    /// The mean steps of an episode in those collections.
    pub fn episode_length(&self) -> f64 {
        self.env_steps().iter().sum::<usize>() as f64
            / self.collections.iter().map(|one| one.episodes).sum::<usize>() as f64
    }

    /// [`Episode::mean_info`] of the last collection.
    pub fn info(&self) -> BTreeMap<String, f64> {
        self.collections.last().map(|collection| collection.info.clone()).unwrap_or_default()
    }

    /// Runs `episodes` of every task, outside the agent's count. Every actor meets the same start
    /// states and the same noise.
    pub fn test(&self, actor: &Actor, episodes: usize) -> Result<Vec<Vec<Episode>>, Error> {
        self.roll_out(actor, episodes, |stream| stream.named("test"))
    }

    /// Pictures of every step of the first episode of [`Self::test`], if the family has any.
    pub fn film(&self, actor: &Actor) -> Result<Vec<Scene>, Error> {
        let slots = [self.slot(0, 0, |stream| stream.named("test"))];
        let mut scenes = Vec::new();
        let chunk = self.chunk(actor, &slots);
        chunk.run(&mut *self.family.batch(1)?, |batch| scenes.extend(batch.scene(0)))?;
        Ok(scenes)
    }

    /// Of every task.
    pub fn spaces(&self) -> &Spaces {
        self.family.spaces()
    }

    /// How many tasks there are.
    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    /// Episodes of each task in a batch.
    pub fn episodes(&self) -> usize {
        self.episodes
    }

    /// Randomness for the agent's own use in `task`. It is new in every iteration.
    pub fn stream(&self, task: usize) -> Stream {
        self.tasks[task].1.named("agent")
    }

    /// A fresh batch of every task, which counts as a collection. The first of an iteration gives
    /// `return_pre`, and the last `return_post`.
    pub fn run(&mut self, actor: &Actor) -> Result<Vec<Vec<Episode>>, Error> {
        self.run_some(actor, self.episodes)
    }

    pub(crate) fn run_some(&mut self, actor: &Actor, episodes: usize) -> Result<Vec<Vec<Episode>>, Error> {
        let round = self.collections.len();
        let size = self.spaces().observation_size;
        let batches = self.roll_out(actor, episodes, |stream| stream.named("collect").at(round))?;
        if let Some((_, tally)) = &mut self.normaliser {
            batches.iter().flatten().for_each(|episode| tally.add_rows(&episode.observations, size));
        }
        self.collections.push(Collection {
            mean_return: vector::mean(
                batches.iter().map(|batch| vector::mean(batch.iter().map(Episode::total_reward))),
            ),
            steps: batches.iter().flatten().map(|episode| episode.rewards.len()).sum(),
            episodes: batches.len() * episodes,
            info: Episode::mean_info(batches.iter().flatten()),
        });
        Ok(batches)
    }

    /// The `batches` that `actor` ran, with advantages by GAE(`discount`, `lambda`). Rewards may be
    /// changed before this, as by a bonus for exploring.
    pub fn samples(
        &self,
        actor: &Actor,
        batches: Vec<Vec<Episode>>,
        discount: f64,
        lambda: f64,
    ) -> Vec<Samples> {
        let batches: Vec<_> = batches.into_iter().map(Mutex::new).collect();
        let of_task = |task: usize| {
            Samples::new(std::mem::take(&mut *lock(&batches[task])), actor.log_std(task), discount, lambda)
        };
        self.workers.during(Phase::Adaptation, || self.workers.map(batches.len(), of_task))
    }

    pub(crate) fn collect(
        &mut self,
        actor: &Actor,
        discount: f64,
        lambda: f64,
    ) -> Result<Vec<Samples>, Error> {
        let batches = self.run(actor)?;
        Ok(self.samples(actor, batches, discount, lambda))
    }

    fn chunk<'a>(&'a self, actor: &'a Actor, slots: &'a [Slot]) -> Chunk<'a> {
        let normaliser = actor.normaliser.as_ref().or(self.normaliser.as_ref().map(|own| &own.0));
        Chunk { spaces: self.spaces(), actor, normaliser: normaliser.map(|own| &**own), slots }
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
        if actor.points.len() != self.tasks() {
            return Err(Error::Failed(format!(
                "the actor has {} policies, for {} tasks",
                actor.points.len(),
                self.tasks()
            )));
        }
        let slots: Vec<_> = (0..self.tasks() * episodes)
            .map(|at| self.slot(at / episodes, at % episodes, &purpose))
            .collect();
        let chunks: Vec<_> = slots.chunks(CHUNK).collect();
        let failed = AtomicBool::new(false);
        let run = |index: usize| {
            if failed.load(Ordering::Relaxed) {
                return Ok(vec![]);
            }
            let chunk = self.chunk(actor, chunks[index]);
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
