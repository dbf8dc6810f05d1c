//! DAMS in the multiplicative parameterisation (eq. 3): an image classifier whose last layer has
//! the weights `W_ij ~ N(z_i μ_ij, σ_ij²)`, with particles `z` from the NIAF. The ELBO trains the
//! network, and the adapter the NIAF (eq. 8).

mod cnn;
#[cfg(test)]
mod tests;

use rand::Rng;

pub use self::cnn::Cnn;
use crate::dams::{Adapter, MetaSampler, MultiplicativeLayer};
use crate::graph::{Device, Graph, Var, parameter_count};
use crate::random::normals;

/// Particles start as `1 + SPREAD · ε`.
const SPREAD: f64 = 0.1;
const INITIAL_LOG_SIGMA: f64 = -4.0;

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
    meta_sampler: MetaSampler,
    /// The weight of the ELBO's prior terms beside the mean log-likelihood.
    prior_weight: f64,
}

/// One draw of the last layer's particles and weight noise, and the scores that it leaves for the next
/// draw's Γ.
#[derive(Debug, Clone, Default)]
pub struct PosteriorDraw {
    inputs: Vec<f64>,
    particles: Vec<f64>,
    noise: Vec<f64>,
    /// The particles' scores, which are empty until a gradient has been taken.
    scores: Vec<f64>,
}

/// The parameters of the last layer, on a graph.
struct LastLayer<'a> {
    means: Var<'a>,
    biases: Var<'a>,
    /// What follows them: nothing in a plain network.
    posterior: Option<LayerPosterior<'a>>,
}

/// The parameters that make the last layer Bayesian.
struct LayerPosterior<'a> {
    log_sigma: Var<'a>,
    auxiliary: [Var<'a>; 3],
}

impl Classifier {
    /// A classifier with `particles` particles, for a data set of `examples`, which sets the weight of
    /// the prior. With 0 particles it is the plain network, and its objective the log-likelihood alone.
    pub fn new(cnn: Cnn, particles: usize, examples: f64, device: &Device) -> Self {
        let inputs = cnn.shapes().iter().rev().nth(1).map_or(1, |shape| shape[0]);
        Self {
            device: device.clone(),
            cnn,
            particles,
            meta_sampler: MetaSampler::new(inputs, 1.0, SPREAD),
            prior_weight: 1.0 / examples,
        }
    }

    /// The network's blocks; then `ln σ` and the three rows of the auxiliary posterior. The NIAF follows.
    fn shapes(&self) -> Vec<[usize; 2]> {
        let mut shapes = self.cnn.shapes();
        let size = self.meta_sampler.niaf.dimensions();
        if self.particles > 0 {
            shapes.extend([[size, self.cnn.classes], [1, size], [1, size], [1, size]]);
        }
        shapes
    }

    /// Names the last layer's among `leaves`, which start with matrices of [`Self::shapes`].
    fn last_layer<'a>(&self, leaves: &[Var<'a>]) -> LastLayer<'a> {
        let own = &leaves[self.cnn.shapes().len() - 2..];
        let posterior = (self.particles > 0)
            .then(|| LayerPosterior { log_sigma: own[2], auxiliary: [own[3], own[4], own[5]] });
        LastLayer { means: own[0], biases: own[1], posterior }
    }

    /// Parts `parameters` into those of [`Self::shapes`] and the NIAF's.
    fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        parameters.split_at(parameter_count(&self.shapes()))
    }

    /// Parameters to start from. For one `rng`, the network's are the same with and without particles.
    pub fn initial(&self, mut rng: &mut dyn Rng) -> Vec<f64> {
        let mut parameters = self.cnn.initial(rng);
        let size = self.meta_sampler.niaf.dimensions();
        if self.particles > 0 {
            parameters.resize(parameters.len() + size * self.cnn.classes, INITIAL_LOG_SIGMA);
            parameters.extend(normals(rng, 3 * size).iter().map(|x| 0.05 * x));
            parameters.extend(self.meta_sampler.niaf.initial(&mut rng));
        }
        parameters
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
            noise: normals(rng, self.meta_sampler.niaf.dimensions() * self.cnn.classes),
            inputs,
            scores: vec![],
        }
    }

    /// The direction in which the parameters fit `batch` better, and the objective.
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
            let velocities = Adapter::new(1.0, 1e-4).velocities(&draw.particles, &draw.scores, size);
            let pulled =
                self.meta_sampler.vector_jacobian_product(&self.device, flow, &draw.inputs, &velocities, 0.0);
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
        let all = self
            .device
            .run(|graph| self.record(graph, self.split(parameters).0, None, draw, images).1.exp().values());
        let count = self.particles.max(1);
        let size = all.len() / self.particles.max(1);
        (0..size).map(|at| all[at..].iter().step_by(size).sum::<f64>() / count as f64).collect()
    }

    /// The leaves, of which the particles are the last, and each particle's log-probabilities.
    fn record<'a>(
        &self,
        graph: &'a Graph,
        weights: &[f64],
        tangent: Option<&[f64]>,
        draw: &PosteriorDraw,
        images: &[f64],
    ) -> (Vec<Var<'a>>, Var<'a>) {
        let mut leaves = graph.matrices(weights, tangent, &self.shapes());
        let features = self.cnn.features(graph, &leaves, images);
        let LastLayer { means, biases, posterior } = self.last_layer(&leaves);
        let Some(LayerPosterior { log_sigma, .. }) = posterior else {
            return (leaves, (features.matmul(means) + biases).log_softmax_rows());
        };
        let [rows, size] = features.shape();
        let count = self.particles;
        let particles = graph.matrix(&draw.particles, [count, size]);
        let noise = graph.constant(&draw.noise, means.shape());
        let scaled = (features * particles.restack([count, 1, size])).restack([1, count * rows, size]);
        let shared = features.matmul(log_sigma.exp() * noise) + biases;
        leaves.push(particles);
        (leaves, (scaled.matmul(means).restack([count, rows, self.cnn.classes]) + shared).log_softmax_rows())
    }

    /// The ELBO per example, but for `−ln q(z)`: the adapter's repulsion stands for that term.
    fn objective<'a>(
        &self,
        graph: &'a Graph,
        weights: &[f64],
        tangent: Option<&[f64]>,
        draw: &PosteriorDraw,
        batch: &Batch,
    ) -> (Vec<Var<'a>>, Var<'a>) {
        let (leaves, log_probabilities) = self.record(graph, weights, tangent, draw, &batch.images);
        let count = self.particles.max(1);
        let [rows, classes] = log_probabilities.shape();
        let chosen: Vec<_> =
            (0..rows * classes).map(|at| f64::from(batch.labels[at / classes] == at % classes)).collect();
        let hits = (log_probabilities * graph.constant(&chosen, [rows, classes])).restack([
            1,
            count,
            rows * classes,
        ]);
        let mut objective = hits.sum() * (1.0 / rows as f64);
        let LastLayer { means, posterior, .. } = self.last_layer(&leaves);
        if let Some(LayerPosterior { log_sigma, auxiliary }) = posterior {
            let particles = leaves[leaves.len() - 1];
            let noise = graph.constant(&draw.noise, means.shape());
            let layer = MultiplicativeLayer { means, spread: Some([log_sigma, noise]), auxiliary };
            objective = objective
                + layer.elbo_terms(particles, graph.constant(&[0.0], [1, 1])).sum() * self.prior_weight;
        }
        (leaves, objective * (1.0 / count as f64))
    }
}
