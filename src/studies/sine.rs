//! The posterior of a sine wave's frequency (the DAMS paper's figure 4): three points at height 0
//! leave several frequencies possible, and other points leave others.

use std::f64::consts::TAU;

use clap::Args;
use quickpaw_bayes::{Adapter, Dams, Sampler, Target};
use rand::Rng;
use serde_json::json;

use super::context::Context;
use super::convergence::{self, ExactTarget, Trace};
use super::flags::{parse_rate, up_to};
use super::numerics::require_finite;
use super::output::{Output, row};
use super::tempering::Schedule;
use crate::Error;
use crate::picture::{Figure, Series, chart};
use crate::statistics::{Estimate, mean};

/// The times are 0, this, and twice this: in training, and in the two tests.
const SPACINGS: [f64; 3] = [0.4, 0.6, 0.8];
const VARIANCE: f64 = 0.125;
/// The prior is uniform from 0 to this.
const TOP: f64 = 2.0;
const GRID: usize = 400;
/// The deviation of the logit of a uniform number, so that a cold start is about the prior.
const SPREAD: f64 = 1.7;
/// The MMD that counts as arrived. Five hundred exact samples have about 0.04.
const GOAL: f64 = 0.1;
const STARTS: [&str; 2] = ["trained anew", "adapted"];

/// Adapt the posterior of a sine wave's frequency to two new data sets, and train anew for comparison
#[derive(Args)]
pub(crate) struct Sine {
    /// Of meta-training, and of each run after it
    #[arg(long, default_value_t = 1500, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// Samples
    #[arg(long, default_value_t = 500, value_parser = up_to(5000))]
    particles: usize,
    /// Independent runs
    #[arg(long, default_value_t = 3, value_parser = up_to(100))]
    repeats: usize,
    /// Adam's rate on the flow
    #[arg(long, default_value_t = 0.005, value_parser = parse_rate)]
    rate: f64,
    #[command(flatten)]
    schedule: Schedule,
}

/// Samplers work on `u`, with the frequency `f = 2σ(u)`, so that they cannot leave the prior.
struct Posterior {
    spacing: f64,
    /// Frequencies, and the mass around each.
    grid: Vec<(f64, f64)>,
}

impl Posterior {
    fn new(spacing: f64) -> Self {
        let likelihood = |f: f64| {
            (-[1.0, 2.0].map(|k| (TAU * f * k * spacing).sin().powi(2)).iter().sum::<f64>()
                / (2.0 * VARIANCE))
                .exp()
        };
        let frequencies = (0..GRID).map(|at| TOP * (at as f64 + 0.5) / GRID as f64);
        let total: f64 = frequencies.clone().map(likelihood).sum();
        Self { spacing, grid: frequencies.map(|f| (f, likelihood(f) / total)).collect() }
    }

    /// Each mode's frequency, and the share of the weighted `points` within a quarter of the way to the next.
    fn masses(&self, points: impl Iterator<Item = (f64, f64)> + Clone) -> Vec<(f64, f64)> {
        let period = 0.5 / self.spacing;
        let total = points.clone().map(|point| point.1).sum::<f64>();
        let near = |mode: f64| {
            points.clone().filter(|(f, _)| (f - mode).abs() < period / 4.0).map(|point| point.1).sum::<f64>()
        };
        (0..=(TOP / period) as usize)
            .map(|k| k as f64 * period)
            .map(|mode| (mode, near(mode) / total))
            .collect()
    }

    /// The density in bins, of the weighted `points`.
    fn histogram(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, Estimate)> {
        let mut bins = [0.0; 50];
        let width = TOP / 50.0;
        points.for_each(|(f, weight)| bins[((f / width) as usize).min(49)] += weight);
        let total: f64 = bins.iter().sum();
        bins.iter()
            .enumerate()
            .map(|(at, mass)| ((at as f64 + 0.5) * width, Estimate::alone(mass / total / width)))
            .collect()
    }
}

impl Target for Posterior {
    fn dimensions(&self) -> usize {
        1
    }

    fn scores(&self, particles: &[f64], _: &mut dyn Rng) -> Vec<f64> {
        let score = |f: f64| {
            let slopes = [1.0, 2.0]
                .map(|k| TAU * k * self.spacing)
                .map(|turn| -turn * (2.0 * turn * f).sin() / (2.0 * VARIANCE));
            (slopes[0] + slopes[1]) * f * (1.0 - f / TOP) + 1.0 - 2.0 * f / TOP
        };
        self.constrained(particles).into_iter().map(score).collect()
    }
}

impl ExactTarget for Posterior {
    fn kernel_width(&self) -> f64 {
        0.1
    }

    fn constrained(&self, samples: &[f64]) -> Vec<f64> {
        samples.iter().map(|u| TOP / (1.0 + (-u).exp())).collect()
    }

    fn mean_embedding(&self, point: &[f64]) -> f64 {
        self.grid
            .iter()
            .map(|(f, mass)| mass * (-0.5 * ((f - point[0]) / self.kernel_width()).powi(2)).exp())
            .sum()
    }

    fn embedding_square_norm(&self) -> f64 {
        self.grid.iter().map(|(f, mass)| mass * self.mean_embedding(&[*f])).sum()
    }
}

