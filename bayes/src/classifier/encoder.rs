//! DAMS with a Γ that an encoder forms, so that a task takes no gradient steps. The encoder is the classifier's own
//! convolutions, `φ`, and each class has its particles:
//!
//! ```text
//! Γ_c = mean φ(x), over the K images of class c
//! z_c = Γ_c + SPREAD · (ε + NIAF(ε; Γ_c)) / √K           eq. 2
//! logit_c(x) = Σ_i z_ci μ_i (φ_i(x) − z_ci / 2)          `z` scales the last layer's weights, eq. 3
//! ```
//!
//! All of it maximises each particle's log-likelihood of a task's other images, and a prediction is the particles' mean.
//! That objective would draw the particles together, and leave them too sure, but for the `ε` beside the flow.

use quickpaw_nn::{Block, Bound, Device, Gradient, Init, Layout, Niaf, NiafStart, TrainState, Var};
use rand::Rng;

use super::{Batch, Cnn};
use crate::random::normals;

const SPREAD: f64 = 0.3;
/// What the weights `μ` add up to at first, so that the logits of two images' features differ by a few.
const FIRST_WEIGHTS: f64 = 12.0;

/// A classifier that learns a task from one look at its images.
pub struct EncodedClassifier {
    device: Device,
    cnn: Cnn,
    /// The weights and then the biases of each layer but the last.
    blocks: Vec<Block>,
    /// `ln μ`.
    log_weights: Block,
    flow: Niaf,
    particles: usize,
    state: TrainState,
}

impl EncodedClassifier {
    /// An untrained one. For one `rng`, its convolutions start as those of a [`super::Classifier`].
    pub fn new(cnn: Cnn, particles: usize, device: &Device, rng: &mut dyn Rng) -> Self {
        let mut shapes = cnn.shapes();
        let size = shapes.split_off(shapes.len() - 2)[0][0];
        let mut layout = Layout::default();
        let add =
            |(index, &shape): (usize, _)| layout.add(&format!("encoder{index}"), shape, Init::Constant(0.0));
        let blocks = Vec::from_iter(shapes.iter().enumerate().map(add));
        let shared = layout.size();
        let log_weights =
            layout.add("log_weights", [1, size], Init::Constant((FIRST_WEIGHTS / size as f64).ln()));
        let flow = Niaf::new(&mut layout, "flow.", size, size, false, NiafStart::Smooth);
        let first = [&cnn.initial(rng)[..shared], &layout.initial(rng)[shared..]].concat();
        let state = TrainState::new(&layout, &first);
        Self { device: device.clone(), cnn, blocks, log_weights, flow, particles, state }
    }

    fn noise(&self, rng: &mut dyn Rng) -> Vec<f64> {
        normals(rng, self.particles * self.cnn.classes * self.flow.dimensions())
    }

    /// The classes' log-probabilities, in a row for each particle of each of `images`. `support` has equally many
    /// images of each class.
    fn log_probabilities<'g>(
        &self,
        params: Bound<'g>,
        support: &Batch,
        images: &[f64],
        noise: &[f64],
    ) -> Var<'g> {
        let graph = params.graph();
        let Self { particles, cnn: Cnn { classes, .. }, .. } = *self;
        let layers = Vec::from_iter(self.blocks.iter().map(|&block| params.weights(block)));
        let all = [&support.images, images].concat();
        let features = self.cnn.features(graph, &layers, &all, |layer, x| x.matmul(layers[2 * layer]));
        let [count, size] = features.shape();
        let given = support.labels.len();
        let shots = (given / classes) as f64;
        let share = |at: usize| f64::from(support.labels.get(at % count) == Some(&(at / count))) / shots;
        let means = graph
            .constant(&Vec::from_iter((0..classes * count).map(share)), [classes, count])
            .matmul(features);
        let context = means.rows(&Vec::from_iter((0..particles * classes).map(|row| row % classes)));
        let noise = graph.constant(noise, [particles * classes, size]);
        let flowed = self.flow.transform(params, Var::concat(&[noise, context]));
        let drawn = context + (noise + flowed) * (SPREAD / shots.sqrt());
        let weights = drawn * params.weights(self.log_weights).exp();
        let queries = features.rows(&Vec::from_iter(given..count));
        let logits = queries.matmul(weights.transpose()) - (weights * drawn).row_sums().transpose() * 0.5;
        logits.reshape([(count - given) * particles, classes]).log_softmax_rows()
    }

    /// One step of Adam at `rate` on some `tasks`, each its support and its queries. Returns the mean log-likelihood.
    ///
    /// # Panics
    /// If there are none, or if the images do not fit the network or the labels.
    pub fn learn(&mut self, tasks: &[[Batch; 2]], rate: f64, rng: &mut dyn Rng) -> f64 {
        let of_task = |[support, query]: &[Batch; 2]| {
            let noise = self.noise(rng);
            self.device.gradient(&self.state.params, |params| {
                let places =
                    query.labels.iter().enumerate().map(|(row, label)| row * self.cnn.classes + label);
                let all =
                    self.log_probabilities(params, support, &query.images, &noise).sum_every(self.particles);
                let right =
                    all.reshape([query.labels.len() * self.cnn.classes, 1]).rows(&Vec::from_iter(places));
                right.mean() * (-1.0 / self.particles as f64)
            })
        };
        let gradient = Gradient::mean(tasks.iter().map(of_task));
        -self.state.apply_gradients(&gradient, rate)
    }

    /// A row of class probabilities for each of `images`, in the task that has this `support`.
    ///
    /// # Panics
    /// If the images do not fit the network.
    pub fn predict(&self, support: &Batch, images: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let noise = self.noise(rng);
        self.device.run(|graph| {
            let each = self.log_probabilities(graph.bind_frozen(&self.state.params), support, images, &noise);
            (each.exp().sum_every(self.particles) * (1.0 / self.particles as f64)).values()
        })
    }
}
