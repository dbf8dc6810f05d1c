//! The two ways to learn a task of few-shot classification: by gradient steps, and by an encoder.

use std::ops::Range;

use quickpaw_bayes::{Batch, Classifier, EncodedClassifier, PosteriorDraw};
use quickpaw_nn::Adam;
use rand::Rng;

pub(super) trait Learner {
    /// A step of meta-training at `rate`, on tasks that are each a support and queries. Returns the mean objective.
    fn learn(&mut self, tasks: &[[Batch; 2]], rate: f64, rng: &mut dyn Rng) -> f64;

    /// Class probabilities for `images`, after so many `steps` of adaptation to `support`.
    fn predict(&self, support: &Batch, images: &[f64], steps: usize, rng: &mut dyn Rng) -> Vec<f64>;
}

impl Learner for EncodedClassifier {
    fn learn(&mut self, tasks: &[[Batch; 2]], rate: f64, rng: &mut dyn Rng) -> f64 {
        self.learn(tasks, rate, rng)
    }

    fn predict(&self, support: &Batch, images: &[f64], _steps: usize, rng: &mut dyn Rng) -> Vec<f64> {
        self.predict(support, images, rng)
    }
}

/// The DAMS paper's Algorithm 1, which without particles is MAML.
pub(super) struct ByGradient {
    model: Classifier,
    parameters: Vec<f64>,
    /// The network's parameters, and then those that only DAMS has.
    parts: [Part; 2],
    inner_rate: f64,
    is_first_order: bool,
}

struct Part {
    range: Range<usize>,
    /// Of both rates.
    share: f64,
    adam: Adam,
}

impl ByGradient {
    /// The `parameters` after the first `shared` get `flow_share` of the rates.
    pub fn new(
        model: Classifier,
        parameters: Vec<f64>,
        shared: usize,
        flow_share: f64,
        inner_rate: f64,
        is_first_order: bool,
    ) -> Self {
        let part =
            |(range, share): (Range<usize>, f64)| Part { adam: Adam::for_vector(range.len()), range, share };
        let parts = [(0..shared, 1.0), (shared..parameters.len(), flow_share)].map(part);
        Self { model, parameters, parts, inner_rate, is_first_order }
    }

    fn inner_step(&self, gradient: &[f64]) -> Vec<f64> {
        let mut step = Vec::with_capacity(gradient.len());
        for Part { range, share, .. } in &self.parts {
            step.extend(gradient[range.clone()].iter().map(|slope| share * self.inner_rate * slope));
        }
        step
    }

    /// The parameters after one step, and its draw.
    fn adapt(
        &self,
        parameters: &[f64],
        last: Option<&PosteriorDraw>,
        support: &Batch,
        rng: &mut dyn Rng,
    ) -> (Vec<f64>, PosteriorDraw) {
        let mut draw = self.model.draw(parameters, last, rng);
        let step = self.inner_step(&self.model.gradient(parameters, &mut draw, support).0);
        (parameters.iter().zip(step).map(|(parameter, change)| parameter + change).collect(), draw)
    }
}

impl Learner for ByGradient {
    fn learn(&mut self, tasks: &[[Batch; 2]], rate: f64, rng: &mut dyn Rng) -> f64 {
        let Self { model, parameters, .. } = &*self;
        let mut sum = vec![0.0; parameters.len()];
        let mut objective = 0.0;
        for [support, query] in tasks {
            let (adapted, draw) = self.adapt(parameters, None, support, rng);
            let (gradient, value) =
                model.gradient(&adapted, &mut model.draw(&adapted, Some(&draw), rng), query);
            if !self.is_first_order {
                let product = model.hessian_product(parameters, &draw, support, &self.inner_step(&gradient));
                sum.iter_mut().zip(product).for_each(|(sum, part)| *sum += part);
            }
            sum.iter_mut().zip(gradient).for_each(|(sum, slope)| *sum += slope);
            objective += value / tasks.len() as f64;
        }
        for Part { range, share, adam } in &mut self.parts {
            adam.ascend(&mut self.parameters[range.clone()], &sum[range.clone()], *share * rate);
        }
        objective
    }

    fn predict(&self, support: &Batch, images: &[f64], steps: usize, rng: &mut dyn Rng) -> Vec<f64> {
        let (mut adapted, mut draw) = self.adapt(&self.parameters, None, support, rng);
        for _ in 1..steps {
            (adapted, draw) = self.adapt(&adapted, Some(&draw), support, rng);
        }
        let draw = self.model.draw(&adapted, Some(&draw), rng);
        self.model.predict(&adapted, &draw, images)
    }
}