impl Sine {
    /// The trace of meta-training, then for each test one anew and one adapted.
    fn repeat(&self, repeat: usize, context: &Context) -> Vec<Trace> {
        let mut rng = context.stream.at(repeat).rng();
        let cold = Dams::new(
            [self.particles, 1],
            SPREAD,
            Adapter::new(0.05, 1e-5),
            self.rate,
            &context.device.another(),
            &mut rng,
        );
        let mut run = |sampler: &mut dyn Sampler, spacing| {
            Trace::run(sampler, &Posterior::new(spacing), self.iterations, &mut rng, context.tick)
        };
        let begin =
            |dams: &Dams| self.schedule.start(dams, |u| -(u / 2.0).tanh(), self.rate, self.iterations);
        let mut warm = begin(&cold);
        let mut traces = vec![run(&mut warm, SPACINGS[0])];
        traces.extend(
            SPACINGS[1..]
                .iter()
                .flat_map(|&spacing| [&cold, &warm.dams].map(|start| run(&mut begin(start), spacing))),
        );
        traces
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        (context.begin)(self.repeats * 5 * self.iterations);
        let repeats = context.workers.map(self.repeats, |repeat| self.repeat(repeat, context));
        let mut table = vec![row![
            "data",
            "start",
            "mass by mode",
            "exact",
            format!("iterations to MMD {GOAL}"),
            "worst error of a mass"
        ]];
        let mut samples = vec![row!["data", "start", "frequency"]];
        let mut results = Vec::new();
        let mut figures = Vec::new();
        for (name, spacing, indices) in
            [("test 1", SPACINGS[1], 1..3), ("test 2", SPACINGS[2], 3..5), ("training", SPACINGS[0], 0..1)]
        {
            let target = Posterior::new(spacing);
            let exact = target.masses(target.grid.iter().copied());
            let mut densities =
                vec![Series::new(6, "exact", Posterior::histogram(target.grid.iter().copied()))];
            let mut curves = Vec::new();
            for (kind, index) in indices.enumerate() {
                let start = STARTS[kind];
                let traces = repeats.iter().map(|repeat| &repeat[index]).collect::<Vec<_>>();
                traces.iter().try_for_each(|trace| require_finite(&trace.samples, "DAMS"))?;
                let each: Vec<_> = traces
                    .iter()
                    .map(|trace| target.masses(trace.samples.iter().map(|&f| (f, 1.0))))
                    .collect();
                let found: Vec<_> =
                    (0..exact.len()).map(|mode| mean(each.iter().map(|masses| masses[mode].1))).collect();
                let worst = each
                    .iter()
                    .flat_map(|masses| masses.iter().zip(&exact))
                    .map(|(a, b)| (a.1 - b.1).abs())
                    .fold(0.0, f64::max);
                let (modes, exact): (Vec<_>, Vec<_>) = exact.iter().copied().unzip();
                let curve = convergence::curve(&traces);
                let arrival = convergence::iterations_to_goal(&curve, GOAL);
                let listed = |masses: &[f64]| {
                    masses.iter().map(|mass| format!("{mass:.3}")).collect::<Vec<_>>().join(" ")
                };
                table.push(row![
                    name,
                    start,
                    listed(&found),
                    listed(&exact),
                    convergence::arrival_text(arrival),
                    format!("{worst:.3}")
                ]);
                results.push(json!({
                    "data": name, "start": start, "modes": modes, "masses": found, "exact_masses": exact, "worst_mass_error": worst,
                    "iterations_to_goal": arrival, "mmd": curve[curve.len() - 1].1,
                }));
                samples.extend(traces[0].samples.iter().map(|f| row![name, start, f]));
                densities.push(Series::new(
                    kind,
                    start,
                    Posterior::histogram(traces[0].samples.iter().map(|&f| (f, 1.0))),
                ));
                curves.push(Series::new(kind, start, curve));
            }
            figures.push(Figure::new(&format!("{name}: the posterior"), "frequency", "density", densities));
            figures.push(Figure::new(name, "iterations", "MMD from the posterior", curves));
        }
        let summary = json!({ "particles": self.particles, "repeats": self.repeats, "goal_mmd": GOAL, "results": results });
        Ok(Output { summary, table, pictures: vec![("plot", chart(&figures))], samples, files: vec![] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_masses_are_the_known_ones_and_the_score_is_the_densitys_slope() {
        let known: [&[f64]; 3] = [&[0.323, 0.646], &[0.196, 0.392, 0.392], &[0.140, 0.280, 0.280, 0.279]];
        for (target, known) in SPACINGS.map(Posterior::new).iter().zip(known) {
            let masses = target.masses(target.grid.iter().copied());
            assert!(
                masses.len() == known.len() && masses.iter().zip(known).all(|(a, b)| (a.1 - b).abs() < 0.005),
                "{masses:?}"
            );
            let [(u, below), (v, above)] = [150, 151]
                .map(|at| target.grid[at])
                .map(|(f, mass)| ((f / (TOP - f)).ln(), (mass * f * (TOP - f)).ln()));
            let score = target.scores(&[(u + v) / 2.0], &mut quickpaw_envs::Stream::new(0).rng())[0];
            assert!((score - (above - below) / (v - u)).abs() < 0.02);
        }
    }
}
