//! One policy for all tasks under TRPO or PPO, with the linear baseline or a value network.

use std::sync::Arc;

use quickpaw_envs::Error;
use quickpaw_nn::{Table, TrainState};

use super::belief_agent::Algorithm;
use super::{Learner, OptimizerKind};
use crate::belief::{BeliefSpec, Memory, Model, TrainedBy};
use crate::data::{Samples, step_count};
use crate::optim::{Diagnostics, Kfac, Recurrent, Solver, ValueNetwork, ValueSettings};
use crate::rollout::{Behaviour, Collector, Episode, Trials};
use crate::tensors::{Loader, POLICY, Saver};
use crate::workers::Phase;

/// The most rows that one thread takes at a time in a TRPO step on a batch of all tasks.
const SHARD: usize = 3200;

pub(crate) struct OnPolicy {
    pub policy: TrainState,
    value: Option<ValueNetwork>,
    kfac: Option<Kfac>,
}

impl OnPolicy {
    /// For a policy that sees this `belief`, or none.
    pub fn new(learner: &Learner, belief: Option<&BeliefSpec>) -> Self {
        let trained_by = belief.map(|spec| spec.trained_by);
        let Learner { settings, spaces, network, stream, .. } = learner;
        // PPO through time needs a value network.
        let is_joint = matches!(trained_by, Some(TrainedBy::Policy { .. }));
        let usual = is_joint.then(|| settings.agent.hidden.clone());
        let value = ValueSettings {
            hidden: settings.value.hidden.clone().or(usual),
            uses_soap: settings.value.uses_soap && !is_joint,
            ..settings.value.clone()
        };
        let is_gated = trained_by == Some(TrainedBy::Loss);
        Self {
            kfac: (settings.optimizer == OptimizerKind::Trpo && settings.trpo.solver == Solver::Kfac)
                .then(|| Kfac::new(network, spaces)),
            policy: TrainState::new(&network.layout, &learner.initial_weights()),
            value: ValueNetwork::new(
                &value,
                spaces,
                network,
                belief.map_or(0, BeliefSpec::truth_size),
                is_gated,
                stream.named("value"),
            ),
        }
    }

    /// Improves the policy on the `batches` that it collected, in which a return spans up to `horizon` steps.
    /// `train_model` trains whatever else the agent has, on another thread if there is one.
    pub fn step(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        batches: Vec<Vec<Episode>>,
        horizon: usize,
        train_model: impl FnOnce() -> Diagnostics + Send,
    ) -> Diagnostics {
        let Learner { settings, network, .. } = learner;
        let workers = learner.workers();
        let takes_one_batch = settings.optimizer == OptimizerKind::Ppo || self.kfac.is_some();
        let (mut samples, targets) = match &mut self.value {
            None => (collector.with_linear_baseline(batches, settings.agent.gae()), None),
            Some(value) => workers.during(Phase::Adaptation, || {
                let episodes: Vec<_> = batches.into_iter().flatten().collect();
                let (samples, targets) = value.samples(collector, &episodes, horizon, settings.agent.gae());
                (if takes_one_batch { vec![samples] } else { samples.shards(SHARD) }, Some(targets))
            }),
        };
        let bonus = settings.policy.noise.entropy_bonus(learner.lr_scale(collector));
        samples.iter_mut().for_each(|own| own.reward_entropy(bonus));
        let [of_value, of_policy] = ["value", "ppo"].map(|name| learner.context(collector, name));
        let fit_value = || {
            let Some((value, targets)) = self.value.as_mut().zip(targets) else { return vec![] };
            vec![("value_loss", value.fit(&targets, of_value)), ("value_explained", targets.explained)]
        };
        let parts = if takes_one_batch {
            let entropy = learner.entropy(&samples);
            let samples = Samples::joined(samples);
            let step = || match &mut self.kfac {
                None => settings.ppo.step(network, &mut self.policy, &samples, of_policy),
                // K-FAC would fit its step to the raw observations of the first batch, which it never sees again.
                Some(_) if collector.standardiser().is_some_and(|own| own.updates() == 0.0) => {
                    vec![("kl", 0.0)]
                }
                Some(kfac) => {
                    let max_kl = settings.trpo.max_kl * of_policy.lr_scale;
                    kfac.step(network, &mut self.policy.params, &samples, max_kl, of_policy)
                }
            };
            let rest = || workers.both(fit_value, train_model);
            let (step, (value, model)) = workers.join((Phase::Gradient, step), (Phase::Model, rest));
            [step, vec![("entropy", entropy)], [value, model].concat()]
        } else {
            let mut weights = self.policy.params.to_vec();
            let step = learner.improve(collector, &mut weights, &samples);
            self.policy.params.load(&weights);
            let (value, model) = workers.during(Phase::Model, || workers.both(fit_value, train_model));
            [step, value, model]
        };
        learner.constrain_noise(collector, &mut self.policy.params);
        parts.concat()
    }

