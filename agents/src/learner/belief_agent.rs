//! The agent of every method with a belief.

use std::sync::Arc;

use quickpaw_envs::{Error, Task};
use quickpaw_nn::Layout;
use rand::RngExt;

use super::OptimizerKind::{self, Ppo, Sac, Trpo};
use super::off_policy::OffPolicy;
use super::{Adapted, Adapts, Agent, AgentConfig, Learner, MethodConfig, OnPolicy, PARAMETER, Workload};
use crate::belief::{Belief, BeliefSpec, Memory, Model, Pools, Prior, Replay, TrainedBy};
use crate::data::{Column, Queue, ReplayBuffer};
use crate::optim::Diagnostics;
use crate::policy::Network;
use crate::rollout::{Actor, Behaviour, Collector, Episode, Label, Pooling, Role, Trials};
use crate::tensors::{Loader, Saver, Tensors};

/// The bytes that a row of a minibatch takes for each unit that it passes through.
const UNIT_BYTES: f64 = 12.0;
/// The share of trials in which a policy that must explore is told its task at first. It falls to none halfway through
/// the budget. The policy then learns what a sharp belief is worth before it can find one.
const TOLD_SHARE: f64 = 0.5;
/// The share that a posterior learns from without noise in the actions, so that it stays right under mean actions.
const QUIET_SHARE: f64 = 0.125;

/// What improves the policy, with all that it keeps between iterations.
pub(crate) trait Algorithm: Send + Sync {
    /// The policy, which acts on rows of an observation and its latents.
    fn behaviour(&self, learner: &Learner) -> Arc<dyn Behaviour>;

    /// Learns from `trials`, and has the `model` learn from them too.
    fn improve(
        &mut self,
        learner: &Learner,
        collector: &Collector,
        trials: Trials,
        model: &mut Model,
    ) -> Diagnostics;

    fn save(&self, saver: &mut Saver);

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error>;

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        None
    }
}

pub(crate) struct BeliefConfig {
    belief: Arc<dyn Belief>,
    spec: BeliefSpec,
    layout: Layout,
}

impl BeliefConfig {
    pub fn build<B: Belief + 'static>(
        build: impl FnOnce(&mut Layout) -> Result<B, Error>,
    ) -> Result<Arc<dyn MethodConfig>, Error> {
        let mut layout = Layout::default();
        let belief = Arc::new(build(&mut layout)?);
        let spec = belief.spec();
        if spec.latents == 0 || spec.columns.is_empty() || spec.trials == 0 {
            return Err(Error::Failed(
                "a belief's spec needs at least one of `latents`, of `columns` and of `trials`".into(),
            ));
        }
        Ok(Arc::new(Self { spec, belief, layout }))
    }
}

