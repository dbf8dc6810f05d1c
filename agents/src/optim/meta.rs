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

use super::Problem;
use crate::acting::TaskPolicies;
use crate::backend::fused::ActivationCache;
use crate::backend::{Executor, Objective, Surrogate, TaskBatch};
use crate::data::Samples;
use crate::policy::TaskParams;
use crate::rollout::Collector;
use crate::vector::{add_scaled, dot, mean, scaled};
use crate::workers::Phase;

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
    /// The particles' tangents, at the old parameters.
    fn push_forward(&self, tangent: &[f64]) -> Vec<Particles>;
    /// The gradient at the old parameters, summed over tasks.
    fn pull_back(&self, cotangents: &[Particles]) -> Vec<f64>;
    /// The same map, with `parameters` as the old ones.
    fn moved(&self, parameters: &[f64]) -> Box<dyn ParticleMap + '_>;
}

/// A meta-objective that PPO can raise too, which needs its gradient away from the old parameters.
pub(crate) trait MetaObjective: Problem {
    /// The gradient of the objective clipped at `clip`, after adapting anew from `parameters`.
    fn clipped_gradient(&self, parameters: &[f64], clip: f32) -> Vec<f64>;
}

/// A policy for each task, and the samples that it collected.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub policies: &'a TaskPolicies,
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
    executor: &'a Executor,
    /// Without the rounds of steps that move nothing.
    adaptation: Adaptation<'a>,
    pub after: Round<'a>,
    /// The inner step, at the rate that each round counts with.
    step: InnerStep,
    /// For each task: of the rounds whose Hessians count, and then of the last.
    fisher: Vec<Vec<FisherRows>>,
}

/// The rows of a batch that serve all Fisher products, so that the operator stays fixed and symmetric.
struct FisherRows {
    /// Without it, every row.
    subset: Option<Samples>,
    cache: Option<ActivationCache>,
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    All,
    Fisher,
}

impl<'a> MetaProblem<'a> {
    /// Fisher products use a `fraction` of the samples.
    pub fn new(
        executor: &'a Executor,
        step: InnerStep,
        fraction: f64,
        collector: &Collector,
        mut adaptation: Adaptation<'a>,
        after: Round<'a>,
    ) -> Self {
        let workers = &executor.workers;
        adaptation.rounds.retain(|_| step.rate != 0.0);
        let curved = if step.first_order { &[] } else { &adaptation.rounds[..] };
        let of_task = |task: usize| {
            // There may be several batches of each of the collector's tasks.
            let stream = |name, index: usize| {
                let stream = collector.stream(task % collector.tasks()).named(name);
                let index = index + task / collector.tasks();
                if index == 0 { stream } else { stream.at(index) }
            };
            let streams = (0..curved.len())
                .map(|index| stream("first subset", index))
                .chain([stream("second subset", 0)]);
            let rows = |(round, stream): (&Round, _)| FisherRows {
                subset: (fraction < 1.0).then(|| round.samples[task].subset(fraction, stream)),
                cache: executor.backend.cache(),
            };
            curved.iter().chain([&after]).zip(streams).map(rows).collect()
        };
        let fisher = workers.during(Phase::Fisher, || workers.map(after.samples.len(), of_task));
        let rate = step.rate / if adaptation.is_pooled { adaptation.rounds.len().max(1) as f64 } else { 1.0 };
        Self { executor, adaptation, after, step: InnerStep { rate, ..step }, fisher }
    }

    /// The inner steps whose Hessians count. It is also the index of the last round.
    fn curved(&self) -> usize {
        self.fisher[0].len() - 1
    }

