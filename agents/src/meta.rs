//! The meta-objective as a trust-region problem, exact without a tape of tapes.
//!
//! Adaptation maps the shared parameters θ to each task's policy θ′, with Jacobian `J`:
//!
//! ```text
//! gradient = mean over tasks of Jᵀ ∇S(θ′)        S: the ratio-weighted advantage after adapting
//! Fisher v = mean over tasks of Jᵀ F(θ′) J v     F: the policy's Fisher information
//! ```
//!
//! Each inner step `w′ = w + α ∇L(w, z)` brings one Hessian-vector product into `J`, and one into
//! `Jᵀ`. θ is the network's weights `w`, followed by whatever produces the particles `z`.

use std::ops::Range;

use crate::backend::{Change, Job, Objective, Point};
use crate::fused::Memo;
use crate::trpo::Problem;
use crate::vector::{add_scaled, dot, mean, scaled};
use crate::{Actor, Arena, Learner, Phase, Samples};

/// The gradient step on a batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct InnerStep {
    pub rate: f64,
    pub objective: Objective,
    /// Takes the step's Jacobian to be the identity.
    pub first_order: bool,
}

/// One task's particles, or their tangents or gradients.
#[derive(Debug, Clone, Default)]
pub(crate) struct Particles {
    /// Empty where no inner step needs them.
    pub prior: Vec<f64>,
    pub adapted: Vec<f64>,
}

/// The map from the parameters ψ that follow the weights to every task's particles.
pub(crate) trait ParticleMap: Sync {
    fn at(&self, parameters: &[f64]) -> Vec<Particles>;
    /// At the old parameters.
    fn push_forward(&self, tangent: &[f64]) -> Vec<Particles>;
    /// At the old parameters, summed over tasks.
    fn pull_back(&self, cotangents: &[Particles]) -> Vec<f64>;
}

/// A policy for each task, and the samples that it collected.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub actor: &'a Actor,
    pub samples: &'a [Samples],
}

/// How the adapted policies came from the prior.
#[derive(Default)]
pub(crate) struct Adaptation<'a> {
    /// The batch of each inner step.
    pub rounds: Vec<Round<'a>>,
    /// Whether the prior collected them all, and takes one step along their mean gradient. If not,
    /// each step starts where the one before it ended.
    pub is_pooled: bool,
    pub particles: Option<&'a dyn ParticleMap>,
}

pub(crate) struct MetaProblem<'a> {
    learner: &'a Learner,
    /// Without the rounds of steps that move nothing.
    adaptation: Adaptation<'a>,
    pub after: Round<'a>,
    /// Of each inner step.
    rate: f64,
    /// For each task: of the rounds whose Hessians count, and then of the last.
    fisher: Vec<Vec<FisherRows>>,
}

/// The rows of a batch that serve all Fisher products, so that the operator stays fixed and symmetric.
struct FisherRows {
    /// Without it, every row.
    subset: Option<Samples>,
    memo: Option<Memo>,
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    All,
    Fisher,
}

impl<'a> MetaProblem<'a> {
    pub fn new(
        learner: &'a Learner,
        arena: &Arena,
        mut adaptation: Adaptation<'a>,
        after: Round<'a>,
    ) -> Self {
        let step = learner.settings.step;
        let fraction = learner.trpo.fisher_fraction;
        let workers = &learner.workers;
        adaptation.rounds.retain(|_| step.rate != 0.0);
        let curved = if step.first_order { &[] } else { &adaptation.rounds[..] };
        let of_task = |task: usize| {
            // There may be several batches of each of the arena's tasks.
            let stream = |name, index: usize| {
                let stream = arena.stream(task % arena.tasks()).named(name);
                let index = index + task / arena.tasks();
                if index == 0 { stream } else { stream.at(index) }
            };
            let streams = (0..curved.len())
                .map(|index| stream("first subset", index))
                .chain([stream("second subset", 0)]);
            let rows = |(round, stream): (&Round, _)| FisherRows {
                subset: (fraction < 1.0).then(|| round.samples[task].subset(fraction, stream)),
                memo: learner.backend.memo(),
            };
            curved.iter().chain([&after]).zip(streams).map(rows).collect()
        };
        let fisher = workers.during(Phase::Fisher, || workers.map(after.samples.len(), of_task));
        let rate = step.rate / if adaptation.is_pooled { adaptation.rounds.len().max(1) as f64 } else { 1.0 };
        Self { learner, adaptation, after, rate, fisher }
    }

