//! What the agents that infer their task ask of a method.

use quickpaw_bayes::Device;
use quickpaw_envs::{Error, Stream};

use crate::acting::Filter;
use crate::data::ReplayBuffer;
use crate::optim::Diagnostics;
use crate::rollout::{Collector, Episode, Trials};
use crate::tensors::{Loader, Saver};
use crate::vector::mean;

/// What a model learns with in one iteration.
#[derive(Clone, Copy)]
pub(crate) struct Lesson<'a> {
    pub device: Option<&'a Device>,
    /// The share of each rate that the schedule leaves.
    pub share: f64,
    pub stream: Stream,
}

/// A model that infers a task from a trial's transitions.
pub(crate) trait TaskModel: Send + Sync + 'static {
    type Filter: Filter;
    /// What it learns from, of one trial.
    type Digest: Send;

    fn filter(&self) -> Self::Filter;

    fn digest(&self, trial: &[&Episode], stream: Stream) -> Self::Digest;

    /// Learns from an iteration's trials.
    fn train(&mut self, digests: Vec<Self::Digest>, lesson: Lesson) -> Diagnostics;

    /// Saves all but its archive.
    fn save(&self, saver: &mut Saver);

    fn save_archive(&self, _saver: &mut Saver) {}

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error>;

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        None
    }

    fn digests(&self, trials: &Trials, collector: &Collector) -> Vec<Self::Digest> {
        let stream = |task: usize, place: usize| collector.stream(task).named("digest").at(place);
        trials.each().map(|(task, place, trial)| self.digest(&trial, stream(task, place))).collect()
    }

    /// `belief_std` as `trials` end, if the model has a belief.
    fn spread(&self, trials: &Trials) -> Diagnostics {
        let filter = self.filter();
        let batches = trials.rounds.last().into_iter().flatten();
        let spreads: Option<Vec<_>> = batches.map(|batch| filter.spread(&batch[0].memory)).collect();
        Vec::from_iter(spreads.map(|spreads| ("belief_std", mean(spreads.into_iter()))))
    }
}

/// A model that can infer the task of a replayed trial, for SAC.
pub(crate) trait ReplayModel: TaskModel {
    /// Whether it learns from the Q networks' loss.
    const FOLLOWS_CRITICS: bool = false;

    /// A row of latents for each of `contexts`, which are the first episodes of trials.
    fn infer(&mut self, contexts: &[&[Episode]], stream: Stream) -> Vec<f32>;

    /// Takes a step on that loss, given its gradient by the latents that it has just inferred.
    fn follow_critics(&mut self, _by_latents: Vec<f32>, _lesson: Lesson) {}
}