impl MethodConfig for BeliefConfig {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        let sees_reward = learner.settings.agent.sees_reward;
        let model = Model::new(
            self.belief.clone(),
            &self.layout,
            &learner.spaces,
            sees_reward,
            learner.stream.named("model"),
        );
        let algorithm: Box<dyn Algorithm> = match learner.settings.optimizer {
            Sac => Box::new(OffPolicy::new(&learner)),
            Trpo | Ppo => Box::new(OnPolicy::new(&learner, Some(&self.spec))),
        };
        Box::new(BeliefAgent { learner, model, algorithm })
    }

    fn adapts(&self) -> Adapts {
        if self.spec.within_episode { Adapts::WithinEpisode } else { Adapts::BetweenEpisodes }
    }

    fn network(&self, plain: Network) -> Network {
        let latents = self.spec.latents;
        if self.spec.gates {
            plain.with_latents(latents, self.spec.gate_scale())
        } else {
            plain.with_inputs(plain.input_size() + latents)
        }
    }

    fn optimizers(&self) -> &'static [OptimizerKind] {
        match (self.spec.trained_by, &self.spec.memory, self.spec.pooled) {
            (TrainedBy::Policy { .. }, ..) => &[Ppo],
            (TrainedBy::Critics { .. }, ..) => &[Sac],
            (_, Memory::Gru(_), _) => &[Ppo, Trpo],
            (_, Memory::Sums(_), None) => &[Trpo, Ppo, Sac],
            _ => &[Trpo, Ppo],
        }
    }

    fn explores(&self) -> bool {
        self.spec.explores
    }

    fn forgets(&self) -> bool {
        self.spec.within_episode
            && matches!(
                self.spec.memory,
                Memory::Gru(_) | Memory::Pools(crate::belief::Pools { forgets: true, .. })
            )
    }

    fn trains_through_time(&self) -> bool {
        matches!(self.spec.trained_by, TrainedBy::Policy { .. })
    }

    fn inner_steps(&self, agent: &AgentConfig) -> usize {
        self.spec.pooled.map_or(agent.inner_steps, |_| 1)
    }

    fn memory(&self, workload: &Workload) -> f64 {
        let Workload { settings, spaces, network, rounds, tasks, episodes, .. } = *workload;
        let BeliefSpec { replay, trained_by, pooled, .. } = self.spec;
        let size = Column::size(&self.spec.columns, spaces) as f64;
        let steps = rounds * workload.steps();
        let (kept, length) = match replay {
            Replay::Samples { sampling, archive } => {
                let latest = tasks * pooled.map_or(episodes, |_| 1.0);
                let trials = latest + 3.0 * (archive as f64).min(latest * workload.replayed as f64 / steps);
                (4.0 * trials * sampling.rows() as f64 * size, sampling.rows() as f64)
            }
            Replay::Labelled => {
                let rows =
                    if let Memory::Pools(pools) = self.spec.memory { pools.rows() as f64 } else { 0.0 };
                let latest = tasks * episodes * rows * size;
                let queued = Queue::capacity(rows * size).min(latest * workload.replayed as f64 / steps);
                (4.0 * (3.0 * queued + 2.0 * latest), rows)
            }
            Replay::Whole { capacity, .. } => (
                ReplayBuffer::memory(spaces, capacity, workload.replayed) + 4.0 * steps * size,
                rounds * spaces.horizon as f64,
            ),
        };
        let rows = match trained_by {
            // A loss reads a part of each sample.
            TrainedBy::Loss => self.spec.trials as f64 * if pooled.is_some() { length / 4.0 } else { length },
            TrainedBy::Critics { .. } => settings.sac.tasks as f64 * length,
            TrainedBy::Policy { span, .. } => steps.min(settings.ppo.minibatch.max(span) as f64),
        };
        let (through, recorded) = match trained_by {
            TrainedBy::Policy { .. } => {
                (2 * network.layout.units(), 4.0 * steps * (size + 2.0 * network.input_size() as f64))
            }
            _ => (0, 0.0),
        };
        let memories = match self.spec.memory {
            Memory::Kalman(features) => 16.0 * rounds * tasks * episodes * (features * features) as f64,
            Memory::Sums(_) | Memory::Gru(_) | Memory::Pools(_) => 0.0,
        };
        PARAMETER * self.layout.size() as f64
            + kept
            + recorded
            + memories
            + UNIT_BYTES * rows * (self.layout.units() + through) as f64
    }

    /// Both batches train the policy.
    fn device_numbers(&self, _network: &Network, tape: f64) -> f64 {
        2.0 * tape
    }
}

struct BeliefAgent {
    learner: Learner,
    model: Model,
    algorithm: Box<dyn Algorithm>,
}

impl BeliefAgent {
    /// An actor who remembers nothing yet.
    fn prior(&self, collector: &Collector) -> Actor {
        Actor::new(self.model.behaviour(self.algorithm.behaviour(&self.learner)), collector.tasks())
    }

    /// Runs an iteration's trials, and shows them to the model.
    fn collect(&mut self, collector: &mut Collector) -> Result<Trials, Error> {
        let prior = self.prior(collector);
        let stream = collector.stream(0).named("sample");
        if !self.model.spec.priors.is_empty() {
            return self.collect_labelled(collector, prior);
        }
        let Some(pooled) = self.model.spec.pooled else {
            let trials = collector.run_trials(prior, self.learner.settings.agent.inner_steps)?;
            self.model.take(&Vec::from_iter(trials.each().map(|(_, trial)| trial)), stream);
            return Ok(trials);
        };
        let (trials, misled) = collector.run_pooled(&prior, pooled.misled_share)?;
        // Each batch of a task counts the same, however few episodes it has.
        let of_task = |task: usize| -> Vec<&Episode> {
            let batches = trials.rounds.iter().chain([&misled]).map(|round| &round[task]);
            batches.flat_map(|batch| batch.iter().cycle().take(collector.episodes())).collect()
        };
        self.model.take(&Vec::from_iter((0..collector.tasks()).map(of_task)), stream);
        Ok(trials)
    }

