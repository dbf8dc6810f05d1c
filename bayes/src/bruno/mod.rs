//! Conditional BRUNO: a flow maps each observation `x`, given its label `h`, to latents that follow
//! exchangeable Gaussian processes. Observations, labels and latents come a row each.

mod file;
mod flow;
mod process;
#[cfg(test)]
mod tests;

use rand::Rng;

pub use self::flow::RealNvp;
pub use self::process::{Belief, Process};
use self::process::{PROCESS_ROWS, ProcessRows};
use crate::adam::Adam;
use crate::graph::{Device, Graph, Var};
use crate::random::normals;

/// The gradient's length is cut to this, since one outlier can give a flow an enormous one.
const MAX_GRADIENT: f64 = 5.0;

/// Conditional BRUNO: a flow and its latent processes.
#[derive(Debug, Clone)]
pub struct Bruno {
    device: Device,
    flow: RealNvp,
    /// The flow's parameters as [`RealNvp::shapes`] says, then the processes' `μ`, `ln(ν − ρ)` and `ln
    /// ρ`.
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

/// What a pass through the flow reads, on a graph.
struct Inputs<'a> {
    /// The parameters.
    leaves: Vec<Var<'a>>,
    halves: [Var<'a>; 2],
    labels: Var<'a>,
}

impl Bruno {
    /// An untrained model, which computes on `device`.
    pub fn new(flow: RealNvp, device: &Device, rng: &mut dyn Rng) -> Self {
        let mut parameters = flow.initial(rng);
        parameters.extend(Process::initial(flow.dimensions));
        Self { device: device.clone(), flow, parameters }
    }

    /// The shape of the model's flow.
    pub fn flow(&self) -> RealNvp {
        self.flow
    }

    /// The model's latent processes. [`Process::prior`] is where a belief starts.
    pub fn process(&self) -> Process {
        Process::of(&self.parameters[self.parameters.len() - PROCESS_ROWS * self.flow.dimensions..])
    }

    /// The latents of `observations`, and for each its `ln |det ∂z/∂x|`.
    ///
    /// # Panics
    /// If `observations` and `labels` are not the same number of whole rows.
    pub fn encode(&self, observations: &[f64], labels: &[f64]) -> (Vec<f64>, Vec<f64>) {
        self.device.run(|graph| {
            let Inputs { leaves, halves, labels } = self.record(graph, observations, labels);
            let (halves, log_determinants) = self.flow.forward(&leaves, halves, labels);
            (joined(halves), log_determinants.values())
        })
    }

    /// The observations that have these `latents`.
    ///
    /// # Panics
    /// If `latents` and `labels` are not the same number of whole rows.
    pub fn decode(&self, latents: &[f64], labels: &[f64]) -> Vec<f64> {
        self.device.run(|graph| {
            let Inputs { leaves, halves, labels } = self.record(graph, latents, labels);
            joined(self.flow.inverse(&leaves, halves, labels))
        })
    }

    /// Conditions `belief` on one observation, or on several in turn.
    ///
    /// # Panics
    /// If `observations` and `labels` are not the same number of whole rows.
    pub fn observe(&self, belief: &mut Belief, observations: &[f64], labels: &[f64]) {
        let process = self.process();
        let latents = self.encode(observations, labels).0;
        latents.chunks(self.flow.dimensions).for_each(|latent| process.observe(belief, latent));
    }

    /// For each of `observations`, its log-density as the next one.
    ///
    /// # Panics
    /// If `observations` and `labels` are not the same number of whole rows.
    pub fn score(&self, belief: &Belief, observations: &[f64], labels: &[f64]) -> Vec<f64> {
        let (latents, log_determinants) = self.encode(observations, labels);
        latents
            .chunks(self.flow.dimensions)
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
        let noise = normals(rng, labels.len() / self.flow.label_size * self.flow.dimensions);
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
        let size = self.flow.dimensions;
        let count = given.len();
        let rows = observations.len() / size;
        let length = observations.len() / size / count;
        let is_given: Vec<_> = (0..rows).map(|row| f64::from(row % length < given[row / length])).collect();
        let share = 1.0 / (size as f64 * (rows as f64 - is_given.iter().sum::<f64>()));
        let weights: Vec<_> = is_given.iter().map(|is_given| (1.0 - is_given) * share).collect();
        self.device.run(|graph| {
            let Inputs { leaves, halves, labels } = self.record(graph, observations, labels);
            let (halves, mut log_densities) = self.flow.forward(&leaves, halves, labels);
            let is_given = graph.constant(&is_given, [rows, 1]).restack([count, 1, length]);
            let middle = self.flow.halves()[0];
            let process = &leaves[leaves.len() - PROCESS_ROWS..];
            for (latents, columns) in halves.into_iter().zip([0..middle, middle..size]) {
                let ProcessRows { means, log_within, log_between } =
                    ProcessRows::from_fn(|row| process[row].columns(columns.clone()));
                let centred = latents.restack([count, length, columns.len()]) - means;
                let within = log_within.exp();
                // The recurrences in closed form: m draws give the gain ρ / (ν − ρ + mρ) to their sum.
                let gain = (log_between - (within + is_given.row_sums() * log_between.exp()).ln()).exp();
                let log_variance = log_within + (gain + 1.0).ln();
                let squares =
                    (centred - is_given.matmul(centred) * gain).square() * (log_variance * -1.0).exp();
                let terms = (squares + (log_variance + std::f64::consts::TAU.ln())).row_sums();
                log_densities = log_densities + terms.restack([1, rows, 1]) * -0.5;
            }
            let objective = (log_densities * graph.constant(&weights, [rows, 1])).sum();
            let value = objective.values()[0];
            (graph.gradient(objective, &leaves), value)
        })
    }

    /// The parameters, the halves of `values` and the labels, on `graph`.
    fn record<'a>(&self, graph: &'a Graph, values: &[f64], labels: &[f64]) -> Inputs<'a> {
        let size = self.flow.dimensions;
        let middle = self.flow.halves()[0];
        let shapes = shapes(self.flow);
        let rows = values.len() / size;
        let whole = graph.constant(values, [rows, size]);
        let halves = [whole.columns(0..middle), whole.columns(middle..size)];
        Inputs {
            leaves: graph.matrices(&self.parameters, None, &shapes),
            halves,
            labels: graph.constant(labels, [rows, self.flow.label_size]),
        }
    }
}

/// The matrices that [`Bruno::parameters`] holds for a model with this flow.
fn shapes(flow: RealNvp) -> Vec<[usize; 2]> {
    [flow.shapes(), vec![[1, flow.dimensions]; PROCESS_ROWS]].concat()
}

/// Puts the halves of each row side by side again.
fn joined(halves: [Var; 2]) -> Vec<f64> {
    let [(first, width), (second, other)] = halves.map(|half| (half.values(), half.shape()[1]));
    first
        .chunks(width)
        .zip(second.chunks(other))
        .flat_map(|(first, second)| first.iter().chain(second))
        .copied()
        .collect()
}
