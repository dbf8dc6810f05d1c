//! DAMS with a learned Γ, which adapts from one episode or within it.
//!
//! ```text
//! Γ, σ = encoder(transitions so far)      the belief, a running sum          (encoder.rs)
//! y    = Γ + σ ∘ NIAF(ε; Γ, σ)            one ε for each episode, eq. 2      (flow.rs)
//! z    = 1 + yB                           scales the policy's layer, eq. 3
//! ```
//!
//! The encoder and the flow maximise the ELBO of a trial's transitions (elbo.rs). TRPO or PPO trains
//! the policy and `B` on the returns.

mod acting;
mod decoder;
mod elbo;
mod encoder;
mod flow;
pub(crate) mod model;
mod trials;

use std::sync::Arc;

use quickpaw_envs::Error;
use rand::RngExt;
use rand_distr::StandardNormal;

use self::acting::ParticlePolicy;
use self::encoder::Evidence;
use self::model::Model;
pub(super) use self::model::memory;
use self::trials::Digest;
use super::DamsSettings;
use crate::learner::{Agent, Learner, Optimizer};
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector, Episode};
use crate::tensors::{Loader, Saver, Tensors};
use crate::vector::{mean, storable};

/// The deviation of `B` at first. It is large, so that the policy differs by task from the start.
const PARTICLE_SCALE: f64 = 0.7;

pub(super) struct LearnedDams {
    learner: Learner,
    settings: DamsSettings,
    /// The policy's weights, with `B`.
    weights: Vec<f64>,
    optimizer: Optimizer,
    model: Model,
}

impl LearnedDams {
    pub fn new(learner: Learner, settings: DamsSettings) -> Self {
        let mut weights = learner.initial_weights();
        let mut rng = learner.stream.named("particles").rng();
        weights[learner.network.particle_map()]
            .fill_with(|| PARTICLE_SCALE * rng.sample::<f64, _>(StandardNormal));
        let model = Model::new(settings, &learner.spaces, learner.stream.named("model"));
        Self { weights: storable(&weights), optimizer: Optimizer::new(&learner), model, settings, learner }
    }

    /// An actor whose episodes start from the prior, Γ = 0 and σ = 1.
    fn prior(&self, tasks: usize) -> Actor {
        let policy = self.learner.behaviour(&self.weights);
        let posterior = self.model.posterior();
        Actor::new(
            Arc::new(ParticlePolicy { policy, posterior, within_episode: self.settings.within_episode }),
            tasks,
        )
    }
}

impl Agent for LearnedDams {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        // Each episode of a trial starts from the belief that the one before it left.
        let mut actor = self.prior(collector.tasks());
        let mut rounds = Vec::new();
        for _ in 0..=self.learner.settings.shared.inner_steps {
            let batches = collector.run(&actor)?;
            actor = actor.after(&batches);
            rounds.push(batches);
        }
        let digest = |at: usize| {
            let task = at / collector.episodes();
            let episode = at % collector.episodes();
            let trial: Vec<&Episode> = rounds.iter().map(|batches| &batches[task][episode]).collect();
            Digest::new(collector.spaces(), &trial, collector.stream(task).named("digest").at(episode))
        };
        let digests: Vec<_> = (0..collector.tasks() * collector.episodes()).map(digest).collect();
        let spread = mean((0..collector.tasks()).map(|task| Evidence(actor.memory(task, 0)).spread()));

        // Particles from the prior say nothing of the task, and would teach the policy to ignore them.
        let batches = rounds.into_iter().skip(usize::from(!self.settings.within_episode)).flatten().collect();
        let share = self.learner.rate_share(collector);
        let stream = collector.stream(0).named("model");
        let device = self.learner.executor.twin.as_ref();
        let fit_model = || self.model.train(&digests, device, share, stream);
        let mut diagnostics =
            self.optimizer.improve(&self.learner, collector, &mut self.weights, batches, fit_model);
        diagnostics.push(("belief_std", spread));
        Ok(diagnostics)
    }

    /// Step `k` starts from all that `k` batches revealed.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![self.prior(collector.tasks())];
        for done in 0..steps {
            let batches = collector.run(&actors[done])?;
            let pooled = |(task, episodes): (usize, &Vec<_>)| {
                vec![Evidence(actors[done].memory(task, 0)).pooled(episodes)]
            };
            actors.push(actors[done].remembering(batches.iter().enumerate().map(pooled).collect()));
        }
        Ok(actors)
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
}
