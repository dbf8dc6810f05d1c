//! The value network: a baseline for all tasks, which sees what the policy sees.

use quickpaw_envs::{Error, Outcome, Settings, Spaces, Stream};
use quickpaw_nn::{Gradient, Layout, Mlp, TrainState, View};

use crate::data::{Gae, Samples, standardised, step_count};
use crate::policy::read_widths;
use crate::rollout::{Collector, ColumnSums, Episode, Standardiser};
use crate::tensors::{Loader, Saver, VALUE};
use crate::vector::{gather_on, mean, minibatches, shard, widen};
use crate::workers::UpdateContext;

/// Rows that are valued together, and stay in cache.
const TILE: usize = 128;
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
            bootstrap: value.network().flag("bootstrap", false)?,
            sees_reward: value.network().flag("sees_reward", false)?,
        })
    }
}

/// It reads the policy's input, the time and perhaps the last reward.
pub(crate) struct ValueNetwork {
    settings: ValueSettings,
    spaces: Spaces,
    pub mlp: Mlp,
    pub state: TrainState,
    /// The statistics of the discounted sum of rewards so far in an episode.
    returns: Standardiser,
}

/// The network's inputs at every step of a batch, and the λ-returns that it should give there.
pub(crate) struct Targets {
    pub inputs: Vec<f32>,
    pub returns: Vec<f32>,
    /// The share of the returns' variance that the network explained before it learned from them.
    pub explained: f64,
}

impl ValueNetwork {
    /// The network for a policy of `input_size` inputs, if the settings ask for one. If it `is_gated`, what follows
    /// the observation also multiplies its first layer.
    pub fn new(
        settings: &ValueSettings,
        spaces: &Spaces,
        input_size: usize,
        is_gated: bool,
        stream: Stream,
    ) -> Option<Self> {
        let mut layout = Layout::default();
        let inputs = input_size + 1 + usize::from(settings.sees_reward);
        let mut mlp =
            Mlp::new(&mut layout, "", &[&[inputs], &settings.hidden.as_ref()?[..], &[1]].concat(), 0.3);
        if is_gated {
            mlp = mlp.gated(&mut layout, "gate", spaces.observation_size..input_size);
        }
        let state = TrainState::new(&layout, &layout.initial(&mut stream.rng()));
        Some(Self {
            settings: settings.clone(),
            spaces: spaces.clone(),
            mlp,
            state,
            returns: Standardiser::new(1),
        })
    }

    /// Lowers the squared error on `targets`. Returns its mean in the last epoch.
    pub fn fit(
        &mut self,
        targets: &Targets,
        UpdateContext { workers, device, lr_scale, stream }: UpdateContext,
    ) -> f64 {
        let ValueSettings { epochs, minibatch, lr, .. } = self.settings;
        let inputs = View::dense(&targets.inputs, self.mlp.widths[0]);
        let returns = View::dense(&targets.returns, 1);
        let shards = workers.shards(minibatch.min(targets.returns.len()), 256);
        let mut rng = stream.rng();
        let mut errors = Vec::new();
        for _ in 0..epochs {
            errors.clear();
            for rows in minibatches(targets.returns.len(), minibatch, &mut rng) {
                let gradients = workers.map(shards, |index| {
                    let rows = shard(&rows, index, shards);
                    device.gradient_over_rows(&self.state.params, rows.len(), |params, tile| {
                        let [inputs, returns] =
                            [inputs, returns].map(|all| gather_on(params.graph(), all, &rows[tile.clone()]));
                        (self.mlp.apply(params, inputs) - returns).square().sum() * (1.0 / rows.len() as f64)
                    })
                });
                errors.push(self.state.apply_gradients(&Gradient::mean(gradients), lr_scale * lr));
            }
        }
        mean(errors.into_iter())
    }

    pub fn save(&self, saver: &mut Saver) {
        saver.train_state(VALUE, &self.state);
        self.returns.save(&format!("{VALUE}.returns"), saver);
    }

    /// A state without a value network leaves this one as it is.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        if !loader.has(&format!("{VALUE}.returns.updates")) {
            return Ok(());
        }
        loader.train_state(VALUE, &mut self.state)?;
        self.returns.load(&format!("{VALUE}.returns"), loader)
    }

    /// The episodes as one batch, with advantages that are standardised over all of it.
    pub fn samples(&mut self, collector: &Collector, episodes: &[Episode], gae: Gae) -> (Samples, Targets) {
        let discount = gae.discount;
        let scale = self.reward_scale(episodes, discount);
        let width = self.mlp.widths[0];
        let lasting = scale / (1.0 - discount as f32).max(1.0 / self.spaces.horizon as f32);
        let groups: Vec<_> = episodes.chunks((GROUP_ROWS / self.spaces.horizon).max(1)).collect();
        let of_group = |group: usize| {
            let mut trace = self.mlp.trace(TILE);
            let of_episode = |episode: &Episode| {
                let rows = self.inputs(episode, collector.standardiser(), lasting);
                let mut values = Vec::new();
                for tile in rows.chunks(TILE * width) {
                    let outputs = self.mlp.run(&self.state.params, View::dense(tile, width), &mut trace);
                    values.extend((0..tile.len() / width).map(|row| f64::from(outputs.row(row)[0])));
                }
                let bootstrap = values.drain(episode.rewards.len()..).next().unwrap_or(0.0);
                let rewards: Vec<_> = episode.rewards.iter().map(|reward| scale * reward).collect();
                (rows, gae.advantages(&rewards, &values, bootstrap), values)
            };
            groups[group].iter().map(of_episode).collect::<Vec<_>>()
        };
        let steps = step_count(episodes);
        let mut inputs = Vec::with_capacity(steps * width);
        let mut returns = Vec::with_capacity(steps);
        let mut advantages = Vec::with_capacity(steps);
        collector.workers.run(groups.len(), of_group, |group| {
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
