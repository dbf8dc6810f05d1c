//! Soft actor-critic (Haarnoja et al. 2018), for a policy that sees a task's latents `z`:
//!
//! ```text
//! y = r + γ (min Q̄ⱼ(s′, z, a′) − α ln π(a′ | s′, z))        a′ ~ π, and Q̄ follows Q slowly
//! ```
//!
//! Two Q networks learn `y`, the policy raises `min Qⱼ − α ln π`, and `α` holds its entropy at a target.

mod losses;
mod minibatch;
mod settings;

use std::ops::Range;
use std::sync::Arc;

use quickpaw_bayes::{Device, Var};
use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Activation, Layout, Mlp, Params};
use rand::Rng;

pub(crate) use self::losses::{Bellman, SoftValue, Traces};
pub(crate) use self::minibatch::Minibatch;
pub(crate) use self::settings::SacSettings;
use super::{Descent, draw_weights, forward_on_graph};
use crate::acting::SquashedPolicy;
use crate::policy::{Network, squashed};
use crate::rollout::{Behaviour, ColumnSums, Standardiser};
use crate::tensors::{Loader, Saver, TRAINING};
use crate::vector::standard_normals;

/// The shapes of the policy and of the Q networks. If the latents gate the one, they gate the others too.
pub(crate) struct Networks {
    actor: Mlp,
    actor_layout: Layout,
    critics: [Mlp; 2],
    critic_layout: Layout,
    /// The columns of a row that are latents, and those that are its action.
    latents: Range<usize>,
    actions: Range<usize>,
}

impl Networks {
    pub fn new(settings: &SacSettings, policy: &Network, spaces: &Spaces) -> Self {
        let latents = spaces.observation_size..policy.input_size();
        let actions = latents.end..latents.end + spaces.action_size();
        let mlp = |layout: &mut Layout, prefix: &str, widths: Vec<usize>, activation| {
            let mlp = Mlp::new(layout, prefix, widths, activation);
            match policy.mlp.gate {
                Some(_) => mlp.gated(layout, &format!("{prefix}gate"), latents.clone()),
                None => mlp,
            }
        };
        let mut actor_layout = Layout::default();
        let widths = [&policy.mlp.widths[..policy.layers()], &[2 * actions.len()]].concat();
        let actor = mlp(&mut actor_layout, "", widths, policy.mlp.activation);
        let mut critic_layout = Layout::default();
        let widths = [&[actions.end], &settings.hidden[..], &[1]].concat();
        let critics =
            ["q1.", "q2."].map(|name| mlp(&mut critic_layout, name, widths.clone(), Activation::Relu));
        Self { actor, actor_layout, critics, critic_layout, latents, actions }
    }

    pub fn row_size(&self) -> usize {
        self.actions.end
    }

    /// The parameters of all networks, and the units that a row passes through.
    pub fn size(&self) -> (usize, usize) {
        let widths = self.critics.iter().chain([&self.actor]).flat_map(|mlp| &mlp.widths);
        (self.actor_layout.size() + self.critic_layout.size(), widths.map(|width| width + 16).sum())
    }

    fn values_on_graph<'a>(&self, leaves: &[Var<'a>], rows: Var<'a>) -> [Var<'a>; 2] {
        self.critics.each_ref().map(|critic| forward_on_graph(critic, &self.critic_layout, leaves, rows))
    }
}

pub(crate) struct Sac {
    pub settings: SacSettings,
    pub networks: Networks,
    pub actor: Descent,
    pub critics: Descent,
    targets: Params,
    /// `ln α`.
    temperature: Descent,
    rewards: Standardiser,
}

/// Some tasks of an update.
pub(crate) struct Shard {
    pub batch: Minibatch,
    pub traces: Traces,
    targets: Vec<f32>,
}

impl Shard {
    pub fn new(batch: Minibatch, networks: &Networks, rows: usize) -> Self {
        Self { batch, traces: Traces::new(networks, rows), targets: vec![] }
    }
}

