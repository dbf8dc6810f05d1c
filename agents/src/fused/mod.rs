//! The fast backend: hand-derived passes in `f32` over tiles that stay in cache, with no tape.
//! [`crate::reference`] is its oracle.

mod activation;
mod flow;
mod inference;
mod layer;
mod matrix;
mod product;
mod sigmoidal;
mod simd;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;

use std::ops::Range;
use std::sync::Mutex;

use quickpaw_bayes::Niaf;

pub(crate) use self::inference::Inference;
pub(crate) use self::product::flops_on_this_thread;
pub use self::simd::instruction_set;
use self::sweep::{Passes, Sweep};
use self::tile::Tile;
use crate::backend::{Backend, Change, Job, Objective, Point, Sampler};
use crate::gaussian::Gaussian;
use crate::network::Network;
use crate::vector::narrow;
use crate::workers::lock;

pub(crate) struct Fused {
    network: Network,
    /// Buffers that no job is using. There are never more than threads.
    idle: Mutex<Vec<Sweep>>,
}

/// A job's distribution over actions, next to the one that its samples came from.
struct Head<'a> {
    job: Job<'a>,
    new: Gaussian,
    old: Gaussian,
    size: usize,
}

impl Head<'_> {
    #[inline]
    fn action(&self, row: usize) -> &[f32] {
        &self.job.samples.actions[row * self.size..][..self.size]
    }

    #[inline]
    fn old_mean(&self, row: usize) -> &[f32] {
        &self.job.samples.means[row * self.size..][..self.size]
    }

    #[inline]
    fn log_ratio(&self, row: usize, mean: &[f32]) -> f32 {
        self.new.log_ratio(mean, &self.old, self.old_mean(row), self.action(row))
    }

    /// The factor of `∇ ln π` in the objective's gradient.
    #[inline]
    fn weight(&self, objective: Objective, row: usize, mean: &[f32]) -> f32 {
        let weight = self.job.samples.advantages[row] / self.job.samples.rows() as f32;
        match objective {
            Objective::LogLikelihood => weight,
            Objective::Ratio => weight * self.log_ratio(row, mean).exp(),
        }
    }
}

impl Fused {
    pub fn new(network: Network) -> Self {
        Self { network, idle: Mutex::default() }
    }

    fn head<'a>(&self, job: Job<'a>) -> Head<'a> {
        let (new, old) =
            (Gaussian::new(&job.weights[self.network.log_std()]), Gaussian::new(&job.samples.log_std));
        Head { job, new, old, size: self.network.action_size() }
    }

    fn sweep(&self, job: Job, passes: Passes, head: impl FnMut(&mut Tile, Range<usize>)) -> Point {
        let idle = lock(&self.idle).pop();
        let mut sweep = idle.unwrap_or_else(|| Sweep::new(&self.network));
        let point = sweep.run(job, passes, head);
        lock(&self.idle).push(sweep);
        point
    }

    /// `values` for the log-std, where it is free to move.
    fn free(&self, job: Job, values: &[f64]) -> Vec<f64> {
        Gaussian::where_free(&job.weights[self.network.log_std()], values)
    }

    fn with_log_std(&self, job: Job, mut point: Point, gradient: &[f64]) -> Point {
        point.weights[self.network.log_std()].copy_from_slice(&self.free(job, gradient));
        point
    }
}

impl Backend for Fused {
    fn change(&self, job: Job) -> Change {
        let (head, last, mut sum) = (self.head(job), self.network.layers() - 1, Change::default());
        self.sweep(job, Passes::None, |tile, rows| {
            for (at, row) in rows.enumerate() {
                let mean = tile.outputs[last].row(at);
                sum.gain += f64::from((head.log_ratio(row, mean).exp() - 1.0) * job.samples.advantages[row]);
                sum.kl += f64::from(head.new.mean_divergence(mean, head.old_mean(row)));
            }
        });
        let rows = job.samples.rows() as f64;
        Change { gain: sum.gain / rows, kl: sum.kl / rows + head.new.spread_divergence(&head.old) }
    }

    fn gradient(&self, job: Job, objective: Objective) -> Point {
        let (head, last) = (self.head(job), self.network.layers() - 1);
        let mut log_std = vec![0.0; head.size];
        let point = self.sweep(job, Passes::Backward, |tile, rows| {
            for (at, row) in rows.enumerate() {
                let (mean, action) = (tile.outputs[last].row(at), head.action(row));
                let weight = head.weight(objective, row, mean);
                for (index, gradient) in tile.gradients[last].row_mut(at).iter_mut().enumerate() {
                    let score = head.new.score(index, mean[index], action[index]);
                    *gradient = weight * score[0];
                    log_std[index] += f64::from(weight * score[1]);
                }
            }
        });
        self.with_log_std(job, point, &log_std)
    }

    fn hessian_product(&self, job: Job, objective: Objective, tangent: &Point) -> Point {
        let (head, last) = (self.head(job), self.network.layers() - 1);
        let (spread, mut log_std) =
            (narrow(&self.free(job, &tangent.weights[self.network.log_std()])), vec![0.0; head.size]);
        let point = self.sweep(job, Passes::Hessian(tangent), |tile, rows| {
            for (at, row) in rows.enumerate() {
                let (mean, shift, action) =
                    (tile.outputs[last].row(at), tile.tangents[last].row(at), head.action(row));
                let score = |index: usize| head.new.score(index, mean[index], action[index]);
                let weight = head.weight(objective, row, mean);
                let weight_tangent = match objective {
                    Objective::LogLikelihood => 0.0,
                    Objective::Ratio => {
                        weight
                            * (0..head.size)
                                .map(|i| score(i)[0] * shift[i] + score(i)[1] * spread[i])
                                .sum::<f32>()
                    }
                };
                let (gradient, moved) =
                    (tile.gradients[last].row_mut(at), tile.gradient_tangents[last].row_mut(at));
                for index in 0..head.size {
                    let score_tangent = head.new.score_tangent(
                        index,
                        mean[index],
                        action[index],
                        [shift[index], spread[index]],
                    );
                    gradient[index] = weight * score(index)[0];
                    moved[index] = weight * score_tangent[0] + weight_tangent * score(index)[0];
                    log_std[index] += f64::from(weight * score_tangent[1] + weight_tangent * score(index)[1]);
                }
            }
        });
        self.with_log_std(job, point, &log_std)
    }

    fn fisher_product(&self, job: Job, tangent: &Point) -> Point {
        let (head, last, share) =
            (self.head(job), self.network.layers() - 1, 1.0 / job.samples.rows() as f32);
        let [of_mean, of_log_std] = head.new.fisher_information();
        let point = self.sweep(job, Passes::Fisher(tangent), |tile, rows| {
            for at in 0..rows.len() {
                let factors = tile.tangents[last].row(at).iter().zip(&of_mean);
                for (gradient, (shift, information)) in
                    tile.gradients[last].row_mut(at).iter_mut().zip(factors)
                {
                    *gradient = share * information * shift;
                }
            }
        });
        let spread = tangent.weights[self.network.log_std()].iter().zip(of_log_std);
        self.with_log_std(
            job,
            point,
            &spread.map(|(spread, information)| spread * f64::from(information)).collect::<Vec<_>>(),
        )
    }

    fn sampler(&self, flow: Niaf, parameters: &[f64]) -> Box<dyn Sampler> {
        Box::new(flow::FusedSampler::new(flow, parameters))
    }
}
