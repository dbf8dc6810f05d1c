//! The negative ELBO of a trial's transitions, for each transition:
//!
//! ```text
//! −ln p(transition | y) + kl_weight · (ln q(y) − ln N(y; 0, 1))        y = Γ + σ ∘ G(ε; Γ, σ)
//! ln q(y) = ln N(ε; 0, 1) − Σ ln ∂G/∂ε − Σ ln σ
//! ```
//!
//! `q` is the posterior after each prefix of a sequence of the trial's transitions, and it predicts
//! another one of them. Where the energy score trains the flow, `q` is the Gaussian, and that score is added.

use quickpaw_bayes::{Graph, Var};
use quickpaw_nn::{MlpTrace, Params, View};

use super::encoder::{MAX_LOG_WEIGHT, Vote, belief};
use super::energy::EnergyScore;
use super::flow::FlowTrace;
use super::minibatch::Minibatch;
use super::model::Networks;
use crate::models::{DecoderTrace, Predicted};
use crate::optim::{Loss, forward_on_graph, rows_on_graph, side_by_side};

pub(super) struct Elbo<'a> {
    networks: &'a Networks,
    pub batch: Minibatch,
    encoder: MlpTrace,
    flow: FlowTrace,
    decoders: Vec<DecoderTrace>,
}

impl<'a> Elbo<'a> {
    /// The loss on `batch`, or on any other of its size.
    pub fn new(networks: &'a Networks, batch: Minibatch) -> Self {
        let rows = batch.counts.len();
        let decoders = networks.decoders.iter().map(|decoder| decoder.trace(rows)).collect();
        Self {
            networks,
            batch,
            encoder: networks.encoder.trace(rows),
            flow: networks.flow.trace(rows),
            decoders,
        }
    }

    fn score(&self) -> EnergyScore<'_> {
        EnergyScore { weights: &self.batch.scored, length: self.networks.goal.shape()[1] }
    }

    /// Encodes the context, and writes `[ε, Γ, σ]` after each prefix as the flow's inputs.
    fn encode(&mut self, params: &Params, context: View) -> Vec<Vote> {
        let latents = self.networks.latents();
        let channels = self.networks.channels();
        let [_, length] = self.networks.goal.shape();
        let outputs = self.networks.encoder.forward(params, context, &mut self.encoder);
        let mut votes = Vec::with_capacity(self.batch.counts.len() * channels);
        let mut sums = vec![[0.0; 2]; channels];
        for (row, count) in self.batch.counts.iter().enumerate() {
            if row % length == 0 {
                sums.fill([0.0; 2]);
            }
            let inputs = self.flow.inputs.row_mut(row);
            inputs[..latents].copy_from_slice(&self.batch.noise[row * latents..][..latents]);
            for (channel, sums) in sums.iter_mut().enumerate() {
                let mut vote = Vote::new(outputs.row(row), channel, context.row(row));
                vote.weight *= count;
                vote.add_to(sums);
                votes.push(vote);
                [inputs[latents + channel], inputs[latents + channels + channel]] = belief(*sums);
            }
        }
        votes
    }
}

