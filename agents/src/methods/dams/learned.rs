//! DAMS with a learned Γ, which adapts from one episode or within it.
//!
//! ```text
//! P = 1 + Σw    Γ = Σwμ / P    σ = 1 / √P     each transition is a Gaussian factor, with a mean μ and a weight w
//! y = Γ + σ ∘ NIAF(ε; Γ, σ)                   one ε for each episode, eq. 2
//! z = 1 + yB                                  scales the policy's layer, eq. 3
//! ```
//!
//! The encoder and the flow maximise the ELBO of a trial's transitions. TRPO, PPO or SAC trains the policy and `B`.

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::{Bound, Layout, Mlp, Niaf, NiafStart, Var};

use super::Shared;
use super::score::SamplerKind;
use super::sequences::Sequences;
use crate::belief::{
    Belief, BeliefSpec, Decoders, Memory, Normal, Posterior, Replay, Steps, TrialBatch, Updates,
};
use crate::data::Column::{Reward, RewardChange};
use crate::data::Sampling;

/// The largest `ln w`.
const MAX_LOG_WEIGHT: f64 = 8.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct LearnedConfig {
    shared: Shared,
    /// Numbers in Γ.
    latents: usize,
    /// Further numbers that the encoder sums, and only the flow reads. Only stored runs have any.
    features: usize,

    /// The earlier trials that the model goes on learning from.
    archive: usize,
    /// The weights in the ELBO of the KL and of the observation's change, beside the likelihood of one reward.
    kl_weight: f64,
    dynamics_weight: f64,
    /// Whether σ does not scale the flow, as in the stored runs that the energy score trained.
    is_unscaled: bool,
}

impl LearnedConfig {
    pub fn read(table: &mut Settings, shared: Shared) -> Result<Self, Error> {
        Ok(Self {
            shared,
            latents: table.network().count("latents", 4, 1..=64)?,

            archive: table.count("archive", 256, 2..=65_536)?,
            kl_weight: table.number("kl_weight", 0.01, 0.0..=10.0)?,
            dynamics_weight: table.network().number("dynamics_weight", 1.0, 0.0..=1000.0)?,
            features: table.network().count("features", 0, 0..=256)?,
            is_unscaled: table.network().choice(
                "flow_loss",
                Some(false),
                &[("elbo", false), ("energy", true)],
            )?,
        })
    }
}

pub(super) struct Learned {
    config: LearnedConfig,
    /// The latents and the features.
    channels: usize,
    encoder: Mlp,
    flow: Niaf,
    decoders: Decoders,
}

impl Learned {
    pub fn new(config: LearnedConfig, spaces: &Spaces, layout: &mut Layout) -> Self {
        let LearnedConfig { shared: Shared { sampler, width, .. }, latents, features, .. } = config;
        let channels = latents + if sampler == SamplerKind::Niaf { features } else { 0 };

        Self {
            config,
            channels,
            encoder: Mlp::new(
                layout,
                "encoder.",
                &[Shared::row_size(spaces), width, width, 4 * channels],
                0.1,
            ),
            flow: Niaf::new(layout, "flow.", latents, 2 * channels, true, NiafStart::Smooth),
            decoders: Decoders::new(layout, spaces, width, latents, config.dynamics_weight),
        }
    }

    /// What shifts and scales the flow's draws.
    fn scaled<'g>(&self, gaussian: Normal<'g>) -> Normal<'g> {
        let is_unscaled = self.config.is_unscaled && self.config.shared.sampler == SamplerKind::Niaf;
        if is_unscaled { Normal { variance: gaussian.variance * 0.0 + 1.0, ..gaussian } } else { gaussian }
    }

    /// The latents' `Γ` and `σ²`, and the flow's inputs, which have those of the features too.
    fn condition<'g>(&self, sums: Var<'g>, noise: Var<'g>) -> (Normal<'g>, Var<'g>) {
        let [weights, weighted] = sums.split();
        let variance = (weights + 1.0).recip();
        let mean = weighted * variance;
        let own = |all: Var<'g>| all.columns(0..self.config.latents);
        (Normal { mean: own(mean), variance: own(variance) }, Var::concat(&[noise, mean, variance.sqrt()]))
    }
}

impl Belief for Learned {
    fn spec(&self) -> BeliefSpec {
        let LearnedConfig { shared, latents, archive, .. } = self.config;
        BeliefSpec {
            replay: Replay::Samples { sampling: Sampling::FEW, archive },
            figure: "elbo",
            ..shared.spec(Memory::Sums(2 * self.channels), latents)
        }
    }

    /// `w = eˡ` and `wμ`, where `μ = 2 tanh((u + k·r + m·Δr) / 2)`. With the products the network need not learn to
    /// multiply by the reward, as a goal direction asks. Where the reward is a distance, `r` says how far the goal is,
    /// and only its change `Δr` says which way.
    fn evidence<'g>(&self, params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        let [u, k, m, l] = self.encoder.apply(params, steps.all()).split();
        let means = ((u + k * steps.get(&[Reward]) + m * steps.get(&[RewardChange])) * 0.5).tanh() * 2.0;
        let weights = (l - (l - MAX_LOG_WEIGHT).relu()).exp();
        Var::concat(&[weights, weights * means])
    }

    fn infer<'g>(&self, params: Bound<'g>, sums: Var<'g>, noise: Var<'g>) -> Posterior<'g> {
        let (gaussian, inputs) = self.condition(sums, noise);
        let latents = match self.config.shared.sampler {
            SamplerKind::Niaf => self.scaled(gaussian).sample(self.flow.transform(params, inputs)),
            SamplerKind::Affine => gaussian.sample(noise),
            SamplerKind::None => gaussian.mean,
        };
        Posterior { latents, moments: Some(gaussian) }
    }

    /// `−ln p(transition | y) + kl_weight · (ln q(y) − ln N(y; 0, 1))`, where `q` is the posterior after each prefix
    /// of a sequence.
    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let graph = params.graph();
        let Sequences { context, counts, targets } = Sequences::new(&batch.samples(), &mut batch.rng);
        let rows = counts.len();
        let evidence = self.evidence(params, batch.steps(context)) * graph.input(&counts, 1);
        let sums = evidence.restack([batch.trials(), rows / batch.trials(), 2 * self.channels]).cumsum();
        let noise = batch.noise(rows, self.config.latents);
        let (gaussian, inputs) = self.condition(sums.restack([1, rows, 2 * self.channels]), noise);

        let log_normal = |x: Var<'g>| (x.square() * -0.5 - 0.5 * std::f64::consts::TAU.ln()).row_sums();
        let (shaped, log_density) = match self.config.shared.sampler == SamplerKind::Niaf {
            true => self.flow.sample(params, inputs),
            false => (noise, log_normal(noise)),
        };
        let scaled = self.scaled(gaussian);
        let particles = scaled.sample(shaped);
        let kl = (log_density - scaled.variance.ln().row_sums() * 0.5 - log_normal(particles)).mean();
        self.decoders.loss(params, &batch.steps(targets), particles, None) + kl * self.config.kl_weight
    }

    fn updates(&self, iteration: usize) -> Updates {
        self.config.shared.schedule.at(iteration)
    }
}
