//! The tasks that an agent currently faces, and the workers that run their episodes.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use quickpaw_envs::{Error, Family, Image, Scene, Spaces, Stream, Task, VectorEnv};

use super::chunk::Chunk;
use super::{Actor, ColumnSums, Episode, Follower, Slot, Standardiser};
use crate::vector::mean;
use crate::workers::{Phase, Workers, lock};

/// The most episodes that step together: a whole number of SIMD registers, filled across tasks.
const CHUNK: usize = 16;
/// The fewest, where a small batch is spread over the threads.
const SMALLEST_CHUNK: usize = 4;

/// The most episodes of one task in a batch. Particles interact in pairs.
pub(crate) const MAX_EPISODES: usize = 5000;

/// Collects episodes for an agent, and keeps count of them.
pub struct Collector {
    family: Arc<dyn Family>,
    pub(crate) workers: Workers,
    /// Environments that no worker is using. There are never more than threads.
    idle: Mutex<Vec<VectorEnv>>,
    tasks: Vec<Task>,
    /// For each task, all the randomness that it involves.
    streams: Vec<Stream>,
    episodes: usize,
    /// The collections since the tasks were set.
    collections: Vec<Collection>,
    pub(crate) normaliser: Option<Normaliser>,
    /// The share of the training budget that is spent, which schedules follow.
    pub(crate) progress: f64,
    mean_actions: bool,
    /// What each task is for in this iteration. Without a list, all are plain.
    pub(crate) roles: Vec<Role>,
    pub(crate) recorded: Option<Recorded>,
}

/// What the trials of a task train.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Plain,
    /// The policy alone, which is told the task. Its returns are not the agent's, and are not logged.
    Told,
    /// The belief alone. The actions have no noise, as in a test with mean actions.
    Quiet,
}

/// Episodes of one task that ran elsewhere. Each collection replays the next batch, and runs nothing.
pub(crate) struct Recorded {
    /// The batches that came before these.
    pub earlier: usize,
    pub batches: Vec<Vec<Episode>>,
    /// The size of the batch after those.
    pub next_episodes: usize,
    /// The actor of the latest batch that the agent has asked for.
    pub last_actor: Option<Actor>,
}

/// The statistics for actors without their own, and the observations collected under them.
pub(crate) struct Normaliser {
    pub standardiser: Arc<Standardiser>,
    pub seen: ColumnSums,
}

struct Collection {
    mean_return: f64,
    steps: usize,
    episodes: usize,
    /// Those that were truncated before the horizon.
    cut_short: usize,
    info: BTreeMap<String, f64>,
}

impl Collector {
    /// A collector with no tasks yet, from which an agent gets `episodes` per task at a time.
    pub fn new(family: Arc<dyn Family>, workers: Workers, episodes: usize) -> Self {
        Self {
            family,
            workers,
            idle: Mutex::default(),
            tasks: vec![],
            streams: vec![],
            episodes,
            collections: vec![],
            normaliser: None,
            progress: 0.0,
            mean_actions: false,
            roles: vec![],
            recorded: None,
        }
    }

    /// Starts on new tasks, each with the stream of all randomness that it involves.
    pub fn set_tasks(&mut self, tasks: Vec<(Task, Stream)>) {
        (self.tasks, self.streams) = tasks.into_iter().unzip();
        self.collections.clear();
        self.roles.clear();
    }

    /// Says how much of the training budget is spent, from 0 to 1. Schedules follow it.
    pub fn set_progress(&mut self, progress: f64) {
        self.progress = progress.clamp(0.0, 1.0);
    }

    /// Has every later episode take the likeliest actions, or draw them again.
    pub fn set_mean_actions(&mut self, mean_actions: bool) {
        self.mean_actions = mean_actions;
    }

    /// The spaces that all tasks share.
    pub fn spaces(&self) -> &Spaces {
        self.family.spaces()
    }

    /// How many tasks there are.
    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    /// How many episodes of each task a batch has.
    pub fn episodes(&self) -> usize {
        let Some(recorded) = &self.recorded else { return self.episodes };
        recorded.batches.get(self.collections.len()).map_or(recorded.next_episodes, Vec::len)
    }

    /// Randomness for the agent's own use in `task`. It is new in every iteration.
    ///
    /// # Panics
    /// If there is no such task.
    pub fn stream(&self, task: usize) -> Stream {
        self.streams[task].named("agent")
    }

    /// What the agent sees its observations through in this iteration, if anything.
    pub(crate) fn standardiser(&self) -> Option<&Standardiser> {
        self.normaliser.as_ref().map(|normaliser| &*normaliser.standardiser)
    }

