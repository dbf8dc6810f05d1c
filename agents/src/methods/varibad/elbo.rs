//! The negative ELBO, as a mean over pairs of a step `t` and any transition `j` of the same trial:
//!
//! ```text
//! −ln p(transition j | zₜ) + kl_weight · KL(qₜ ‖ qₜ₋₁)        zₜ ~ qₜ = N(μₜ, exp(lₜ)), q₋₁ = N(0, 1)
//! ```

use quickpaw_bayes::{Graph, Var};
use quickpaw_envs::Spaces;
use quickpaw_nn::{Gru, Layout, Mlp, Params, View};
use rand::{Rng, RngExt};

use crate::data::write_step;
use crate::models::recurrence::{row_size, rows_of, step_on_graph};
use crate::models::{Decoder, Predicted};
use crate::optim::{Loss, forward_on_graph, rows_on_graph};
use crate::rollout::Episode;
use crate::vector::standard_normals;

/// The shapes of the model's networks.
pub(super) struct Networks {
    pub layout: Layout,
    pub gru: Gru,
    /// From a state to `μ` and `l`.
    pub belief: Mlp,
    pub decoders: Vec<Decoder>,
    pub span: usize,
    pub kl_weight: f64,
}

/// Trials side by side. Belief `t · trials + i` is that of trial `i` after `t` steps.
pub(super) struct Minibatch {
    /// What the GRU reads, step by step, with zeros after a trial's end.
    pub rows: Vec<f32>,
    /// The steps that are encoded of each trial.
    pub lengths: Vec<usize>,
    /// For each pair: its belief, its transition and its `ε`.
    pub beliefs: Vec<usize>,
    pub targets: Vec<f32>,
    pub noise: Vec<f32>,
    /// One over the variance of what is predicted, if that is given.
    pub precision: Option<f32>,
}

impl Minibatch {
    /// The first `most` steps of `trials`, with `pairs` from each.
    pub fn new(
        spaces: &Spaces,
        trials: &[&[Episode]],
        most: usize,
        [pairs, latents]: [usize; 2],
        rng: &mut impl Rng,
    ) -> Self {
        let size = row_size(spaces);
        let own: Vec<_> = trials.iter().map(|trial| rows_of(spaces, *trial, most)).collect();
        let lengths: Vec<_> = own.iter().map(|rows| rows.len() / size).collect();
        let mut rows = vec![0.0; lengths.iter().max().unwrap_or(&0) * trials.len() * size];
        let mut beliefs = Vec::new();
        let mut targets = Vec::new();
        for (place, trial) in trials.iter().enumerate() {
            let places = rows.chunks_exact_mut(size).skip(place).step_by(trials.len());
            places.zip(own[place].chunks_exact(size)).for_each(|(room, row)| room.copy_from_slice(row));
            for _ in 0..pairs {
                beliefs.push(rng.random_range(0..=lengths[place]) * trials.len() + place);
                let episode = &trial[rng.random_range(0..trial.len())];
                write_step(spaces, episode, rng.random_range(0..episode.rewards.len()), &mut targets);
                targets.push(0.0);
            }
        }
        let noise = standard_normals(beliefs.len() * latents, rng);
        Self { rows, lengths, beliefs, targets, noise, precision: None }
    }

    /// What a belief's KL counts in the mean: nothing after its trial's end.
    fn kl_shares(&self) -> impl Fn(usize) -> f32 {
        let trials = self.lengths.len();
        let share = 1.0 / (trials + self.lengths.iter().sum::<usize>()) as f32;
        move |belief| if belief / trials <= self.lengths[belief % trials] { share } else { 0.0 }
    }
}

pub(super) struct Elbo<'a> {
    networks: &'a Networks,
    batch: Minibatch,
}

impl<'a> Elbo<'a> {
    pub fn new(networks: &'a Networks, batch: Minibatch) -> Self {
        Self { networks, batch }
    }
}

