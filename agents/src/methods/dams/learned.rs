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

use super::score::SamplerKind;
use super::sequences::{Goal, Sequences};
use crate::belief::{
    Belief, BeliefSpec, Decoders, Memory, ModelSchedule, Normal, Posterior, Replay, Steps, TrialBatch,
    Updates,
};
use crate::data::Column::{self, Action, Change, Observation, Reward, RewardChange};

const COLUMNS: [Column; 5] = [Reward, Observation, Action, Change, RewardChange];
/// The largest `ln w`.
const MAX_LOG_WEIGHT: f64 = 8.0;
/// Under each square root of the energy score, so that a distance of 0 has a gradient.
const SOFTNESS: f64 = 1e-6;

#[derive(Debug, Clone, Copy)]
pub(super) struct LearnedConfig {
    sampler: SamplerKind,
    /// Numbers in Γ.
    latents: usize,
    /// Further numbers that the encoder sums, and only the flow reads.
    features: usize,
    within_episode: bool,
    /// Units in each hidden layer of the encoder and the decoders.
    width: usize,
    schedule: ModelSchedule,
    /// The earlier trials that the model goes on learning from.
    archive: usize,
    /// The weights in the ELBO of the KL and of the observation's change, beside the likelihood of one reward.
    kl_weight: f64,
    dynamics_weight: f64,
    /// Whether the energy score trains the flow, and not the ELBO.
    uses_energy: bool,
}

