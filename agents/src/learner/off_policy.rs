//! An agent whose policy sees what a model infers of the task, and learns by SAC from a replay buffer.

use quickpaw_envs::Error;
use rand::RngExt;

use super::{Agent, Learner, Lesson, ReplayModel};
use crate::acting::Filter;
use crate::data::{ReplayBuffer, StoredTrial};
use crate::optim::sac::{Minibatch, Sac, SacSettings, Shard};
use crate::optim::{Diagnostics, mean_of_shards};
use crate::rollout::{Actor, Collector, ColumnSums};
use crate::tensors::{Loader, Saver, Tensors};
use crate::vector::mean;
use crate::workers::Phase;

/// A task is inferred from one of so many latest trials of it, which are like those of a test.
const RECENT_TRIALS: usize = 8;

pub(crate) struct OffPolicy<M> {
    learner: Learner,
    sac: Sac,
    model: M,
    buffer: ReplayBuffer,
}

impl<M: ReplayModel> OffPolicy<M> {
    pub fn new(learner: Learner, model: M) -> Self {
        let Learner { settings, network, spaces, stream, .. } = &learner;
        let sac = Sac::new(&settings.sac, network, spaces, settings.policy.initial_std, stream.named("sac"));
        Self { buffer: ReplayBuffer::new(spaces, settings.sac.capacity), sac, model, learner }
    }

    fn prior(&self, tasks: usize) -> Actor {
        let Learner { network, spaces, .. } = &self.learner;
        self.model.filter().actor(self.sac.behaviour(network, spaces), spaces, tasks)
    }
}

/// Takes `count` updates, each on some tasks of `buffer`, which are cut into `shards`.
fn replay<M: ReplayModel>(
    sac: &mut Sac,
    model: &mut M,
    buffer: &ReplayBuffer,
    batch: Minibatch,
    [count, shards]: [usize; 2],
    Lesson { workers, device, share, stream }: Lesson,
) -> Diagnostics {
    let SacSettings { transitions, actor_every, .. } = sac.settings;
    let tasks = sac.settings.tasks / shards;
    let room =
        |_| (Shard::new(batch.clone(), &sac.networks, tasks * transitions), model.inference(shards, tasks));
    let mut shards = Vec::from_iter((0..shards).map(room));
    let mut losses = Vec::new();
    let mut entropies = Vec::new();
    for update in 0..count {
        let gradients = workers.map_mut(&mut shards, |index, (shard, inference)| {
            let stream = stream.at(update).at(index);
            let rng = &mut stream.rng();
            let drawn: Vec<_> = (0..tasks).map(|_| buffer.draw_task(rng)).collect();
            let contexts = drawn.iter().map(|own| {
                let trial =
                    &own[rng.random_range(own.len().saturating_sub(RECENT_TRIALS)..own.len())].episodes;
                &trial[..rng.random_range(1..=trial.len())]
            });
            let latents = model.infer(inference, &contexts.collect::<Vec<_>>(), stream.named("context"));
            let size = latents.len() / tasks;
            shard.batch.clear();
            for (trials, latents) in drawn.into_iter().zip(latents.chunks_exact(size)) {
                (0..transitions).for_each(|_| shard.batch.draw(trials, latents, rng));
            }

            let mut bellman = sac.bellman(shard, rng);
            let of_critics = sac.critics.gradient(&mut bellman, device);
            let by_latents = || {
                let of_task = |rows: &[f32]| {
                    Vec::from_iter((0..size).map(|at| rows[at..].iter().step_by(size).sum::<f32>()))
                };
                bellman
                    .by_latents(&sac.critics.params, device)
                    .chunks_exact(transitions * size)
                    .flat_map(of_task)
                    .collect()
            };
            let of_model = model.gradient(inference, by_latents, device);
            let of_actor = (update % actor_every == 0).then(|| sac.actor_gradient(shard, device, rng));
            (of_critics, of_model, of_actor)
        });
        let (of_critics, of_model, of_actor): (Vec<_>, Vec<_>, Vec<_>) = gradients.into_iter().collect();
        losses.push(sac.update_critics(of_critics, share));
        if let Some((_, gradient)) = mean_of_shards(of_model.into_iter().flatten()) {
            model.follow(&gradient, share);
        }
        entropies.extend(Option::from_iter(of_actor).map(|shards| sac.update_actor(shards, share)));
    }
    vec![
        ("gradient_norm", sac.critics.norm.into()),
        ("entropy", mean(entropies.into_iter())),
        ("temperature", sac.temperature().into()),
        ("critic_loss", mean(losses.into_iter())),
    ]
}

impl<M: ReplayModel> Agent for OffPolicy<M> {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let prior = self.prior(collector.tasks());
        let Self { learner, sac, model, buffer } = self;
        let trials = collector.run_trials(prior, learner.settings.shared.inner_steps)?;
        let mut rewards = ColumnSums::default();
        for (task, _, trial) in trials.each() {
            trial.iter().for_each(|episode| rewards.add_rows(&episode.rewards, 1));
            buffer.push(StoredTrial::new(collector.task_id(task), &trial));
        }
        sac.measure_rewards(&rewards);
        let workers = learner.workers();
        let digests = model.digests(&trials, collector);
        let mut diagnostics = model.spread(&trials);
        diagnostics.extend(
            workers.during(Phase::Model, || model.train(digests, learner.lesson(collector, "model"))),
        );

        // Observations are standardised from the second iteration on, and the networks should learn no others.
        let normaliser = collector.normaliser.as_ref().map(|normaliser| &*normaliser.standardiser);
        if buffer.steps() >= sac.settings.warm_up && normaliser.is_none_or(|own| own.updates() > 0.0) {
            let steps: usize = collector.env_steps().iter().sum();
            let count = (sac.settings.update_ratio * steps as f64).ceil() as usize;
            let discount = learner.settings.shared.discount;
            let batch = Minibatch::new(&learner.spaces, normaliser, discount, sac.settings.n_step);
            let lesson = learner.lesson(collector, "sac");
            let most = learner.executor.shards(sac.settings.rows(), 128);
            let shards = (1..=most).rfind(|&shards| sac.settings.tasks.is_multiple_of(shards)).unwrap_or(1);
            diagnostics.extend(
                workers
                    .during(Phase::Gradient, || replay(sac, model, buffer, batch, [count, shards], lesson)),
            );
        }
        Ok(diagnostics)
    }

    /// Step `k` starts from all that `k` batches revealed.
    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        collector.remember(self.prior(collector.tasks()), steps, M::Filter::POOLING)
    }

    fn state(&self) -> Tensors {
        let mut saver = Saver(self.lean_state());
        self.model.save_archive(&mut saver);
        saver.0
    }

    fn lean_state(&self) -> Tensors {
        let mut saver = Saver::default();
        self.sac.save(&mut saver);
        self.model.save(&mut saver);
        saver.0
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        self.sac.load(&mut loader)?;
        self.model.load(&mut loader)?;
        loader.finish()
    }

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        Some(&mut self.buffer)
    }
}
