//! Conditional BRUNO as an agent (compare Korshunova et al. 2020). A model of rewards, given the
//! transitions, keeps a belief about the task. The policy sees that belief, which changes at every
//! step, so it adapts within an episode and with no gradient.

mod belief;
mod coupling;
pub(crate) mod kernel;
mod model;
mod settings;

use std::sync::Arc;

use quickpaw_bayes::Device;
use quickpaw_envs::Error;

use self::belief::{BeliefPolicy, pool_evidence};
use self::model::{Model, pool};
pub(crate) use self::settings::BrunoSettings;
use crate::learner::{Agent, Learner, Method, OnPolicy, Optimizer, Recipe, Returns, Shared, Workload};
use crate::optim::Diagnostics;
use crate::policy::Network;
use crate::rollout::{Actor, Collector, Episode};
use crate::tensors::{Loader, Saver, Tensors};

pub(super) fn method() -> Method {
    Method::of_recipe("bruno", BrunoSettings::read)
}

impl Recipe for BrunoSettings {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        if let Some(features) = self.kernel_features {
            let model = kernel::Model::new(self, features, &learner.spaces, learner.stream.named("model"));
            let weights = learner.initial_weights();
            return Box::new(OnPolicy::new(learner, weights, model, Returns::Trial));
        }
        let device = learner.workers().device().cloned().unwrap_or_else(Device::cpu);
        let model = Model::new(*self, &learner.spaces, &device, learner.stream.named("model"));
        let optimizer = Optimizer::new(&learner);
        Box::new(Bruno { weights: learner.initial_weights(), optimizer, settings: *self, model, learner })
    }

    fn network(&self, plain: Network) -> Network {
        plain.with_inputs(plain.input_size() + self.belief_size())
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        self.kernel_features.map_or(1, |_| shared.inner_steps)
    }

    fn adapts_within_episode(&self) -> bool {
        true
    }

    fn memory(&self, workload: &Workload) -> f64 {
        match self.kernel_features {
            Some(features) => kernel::memory(self, features, workload),
            None => Model::memory(*self, workload.spaces, workload.tasks),
        }
    }

    /// Both batches train the policy.
    fn device_numbers(&self, _network: &Network, tape: f64) -> f64 {
        2.0 * tape
    }
}

struct Bruno {
    learner: Learner,
    settings: BrunoSettings,
    weights: Vec<f64>,
    optimizer: Optimizer,
    model: Model,
}

impl Bruno {
    /// An actor whose episodes start from the prior belief.
    fn prior(&self, tasks: usize) -> Actor {
        let policy = self.learner.behaviour(&self.weights);
        let spaces = self.learner.spaces.clone();
        Actor::new(Arc::new(BeliefPolicy { policy, filter: self.model.filter(), spaces }), tasks)
    }
}

/// What 1, 2, 4, … of a task's `episodes` revealed, in turn, and each time others. So the policy
/// meets beliefs of every strength that a test may give it.
fn portions(episodes: &[Episode]) -> Vec<Vec<f64>> {
    let sizes = episodes.len().ilog2() as usize + 1;
    let portion =
        |first: usize| pool_evidence(&[], episodes.iter().cycle().skip(first).take(1 << (first % sizes)));
    (0..episodes.len()).map(portion).collect()
}

impl Agent for Bruno {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let tasks = collector.tasks();
        let episodes = collector.episodes();
        let mut pools = vec![Vec::new(); tasks];
        let mut run = |collector: &mut Collector, actor: &Actor, episodes: usize| {
            let batches = collector.run_some(actor, episodes)?;
            for (task, (pools, episodes)) in pools.iter_mut().zip(&batches).enumerate() {
                let stream = collector.stream(task).named("pool").at(pools.len());
                pools.push(pool(collector.spaces(), episodes, self.settings.step_decay, stream));
            }
            Ok::<_, Error>(batches)
        };

        // The first batch starts from the prior belief, and the last from what the first revealed.
        let prior = self.prior(tasks);
        let mut batches = run(collector, &prior, episodes)?;
        let evidence: Vec<_> = batches.iter().map(|episodes| portions(episodes)).collect();

        // A few episodes start from another task's belief. They show the model each task in the
        // states that other tasks lead to, and would only confuse the policy.
        let share = if tasks > 1 { self.settings.misled_share } else { 0.0 };
        let misled = ((share * episodes as f64).ceil() as usize).min(episodes - 1);
        if misled > 0 {
            run(collector, &prior.remembering([&evidence[1..], &evidence[..1]].concat()), misled)?;
        }
        batches.extend(run(collector, &prior.remembering(evidence), episodes - misled)?);

        let stream = collector.stream(0).named("model");
        let fit_model = || vec![("model_log_likelihood", self.model.train(&pools, stream))];
        Ok(self.optimizer.improve(&self.learner, collector, &mut self.weights, batches, fit_model))
    }

    /// Step `k` starts from all that `k` batches revealed, and goes on learning within each episode.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![self.prior(collector.tasks())];
        for done in 0..steps {
            let batches = collector.run(&actors[done])?;
            let pooled = |(task, episodes)| vec![pool_evidence(actors[done].memory(task, 0), episodes)];
            actors.push(actors[done].remembering(batches.iter().enumerate().map(pooled).collect()));
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        let mut saver = Saver(self.learner.state(&self.weights));
        self.optimizer.save(&mut saver);
        self.model.save(&mut saver);
        saver.0
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.weights = loader.blocks("", &self.learner.network.layout)?;
        self.optimizer.load(&mut loader)?;
        self.model.load(&mut loader)?;
        loader.finish()
    }
}
