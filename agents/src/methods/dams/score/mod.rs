//! DAMS with the paper's Γ. Each episode has a particle. The flow proposes them, conditioned on the
//! score of a first batch, and the adapter moves them toward higher return.

mod context;
mod elbo;
mod flow;
mod particle_map;
mod proposal;

use std::sync::Arc;

use quickpaw_envs::Error;
use quickpaw_nn::Layout;
use rand::RngExt;
use rand_distr::StandardNormal;

use self::context::{Evidence, Statistics};
use self::elbo::Regularised;
use self::particle_map::ProposalMap;
use self::proposal::{ParticleInputs, Proposal};
use super::DamsSettings;
use crate::acting::TaskPolicies;
use crate::data::Samples;
use crate::learner::{Agent, Learner, Optimizer, PARAMETER, Workload};
use crate::optim::{Adaptation, Diagnostics, MetaObjective, ParticleMap, Round};

use crate::rollout::{Actor, Collector, Episode};
use crate::tensors::{Loader, Saver, Tensors};
use crate::vector::{add_scaled, storable};
use crate::workers::Phase;

/// With this many episodes a baseline no longer fits their noise. Later ones start another, so that
/// the cost of an adaptation step is bounded.
const BASELINE_EPISODES: usize = 20;

pub(crate) struct ScoreDams {
    learner: Learner,
    /// Without it there are no particles, and only the inner step adapts.
    proposal: Option<Proposal>,
    /// The network's weights, then the proposal's parameters.
    pub parameters: Vec<f64>,
    statistics: Statistics,
    optimizer: Optimizer,
}

/// What the prior has collected so far.
#[derive(Default)]
struct Explored {
    /// What episodes before these revealed.
    earlier: PooledEvidence,
    /// The policies of each round, which differ in their particles.
    priors: Vec<Arc<TaskPolicies>>,
    /// Each task's episodes, round after round.
    episodes: Vec<Vec<Episode>>,
    /// How many of them each round has.
    sizes: Vec<usize>,
}

/// What the batches so far have revealed of each task.
#[derive(Clone, Default)]
struct PooledEvidence {
    evidence: Vec<Evidence>,
    batches: usize,
}

impl ScoreDams {
    pub fn new(learner: Learner, settings: DamsSettings) -> Self {
        let size = learner.network.particle_size();
        let mut parameters = learner.initial_weights();
        let proposal = Proposal::new(settings, size);
        parameters.extend(
            proposal.iter().flat_map(|proposal| proposal.initial(&mut learner.stream.named("sampler").rng())),
        );
        let optimizer = Optimizer::for_meta(&learner, layout(&learner, proposal));
        Self {
            statistics: Statistics::new(size),
            optimizer,
            parameters: storable(&parameters),
            learner,
            proposal,
        }
    }

    /// Step 1: particles for `episodes` of every task, from noise that belongs to `draw`. Before
    /// any evidence, Γ = 0. With evidence this is step 4, the adaptation.
    fn act(
        &self,
        collector: &Collector,
        draw: usize,
        episodes: usize,
        pooled: &PooledEvidence,
        statistics: &Statistics,
    ) -> (Arc<TaskPolicies>, Vec<ParticleInputs>) {
        let Learner { network, executor, settings, .. } = &self.learner;
        let evidence = &pooled.evidence;
        let (weights, rest) = self.parameters.split_at(network.parameter_count());
        let mut policies = self.learner.policies(vec![weights.to_vec(); collector.tasks()]);
        for (task, (params, noise)) in policies.params.iter_mut().zip(&mut policies.noise).enumerate() {
            if let Some(evidence) = evidence.get(task) {
                add_scaled(
                    &mut params.weights,
                    settings.shared.rate(pooled.batches - 1, 1.0),
                    &evidence.gradient,
                );
            }
            let mut rng = collector.stream(task).at(draw).named("weights").rng();
            noise.extend(network.log_sigma().map(|_| rng.sample::<f32, _>(StandardNormal)));
        }
        let Some(proposal) = self.proposal else { return (Arc::new(policies), vec![]) };
        let sampler = proposal.sampler(&*executor.backend, rest);
        let of_group = |tasks: std::ops::Range<usize>| {
            let cloud = |task: usize| {
                let context = evidence.get(task).map(|evidence| statistics.context(evidence));
                proposal.cloud(collector.stream(task).at(draw).named("particles"), episodes, context)
            };
            proposal.draw(&*sampler, rest, tasks.map(cloud).collect(), !evidence.is_empty())
        };
        let (clouds, particles): (_, Vec<_>) = executor
            .workers
            .during(Phase::Adaptation, || executor.map_groups(collector.tasks(), of_group))
            .into_iter()
            .unzip();
        policies
            .params
            .iter_mut()
            .zip(particles)
            .for_each(|(params, particles)| params.particles = particles);
        (Arc::new(policies), clouds)
    }

    /// Step 2: one more batch from the prior. The statistics describe the prior's scores and no other
    /// policy's, so every adaptation step explores with the prior.
    fn explore(
        collector: &mut Collector,
        prior: Arc<TaskPolicies>,
        explored: &mut Explored,
    ) -> Result<(), Error> {
        explored.episodes.resize(collector.tasks(), vec![]);
        explored.sizes.push(collector.episodes());
        let batches = collector.run(&prior.actor())?;
        explored.episodes.iter_mut().zip(batches).for_each(|(episodes, batch)| episodes.extend(batch));
        explored.priors.push(prior);
        Ok(())
    }

