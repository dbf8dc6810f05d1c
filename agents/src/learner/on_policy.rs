//! An agent whose policy sees what a model infers of the task, and learns by TRPO or PPO.

use quickpaw_envs::Error;

use super::{Agent, Learner, Optimizer, TaskModel};
use crate::acting::Filter;
use crate::data::ReplayBuffer;
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector};
use crate::tensors::{Loader, Saver, Tensors};

/// The returns that the policy raises.
#[derive(Clone, Copy)]
pub(crate) enum Returns {
    EachEpisode,
    /// Those of all episodes but a trial's first.
    LaterEpisodes,
    /// One for the whole trial, so that an episode may explore for the sake of the next. With
    /// `value.bootstrap` an episode is treated as endless, and has its own.
    Trial,
}

pub(crate) struct OnPolicy<M> {
    learner: Learner,
    weights: Vec<f64>,
    optimizer: Optimizer,
    model: M,
    returns: Returns,
}

impl<M: TaskModel> OnPolicy<M> {
    pub fn new(learner: Learner, weights: Vec<f64>, model: M, returns: Returns) -> Self {
        Self { optimizer: Optimizer::new(&learner), learner, weights, model, returns }
    }

    fn prior(&self, tasks: usize) -> Actor {
        self.model.filter().actor(self.learner.behaviour(&self.weights), &self.learner.spaces, tasks)
    }
}

impl<M: TaskModel> Agent for OnPolicy<M> {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let learner = &self.learner;
        let trials =
            collector.run_trials(self.prior(collector.tasks()), learner.settings.shared.inner_steps)?;
        let digests = self.model.digests(&trials, collector);
        let spread = self.model.spread(&trials);
        let batches = match self.returns {
            Returns::Trial if !learner.settings.value.bootstrap => trials.joined(),
            Returns::Trial | Returns::EachEpisode => trials.rounds.into_iter().flatten().collect(),
            Returns::LaterEpisodes => trials.rounds.into_iter().skip(1).flatten().collect(),
        };
        let lesson = learner.lesson(collector, "model");
        let fit_model = || self.model.train(digests, lesson);
        Ok([self.optimizer.improve(learner, collector, &mut self.weights, batches, fit_model), spread]
            .concat())
    }

    /// Step `k` starts from all that `k` batches revealed.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        collector.remember(self.prior(collector.tasks()), steps, M::Filter::POOLING)
    }

    fn state(&self) -> Tensors {
        let mut saver = Saver(self.lean_state());
        self.model.save_archive(&mut saver);
        saver.0
    }

    fn lean_state(&self) -> Tensors {
        let mut saver = Saver(self.learner.state(&self.weights));
        self.optimizer.save(&mut saver);
        self.model.save(&mut saver);
        saver.0
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.weights = loader.blocks("", &self.learner.network.layout)?;
        self.optimizer.load(&mut loader)?;
        self.model.load(&mut loader)?;
        loader.finish()
    }

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        self.model.replay_buffer()
    }
}