    fn batches(&self, index: usize, tasks: &Range<usize>, rows: Rows) -> Vec<TaskBatch<'_>> {
        let Round { policies, samples } =
            if index < self.curved() { self.adaptation.rounds[index] } else { self.after };
        let batch = |task: usize| match (&self.fisher[task][index], rows) {
            (FisherRows { subset: Some(_), .. }, Rows::All) => TaskBatch::new(policies, task, &samples[task]),
            (FisherRows { subset, cache }, _) => TaskBatch {
                cache: cache.as_ref(),
                ..TaskBatch::new(policies, task, subset.as_ref().unwrap_or(&samples[task]))
            },
        };
        tasks.clone().map(batch).collect()
    }

    /// Takes `params` through `I + α ∇²L` of each step in `order`. Returns the part of those products
    /// that belongs to the particles.
    fn through_steps(
        &self,
        tasks: &Range<usize>,
        rows: Rows,
        order: impl Iterator<Item = usize>,
        params: &mut [TaskParams],
    ) -> Vec<Vec<f64>> {
        let first = (self.adaptation.is_pooled && self.curved() > 1).then(|| params.to_vec());
        let mut sums: Vec<_> =
            params.iter().map(|task_params| vec![0.0; task_params.particles.len()]).collect();
        for index in order {
            let batches = self.batches(index, tasks, rows);
            let objective = self.step.objective;
            let products = self.executor.backend.hessian_products(
                &batches,
                objective,
                first.as_deref().unwrap_or(params),
            );
            for ((task_params, sum), product) in params.iter_mut().zip(&mut sums).zip(products) {
                add_scaled(&mut task_params.weights, self.step.rate, &product.weights);
                add_scaled(sum, self.step.rate, &product.particles);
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
    ) -> (Vec<TaskParams>, Vec<TaskParams>) {
        let own = &particles[tasks.clone()];
        let mut params: Vec<_> = own
            .iter()
            .map(|own| TaskParams { weights: weights.to_vec(), particles: own.prior.clone() })
            .collect();
        self.through_steps(tasks, Rows::Fisher, 0..self.curved(), &mut params);
        params
            .iter_mut()
            .zip(own)
            .for_each(|(task_params, own)| task_params.particles.clone_from(&own.adapted));
        let products =
            self.executor.backend.fisher_products(&self.batches(self.curved(), tasks, Rows::Fisher), &params);
        (params, products)
    }

    /// The mean over tasks of `Jᵀ` times their `cotangents`.
    fn pull_back(
        &self,
        rows: Rows,
        cotangents: impl Fn(&Range<usize>) -> Vec<TaskParams> + Sync,
    ) -> Vec<f64> {
        let of_group = |tasks: Range<usize>| {
            let mut params = cotangents(&tasks);
            let prior_size = |task: usize| {
                self.adaptation.rounds.first().map_or(0, |round| round.policies.params[task].particles.len())
            };
            let adapted: Vec<_> = (params.iter_mut().zip(tasks.clone()))
                .map(|(task_params, task)| {
                    std::mem::replace(&mut task_params.particles, vec![0.0; prior_size(task)])
                })
                .collect();
            let priors = self.through_steps(&tasks, rows, (0..self.curved()).rev(), &mut params);
            let particles =
                priors.into_iter().zip(adapted).map(|(prior, adapted)| Particles { prior, adapted });
            params.into_iter().map(|task_params| task_params.weights).zip(particles).collect()
        };
        let mut sum = vec![0.0; self.after.policies.network.parameter_count()];
        let mut cotangents = Vec::new();
        self.executor.run_groups(self.fisher.len(), of_group, |(weights, particles)| {
            add_scaled(&mut sum, 1.0, &weights);
            cotangents.push(particles);
        });
        sum.extend(self.adaptation.particles.map_or(vec![], |map| map.pull_back(&cotangents)));
        scaled(1.0 / self.fisher.len() as f64, &sum)
    }

    fn gradient_of(&self, objective: Objective) -> Vec<f64> {
        self.pull_back(Rows::All, |tasks| {
            self.executor.backend.gradients(&self.batches(self.curved(), tasks, Rows::All), objective)
        })
    }

    /// For each of `tasks`, its weights after 0, 1, … inner steps from `prior` on the same batches.
    fn adapt_anew(&self, tasks: &Range<usize>, prior: &[f64], particles: &[Particles]) -> Vec<Vec<Vec<f64>>> {
        let mut paths = vec![vec![prior.to_vec()]; tasks.len()];
        for (done, Round { policies, samples }) in self.adaptation.rounds.iter().enumerate() {
            let batches = tasks.clone().zip(&paths).map(|(task, path)| TaskBatch {
                weights: &path[if self.adaptation.is_pooled { 0 } else { done }],
                particles: &particles[task].prior,
                ..TaskBatch::new(policies, task, &samples[task])
            });
            let gradients =
                self.executor.backend.gradients(&batches.collect::<Vec<_>>(), self.step.objective);
            for (path, gradient) in paths.iter_mut().zip(gradients) {
                path.push(path[done].clone());
                add_scaled(&mut path[done + 1], self.step.rate, &gradient.weights);
            }
        }
        paths
    }

    /// The weights among `parameters`, and what `map` makes of the rest for each task.
    fn split<'p>(
        &self,
        parameters: &'p [f64],
        map: impl FnOnce(&dyn ParticleMap, &[f64]) -> Vec<Particles>,
    ) -> (&'p [f64], Vec<Particles>) {
        let (weights, rest) = parameters.split_at(self.after.policies.network.parameter_count());
        (
            weights,
            self.adaptation
                .particles
                .map_or_else(|| vec![Particles::default(); self.fisher.len()], |own| map(own, rest)),
        )
    }
}

