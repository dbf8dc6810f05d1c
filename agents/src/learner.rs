//! The parts that agents are built from.

use quickpaw_envs::{Error, Spaces, Stream};

use crate::agent::{gather, scatter};
use crate::backend::{Backend, Job, Point};
use crate::meta::{Adaptation, MetaProblem, Round};
use crate::network::Network;
use crate::settings::Shared;
use crate::trpo::Trpo;
use crate::vector::{add_scaled, mean, storable};
use crate::{Actor, Arena, Diagnostics, LearnerSettings, Phase, Samples, Tensors, Workers};

/// A policy network with its rollouts, gradients and TRPO, as the config and the command line set
/// them up. It holds no weights: those are flat vectors, which the agent keeps.
pub struct Learner {
    pub(crate) settings: Shared,
    pub(crate) trpo: Trpo,
    pub(crate) network: Network,
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) workers: Workers,
    pub(crate) stream: Stream,
    pub(crate) spaces: Spaces,
}

impl Learner {
    pub(crate) fn new(settings: &LearnerSettings, spaces: &Spaces, stream: Stream, workers: Workers) -> Self {
        let network = settings.network(spaces);
        let backend = settings.backend(&network, &workers);
        Self {
            settings: settings.shared.clone(),
            trpo: settings.trpo,
            network,
            backend,
            workers,
            stream,
            spaces: spaces.clone(),
        }
    }

    /// The weights that this run starts from. Every method gets the same ones for one seed.
    pub fn initial_weights(&self) -> Vec<f64> {
        let network = &self.network;
        let spaces = &self.spaces;
        let mut weights = network.initial(&mut self.stream.named("policy").rng());
        // A policy that starts outside its bounds would see no effect of what it does.
        let biases = weights[network.layer(network.layers() - 1)]
            .rchunks_mut(network.action_size())
            .next()
            .unwrap_or_default();
        for ((bias, &(low, high)), scale) in
            biases.iter_mut().zip(&spaces.action_bounds).zip(spaces.action_scales())
        {
            if scale == (0.0, 1.0) && (low > 0.0 || high < 0.0) {
                let inset = (high / 2.0 - low / 2.0).min(1.0);
                *bias = if low > 0.0 { low + inset } else { high - inset }.into();
            }
        }
        storable(&weights)
    }

    /// `agent.inner_lr`.
    pub fn inner_lr(&self) -> f64 {
        self.settings.step.rate
    }

    /// A policy for each task of an arena, from its weights.
    pub fn actor(&self, weights: Vec<Vec<f64>>) -> Actor {
        assert!(
            weights.iter().all(|own| own.len() == self.network.parameter_count()),
            "these weights are of another network"
        );
        Actor::plain(&self.network, weights)
    }

    /// Runs a batch of every task, and gives each step its advantage by `agent.gae_lambda`.
    pub fn collect(&self, arena: &mut Arena, actor: &Actor) -> Result<Vec<Samples>, Error> {
        arena.collect(actor, self.settings.discount, self.settings.gae_lambda)
    }

    /// For each task, the policy gradient on the batch that `actor` collected there.
    pub fn gradients(&self, actor: &Actor, samples: &[Samples]) -> Vec<Vec<f64>> {
        self.full_gradients(actor, samples).into_iter().map(|gradient| gradient.weights).collect()
    }

    /// The policies after a step of `rate` along [`Self::gradients`].
    pub fn adapt(&self, actor: &Actor, samples: &[Samples], rate: f64) -> Actor {
        let mut weights: Vec<_> = actor.points.iter().map(|point| point.weights.clone()).collect();
        if rate != 0.0 {
            for (weights, gradient) in weights.iter_mut().zip(self.gradients(actor, samples)) {
                add_scaled(weights, rate, &gradient);
            }
        }
        self.actor(weights)
    }

    /// One TRPO step on the mean objective of `samples`, all of which `weights` must have collected.
    /// Returns `kl`, the other figures of the step, and `entropy`.
    pub fn improve(&self, arena: &Arena, weights: &mut Vec<f64>, samples: &[Samples]) -> Diagnostics {
        let actor = self.actor(vec![weights.clone(); samples.len()]);
        let problem = MetaProblem::new(self, arena, Adaptation::default(), Round { actor: &actor, samples });
        let mut diagnostics = self.trpo.step(&problem, weights, &self.workers);
        diagnostics.push(("entropy", self.entropy(samples)));
        diagnostics
    }

    /// `weights` as tensors, for [`crate::Agent::state`].
    pub fn state(&self, weights: &[f64]) -> Tensors {
        scatter(&self.network.blocks(), weights)
    }

    /// The inverse of [`Self::state`]. Take out any tensors of your own first.
    pub fn restore(&self, state: &Tensors) -> Result<Vec<f64>, Error> {
        gather(&self.network.blocks(), state)
    }

    pub(crate) fn full_gradients(&self, actor: &Actor, samples: &[Samples]) -> Vec<Point> {
        let of_group = |tasks: std::ops::Range<usize>| {
            let jobs: Vec<Job> = tasks.map(|task| actor.job(task, &samples[task])).collect();
            self.backend.gradients(&jobs, self.settings.step.objective)
        };
        self.workers.during(Phase::Adaptation, || self.map_groups(samples.len(), of_group))
    }

    /// Hands `work` the tasks in the groups that the backend takes at once, and `take` what it
    /// gives for each task, in order.
    pub(crate) fn run_groups<T: Send>(
        &self,
        tasks: usize,
        work: impl Fn(std::ops::Range<usize>) -> Vec<T> + Sync,
        mut take: impl FnMut(T) + Send,
    ) {
        let size = self.backend.tasks_at_once().min(tasks).max(1);
        let of_group = |group: usize| work(group * size..tasks.min((group + 1) * size));
        self.workers.run(tasks.div_ceil(size), of_group, |results| results.into_iter().for_each(&mut take));
    }

    pub(crate) fn map_groups<T: Send>(
        &self,
        tasks: usize,
        work: impl Fn(std::ops::Range<usize>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let mut results = Vec::with_capacity(tasks);
        self.run_groups(tasks, work, |result| results.push(result));
        results
    }

    /// The mean entropy of the actions in `samples`, in nats.
    pub(crate) fn entropy(&self, samples: &[Samples]) -> f64 {
        mean(samples.iter().map(|samples| match self.network.is_categorical {
            true => {
                mean(samples.means.chunks_exact(self.network.action_size()).map(crate::categorical::entropy))
            }
            false => crate::gaussian::Gaussian::new(&samples.log_std).entropy(),
        }))
    }
}
