//! The meta-objective as a trust-region problem, exact without a tape of tapes.
//!
//! Adaptation maps the shared parameters θ to each task's policy θ′, with Jacobian `J`:
//!
//! ```text
//! gradient = mean over tasks of Jᵀ ∇S(θ′)        S: the ratio-weighted advantage after adapting
//! Fisher v = mean over tasks of Jᵀ F(θ′) J v     F: the policy's Fisher information
//! ```
//!
//! The inner step `w′ = w + α ∇L(w, z)` brings one Hessian-vector product into `J`, and one into
//! `Jᵀ`. θ is the network's weights `w`, followed by whatever produces the particles `z`.

use crate::backend::{Backend, Change, Job, Objective, Point};
use crate::fused::Memo;
use crate::samples::Samples;
use crate::trpo::Problem;
use crate::vector::{add_scaled, dot, mean, scaled};
use crate::{Actor, Arena, Phase, Workers};

/// The gradient step on a task's first batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct InnerStep {
    pub rate: f64,
    pub objective: Objective,
    /// Takes the step's Jacobian to be the identity.
    pub first_order: bool,
}

impl InnerStep {
    /// `w + α ∇L(w, z)`.
    pub fn take(&self, backend: &dyn Backend, job: Job) -> Vec<f64> {
        let mut weights = job.weights.to_vec();
        if self.rate != 0.0 {
            add_scaled(&mut weights, self.rate, &backend.gradient(job, self.objective).weights);
        }
        weights
    }

    fn is_curved(&self) -> bool {
        self.rate != 0.0 && !self.first_order
    }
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

pub(crate) struct MetaProblem<'a> {
    pub backend: &'a dyn Backend,
    pub workers: &'a Workers,
    pub step: InnerStep,
    pub particles: Option<&'a dyn ParticleMap>,
    pub before: Round<'a>,
    pub after: Round<'a>,
    /// For each task. Empty until [`Self::subsampled`].
    pub fisher: Vec<FisherRows>,
}

/// The rows of both rounds that serve all Fisher products, so that the operator stays fixed and
/// symmetric.
pub(crate) struct FisherRows {
    /// Without it, every row.
    subsets: Option<[Samples; 2]>,
    memos: [Option<Memo>; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    All,
    Fisher,
}

impl MetaProblem<'_> {
    /// Uses `fraction` of the samples in Fisher products.
    pub fn subsampled(mut self, fraction: f64, arena: &Arena) -> Self {
        let of_task = |task: usize| {
            let subset =
                |round: Round, name| round.samples[task].subset(fraction, arena.stream(task).named(name));
            let before = || {
                if self.step.is_curved() { subset(self.before, "first subset") } else { Samples::default() }
            };
            let subsets = (fraction < 1.0).then(|| [before(), subset(self.after, "second subset")]);
            FisherRows { subsets, memos: [self.backend.memo(), self.backend.memo()] }
        };
        self.fisher = self.workers.during(Phase::Fisher, || self.workers.map(self.tasks(), of_task));
        self
    }

    fn tasks(&self) -> usize {
        self.after.samples.len()
    }

    fn weight_count(&self) -> usize {
        self.after.actor.network.parameter_count()
    }

    /// The policies before and after adaptation.
    fn jobs(&self, task: usize, rows: Rows) -> [Job<'_>; 2] {
        let FisherRows { subsets, memos } = &self.fisher[task];
        [(0, self.before), (1, self.after)].map(|(at, Round { actor, samples })| match (subsets, rows) {
            (Some(_), Rows::All) => actor.job(task, &samples[task]),
            (Some(subsets), Rows::Fisher) => {
                Job { memo: memos[at].as_ref(), ..actor.job(task, &subsets[at]) }
            }
            (None, _) => Job { memo: memos[at].as_ref(), ..actor.job(task, &samples[task]) },
        })
    }

