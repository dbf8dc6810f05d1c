//! The optimiser that a config chose, with all that it keeps between iterations.

use quickpaw_envs::Error;
use quickpaw_nn::{Adam, Layout};

use super::{Learner, OptimizerKind};
use crate::data::Samples;
use crate::optim::{Ascent, Diagnostics, MetaObjective, ValueNetwork, load_adam, save_adam};
use crate::rollout::{Collector, Episode};
use crate::tensors::{Loader, Saver};
use crate::workers::Phase;

/// The most rows that one thread takes at a time in a TRPO step on a batch of all tasks.
const SHARD: usize = 3200;

/// TRPO or PPO, with the linear baseline or a value network.
#[derive(Clone)]
pub(crate) struct Optimizer {
    /// The layout of the parameters that it moves.
    layout: Layout,
    /// PPO's state. TRPO has none.
    adam: Option<Adam>,
    value: Option<ValueNetwork>,
}

impl Optimizer {
    /// The optimiser of one policy for all tasks.
    pub fn new(learner: &Learner) -> Self {
        let Learner { settings, spaces, network, stream, .. } = learner;
        let value = ValueNetwork::new(&settings.value, spaces, network.input_size(), stream.named("value"));
        Self { value, ..Self::for_meta(learner, network.layout.clone()) }
    }

    /// The optimiser of a meta-objective. A value network could not see how a gradient step has
    /// adapted the policy, so there is none.
    pub fn for_meta(learner: &Learner, layout: Layout) -> Self {
        let adam = (learner.settings.optimizer == OptimizerKind::Ppo).then(|| Adam::new(&layout));
        Self { layout, adam, value: None }
    }

    /// Improves `weights` on the `batches` that they collected. `model` trains whatever else the
    /// agent has, on another thread if there is one.
    pub fn improve(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        weights: &mut Vec<f64>,
        batches: Vec<Vec<Episode>>,
        model: impl FnOnce() -> Diagnostics + Send,
    ) -> Diagnostics {
        let Learner { settings, executor, .. } = learner;
        let workers = learner.workers();
        let discount = settings.shared.discount;
        let lambda = settings.shared.gae_lambda;
        let (mut samples, targets) = match &mut self.value {
            None => (collector.with_linear_baseline(batches, discount, lambda), None),
            Some(value) => workers.during(Phase::Adaptation, || {
                let normaliser = collector.normaliser.as_ref().map(|normaliser| &*normaliser.standardiser);
                let episodes: Vec<_> = batches.into_iter().flatten().collect();
                let (samples, targets) = value.critic.samples(
                    &value.descent.params,
                    &episodes,
                    normaliser,
                    [discount, lambda],
                    workers,
                );
                (if self.adam.is_some() { vec![samples] } else { samples.shards(SHARD) }, Some(targets))
            }),
        };
        if settings.policy.entropy_bonus > 0.0 {
            samples.iter_mut().for_each(|own| own.reward_entropy(settings.policy.entropy_bonus as f32));
        }
        let share = learner.rate_share(collector);
        let stream = collector.stream(0);
        let fit_value = || {
            let Some((value, targets)) = self.value.as_mut().zip(targets) else { return vec![] };
            let loss = value.fit(&targets, executor, share, stream.named("value"));
            vec![("value_loss", loss), ("value_explained", targets.explained)]
        };
        let parts = match &mut self.adam {
            None => {
                let step = learner.improve(collector, weights, &samples);
                let (value, model) = workers.join((Phase::Model, fit_value), (Phase::Model, model));
                [step, value, model]
            }
            Some(adam) => {
                let entropy = learner.entropy(&samples);
                let samples = Samples::joined(std::mem::take(&mut samples));
                let ascent = Ascent { layout: &self.layout, adam, parameters: weights };
                let step = || settings.ppo.at(share).step(executor, &samples, ascent, stream.named("ppo"));
                let (step, rest) =
                    workers.join((Phase::Gradient, step), (Phase::Model, || [fit_value(), model()].concat()));
                [step, vec![("entropy", entropy)], rest]
            }
        };
        follow_std_schedule(learner, collector, weights);
        parts.concat()
    }

    /// Improves `parameters` on their meta-objective, whose last batch is `after`.
    pub fn improve_meta(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        parameters: &mut Vec<f64>,
        objective: &dyn MetaObjective,
        after: &[Samples],
    ) -> Diagnostics {
        let share = learner.rate_share(collector);
        let mut diagnostics = match &mut self.adam {
            None => learner.settings.trpo.at(share).step(objective, parameters, learner.workers()),
            Some(adam) => learner.workers().during(Phase::Gradient, || {
                learner
                    .settings
                    .ppo
                    .at(share)
                    .meta_step(objective, Ascent { layout: &self.layout, adam, parameters })
            }),
        };
        diagnostics.push(("entropy", learner.entropy(after)));
        follow_std_schedule(learner, collector, parameters);
        diagnostics
    }

    pub fn save(&self, saver: &mut Saver) {
        self.adam.iter().for_each(|adam| save_adam(adam, "policy", saver));
        self.value.iter().for_each(|value| value.save(saver));
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        if let Some(adam) = &mut self.adam {
            *adam = load_adam(&self.layout, "policy", loader)?;
        }
        self.value.iter_mut().try_for_each(|value| value.load(loader))
    }
}

fn follow_std_schedule(learner: &Learner, collector: &Collector, weights: &mut [f64]) {
    if let Some(log_std) = learner.scheduled_log_std(collector) {
        weights[learner.network.log_std()].fill(log_std.into());
    }
}
