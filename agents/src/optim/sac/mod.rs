//! Soft actor-critic (Haarnoja et al. 2018), for a policy that sees a task's latents `z`:
//!
//! ```text
//! y = r + γ (min Q̄ⱼ(s′, z, a′) − α ln π(a′ | s′, z))        a′ ~ π, and Q̄ follows Q slowly
//! ```
//!
//! Two Q networks learn `y`, the policy raises `min Qⱼ − α ln π`, and `α` holds its entropy at a target.

mod minibatch;
mod networks;
mod settings;

use std::sync::Arc;

use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Device, Gradient, Init, Layout, Params, TrainState, Var};
use rand::{Rng, RngExt};

use self::minibatch::Minibatch;
pub(crate) use self::networks::Networks;
pub(crate) use self::settings::SacSettings;
use super::Diagnostics;
use super::rewards::RewardStatistics;
use crate::acting::SquashedPolicy;
use crate::belief::{Model, TrainedBy};
use crate::data::ReplayBuffer;
use crate::policy::{Network, squashed};
use crate::rollout::{Behaviour, Episode, Standardiser};
use crate::tensors::{Loader, Saver, TRAINING};
use crate::vector::{mean, standard_normals};
use crate::workers::UpdateContext;

/// A task is inferred from one of so many latest trials of it, which are like those of a test.
const RECENT_TRIALS: usize = 8;

pub(crate) struct Sac {
    pub settings: SacSettings,
    networks: Networks,
    actor: TrainState,
    critics: TrainState,
    targets: Params,
    /// `ln α`.
    temperature: TrainState,
    rewards: RewardStatistics,
}

/// What an iteration's updates draw from.
pub(crate) struct Replayed<'a> {
    pub buffer: &'a ReplayBuffer,
    pub spaces: &'a Spaces,
    /// What the policy sees its observations through.
    pub standardiser: Option<&'a Standardiser>,
    pub discount: f64,
}

/// What some tasks of an update give. The actor's value is its entropy.
struct Shard {
    critics: Gradient,
    model: Option<Gradient>,
    actor: Option<Gradient>,
}

impl Sac {
    /// A policy in the shape of `policy`, whose noise starts near `std`.
    pub fn new(settings: &SacSettings, policy: &Network, spaces: &Spaces, std: f64, stream: Stream) -> Self {
        let networks = Networks::new(settings, policy, spaces);
        let Networks { actor, actor_layout, critic_layout, .. } = &networks;
        let mut rng = stream.rng();
        let mut weights = actor_layout.initial(&mut rng);
        let end = actor_layout.range(actor.layers[actor.layers.len() - 1]).end;
        weights[end - spaces.action_size()..end].fill(squashed::spread_output(std));
        let critics = TrainState::new(critic_layout, &critic_layout.initial(&mut rng));
        let mut scalar = Layout::default();
        scalar.add("log", [1, 1], Init::Constant(settings.temperature.ln()));
        Self {
            settings: settings.clone(),
            actor: TrainState::new(actor_layout, &weights),
            targets: critics.params.clone(),
            critics,
            temperature: TrainState::new(&scalar, &scalar.initial(&mut rng)),
            rewards: RewardStatistics::new(),
            networks,
        }
    }

    pub fn behaviour(&self, policy: &Network, spaces: &Spaces) -> Arc<dyn Behaviour> {
        Arc::new(SquashedPolicy {
            network: policy.clone(),
            mlp: self.networks.actor.clone(),
            params: self.actor.params.clone(),
            spaces: spaces.clone(),
        })
    }

    /// `α`.
    fn temperature(&self) -> f64 {
        self.temperature.params.to_vec()[0].exp()
    }

