//! Model-agnostic meta-learning (Finn et al. 2017): a prior that one gradient step adapts well.

use quickpaw_envs::{Error, Spaces, Stream};

use crate::agent::{gather, scatter};
use crate::backend::Backend;
use crate::meta::{InnerStep, MetaProblem, Round};
use crate::network::Network;
use crate::samples::Samples;
use crate::settings::Shared;
use crate::trpo::Trpo;
use crate::vector::storable;
use crate::{Actor, Agent, Arena, Diagnostics, LearnerSettings, Phase, Tensors, Workers};

pub(crate) struct Maml {
    settings: Shared,
    trpo: Trpo,
    network: Network,
    backend: Box<dyn Backend>,
    workers: Workers,
    adapts_in_training: bool,
    pub weights: Vec<f64>,
}

impl Maml {
    pub fn new(settings: &LearnerSettings, spaces: &Spaces, stream: Stream, workers: Workers) -> Self {
        let network = settings.shared.network(spaces, false);
        Self {
            settings: settings.shared.clone(),
            trpo: settings.trpo,
            weights: storable(&network.initial(&mut stream.named("policy").rng())),
            backend: settings.backend(&network),
            network,
            workers,
            adapts_in_training: true,
        }
    }

    /// The paper's "pretrained" reference: plain TRPO on one batch of every task.
    pub fn without_meta_learning(self) -> Self {
        Self { adapts_in_training: false, ..self }
    }

    fn prior(&self, tasks: usize) -> Actor {
        Actor::plain(&self.network, vec![self.weights.clone(); tasks])
    }

    /// Collects a batch with `actor`, and takes one gradient step on it.
    fn adapt_once(
        &self,
        arena: &mut Arena,
        actor: &Actor,
        step: InnerStep,
    ) -> Result<(Vec<Samples>, Actor), Error> {
        let samples = arena.collect(actor, self.settings.discount, self.settings.inner_gae_lambda)?;
        let of_task = |task| step.take(&*self.backend, actor.job(task, &samples[task]));
        let weights = self.workers.during(Phase::Adaptation, || self.workers.map(samples.len(), of_task));
        Ok((samples, Actor::plain(&self.network, weights)))
    }

    /// Collects an iteration's batches, and hands the problem that they pose to `solve`.
    pub fn pose<T>(&self, arena: &mut Arena, solve: impl FnOnce(&MetaProblem) -> T) -> Result<T, Error> {
        let prior = self.prior(arena.tasks());
        let (step, (first, adapted)) = if self.adapts_in_training {
            (self.settings.step, self.adapt_once(arena, &prior, self.settings.step)?)
        } else {
            let no_samples = vec![Samples::default(); arena.tasks()];
            (InnerStep { rate: 0.0, ..self.settings.step }, (no_samples, self.prior(arena.tasks())))
        };
        let second = arena.collect(&adapted, self.settings.discount, self.settings.gae_lambda)?;
        let problem = MetaProblem {
            backend: &*self.backend,
            workers: &self.workers,
            step,
            particles: None,
            before: Round { actor: &prior, samples: &first },
            after: Round { actor: &adapted, samples: &second },
            fisher: vec![],
        };
        Ok(solve(&problem.subsampled(self.trpo.fisher_fraction, arena)))
    }
}

impl Agent for Maml {
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error> {
        let mut weights = self.weights.clone();
        let diagnostics = self.pose(arena, |problem| {
            let mut diagnostics = self.trpo.step(problem, &mut weights, &self.workers);
            diagnostics.push(("entropy", problem.after.actor.entropy()));
            diagnostics
        })?;
        self.weights = weights;
        Ok(diagnostics)
    }

    /// As in the paper, the second and later steps use half the rate.
    fn adapt(&self, arena: &mut Arena, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![self.prior(arena.tasks())];
        for done in 0..steps {
            let rate = self.settings.step.rate * if done == 0 { 1.0 } else { 0.5 };
            actors.push(self.adapt_once(arena, &actors[done], InnerStep { rate, ..self.settings.step })?.1);
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        scatter(&self.network.blocks(), &self.weights)
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        self.weights = gather(&self.network.blocks(), state)?;
        Ok(())
    }
}