    /// The inner steps whose Hessians count. It is also the index of the last round.
    fn curved(&self) -> usize {
        self.fisher[0].len() - 1
    }

    fn jobs(&self, index: usize, tasks: &Range<usize>, rows: Rows) -> Vec<Job<'_>> {
        let Round { actor, samples } =
            if index < self.curved() { self.adaptation.rounds[index] } else { self.after };
        let job = |task: usize| match (&self.fisher[task][index], rows) {
            (FisherRows { subset: Some(_), .. }, Rows::All) => actor.job(task, &samples[task]),
            (FisherRows { subset, memo }, _) => {
                Job { memo: memo.as_ref(), ..actor.job(task, subset.as_ref().unwrap_or(&samples[task])) }
            }
        };
        tasks.clone().map(job).collect()
    }

    /// Takes `points` through `I + α ∇²L` of each step in `order`. Returns the part of those products
    /// that belongs to the particles.
    fn through_steps(
        &self,
        tasks: &Range<usize>,
        rows: Rows,
        order: impl Iterator<Item = usize>,
        points: &mut [Point],
    ) -> Vec<Vec<f64>> {
        let first = (self.adaptation.is_pooled && self.curved() > 1).then(|| points.to_vec());
        let mut sums: Vec<_> = points.iter().map(|point| vec![0.0; point.particles.len()]).collect();
        for index in order {
            let jobs = self.jobs(index, tasks, rows);
            let objective = self.learner.settings.step.objective;
            let products =
                self.learner.backend.hessian_products(&jobs, objective, first.as_deref().unwrap_or(points));
            for ((point, sum), product) in points.iter_mut().zip(&mut sums).zip(products) {
                add_scaled(&mut point.weights, self.rate, &product.weights);
                add_scaled(sum, self.rate, &product.particles);
            }
        }
        sums
    }

    /// `J v` and `F J v` of some tasks, for the tangent `weights` and that of every task's particles.
    fn push_forward(
        &self,
        tasks: &Range<usize>,
        weights: &[f64],
        particles: &[Particles],
    ) -> (Vec<Point>, Vec<Point>) {
        let own = &particles[tasks.clone()];
        let mut points: Vec<_> =
            own.iter().map(|own| Point { weights: weights.to_vec(), particles: own.prior.clone() }).collect();
        self.through_steps(tasks, Rows::Fisher, 0..self.curved(), &mut points);
        points.iter_mut().zip(own).for_each(|(point, own)| point.particles.clone_from(&own.adapted));
        let products =
            self.learner.backend.fisher_products(&self.jobs(self.curved(), tasks, Rows::Fisher), &points);
        (points, products)
    }

    /// The mean over tasks of `Jᵀ` times their `cotangents`.
    fn pull_back(&self, rows: Rows, cotangents: impl Fn(&Range<usize>) -> Vec<Point> + Sync) -> Vec<f64> {
        let of_group = |tasks: Range<usize>| {
            let mut points = cotangents(&tasks);
            let prior_size = |task: usize| {
                self.adaptation.rounds.first().map_or(0, |round| round.actor.points[task].particles.len())
            };
            let adapted: Vec<_> = (points.iter_mut().zip(tasks.clone()))
                .map(|(point, task)| std::mem::replace(&mut point.particles, vec![0.0; prior_size(task)]))
                .collect();
            let priors = self.through_steps(&tasks, rows, (0..self.curved()).rev(), &mut points);
            let particles =
                priors.into_iter().zip(adapted).map(|(prior, adapted)| Particles { prior, adapted });
            points.into_iter().map(|point| point.weights).zip(particles).collect()
        };
        let mut sum = vec![0.0; self.learner.network.parameter_count()];
        let mut cotangents = Vec::new();
        self.learner.run_groups(self.fisher.len(), of_group, |(weights, particles)| {
            add_scaled(&mut sum, 1.0, &weights);
            cotangents.push(particles);
        });
        sum.extend(self.adaptation.particles.map_or(vec![], |map| map.pull_back(&cotangents)));
        scaled(1.0 / self.fisher.len() as f64, &sum)
    }

    /// The weights among `parameters`, and what `map` makes of the rest for each task.
    fn split<'p>(
        &self,
        parameters: &'p [f64],
        map: impl FnOnce(&dyn ParticleMap, &[f64]) -> Vec<Particles>,
    ) -> (&'p [f64], Vec<Particles>) {
        let (weights, rest) = parameters.split_at(self.learner.network.parameter_count());
        (
            weights,
            self.adaptation
                .particles
                .map_or_else(|| vec![Particles::default(); self.fisher.len()], |own| map(own, rest)),
        )
    }
}