    /// Improves the policy, the value network and the model together, if PPO is what trains the model.
    fn step_through_time(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        trials: &Trials,
        model: &mut Model,
    ) -> Option<Diagnostics> {
        let Learner { settings, network, .. } = learner;
        let (TrainedBy::Policy { span, value_weight }, Memory::Gru(gru)) =
            (model.spec.trained_by, &model.spec.memory)
        else {
            return None;
        };
        let value = self.value.as_mut()?;
        let each: Vec<_> = trials.each().map(|(_, trial)| trial).collect();
        let (mut samples, targets) = learner.workers().during(Phase::Adaptation, || {
            let episodes: Vec<_> = match settings.value.bootstrap {
                true => each.iter().flatten().map(|&episode| episode.clone()).collect(),
                false => each.iter().map(|trial| Episode::joined(trial)).collect(),
            };
            value.samples(
                collector,
                &episodes,
                trials.rounds.len() * learner.spaces.horizon,
                settings.agent.gae(),
            )
        });
        samples.reward_entropy(settings.policy.noise.entropy_bonus(learner.lr_scale(collector)));
        let rows_of = |trial: usize| {
            let mut rows = model.format.rows_of(each[trial].iter().copied());
            model.format.standardise(&mut rows);
            rows
        };
        let workers = learner.workers();
        let transitions = workers.during(Phase::Adaptation, || workers.map(each.len(), rows_of)).concat();
        let transitions = Table::new(transitions, model.format.size());
        let lengths = each.iter().map(|trial| step_count(trial.iter().copied())).collect();
        let recurrent = Recurrent {
            network,
            gru,
            samples: &samples,
            targets: &targets,
            transitions,
            lengths,
            span,
            value_weight,
        };
        let step = || {
            recurrent.step(
                &settings.ppo,
                &mut self.policy,
                value,
                &mut model.state,
                learner.context(collector, "ppo"),
            )
        };
        let mut diagnostics = learner.workers().during(Phase::Gradient, step);
        diagnostics
            .extend([("value_explained", targets.explained), ("entropy", learner.entropy(&[samples]))]);
        learner.constrain_noise(collector, &mut self.policy.params);
        model.train(learner.context(collector, "model"));
        Some(diagnostics)
    }
}

impl Algorithm for OnPolicy {
    fn behaviour(&self, learner: &Learner) -> Arc<dyn Behaviour> {
        learner.shared_policy(self.policy.params.clone())
    }

    fn improve(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        trials: Trials,
        model: &mut Model,
    ) -> Diagnostics {
        if let Some(diagnostics) = self.step_through_time(learner, collector, &trials, model) {
            return diagnostics;
        }
        // With `value.bootstrap` an episode is treated as endless, and has its own return.
        let spans_trial = model.spec.explores && !learner.settings.value.bootstrap;
        let horizon = learner.spaces.horizon * if spans_trial { trials.rounds.len() } else { 1 };
        let batches = if spans_trial {
            { trials }.joined()
        } else {
            // Latents that are held at the prior's say nothing of the task, and would teach the policy to ignore them.
            trials.rounds.into_iter().skip(usize::from(!model.spec.within_episode)).flatten().collect()
        };
        let context = learner.context(collector, "model");
        self.step(learner, collector, batches, horizon, || model.train(context))
    }

    fn save(&self, saver: &mut Saver) {
        saver.train_state(POLICY, &self.policy);
        self.kfac.iter().for_each(|kfac| kfac.save(saver));
        self.value.iter().for_each(|value| value.save(saver));
    }

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        loader.train_state(POLICY, &mut self.policy)?;
        self.kfac.iter_mut().try_for_each(|kfac| kfac.load(loader))?;
        self.value.iter_mut().try_for_each(|value| value.load(loader))
    }
}