impl Loss for Elbo<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let Networks { gru, belief, decoders, span, kl_weight, .. } = self.networks;
        let Minibatch { rows, lengths, beliefs, targets, noise, precision } = &self.batch;
        let trials = lengths.len();
        let latents = belief.widths[1] / 2;
        let rows = View::dense(rows, gru.input.widths[0]);
        let count = rows.shape[0] + trials;
        let mut memory = gru.trace(trials, rows.shape[0] / trials);
        gru.forward(params, rows, &mut memory);
        let mut trace = belief.trace(count);
        belief.forward(params, memory.states.view(count), &mut trace);
        let (outputs, _, pulled) = trace.head();
        let moments =
            |row: usize, latent: usize| [latent, latents + latent].map(|column| outputs.row(row)[column]);
        let mut add = |row: usize, latent: usize, [by_mean, by_log_variance]: [f32; 2]| {
            pulled.row_mut(row)[latent] += by_mean;
            pulled.row_mut(row)[latents + latent] += by_log_variance;
        };

        // The likelihood. Each index is one latent of one pair.
        let own = |at: usize| moments(beliefs[at / latents], at % latents);
        let shifts: Vec<_> = (0..noise.len()).map(|at| (0.5 * own(at)[1]).exp() * noise[at]).collect();
        let drawn: Vec<_> = shifts.iter().enumerate().map(|(at, shift)| own(at)[0] + shift).collect();
        let predicted = Predicted {
            transitions: View::dense(targets, rows.shape[1]),
            latents: View::dense(&drawn, latents),
            precision: *precision,
        };
        let mut by_drawn = vec![0.0; drawn.len()];
        let mut loss = 0.0;
        for decoder in decoders {
            loss += decoder.gradient(
                params,
                predicted,
                &mut decoder.trace(beliefs.len()),
                gradient,
                &mut by_drawn,
            );
        }
        for (at, (by_drawn, shift)) in by_drawn.into_iter().zip(shifts).enumerate() {
            add(beliefs[at / latents], at % latents, [by_drawn, 0.5 * by_drawn * shift]);
        }

        // The KL of each belief from the one before it.
        let share_of = self.batch.kl_shares();
        for row in 0..count {
            let share = *kl_weight as f32 * share_of(row);
            let before = row.checked_sub(trials);
            for latent in 0..latents {
                let [mean, log_variance] = moments(row, latent);
                let [old_mean, old_log_variance] = before.map_or([0.0; 2], |before| moments(before, latent));
                let growth = log_variance - old_log_variance;
                let pull = (mean - old_mean) * (-old_log_variance).exp();
                let widening = growth.exp_m1();
                let moved = pull * (mean - old_mean);
                loss += f64::from(0.5 * share * (widening - growth + moved));
                add(row, latent, [share * pull, 0.5 * share * widening]);
                if let Some(before) = before {
                    add(before, latent, [-share * pull, -0.5 * share * (widening + moved)]);
                }
            }
        }

        belief.backward(params, memory.states.view(count), &mut trace, gradient);
        belief.input_gradient(params, &trace, count, &mut memory.by_states);
        gru.backward(params, rows, *span, &mut memory, gradient);
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let Networks { layout, gru, belief, decoders, span, kl_weight } = self.networks;
        let Minibatch { rows, lengths, beliefs, targets, noise, precision } = &self.batch;
        let trials = lengths.len();
        let pairs = beliefs.len();
        let latents = belief.widths[1] / 2;
        let zeros = |rows: usize, columns: usize| graph.constant(&vec![0.0; rows * columns], [rows, columns]);
        let halves = |both: Var<'a>| [both.columns(0..latents), both.columns(latents..2 * latents)];
        let share_of = self.batch.kl_shares();
        let mut steps = rows.chunks_exact(trials * gru.input.widths[0]);
        let mut state = zeros(trials, gru.width);
        let mut before = zeros(trials, 2 * latents);
        let mut chosen = zeros(pairs, 2 * latents);
        let mut kl = zeros(1, 1);
        for step in 0usize.. {
            let outputs = forward_on_graph(belief, layout, leaves, state);
            let is_own =
                (0..pairs * trials).map(|at| f64::from(beliefs[at / trials] == step * trials + at % trials));
            chosen = chosen + graph.constant(&Vec::from_iter(is_own), [pairs, trials]).matmul(outputs);
            let [shift, growth] = halves(outputs - before);
            let moved = shift.square() * (halves(before)[1] * -1.0).exp();
            let shares = Vec::from_iter((step * trials..).take(trials).map(&share_of));
            kl = kl + ((growth.exp() + -1.0 - growth + moved) * rows_on_graph(graph, &shares, trials)).sum();
            before = outputs;
            let Some(inputs) = steps.next() else { break };
            let previous = if step.is_multiple_of(*span) { state.detach() } else { state };
            state = step_on_graph(gru, layout, leaves, rows_on_graph(graph, inputs, trials), previous);
        }
        let [mean, log_variance] = halves(chosen);
        let predicted = Predicted {
            transitions: rows_on_graph(graph, targets, pairs),
            latents: mean + (log_variance * 0.5).exp() * rows_on_graph(graph, noise, pairs),
            precision: *precision,
        };
        let likelihoods = decoders.iter().map(|decoder| decoder.on_graph(graph, layout, leaves, predicted));
        likelihoods.fold(kl * (0.5 * kl_weight), |loss, part| loss + part)
    }
}
