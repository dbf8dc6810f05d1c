//! The value network: a baseline for all tasks, which sees what the policy sees.

use quickpaw_envs::{Error, Outcome, Settings, Spaces, Stream};
use quickpaw_nn::{Activation, Gradient, Layout, Mlp, Soap, Table, TrainState, View};

use super::rewards::RewardStatistics;
use crate::data::{Gae, Samples, discount_in_place, standardised, step_count};
use crate::policy::{Network, read_widths};
use crate::rollout::{Collector, ColumnSums, Episode, Standardiser};
use crate::tensors::{Loader, Saver, VALUE};
use crate::vector::{mean, minibatches, shard, widen};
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
    pub uses_soap: bool,
    /// Whether a value is the network's output times the share of the discounted horizon that is left.
    pub knows_horizon: bool,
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
            uses_soap: value.choice("optimizer", Some(false), &[("adam", false), ("soap", true)])?,
            knows_horizon: value.network().flag("horizon", false)?,
            bootstrap: value.network().flag("bootstrap", false)?,
            sees_reward: value.network().flag("sees_reward", false)?,
        })
    }
}

/// It reads the policy's input, the truth where a posterior is trained on that, the time and perhaps the last reward.
pub(crate) struct ValueNetwork {
    settings: ValueSettings,
    spaces: Spaces,
    pub mlp: Mlp,
    pub state: TrainState,
    /// The statistics of the discounted sum of rewards so far in an episode.
    returns: Standardiser,
    rewards: RewardStatistics,
}

/// The network's inputs at every step of a batch, and the λ-returns that it should give there.
pub(crate) struct Targets {
    pub inputs: Vec<f32>,
    pub returns: Vec<f32>,
    /// What its output is multiplied by.
    pub factors: Vec<f32>,
    /// The share of the returns' variance that the network explained before it learned from them.
    pub explained: f64,
}

impl Targets {
    /// The inputs, the returns and the factors.
    pub fn tables(&self) -> [Table<'_>; 3] {
        [&self.inputs, &self.returns, &self.factors]
            .map(|all| Table::new(all, all.len() / self.returns.len()))
    }
}

impl ValueNetwork {
    /// The network for a `policy`, if the settings ask for one. If it `is_gated`, what follows
    /// the observation also multiplies its first layer.
    pub fn new(
        settings: &ValueSettings,
        spaces: &Spaces,
        policy: &Network,
        truth_size: usize,
        is_gated: bool,
        stream: Stream,
    ) -> Option<Self> {
        let input_size = policy.input_size() + truth_size;
        let mut layout = Layout::default();
        let inputs = input_size + 1 + usize::from(settings.sees_reward);
        let mut mlp =
            Mlp::new(&mut layout, "", &[&[inputs], &settings.hidden.as_ref()?[..], &[1]].concat(), 0.3);
        if policy.mlp.activation == Activation::RmsSilu {
            mlp.activation = Activation::RmsSilu;
        }
        if is_gated {
            mlp = mlp.gated(&mut layout, "gate", spaces.observation_size..input_size);
        }
        let mut state = TrainState::new(&layout, &layout.initial(&mut stream.rng()));
        if settings.uses_soap {
            state.optimizer = Box::new(Soap::new(&layout));
        }
        Some(Self {
            settings: settings.clone(),
            spaces: spaces.clone(),
            mlp,
            state,
            returns: Standardiser::new(1),
            rewards: RewardStatistics::new(),
        })
    }

    /// Lowers the squared error on `targets`. Returns its mean in the last epoch.
    pub fn fit(&mut self, targets: &Targets, context: UpdateContext) -> f64 {
        let ValueSettings { epochs, minibatch, lr, .. } = self.settings;
        let UpdateContext { workers, lr_scale, stream, .. } = context;
        let device = context.device_for(minibatch.min(targets.returns.len()), &self.state.params);
        let tables = targets.tables();
        let shards = workers.shards(minibatch.min(targets.returns.len()), 256);
        let mut rng = stream.rng();
        let mut errors = Vec::new();
        for _ in 0..epochs {
            errors.clear();
            for rows in minibatches(targets.returns.len(), minibatch, &mut rng) {
                let gradients = workers.map(shards, |index| {
                    let rows = shard(&rows, index, shards);
                    device.gradient_over_rows(&self.state.params, rows.len(), |params, tile| {
                        let [inputs, returns, factors] =
                            tables.each_ref().map(|all| all.rows(params.graph(), &rows[tile.clone()]));
                        (self.mlp.apply(params, inputs) * factors - returns).square().sum()
                            * (1.0 / rows.len() as f64)
                    })
                });
                errors.push(self.state.apply_gradients(&Gradient::mean(gradients), lr_scale * lr));
            }
        }
        mean(errors.into_iter())
    }

    pub fn save(&self, saver: &mut Saver) {
        saver.train_state(VALUE, &self.state);
        self.rewards.save(VALUE, saver);
        self.returns.save(&format!("{VALUE}.returns"), saver);
    }

