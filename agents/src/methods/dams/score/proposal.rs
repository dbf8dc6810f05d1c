//! From noise and task information to particles:
//!
//! `z_i = 1 + particle_std · NIAF(ε_i; Γ) + learned_step · ΓB + score_step · Γ + repulsion · r_i`
//!
//! The last two terms are the adapter's step (eq. 4–8), and stand behind a stop-gradient.

use nalgebra::DMatrixView;
use quickpaw_bayes::Adapter;
use quickpaw_envs::Stream;
use quickpaw_nn::{Init, Layout};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::flow::{Flow, Sampler};
use super::{SamplerKind, ScoreConfig};
use crate::acting::TaskPolicies;
use crate::vector::{add_scaled, dot, mean, scaled};

/// The meta sampler. Its parameters are the flow's, then `B`, then the ELBO's auxiliary posterior.
pub(super) struct Proposal {
    pub settings: ScoreConfig,
    pub flow: Flow,
}

/// What is held fixed of one task's particles.
pub(super) struct ParticleInputs {
    /// A row `[ε, Γ]` for each particle.
    pub inputs: Vec<f64>,
    /// A row for each particle: 1 plus the adapter's step.
    pub offsets: Vec<f64>,
}

impl Proposal {
    pub fn new(settings: ScoreConfig, dimensions: usize) -> Option<Self> {
        // Γ is the score, the mean return, and their product if it has any weight.
        let context = dimensions + 1 + if settings.product_weight > 0.0 { dimensions } else { 0 };
        let flow = || Flow::new(settings.sampler == SamplerKind::Affine, dimensions, context);
        (settings.sampler != SamplerKind::None).then(|| Self { settings, flow: flow() })
    }

    pub fn layout(&self) -> Layout {
        let mut layout = self.flow.layout.clone();
        layout.add("sampler.shift", [self.flow.context, self.flow.dimensions], Init::Constant(0.0));
        for name in ["probe", "mean", "spread"] {
            layout.add(&format!("auxiliary.{name}"), [1, self.flow.dimensions], Init::Uniform(0.1));
        }
        layout
    }

    /// The flow's parameters, and `B` with a column for each number of Γ.
    pub fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], DMatrixView<'a, f64>) {
        let (flow, rest) = parameters.split_at(self.flow.layout.size());
        (flow, DMatrixView::from_slice(rest, self.flow.dimensions, self.flow.context))
    }

    pub fn context<'a>(&self, cloud: &'a ParticleInputs) -> DMatrixView<'a, f64> {
        DMatrixView::from_slice(&cloud.inputs[self.flow.dimensions..], self.flow.context, 1)
    }

    /// `particle_std · flowed + learned_step · ΓB`, which is linear in `flowed` and `B`.
    pub fn combine(&self, cloud: &ParticleInputs, flowed: &[f64], parameters: &[f64]) -> Vec<f64> {
        let shift = self.split(parameters).1 * self.context(cloud);
        let mut particles = scaled(self.settings.particle_std, flowed);
        for particle in particles.chunks_exact_mut(self.flow.dimensions) {
            add_scaled(particle, self.settings.learned_step, shift.as_slice());
        }
        particles
    }

    /// One task's cloud of `count` particles: the prior's without a `context`, else the adapted one.
    pub fn cloud(&self, stream: Stream, count: usize, context: Option<Vec<f64>>) -> ParticleInputs {
        let dimensions = self.flow.dimensions;
        let mut rng = stream.rng();
        let mut context = context.unwrap_or_else(|| vec![0.0; dimensions + 1]);
        context.extend(scaled(self.settings.product_weight * context[dimensions], &context[..dimensions]));
        context.truncate(self.flow.context);
        context[dimensions] *= self.settings.return_weight;
        let mut cloud = ParticleInputs { inputs: Vec::new(), offsets: vec![1.0; count * dimensions] };
        for (index, offset) in cloud.offsets.chunks_exact_mut(dimensions).enumerate() {
            if index % self.settings.max_particles == 0 {
                rng = stream.rng();
            }
            cloud.inputs.extend((0..dimensions).map(|_| rng.sample::<f64, _>(StandardNormal)));
            cloud.inputs.extend(&context);
            add_scaled(offset, self.settings.score_step, &context);
        }
        cloud
    }

    /// The particles of each of `clouds`. While `is_adapting`, the repulsion joins their offsets.
    pub fn draw(
        &self,
        sampler: &Sampler,
        parameters: &[f64],
        clouds: Vec<ParticleInputs>,
        is_adapting: bool,
    ) -> Vec<(ParticleInputs, Vec<f64>)> {
        let flowed =
            sampler.sample(&clouds.iter().map(|cloud| &cloud.inputs[..]).collect::<Vec<_>>().concat());
        let shares = flowed.chunks(clouds[0].offsets.len());
        clouds
            .into_iter()
            .zip(shares)
            .map(|(cloud, flowed)| self.apply_adapter(cloud, flowed, parameters, is_adapting))
            .collect()
    }

    fn apply_adapter(
        &self,
        mut cloud: ParticleInputs,
        flowed: &[f64],
        parameters: &[f64],
        is_adapting: bool,
    ) -> (ParticleInputs, Vec<f64>) {
        let mut particles = self.combine(&cloud, flowed, parameters);
        let dimensions = self.flow.dimensions;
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
    pub fn spread(&self, policies: &TaskPolicies) -> f64 {
        mean(policies.params.iter().map(|own| variance(&own.particles, self.flow.dimensions))).sqrt()
    }
}

/// The variance among particles, as a mean over their dimensions.
fn variance(particles: &[f64], dimensions: usize) -> f64 {
    mean((0..dimensions).map(|dimension| {
        let values = || particles[dimension..].iter().step_by(dimensions).copied();
        let centre = mean(values());
        mean(values().map(|value| (value - centre).powi(2)))
    }))
}