impl Problem for MetaProblem<'_> {
    fn gradient(&self) -> Vec<f64> {
        self.pull_back(Rows::All, |tasks| {
            self.learner.backend.gradients(&self.jobs(self.curved(), tasks, Rows::All), Objective::Ratio)
        })
    }

    fn fisher_product(&self, tangent: &[f64]) -> Vec<f64> {
        let (weights, particles) = self.split(tangent, |map, rest| map.push_forward(rest));
        self.pull_back(Rows::Fisher, |tasks| self.push_forward(tasks, weights, &particles).1)
    }

    fn curvature(&self, tangent: &[f64]) -> f64 {
        let (weights, particles) = self.split(tangent, |map, rest| map.push_forward(rest));
        let of_group = |tasks| {
            let (points, products) = self.push_forward(&tasks, weights, &particles);
            points
                .iter()
                .zip(products)
                .map(|(a, b)| dot(&a.weights, &b.weights) + dot(&a.particles, &b.particles))
                .collect()
        };
        mean(self.learner.map_groups(self.fisher.len(), of_group).into_iter())
    }

    /// Adapts anew from `parameters`, on the same batches.
    fn change(&self, parameters: &[f64]) -> Change {
        let (prior, particles) = self.split(parameters, |map, rest| map.at(rest));
        let backend = &self.learner.backend;
        let of_group = |tasks: Range<usize>| {
            let mut adapted = vec![prior.to_vec(); tasks.len()];
            for Round { actor, samples } in &self.adaptation.rounds {
                let jobs = tasks.clone().zip(&adapted).map(|(task, own)| {
                    let weights = if self.adaptation.is_pooled { prior } else { own };
                    Job { weights, particles: &particles[task].prior, ..actor.job(task, &samples[task]) }
                });
                let gradients =
                    backend.gradients(&jobs.collect::<Vec<_>>(), self.learner.settings.step.objective);
                adapted
                    .iter_mut()
                    .zip(gradients)
                    .for_each(|(own, gradient)| add_scaled(own, self.rate, &gradient.weights));
            }
            let Round { actor, samples } = self.after;
            let job = |(task, weights): (usize, _)| Job {
                weights,
                particles: &particles[task].adapted,
                ..actor.job(task, &samples[task])
            };
            backend.changes(&tasks.zip(adapted.iter().map(Vec::as_slice)).map(job).collect::<Vec<_>>())
        };
        let mut mean = Change::default();
        let share = 1.0 / self.fisher.len() as f64;
        self.learner.run_groups(self.fisher.len(), of_group, |change| {
            mean = Change { gain: mean.gain + share * change.gain, kl: mean.kl + share * change.kl };
        });
        mean
    }
}
