//! Scores and draws the views of an object with a trained model.

use quickpaw_bayes::{Belief, Bruno};
use rand::Rng;

use super::objects::{Dequantiser, Object, View};
use super::sheet::Strip;
use crate::statistics::mean;
use crate::studies::numerics::normals;

/// Objects in the picture.
const SHOWN_OBJECTS: usize = 4;
/// The most views of each object in the picture.
const SHOWN_VIEWS: usize = 12;

pub(super) struct Viewer {
    pub model: Bruno,
    pub dequantiser: Dequantiser,
}

impl Viewer {
    fn after(&self, views: &[&View], rng: &mut dyn Rng) -> Belief {
        let mut belief = self.model.process().prior();
        let [observations, labels] = self.dequantiser.encode(views, rng);
        if !views.is_empty() {
            self.model.observe(&mut belief, &observations, &labels);
        }
        belief
    }

    /// Bits per pixel of `targets`, after 0, 1, … all of the `given` views.
    pub fn bits(&self, given: &[&View], targets: &[&View], rng: &mut dyn Rng) -> Vec<f64> {
        let [(given, _), (targets, log_determinants)] = [given, targets].map(|views| {
            let [observations, labels] = self.dequantiser.encode(views, rng);
            self.model.encode(&observations, &labels)
        });
        let process = self.model.process();
        let size = self.model.flow().dimensions;
        let bits = |belief: &Belief| {
            self.dequantiser.bits(mean(
                targets.chunks(size).zip(&log_determinants).map(|(z, rest)| belief.log_density(z) + rest),
            ))
        };
        let mut belief = process.prior();
        let mut all = vec![bits(&belief)];
        for latent in given.chunks(size) {
            process.observe(&mut belief, latent);
            all.push(bits(&belief));
        }
        all
    }

    fn draw(&self, belief: &Belief, like: &[&View], temperature: f64, rng: &mut dyn Rng) -> Vec<Vec<u8>> {
        let labels = &self.dequantiser.encode(like, rng)[1];
        self.dequantiser.decode(&self.model.sample(belief, labels, temperature, rng))
    }

    /// The picture's rows.
    pub fn strips(&self, objects: &[Object], rng: &mut dyn Rng) -> Vec<Strip> {
        let mut strips = Vec::new();
        let pixels = |views: &[&View]| views.iter().map(|view| view.pixels.clone()).collect::<Vec<_>>();
        let mut all = Vec::new();
        for object in objects.iter().take(SHOWN_OBJECTS) {
            all = object.iter().step_by(object.len().div_ceil(SHOWN_VIEWS)).collect();
            strips.push(Strip {
                name: "true views".into(),
                given: vec![],
                views: pixels(&all),
                starts_block: true,
            });
            for count in [1, 3].into_iter().filter(|&count| count < all.len()) {
                let given: Vec<_> =
                    (0..count).map(|at| all[(1 + at * all.len() / count) % all.len()]).collect();
                let views = self.draw(&self.after(&given, rng), &all, 0.0, rng);
                strips.push(Strip {
                    name: format!("from {count}"),
                    given: pixels(&given),
                    views,
                    starts_block: false,
                });
            }
        }
        // Views that are each drawn from the prior alone would show a different object each.
        for index in 0..SHOWN_OBJECTS {
            let mut belief = self.model.process().prior();
            let process = self.model.process();
            let shared = normals(rng, belief.means.len(), 1.0);
            belief
                .means
                .iter_mut()
                .zip(shared)
                .zip(&process.covariances)
                .for_each(|((mean, noise), rho)| *mean += noise * rho.sqrt());
            strips.push(Strip {
                name: "prior sample".into(),
                given: vec![],
                views: self.draw(&belief, &all, 0.0, rng),
                starts_block: index == 0,
            });
        }
        strips
    }
}
