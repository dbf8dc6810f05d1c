//! DAMS for control (Wang et al. 2020): each episode's policy has a particle `z` that scales the
//! inputs of its second layer. A flow proposes particles, conditioned on what a first batch reveals
//! of the task, and the adapter moves them toward higher return.

mod context;
mod elbo;
mod flow;
mod particles;
mod settings;

use quickpaw_envs::{Error, Spaces, Stream};
use rand::RngExt;
use rand_distr::StandardNormal;

use self::context::{Evidence, Statistics};
use self::elbo::Regularised;
use self::particles::{Cloud, Clouds, Proposal};
pub(crate) use self::settings::DamsSettings;
use crate::agent::{gather, scatter};
use crate::backend::{Backend, Point};
use crate::meta::{MetaProblem, ParticleMap, Round};
use crate::network::Network;
use crate::samples::Samples;
use crate::settings::Shared;
use crate::trpo::{Problem, Trpo};
use crate::vector::{add_scaled, storable};
use crate::{Actor, Agent, Arena, Diagnostics, LearnerSettings, Phase, Tensors, Workers};

pub(crate) struct Dams {
    settings: Shared,
    trpo: Trpo,
    network: Network,
    /// Without it there are no particles, and only the inner step adapts.
    proposal: Option<Proposal>,
    backend: Box<dyn Backend>,
    workers: Workers,
    /// The network's weights, then the proposal's parameters.
    pub parameters: Vec<f64>,
    pub statistics: Statistics,
}

impl Dams {
    pub fn new(settings: &LearnerSettings, spaces: &Spaces, stream: Stream, workers: Workers) -> Self {
        let network = settings.shared.network(spaces, settings.dams.has_weight_noise());
        let proposal = Proposal::new(settings.dams, network.particle_size());
        let mut parameters = network.initial(&mut stream.named("policy").rng());
        parameters.extend(
            proposal.iter().flat_map(|proposal| proposal.initial(&mut stream.named("sampler").rng())),
        );
        Self {
            settings: settings.shared.clone(),
            trpo: settings.trpo,
            statistics: Statistics::new(network.particle_size()),
            backend: settings.backend(&network),
            parameters: storable(&parameters),
            network,
            proposal,
            workers,
        }
    }

    /// Step 1: particles for `episodes` of every task, from noise that belongs to `draw`. Before
    /// any evidence, Γ = 0. With evidence this is step 4, the adaptation.
    fn act(
        &self,
        arena: &Arena,
        draw: usize,
        episodes: usize,
        evidence: &[Evidence],
        statistics: &Statistics,
    ) -> (Actor, Vec<Cloud>) {
        let (weights, rest) = self.parameters.split_at(self.network.parameter_count());
        let sampler = self.proposal.map(|proposal| (proposal, proposal.sampler(&*self.backend, rest)));
        let of_task = |task: usize| {
            let stream = arena.stream(task).at(draw);
            let (mut point, mut cloud) = (Point { weights: weights.to_vec(), particles: vec![] }, None);
            if let Some(evidence) = evidence.get(task) {
                add_scaled(&mut point.weights, self.settings.step.rate, &evidence.gradient);
            }
            if let Some((proposal, sampler)) = &sampler {
                let context = evidence.get(task).map(|evidence| statistics.context(evidence));
                let drawn = proposal.draw(&**sampler, rest, stream.named("particles"), episodes, context);
                (cloud, point.particles) = (Some(drawn.0), drawn.1);
            }
            let mut rng = stream.named("weights").rng();
            let noise: Vec<f32> = self.network.log_sigma().map(|_| rng.sample(StandardNormal)).collect();
            (point, (noise, cloud))
        };
        let drawn = self.workers.during(Phase::Adaptation, || self.workers.map(arena.tasks(), of_task));
        let (points, (noise, clouds)): (_, (_, Vec<_>)) = drawn.into_iter().unzip();
        (Actor { network: self.network.clone(), points, noise }, clouds.into_iter().flatten().collect())
    }