    /// Each task's score on all episodes so far, however they were grouped, and each round's samples.
    fn pool(&self, collector: &Collector, explored: &Explored) -> (PooledEvidence, Vec<Vec<Samples>>) {
        let Learner { settings, network, .. } = &self.learner;
        let rounds = collector.pooled_rounds(
            &explored.episodes,
            &explored.sizes,
            settings.shared.discount,
            settings.shared.inner_gae_lambda,
        );
        let mut pooled = explored.earlier.clone();
        for (prior, samples) in explored.priors.iter().zip(&rounds) {
            let gradients = self.learner.full_gradients(prior, samples).into_iter().zip(samples);
            let mut evidence: Vec<_> = gradients
                .map(|(gradient, samples)| Evidence::new(gradient, samples, network.particle_size()))
                .collect();
            evidence
                .iter_mut()
                .zip(&pooled.evidence)
                .for_each(|(new, earlier)| new.pool(earlier, pooled.batches));
            pooled = PooledEvidence { evidence, batches: pooled.batches + 1 };
        }
        (pooled, rounds)
    }

    /// Collects an iteration's batches, and hands the problem that they pose to `solve`, along with
    /// the adapted policies and their batch.
    pub fn collect_problem<T>(
        &self,
        collector: &mut Collector,
        solve: impl FnOnce(&dyn MetaObjective, Round, &Collector) -> T,
    ) -> Result<(T, Statistics), Error> {
        let draw = 0;
        let learner = &self.learner;
        let (prior, prior_inputs) =
            self.act(collector, draw, collector.episodes(), &PooledEvidence::default(), &self.statistics);
        let mut explored = Explored::default();
        for _ in 0..learner.settings.shared.inner_steps {
            Self::explore(collector, prior.clone(), &mut explored)?;
        }
        let (pooled, batches) = self.pool(collector, &explored);
        drop(explored);
        // Step 3: what all tasks share says nothing about any of them.
        let statistics = self.statistics.updated(&pooled.evidence);
        // The same noise before and after keeps ratios and the KL exact.
        let (adapted, clouds) = self.act(collector, draw, collector.episodes(), &pooled, &statistics);
        drop(pooled);
        let after = Round { policies: &adapted, samples: &learner.collect(collector, &adapted.actor())? };

        // One trust-region step over everything, with the noise and Γ held fixed.
        let prior_inputs = if learner.settings.shared.step.rate == 0.0 { &[][..] } else { &prior_inputs };
        let rest = &self.parameters[learner.network.parameter_count()..];
        let map = self
            .proposal
            .map(|proposal| ProposalMap::new(proposal, &learner.executor, rest, prior_inputs, &clouds));
        let adaptation = Adaptation {
            rounds: batches.iter().map(|samples| Round { policies: &prior, samples }).collect(),
            is_pooled: true,
            particles: map.as_ref().map(|map| map as &dyn ParticleMap),
        };
        let problem = learner.problem(collector, adaptation, after);
        let result = match self.proposal.filter(|proposal| proposal.settings.elbo_weight > 0.0) {
            Some(proposal) => {
                solve(&Regularised::new(&problem, proposal, &clouds, &self.parameters), after, collector)
            }
            None => solve(&problem, after, collector),
        };
        Ok((result, statistics))
    }
}

/// An estimate of the bytes that the proposal takes, with its particles and their kernel matrices.
pub(super) fn memory(settings: DamsSettings, workload: &Workload) -> f64 {
    let &Workload { network, tasks, episodes, threads, .. } = workload;
    let Some(proposal) = Proposal::new(settings, network.particle_size()) else { return 0.0 };
    PARAMETER * proposal.layout().size() as f64
        + 250.0 * tasks * episodes * network.particle_size() as f64
        + 24.0 * threads * episodes * episodes
}

/// The layout of [`ScoreDams::parameters`].
fn layout(learner: &Learner, proposal: Option<Proposal>) -> Layout {
    learner.network.layout.clone().then(&proposal.map(|proposal| proposal.layout()).unwrap_or_default())
}

impl Agent for ScoreDams {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let mut parameters = self.parameters.clone();
        let mut optimizer = self.optimizer.clone();
        let diagnostics;
        (diagnostics, self.statistics) = self.collect_problem(collector, |problem, after, collector| {
            let mut diagnostics =
                optimizer.improve_meta(&self.learner, collector, &mut parameters, problem, after.samples);
            diagnostics
                .extend(self.proposal.map(|proposal| ("particle_std", proposal.spread(after.policies))));
            diagnostics
        })?;
        self.parameters = parameters;
        self.optimizer = optimizer;
        Ok(diagnostics)
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        // Step k explores with draw k, and all tests share the draw that no step can reach.
        let test = usize::MAX - 1;
        let nothing = PooledEvidence::default();
        let mut explored = Explored::default();
        let mut actors = vec![self.act(collector, test, episodes, &nothing, &self.statistics).0.actor()];
        for done in 0..steps {
            let (prior, _) = self.act(collector, done, collector.episodes(), &nothing, &self.statistics);
            Self::explore(collector, prior, &mut explored)?;
            let (pooled, _) = self.pool(collector, &explored);
            actors.push(self.act(collector, test, episodes, &pooled, &self.statistics).0.actor());
            if explored.episodes[0].len() >= BASELINE_EPISODES {
                explored = Explored { earlier: pooled, ..Explored::default() };
            }
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        let mut saver = Saver::default();
        saver.blocks("", &layout(&self.learner, self.proposal), &self.parameters);
        self.optimizer.save(&mut saver);
        self.statistics.save(&mut saver);
        saver.0
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.parameters = loader.blocks("", &layout(&self.learner, self.proposal))?;
        self.optimizer.load(&mut loader)?;
        self.statistics.load(&mut loader)?;
        loader.finish()
    }
}
