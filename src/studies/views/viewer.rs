//! Scores and draws the views of an object with a trained model.

use quickpaw_bayes::{Belief, Bruno};
use rand::Rng;

use super::objects::{Dequantiser, LABEL_SIZE, Object, View};
use super::sheet::Strip;
use crate::statistics::mean;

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

    /// A sample of the joint distribution of views `like` these: each is drawn, and then observed.
    fn sample(&self, mut belief: Belief, like: &[&View], rng: &mut dyn Rng) -> Vec<Vec<u8>> {
        let mut observations = Vec::new();
        for label in self.dequantiser.encode(like, rng)[1].chunks(LABEL_SIZE) {
            let observation = self.model.sample(&belief, label, 1.0, rng);
            self.model.observe(&mut belief, &observation, label);
            observations.extend(observation);
        }
        self.dequantiser.decode(&observations)
    }

    /// Views `like` these, each drawn from `belief` alone.
    fn draw(&self, belief: &Belief, like: &[&View], temperature: f64, rng: &mut dyn Rng) -> Vec<Vec<u8>> {
        let labels = &self.dequantiser.encode(like, rng)[1];
        self.dequantiser.decode(&self.model.sample(belief, labels, temperature, rng))
    }

    /// The picture's rows. The `baseline` has no recurrence.
    pub fn strips(&self, baseline: &Self, objects: &[Object], rng: &mut dyn Rng) -> Vec<Strip> {
        let pixels = |views: &[&View]| views.iter().map(|view| view.pixels.clone()).collect::<Vec<_>>();
        let strip = |name: &str, given: &[&View], views, starts_block| Strip {
            name: name.into(),
            given: pixels(given),
            views,
            starts_block,
        };
        let mut strips = Vec::new();
        let mut all = Vec::new();
        for object in objects.iter().take(SHOWN_OBJECTS) {
            all = object.iter().step_by(object.len().div_ceil(SHOWN_VIEWS)).collect();
            strips.push(strip("true views", &[], pixels(&all), true));
            for count in [1, 3].into_iter().filter(|&count| count < all.len()) {
                let given: Vec<_> =
                    (0..count).map(|at| all[(1 + at * all.len() / count) % all.len()]).collect();
                let belief = self.after(&given, rng);
                let centre = self.draw(&belief, &all, 0.0, rng);
                strips.push(strip(&format!("from {count}"), &given, self.sample(belief, &all, rng), false));
                strips.extend((count == 1).then(|| strip("at its mean", &given, centre, false)));
            }
        }
        for index in 0..SHOWN_OBJECTS {
            strips.push(strip("prior sample", &[], self.sample(self.after(&[], rng), &all, rng), index == 0));
        }
        strips.push(strip(
            "no recurrence",
            &[],
            baseline.draw(&baseline.after(&[], rng), &all, 1.0, rng),
            true,
        ));
        strips
    }
}