    /// One task's `J v`, for the tangent `weights` and that of its particles.
    fn push_forward(&self, before: Job, weights: &[f64], particles: &Particles) -> Point {
        let mut point = Point { weights: weights.to_vec(), particles: particles.prior.clone() };
        if self.step.is_curved() {
            let product = self.backend.hessian_product(before, self.step.objective, &point);
            add_scaled(&mut point.weights, self.step.rate, &product.weights);
        }
        Point { particles: particles.adapted.clone(), ..point }
    }

    /// The mean over tasks of `Jᵀ cotangent(task)`.
    fn pull_back(&self, rows: Rows, cotangent: impl Fn(usize, [Job; 2]) -> Point + Sync) -> Vec<f64> {
        let through_inner_step = |task| {
            let jobs = self.jobs(task, rows);
            let Point { weights, particles: adapted } = cotangent(task, jobs);
            let mut point = Point { weights, particles: vec![0.0; jobs[0].particles.len()] };
            if self.step.is_curved() {
                let product = self.backend.hessian_product(jobs[0], self.step.objective, &point);
                add_scaled(&mut point.weights, self.step.rate, &product.weights);
                point.particles = scaled(self.step.rate, &product.particles);
            }
            (point.weights, Particles { prior: point.particles, adapted })
        };
        let (mut sum, mut cotangents) = (vec![0.0; self.weight_count()], Vec::new());
        self.workers.run(self.tasks(), through_inner_step, |(weights, particles)| {
            add_scaled(&mut sum, 1.0, &weights);
            cotangents.push(particles);
        });
        sum.extend(self.particles.map_or(vec![], |map| map.pull_back(&cotangents)));
        scaled(1.0 / self.tasks() as f64, &sum)
    }

    fn each_task(&self, particles: impl FnOnce(&dyn ParticleMap) -> Vec<Particles>) -> Vec<Particles> {
        self.particles.map_or_else(|| vec![Particles::default(); self.tasks()], particles)
    }
}

impl Problem for MetaProblem<'_> {
    fn gradient(&self) -> Vec<f64> {
        self.pull_back(Rows::All, |_, [_, after]| self.backend.gradient(after, Objective::Ratio))
    }

    fn fisher_product(&self, tangent: &[f64]) -> Vec<f64> {
        let (weights, rest) = tangent.split_at(self.weight_count());
        let particles = self.each_task(|map| map.push_forward(rest));
        self.pull_back(Rows::Fisher, |task, [before, after]| {
            self.backend.fisher_product(after, &self.push_forward(before, weights, &particles[task]))
        })
    }

    fn curvature(&self, tangent: &[f64]) -> f64 {
        let (weights, rest) = tangent.split_at(self.weight_count());
        let particles = self.each_task(|map| map.push_forward(rest));
        let of_task = |task: usize| {
            let [before, after] = self.jobs(task, Rows::Fisher);
            let point = self.push_forward(before, weights, &particles[task]);
            let product = self.backend.fisher_product(after, &point);
            dot(&point.weights, &product.weights) + dot(&point.particles, &product.particles)
        };
        mean(self.workers.map(self.tasks(), of_task).into_iter())
    }

    /// Adapts anew from `parameters`, on the same first batches.
    fn change(&self, parameters: &[f64]) -> Change {
        let (weights, rest) = parameters.split_at(self.weight_count());
        let particles = self.each_task(|map| map.at(rest));
        let of_task = |task: usize| {
            let [before, after] =
                [self.before, self.after].map(|round| round.actor.job(task, &round.samples[task]));
            let adapted =
                self.step.take(self.backend, Job { weights, particles: &particles[task].prior, ..before });
            self.backend.change(Job { weights: &adapted, particles: &particles[task].adapted, ..after })
        };
        let (mut mean, share) = (Change::default(), 1.0 / self.tasks() as f64);
        self.workers.run(self.tasks(), of_task, |change| {
            mean = Change { gain: mean.gain + share * change.gain, kl: mean.kl + share * change.kl };
        });
        mean
    }
}