impl MetaObjective for MetaProblem<'_> {
    fn clipped_gradient(&self, parameters: &[f64], clip: f32) -> Vec<f64> {
        let (prior, particles) = self.split(parameters, |map, rest| map.at(rest));
        let Adaptation { rounds, is_pooled, particles: map } = &self.adaptation;
        let weights =
            self.executor.map_groups(self.fisher.len(), |tasks| self.adapt_anew(&tasks, prior, &particles));
        let moved = |(index, round): (usize, &Round)| {
            let is_last = index == rounds.len();
            let of_task = |(weights, particles): (&Vec<Vec<f64>>, &Particles)| TaskParams {
                weights: weights[if *is_pooled && !is_last { 0 } else { index }].clone(),
                particles: if is_last { &particles.adapted } else { &particles.prior }.clone(),
            };
            let mut policies = round.policies.clone();
            policies.params = weights.iter().zip(&particles).map(of_task).collect();
            policies
        };
        let old = || rounds.iter().chain([&self.after]);
        let policies: Vec<_> = old().enumerate().map(moved).collect();
        let mut rounds: Vec<_> =
            old().zip(&policies).map(|(round, policies)| Round { policies, ..*round }).collect();
        let after = rounds.pop().expect("the last round was added");
        let map = map.map(|map| map.moved(&parameters[prior.len()..]));
        let uncached =
            |rows: &Vec<FisherRows>| rows.iter().map(|_| FisherRows { subset: None, cache: None }).collect();
        let problem = MetaProblem {
            adaptation: Adaptation { rounds, is_pooled: *is_pooled, particles: map.as_deref() },
            after,
            fisher: self.fisher.iter().map(uncached).collect(),
            ..*self
        };
        problem.gradient_of(Objective::Clipped(clip))
    }
}

impl Problem for MetaProblem<'_> {
    fn gradient(&self) -> Vec<f64> {
        self.gradient_of(Objective::Ratio)
    }

    fn fisher_product(&self, tangent: &[f64]) -> Vec<f64> {
        let (weights, particles) = self.split(tangent, |map, rest| map.push_forward(rest));
        self.pull_back(Rows::Fisher, |tasks| self.push_forward(tasks, weights, &particles).1)
    }

    fn curvature(&self, tangent: &[f64]) -> f64 {
        let (weights, particles) = self.split(tangent, |map, rest| map.push_forward(rest));
        let of_group = |tasks| {
            let (params, products) = self.push_forward(&tasks, weights, &particles);
            params
                .iter()
                .zip(products)
                .map(|(a, b)| dot(&a.weights, &b.weights) + dot(&a.particles, &b.particles))
                .collect()
        };
        mean(self.executor.map_groups(self.fisher.len(), of_group).into_iter())
    }

    /// Adapts anew from `parameters`, on the same batches.
    fn surrogate(&self, parameters: &[f64]) -> Surrogate {
        let (prior, particles) = self.split(parameters, |map, rest| map.at(rest));
        let backend = &self.executor.backend;
        let of_group = |tasks: Range<usize>| {
            let paths = self.adapt_anew(&tasks, prior, &particles);
            let Round { policies, samples } = self.after;
            let batch = |(task, weights): (usize, _)| TaskBatch {
                weights,
                particles: &particles[task].adapted,
                ..TaskBatch::new(policies, task, &samples[task])
            };
            backend.surrogates(
                &tasks.zip(paths.iter().map(|path| &path[path.len() - 1][..])).map(batch).collect::<Vec<_>>(),
            )
        };
        let mut mean = Surrogate::default();
        let share = 1.0 / self.fisher.len() as f64;
        self.executor.run_groups(self.fisher.len(), of_group, |change| {
            mean = Surrogate { gain: mean.gain + share * change.gain, kl: mean.kl + share * change.kl };
        });
        mean
    }
}
