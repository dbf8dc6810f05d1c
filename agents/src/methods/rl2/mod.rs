//! RL² (Duan et al. 2016; Wang et al. 2016). A GRU reads each transition, and keeps its state through a whole
//! trial. The policy and the value network see that state, and PPO trains all three together.

mod loss;
mod rollouts;

use quickpaw_envs::{Error, Settings};

use self::loss::{Networks, Update};
use self::rollouts::{Rollouts, pieces};
use crate::acting::Filter;
use crate::backend::Surrogate;
use crate::learner::{Agent, Learner, Lesson, Method, OptimizerKind, PARAMETER, Recipe, Shared, Workload};
use crate::models::Fitted;
use crate::models::recurrence::{Recurrence, Sizes, draw_gru, row_size, rows_of};
use crate::optim::{Critic, Diagnostics, Loss, ValueSettings, draw_weights, minibatches, shard};
use crate::policy::Network;
use crate::rollout::{Actor, Collector, Episode, Trials};
use crate::tensors::{Loader, Saver, Tensors};
use crate::vector::mean;
use crate::workers::Phase;

pub(super) fn method() -> Method {
    Method::of_recipe("rl2", Rl2Settings::read)
}

/// The keys of `[agent.rl2]` that no other method has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rl2Settings {
    sizes: Sizes,
    /// The most steps that a gradient passes through.
    span: usize,
    value_weight: f64,
}

impl Rl2Settings {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            sizes: Sizes::read(table)?,
            span: table.count("span", 50, 2..=1_000_000)?,
            value_weight: table.number("value_weight", 0.5, 0.0..=1000.0)?,
        })
    }
}

impl Recipe for Rl2Settings {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        Box::new(Rl2::new(learner, *self))
    }

    fn network(&self, plain: Network) -> Network {
        plain.with_inputs(plain.input_size() + self.sizes.memory)
    }

    fn optimizers(&self) -> &'static [OptimizerKind] {
        &[OptimizerKind::Ppo]
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        shared.inner_steps
    }

    fn adapts_within_episode(&self) -> bool {
        true
    }

    fn memory(&self, workload: &Workload) -> f64 {
        let Workload { settings, spaces, network, rounds, .. } = *workload;
        let mut layout = network.layout.clone();
        self.sizes.gru(&mut layout, spaces);
        let steps = rounds * workload.steps();
        let units: usize = network.mlp.widths.iter().sum();
        PARAMETER * layout.size() as f64
            + steps * 4.0 * (row_size(spaces) + network.input_size()) as f64
            + steps.min(settings.ppo.minibatch.max(self.span) as f64)
                * (self.sizes.step_bytes(spaces) + 24.0 * units as f64)
    }
}

pub(crate) struct Rl2 {
    learner: Learner,
    /// The steps of a piece.
    span: usize,
    networks: Networks,
    critic: Critic,
    pub fitted: Fitted,
}

impl Rl2 {
    pub fn new(learner: Learner, settings: Rl2Settings) -> Self {
        let Learner { settings: common, network, spaces, stream, .. } = &learner;
        let mut layout = network.layout.clone();
        let hidden = common.value.hidden.clone().or(Some(common.shared.hidden.clone()));
        let value = ValueSettings { hidden, ..common.value.clone() };
        let critic =
            Critic::new(&value, spaces, network.input_size(), &mut layout, "value.").expect("it has layers");
        let gru = settings.sizes.gru(&mut layout, spaces);
        let mut rng = stream.named("model").rng();
        let mut values = learner.initial_weights();
        values.resize(layout.size(), 0.0);
        draw_weights(&critic.mlp, &layout, 0.3, &mut rng, &mut values);
        draw_gru(&gru, &layout, &mut rng, &mut values);
        Self {
            span: settings.span.min((common.shared.inner_steps + 1) * spaces.horizon),
            fitted: Fitted::new(&layout, &values, spaces, row_size(spaces)),
            networks: Networks {
                layout,
                policy: network.clone(),
                value: critic.mlp.clone(),
                gru,
                clip: common.ppo.clip,
                value_weight: settings.value_weight as f32,
            },
            critic,
            learner,
        }
    }

    /// An actor who remembers nothing yet.
    pub fn prior(&self, tasks: usize) -> Actor {
        let Learner { network, spaces, .. } = &self.learner;
        let params = self.fitted.descent.params.clone();
        let policy = self.learner.behaviour(&params.to_vec()[..network.parameter_count()]);
        let gru = self.networks.gru.clone();
        let scales = self.fitted.scales(false);
        Recurrence { gru, belief: None, params, scales, spaces: spaces.clone() }.actor(policy, spaces, tasks)
    }

