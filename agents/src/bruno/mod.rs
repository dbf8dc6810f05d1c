//! Conditional BRUNO as an agent (compare Korshunova et al. 2020). A model of rewards, given the
//! transitions, keeps a belief about the task. The policy sees that belief, which changes at every
//! step, so it adapts within an episode and with no gradient.

mod filter;
mod model;

use std::sync::Arc;

use quickpaw_bayes::Device;
use quickpaw_envs::{Error, Settings, Spaces};

use self::filter::Filter;
pub(crate) use self::filter::{Beliefs, Evidence};
use self::model::{Model, pool};
use crate::agent::{gather, scatter};
use crate::{Actor, Agent, Arena, Diagnostics, Episode, Learner, Phase, Tensors};

/// The keys of `[agent.bruno]` that no other method has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct BrunoSettings {
    noise_dimensions: usize,
    couplings: usize,
    width: usize,
    model_steps: usize,
    model_lr: f64,
    misled_share: f64,
    step_decay: f64,
}

impl Default for BrunoSettings {
    fn default() -> Self {
        Self {
            noise_dimensions: 4,
            couplings: 4,
            width: 64,
            model_steps: 30,
            model_lr: 2e-3,
            misled_share: 0.1,
            step_decay: 1.0,
        }
    }
}

impl BrunoSettings {
    /// `self`, overridden by what `table` gives.
    pub fn overridden(self, table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            noise_dimensions: table.count("noise_dimensions", self.noise_dimensions, 1..=256)?,
            couplings: table.count("couplings", self.couplings, 1..=32)?,
            width: table.count("width", self.width, 1..=1024)?,
            model_steps: table.count("model_steps", self.model_steps, 1..=100_000)?,
            model_lr: table.number("model_lr", self.model_lr, 0.0..=0.1)?,
            misled_share: table.number("misled_share", self.misled_share, 0.0..=0.5)?,
            step_decay: table.number("step_decay", self.step_decay, 0.5..=1.0)?,
        })
    }

    fn latents(&self) -> usize {
        1 + self.noise_dimensions
    }

    /// The numbers that follow the observation in the policy's input.
    pub fn belief_size(&self) -> usize {
        2 * self.latents()
    }

    /// See [`Model::memory`].
    pub fn memory(self, spaces: &Spaces, tasks: f64) -> f64 {
        Model::memory(self, spaces, tasks)
    }
}

pub(crate) struct Bruno {
    learner: Learner,
    own: BrunoSettings,
    weights: Vec<f64>,
    model: Model,
}

impl Bruno {
    pub fn new(learner: Learner, settings: BrunoSettings) -> Self {
        let device = learner.workers.device().cloned().unwrap_or_else(Device::cpu);
        let model = Model::new(settings, &learner.spaces, &device, learner.stream.named("model"));
        Self { weights: learner.initial_weights(), own: settings, model, learner }
    }

    fn actor(&self, filter: &Arc<Filter>, starts: Vec<Vec<Evidence>>) -> Actor {
        let plain = self.learner.actor(vec![self.weights.clone(); starts.len()]);
        Actor { beliefs: Some(Beliefs { filter: filter.clone(), starts }), ..plain }
    }
}

/// What 1, 2, 4, … of a task's `episodes` revealed, in turn, and each time others. So the policy
/// meets beliefs of every strength that a test may give it.
fn portions(episodes: &[Episode]) -> Vec<Evidence> {
    let sizes = episodes.len().ilog2() as usize + 1;
    let portion = |first: usize| {
        let mut evidence = Evidence::default();
        episodes
            .iter()
            .cycle()
            .skip(first)
            .take(1 << (first % sizes))
            .for_each(|episode| evidence.add(&episode.evidence));
        evidence
    };
    (0..episodes.len()).map(portion).collect()
}

impl Agent for Bruno {
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error> {
        let tasks = arena.tasks();
        let episodes = arena.episodes();
        let filter = Arc::new(self.model.filter());
        let mut pools = vec![Vec::new(); tasks];
        let mut run = |arena: &mut Arena, actor: &Actor, episodes: usize| {
            let batches = arena.run_some(actor, episodes)?;
            for (task, (pools, episodes)) in pools.iter_mut().zip(&batches).enumerate() {
                pools.push(pool(
                    arena.spaces(),
                    episodes,
                    self.own.step_decay,
                    arena.stream(task).named("pool").at(pools.len()),
                ));
            }
            Ok::<_, Error>(batches)
        };
        let Learner { settings, workers, .. } = &self.learner;

        // The first batch starts from the prior belief, and the last from what the first revealed.
        let prior = self.actor(&filter, vec![vec![Evidence::default()]; tasks]);
        let first = run(arena, &prior, episodes)?;
        let evidence: Vec<_> = first.iter().map(|episodes| portions(episodes)).collect();
        let mut samples = arena.samples(&prior, first, settings.discount, settings.gae_lambda);

        // A few episodes start from another task's belief. They show the model each task in the
        // states that other tasks lead to, and would only confuse the policy.
        let misled = if tasks > 1 { (self.own.misled_share * episodes as f64).ceil() as usize } else { 0 }
            .min(episodes - 1);
        if misled > 0 {
            run(arena, &self.actor(&filter, [&evidence[1..], &evidence[..1]].concat()), misled)?;
        }
        let adapted = self.actor(&filter, evidence);
        let last = run(arena, &adapted, episodes - misled)?;
        samples.extend(arena.samples(&adapted, last, settings.discount, settings.gae_lambda));

        let mut diagnostics = self.learner.improve(arena, &mut self.weights, &samples);
        let fit = workers.during(Phase::Model, || self.model.train(&pools, arena.stream(0).named("model")));
        diagnostics.push(("model_log_likelihood", fit));
        Ok(diagnostics)
    }

    /// Step `k` starts from all that `k` batches revealed, and goes on learning within each episode.
    fn adapt(&self, arena: &mut Arena, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        let filter = Arc::new(self.model.filter());
        let mut evidence = vec![vec![Evidence::default()]; arena.tasks()];
        let mut actors = vec![self.actor(&filter, evidence.clone())];
        for done in 0..steps {
            for (evidence, episodes) in evidence.iter_mut().zip(arena.run(&actors[done])?) {
                episodes.iter().for_each(|episode| evidence[0].add(&episode.evidence));
            }
            actors.push(self.actor(&filter, evidence.clone()));
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        scatter(
            &[self.learner.network.blocks(), self.model.blocks()].concat(),
            &[self.weights.clone(), self.model.values()].concat(),
        )
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut values = gather(&[self.learner.network.blocks(), self.model.blocks()].concat(), state)?;
        self.model.restore(&values.split_off(self.weights.len()));
        self.weights = values;
        Ok(())
    }
}
