//! DAMS whose flow is the posterior of the task's named values, trained by their likelihood.
//!
//! ```text
//! Γ = pools of f(transition)            an encoder reads the trial so far
//! u_i = F⁻¹(ε_i; Γ, ε_<i)               the NIAF, eq. 2: one ε for each episode
//! y = codes of u, its mean, its spread
//! z = 1 + yB                            scales the policy's layer, eq. 3
//! ```
//!
//! The true values reach training alone. TRPO or PPO trains the policy and `B`.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Block, Bound, Init, Layout, Mlp, Var, View};

use super::Shared;
use super::exported::{Seen, see};
use super::marginal::{CELLS, LANES, Marginal, PARAMETERS, Scored, Shape, define_uniform, uniform};
use super::score::SamplerKind;
use crate::belief::{
    Belief, BeliefSpec, Memory, Normal, POOLED, Pools, Posterior, Prefixes, Prior, SUMMARY, Steps,
    TrialBatch, Updates, choice_code,
};
use crate::optim::Diagnostics;

/// The most values that are conditioned on one another. More are independent given Γ, and share one pass.
const MAX_AUTOREGRESSIVE: usize = 4;
/// The particles, at even quantiles, whose mean and spread the policy sees.
pub(super) const QUANTILES: usize = 8;
/// What each maximum takes from the logit of its cell, so that one step can rule a cell out.
const VETO: f64 = 2.0;
/// A posterior's rate and its steps, beside those of the learned Γ.
const RATE_FACTOR: f64 = 3.0;
const STEP_FACTOR: usize = 2;
/// The iterations over which the rate rises.
const RISE: usize = 6;
/// What gives a uniform number in [0, 1] a variance of 1.
pub(super) const UNIT: f32 = 3.464_101_6;

pub(super) struct TruePosterior {
    shared: Shared,
    priors: Vec<Prior>,
    pools: Pools,
    encoder: Mlp,
    conditioner: Mlp,
    /// For each value, the map from the conditioner's units and Γ to its parameters.
    heads: Vec<Block>,
    /// The earlier noises that the conditioner reads.
    earlier: usize,
}

impl TruePosterior {
    pub fn new(
        shared: Shared,
        priors: Vec<Prior>,
        spaces: &Spaces,
        pools: Pools,
        layout: &mut Layout,
    ) -> Self {
        let width = shared.width;
        let earlier = if priors.len() <= MAX_AUTOREGRESSIVE { priors.len() - 1 } else { 0 };
        let rows = [vec![1.0; width], vec![0.0; SUMMARY]].concat();
        let weights = Init::ScaledRows(Init::with_gain(0.05, width).into(), rows);
        let head = |value| {
            layout.affine(
                &format!("flow.head{value}"),
                [width + SUMMARY, PARAMETERS],
                weights.clone(),
                Init::Constant(0.0),
            )
        };
        Self {
            heads: (0..priors.len()).map(head).collect(),
            encoder: Mlp::new(layout, "encoder.", &[Shared::row_size(spaces), width, width, 2 * POOLED], 0.5),
            conditioner: Mlp::new(layout, "flow.", &[SUMMARY + earlier, width, width], 1.4),
            pools,
            shared,
            priors,
            earlier,
        }
    }

    fn shape(&self, value: usize) -> Shape {
        if self.shared.sampler == SamplerKind::Niaf {
            Shape::of(&self.priors[value])
        } else {
            Shape::GAUSSIAN
        }
    }

    /// Gives `step` the parameters of each value's map in turn. It returns that value's noise.
    fn run<'g>(
        &self,
        params: Bound<'g>,
        summaries: Var<'g>,
        mut step: impl FnMut(usize, Var<'g>) -> Var<'g>,
    ) {
        let zeros =
            |columns: usize| params.graph().input(&vec![0.0; summaries.shape()[0] * columns], columns);
        let vetoes =
            Var::concat(&[summaries.columns(POOLED..POOLED + CELLS) * -VETO, zeros(PARAMETERS - CELLS)]);
        let mut inputs = [vec![summaries], vec![zeros(1); self.earlier]].concat();
        let mut units = summaries;
        for (value, &head) in self.heads.iter().enumerate() {
            if value <= self.earlier {
                units =
                    Var::concat(&[self.conditioner.apply(params, Var::concat(&inputs)).relu(), summaries]);
            }
            let noise = step(value, params.affine(head, units) + vetoes);
            if value < self.earlier {
                inputs[1 + value] = (noise - 0.5) * f64::from(UNIT);
            }
        }
    }

    /// Shows `see` each value, each row of `memory`, the map there, and the row's `ε`.
    fn each_marginal<'g>(
        &self,
        params: Bound<'g>,
        memory: Var<'g>,
        noise: Var<'g>,
        mut see: impl FnMut(usize, usize, Marginal, f32),
    ) {
        self.run(params, memory.columns(0..SUMMARY), |value, parameters| {
            let noise = Vec::from_iter(noise.columns(value..value + 1).to_vec().into_iter().map(uniform));
            for (row, (own, &noise)) in parameters.to_vec().chunks_exact(PARAMETERS).zip(&noise).enumerate() {
                see(value, row, self.shape(value).marginal(own), noise);
            }
            params.graph().input(&noise, 1)
        });
    }

    fn score<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Vec<Scored<'g>> {
        let Prefixes { summaries, truths } =
            batch.prefixes(&self.pools, |steps| self.evidence(params, steps));
        let mut all = Vec::new();
        self.run(params, summaries, |value, parameters| {
            let truth = Vec::from_iter(truths.iter().map(|truth| truth[value]));
            all.push(self.shape(value).score(parameters, &truth));
            all[value].noise
        });
        all
    }
}

