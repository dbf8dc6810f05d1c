//! From noise and task information to particles:
//!
//! `z_i = 1 + particle_std · NIAF(ε_i; Γ) + learned_step · ΓB + score_step · Γ + repulsion · r_i`
//!
//! The last two terms are the adapter's step (eq. 4–8), and stand behind a stop-gradient.

use nalgebra::{DMatrix, DMatrixView};
use quickpaw_bayes::Adapter;
use quickpaw_envs::Stream;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::flow::Flow;
use super::settings::DamsSettings;
use crate::backend::{Backend, Draws, Sampler};
use crate::meta::{ParticleMap, Particles};
use crate::vector::{add_scaled, dot, mean, scaled};
use crate::{Actor, Workers};

/// Particles that go through the flow together: enough to pay for unpacking its parameters.
const GROUP: usize = 100;

/// The meta sampler. Its parameters are the flow's, then `B`, then the ELBO's auxiliary posterior.
#[derive(Debug, Clone, Copy)]
pub(super) struct Proposal {
    pub settings: DamsSettings,
    pub flow: Flow,
}

/// What is held fixed of one task's particles.
pub(super) struct Cloud {
    /// A row `[ε, Γ]` for each particle.
    pub inputs: Vec<f64>,
    /// A row for each particle: 1 plus the adapter's step.
    pub offsets: Vec<f64>,
}

impl Proposal {
    pub fn new(settings: DamsSettings, dimensions: usize) -> Option<Self> {
        // Γ is the score, the mean return, and their product if it has any weight.
        let context = dimensions + 1 + if settings.product_weight > 0.0 { dimensions } else { 0 };
        Some(Self { settings, flow: Flow::new(settings.sampler, dimensions, context)? })
    }

    pub fn blocks(&self) -> Vec<(String, [usize; 2])> {
        let flow = self.flow.blocks().into_iter().map(|(name, shape)| (format!("sampler.{name}"), shape));
        let shift = ("sampler.shift".to_owned(), [self.flow.context(), self.flow.dimensions()]);
        let auxiliary = ["probe", "mean", "spread"]
            .map(|name| (format!("auxiliary.{name}"), [1, self.flow.dimensions()]));
        flow.chain([shift]).chain(auxiliary).collect()
    }

    pub fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        let dimensions = self.flow.dimensions();
        let mut parameters = self.flow.initial(rng);
        parameters.resize(parameters.len() + self.flow.context() * dimensions, 0.0);
        parameters.extend((0..3 * dimensions).map(|_| rng.random_range(-0.1..0.1)));
        parameters
    }

    /// The flow's parameters, and `B` with a column for each number of Γ.
    fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], DMatrixView<'a, f64>) {
        let (flow, rest) = parameters.split_at(self.flow.parameter_count());
        (flow, DMatrixView::from_slice(rest, self.flow.dimensions(), self.flow.context()))
    }

    pub fn sampler(&self, backend: &dyn Backend, parameters: &[f64]) -> Box<dyn Sampler> {
        self.flow.sampler(backend, self.split(parameters).0)
    }

    fn context<'a>(&self, cloud: &'a Cloud) -> DMatrixView<'a, f64> {
        DMatrixView::from_slice(&cloud.inputs[self.flow.dimensions()..], self.flow.context(), 1)
    }

    /// `particle_std · flowed + learned_step · ΓB`, which is linear in `flowed` and `B`.
    fn combine(&self, cloud: &Cloud, flowed: &[f64], parameters: &[f64]) -> Vec<f64> {
        let shift = self.split(parameters).1 * self.context(cloud);
        let mut particles = scaled(self.settings.particle_std, flowed);
        for particle in particles.chunks_exact_mut(self.flow.dimensions()) {
            add_scaled(particle, self.settings.learned_step, shift.as_slice());
        }
        particles
    }

    /// One task's cloud and its particles: the prior's without a `context`, else the adapted ones.
    pub fn draw(
        &self,
        sampler: &dyn Sampler,
        parameters: &[f64],
        stream: Stream,
        count: usize,
        context: Option<Vec<f64>>,
    ) -> (Cloud, Vec<f64>) {
        let (dimensions, is_adapting, mut rng) = (self.flow.dimensions(), context.is_some(), stream.rng());
        let mut context = context.unwrap_or_else(|| vec![0.0; dimensions + 1]);
        context.extend(scaled(self.settings.product_weight * context[dimensions], &context[..dimensions]));
        context.truncate(self.flow.context());
        context[dimensions] *= self.settings.return_weight;
        let mut cloud = Cloud { inputs: Vec::new(), offsets: vec![1.0; count * dimensions] };
        for (index, offset) in cloud.offsets.chunks_exact_mut(dimensions).enumerate() {
            if index % self.settings.max_particles == 0 {
                rng = stream.rng();
            }
            cloud.inputs.extend((0..dimensions).map(|_| rng.sample::<f64, _>(StandardNormal)));
            cloud.inputs.extend(&context);
            add_scaled(offset, self.settings.score_step, &context);
        }
        let mut particles = self.combine(&cloud, &sampler.sample(&cloud.inputs), parameters);
        if is_adapting && self.settings.repulsion > 0.0 {
            // All particles share one score, so only the kernel terms are left to compute.
            let repulsion =
                Adapter::new(1.0, 1e-4).velocities(&particles, &vec![0.0; particles.len()], dimensions);
            // The kernel's push grows as particles near one another. A step never outruns their spread.
            let reach = (variance(&particles, dimensions) * particles.len() as f64
                / dot(&repulsion, &repulsion))
            .sqrt();
            add_scaled(&mut cloud.offsets, self.settings.repulsion.min(reach), &repulsion);
        }
        add_scaled(&mut particles, 1.0, &cloud.offsets);
        (cloud, particles)
    }

    /// The root of the mean variance among a task's particles.
    pub fn spread(&self, actor: &Actor) -> f64 {
        mean(actor.points.iter().map(|point| variance(&point.particles, self.flow.dimensions()))).sqrt()
    }
}

