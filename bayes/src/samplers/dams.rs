//! DAMS in the sample parameterisation: the NIAF proposes the samples themselves, and the adapter
//! says which way each should move (eq. 7), which trains the NIAF (eq. 8).
//!
//! The adapter sees only scores, which say nothing of how much mass a distant mode should have, so
//! on its own it lets modes drain away. As in the paper's Algorithm 1, the gradient of the ELBO
//! `ln p(z) − ln q(z)` is added, whose exact `ln q` restores them.

use rand::Rng;

use super::{Sampler, StepInfo, Target};
use crate::dams::{Adapter, MetaSampler};
use quickpaw_nn::Adam;
use quickpaw_nn::Device;

/// The meta sampler with its adapter. To adapt it, step it, or a clone of it, on a new target.
#[derive(Debug, Clone)]
pub struct Dams {
    device: Device,
    meta_sampler: MetaSampler,
    parameters: Vec<f64>,
    adam: Adam,
    adapter: Adapter,
    /// Adam's learning rate. A falling one lets the samples settle.
    pub rate: f64,
    /// The weight of the ELBO's gradient beside the adapter's. It starts at 1, and 0 is eq. 8 alone.
    pub elbo_weight: f64,
    samples: Vec<f64>,
    /// The scores of `samples`, once a step has been taken.
    scores: Option<Vec<f64>>,
    /// Whether Γ is the target's context.
    is_conditioned: bool,
}

impl Dams {
    /// `count` particles of `dimensions` numbers each, which start near N(0, `spread`²). `rate` is
    /// Adam's, on the flow.
    ///
    /// # Panics
    /// If `dimensions` is 0.
    pub fn new(
        [count, dimensions]: [usize; 2],
        spread: f64,
        adapter: Adapter,
        rate: f64,
        device: &Device,
        rng: &mut dyn Rng,
    ) -> Self {
        let meta_sampler = MetaSampler::of_samples(dimensions, 2 * dimensions, spread);
        let parameters = meta_sampler.layout.initial(rng);
        let inputs = meta_sampler.inputs(count, None, rng);
        let samples = meta_sampler.particles(device, &parameters, &inputs);
        let adam = Adam::for_vector(parameters.len());
        Self {
            device: device.clone(),
            meta_sampler,
            parameters,
            adam,
            adapter,
            rate,
            elbo_weight: 1.0,
            samples,
            scores: None,
            is_conditioned: false,
        }
    }

    /// An untrained sampler like this one, whose Γ is [`Target::context`], of `size` numbers, and not the last
    /// samples and their scores. Stepped on many targets of a family, it learns to start near a new one.
    /// Its `step` panics if a context has another size.
    pub fn conditioned(mut self, size: usize, rng: &mut dyn Rng) -> Self {
        let MetaSampler { niaf, spread, .. } = &self.meta_sampler;
        self.meta_sampler = MetaSampler::of_samples(niaf.dimensions(), size, *spread);
        self.parameters = self.meta_sampler.layout.initial(rng);
        Self { adam: Adam::for_vector(self.parameters.len()), is_conditioned: true, ..self }
    }
}

impl Sampler for Dams {
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo {
        let Self { meta_sampler, parameters, .. } = &*self;
        let dimensions = target.dimensions();
        let last = self.scores.as_deref().map(|scores| [&self.samples[..], scores]);
        let count = self.samples.len() / dimensions;
        let inputs = match self.is_conditioned {
            true => meta_sampler.inputs_given(count, &target.context(), rng),
            false => meta_sampler.inputs(count, last, rng),
        };
        let samples = meta_sampler.particles(&self.device, parameters, &inputs);
        let scores = target.scores(&samples, rng);
        let mut velocities = self.adapter.velocities(&samples, &scores, dimensions);
        // These are fresh draws, so a particle's pull on itself, which nothing repels, would only
        // bias them toward the modes.
        let share = dimensions as f64 / samples.len() as f64;
        velocities
            .iter_mut()
            .zip(&scores)
            .for_each(|(velocity, score)| *velocity += (self.elbo_weight - share) * score);
        let gradient = meta_sampler.vector_jacobian_product(
            &self.device,
            parameters,
            &inputs,
            &velocities,
            self.elbo_weight,
        );
        self.adam.ascend(&mut self.parameters, &gradient, self.rate);
        let info = StepInfo::of(&scores);
        self.samples = samples;
        self.scores = Some(scores);
        info
    }

    fn samples(&self) -> &[f64] {
        &self.samples
    }
}