    /// Gives each step of `trials` its advantage, and then takes their transitions into the statistics.
    fn rollouts(&mut self, trials: &Trials, collector: &Collector) -> Rollouts {
        let Learner { settings, spaces, .. } = &self.learner;
        let each: Vec<_> = trials.each().map(|(_, _, trial)| trial).collect();
        let episodes: Vec<_> = match settings.value.bootstrap {
            true => each.iter().flatten().map(|&episode| episode.clone()).collect(),
            false => each.iter().map(|trial| Episode::joined(trial)).collect(),
        };
        let normaliser = collector.normaliser.as_ref().map(|normaliser| &*normaliser.standardiser);
        let Shared { discount, gae_lambda, .. } = settings.shared;
        let (mut samples, targets) = self.critic.samples(
            &self.fitted.descent.params,
            &episodes,
            normaliser,
            [discount, gae_lambda],
            &collector.workers,
        );
        if settings.policy.entropy_bonus > 0.0 {
            samples.reward_entropy(settings.policy.entropy_bonus as f32);
        }
        let mut transitions = rows_of(spaces, each.iter().flatten().copied(), usize::MAX);
        let scales = self.fitted.scales(false);
        self.fitted.measure([&transitions[..]]);
        scales.apply(&mut transitions);
        let lengths = each.iter().map(|trial| trial.iter().map(|episode| episode.rewards.len()).sum());
        Rollouts { samples, targets, transitions, pieces: pieces(lengths, self.span) }
    }

    fn improve(&mut self, rollouts: &Rollouts, collector: &Collector) -> Diagnostics {
        let Lesson { workers, device, share, stream } = self.learner.lesson(collector, "ppo");
        let ppo = self.learner.settings.ppo.at(share);
        let count = rollouts.pieces.len();
        let sequences = count.div_ceil(count.div_ceil(ppo.minibatch.div_ceil(self.span)));
        // Fewer than four pieces side by side would leave the GRU's products too thin.
        let shards = self.learner.executor.shards(sequences, (200 / self.span).max(8));
        let room = sequences.div_ceil(shards);
        let mut updates = Vec::from_iter((0..shards).map(|_| Update::new(&self.networks, room, self.span)));
        let descent = &mut self.fitted.descent;
        let mut rng = stream.rng();
        let mut surrogate = Surrogate::default();
        let mut losses = Vec::new();
        let mut epochs = 0;
        while epochs < ppo.epochs && surrogate.kl <= ppo.max_kl {
            losses.clear();
            for chosen in minibatches(count, sequences, &mut rng) {
                let gradients = workers.map_mut(&mut updates, |index, update| {
                    update.batch = rollouts.minibatch(shard(&chosen, index, shards), room, self.span);
                    descent.gradient(update, device)
                });
                losses.push(descent.follow_shards(gradients, ppo.lr));
            }
            let changes = workers.map_mut(&mut updates, |_, update| update.surrogate(&descent.params));
            surrogate.gain = mean(changes.iter().map(|change| change.gain));
            surrogate.kl = mean(changes.iter().map(|change| change.kl));
            epochs += 1;
        }
        if let Some((block, log_std)) = self.networks.log_std().zip(self.learner.scheduled_log_std(collector))
        {
            descent.params[block].row_mut(0).fill(log_std);
        }
        vec![
            ("kl", surrogate.kl),
            ("gain", surrogate.gain),
            ("gradient_norm", descent.norm.into()),
            ("epochs", epochs as f64),
            ("entropy", self.learner.entropy(std::slice::from_ref(&rollouts.samples))),
            ("value_loss", mean(losses.into_iter())),
            ("value_explained", rollouts.targets.explained),
        ]
    }

    /// The loss on all `trials` at once, for checks.
    pub fn loss<'a>(&'a mut self, trials: &Trials, collector: &Collector) -> impl Loss + use<'a> {
        let rollouts = self.rollouts(trials, collector);
        let all = Vec::from_iter(0..rollouts.pieces.len());
        let mut update = Update::new(&self.networks, all.len(), self.span);
        update.batch = rollouts.minibatch(&all, all.len(), self.span);
        update
    }
}

impl Agent for Rl2 {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let trials =
            collector.run_trials(self.prior(collector.tasks()), self.learner.settings.shared.inner_steps)?;
        let rollouts = collector.workers.during(Phase::Adaptation, || self.rollouts(&trials, collector));
        drop(trials);
        Ok(collector.workers.during(Phase::Gradient, || self.improve(&rollouts, collector)))
    }

    /// Each episode of a batch goes on with the state of the one before it.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        collector.remember(self.prior(collector.tasks()), steps, Recurrence::POOLING)
    }

    fn state(&self) -> Tensors {
        let mut saver = Saver::default();
        self.fitted.save(&mut saver);
        self.critic.returns.save("model.returns", &mut saver);
        saver.0
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.fitted.load(&mut loader)?;
        self.critic.returns.load("model.returns", &mut loader)?;
        loader.finish()
    }
}
