//! DAMS for control (Wang et al. 2020): each episode's policy has a particle `z` that scales the
//! inputs of its second layer. A flow proposes particles, conditioned on what a first batch reveals
//! of the task, and the adapter moves them toward higher return.

mod clouds;
mod context;
mod elbo;
mod flow;
mod particles;
mod settings;

use quickpaw_envs::Error;
use rand::RngExt;
use rand_distr::StandardNormal;

use self::clouds::Clouds;
use self::context::{Evidence, Statistics};
use self::elbo::Regularised;
use self::particles::{Cloud, Proposal};
pub(crate) use self::settings::DamsSettings;
use crate::agent::{gather, scatter};
use crate::meta::{Adaptation, MetaProblem, ParticleMap, Round};
use crate::trpo::Problem;
use crate::vector::{add_scaled, storable};
use crate::{Actor, Agent, Arena, Diagnostics, Learner, Phase, Samples, Tensors};

pub(crate) struct Dams {
    learner: Learner,
    /// Without it there are no particles, and only the inner step adapts.
    proposal: Option<Proposal>,
    /// The network's weights, then the proposal's parameters.
    pub parameters: Vec<f64>,
    pub statistics: Statistics,
}

/// What the batches so far have revealed of each task.
#[derive(Default)]
struct Findings {
    evidence: Vec<Evidence>,
    batches: usize,
}

impl Dams {
    pub fn new(learner: Learner, settings: DamsSettings) -> Self {
        let size = learner.network.particle_size();
        let mut parameters = learner.initial_weights();
        let proposal = Proposal::new(settings, size);
        parameters.extend(
            proposal.iter().flat_map(|proposal| proposal.initial(&mut learner.stream.named("sampler").rng())),
        );
        Self { statistics: Statistics::new(size), parameters: storable(&parameters), learner, proposal }
    }

    /// Step 1: particles for `episodes` of every task, from noise that belongs to `draw`. Before
    /// any evidence, Γ = 0. With evidence this is step 4, the adaptation.
    fn act(
        &self,
        arena: &Arena,
        draw: usize,
        episodes: usize,
        findings: &Findings,
        statistics: &Statistics,
    ) -> (Actor, Vec<Cloud>) {
        let Learner { network, backend, settings, workers, .. } = &self.learner;
        let evidence = &findings.evidence;
        let (weights, rest) = self.parameters.split_at(network.parameter_count());
        let mut actor = self.learner.actor(vec![weights.to_vec(); arena.tasks()]);
        for (task, (point, noise)) in actor.points.iter_mut().zip(&mut actor.noise).enumerate() {
            if let Some(evidence) = evidence.get(task) {
                add_scaled(&mut point.weights, settings.rate(findings.batches - 1, 1.0), &evidence.gradient);
            }
            let mut rng = arena.stream(task).at(draw).named("weights").rng();
            noise.extend(network.log_sigma().map(|_| rng.sample::<f32, _>(StandardNormal)));
        }
        let Some(proposal) = self.proposal else { return (actor, vec![]) };
        let sampler = proposal.sampler(&**backend, rest);
        let of_group = |tasks: std::ops::Range<usize>| {
            let cloud = |task: usize| {
                let context = evidence.get(task).map(|evidence| statistics.context(evidence));
                proposal.cloud(arena.stream(task).at(draw).named("particles"), episodes, context)
            };
            proposal.draw(&*sampler, rest, tasks.map(cloud).collect(), !evidence.is_empty())
        };
        let (clouds, particles): (_, Vec<_>) = workers
            .during(Phase::Adaptation, || self.learner.map_groups(arena.tasks(), of_group))
            .into_iter()
            .unzip();
        actor.points.iter_mut().zip(particles).for_each(|(point, particles)| point.particles = particles);
        (actor, clouds)
    }

    /// Step 2: a batch from the prior, and each task's score. The statistics describe the prior's
    /// scores and no other policy's, so every step explores with the prior, and pools its evidence
    /// with that of the steps before.
    fn explore(
        &self,
        arena: &mut Arena,
        prior: &Actor,
        findings: &mut Findings,
    ) -> Result<Vec<Samples>, Error> {
        let Learner { settings, network, .. } = &self.learner;
        let samples = arena.collect(prior, settings.discount, settings.inner_gae_lambda)?;
        let gradients = self.learner.full_gradients(prior, &samples).into_iter().zip(&samples);
        let mut evidence: Vec<_> = gradients
            .map(|(gradient, samples)| Evidence::new(gradient, samples, network.particle_size()))
            .collect();
        evidence
            .iter_mut()
            .zip(&findings.evidence)
            .for_each(|(new, earlier)| new.pool(earlier, findings.batches));
        *findings = Findings { evidence, batches: findings.batches + 1 };
        Ok(samples)
    }

