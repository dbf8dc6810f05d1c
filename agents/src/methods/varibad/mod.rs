//! VariBAD (Zintgraf et al. 2020). A GRU reads the trial so far and gives a Gaussian belief, from which
//! decoders predict the trial's past and future. The policy sees that belief, and sends it no gradient.

mod elbo;

use quickpaw_envs::{Error, Settings, Spaces, Stream};
use quickpaw_nn::{Activation, Layout, Mlp};
use rand::RngExt;

use self::elbo::{Elbo, Minibatch, Networks};
use crate::data::{ReplayBuffer, StoredTrial};
use crate::keys::number_or;
use crate::learner::{
    Agent, Learner, Lesson, Method, OnPolicy, OptimizerKind, PARAMETER, Recipe, Returns, Shared, TaskModel,
    Workload,
};
use crate::models::recurrence::{Recurrence, Sizes, draw_gru, row_size, rows_of};
use crate::models::{Decoder, Fit, Fitted};
use crate::optim::{Diagnostics, Loss, draw_weights};
use crate::policy::Network;
use crate::rollout::Episode;
use crate::tensors::{Loader, Saver};

/// The trials of an iteration that measure the scales of the inputs.
const MEASURED_TRIALS: usize = 8;

pub(super) fn method() -> Method {
    Method::of_recipe("varibad", VaribadSettings::read)
}

/// The keys of `[agent.varibad]` that no other method has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct VaribadSettings {
    sizes: Sizes,
    latents: usize,
    /// Units in each hidden layer of the decoders.
    width: usize,
    fit: Fit,
    /// Trials in a minibatch, and for each the pairs of a belief and a transition that it predicts.
    trials: usize,
    pairs: usize,
    /// The gradient is cut every so many steps.
    span: usize,
    /// The share of minibatches that encode only a trial's first `span` steps.
    short_share: f64,
    /// The share of trials that enter the replay buffer, and the steps that it holds.
    keep_share: f64,
    capacity: usize,
    kl_weight: f64,
    dynamics_weight: f64,
    /// The noise of a reward, unless it is to be the likeliest.
    likelihood_std: Option<f64>,
}

impl VaribadSettings {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            sizes: Sizes::read(table)?,
            latents: table.count("latents", 5, 1..=64)?,
            width: table.count("width", 64, 1..=1024)?,
            fit: Fit { steps: 4, lr: 1e-3, warm_up: 30 }.overridden(table)?,
            trials: table.count("trials", 16, 1..=1000)?,
            pairs: table.count("pairs", 32, 1..=100_000)?,
            span: table.count("span", 32, 1..=1_000_000)?,
            short_share: table.number("short_share", 0.75, 0.0..=1.0)?,
            keep_share: table.number("keep_share", 0.1, 1e-3..=1.0)?,
            capacity: table.count("capacity", 1_000_000, 1..=1_000_000_000)?,
            kl_weight: table.number("kl_weight", 0.01, 0.0..=100.0)?,
            dynamics_weight: table.number("dynamics_weight", 1.0, 0.0..=1000.0)?,
            likelihood_std: number_or(table, "likelihood_std", "auto", None, 1e-6..=1e6)?,
        })
    }

    fn networks(&self, spaces: &Spaces) -> Networks {
        let mut layout = Layout::default();
        let gru = self.sizes.gru(&mut layout, spaces);
        let belief = Mlp::new(&mut layout, "belief.", vec![gru.width, 2 * self.latents], Activation::Relu);
        let decoders = Decoder::all(&mut layout, spaces, [self.width, self.latents], self.dynamics_weight);
        Networks { layout, gru, belief, decoders, span: self.span, kl_weight: self.kl_weight }
    }
}

impl Recipe for VaribadSettings {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        let model = Model::new(*self, &learner.spaces, learner.stream.named("model"));
        let weights = learner.initial_weights();
        Box::new(OnPolicy::new(learner, weights, model, Returns::Trial))
    }

    fn network(&self, plain: Network) -> Network {
        plain.with_inputs(plain.input_size() + 2 * self.latents)
    }

    fn optimizers(&self) -> &'static [OptimizerKind] {
        &[OptimizerKind::Ppo, OptimizerKind::Trpo]
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        shared.inner_steps
    }

    fn adapts_within_episode(&self) -> bool {
        true
    }

    fn memory(&self, workload: &Workload) -> f64 {
        let Workload { spaces, rounds, .. } = *workload;
        let networks = self.networks(spaces);
        let units: usize = networks.decoders.iter().flat_map(|decoder| &decoder.mlp.widths).sum();
        PARAMETER * networks.layout.size() as f64
            + self.trials as f64 * rounds * spaces.horizon as f64 * self.sizes.step_bytes(spaces)
            + (12 * self.trials * self.pairs * units) as f64
            + ReplayBuffer::memory(spaces, self.capacity + (rounds * workload.steps()) as usize)
    }
}

