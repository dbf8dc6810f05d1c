//! The whole command line, with a method of your own: a neural process (Garnelo et al. 2018) whose context is pooled
//! by Bayes' rule (Volpp et al. 2021). It learns to predict a task's rewards from some of its steps, and the policy sees
//! what it infers.
//!
//! cargo run --release --example belief -- train cheetah-vel-oneshot --engine simd --set agent.kind=np

use std::process::ExitCode;

use quickpaw::agents::{
    Belief, BeliefSpec, Bound, Column, Layout, Memory, Method, Mlp, Normal, Posterior, Steps, TrialBatch, Var,
};
use quickpaw::envs::{Settings, Spaces};
use quickpaw::{Error, Registry};

/// What a reward is predicted from, beside the latents.
const GIVEN: [Column; 3] = [Column::Observation, Column::Action, Column::Change];
/// The sizes of the contexts that it learns to predict from, and the steps that it predicts.
const CONTEXTS: [usize; 2] = [2, 16];
const TARGETS: usize = 16;

struct NeuralProcess {
    latents: usize,
    /// From a step to a noisy measurement of each latent: its value, and its precision before softplus.
    encoder: Mlp,
    /// From the rest of a step and the latents to its reward.
    decoder: Mlp,
    kl_weight: f64,
}

impl NeuralProcess {
    /// Each key that is read here can be set under [agent.np], and is saved with the run. `--init` carries over those
    /// that shape the network.
    fn new(table: &mut Settings, spaces: &Spaces, layout: &mut Layout) -> Result<Self, Error> {
        let latents = table.network().count("latents", 4, 1..=64)?;
        let width = table.network().count("width", 64, 1..=1024)?;
        let step = Column::size(&Column::TRANSITION, spaces);
        let given = Column::size(&GIVEN, spaces);
        Ok(Self {
            latents,
            encoder: Mlp::new(layout, "encoder.", &[step, width, width, 2 * latents], 1.0),
            decoder: Mlp::new(layout, "decoder.", &[given + latents, width, width, 1], 1.0),
            kl_weight: table.number("kl_weight", 0.01, 0.0..=10.0)?,
        })
    }
}

/// The posterior under the prior N(0, 1), given the sums of the evidence.
fn posterior(sums: Var<'_>) -> Normal<'_> {
    let [precision, weighted] = sums.split();
    let variance = (precision + 1.0).recip();
    Normal { mean: weighted * variance, variance }
}

impl Belief for NeuralProcess {
    fn spec(&self) -> BeliefSpec {
        BeliefSpec::new(Memory::Sums(2 * self.latents), self.latents)
    }

    fn evidence<'g>(&self, params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        let [value, precision] = self.encoder.apply(params, steps.all()).split();
        let precision = precision.softplus();
        Var::concat(&[precision, precision * value])
    }

    /// The policy sees the mean. With `belief.sample(noise)` it would explore by posterior sampling.
    fn infer<'g>(&self, _params: Bound<'g>, sums: Var<'g>, _noise: Var<'g>) -> Posterior<'g> {
        let belief = posterior(sums);
        Posterior { latents: belief.mean, moments: Some(belief) }
    }

    /// The negative ELBO. A batch has a row for each step, trial after trial.
    fn loss<'g>(&self, params: Bound<'g>, batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        let trial_of_target: Vec<_> = (0..batch.trials() * TARGETS).map(|row| row / TARGETS).collect();
        let [few, many] = CONTEXTS.map(|size| {
            let belief = posterior(self.evidence(params, batch.draw(size)).sum_every(size));
            let latents = belief.sample(batch.noise(batch.trials(), self.latents));
            let targets = batch.draw(TARGETS);
            let inputs = Var::concat(&[targets.get(&GIVEN), latents.rows(&trial_of_target)]);
            let errors = self.decoder.apply(params, inputs) - targets.get(&[Column::Reward]);
            errors.square().mean() + belief.kl_from_standard().mean() * self.kl_weight
        });
        few + many
    }
}

fn main() -> ExitCode {
    quickpaw::command_line(&Method::with_belief("np", NeuralProcess::new).add_to(Registry::builtin()))
}