    /// Step 2: a batch from the prior, and each task's score.
    fn explore(&self, arena: &mut Arena, prior: &Actor) -> Result<(Vec<Samples>, Vec<Evidence>), Error> {
        let samples = arena.collect(prior, self.settings.discount, self.settings.inner_gae_lambda)?;
        let of_task = |task: usize| {
            let gradient =
                self.backend.gradient(prior.job(task, &samples[task]), self.settings.step.objective);
            Evidence::new(gradient, &samples[task], self.network.particle_size())
        };
        let evidence = self.workers.during(Phase::Adaptation, || self.workers.map(samples.len(), of_task));
        Ok((samples, evidence))
    }

    /// Collects an iteration's batches, and hands the problem that they pose to `solve`, along with
    /// the adapted policies.
    pub fn pose<T>(
        &self,
        arena: &mut Arena,
        solve: impl FnOnce(&dyn Problem, &Actor) -> T,
    ) -> Result<(T, Statistics), Error> {
        let draw = 0;
        let (prior, prior_clouds) = self.act(arena, draw, arena.episodes(), &[], &self.statistics);
        let (first, evidence) = self.explore(arena, &prior)?;
        // Step 3: what all tasks share says nothing about any of them.
        let statistics = self.statistics.updated(&evidence);
        // The same noise before and after keeps ratios and the KL exact.
        let (adapted, clouds) = self.act(arena, draw, arena.episodes(), &evidence, &statistics);
        drop(evidence);
        let second = arena.collect(&adapted, self.settings.discount, self.settings.gae_lambda)?;

        // One trust-region step over everything, with the noise and Γ held fixed.
        let prior_clouds = if self.settings.step.rate == 0.0 { &[][..] } else { &prior_clouds };
        let rest = &self.parameters[self.network.parameter_count()..];
        let map = self.proposal.map(|proposal| {
            Clouds::new(proposal, &*self.backend, &self.workers, rest, prior_clouds, &clouds)
        });
        let problem = MetaProblem {
            backend: &*self.backend,
            workers: &self.workers,
            step: self.settings.step,
            particles: map.as_ref().map(|map| map as &dyn ParticleMap),
            before: Round { actor: &prior, samples: &first },
            after: Round { actor: &adapted, samples: &second },
            fisher: vec![],
        }
        .subsampled(self.trpo.fisher_fraction, arena);
        let result = match self.proposal.filter(|proposal| proposal.settings.elbo_weight > 0.0) {
            Some(proposal) => {
                solve(&Regularised::new(&problem, proposal, &clouds, &self.parameters), &adapted)
            }
            None => solve(&problem, &adapted),
        };
        Ok((result, statistics))
    }

    fn blocks(&self) -> Vec<(String, [usize; 2])> {
        let proposal = self.proposal.iter().flat_map(Proposal::blocks);
        self.network.blocks().into_iter().chain(proposal).chain(self.statistics.blocks()).collect()
    }
}

impl Agent for Dams {
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error> {
        let mut parameters = self.parameters.clone();
        let diagnostics;
        (diagnostics, self.statistics) = self.pose(arena, |problem, adapted| {
            let mut diagnostics = self.trpo.step(problem, &mut parameters, &self.workers);
            diagnostics.push(("entropy", adapted.entropy()));
            diagnostics.extend(self.proposal.map(|proposal| ("particle_std", proposal.spread(adapted))));
            diagnostics
        })?;
        self.parameters = parameters;
        Ok(diagnostics)
    }

    /// The statistics describe the prior's scores and no other policy's. So every step explores
    /// with the prior, and pools its evidence with that of the steps before.
    fn adapt(&self, arena: &mut Arena, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        // Step k explores with draw k, and all tests share the draw that no step can reach.
        let test = usize::MAX - 1;
        let (mut actors, mut pooled) =
            (vec![self.act(arena, test, episodes, &[], &self.statistics).0], Vec::<Evidence>::new());
        for done in 0..steps {
            let (prior, _) = self.act(arena, done, arena.episodes(), &[], &self.statistics);
            let mut evidence = self.explore(arena, &prior)?.1;
            evidence.iter_mut().zip(&pooled).for_each(|(new, earlier)| new.pool(earlier, done));
            pooled = evidence;
            actors.push(self.act(arena, test, episodes, &pooled, &self.statistics).0);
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