impl Belief for TruePosterior {
    fn spec(&self) -> BeliefSpec {
        let latents = self.priors.iter().map(|prior| 2 * prior.code_size() + 1).sum();
        BeliefSpec { priors: self.priors.clone(), ..self.shared.spec(Memory::Pools(self.pools), latents) }
    }

    fn evidence<'g>(&self, params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        self.encoder.apply(params, steps.all())
    }

    fn infer<'g>(&self, params: Bound<'g>, memory: Var<'g>, noise: Var<'g>) -> Posterior<'g> {
        let values = self.priors.len();
        let [rows, size] = noise.shape();
        let told = memory.columns(SUMMARY..SUMMARY + values).to_vec();
        let told = View::dense(&told, values);
        let mut latents = vec![Vec::with_capacity(size); rows];
        let [mut means, mut variances] = [(); 2].map(|()| vec![0.0; rows * values]);
        self.each_marginal(params, memory, noise, |value, row, marginal, noise| {
            let prior = &self.priors[value];
            let told = Some(told.row(row)[value]).filter(|&u| u >= 0.0);
            let levels = std::array::from_fn(|lane| {
                if lane < QUANTILES { (lane as f32 + 0.5) / QUANTILES as f32 } else { noise }
            });
            let particles = told.map_or_else(|| marginal.quantiles(levels), |u| [u; LANES]);
            let mean = particles[..QUANTILES].iter().sum::<f32>() / QUANTILES as f32;
            let variance = particles[..QUANTILES].iter().map(|u| (UNIT * (u - mean)).powi(2)).sum::<f32>()
                / QUANTILES as f32;
            means[row * values + value] = UNIT * (mean - 0.5);
            variances[row * values + value] = variance;

            // Without a sampler, the policy sees the mean alone.
            let seen = f32::from(self.shared.sampler != SamplerKind::None);
            let own = &mut latents[row];
            own.extend(prior.code(particles[QUANTILES]).map(|code| seen * code));
            let spread = match prior.choices().map(<[f64]>::len) {
                Some(choices) if told.is_none() => {
                    let chances = marginal.probabilities(choices);
                    own.extend(chances.iter().map(|&chance| choice_code(chance, choices)));
                    let impurity = 1.0 - chances.iter().map(|chance| chance * chance).sum::<f32>();
                    (impurity.max(0.0) / (1.0 - 1.0 / choices as f32)).sqrt()
                }
                _ => {
                    own.extend(prior.code(mean));
                    variance.sqrt()
                }
            };
            own.push(seen * (2.0 * spread - 1.0));
        });
        let graph = params.graph();
        let moments = Normal { mean: graph.input(&means, values), variance: graph.input(&variances, values) };
        Posterior { latents: graph.input(&latents.concat(), size), moments: Some(moments) }
    }

    fn define<'g>(&self, params: Bound<'g>, summary: Var<'g>, noise: Var<'g>) -> Posterior<'g> {
        let seen = f64::from(self.shared.sampler != SamplerKind::None);
        let [mut latents, mut means, mut variances] = [const { Vec::new() }; 3];
        self.run(params, summary, |value, parameters| {
            let noise = define_uniform(noise.columns(value..value + 1));
            let Seen { particle, mean, spread, moments } =
                see(&self.priors[value], self.shape(value), parameters, noise);
            latents.extend([particle * seen, mean, spread * seen]);
            means.push(moments.mean);
            variances.push(moments.variance);
            noise
        });
        let moments = Normal { mean: Var::concat(&means), variance: Var::concat(&variances) };
        Posterior { latents: Var::concat(&latents), moments: Some(moments) }
    }

    fn draw<'g>(&self, params: Bound<'g>, memory: Var<'g>, noise: &[&[f32]]) -> Vec<Vec<f64>> {
        // Where no value reads another's noise, all draws share one pass.
        let rows = if self.earlier == 0 { 1 } else { noise[0].len() };
        let mut draws = Vec::new();
        self.run(params, memory.columns(0..SUMMARY).rows(&vec![0; rows]), |value, parameters| {
            let mut own = Vec::new();
            for (row, noise) in
                parameters.to_vec().chunks_exact(PARAMETERS).zip(noise[value].chunks(noise[0].len() / rows))
            {
                let marginal = self.shape(value).marginal(row);
                for noise in noise.chunks(LANES) {
                    let found = marginal.quantiles(std::array::from_fn(|lane| noise[lane % noise.len()]));
                    own.extend(found[..noise.len()].iter().map(|&u| self.priors[value].quantile(u)));
                }
            }
            draws.push(own);
            params.graph().input(noise[value], 1)
        });
        draws
    }

    /// `−ln q(truth | Γ)`, over prefixes of the trials.
    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let losses =
            Vec::from_iter(self.score(params, batch).iter().map(|own| own.penalty - own.log_density));
        Var::concat(&losses).row_sums().mean()
    }

    /// The nats gained over the prior, and how often the truth lies in the 90% interval.
    fn check<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Diagnostics {
        let all = self.score(params, batch);
        let noise = Vec::from_iter(all.iter().flat_map(|own| own.noise.to_vec()));
        let covered = noise.iter().filter(|noise| (0.05..=0.95).contains(*noise)).count();
        let gain = all.iter().map(|own| own.log_density.mean().values()[0]).sum();
        vec![("information_gain", gain), ("coverage", covered as f64 / noise.len() as f64)]
    }

    /// There is no warm-up: many steps on the first few trials would learn those by heart.
    fn updates(&self, iteration: usize) -> Updates {
        let schedule = self.shared.schedule;
        let rise = iteration.min(RISE) as f64 / RISE as f64;
        Updates { steps: STEP_FACTOR * schedule.steps, lr: RATE_FACTOR * schedule.lr * rise }
    }
}
