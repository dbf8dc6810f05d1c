//! DAMS in the multiplicative parameterisation (eq. 3): an image classifier whose last layer, or every
//! layer, has the weights `W_ij ~ N(z_i μ_ij, σ_ij²)`, with particles `z` from the NIAF. The ELBO trains the
//! network, and together with the adapter (eq. 8) the NIAF.

mod cnn;
mod encoder;
mod objective;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::Rng;

pub use self::cnn::Cnn;
pub use self::encoder::EncodedClassifier;
use crate::dams::{Adapter, MetaSampler};
use crate::random::normals;
use quickpaw_nn::Device;

/// Particles start as `1 + SPREAD · ε`.
const SPREAD: f64 = 0.1;
const INITIAL_LOG_SIGMA: f64 = -4.0;

fn parameter_count(shapes: &[[usize; 2]]) -> usize {
    shapes.iter().map(|[rows, columns]| rows * columns).sum()
}

/// Labelled images.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// The pixels of the images, one image after another.
    pub images: Vec<f64>,
    /// The class of each image.
    pub labels: Vec<usize>,
}

/// The shape of a classifier. Its parameters are a flat vector, which the caller keeps.
#[derive(Debug, Clone)]
pub struct Classifier {
    device: Device,
    cnn: Cnn,
    particles: usize,
    /// The numbers of the multiplicative layers, which reach to the last. A plain network has none.
    layers: Range<usize>,
    meta_sampler: MetaSampler,
    /// The weight of the ELBO's prior terms beside the mean log-likelihood.
    prior_weight: f64,
}

/// One draw of the particles and weight noise, and the scores that it leaves for the next
/// draw's Γ.
#[derive(Debug, Clone, Default)]
pub struct PosteriorDraw {
    inputs: Vec<f64>,
    particles: Vec<f64>,
    noise: Vec<f64>,
    /// The particles' scores, which are empty until a gradient has been taken.
    scores: Vec<f64>,
}

impl Classifier {
    /// A classifier with `particles` particles, for a data set of `examples`, which sets the weight of
    /// the prior. With 0 particles it is the plain network, and its objective the log-likelihood alone.
    pub fn new(cnn: Cnn, particles: usize, examples: f64, device: &Device) -> Self {
        let count = cnn.shapes().len() / 2;
        let inputs = cnn.shapes()[2 * count - 2][0];
        Self {
            device: device.clone(),
            cnn,
            particles,
            layers: count - usize::from(particles > 0)..count,
            meta_sampler: MetaSampler::of_multipliers(inputs, SPREAD),
            prior_weight: 1.0 / examples,
        }
    }

    /// The same classifier with every layer multiplicative, and one flow for all their `z`. Each particle
    /// is then a network of its own, so in training the images of a batch are dealt among them.
    pub fn on_every_layer(mut self) -> Self {
        if self.particles > 0 {
            self.layers.start = 0;
            self.meta_sampler =
                MetaSampler::of_multipliers(self.weight_shapes().map(|[inputs, _]| inputs).sum(), SPREAD);
        }
        self
    }

    /// The shape of each multiplicative layer's weights.
    fn weight_shapes(&self) -> impl Iterator<Item = [usize; 2]> {
        self.cnn.shapes().into_iter().step_by(2).skip(self.layers.start)
    }

    /// The network's blocks; then, for each multiplicative layer, `ln σ` and the three rows of the auxiliary
    /// posterior. The NIAF follows.
    fn shapes(&self) -> Vec<[usize; 2]> {
        let own = self
            .weight_shapes()
            .flat_map(|shape @ [inputs, _]| [shape, [1, inputs], [1, inputs], [1, inputs]]);
        self.cnn.shapes().into_iter().chain(own).collect()
    }

