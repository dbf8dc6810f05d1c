//! A policy that learns by SAC, from a replay buffer.

use std::sync::Arc;

use quickpaw_envs::Error;

use super::{Algorithm, Learner};
use crate::belief::Model;
use crate::data::{ReplayBuffer, StoredTrial};
use crate::optim::Diagnostics;
use crate::optim::sac::{Replayed, Sac};
use crate::rollout::{Behaviour, Collector, Trials};
use crate::tensors::{Loader, Saver};
use crate::workers::Phase;

pub(super) struct OffPolicy {
    sac: Sac,
    buffer: ReplayBuffer,
}

impl OffPolicy {
    pub fn new(Learner { settings, network, spaces, stream, .. }: &Learner) -> Self {
        let sac =
            Sac::new(&settings.sac, network, spaces, settings.policy.noise.initial_std, stream.named("sac"));
        Self { sac, buffer: ReplayBuffer::new(spaces, settings.sac.capacity) }
    }
}

impl Algorithm for OffPolicy {
    fn behaviour(&self, learner: &Learner) -> Arc<dyn Behaviour> {
        self.sac.behaviour(&learner.network, &learner.spaces)
    }

    fn improve(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        trials: Trials,
        model: &mut Model,
    ) -> Diagnostics {
        let Self { sac, buffer } = self;
        for (task, trial) in trials.each() {
            buffer.push(StoredTrial::new(collector.task_id(task), &trial));
        }
        sac.measure_rewards(trials.rounds.iter().flatten().flatten());
        let workers = learner.workers();
        let mut diagnostics =
            workers.during(Phase::Model, || model.train(learner.context(collector, "model")));

        // Observations are standardised from the second iteration on, and the networks should learn no others.
        let standardiser = collector.standardiser();
        if buffer.steps() >= sac.settings.warm_up && standardiser.is_none_or(|own| own.updates() > 0.0) {
            let count = (sac.settings.update_ratio * collector.env_steps().iter().sum::<usize>() as f64)
                .ceil() as usize;
            let replayed = Replayed {
                buffer,
                spaces: &learner.spaces,
                standardiser,
                discount: learner.settings.agent.discount,
            };
            let update = || sac.update(model, &replayed, count, learner.context(collector, "sac"));
            diagnostics.extend(workers.during(Phase::Gradient, update));
        }
        diagnostics
    }

    fn save(&self, saver: &mut Saver) {
        self.sac.save(saver);
    }

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.sac.load(loader)
    }

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        Some(&mut self.buffer)
    }
}