    pub(crate) fn role(&self, task: usize) -> Role {
        self.roles.get(task).copied().unwrap_or(Role::Plain)
    }

    /// The task itself, which training alone may read.
    pub(crate) fn task(&self, task: usize) -> &Task {
        &self.tasks[task]
    }

    /// A number that equal tasks share, and that says nothing else of them.
    pub(crate) fn task_id(&self, task: usize) -> u64 {
        let Task { seed, values, .. } = &self.tasks[task];
        let named =
            |stream: Stream, (name, value): (&String, &f64)| stream.named(name).named(&value.to_string());
        values.iter().fold(Stream::new(*seed), named).seed()
    }

    /// Runs a fresh batch of every task, which counts as a collection. The first of an iteration
    /// gives `return_pre`, and the last `return_post`.
    ///
    /// # Errors
    /// If the actor is for another number of tasks, or an episode fails, panics or is not finite.
    pub fn run(&mut self, actor: &Actor) -> Result<Vec<Vec<Episode>>, Error> {
        self.run_some(actor, self.episodes)
    }

    pub(crate) fn run_some(&mut self, actor: &Actor, episodes: usize) -> Result<Vec<Vec<Episode>>, Error> {
        let round = self.collections.len();
        let observation_size = self.spaces().observation_size;
        let batches = match self.recorded {
            Some(_) => vec![self.replay(actor, round)?],
            None => self.roll_out(actor, episodes, |stream| Self::batch_stream(stream, round))?,
        };
        if let Some(Normaliser { seen, .. }) = &mut self.normaliser {
            batches
                .iter()
                .flatten()
                .for_each(|episode| seen.add_rows(&episode.observations, observation_size));
        }
        let own = Vec::from_iter(
            (0..batches.len()).filter(|&task| self.role(task) != Role::Told).map(|task| &batches[task]),
        );
        self.collections.push(Collection {
            mean_return: mean(own.iter().map(|batch| mean(batch.iter().map(Episode::total_reward)))),
            steps: batches.iter().flatten().map(|episode| episode.rewards.len()).sum(),
            episodes: batches.len() * episodes,
            cut_short: batches.iter().flatten().filter(|episode| episode.is_cut_short(self.spaces())).count(),
            info: Episode::mean_info(own.into_iter().flatten()),
        });
        Ok(batches)
    }

    /// The randomness of collection `round`, in the task that has `stream`.
    #[doc(hidden)]
    pub fn batch_stream(stream: Stream, round: usize) -> Stream {
        stream.named("collect").at(round)
    }

    /// The same for the episodes of [`Self::test`].
    #[doc(hidden)]
    pub fn test_stream(stream: Stream) -> Stream {
        stream.named("test")
    }

    /// The recorded batch of `round`, as `actor` would have recorded it. After the last, it
    /// stops the agent with an error.
    fn replay(&mut self, actor: &Actor, round: usize) -> Result<Vec<Episode>, Error> {
        let mut actor = actor.clone();
        actor.normaliser = actor.normaliser.or(self.normaliser.as_ref().map(|own| own.standardiser.clone()));
        self.recorded.iter_mut().for_each(|recorded| recorded.last_actor = Some(actor.clone()));
        let Some(batch) = self.recorded.as_ref().and_then(|recorded| recorded.batches.get(round)) else {
            return Err(Error::Failed("the agent asks for more batches than it takes steps".into()));
        };
        let round = round + self.recorded.as_ref().map_or(0, |recorded| recorded.earlier);
        let replay = |(index, episode)| {
            let slot = self.slot(&actor, 0, index, |stream| Self::batch_stream(stream, round));
            Follower::new(&actor, self.spaces(), slot).replay(episode)
        };
        Ok(batch.iter().enumerate().map(replay).collect())
    }