    /// Parts `parameters` into those of [`Self::shapes`] and the NIAF's.
    fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        parameters.split_at(parameter_count(&self.shapes()))
    }

    /// Parameters to start from. For one `rng`, the network's are the same with and without particles.
    pub fn initial(&self, rng: &mut dyn Rng) -> Vec<f64> {
        let mut parameters = self.cnn.initial(rng);
        for [inputs, outputs] in self.weight_shapes() {
            parameters.resize(parameters.len() + inputs * outputs, INITIAL_LOG_SIGMA);
            parameters.extend(normals(rng, 3 * inputs).iter().map(|x| 0.05 * x));
        }
        if self.particles > 0 {
            parameters.extend(self.meta_sampler.layout.initial(rng));
        }
        parameters
    }

    /// Starts the dense layers anew, for other classes, and keeps the convolutions and the flow.
    ///
    /// # Panics
    /// If `parameters` are another classifier's.
    pub fn reset_dense_layers(&self, parameters: &mut [f64], rng: &mut dyn Rng) {
        let fresh = self.initial(rng);
        let shapes = self.shapes();
        let network = 2 * self.layers.end;
        let first = self.cnn.filters.len();
        let posteriors = network + 4 * first.saturating_sub(self.layers.start);
        for blocks in [2 * first..network, posteriors..shapes.len()] {
            let range = parameter_count(&shapes[..blocks.start])..parameter_count(&shapes[..blocks.end]);
            parameters[range.clone()].copy_from_slice(&fresh[range]);
        }
    }

    /// Draws new particles and weight noise. The `last` draw on the same task gives Γ.
    ///
    /// # Panics
    /// If `parameters` or `last` are another classifier's.
    pub fn draw(&self, parameters: &[f64], last: Option<&PosteriorDraw>, rng: &mut dyn Rng) -> PosteriorDraw {
        if self.particles == 0 {
            return PosteriorDraw::default();
        }
        let last =
            last.filter(|last| !last.scores.is_empty()).map(|last| [&last.particles[..], &last.scores]);
        let inputs = self.meta_sampler.inputs(self.particles, last, rng);
        PosteriorDraw {
            particles: self.meta_sampler.particles(&self.device, self.split(parameters).1, &inputs),
            noise: normals(rng, parameter_count(&Vec::from_iter(self.weight_shapes()))),
            inputs,
            scores: vec![],
        }
    }

    /// The direction in which the parameters fit `batch` better, and the objective: the ELBO per
    /// example. Only the direction includes its `−ln q(z)`.
    ///
    /// # Panics
    /// If `parameters` or `draw` are another classifier's, or if the images do not fit the network or
    /// the labels.
    pub fn gradient(&self, parameters: &[f64], draw: &mut PosteriorDraw, batch: &Batch) -> (Vec<f64>, f64) {
        let (weights, flow) = self.split(parameters);
        let (mut gradient, value) = self.device.run(|graph| {
            let (leaves, objective) = self.objective(graph, weights, None, draw, batch);
            let value = objective.values()[0];
            (graph.gradient(objective, &leaves), value)
        });
        if self.particles > 0 {
            // The objective is a mean over particles and examples. A score is of one particle's sum.
            let count = self.particles as f64;
            let size = self.meta_sampler.niaf.dimensions();
            draw.scores = gradient
                .split_off(weights.len())
                .iter()
                .map(|slope| slope * count / self.prior_weight)
                .collect();
            let mut velocities = Adapter::new(1.0, 1e-4).velocities(&draw.particles, &draw.scores, size);
            // The ELBO's part, less each particle's pull on itself, as in `Dams::step`.
            let weight = 1.0 - 1.0 / count;
            velocities.iter_mut().zip(&draw.scores).for_each(|(velocity, score)| *velocity += weight * score);
            let pulled =
                self.meta_sampler.vector_jacobian_product(&self.device, flow, &draw.inputs, &velocities, 1.0);
            gradient.extend(pulled.iter().map(|slope| slope * self.prior_weight / count));
        }
        (gradient, value)
    }

    /// The objective's Hessian times `tangent`, with the particles held fixed: the NIAF's part is 0.
    ///
    /// # Panics
    /// As [`Self::gradient`] does, and if `tangent` is too short.
    pub fn hessian_product(
        &self,
        parameters: &[f64],
        draw: &PosteriorDraw,
        batch: &Batch,
        tangent: &[f64],
    ) -> Vec<f64> {
        let weights = self.split(parameters).0;
        let mut product = self.device.run(|graph| {
            let (leaves, objective) = self.objective(graph, weights, Some(tangent), draw, batch);
            graph.gradient(objective.tangent(), &leaves[..self.shapes().len()])
        });
        product.resize(parameters.len(), 0.0);
        product
    }

    /// A row of class probabilities for each image, as a mean over the particles.
    ///
    /// # Panics
    /// If `parameters` or `draw` are another classifier's, or if the images do not fit the network.
    pub fn predict(&self, parameters: &[f64], draw: &PosteriorDraw, images: &[f64]) -> Vec<f64> {
        let weights = self.split(parameters).0;
        let under = |draw: &PosteriorDraw| {
            self.device
                .run(|graph| self.record(graph, weights, None, draw, images).log_probabilities.exp().values())
        };
        let all = if self.layers.len() > 1 {
            let alone = |(index, particle): (usize, &[f64])| {
                // Turned noise is as good as a new draw of it.
                let mut noise = draw.noise.clone();
                noise.rotate_left(index % draw.noise.len());
                under(&PosteriorDraw { particles: particle.to_vec(), noise, ..PosteriorDraw::default() })
            };
            draw.particles.chunks(self.meta_sampler.niaf.dimensions()).enumerate().flat_map(alone).collect()
        } else {
            under(draw)
        };
        let count = self.particles.max(1);
        let size = all.len() / count;
        (0..size).map(|at| all[at..].iter().step_by(size).sum::<f64>() / count as f64).collect()
    }
}