    /// The same for a posterior. Its episodes are labelled with the truth, once they have ended.
    fn collect_labelled(&mut self, collector: &mut Collector, prior: Actor) -> Result<Trials, Error> {
        let BeliefSpec { priors, explores, .. } = &self.model.spec;
        let stream = collector.stream(0).named("sample");
        let mut rng = stream.rng();
        let tasks = collector.tasks();
        let mut label = |from: usize, task: &Task| {
            let u = |prior: &Prior| Ok(prior.cdf(task.value(&prior.name)?, rng.random()));
            let truth: Vec<f32> = priors.iter().map(u).collect::<Result<_, Error>>()?;
            let code = priors.iter().zip(&truth).flat_map(|(prior, &u)| prior.code(u)).collect();
            Ok::<_, Error>(Label { from, truth, code })
        };
        let firsts: Vec<_> =
            (0..tasks).map(|task| label(0, collector.task(task))).collect::<Result<_, _>>()?;
        let can_tell = *explores && collector.spaces().task_changes == 0.0;
        let told_share = if can_tell { TOLD_SHARE * (1.0 - 2.0 * collector.progress) } else { 0.0 };
        let [told, quiet] = [told_share, QUIET_SHARE].map(|share| (share * tasks as f64) as usize);
        collector.roles = [vec![Role::Told; told], vec![Role::Quiet; quiet]].concat();
        let memory = |task: usize| Vec::from_iter((task < told).then(|| Pools::told(&firsts[task].truth)));
        let actor = prior.remembering((0..tasks).map(memory).collect());
        let mut trials = collector.run_trials(actor, self.learner.settings.agent.inner_steps)?;
        for (batch, first) in trials.rounds.iter_mut().flat_map(|round| round.iter_mut().zip(&firsts)) {
            for episode in batch {
                let later = episode.changes.iter().map(|(from, task)| label(*from, task));
                episode.labels = [Ok(first.clone())].into_iter().chain(later).collect::<Result<_, _>>()?;
            }
        }
        // From the actions of a policy that was told, a posterior could read the truth.
        let own = trials.each().filter(|(task, _)| *task >= told).map(|(_, trial)| trial);
        self.model.take(&Vec::from_iter(own), stream);
        trials.rounds.iter_mut().for_each(|round| drop(round.drain(told..told + quiet)));
        Ok(trials)
    }

    fn step(&self, collector: &mut Collector, before: &Adapted) -> Result<Adapted, Error> {
        let pooling = if let Memory::Gru(_) | Memory::Pools(_) = self.model.spec.memory {
            Pooling::Apart
        } else {
            Pooling::Sum
        };
        collector.remember(&before.actor, pooling).map(|actor| before.then(actor))
    }

    fn save(&self, saver: &mut Saver) {
        self.algorithm.save(saver);
        self.model.save(saver);
    }
}

impl Agent for BeliefAgent {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let trials = self.collect(collector)?;
        let last = trials.rounds[trials.rounds.len() - 1].iter().enumerate();
        let spread = self
            .model
            .spread(last.filter(|(task, _)| collector.role(*task) != Role::Told).map(|(_, batch)| &batch[0]));
        let mut diagnostics = self.algorithm.improve(&self.learner, collector, trials, &mut self.model);
        diagnostics.extend(spread.map(|spread| ("belief_std", spread)));
        Ok(diagnostics)
    }

    /// Step `k` starts from all that `k` batches revealed.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        Adapted::actors(self.prior(collector), steps, |before| self.step(collector, before))
    }

    fn adapt_further(
        &self,
        collector: &mut Collector,
        before: &Adapted,
        _episodes: usize,
    ) -> Option<Result<Adapted, Error>> {
        Some(self.step(collector, before))
    }

    fn state(&self) -> Tensors {
        Saver::gather(false, |saver| self.save(saver))
    }

    fn lean_state(&self) -> Tensors {
        Saver::gather(true, |saver| self.save(saver))
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.algorithm.load(&mut loader)?;
        self.model.load(&mut loader)?;
        loader.finish()
    }

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        self.algorithm.replay_buffer().or(self.model.replay_buffer())
    }
}
