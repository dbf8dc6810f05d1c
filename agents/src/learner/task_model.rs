//! What the agents that infer their task ask of a method.

use quickpaw_bayes::Device;
use quickpaw_envs::{Error, Stream};

use quickpaw_nn::Params;

use crate::acting::Filter;
use crate::data::ReplayBuffer;
use crate::optim::Diagnostics;
use crate::rollout::{Collector, Episode, Trials};
use crate::tensors::{Loader, Saver};
use crate::vector::mean;
use crate::workers::Workers;

/// What a model learns with in one iteration.
#[derive(Clone, Copy)]
pub(crate) struct Lesson<'a> {
    pub workers: &'a Workers,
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
    /// What it keeps of one shard of an update.
    type Inference: Send;

    /// Room for one of `shards`, which each have so many `tasks`.
    fn inference(&self, shards: usize, tasks: usize) -> Self::Inference;

    /// A row of latents for each of `contexts`, which are the first episodes of trials.
    fn infer(&self, inference: &mut Self::Inference, contexts: &[&[Episode]], stream: Stream) -> Vec<f32>;

    /// If it learns from the Q networks, its loss and gradient. `by_latents` gives the gradient of their loss by
    /// the latents that it has just inferred.
    fn gradient(
        &self,
        _inference: &mut Self::Inference,
        _by_latents: impl FnOnce() -> Vec<f32>,
        _device: Option<&Device>,
    ) -> Option<(f64, Params)> {
        None
    }

    /// Takes a step down that gradient, at `share` of its rate.
    fn follow(&mut self, _gradient: &Params, _share: f64) {}
}
