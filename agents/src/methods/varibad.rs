//! VariBAD (Zintgraf et al. 2020). A GRU reads the trial so far and gives a Gaussian belief, from which
//! decoders predict the trial's past and future. The policy sees that belief, and sends it no gradient.
//!
//! The loss is the negative ELBO, as a mean over pairs of a step `t` and any transition `j` of the same trial:
//!
//! ```text
//! −ln p(transition j | zₜ) + kl_weight · KL(qₜ ‖ qₜ₋₁)        zₜ ~ qₜ = N(μₜ, exp(lₜ)), q₋₁ = N(0, 1)
//! ```

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::{Bound, Gru, Layout, Mlp, Var};
use rand::RngExt;

use crate::belief::{
    Belief, BeliefSpec, Decoders, Memory, ModelSchedule, Normal, Posterior, Replay, TrialBatch, Updates,
    read_gru,
};
use crate::keys::number_or;
use crate::learner::Method;

pub(super) fn method() -> Method {
    Method::with_belief("varibad", Varibad::read)
}

struct Varibad {
    gru: Gru,
    /// From a state to `μ` and `l`.
    head: Mlp,
    decoders: Decoders,
    spec: BeliefSpec,
    schedule: ModelSchedule,
    /// For each trial of a minibatch, the pairs of a belief and a transition that it predicts.
    pairs: usize,
    /// The share of minibatches that encode only a trial's first `span` steps.
    short_share: f64,
    kl_weight: f64,
    /// The noise of a reward, unless it is to be the likeliest.
    likelihood_std: Option<f64>,
}

impl Varibad {
    fn read(table: &mut Settings, spaces: &Spaces, layout: &mut Layout) -> Result<Self, Error> {
        let (mut gru, columns) = read_gru(table, spaces, layout)?;
        let latents = table.network().count("latents", 5, 1..=64)?;
        let width = table.network().count("width", 64, 1..=1024)?;
        let schedule = ModelSchedule { steps: 4, ..ModelSchedule::USUAL }.overridden(table)?;
        let trials = table.count("trials", 16, 1..=1000)?;
        let pairs = table.count("pairs", 32, 1..=100_000)?;
        gru.span = table.count("span", 32, 1..=1_000_000)?;
        let short_share = table.number("short_share", 0.75, 0.0..=1.0)?;
        let keep_share = table.number("keep_share", 0.1, 1e-3..=1.0)?;
        let capacity = table.count("capacity", 1_000_000, 1..=1_000_000_000)?;
        let kl_weight = table.number("kl_weight", 0.01, 0.0..=100.0)?;
        let dynamics_weight = table.network().number("dynamics_weight", 1.0, 0.0..=1000.0)?;
        Ok(Self {
            head: Mlp::new(layout, "belief.", &[gru.width, 2 * latents], 1.0),
            decoders: Decoders::new(layout, spaces, width, latents, dynamics_weight),
            spec: BeliefSpec {
                columns,
                explores: true,
                trials,
                replay: Replay::Whole { capacity, keep_share },
                figure: "elbo",
                ..BeliefSpec::new(Memory::Gru(gru.clone()), 2 * latents)
            },
            likelihood_std: number_or(table, "likelihood_std", "auto", None, 1e-6..=1e6)?,
            gru,
            schedule,
            pairs,
            short_share,
            kl_weight,
        })
    }
}

impl Belief for Varibad {
    fn spec(&self) -> BeliefSpec {
        self.spec.clone()
    }

    /// The policy sees the means and the deviations.
    fn infer<'g>(&self, params: Bound<'g>, state: Var<'g>, _noise: Var<'g>) -> Posterior<'g> {
        let [mean, log_variance] = self.head.apply(params, state).split();
        let deviation = (log_variance * 0.5).exp();
        Posterior {
            latents: Var::concat(&[mean, deviation]),
            moments: Some(Normal { mean, variance: deviation.square() }),
        }
    }

    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let graph = params.graph();
        let trials = batch.trials();
        let most = if batch.rng.random_bool(self.short_share) { self.gru.span } else { usize::MAX };
        let (steps, lengths) = batch.sequences(most);
        // Row `t · trials + i` is the belief of trial `i` after `t` steps.
        let first = graph.input(&vec![0.0; trials * self.gru.width], self.gru.width);
        let beliefs = self.head.apply(params, self.gru.apply(params, first, steps.all()));
        let rows = 0..beliefs.shape()[0];

        let draw =
            |pair: usize| batch.rng.random_range(0..=lengths[pair / self.pairs]) * trials + pair / self.pairs;
        let [mean, log_variance] = beliefs.rows(&Vec::from_iter((0..trials * self.pairs).map(draw))).split();
        let latents = mean + (log_variance * 0.5).exp() * batch.noise(trials * self.pairs, mean.shape()[1]);
        let variance = self.likelihood_std.map(|std| (std * f64::from(batch.format.reward_scale())).powi(2));
        let reconstruction = self.decoders.loss(params, &batch.draw(self.pairs), latents, variance);

        let column = |value: &dyn Fn(usize) -> f32| graph.input(&Vec::from_iter(rows.clone().map(value)), 1);
        let earlier = Vec::from_iter(rows.clone().map(|row| row.saturating_sub(trials)));
        let before = beliefs.rows(&earlier) * column(&|row| f32::from(row >= trials));
        let [shift, growth] = (beliefs - before).split();
        let kl =
            (growth.exp() - 1.0 - growth + shift.square() * (-before.split::<2>()[1]).exp()).row_sums() * 0.5;
        let is_real = column(&|row| f32::from(row / trials <= lengths[row % trials]));
        reconstruction
            + (kl * is_real).sum() * (self.kl_weight / (trials + lengths.iter().sum::<usize>()) as f64)
    }

    fn updates(&self, iteration: usize) -> Updates {
        self.schedule.at(iteration)
    }
}
