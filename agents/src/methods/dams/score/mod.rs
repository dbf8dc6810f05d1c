//! DAMS with the paper's Γ. Each episode has a particle. The flow proposes them, conditioned on the
//! score of a first batch, and the adapter moves them toward higher return.

mod config;
mod context;
mod elbo;
pub(crate) mod flow;
mod particle_map;
mod proposal;

use std::sync::Arc;

use quickpaw_envs::Error;
use quickpaw_nn::Layout;

pub(crate) use self::config::{SamplerKind, ScoreConfig};
use self::context::{Evidence, Statistics};
use self::elbo::Regularised;
use self::particle_map::ProposalMap;
use self::proposal::{ParticleInputs, Proposal};
use crate::acting::TaskPolicies;
use crate::data::Samples;
use crate::learner::{
    Adapted, Adapts, Agent, GradientAgent, InnerLoop, Learner, MethodConfig, PARAMETER, Solve, Workload,
};
use crate::optim::{Adaptation, Diagnostics, ParticleMap, Round};
use crate::policy::Network;
use crate::rollout::{Actor, Collector, Episode};
use crate::tensors::{Loader, Saver};
use crate::vector::{add_scaled, standard_normals};
use crate::workers::Phase;

/// With this many episodes a baseline no longer fits their noise. Later ones start another, so that
/// the cost of an adaptation step is bounded.
const BASELINE_EPISODES: usize = 20;

impl MethodConfig for ScoreConfig {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        let inner = ScoreDams::new(*self, &learner.network);
        Box::new(GradientAgent::new(learner, inner))
    }

    fn adapts(&self) -> Adapts {
        Adapts::ByGradient
    }

    fn network(&self, plain: Network) -> Network {
        if self.weight_noise { plain.with_weight_noise() } else { plain }
    }

    /// That of the proposal, with its particles and their kernel matrices.
    fn memory(&self, &Workload { network, tasks, episodes, threads, .. }: &Workload) -> f64 {
        let Some(proposal) = Proposal::new(*self, network.particle_size()) else { return 0.0 };
        PARAMETER * proposal.layout().size() as f64
            + 250.0 * tasks * episodes * network.particle_size() as f64
            + 24.0 * threads * episodes * episodes
    }

    fn device_numbers(&self, network: &Network, tape: f64) -> f64 {
        tape.max(5000.0 * network.particle_size() as f64)
    }
}

pub(crate) struct ScoreDams {
    /// Without it there are no particles, and only the inner step adapts.
    proposal: Option<Proposal>,
    statistics: Statistics,
}

/// Which particles to draw.
#[derive(Clone, Copy)]
struct Draw {
    /// The index of their noise.
    index: usize,
    /// How many each task gets.
    episodes: usize,
}

impl Draw {
    /// Step `k` explores with draw `k`, and all tests share one that no step can reach.
    fn for_tests(episodes: usize) -> Self {
        Self { index: usize::MAX - 1, episodes }
    }
}