pub(crate) struct Model {
    settings: VaribadSettings,
    spaces: Spaces,
    networks: Networks,
    pub fitted: Fitted,
    buffer: ReplayBuffer,
}

impl Model {
    pub fn new(settings: VaribadSettings, spaces: &Spaces, stream: Stream) -> Self {
        let networks = settings.networks(spaces);
        let Networks { layout, gru, belief, decoders, .. } = &networks;
        let mut rng = stream.rng();
        let mut values = vec![0.0; layout.size()];
        draw_gru(gru, layout, &mut rng, &mut values);
        draw_weights(belief, layout, 1.0, &mut rng, &mut values);
        decoders.iter().for_each(|decoder| draw_weights(&decoder.mlp, layout, 0.3, &mut rng, &mut values));
        Self {
            settings,
            spaces: spaces.clone(),
            fitted: Fitted::new(layout, &values, spaces, row_size(spaces)),
            buffer: ReplayBuffer::new(spaces, settings.capacity),
            networks,
        }
    }

    /// The loss on `trials`, of which it encodes the first `most` steps.
    pub fn loss(&self, trials: &[&[Episode]], most: usize, stream: Stream) -> impl Loss + use<'_> {
        Elbo::new(&self.networks, self.minibatch(trials, most, stream))
    }

    fn minibatch(&self, trials: &[&[Episode]], most: usize, stream: Stream) -> Minibatch {
        let VaribadSettings { latents, pairs, likelihood_std, .. } = self.settings;
        let mut batch = Minibatch::new(&self.spaces, trials, most, [pairs, latents], &mut stream.rng());
        let scales = self.fitted.scales(false);
        scales.apply(&mut batch.rows);
        scales.apply(&mut batch.targets);
        Minibatch {
            precision: likelihood_std.map(|std| (std as f32 * scales.of_rewards()).powi(-2)),
            ..batch
        }
    }
}

impl TaskModel for Model {
    type Filter = Recurrence;
    type Digest = StoredTrial;

    fn filter(&self) -> Recurrence {
        Recurrence {
            gru: self.networks.gru.clone(),
            belief: Some(self.networks.belief.clone()),
            params: self.fitted.descent.params.clone(),
            scales: self.fitted.scales(false),
            spaces: self.spaces.clone(),
        }
    }

    fn digest(&self, trial: &[&Episode], _stream: Stream) -> StoredTrial {
        StoredTrial::new(0, trial)
    }

    /// Half of a minibatch's trials are the latest, and half come from the replay buffer.
    fn train(
        &mut self,
        mut latest: Vec<StoredTrial>,
        Lesson { device, share, stream, .. }: Lesson,
    ) -> Diagnostics {
        let VaribadSettings { fit, trials, span, short_share, keep_share, .. } = self.settings;
        let measured = latest.iter().step_by(latest.len().div_ceil(MEASURED_TRIALS));
        let rows: Vec<_> = measured.map(|trial| rows_of(&self.spaces, &trial.episodes, usize::MAX)).collect();
        self.fitted.measure(rows.iter().map(|rows| &rows[..]));
        let (steps, rate) = self.fitted.plan(fit, share);
        let mut rng = stream.rng();
        let mut total = 0.0;
        for step in 0..steps {
            let draw = |place: usize| match place.is_multiple_of(2) || self.buffer.steps() == 0 {
                true => &latest[rng.random_range(0..latest.len())].episodes[..],
                false => &self.buffer.draw(&mut rng).episodes[..],
            };
            let drawn: Vec<_> = (0..trials).map(draw).collect();
            let most = if rng.random_bool(short_share) { span } else { usize::MAX };
            let mut elbo = Elbo::new(&self.networks, self.minibatch(&drawn, most, stream.at(step)));
            total += self.fitted.descent.step(&mut elbo, device, rate);
        }
        // The first trials are all kept. They are the ones that do not give their task away by their states.
        let count = latest.len();
        for kept in
            0..if self.fitted.is_warming_up() { count } else { (keep_share * count as f64).ceil() as usize }
        {
            self.buffer.push(latest.swap_remove(rng.random_range(0..count - kept)));
        }
        vec![("elbo", -total / steps as f64)]
    }

    fn save(&self, saver: &mut Saver) {
        self.fitted.save(saver);
    }

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.fitted.load(loader)
    }

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        Some(&mut self.buffer)
    }
}