impl Loss for Elbo<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let networks = self.networks;
        let latents = networks.latents();
        let channels = networks.channels();
        let [_, length] = networks.goal.shape();
        let size = networks.encoder.widths[0];
        let rows = self.batch.counts.len();
        let kl_share = networks.kl_weight as f32 / rows as f32;
        let context = std::mem::take(&mut self.batch.context);
        let view = View::dense(&context, size);
        let votes = self.encode(params, view);
        networks.draw(params, &mut self.flow);
        let shaped = if networks.is_scored() { &self.batch.noise } else { &self.flow.outputs }.clone();

        // The KL, but for the flow's slope. Each index is one latent of one row.
        let input = |flow: &FlowTrace, at: usize| {
            [0, latents, latents + channels].map(|first| flow.inputs.row(at / latents)[first + at % latents])
        };
        let mut particles = Vec::with_capacity(votes.len());
        let mut loss = 0.0;
        for (at, shaped) in shaped.iter().enumerate() {
            let [noise, mean, deviation] = input(&self.flow, at);
            particles.push(mean + deviation * shaped);
            loss += f64::from(kl_share * (0.5 * (particles[at].powi(2) - noise * noise) - deviation.ln()));
        }
        let mut by_particles: Vec<_> = particles.iter().map(|y| kl_share * y).collect();

        // The likelihood.
        let predicted = Predicted {
            transitions: View::dense(&self.batch.targets, size),
            latents: View::dense(&particles, latents),
            precision: None,
        };
        for (decoder, trace) in networks.decoders.iter().zip(&mut self.decoders) {
            loss += decoder.gradient(params, predicted, trace, gradient, &mut by_particles);
        }

        // Back through the flow.
        let mut by_inputs = None;
        if networks.is_scored() {
            let means = Vec::from_iter((0..shaped.len()).map(|at| input(&self.flow, at)[1]));
            let (score, by_shifts) = self.score().gradient(&means, &self.flow.outputs);
            loss += score;
            by_inputs = Some(networks.flow.backward(params, &mut self.flow, &by_shifts, 0.0, gradient).1);
        } else if networks.has_flow() {
            let by_shaped: Vec<_> =
                by_particles.iter().enumerate().map(|(at, by)| by * input(&self.flow, at)[2]).collect();
            let (log_slope, pulled) =
                networks.flow.backward(params, &mut self.flow, &by_shaped, -kl_share, gradient);
            loss -= f64::from(kl_share) * log_slope;
            by_inputs = Some(pulled);
        }

        // Back through the running sums: a vote counts in every later prefix of its sequence.
        let (outputs, _, pulled) = self.encoder.head();
        let mut later = vec![[0.0f64; 2]; channels];
        for (at, vote) in votes.iter().enumerate().rev() {
            let row = at / channels;
            let channel = at % channels;
            let columns = [latents + channel, latents + channels + channel];
            let [mean, deviation] = columns.map(|column| self.flow.inputs.row(row)[column]);
            let [mut by_mean, mut by_deviation] =
                columns.map(|column| by_inputs.as_ref().map_or(0.0, |by| by.row(row)[column]));
            if channel < latents {
                let at = row * latents + channel;
                by_mean += by_particles[at];
                by_deviation += by_particles[at] * shaped[at] - kl_share / deviation;
            }
            if row % length == length - 1 {
                later[channel] = [0.0; 2];
            }
            let [by_weights, by_weighted_means] = &mut later[channel];
            let variance = f64::from(deviation).powi(2);
            *by_weights -=
                variance * (f64::from(by_mean) * f64::from(mean) + f64::from(0.5 * by_deviation * deviation));
            *by_weighted_means += variance * f64::from(by_mean);
            let Vote { mean, weight } = *vote;
            let by_vote = [*by_weighted_means, *by_weights + *by_weighted_means * f64::from(mean)];
            let by_vote = by_vote.map(|by| weight * by as f32);
            vote.pull_back(outputs.row(row), channel, view.row(row), by_vote, pulled.row_mut(row));
        }
        networks.encoder.backward(params, view, &mut self.encoder, gradient);
        self.batch.context = context;
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let Networks { layout, encoder, flow, decoders, kl_weight, .. } = self.networks;
        let latents = self.networks.latents();
        let rows = self.batch.counts.len();
        let channels = self.networks.channels();
        let [_, length] = self.networks.goal.shape();
        let constant = |values: &[f32]| rows_on_graph(graph, values, rows);
        let context = constant(&self.batch.context);
        let outputs = forward_on_graph(encoder, layout, leaves, context);
        let [u, k, m, l] = [0, 1, 2, 3].map(|part| outputs.columns(part * channels..(part + 1) * channels));
        let reward_change = context.columns(encoder.widths[0] - 1..encoder.widths[0]);
        let means = ((u + k * context.columns(0..1) + m * reward_change) * 0.5).tanh() * 2.0;
        let weights = (l - (l + -f64::from(MAX_LOG_WEIGHT)).relu()).exp() * constant(&self.batch.counts);

        let is_in_prefix = |at: usize| at % rows <= at / rows && at % rows / length == at / rows / length;
        let prefixes = graph
            .constant(&Vec::from_iter((0..rows * rows).map(|at| f64::from(is_in_prefix(at)))), [rows, rows]);
        let log_deviation = (prefixes.matmul(weights) + 1.0).ln() * -0.5;
        let deviation = log_deviation.exp();
        let mean = prefixes.matmul(weights * means) * deviation.square();

        let noise = constant(&self.batch.noise);
        let log_normal = |x: Var<'a>| (x.square() * -0.5 + -0.5 * std::f64::consts::TAU.ln()).row_sums();
        let parameters = &leaves[layout.tensor_index(flow.made.layers.start)..];
        let inputs = side_by_side(graph, &[noise, mean, deviation]);
        let (shaped, log_density) = match self.networks.has_flow() && !self.networks.is_scored() {
            true => flow.niaf.sample(graph, parameters, inputs),
            false => (noise, log_normal(noise)),
        };
        let [mean, deviation, log_deviation] =
            [mean, deviation, log_deviation].map(|all| all.columns(0..latents));
        let particles = mean + deviation * shaped;
        let mut loss = (log_density - log_deviation.row_sums() - log_normal(particles)).sum()
            * (kl_weight / rows as f64);
        if self.networks.is_scored() {
            loss = loss + self.score().on_graph(graph, mean, flow.niaf.transform(graph, parameters, inputs));
        }
        let predicted =
            Predicted { transitions: constant(&self.batch.targets), latents: particles, precision: None };
        decoders.iter().fold(loss, |loss, decoder| loss + decoder.on_graph(graph, layout, leaves, predicted))
    }
}
