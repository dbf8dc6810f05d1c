//! The agent of every method that adapts by a policy gradient, and differentiates through that.

use quickpaw_envs::Error;
use quickpaw_nn::{Layout, TrainState};

use super::{Adapted, Agent, Learner, OptimizerKind};
use crate::data::Samples;
use crate::optim::{Diagnostics, MetaObjective};
use crate::rollout::{Actor, Collector};
use crate::tensors::{Loader, POLICY, Saver, Tensors};
use crate::workers::Phase;

/// Takes the collector, a meta-objective, and the batch after adapting.
pub(crate) type Solve<'a> = &'a mut dyn FnMut(&Collector, &dyn MetaObjective, &[Samples]) -> Diagnostics;

/// How a task's policy follows from a `prior`, which is the network's weights and then any parameters of its own.
pub(crate) trait InnerLoop: Send + Sync {
    fn layout(&self) -> Layout {
        Layout::default()
    }

    /// Collects an iteration's batches, and hands their meta-objective to `solve`.
    fn train(
        &mut self,
        learner: &Learner,
        prior: &[f64],
        collector: &mut Collector,
        solve: Solve,
    ) -> Result<Diagnostics, Error>;

    /// The policy before any step, ready for so many `episodes` of each task.
    fn start(&self, learner: &Learner, prior: &[f64], collector: &Collector, episodes: usize) -> Actor;

    /// Collects a batch, and takes one more step.
    fn step(
        &self,
        learner: &Learner,
        prior: &[f64],
        collector: &mut Collector,
        before: &Adapted,
        episodes: usize,
    ) -> Result<Adapted, Error>;

    fn save(&self, _saver: &mut Saver) {}

    fn load(&mut self, _loader: &mut Loader) -> Result<(), Error> {
        Ok(())
    }
}

/// A value network could not see how a gradient step has adapted the policy, so there is none.
pub(crate) struct GradientAgent {
    pub learner: Learner,
    pub prior: TrainState,
    pub inner: Box<dyn InnerLoop>,
}

impl GradientAgent {
    pub fn new(learner: Learner, inner: impl InnerLoop + 'static) -> Self {
        let own = inner.layout();
        let values =
            [learner.initial_weights(), own.initial(&mut learner.stream.named("sampler").rng())].concat();
        Self {
            prior: TrainState::new(&learner.network.layout.then(&own), &values),
            inner: Box::new(inner),
            learner,
        }
    }
}

impl Agent for GradientAgent {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let Self { learner, prior, inner } = self;
        let lr_scale = learner.lr_scale(collector);
        let diagnostics =
            inner.train(learner, &prior.params.to_vec(), collector, &mut |collector, objective, after| {
                let mut diagnostics = if learner.settings.optimizer == OptimizerKind::Ppo {
                    learner.workers().during(Phase::Gradient, || {
                        learner.settings.ppo.meta_step(objective, prior, lr_scale)
                    })
                } else {
                    let mut parameters = prior.params.to_vec();
                    let step = learner.trust_region_step(collector, objective, &mut parameters, after);
                    prior.params.load(&parameters);
                    step
                };
                diagnostics.push(("entropy", learner.entropy(after)));
                diagnostics
            })?;
        learner.constrain_noise(collector, &mut prior.params);
        Ok(diagnostics)
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        let prior = self.prior.params.to_vec();
        let first = self.inner.start(&self.learner, &prior, collector, episodes);
        Adapted::actors(first, steps, |before| {
            self.inner.step(&self.learner, &prior, collector, before, episodes)
        })
    }

    fn adapt_further(
        &self,
        collector: &mut Collector,
        before: &Adapted,
        episodes: usize,
    ) -> Option<Result<Adapted, Error>> {
        Some(self.inner.step(&self.learner, &self.prior.params.to_vec(), collector, before, episodes))
    }

    fn state(&self) -> Tensors {
        Saver::gather(false, |saver| {
            saver.train_state(POLICY, &self.prior);
            self.inner.save(saver);
        })
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        loader.train_state(POLICY, &mut self.prior)?;
        self.inner.load(&mut loader)?;
        loader.finish()
    }
}
