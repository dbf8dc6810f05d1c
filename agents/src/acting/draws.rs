//! Draws one episode's actions from a network's outputs, and keeps what the learner needs of them.

use quickpaw_envs::Spaces;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::policy::{ActionKind, Gaussian, Network, categorical};
use crate::rollout::{Episode, Slot};

pub(super) struct ActionDraws {
    kind: ActionKind,
    log_std: Vec<f64>,
    gaussian: Gaussian,
    /// `None` to take the likeliest actions.
    rng: Option<Box<dyn Rng + Send>>,
    /// Rows so far, those after the episode's end included.
    steps: usize,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
}

impl ActionDraws {
    pub fn new(network: &Network, weights: &[f64], spaces: &Spaces, slot: &Slot) -> Self {
        let log_std = weights[network.range(network.log_std)].to_vec();
        Self {
            kind: network.actions,
            gaussian: Gaussian::new(&log_std),
            log_std,
            rng: (!slot.mean_actions).then(|| Box::new(slot.stream.named("actions").rng()) as _),
            steps: 0,
            inputs: Vec::with_capacity(spaces.horizon * network.input_size()),
            outputs: Vec::with_capacity(spaces.horizon * network.output_size()),
        }
    }

    /// Draws the `action` for the `output` that the network gave on `input`.
    pub fn draw(&mut self, input: &[f32], output: &[f32], action: &mut [f32]) {
        for (index, action) in action.iter_mut().enumerate() {
            *action = match (self.kind, &mut self.rng) {
                (ActionKind::Discrete, Some(rng)) => categorical::action(output, rng.random()),
                (ActionKind::Discrete, None) => categorical::mode(output),
                (ActionKind::Continuous, Some(rng)) => {
                    self.gaussian.action(index, output[index], rng.sample(StandardNormal))
                }
                (ActionKind::Continuous, None) => output[index],
            };
        }
        self.steps += 1;
        self.inputs.extend_from_slice(input);
        self.outputs.extend_from_slice(output);
    }

    pub fn finish(&mut self, episode: &mut Episode) {
        let [inputs, outputs] = [&mut self.inputs, &mut self.outputs].map(|rows| {
            rows.truncate(rows.len() / self.steps * episode.rewards.len());
            rows.shrink_to_fit();
            std::mem::take(rows)
        });
        episode.inputs = (inputs != episode.observations).then_some(inputs);
        episode.outputs = outputs;
        episode.log_std.clone_from(&self.log_std);
    }
}