impl Sac {
    /// A policy in the shape of `policy`, whose noise starts near `std`.
    pub fn new(settings: &SacSettings, policy: &Network, spaces: &Spaces, std: f64, stream: Stream) -> Self {
        let networks = Networks::new(settings, policy, spaces);
        let Networks { actor, actor_layout, critics, critic_layout, actions, .. } = &networks;
        let mut rng = stream.rng();
        let mut weights = vec![0.0; actor_layout.size()];
        draw_weights(actor, actor_layout, 0.03, &mut rng, &mut weights);
        let end = actor_layout.range(actor.layers.end - 1).end;
        weights[end - actions.len()..end].fill(squashed::spread_output(std));
        let mut values = vec![0.0; critic_layout.size()];
        critics.iter().for_each(|critic| draw_weights(critic, critic_layout, 0.3, &mut rng, &mut values));
        let mut scalar = Layout::default();
        scalar.matrix("log", [1, 1]);
        Self {
            settings: settings.clone(),
            actor: Descent::new(actor_layout.clone(), &weights),
            critics: Descent::new(critic_layout.clone(), &values),
            targets: Params::new(critic_layout, &values),
            temperature: Descent::new(scalar, &[settings.temperature.ln()]),
            rewards: Standardiser::new(1),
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
    pub fn temperature(&self) -> f32 {
        self.temperature.params[0].row(0)[0].exp()
    }

    /// Takes an iteration's rewards into their running scale.
    pub fn measure_rewards(&mut self, rewards: &ColumnSums) {
        self.rewards.update(rewards, 0.0);
    }

    /// The Q networks' loss on a shard, with its targets.
    pub fn bellman<'a>(&'a self, shard: &'a mut Shard, rng: &mut impl Rng) -> Bellman<'a> {
        let Shard { batch, traces, targets } = shard;
        let networks = &self.networks;
        let noise = standard_normals(batch.rewards.len() * networks.actions.len(), rng);
        traces.act_and_value(networks, [&self.actor.params, &self.targets], &mut batch.next_rows, &noise);
        let measured = self.rewards.uncentred_maps().next().map_or(1.0, |(_, factor)| factor);
        let scale = self.settings.reward_scale.map_or(measured, |scale| scale as f32);
        let values = traces.soft_values(networks.actions.len(), self.temperature());
        let steps = batch.rewards.iter().zip(&batch.discounts);
        *targets =
            values.zip(steps).map(|(value, (reward, discount))| scale * reward + discount * value).collect();
        Bellman { networks, traces, rows: &batch.rows, targets }
    }

    /// The policy's entropy on a shard and the gradient of its loss, which uses the shard up.
    pub fn actor_gradient(
        &self,
        shard: &mut Shard,
        device: Option<&Device>,
        rng: &mut impl Rng,
    ) -> (f64, Params) {
        let Shard { batch, traces, .. } = shard;
        let mut loss = SoftValue {
            networks: &self.networks,
            traces,
            critics: &self.critics.params,
            noise: &standard_normals(batch.rewards.len() * self.networks.actions.len(), rng),
            rows: &mut batch.rows,
            temperature: self.temperature(),
        };
        let (_, gradient) = self.actor.gradient(&mut loss, device);
        (loss.entropy(&self.actor.params, device.is_none()).into(), gradient)
    }

    /// Moves the Q networks down their `shards`' gradients at `share` of the rate, and returns their loss.
    pub fn update_critics(&mut self, shards: Vec<(f64, Params)>, share: f64) -> f64 {
        let loss = self.critics.follow_shards(shards, share * self.settings.critic_lr);
        self.targets.approach(&self.critics.params, self.settings.target_rate as f32);
        loss
    }

    /// Moves the policy and the temperature likewise, and returns the entropy.
    pub fn update_actor(&mut self, shards: Vec<(f64, Params)>, share: f64) -> f64 {
        let entropy = self.actor.follow_shards(shards, share * self.settings.actor_lr);
        let excess = entropy / self.networks.actions.len() as f64 - self.settings.target_entropy;
        self.temperature
            .follow(&Params::new(&self.temperature.layout, &[excess]), self.settings.temperature_lr);
        // Where the entropy cannot reach its target, `α` would move without end.
        let log = &mut self.temperature.params[0].row_mut(0)[0];
        *log = log.clamp(-20.0, 10.0);
        entropy
    }

    pub fn save(&self, saver: &mut Saver) {
        self.actor.save("actor", saver);
        self.critics.save("critic", saver);
        self.temperature.save("temperature", saver);
        self.rewards.save("critic.rewards", saver);
        saver.row(&format!("{TRAINING}critic.targets"), &self.targets.to_vec());
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.actor.load("actor", loader)?;
        self.critics.load("critic", loader)?;
        self.temperature.load("temperature", loader)?;
        let name = format!("{TRAINING}critic.targets");
        let layout = &self.critics.layout;
        self.targets = match loader.has(&name) {
            true => Params::new(layout, &loader.row(&name, layout.size())?),
            false => self.critics.params.clone(),
        };
        self.rewards.load("critic.rewards", loader)
    }
}