    /// Runs `episodes` of every task, outside the agent's count. Every actor meets the same start
    /// states and the same noise.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn test(&self, actor: &Actor, episodes: usize) -> Result<Vec<Vec<Episode>>, Error> {
        self.roll_out(actor, episodes, Self::test_stream)
    }

    /// The first episode of each task in collection `round`, again, if `actor` is the one that ran it.
    ///
    /// # Errors
    /// As [`Self::run`].
    #[doc(hidden)]
    pub fn repeat(&self, actor: &Actor, round: usize) -> Result<Vec<Episode>, Error> {
        Ok(self.roll_out(actor, 1, |stream| Self::batch_stream(stream, round))?.concat())
    }

    /// Pictures of every step of the first episode of [`Self::test`], if the family has any.
    ///
    /// # Errors
    /// If the episode fails.
    pub fn film(&self, actor: &Actor) -> Result<Vec<Scene>, Error> {
        self.watch(actor, |env| Ok(env.scene(0)))
    }

    /// The environment's own pictures of that episode, if it draws any: up to `most`, at even intervals.
    ///
    /// # Errors
    /// If the episode or the drawing fails.
    #[doc(hidden)]
    pub fn footage(&self, actor: &Actor, most: usize) -> Result<Vec<Image>, Error> {
        let stride = self.spaces().horizon.div_ceil(most);
        let mut is_due = (0..stride).map(|step| step == 0).cycle();
        self.watch(actor, |env| {
            let image = if is_due.next() == Some(true) { env.image(0)? } else { None };
            Ok(image.map(|image| Image { step_seconds: stride as f64 * image.step_seconds, ..image }))
        })
    }

    /// What `look` finds after each step of the first episode of [`Self::test`].
    fn watch<T>(
        &self,
        actor: &Actor,
        mut look: impl FnMut(&mut VectorEnv) -> Result<Option<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let slots = [self.slot(actor, 0, 0, Self::test_stream)];
        let mut found = Vec::new();
        let mut env = VectorEnv::new(&*self.family, 1)?;
        self.chunk(actor, &slots).run(&mut env, |env| look(env).map(|seen| found.extend(seen)))?;
        Ok(found)
    }

    /// The mean return of each collection that the agent has made on these tasks.
    pub fn mean_returns(&self) -> Vec<f64> {
        self.collections.iter().map(|collection| collection.mean_return).collect()
    }

    /// The environment steps of each collection on these tasks, over all of them.
    pub fn env_steps(&self) -> Vec<usize> {
        self.collections.iter().map(|collection| collection.steps).collect()
    }

    /// The mean steps of an episode in the collections on these tasks.
    pub fn episode_length(&self) -> f64 {
        self.env_steps().iter().sum::<usize>() as f64
            / self.collections.iter().map(|one| one.episodes).sum::<usize>() as f64
    }

    /// The share of the episodes in those collections that the environment truncated before the horizon.
    #[doc(hidden)]
    pub fn cut_short(&self) -> f64 {
        let total =
            |count: fn(&Collection) -> usize| self.collections.iter().map(count).sum::<usize>() as f64;
        total(|one| one.cut_short) / total(|one| one.episodes)
    }

    /// [`Episode::mean_info`] of the last collection.
    pub fn info(&self) -> BTreeMap<String, f64> {
        self.collections.last().map(|collection| collection.info.clone()).unwrap_or_default()
    }

    fn slot<'a>(
        &self,
        actor: &'a Actor,
        task: usize,
        episode: usize,
        purpose: impl Fn(Stream) -> Stream,
    ) -> Slot<'a> {
        let stream = purpose(self.streams[task]).at(episode);
        Slot {
            mean_actions: self.mean_actions || self.role(task) == Role::Quiet,
            ..Slot::new(task, episode, stream, actor.memory(task, episode))
        }
    }

    fn chunk<'a>(&'a self, actor: &'a Actor, slots: &'a [Slot]) -> Chunk<'a> {
        Chunk {
            spaces: self.spaces(),
            tasks: &self.tasks,
            behaviour: &*actor.behaviour,
            normaliser: actor.normaliser.as_deref().or(self.standardiser()),
            slots,
        }
    }

    fn roll_out(
        &self,
        actor: &Actor,
        episodes: usize,
        purpose: impl Fn(Stream) -> Stream,
    ) -> Result<Vec<Vec<Episode>>, Error> {
        if actor.tasks() != self.tasks() {
            return Err(Error::Failed(format!(
                "the actor has {} policies, for {} tasks",
                actor.tasks(),
                self.tasks()
            )));
        }
        let slots: Vec<_> = (0..self.tasks() * episodes)
            .map(|at| self.slot(actor, at / episodes, at % episodes, &purpose))
            .collect();
        let size = slots.len().div_ceil(self.workers.threads()).clamp(SMALLEST_CHUNK, CHUNK);
        let chunks: Vec<_> = slots.chunks(size).collect();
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
        let mut env = idle.map_or_else(|| VectorEnv::new(&*self.family, CHUNK), Ok)?;
        let episodes = chunk.run(&mut env, |_| Ok(()))?;
        lock(&self.idle).push(env);
        Ok(episodes)
    }
}
