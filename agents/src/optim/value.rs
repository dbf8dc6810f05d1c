//! The value network: a baseline for all tasks, which sees what the policy sees.

use quickpaw_bayes::{Device, Graph, Var};
use quickpaw_envs::{Error, Outcome, Settings, Spaces, Stream};
use quickpaw_nn::{Activation, Layout, Mlp, MlpTrace, Params, View};

use super::descent::{Descent, Loss, draw_weights, forward_on_graph, minibatches};
use crate::data::{Samples, gae, standardised};
use crate::policy::read_widths;
use crate::rollout::{ColumnSums, Episode, Standardiser};
use crate::tensors::{Loader, Saver, VALUE};
use crate::vector::{mean, widen};

/// Rows that go through the network together, and stay in cache.
const TILE: usize = 128;

/// `[value]`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ValueSettings {
    /// `None` for the linear baseline.
    pub hidden: Option<Vec<usize>>,
    lr: f64,
    epochs: usize,
    minibatch: usize,
    scale_rewards: bool,
    bootstrap: bool,
    sees_reward: bool,
}

impl ValueSettings {
    pub fn read(value: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            hidden: Some(read_widths(value, vec![], 0)?).filter(|hidden| !hidden.is_empty()),
            lr: value.number("lr", 3e-3, 0.0..=1.0)?,
            epochs: value.count("epochs", 3, 1..=1000)?,
            minibatch: value.count("minibatch", 512, 1..=100_000_000)?,
            scale_rewards: value.flag("scale_rewards", true)?,
            bootstrap: value.flag("bootstrap", false)?,
            sees_reward: value.flag("sees_reward", false)?,
        })
    }
}

/// It reads the policy's input, the time and perhaps the last reward. What the agent remembers also gates its first layer.
#[derive(Clone)]
pub(crate) struct ValueNetwork {
    settings: ValueSettings,
    spaces: Spaces,
    mlp: Mlp,
    pub descent: Descent,
    /// The statistics of the discounted sum of rewards so far in an episode.
    returns: Standardiser,
}

/// The network's inputs at every step of a batch, and the λ-returns that it should give there.
pub(crate) struct Targets {
    inputs: Vec<f32>,
    returns: Vec<f32>,
    /// The share of the returns' variance that the network explained before it learned from them.
    pub explained: f64,
}

impl ValueNetwork {
    /// The network for a policy of `input_size` inputs, if the settings ask for one.
    pub fn new(settings: &ValueSettings, spaces: &Spaces, input_size: usize, stream: Stream) -> Option<Self> {
        let mut layout = Layout::default();
        let widths =
            [&[input_size + 1 + usize::from(settings.sees_reward)], &settings.hidden.as_ref()?[..], &[1]]
                .concat();
        let mut mlp = Mlp::new(&mut layout, "", widths, Activation::Relu);
        if input_size > spaces.observation_size {
            mlp = mlp.gated(&mut layout, "gate", spaces.observation_size..input_size);
        }
        let mut values = vec![0.0; layout.size()];
        draw_weights(&mlp, &layout, 0.3, &mut stream.rng(), &mut values);
        let descent = Descent::new(layout, &values);
        Some(Self {
            settings: settings.clone(),
            spaces: spaces.clone(),
            mlp,
            descent,
            returns: Standardiser::new(1),
        })
    }

    /// The episodes as one batch, with advantages by GAE that are standardised over all of it.
    /// `normaliser` is the one that the policy saw its observations through.
    pub fn samples(
        &mut self,
        episodes: &[Episode],
        normaliser: Option<&Standardiser>,
        discount: f64,
        lambda: f64,
    ) -> (Samples, Targets) {
        let scale = self.reward_scale(episodes, discount);
        let width = self.mlp.widths[0];
        let mut trace = self.mlp.trace(TILE);
        let mut inputs = Vec::new();
        let mut returns = Vec::new();
        let mut advantages = Vec::new();
        for episode in episodes {
            let rows = self.inputs(
                episode,
                normaliser,
                scale / (1.0 - discount as f32).max(1.0 / self.spaces.horizon as f32),
            );
            let mut values = Vec::new();
            for tile in rows.chunks(TILE * width) {
                let outputs = self.mlp.forward(&self.descent.params, View::dense(tile, width), &mut trace);
                values.extend((0..tile.len() / width).map(|row| f64::from(outputs.row(row)[0])));
            }
            let bootstrap = values.drain(episode.rewards.len()..).next().unwrap_or(0.0);
            let rewards: Vec<_> = episode.rewards.iter().map(|reward| scale * reward).collect();
            let own = gae(&rewards, &values, bootstrap, discount, lambda);
            returns.extend(own.iter().zip(&values).map(|(advantage, value)| (advantage + value) as f32));
            inputs.extend_from_slice(&rows[..values.len() * width]);
            advantages.extend(own);
        }
        let samples = Samples::new(episodes, standardised(&advantages));
        let spread = standardised(&widen(&returns)).1;
        let explained = 1.0 - (samples.advantage_scale / (spread + 1e-8)).powi(2);
        (samples, Targets { inputs, returns, explained })
    }