    /// Takes an iteration's rewards into their statistics.
    pub fn measure_rewards<'a>(&mut self, episodes: impl IntoIterator<Item = &'a Episode>) {
        self.rewards.update(episodes);
    }

    /// Takes `count` updates, each on some tasks of the buffer.
    pub fn update(
        &mut self,
        model: &mut Model,
        replayed: &Replayed,
        count: usize,
        context: UpdateContext,
    ) -> Diagnostics {
        let UpdateContext { workers, device, lr_scale, stream } = context;
        let most = workers.shards(self.settings.rows(), 128);
        let shards = (1..=most).rfind(|&shards| self.settings.tasks.is_multiple_of(shards)).unwrap_or(1);
        let mut losses = Vec::new();
        let mut entropies = Vec::new();
        for update in 0..count {
            let moves_actor = update % self.settings.actor_every == 0;
            let mut found = workers.map(shards, |index| {
                self.gradients(
                    model,
                    replayed,
                    self.settings.tasks / shards,
                    moves_actor,
                    device,
                    &mut stream.at(update).at(index).rng(),
                )
            });
            if let TrainedBy::Critics { lr, .. } = model.spec.trained_by {
                model.state.apply_gradients(
                    &Gradient::mean(found.iter_mut().filter_map(|shard| shard.model.take())),
                    lr_scale * lr,
                );
            }
            if moves_actor {
                let gradient = Gradient::mean(found.iter_mut().filter_map(|shard| shard.actor.take()));
                entropies.push(self.actor.apply_gradients(&gradient, lr_scale * self.settings.actor_lr));
                self.update_temperature(gradient.value / replayed.spaces.action_size() as f64);
            }
            let gradient = Gradient::mean(found.into_iter().map(|shard| shard.critics));
            losses.push(self.critics.apply_gradients(&gradient, lr_scale * self.settings.critic_lr));
            self.targets.polyak_update(&self.critics.params, self.settings.target_rate as f32);
        }
        vec![
            ("gradient_norm", self.critics.gradient_norm.into()),
            ("entropy", mean(entropies.into_iter())),
            ("temperature", self.temperature()),
            ("critic_loss", mean(losses.into_iter())),
        ]
    }

    /// Draws so many `tasks`, infers each from a recent trial, and differentiates the losses on its transitions.
    fn gradients(
        &self,
        model: &Model,
        replayed: &Replayed,
        tasks: usize,
        moves_actor: bool,
        device: &Device,
        rng: &mut (impl Rng + Send),
    ) -> Shard {
        let Self { settings, networks, .. } = self;
        let Replayed { buffer, spaces, standardiser, discount } = *replayed;
        let mut batch = Minibatch::new(spaces, standardiser, discount, settings.n_step);
        batch.reward_offset = self.rewards.offset();
        let mut contexts = Vec::new();
        for _ in 0..tasks {
            let trials = buffer.draw_task(rng);
            let recent = trials.draw_recent(RECENT_TRIALS, rng);
            contexts.push(&recent[..rng.random_range(1..=recent.len())]);
            (0..settings.transitions).for_each(|_| batch.push(trials.draw_step(rng)));
        }
        let rows = batch.rewards.len();
        let size = spaces.action_size();
        let temperature = self.temperature();
        let measured = self.rewards.factor().into();
        let zeros =
            |state: &TrainState| Gradient { value: 0.0, params: Params::zeros(state.params.layout()) };
        let mut shard = Shard { critics: zeros(&self.critics), model: None, actor: None };

        let latents = device.run(|graph| {
            let is_trained = model.spec.trained_by != TrainedBy::Loss;
            let belief = if is_trained {
                graph.bind(&model.state.params)
            } else {
                graph.bind_frozen(&model.state.params)
            };
            let posterior = model.infer(belief, &contexts, rng);
            let latents =
                posterior.latents.rows(&Vec::from_iter((0..rows).map(|row| row / settings.transitions)));

            let next = Var::concat(&[
                graph.input(&batch.next_observations, spaces.observation_size),
                latents.detach(),
            ]);
            let noise = graph.input(&standard_normals(rows * size, rng), size);
            let soft = networks.soft_value(
                graph.bind_frozen(&self.actor.params),
                graph.bind_frozen(&self.targets),
                next,
                noise,
            );
            let targets = graph.input(&batch.rewards, 1) * settings.reward_scale.unwrap_or(measured)
                + graph.input(&batch.discounts, 1) * (soft.value - soft.log_density * temperature);

            let critics = graph.bind(&self.critics.params);
            let inputs = Var::concat(&[
                graph.input(&batch.observations, spaces.observation_size),
                latents,
                graph.input(&batch.actions, size),
            ]);
            let [first, second] =
                networks.values(critics, inputs).map(|values| (values - targets.detach()).square());
            let loss = (first + second).mean();
            shard.critics.value = loss.values()[0];
            let drawn = latents.to_vec();
            if let (TrainedBy::Critics { kl_weight, .. }, Some(moments)) =
                (model.spec.trained_by, posterior.moments)
            {
                // The KL is a sum over all tasks of an update, whose loss is the mean of its shards'.
                let kl = moments.kl_from_standard().sum() * (kl_weight * (settings.tasks / tasks) as f64);
                let of_model = &mut shard.model.insert(zeros(&model.state)).params;
                graph.add_gradients(loss + kl, [(critics, &mut shard.critics.params), (belief, of_model)]);
            } else {
                graph.add_gradients(loss, [(critics, &mut shard.critics.params)]);
            }
            drawn
        });
        shard.actor = moves_actor.then(|| {
            let mut entropy = 0.0;
            let gradient = device.gradient(&self.actor.params, |actor| {
                let graph = actor.graph();
                let inputs = Var::concat(&[
                    graph.input(&batch.observations, spaces.observation_size),
                    graph.input(&latents, model.spec.latents),
                ]);
                let noise = graph.input(&standard_normals(rows * size, rng), size);
                let soft = networks.soft_value(actor, graph.bind_frozen(&self.critics.params), inputs, noise);
                entropy = -soft.log_density.mean().values()[0];
                (soft.log_density * temperature - soft.value).mean()
            });
            Gradient { value: entropy, ..gradient }
        });
        shard
    }

    /// Moves `α` by how far the `entropy` of one dimension is from its target.
    fn update_temperature(&mut self, entropy: f64) {
        let params = Params::new(self.temperature.params.layout(), &[entropy - self.settings.target_entropy]);
        self.temperature.apply_gradients(&Gradient { value: 0.0, params }, self.settings.temperature_lr);
        // Where the entropy cannot reach its target, `α` would move without end.
        let log = self.temperature.params.to_vec()[0];
        self.temperature.params.load(&[log.clamp(-20.0, 10.0)]);
    }

    pub fn save(&self, saver: &mut Saver) {
        saver.train_state("actor", &self.actor);
        saver.train_state("critic", &self.critics);
        saver.train_state("temperature", &self.temperature);
        self.rewards.save("critic", saver);
        saver.row(&format!("{TRAINING}critic.targets"), &self.targets.to_vec());
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        loader.train_state("actor", &mut self.actor)?;
        loader.train_state("critic", &mut self.critics)?;
        loader.train_state("temperature", &mut self.temperature)?;
        let name = format!("{TRAINING}critic.targets");
        let layout = self.critics.params.layout();
        self.targets = match loader.has(&name) {
            true => Params::new(layout, &loader.row(&name, layout.size())?),
            false => self.critics.params.clone(),
        };
        self.rewards.load("critic", loader)
    }
}