    /// Collects an iteration's batches, and hands the problem that they pose to `solve`, along with
    /// the adapted policies and their batch.
    pub fn pose<T>(
        &self,
        arena: &mut Arena,
        solve: impl FnOnce(&dyn Problem, Round) -> T,
    ) -> Result<(T, Statistics), Error> {
        let draw = 0;
        let learner = &self.learner;
        let mut findings = Findings::default();
        let (prior, prior_clouds) = self.act(arena, draw, arena.episodes(), &findings, &self.statistics);
        let batches = (0..learner.settings.inner_steps).map(|_| self.explore(arena, &prior, &mut findings));
        let batches = batches.collect::<Result<Vec<_>, _>>()?;
        // Step 3: what all tasks share says nothing about any of them.
        let statistics = self.statistics.updated(&findings.evidence);
        // The same noise before and after keeps ratios and the KL exact.
        let (adapted, clouds) = self.act(arena, draw, arena.episodes(), &findings, &statistics);
        drop(findings);
        let after = Round { actor: &adapted, samples: &learner.collect(arena, &adapted)? };

        // One trust-region step over everything, with the noise and Γ held fixed.
        let prior_clouds = if learner.settings.step.rate == 0.0 { &[][..] } else { &prior_clouds };
        let rest = &self.parameters[learner.network.parameter_count()..];
        let map = self.proposal.map(|proposal| {
            Clouds::new(proposal, &*learner.backend, &learner.workers, rest, prior_clouds, &clouds)
        });
        let adaptation = Adaptation {
            rounds: batches.iter().map(|samples| Round { actor: &prior, samples }).collect(),
            is_pooled: true,
            particles: map.as_ref().map(|map| map as &dyn ParticleMap),
        };
        let problem = MetaProblem::new(learner, arena, adaptation, after);
        let result = match self.proposal.filter(|proposal| proposal.settings.elbo_weight > 0.0) {
            Some(proposal) => solve(&Regularised::new(&problem, proposal, &clouds, &self.parameters), after),
            None => solve(&problem, after),
        };
        Ok((result, statistics))
    }

    fn blocks(&self) -> Vec<(String, [usize; 2])> {
        let proposal = self.proposal.iter().flat_map(Proposal::blocks);
        self.learner.network.blocks().into_iter().chain(proposal).chain(self.statistics.blocks()).collect()
    }
}

impl Agent for Dams {
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error> {
        let mut parameters = self.parameters.clone();
        let learner = &self.learner;
        let diagnostics;
        (diagnostics, self.statistics) = self.pose(arena, |problem, after| {
            let mut diagnostics = learner.trpo.step(problem, &mut parameters, &learner.workers);
            diagnostics.push(("entropy", learner.entropy(after.samples)));
            diagnostics.extend(self.proposal.map(|proposal| ("particle_std", proposal.spread(after.actor))));
            diagnostics
        })?;
        self.parameters = parameters;
        Ok(diagnostics)
    }

    fn adapt(&self, arena: &mut Arena, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        // Step k explores with draw k, and all tests share the draw that no step can reach.
        let test = usize::MAX - 1;
        let mut findings = Findings::default();
        let mut actors = vec![self.act(arena, test, episodes, &findings, &self.statistics).0];
        for done in 0..steps {
            let (prior, _) = self.act(arena, done, arena.episodes(), &Findings::default(), &self.statistics);
            self.explore(arena, &prior, &mut findings)?;
            actors.push(self.act(arena, test, episodes, &findings, &self.statistics).0);
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        scatter(&self.blocks(), &[self.parameters.clone(), self.statistics.values()].concat())
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut values = gather(&self.blocks(), state)?;
        self.statistics = Statistics::from_values(&values.split_off(self.parameters.len()));
        self.parameters = values;
        Ok(())
    }
}