    /// A state without a value network leaves this one as it is.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        if !loader.has(&format!("{VALUE}.returns.updates")) {
            return Ok(());
        }
        loader.train_state(VALUE, &mut self.state)?;
        self.rewards.load(VALUE, loader)?;
        self.returns.load(&format!("{VALUE}.returns"), loader)
    }

    /// The episodes, which have at most `horizon` steps, as one batch. Its advantages are standardised over all of it.
    pub fn samples(
        &mut self,
        collector: &Collector,
        episodes: &[Episode],
        horizon: usize,
        gae: Gae,
    ) -> (Samples, Targets) {
        let units = self.measure(episodes, gae.discount);
        let width = self.mlp.widths[0];
        let factors = self.factors(horizon, gae.discount);
        let groups: Vec<_> = episodes.chunks((GROUP_ROWS / horizon).max(1)).collect();
        let of_group = |group: usize| {
            let mut trace = self.mlp.trace(TILE);
            let of_episode = |episode: &Episode| {
                let rewards: Vec<_> =
                    episode.rewards.iter().map(|reward| units.scale * (reward - units.offset)).collect();
                // The value that a reward would have if it stayed.
                let lasting = 1.0 / (1.0 - gae.discount as f32).max(1.0 / self.spaces.horizon as f32);
                let rows =
                    self.inputs(episode, collector.standardiser(), horizon, |step| lasting * rewards[step]);
                let mut values = Vec::new();
                for tile in rows.chunks(TILE * width) {
                    let outputs = self.mlp.run(&self.state.params, View::dense(tile, width), &mut trace);
                    values.extend((0..tile.len() / width).map(|row| f64::from(outputs.row(row)[0])));
                }
                values.iter_mut().zip(&factors).for_each(|(value, &factor)| *value *= f64::from(factor));
                let bootstrap = values.drain(episode.rewards.len()..).next().unwrap_or(0.0);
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
        let factors =
            episodes.iter().flat_map(|episode| &factors[..episode.rewards.len()]).copied().collect();
        (samples, Targets { inputs, returns, factors, explained })
    }

    /// For each step, and for the state after the last, `(1 − γ^(H − t)) / (1 − γ^H)` if it knows the horizon.
    fn factors(&self, horizon: usize, discount: f64) -> Vec<f32> {
        let mut left = vec![1.0; horizon + 1];
        if self.settings.knows_horizon && !self.settings.bootstrap {
            left[horizon] = 0.0;
            discount_in_place(&mut left, discount);
        }
        left.iter().map(|own| (own / left[0]) as f32).collect()
    }

    /// Takes in the rewards of `episodes`, and says what keeps their returns near 1.
    fn measure(&mut self, episodes: &[Episode], discount: f64) -> Units {
        self.rewards.update(episodes);
        let offset = self.rewards.offset();
        let mut sums = ColumnSums::default();
        for episode in episodes {
            let running = episode.rewards.iter().scan(0.0, |sum, reward| {
                *sum = (discount as f32 * *sum + (reward - offset)).clamp(f32::MIN, f32::MAX);
                Some(*sum)
            });
            sums.add_rows(&running.collect::<Vec<_>>(), 1);
        }
        self.returns.update(&sums, 0.0);
        Units { offset, scale: self.returns.maps().next().map_or(1.0, |(_, factor)| factor) }
    }

    /// A row for each step, and one for the state after the last if its value counts.
    fn inputs(
        &self,
        episode: &Episode,
        normaliser: Option<&Standardiser>,
        horizon: usize,
        reward: impl Fn(usize) -> f32,
    ) -> Vec<f32> {
        let ValueSettings { bootstrap, knows_horizon, sees_reward, .. } = self.settings;
        let size = episode.input_size();
        let steps = episode.rewards.len();
        let last = &episode.last_observation;
        let goes_on =
            episode.outcome == Outcome::Truncated && (bootstrap || knows_horizon && steps < horizon);
        let goes_on = goes_on && last.iter().all(|value| value.is_finite());
        let mut rows = Vec::with_capacity((steps + 1) * self.mlp.widths[0]);
        for step in 0..steps + usize::from(goes_on) {
            let start = rows.len();
            // After the last step, the memory stays as it was.
            rows.extend_from_slice(&episode.inputs()[step.min(steps - 1) * size..][..size]);
            if step == steps {
                let unknown = Standardiser::new(last.len());
                Standardiser::apply(
                    &normaliser.unwrap_or(&unknown).maps().collect::<Vec<_>>(),
                    last,
                    &mut rows[start..][..last.len()],
                );
            }
            rows.extend_from_slice(episode.label(step).map_or(&[], |label| &label.code));
            let time = step as f32 / horizon as f32;
            rows.push(match (bootstrap, knows_horizon) {
                // The episode is treated as endless, so the time tells nothing.
                (true, _) => 0.0,
                (_, true) => 12_f32.sqrt() * (time - 0.5),
                (_, false) => time,
            });
            rows.extend(sees_reward.then(|| step.checked_sub(1).map_or(0.0, &reward)));
        }
        rows
    }
}

/// A reward counts `scale · (reward − offset)`.
#[derive(Clone, Copy)]
struct Units {
    offset: f32,
    scale: f32,
}