    /// What rewards are multiplied by, so that returns stay near 1 whatever their units.
    fn reward_scale(&mut self, episodes: &[Episode], discount: f64) -> f32 {
        if !self.settings.scale_rewards {
            return 1.0;
        }
        let mut sums = ColumnSums::default();
        for episode in episodes {
            let running = episode.rewards.iter().scan(0.0, |sum, reward| {
                *sum = (discount as f32 * *sum + reward).clamp(f32::MIN, f32::MAX);
                Some(*sum)
            });
            sums.add_rows(&running.collect::<Vec<_>>(), 1);
        }
        self.returns.update(&sums, 0.0);
        self.returns.maps().next().map_or(1.0, |(_, factor)| factor)
    }

    /// A row for each step, and one for the state after the last if its value counts. `lasting` takes a
    /// reward to the value that it would have if it stayed.
    fn inputs(&self, episode: &Episode, normaliser: Option<&Standardiser>, lasting: f32) -> Vec<f32> {
        let size = episode.input_size();
        let width = self.mlp.widths[0];
        let reward_before = |step: usize| {
            self.settings
                .sees_reward
                .then(|| step.checked_sub(1).map_or(0.0, |last| lasting * episode.rewards[last]))
        };
        let mut rows = Vec::with_capacity((episode.rewards.len() + 1) * width);
        for (step, input) in episode.inputs().chunks_exact(size).enumerate() {
            rows.extend_from_slice(input);
            // With a bootstrap the episode is treated as endless, so the time tells nothing.
            rows.push(if self.settings.bootstrap { 0.0 } else { step as f32 / self.spaces.horizon as f32 });
            rows.extend(reward_before(step));
        }
        let last = &episode.last_observation;
        if self.settings.bootstrap
            && episode.outcome == Outcome::Truncated
            && last.iter().all(|value| value.is_finite())
        {
            // The memory stays as it was at the last step.
            let start = rows.len();
            rows.extend_from_within(start - width..start - width + size + 1);
            rows.extend(reward_before(episode.rewards.len()));
            let observation = &mut rows[start..][..last.len()];
            observation.copy_from_slice(last);
            if let Some(normaliser) = normaliser {
                Standardiser::apply(&normaliser.maps().collect::<Vec<_>>(), last, observation);
            }
        }
        rows
    }

    /// Lowers the squared error on `targets`, at `share` of the rate. Returns its mean in the last epoch.
    pub fn fit(&mut self, targets: &Targets, device: Option<&Device>, share: f64, stream: Stream) -> f64 {
        let width = self.mlp.widths[0];
        let mut rng = stream.rng();
        let layout = self.descent.layout.clone();
        let mut loss = SquaredError::new(&self.mlp, &layout, vec![], vec![]);
        let mut errors = Vec::new();
        for _ in 0..self.settings.epochs {
            errors.clear();
            for rows in minibatches(targets.returns.len(), self.settings.minibatch, &mut rng) {
                loss.inputs.clear();
                rows.iter()
                    .for_each(|row| loss.inputs.extend_from_slice(&targets.inputs[row * width..][..width]));
                loss.returns = rows.iter().map(|&row| targets.returns[row]).collect();
                errors.push(self.descent.step(&mut loss, device, share * self.settings.lr));
            }
        }
        mean(errors.into_iter())
    }

    /// The loss on these rows, for checks.
    pub fn loss(&self, inputs: Vec<f32>, returns: Vec<f32>) -> impl Loss {
        SquaredError::new(&self.mlp, &self.descent.layout, inputs, returns)
    }

    pub fn save(&self, saver: &mut Saver) {
        self.descent.save(VALUE, saver);
        self.returns.save(&format!("{VALUE}.returns"), saver);
    }

    /// A state without a value network leaves this one as it is.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        if !loader.has(&format!("{VALUE}.returns.updates")) {
            return Ok(());
        }
        self.descent.load(VALUE, loader)?;
        self.returns.load(&format!("{VALUE}.returns"), loader)
    }
}

/// The mean of `(V − return)²` over a minibatch.
struct SquaredError<'a> {
    mlp: &'a Mlp,
    layout: &'a Layout,
    trace: MlpTrace,
    inputs: Vec<f32>,
    returns: Vec<f32>,
}

impl<'a> SquaredError<'a> {
    fn new(mlp: &'a Mlp, layout: &'a Layout, inputs: Vec<f32>, returns: Vec<f32>) -> Self {
        Self { mlp, layout, trace: mlp.trace(TILE), inputs, returns }
    }
}

impl Loss for SquaredError<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let width = self.mlp.widths[0];
        let share = 1.0 / self.returns.len() as f32;
        let mut loss = 0.0;
        for (inputs, returns) in self.inputs.chunks(TILE * width).zip(self.returns.chunks(TILE)) {
            let inputs = View::dense(inputs, width);
            self.mlp.forward(params, inputs, &mut self.trace);
            let (values, _, pulled) = self.trace.head();
            for (row, target) in returns.iter().enumerate() {
                let error = values.row(row)[0] - target;
                pulled.row_mut(row)[0] = 2.0 * share * error;
                loss += f64::from(share * error * error);
            }
            self.mlp.backward(params, inputs, &mut self.trace, gradient);
        }
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let rows = self.returns.len();
        let constant = |values: &[f32]| graph.constant(&widen(values), [rows, values.len() / rows]);
        let values = forward_on_graph(self.mlp, self.layout, leaves, constant(&self.inputs));
        (values - constant(&self.returns)).square().sum() * (1.0 / rows as f64)
    }
}
