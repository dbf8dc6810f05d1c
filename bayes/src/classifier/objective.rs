//! A classifier's predictions and its ELBO, on a graph.

use super::{Batch, Classifier, PosteriorDraw};
use crate::dams::MultiplicativeLayer;
use quickpaw_nn::{Graph, Var};

/// A multiplicative layer under one draw.
struct Drawn<'a> {
    layer: MultiplicativeLayer<'a>,
    /// Its columns of the particles.
    particles: Var<'a>,
    /// `W − z μ`.
    deviations: Var<'a>,
}

impl<'a> Drawn<'a> {
    /// `x · W`, where each image has as many rows of `x` as every other, and the particle of its `owner`.
    fn weigh(&self, x: Var<'a>, owners: &[usize]) -> Var<'a> {
        let [rows, size] = x.shape();
        let count = owners.len();
        let scaled =
            x.restack([count, rows / count, size]) * self.particles.rows(owners).restack([count, 1, size]);
        scaled.restack([1, rows, size]).matmul(self.layer.means) + x.matmul(self.deviations)
    }
}

/// A classifier on a graph.
pub(super) struct Recorded<'a> {
    /// The blocks of the parameters, and then any particles.
    leaves: Vec<Var<'a>>,
    layers: Vec<Drawn<'a>>,
    /// A row for each image: under each particle in turn if they share the features, else under its owner.
    pub log_probabilities: Var<'a>,
}

impl Classifier {
    /// The multiplicative layers. Adds the particles to `leaves`.
    fn drawn<'a>(&self, graph: &'a Graph, leaves: &mut Vec<Var<'a>>, draw: &PosteriorDraw) -> Vec<Drawn<'a>> {
        if self.layers.is_empty() {
            return Vec::new();
        }
        let size = self.meta_sampler.niaf.dimensions();
        let particles = graph.matrix(&draw.particles, [draw.particles.len() / size, size]);
        let mut noise = &draw.noise[..];
        let mut column = 0;
        let mut layers = Vec::new();
        for (number, own) in self.layers.clone().zip(leaves[2 * self.layers.end..].chunks(4)) {
            let means = leaves[2 * number];
            let [inputs, outputs] = means.shape();
            let part = noise.split_off(..inputs * outputs).expect("the draw is this classifier's");
            let part = graph.constant(part, means.shape());
            layers.push(Drawn {
                layer: MultiplicativeLayer {
                    means,
                    spread: Some([own[0], part]),
                    auxiliary: [own[1], own[2], own[3]],
                },
                particles: particles.columns(column..column + inputs),
                deviations: own[0].exp() * part,
            });
            column += inputs;
        }
        leaves.push(particles);
        layers
    }

    pub(super) fn record<'a>(
        &self,
        graph: &'a Graph,
        weights: &[f64],
        tangent: Option<&[f64]>,
        draw: &PosteriorDraw,
        images: &[f64],
    ) -> Recorded<'a> {
        let mut leaves = graph.matrices(weights, tangent, &self.shapes());
        let layers = self.drawn(graph, &mut leaves, draw);
        let count = images.len() / self.cnn.image.iter().product::<usize>();
        let particles = layers.first().map_or(1, |layer| layer.particles.shape()[0]);
        let mut owners: Vec<_> = (0..count).map(|image| image % particles).collect();
        let weigh = |number: usize, x: Var<'a>, owners: &[usize]| match number.checked_sub(self.layers.start)
        {
            Some(index) if !layers.is_empty() => layers[index].weigh(x, owners),
            _ => x.matmul(leaves[2 * number]),
        };
        let mut features = self.cnn.features(graph, &leaves, images, |number, x| weigh(number, x, &owners));
        if layers.len() == 1 {
            features = features.rows(&Vec::from_iter((0..particles).flat_map(|_| 0..count)));
            owners = (0..particles * count).map(|row| row / count).collect();
        }
        let last = self.layers.end - 1;
        let log_probabilities = (weigh(last, features, &owners) + leaves[2 * last + 1]).log_softmax_rows();
        Recorded { leaves, layers, log_probabilities }
    }

    /// The leaves, and the ELBO per example but for `−ln q(z)`, which depends on the flow alone.
    pub(super) fn objective<'a>(
        &self,
        graph: &'a Graph,
        weights: &[f64],
        tangent: Option<&[f64]>,
        draw: &PosteriorDraw,
        batch: &Batch,
    ) -> (Vec<Var<'a>>, Var<'a>) {
        let Recorded { leaves, layers, log_probabilities } =
            self.record(graph, weights, tangent, draw, &batch.images);
        let [rows, classes] = log_probabilities.shape();
        let images = batch.images.len() / self.cnn.image.iter().product::<usize>();
        let is_chosen = |at: usize| f64::from(batch.labels[at / classes % images] == at % classes);
        let chosen = graph.constant(&Vec::from_iter((0..rows * classes).map(is_chosen)), [rows, classes]);
        let mut objective = (log_probabilities * chosen).sum() * (1.0 / rows as f64);
        for Drawn { layer, particles, .. } in layers {
            let terms = layer.elbo_terms(particles, graph.constant(&[0.0], [1, 1]));
            objective = objective + terms.sum() * (self.prior_weight / self.particles as f64);
        }
        (leaves, objective)
    }
}
