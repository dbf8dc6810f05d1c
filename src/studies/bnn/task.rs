//! Five classes of images, and the posterior of a plain network's weights on them.

use quickpaw_bayes::{Batch, Classifier, PosteriorDraw, Target};
use rand::{Rng, RngExt};

use crate::studies::data::Classes;
use crate::studies::metrics::Predictions;
use crate::studies::nnsghmc::Energy;

pub(super) const WAYS: usize = 5;
const MINIBATCH: usize = 64;
/// The most images of a class that are tested on, and that go through the network at once.
pub(super) const MAX_TESTED: usize = 200;

/// Five classes, of which the last fifth of each is held out.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub data: &'a Classes,
    pub classes: &'a [usize],
    /// The most images of a class that are learned from.
    pub shots: usize,
}

impl Task<'_> {
    fn first_held_out(&self, class: usize) -> usize {
        self.data.count(class) - self.data.count(class) / 5
    }

    fn for_training(&self, class: usize) -> usize {
        self.first_held_out(class).min(self.shots)
    }

    pub fn examples(&self) -> f64 {
        self.classes.iter().map(|&class| self.for_training(class) as f64).sum()
    }

    pub fn minibatch(&self, rng: &mut dyn Rng) -> Batch {
        let labels: Vec<_> = (0..MINIBATCH).map(|_| rng.random_range(0..WAYS)).collect();
        let image = |&label: &usize| {
            self.data.image(self.classes[label], rng.random_range(0..self.for_training(self.classes[label])))
        };
        Batch { images: labels.iter().flat_map(image).collect(), labels }
    }

    /// The mean prediction of `members` on the held-out images, and their labels.
    pub fn test(&self, model: &Classifier, members: &[(&[f64], &PosteriorDraw)]) -> Predictions {
        let mut probabilities = Vec::new();
        let mut labels = Vec::new();
        for (label, &class) in self.classes.iter().enumerate() {
            let held_out = (self.first_held_out(class)..self.data.count(class)).take(MAX_TESTED);
            let images: Vec<_> = held_out.clone().flat_map(|index| self.data.image(class, index)).collect();
            let each: Vec<_> =
                members.iter().map(|(parameters, draw)| model.predict(parameters, draw, &images)).collect();
            probabilities
                .extend((0..each[0].len()).map(|at| crate::statistics::mean(each.iter().map(|one| one[at]))));
            labels.extend(held_out.map(|_| label));
        }
        Predictions { probabilities, labels }
    }
}

/// The posterior of a plain network's weights, under the prior N(0, 1).
pub(super) struct Weights<'a> {
    pub task: Task<'a>,
    pub model: &'a Classifier,
    pub dimensions: usize,
    /// The examples that the likelihood counts as.
    pub examples: f64,
}

impl Target for Weights<'_> {
    fn dimensions(&self) -> usize {
        self.dimensions
    }

    fn scores(&self, weights: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let [_, scores] = self.energies_and_scores(weights, rng);
        scores
    }
}

impl Energy for Weights<'_> {
    fn unit(&self) -> f64 {
        self.examples
    }

    fn energies_and_scores(&self, particles: &[f64], rng: &mut dyn Rng) -> [Vec<f64>; 2] {
        let batch = self.task.minibatch(rng);
        let examples = self.examples;
        let mut energies = Vec::new();
        let mut scores = Vec::new();
        for weights in particles.chunks(self.dimensions) {
            let (gradient, log_likelihood) =
                self.model.gradient(weights, &mut PosteriorDraw::default(), &batch);
            energies.push(weights.iter().map(|w| w * w).sum::<f64>() / 2.0 / examples - log_likelihood);
            scores.extend(gradient.iter().zip(weights).map(|(slope, weight)| examples * slope - weight));
        }
        [energies, scores]
    }
}
