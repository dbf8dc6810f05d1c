//! The building blocks of agents.

use std::sync::Arc;

use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::Params;

use super::LearnerConfig;
use crate::acting::TaskPolicies;
use crate::backend::{Executor, TaskBatch};
use crate::data::Samples;
use crate::optim::{
    Adaptation, Curvature, Diagnostics, MetaProblem, Preconditioner, Problem, Round, Solver, some_rows,
};
use crate::policy::{ActionKind, Gaussian, Network, TaskParams, categorical};
use crate::rollout::{Actor, Behaviour, Collector};
use crate::tensors::{Loader, Saver, Tensors};
use crate::vector::{add_scaled, mean, storable};
use crate::workers::{Phase, UpdateContext, Workers};

/// The rows of an iteration that measure a preconditioner.
const CURVATURE_ROWS: usize = 2048;

/// A policy network with its rollouts, gradients and TRPO, as the config and the command line set
/// them up. It holds no weights: those are flat vectors, which the agent keeps.
pub struct Learner {
    pub(crate) settings: LearnerConfig,
    pub(crate) network: Network,
    pub(crate) executor: Executor,
    pub(crate) stream: Stream,
    pub(crate) spaces: Spaces,
}

impl Learner {
    pub(crate) fn new(
        settings: LearnerConfig,
        network: Network,
        spaces: Spaces,
        stream: Stream,
        workers: Workers,
    ) -> Self {
        let executor = Executor::new(
            settings.backend,
            &network,
            workers,
            settings.tasks_for(spaces.horizon as f64, f64::INFINITY),
        );
        Self { settings, network, executor, stream, spaces }
    }

    /// The same learner, whose network reads `size` numbers of memory after each observation. Act with
    /// [`Self::behaviour`].
    pub fn with_memory(self, size: usize) -> Self {
        let network = self.network.with_inputs(self.spaces.observation_size + size);
        Self::new(self.settings, network, self.spaces, self.stream, self.executor.workers)
    }

    /// The spaces of the environment.
    pub fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    /// The weights that this run starts from. Every method gets the same ones for one seed.
    pub fn initial_weights(&self) -> Vec<f64> {
        let Self { network, spaces, .. } = self;
        let mut weights = network.layout.initial(&mut self.stream.named("policy").rng());
        let policy = self.settings.policy;
        for layer in 0..network.layers() {
            let scale = if layer + 1 < network.layers() { policy.weight_scale } else { policy.output_scale };
            weights[network.layer(layer)].iter_mut().for_each(|weight| *weight *= scale);
        }
        weights[network.range(network.log_std)].fill(policy.noise.initial_std.ln());
        // A policy that starts outside its bounds would see no effect of what it does.
        let biases = &mut weights[network.layer(network.layers() - 1).end - network.output_size()..];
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

    /// The value of `agent.inner_lr`.
    pub fn inner_lr(&self) -> f64 {
        self.settings.agent.step.rate
    }

    /// Makes an actor that plays task `i` with `weights[i]`.
    ///
    /// # Panics
    /// If a vector's length is not that of [`Self::initial_weights`].
    pub fn actor(&self, weights: Vec<Vec<f64>>) -> Actor {
        Arc::new(self.policies(weights)).actor()
    }

    /// Makes a behaviour that plays every task with `weights`. To give it memory, wrap it in your own,
    /// which hands its `act` a row of the observation and then the memory for each slot.
    ///
    /// # Panics
    /// If the length of `weights` is not that of [`Self::initial_weights`].
    pub fn behaviour(&self, weights: &[f64]) -> Arc<dyn Behaviour> {
        self.require_fit(weights);
        self.shared_policy(Params::new(&self.network.layout, weights))
    }

    /// Runs a batch of every task, and gives each step its advantage by `agent.gae_lambda`.
    ///
    /// # Errors
    /// As [`Collector::run`].
    pub fn collect(&self, collector: &mut Collector, actor: &Actor) -> Result<Vec<Samples>, Error> {
        collector.collect(actor, self.settings.agent.gae())
    }

    /// For each task, the policy gradient on the batch that `actor` collected there.
    ///
    /// # Panics
    /// If the actor's weights are of another network.
    pub fn gradients(&self, actor: &Actor, samples: &[Samples]) -> Vec<Vec<f64>> {
        self.full_gradients(&self.policies_of(actor), samples).into_iter().map(|own| own.weights).collect()
    }

    /// The policies after a step of `rate` along [`Self::gradients`].
    ///
    /// # Panics
    /// If the actor's weights are of another network.
    pub fn adapt(&self, actor: &Actor, samples: &[Samples], rate: f64) -> Actor {
        Arc::new(self.step(&self.policies_of(actor), samples, rate)).actor()
    }

    /// Takes one TRPO step on the mean objective of `samples`, all of which `weights` must have
    /// collected. Returns `kl`, the other figures of the step, and `entropy`.
    ///
    /// # Panics
    /// If `weights` are of another network, or there are no samples.
    pub fn improve(&self, collector: &Collector, weights: &mut Vec<f64>, samples: &[Samples]) -> Diagnostics {
        let policies = self.policies(vec![weights.clone(); samples.len()]);
        let problem = self.problem(collector, Adaptation::default(), Round { policies: &policies, samples });
        let mut diagnostics = self.trust_region_step(collector, &problem, weights, samples);
        diagnostics.push(("entropy", self.entropy(samples)));
        diagnostics
    }

    /// Names the parts of `weights`, for [`crate::Agent::state`].
    ///
    /// # Panics
    /// If there are too few weights.
    pub fn state(&self, weights: &[f64]) -> Tensors {
        Saver::gather(false, |saver| saver.blocks("", &self.network.layout, weights))
    }

    /// The weights whose [`Self::state`] this is. Take out any tensors of your own first.
    ///
    /// # Errors
    /// If a tensor is missing, is not finite, has the wrong shape or is not the network's.
    pub fn restore(&self, state: &Tensors) -> Result<Vec<f64>, Error> {
        let mut loader = Loader::new(state);
        let weights = loader.blocks("", &self.network.layout)?;
        loader.finish().map(|()| weights)
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.executor.workers
    }

    /// What the schedule multiplies each rate by in this iteration.
    pub(crate) fn lr_scale(&self, collector: &Collector) -> f64 {
        self.settings.schedule.share(collector.progress)
    }

    /// What a part of the agent learns with in this iteration, from the stream of its `name`.
    pub(crate) fn context(&self, collector: &Collector, name: &str) -> UpdateContext<'_> {
        let stream = collector.stream(0).named(name);
        UpdateContext {
            workers: self.workers(),
            device: &self.executor.device,
            lr_scale: self.lr_scale(collector),
            stream,
        }
    }

