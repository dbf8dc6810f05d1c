//! Model-agnostic meta-learning (Finn et al. 2017): a prior that a few gradient steps adapt well.

use quickpaw_envs::Error;

use crate::meta::{Adaptation, MetaProblem, Round};
use crate::{Actor, Agent, Arena, Diagnostics, Learner, Samples, Tensors};

pub(crate) struct Maml {
    learner: Learner,
    /// In training.
    inner_steps: usize,
    pub weights: Vec<f64>,
}

impl Maml {
    pub fn new(learner: Learner) -> Self {
        Self { weights: learner.initial_weights(), inner_steps: learner.settings.inner_steps, learner }
    }

    /// The paper's "pretrained" reference: plain TRPO on one batch of every task.
    pub fn without_meta_learning(self) -> Self {
        Self { inner_steps: 0, ..self }
    }

    /// The policies after 0, 1, … `steps` steps. `keep` gets the batch that each step was taken on.
    fn descend(
        &self,
        arena: &mut Arena,
        steps: usize,
        mut keep: impl FnMut(Vec<Samples>),
    ) -> Result<Vec<Actor>, Error> {
        let settings = &self.learner.settings;
        let mut actors = vec![self.learner.actor(vec![self.weights.clone(); arena.tasks()])];
        for done in 0..steps {
            let samples = arena.collect(&actors[done], settings.discount, settings.inner_gae_lambda)?;
            // As in the paper, steps beyond those of training use half the rate.
            actors.push(self.learner.adapt(&actors[done], &samples, settings.rate(done, 0.5)));
            keep(samples);
        }
        Ok(actors)
    }

    /// Collects an iteration's batches, and hands the problem that they pose to `solve`.
    pub fn pose<T>(&self, arena: &mut Arena, solve: impl FnOnce(&MetaProblem) -> T) -> Result<T, Error> {
        let mut batches = Vec::new();
        let actors = self.descend(arena, self.inner_steps, |samples| batches.push(samples))?;
        let adapted = &actors[self.inner_steps];
        let last = self.learner.collect(arena, adapted)?;
        let rounds = actors.iter().zip(&batches).map(|(actor, samples)| Round { actor, samples }).collect();
        let adaptation = Adaptation { rounds, is_pooled: false, particles: None };
        Ok(solve(&MetaProblem::new(
            &self.learner,
            arena,
            adaptation,
            Round { actor: adapted, samples: &last },
        )))
    }
}

impl Agent for Maml {
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error> {
        let mut weights = self.weights.clone();
        let learner = &self.learner;
        let diagnostics = self.pose(arena, |problem| {
            let mut diagnostics = learner.trpo.step(problem, &mut weights, &learner.workers);
            diagnostics.push(("entropy", learner.entropy(problem.after.samples)));
            diagnostics
        })?;
        self.weights = weights;
        Ok(diagnostics)
    }

    fn adapt(&self, arena: &mut Arena, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        self.descend(arena, steps, drop)
    }

    fn state(&self) -> Tensors {
        self.learner.state(&self.weights)
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        self.weights = self.learner.restore(state)?;
        Ok(())
    }
}
