//! Advantages from a network that sees what the policy sees, and the returns that it should learn.

use quickpaw_envs::{Error, Outcome, Settings, Spaces};
use quickpaw_nn::{Activation, Layout, Mlp, Params, View};

use crate::data::{Samples, gae, standardised};
use crate::policy::read_widths;
use crate::rollout::{ColumnSums, Episode, Standardiser};
use crate::vector::widen;
use crate::workers::Workers;

/// Rows that go through the network together, and stay in cache.
pub(super) const TILE: usize = 128;

/// About the steps that a thread values at a time.
const GROUP_ROWS: usize = 800;

/// `[value]`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ValueSettings {
    /// `None` for the linear baseline.
    pub hidden: Option<Vec<usize>>,
    pub lr: f64,
    pub epochs: usize,
    pub minibatch: usize,
    pub scale_rewards: bool,
    pub bootstrap: bool,
    pub sees_reward: bool,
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

/// The shape of a value network, which reads the policy's input, the time and perhaps the last reward.
#[derive(Clone)]
pub(crate) struct Critic {
    pub settings: ValueSettings,
    spaces: Spaces,
    pub mlp: Mlp,
    /// The statistics of the discounted sum of rewards so far in an episode.
    pub returns: Standardiser,
}

/// The network's inputs at every step of a batch, and the λ-returns that it should give there.
pub(crate) struct Targets {
    pub inputs: Vec<f32>,
    pub returns: Vec<f32>,
    /// The share of the returns' variance that the network explained before it learned from them.
    pub explained: f64,
}

impl Critic {
    /// Adds to `layout` the network for a policy of `input_size` inputs, if the settings ask for one.
    pub fn new(
        settings: &ValueSettings,
        spaces: &Spaces,
        input_size: usize,
        layout: &mut Layout,
        prefix: &str,
    ) -> Option<Self> {
        let inputs = input_size + 1 + usize::from(settings.sees_reward);
        let widths = [&[inputs], &settings.hidden.as_ref()?[..], &[1]].concat();
        let mlp = Mlp::new(layout, prefix, widths, Activation::Relu);
        Some(Self { settings: settings.clone(), spaces: spaces.clone(), mlp, returns: Standardiser::new(1) })
    }

    /// The episodes as one batch, with advantages by GAE that are standardised over all of it.
    /// `normaliser` is the one that the policy saw its observations through.
    pub fn samples(
        &mut self,
        params: &Params,
        episodes: &[Episode],
        normaliser: Option<&Standardiser>,
        [discount, lambda]: [f64; 2],
        workers: &Workers,
    ) -> (Samples, Targets) {
        let scale = self.reward_scale(episodes, discount);
        let width = self.mlp.widths[0];
        let lasting = scale / (1.0 - discount as f32).max(1.0 / self.spaces.horizon as f32);
        let groups: Vec<_> = episodes.chunks((GROUP_ROWS / self.spaces.horizon).max(1)).collect();
        let of_group = |group: usize| {
            let mut trace = self.mlp.trace(TILE);
            let of_episode = |episode: &Episode| {
                let rows = self.inputs(episode, normaliser, lasting);
                let mut values = Vec::new();
                for tile in rows.chunks(TILE * width) {
                    let outputs = self.mlp.forward(params, View::dense(tile, width), &mut trace);
                    values.extend((0..tile.len() / width).map(|row| f64::from(outputs.row(row)[0])));
                }
                let bootstrap = values.drain(episode.rewards.len()..).next().unwrap_or(0.0);
                let rewards: Vec<_> = episode.rewards.iter().map(|reward| scale * reward).collect();
                (rows, gae(&rewards, &values, bootstrap, discount, lambda), values)
            };
            groups[group].iter().map(of_episode).collect::<Vec<_>>()
        };
        let steps: usize = episodes.iter().map(|episode| episode.rewards.len()).sum();
        let mut inputs = Vec::with_capacity(steps * width);
        let mut returns = Vec::with_capacity(steps);
        let mut advantages = Vec::with_capacity(steps);
        workers.run(groups.len(), of_group, |group| {
            for (rows, own, values) in group {
                returns.extend(own.iter().zip(&values).map(|(advantage, value)| (advantage + value) as f32));
                inputs.extend_from_slice(&rows[..values.len() * width]);
                advantages.extend(own);
            }
        });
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
}