/// Among particles, as a mean over their dimensions.
fn variance(particles: &[f64], dimensions: usize) -> f64 {
    mean((0..dimensions).map(|dimension| {
        let values = || particles[dimension..].iter().step_by(dimensions).copied();
        let centre = mean(values());
        mean(values().map(|value| (value - centre).powi(2)))
    }))
}

/// The particles of an iteration as a function of the proposal's parameters.
pub(super) struct Clouds<'a> {
    proposal: Proposal,
    backend: &'a dyn Backend,
    workers: &'a Workers,
    /// At the old parameters.
    sampler: Box<dyn Sampler>,
    parameter_count: usize,
    tasks: usize,
    /// Every task's adapted cloud, then every task's prior one if an inner step needs them.
    clouds: Vec<&'a Cloud>,
    /// Clouds to a group, and each group's inputs.
    size: usize,
    groups: Vec<Draws>,
}

impl<'a> Clouds<'a> {
    pub fn new(
        proposal: Proposal,
        backend: &'a dyn Backend,
        workers: &'a Workers,
        parameters: &[f64],
        prior: &'a [Cloud],
        adapted: &'a [Cloud],
    ) -> Self {
        let (sampler, clouds): (_, Vec<_>) =
            (proposal.sampler(backend, parameters), adapted.iter().chain(prior).collect());
        let size = GROUP.div_ceil(adapted[0].offsets.len() / proposal.flow.dimensions());
        let inputs =
            |group: &[&Cloud]| group.iter().map(|cloud| &cloud.inputs[..]).collect::<Vec<_>>().concat();
        Self {
            proposal,
            backend,
            workers,
            sampler,
            parameter_count: parameters.len(),
            tasks: adapted.len(),
            groups: clouds.chunks(size).map(inputs).map(Draws::new).collect(),
            size,
            clouds,
        }
    }

    /// Runs `work` on groups of clouds: it gets the first one's index, the clouds and their inputs.
    fn in_groups<T: Send>(
        &self,
        work: impl Fn(usize, &[&Cloud], &Draws) -> T + Sync,
        take: impl FnMut(T) + Send,
    ) {
        let groups: Vec<_> = self.clouds.chunks(self.size).collect();
        let of_group = |index: usize| work(index * self.size, groups[index], &self.groups[index]);
        self.workers.run(groups.len(), of_group, take);
    }

    /// `finish` turns each cloud's share of what `flow` gives into particles or their tangents.
    fn each(
        &self,
        flow: impl Fn(&Draws) -> Vec<f64> + Sync,
        finish: impl Fn(&Cloud, &[f64]) -> Vec<f64> + Sync,
    ) -> Vec<Particles> {
        let mut all = Vec::new();
        let of_group = |_, clouds: &[&Cloud], draws: &Draws| {
            let flowed = flow(draws);
            clouds
                .iter()
                .zip(flowed.chunks(clouds[0].offsets.len()))
                .map(|(cloud, flowed)| finish(cloud, flowed))
                .collect()
        };
        self.in_groups(of_group, |group: Vec<_>| all.extend(group));
        let mut prior = all.split_off(self.tasks).into_iter();
        all.into_iter()
            .map(|adapted| Particles { prior: prior.next().unwrap_or_default(), adapted })
            .collect()
    }
}

impl ParticleMap for Clouds<'_> {
    fn at(&self, parameters: &[f64]) -> Vec<Particles> {
        let sampler = self.proposal.sampler(self.backend, parameters);
        self.each(
            |draws| sampler.sample(&draws.inputs),
            |cloud, flowed| {
                let mut particles = self.proposal.combine(cloud, flowed, parameters);
                add_scaled(&mut particles, 1.0, &cloud.offsets);
                particles
            },
        )
    }

    fn push_forward(&self, tangent: &[f64]) -> Vec<Particles> {
        let flow = self.proposal.split(tangent).0;
        self.each(
            |draws| self.sampler.push_forward(draws, flow),
            |cloud, flowed| self.proposal.combine(cloud, flowed, tangent),
        )
    }

    fn pull_back(&self, cotangents: &[Particles]) -> Vec<f64> {
        let Proposal { settings, flow } = self.proposal;
        let adapted = cotangents.iter().map(|particles| &particles.adapted[..]);
        let cotangents: Vec<_> =
            adapted.chain(cotangents.iter().map(|particles| &particles.prior[..])).collect();
        let of_group = |first: usize, clouds: &[&Cloud], draws: &Draws| {
            let cotangents = &cotangents[first..][..clouds.len()];
            let mut shift = DMatrix::zeros(flow.dimensions(), flow.context());
            for (cloud, cotangent) in clouds.iter().zip(cotangents) {
                let total = DMatrixView::from_slice(
                    cotangent,
                    flow.dimensions(),
                    cotangent.len() / flow.dimensions(),
                )
                .column_sum();
                shift.ger(settings.learned_step, &total, &self.proposal.context(cloud).column(0), 1.0);
            }
            (self.sampler.pull_back(draws, &cotangents.concat()), shift)
        };
        let mut sum = vec![0.0; self.parameter_count];
        self.in_groups(of_group, |(flowed, shift)| {
            add_scaled(&mut sum, settings.particle_std, &flowed);
            add_scaled(&mut sum[flowed.len()..], 1.0, shift.as_slice());
        });
        sum
    }
}