impl LearnedConfig {
    pub fn read(table: &mut Settings, sampler: SamplerKind) -> Result<Self, Error> {
        Ok(Self {
            sampler,
            latents: table.network().count("latents", 4, 1..=64)?,
            within_episode: table.network().flag("within_episode", true)?,
            width: table.network().count("width", 64, 1..=1024)?,
            schedule: ModelSchedule::USUAL.overridden(table)?,
            archive: table.count("archive", 256, 2..=65_536)?,
            kl_weight: table.number("kl_weight", 0.01, 0.0..=10.0)?,
            dynamics_weight: table.network().number("dynamics_weight", 1.0, 0.0..=1000.0)?,
            features: table.network().count("features", 0, 0..=256)?,
            uses_energy: table.network().choice(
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
    goal: Goal,
}

impl Learned {
    /// The model for trials of so many `episodes`.
    pub fn new(config: LearnedConfig, spaces: &Spaces, episodes: usize, layout: &mut Layout) -> Self {
        let LearnedConfig { sampler, latents, features, width, uses_energy, .. } = config;
        let channels = latents + if sampler == SamplerKind::Niaf { features } else { 0 };
        let start = if uses_energy { NiafStart::Modes } else { NiafStart::Smooth };
        Self {
            config,
            channels,
            encoder: Mlp::new(
                layout,
                "encoder.",
                &[Column::size(&COLUMNS, spaces), width, width, 4 * channels],
                0.1,
            ),
            flow: Niaf::new(layout, "flow.", latents, 2 * channels, true, start),
            decoders: Decoders::new(layout, spaces, width, latents, config.dynamics_weight),
            goal: if uses_energy { Goal::posterior(episodes * spaces.horizon) } else { Goal::Predictive },
        }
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
        let LearnedConfig { latents, within_episode, archive, .. } = self.config;
        BeliefSpec {
            columns: COLUMNS.into(),
            gates: true,
            within_episode,
            trials: self.goal.trials(),
            replay: Replay::Samples { sampling: self.goal.sampling(), archive },
            figure: "elbo",
            ..BeliefSpec::new(Memory::Sums(2 * self.channels), latents)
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
        let latents = match (self.config.sampler, self.config.uses_energy) {
            (SamplerKind::Niaf, false) => gaussian.sample(self.flow.transform(params, inputs)),
            (SamplerKind::Niaf, true) => gaussian.mean + self.flow.transform(params, inputs),
            (SamplerKind::Affine, _) => gaussian.sample(noise),
            (SamplerKind::None, _) => gaussian.mean,
        };
        Posterior { latents, moments: Some(gaussian) }
    }

    /// `−ln p(transition | y) + kl_weight · (ln q(y) − ln N(y; 0, 1))`, where `q` is the posterior after each prefix
    /// of a sequence. Where the energy score trains the flow, `q` is the Gaussian, and that score is added.
    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let graph = params.graph();
        let Sequences { context, counts, targets, scored } =
            self.goal.sequences(&batch.samples(), &mut batch.rng);
        let rows = counts.len();
        let length = rows / batch.trials();
        let evidence = self.evidence(params, batch.steps(context)) * graph.input(&counts, 1);
        let sums = evidence.restack([batch.trials(), length, 2 * self.channels]).cumsum();
        let noise = batch.noise(rows, self.config.latents);
        let (gaussian, inputs) = self.condition(sums.restack([1, rows, 2 * self.channels]), noise);

        let has_flow = self.config.sampler == SamplerKind::Niaf;
        let log_normal = |x: Var<'g>| (x.square() * -0.5 - 0.5 * std::f64::consts::TAU.ln()).row_sums();
        let (shaped, log_density) = match has_flow && !self.config.uses_energy {
            true => self.flow.sample(params, inputs),
            false => (noise, log_normal(noise)),
        };
        let particles = gaussian.sample(shaped);
        let kl = (log_density - gaussian.variance.ln().row_sums() * 0.5 - log_normal(particles)).mean();
        let loss =
            self.decoders.loss(params, &batch.steps(targets), particles, None) + kl * self.config.kl_weight;
        if has_flow && self.config.uses_energy {
            let scores = energy_scores(gaussian.mean.detach(), self.flow.transform(params, inputs), length);
            return loss + (scores * graph.input(&scored, 1)).mean();
        }
        loss
    }

    fn updates(&self, iteration: usize) -> Updates {
        self.config.schedule.at(iteration)
    }
}

/// `‖y − Γ*‖ − ½ ‖y − y′‖` of the particles `y = means + shifts`, in sequences of `length` rows. `Γ*` is a sequence's
/// last mean, and `y′` the particle of one transition earlier. It is least when `y` and `y′` are drawn as `Γ*` is
/// distributed, given the transitions so far. It needs no density, and unlike the ELBO it covers every mode.
fn energy_scores<'g>(means: Var<'g>, shifts: Var<'g>, length: usize) -> Var<'g> {
    let particles = means + shifts;
    let distances = |others: Var<'g>, other: &dyn Fn(usize) -> usize| {
        let others = others.rows(&Vec::from_iter((0..means.shape()[0]).map(other)));
        ((particles - others).square().row_sums() + SOFTNESS).sqrt()
    };
    distances(means, &|row| row - row % length + length - 1)
        - distances(particles, &|row| row - usize::from(row % length > 0)) * 0.5
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;
    use quickpaw_nn::Device;
    use rand::RngExt;

    use super::*;

    #[test]
    fn particles_on_both_modes_score_better_than_on_one_between_them_or_spread_over_the_gap() {
        const LENGTH: usize = 50;
        let mean = |row: usize| if row % LENGTH == LENGTH - 1 { [-1.0, 1.0][row / LENGTH % 2] } else { 0.0 };
        let means = Vec::from_iter((0..400 * LENGTH).map(mean));
        let score = |shape: fn(f32) -> f32| {
            let mut rng = Stream::new(0).rng();
            let shifts = Vec::from_iter(means.iter().map(|_| shape(rng.random_range(-1.0..1.0))));
            let scores = Device::cpu()
                .run(|graph| energy_scores(graph.input(&means, 1), graph.input(&shifts, 1), LENGTH).to_vec());
            scores
                .iter()
                .zip(&means)
                .filter(|(_, mean)| **mean == 0.0)
                .map(|(score, _)| score / means.len() as f32)
                .sum::<f32>()
        };
        let both = score(f32::signum);
        assert!((both - 0.5).abs() < 0.02, "{both}");
        assert!(
            [|_| 1.0, |_| 0.0, |even| even]
                .into_iter()
                .all(|shape: fn(f32) -> f32| score(shape) > both + 0.1)
        );
    }
}