    /// Holds the log-std to its rule, after this iteration's step.
    pub(crate) fn constrain_noise(&self, collector: &Collector, params: &mut Params) {
        if let Some(block) = self.network.log_std {
            self.settings.policy.noise.constrain(
                params[block].row_mut(0),
                collector.progress,
                self.lr_scale(collector),
            );
        }
    }

    /// Takes TRPO's step on a `problem`, whose policies are near the one of `parameters` and have collected `samples`.
    pub(crate) fn trust_region_step(
        &self,
        collector: &Collector,
        problem: &dyn Problem,
        parameters: &mut Vec<f64>,
        samples: &[Samples],
    ) -> Diagnostics {
        let Self { settings, network, .. } = self;
        let mut precondition: Preconditioner = Box::new(<[f64]>::to_vec);
        if settings.trpo.solver == Solver::Kfac {
            let mut rng = collector.stream(0).named("curvature").rng();
            let of_task = |own: &Samples| {
                own.pick(&some_rows(own, CURVATURE_ROWS.div_ceil(samples.len()), &mut rng)).inputs
            };
            let inputs = Vec::from_iter(samples.iter().flat_map(of_task));
            let mut curvature = Curvature::new(network);
            curvature.update(network, &Params::new(&network.layout, parameters), &inputs, 1.0, &mut rng);
            precondition = Box::new(move |vector| curvature.solve(network, vector, self.workers()));
        }
        settings.trpo.at(self.lr_scale(collector)).step(problem, &precondition, parameters, self.workers())
    }

    pub(crate) fn shared_policy(&self, params: Params) -> Arc<dyn Behaviour> {
        Arc::new(TaskPolicies::shared(&self.network, &self.spaces, params))
    }

    fn require_fit(&self, weights: &[f64]) {
        assert!(weights.len() == self.network.parameter_count(), "these weights are of another network");
    }

    pub(crate) fn policies(&self, weights: Vec<Vec<f64>>) -> TaskPolicies {
        weights.iter().for_each(|own| self.require_fit(own));
        TaskPolicies::new(&self.network, &self.spaces, weights)
    }

    fn policies_of(&self, actor: &Actor) -> TaskPolicies {
        self.policies((0..actor.tasks()).map(|task| actor.weights(task).to_vec()).collect())
    }

    /// For each task, the policy gradient with respect to its weights and its particles.
    pub(crate) fn full_gradients(&self, policies: &TaskPolicies, samples: &[Samples]) -> Vec<TaskParams> {
        let of_group = |tasks: std::ops::Range<usize>| {
            let batches: Vec<_> = tasks.map(|task| TaskBatch::new(policies, task, &samples[task])).collect();
            self.executor.backend.gradients(&batches, self.settings.agent.step.objective)
        };
        self.workers().during(Phase::Adaptation, || self.executor.map_groups(samples.len(), of_group))
    }

    /// The policies after the inner step `w′ = w + rate · ∇L(w)`.
    pub(crate) fn step(&self, policies: &TaskPolicies, samples: &[Samples], rate: f64) -> TaskPolicies {
        let mut weights: Vec<_> = policies.params.iter().map(|own| own.weights.clone()).collect();
        if rate != 0.0 {
            for (weights, gradient) in weights.iter_mut().zip(self.full_gradients(policies, samples)) {
                add_scaled(weights, rate, &gradient.weights);
            }
        }
        self.policies(weights)
    }

    /// The meta-objective of the policies that came from `adaptation`, on the batch `after` it.
    pub(crate) fn problem<'a>(
        &'a self,
        collector: &Collector,
        adaptation: Adaptation<'a>,
        after: Round<'a>,
    ) -> MetaProblem<'a> {
        let LearnerConfig { agent, trpo, .. } = &self.settings;
        MetaProblem::new(&self.executor, agent.step, trpo.fisher_fraction, collector, adaptation, after)
    }

    /// The mean entropy of the actions in `samples`, in nats.
    pub(crate) fn entropy(&self, samples: &[Samples]) -> f64 {
        mean(samples.iter().map(|samples| match self.network.actions {
            ActionKind::Discrete => {
                mean(samples.outputs.chunks_exact(self.network.output_size()).map(categorical::entropy))
            }
            ActionKind::Continuous => Gaussian::new(&samples.log_std).entropy(),
        }))
    }
}
