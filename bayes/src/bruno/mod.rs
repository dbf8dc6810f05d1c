//! Conditional BRUNO: a flow maps each observation `x`, given its label `h`, to latents that follow
//! exchangeable Gaussian processes. Observations, labels and latents come a row each.

mod file;
mod model;
mod process;
#[cfg(test)]
mod tests;

use quickpaw_nn::{Adam, Bound, Device, Layout, Var};
use rand::Rng;

pub use self::model::{BrunoModel, RealNvp};
pub use self::process::{Belief, Process};
use crate::random::normals;

/// The gradient's length is cut to this, since one outlier can give a flow an enormous one.
const MAX_GRADIENT: f64 = 5.0;

/// Conditional BRUNO: a flow and its latent processes.
#[derive(Debug, Clone)]
pub struct Bruno {
    device: Device,
    layout: Layout,
    model: BrunoModel,
    /// The flow's parameters, then the processes'.
    pub parameters: Vec<f64>,
}

/// Sequences of equal length to train on, one after another.
#[derive(Debug, Clone, Default)]
pub struct Sequences {
    /// The observations `x`, a row each.
    pub observations: Vec<f64>,
    /// The label `h` of each observation, a row each.
    pub labels: Vec<f64>,
    /// For each sequence, the `m` first observations that the rest are predicted from.
    pub given: Vec<usize>,
}

impl Bruno {
    /// An untrained model, which computes on `device`.
    pub fn new(flow: RealNvp, device: &Device, rng: &mut dyn Rng) -> Self {
        let mut bruno = Self::shaped(flow, device);
        bruno.parameters = bruno.layout.initial(rng);
        bruno
    }

    /// A model with no parameters yet.
    fn shaped(flow: RealNvp, device: &Device) -> Self {
        let mut layout = Layout::default();
        Self { device: device.clone(), model: BrunoModel::new(&mut layout, flow), layout, parameters: vec![] }
    }

    /// The shape of the model's flow.
    pub fn flow(&self) -> RealNvp {
        self.model.flow
    }

    /// The model's latent processes. [`Process::prior`] is where a belief starts.
    pub fn process(&self) -> Process {
        let row = |block| &self.parameters[self.layout.range(block)];
        Process::new(row(self.model.means), row(self.model.log_within), row(self.model.log_between))
    }

    /// The latents of `observations`, and for each its `ln |det ∂z/∂x|`.
    ///
    /// # Panics
    /// If `observations` and `labels` are not the same number of whole rows.
    pub fn encode(&self, observations: &[f64], labels: &[f64]) -> (Vec<f64>, Vec<f64>) {
        self.run(observations, labels, |params, _, observations, labels| {
            let (latents, log_determinants) = self.model.forward(params, observations, labels);
            (latents.values(), log_determinants.values())
        })
    }

    /// The observations that have these `latents`.
    ///
    /// # Panics
    /// If `latents` and `labels` are not the same number of whole rows.
    pub fn decode(&self, latents: &[f64], labels: &[f64]) -> Vec<f64> {
        self.run(latents, labels, |params, _, latents, labels| {
            self.model.inverse(params, latents, labels).values()
        })
    }

    /// Conditions `belief` on one observation, or on several in turn.
    ///
    /// # Panics
    /// If `observations` and `labels` are not the same number of whole rows.
    pub fn observe(&self, belief: &mut Belief, observations: &[f64], labels: &[f64]) {
        let process = self.process();
        let latents = self.encode(observations, labels).0;
        latents.chunks(self.model.flow.dimensions).for_each(|latent| process.observe(belief, latent));
    }

    /// For each of `observations`, its log-density as the next one.
    ///
    /// # Panics
    /// If `observations` and `labels` are not the same number of whole rows.
    pub fn score(&self, belief: &Belief, observations: &[f64], labels: &[f64]) -> Vec<f64> {
        let (latents, log_determinants) = self.encode(observations, labels);
        latents
            .chunks(self.model.flow.dimensions)
            .zip(log_determinants)
            .map(|(latent, rest)| belief.log_density(latent) + rest)
            .collect()
    }

    /// A next observation for each of `labels`. At a `temperature` of 1 it is a true sample, and at
    /// 0 the one whose latent is the belief's mean.
    ///
    /// # Panics
    /// If `labels` is not whole rows.
    pub fn sample(&self, belief: &Belief, labels: &[f64], temperature: f64, rng: &mut dyn Rng) -> Vec<f64> {
        let noise = normals(rng, labels.len() / self.model.flow.label_size * self.model.flow.dimensions);
        let moments = belief.means.iter().zip(&belief.variances).cycle();
        let latents = noise
            .iter()
            .zip(moments)
            .map(|(noise, (mean, variance))| mean + temperature * variance.sqrt() * noise);
        self.decode(&latents.collect::<Vec<_>>(), labels)
    }

    /// Takes one step of `adam` up the likelihood, and returns the value that [`Self::gradient`] gave
    /// before it.
    ///
    /// # Panics
    /// As [`Self::gradient`] does.
    pub fn train(&mut self, sequences: &Sequences, adam: &mut Adam, rate: f64) -> f64 {
        let (mut gradient, log_likelihood) = self.gradient(sequences);
        let excess = (gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt() / MAX_GRADIENT).max(1.0);
        gradient.iter_mut().for_each(|slope| *slope /= excess);
        adam.ascend(&mut self.parameters, &gradient, rate);
        log_likelihood
    }

    /// The gradient and the value of the mean `ln p(xₙ | hₙ, x₁…ₘ, h₁…ₘ)` over all `n > m`, per dimension.
    ///
    /// # Panics
    /// If there are no sequences, or if they are not of equal length with a label for each observation.
    pub fn gradient(&self, Sequences { observations, labels, given }: &Sequences) -> (Vec<f64>, f64) {
        self.run(observations, labels, |params, leaves, observations, labels| {
            let objective = self.model.log_likelihood(params, observations, labels, given);
            let value = objective.values()[0];
            (params.graph().gradient(objective, leaves), value)
        })
    }

    /// Hands `work` the parameters, their leaves, the `values` and the `labels` on a graph.
    fn run<T: Send>(
        &self,
        values: &[f64],
        labels: &[f64],
        work: impl for<'g> FnOnce(Bound<'g>, &[Var<'g>], Var<'g>, Var<'g>) -> T + Send,
    ) -> T {
        let RealNvp { dimensions, label_size, .. } = self.model.flow;
        let rows = values.len() / dimensions;
        self.device.run(|graph| {
            let (params, leaves) = graph.bind_vector(&self.layout, &self.parameters, None);
            work(
                params,
                &leaves,
                graph.constant(values, [rows, dimensions]),
                graph.constant(labels, [rows, label_size]),
            )
        })
    }
}