/// What the prior has collected so far.
#[derive(Clone, Default)]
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
    pub fn new(settings: ScoreConfig, network: &Network) -> Self {
        let size = network.particle_size();
        Self { proposal: Proposal::new(settings, size), statistics: Statistics::new(size) }
    }

    /// Step 1: particles for every task. Before any evidence, Γ = 0. With evidence this is step 4, the adaptation.
    fn act(
        &self,
        learner: &Learner,
        parameters: &[f64],
        collector: &Collector,
        Draw { index: draw, episodes }: Draw,
        pooled: &PooledEvidence,
    ) -> (Arc<TaskPolicies>, Vec<ParticleInputs>) {
        let Learner { network, executor, settings, .. } = learner;
        let evidence = &pooled.evidence;
        let (weights, rest) = parameters.split_at(network.parameter_count());
        let mut policies = learner.policies(vec![weights.to_vec(); collector.tasks()]);
        for (task, (params, noise)) in policies.params.iter_mut().zip(&mut policies.noise).enumerate() {
            if let Some(evidence) = evidence.get(task) {
                add_scaled(
                    &mut params.weights,
                    settings.agent.rate(pooled.batches - 1, 1.0),
                    &evidence.gradient,
                );
            }
            let mut rng = collector.stream(task).at(draw).named("weights").rng();
            *noise = standard_normals(network.range(network.log_sigma).len(), &mut rng);
        }
        let Some(proposal) = &self.proposal else { return (Arc::new(policies), vec![]) };
        let sampler = proposal.flow.sampler(&executor.device, rest);
        let of_group = |tasks: std::ops::Range<usize>| {
            let cloud = |task: usize| {
                let context = evidence.get(task).map(|evidence| self.statistics.context(evidence));
                proposal.cloud(collector.stream(task).at(draw).named("particles"), episodes, context)
            };
            proposal.draw(&sampler, rest, tasks.map(cloud).collect(), !evidence.is_empty())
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
    fn pool(
        learner: &Learner,
        collector: &Collector,
        explored: &Explored,
    ) -> (PooledEvidence, Vec<Vec<Samples>>) {
        let Learner { settings, network, .. } = learner;
        let rounds = collector.pooled_rounds(&explored.episodes, &explored.sizes, settings.agent.inner_gae());
        let mut pooled = explored.earlier.clone();
        for (prior, samples) in explored.priors.iter().zip(&rounds) {
            let gradients = learner.full_gradients(prior, samples).into_iter().zip(samples);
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
}

impl InnerLoop for ScoreDams {
    fn layout(&self) -> Layout {
        self.proposal.as_ref().map(Proposal::layout).unwrap_or_default()
    }

    fn train(
        &mut self,
        learner: &Learner,
        parameters: &[f64],
        collector: &mut Collector,
        solve: Solve,
    ) -> Result<Diagnostics, Error> {
        // The same noise before and after keeps ratios and the KL exact.
        let draw = Draw { index: 0, episodes: collector.episodes() };
        let (prior, prior_inputs) =
            self.act(learner, parameters, collector, draw, &PooledEvidence::default());
        let mut explored = Explored::default();
        for _ in 0..learner.settings.agent.inner_steps {
            Self::explore(collector, prior.clone(), &mut explored)?;
        }
        let (pooled, batches) = Self::pool(learner, collector, &explored);
        drop(explored);
        // Step 3: what all tasks share says nothing about any of them.
        self.statistics = self.statistics.updated(&pooled.evidence);
        let (adapted, clouds) = self.act(learner, parameters, collector, draw, &pooled);
        drop(pooled);
        let after = Round { policies: &adapted, samples: &learner.collect(collector, &adapted.actor())? };

        // One trust-region step over everything, with the noise and Γ held fixed.
        let prior_inputs = if learner.settings.agent.step.rate == 0.0 { &[][..] } else { &prior_inputs };
        let rest = &parameters[learner.network.parameter_count()..];
        let proposal = self.proposal.as_ref();
        let map = proposal
            .map(|proposal| ProposalMap::new(proposal, &learner.executor, rest, prior_inputs, &clouds));
        let adaptation = Adaptation {
            rounds: batches.iter().map(|samples| Round { policies: &prior, samples }).collect(),
            is_pooled: true,
            particles: map.as_ref().map(|map| map as &dyn ParticleMap),
        };
        let problem = learner.problem(collector, adaptation, after);
        let mut diagnostics = match proposal.filter(|proposal| proposal.settings.elbo_weight > 0.0) {
            Some(proposal) => {
                solve(collector, &Regularised::new(&problem, proposal, &clouds, parameters), after.samples)
            }
            None => solve(collector, &problem, after.samples),
        };
        diagnostics.extend(proposal.map(|proposal| ("particle_std", proposal.spread(&adapted))));
        Ok(diagnostics)
    }

    fn start(&self, learner: &Learner, parameters: &[f64], collector: &Collector, episodes: usize) -> Actor {
        self.act(learner, parameters, collector, Draw::for_tests(episodes), &PooledEvidence::default())
            .0
            .actor()
    }

    fn step(
        &self,
        learner: &Learner,
        parameters: &[f64],
        collector: &mut Collector,
        before: &Adapted,
        episodes: usize,
    ) -> Result<Adapted, Error> {
        let so_far = before.evidence.as_ref().and_then(|evidence| evidence.downcast_ref::<Explored>());
        let mut explored = so_far.cloned().unwrap_or_default();
        let draw = Draw { index: before.steps, episodes: collector.episodes() };
        let (prior, _) = self.act(learner, parameters, collector, draw, &PooledEvidence::default());
        Self::explore(collector, prior, &mut explored)?;
        let (pooled, _) = Self::pool(learner, collector, &explored);
        let actor = self.act(learner, parameters, collector, Draw::for_tests(episodes), &pooled).0.actor();
        if explored.episodes[0].len() >= BASELINE_EPISODES {
            explored = Explored { earlier: pooled, ..Explored::default() };
        }
        Ok(Adapted { evidence: Some(Arc::new(explored)), ..before.then(actor) })
    }

    fn save(&self, saver: &mut Saver) {
        self.statistics.save(saver);
    }

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.statistics.load(loader)
    }
}
