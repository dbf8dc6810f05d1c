//! Mixtures of Gaussians (the DAMS paper's figure 3): meta-train on some components, and adapt to all.

use std::f64::consts::PI;

use clap::Args;
use clap::builder::TypedValueParser;
use quickpaw_bayes::{Adapter, Dams, Sampler, Sghmc, Sgld, Svgd, Target};
use rand::Rng;
use serde_json::json;

use super::context::Context;
use super::convergence::{self, ExactTarget, Trace, squared_distance};
use super::flags::{parse_rate, up_to};
use super::numerics::{normals, require_finite};
use super::output::{Output, row};
use super::tempering::Schedule;
use crate::Error;
use crate::picture::{Figure, Marks, Series, Stroke, chart};
use crate::statistics::{Estimate, mean};

const SAMPLERS: [&str; 4] = ["DAMS", "SVGD", "SGLD", "SGHMC"];
const STARTS: [&str; 2] = ["cold", "from meta samples"];
/// The deviation of a cold start.
const SPREAD: f64 = 3.0;
const BANDWIDTH_FACTOR: f64 = 0.05;
/// The MMD that counts as arrived. A thousand exact samples have about 0.03.
const GOAL: f64 = 0.05;

/// Sample mixtures of 4, 6 and 20 Gaussians, cold and after meta-training on some of the components
#[derive(Args)]
pub(crate) struct Mixture {
    /// The mixtures
    #[arg(long, value_delimiter = ',', default_value = "4,6,20", value_parser = clap::builder::PossibleValuesParser::new(["4", "6", "20"]).try_map(|count| count.parse::<usize>()))]
    components: Vec<usize>,
    /// Of meta-training, and of each sampler after it
    #[arg(long, default_value_t = 400, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// Samples
    #[arg(long, default_value_t = 1000, value_parser = up_to(5000))]
    particles: usize,
    /// Independent runs
    #[arg(long, default_value_t = 3, value_parser = up_to(100))]
    repeats: usize,
    /// The step sizes of DAMS, SVGD, SGLD and SGHMC
    #[arg(long, num_args = 4, default_values = ["0.005", "0.3", "0.2", "0.1"], value_parser = parse_rate)]
    rates: Vec<f64>,
    #[command(flatten)]
    schedule: Schedule,
}

/// Equal shares of unit Gaussians around these means.
struct Gaussians(Vec<[f64; 2]>);

impl Gaussians {
    /// The mixture, and the part of it that meta-training sees.
    fn with_part(components: usize) -> [Self; 2] {
        let ring = |radius: f64| {
            (0..components)
                .map(move |at| 2.0 * PI * at as f64 / components as f64)
                .map(move |angle| [radius * angle.cos(), radius * angle.sin()])
        };
        let means: Vec<_> = match components {
            4 => ring(3.0).collect(),
            6 => ring(4.0).collect(),
            _ => [-6.0, -2.0, 2.0, 6.0]
                .into_iter()
                .flat_map(|x| [-8.0, -4.0, 0.0, 4.0, 8.0].map(|y| [x, y]))
                .collect(),
        };
        let is_seen = |(at, [x, y]): &(usize, [f64; 2])| {
            if components == 20 { x.abs() == 6.0 || y.abs() == 8.0 } else { at % 2 == 0 }
        };
        let part = means.iter().copied().enumerate().filter(is_seen).map(|(_, mean)| mean).collect();
        [Self(means), Self(part)]
    }

    /// Those that have at least a quarter of their share of `samples` within 1.5 deviations.
    fn modes_found(&self, samples: &[f64]) -> usize {
        let expected = (1.0 - (-1.125f64).exp()) * (samples.len() / 2) as f64 / self.0.len() as f64;
        let near =
            |mean: &[f64; 2]| samples.chunks(2).filter(|point| squared_distance(point, mean) < 2.25).count();
        self.0.iter().filter(|mean| near(mean) as f64 >= expected / 4.0).count()
    }
}

impl Target for Gaussians {
    fn dimensions(&self) -> usize {
        2
    }

    fn scores(&self, particles: &[f64], _: &mut dyn Rng) -> Vec<f64> {
        let score = |z: &[f64]| {
            let nearest = self.0.iter().map(|mean| squared_distance(z, mean)).fold(f64::INFINITY, f64::min);
            let [x, y, total] = self.0.iter().fold([0.0; 3], |[x, y, total], mean| {
                let weight = (0.5 * (nearest - squared_distance(z, mean))).exp();
                [x + weight * mean[0], y + weight * mean[1], total + weight]
            });
            [x / total - z[0], y / total - z[1]]
        };
        particles.chunks(2).flat_map(score).collect()
    }
}

impl ExactTarget for Gaussians {
    fn kernel_width(&self) -> f64 {
        1.0
    }

    fn constrained(&self, samples: &[f64]) -> Vec<f64> {
        samples.to_vec()
    }

    fn mean_embedding(&self, point: &[f64]) -> f64 {
        mean(self.0.iter().map(|centre| (-squared_distance(point, centre) / 4.0).exp() / 2.0))
    }

    fn embedding_square_norm(&self) -> f64 {
        mean(self.0.iter().flat_map(|a| self.0.iter().map(|b| (-squared_distance(a, b) / 6.0).exp() / 3.0)))
    }
}

impl Mixture {
    /// A trace for each sampler and each start, in that order.
    fn repeat(&self, components: usize, repeat: usize, context: &Context) -> Vec<Trace> {
        let [target, part] = Gaussians::with_part(components);
        let mut rng = context.stream.at(components).at(repeat).rng();
        let cold = Dams::new(
            [self.particles, 2],
            SPREAD,
            Adapter::new(BANDWIDTH_FACTOR, 1e-4),
            self.rates[0],
            &context.device.another(),
            &mut rng,
        );
        let start = |dams: &Dams| self.schedule.start(dams, |_| 0.0, self.rates[0], self.iterations);
        let mut warm = start(&cold);
        for _ in 0..self.iterations {
            warm.step(&part, &mut rng);
            (context.tick)();
        }
        let starts = [normals(&mut rng, 2 * self.particles, SPREAD), warm.samples().to_vec()];
        let mut samplers: Vec<Box<dyn Sampler>> = vec![Box::new(start(&cold)), Box::new(start(&warm.dams))];
        samplers.extend(
            starts.clone().map(|start| Box::new(Svgd::new(start, BANDWIDTH_FACTOR, self.rates[1])) as _),
        );
        samplers.extend(starts.clone().map(|start| Box::new(Sgld::new(start, self.rates[2])) as _));
        samplers.extend(starts.map(|start| Box::new(Sghmc::new(start, self.rates[3], 0.1)) as _));
        samplers
            .iter_mut()
            .map(|sampler| Trace::run(&mut **sampler, &target, self.iterations, &mut rng, context.tick))
            .collect()
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let jobs = self.components.len() * self.repeats;
        (context.begin)(jobs * 9 * self.iterations);
        let repeats = context
            .workers
            .map(jobs, |job| self.repeat(self.components[job / self.repeats], job % self.repeats, context));

        let mut table = vec![row![
            "mixture",
            "sampler",
            "start",
            format!("iterations to MMD {GOAL}"),
            "last MMD",
            "modes found"
        ]];
        let mut samples = vec![row!["components", "sampler", "start", "x", "y"]];
        let mut results = Vec::new();
        let mut figures = Vec::new();
        for (&components, repeats) in self.components.iter().zip(repeats.chunks(self.repeats)) {
            let [target, _] = Gaussians::with_part(components);
            let mut series = Vec::new();
            for index in 0..2 * SAMPLERS.len() {
                let sampler = SAMPLERS[index / 2];
                let start = STARTS[index % 2];
                let traces = repeats.iter().map(|repeat| &repeat[index]).collect::<Vec<_>>();
                traces.iter().try_for_each(|trace| require_finite(&trace.samples, sampler))?;
                let curve = convergence::curve(&traces);
                let modes = traces.iter().map(|trace| target.modes_found(&trace.samples)).min().unwrap_or(0);
                let arrival = convergence::iterations_to_goal(&curve, GOAL);
                let last = curve[curve.len() - 1].1;
                table.push(row![
                    components,
                    sampler,
                    start,
                    convergence::arrival_text(arrival),
                    format!("{:.3}", last.value),
                    modes
                ]);
                results.push(json!({
                    "components": components, "sampler": sampler.to_lowercase(), "start": start, "iterations_to_goal": arrival,
                    "modes_found": modes, "mmd": last, "mmd_by_iteration": curve.iter().map(|(at, mmd)| json!([*at as usize, mmd.value])).collect::<Vec<_>>(),
                }));
                samples.extend(
                    traces[0]
                        .samples
                        .chunks(2)
                        .map(|point| row![components, sampler, start, point[0], point[1]]),
                );
                series.push(Series {
                    quantity: start.into(),
                    stroke: if index % 2 == 0 { Stroke::Dashed } else { Stroke::Solid },
                    ..Series::new(index / 2, sampler, curve)
                });
            }
            figures.push(Figure::new(
                &format!("{components} Gaussians"),
                "iterations",
                "MMD from the target",
                series,
            ));
            let points =
                repeats[0][1].samples.chunks(2).map(|point| (point[0], Estimate::alone(point[1]))).collect();
            let cloud = Figure::new(
                &format!("{components} Gaussians: the adapted samples"),
                "x",
                "y",
                vec![Series::new(0, "DAMS", points)],
            );
            figures.push(Figure { marks: Marks::Cloud, ..cloud });
        }
        let summary = json!({ "particles": self.particles, "repeats": self.repeats, "goal_mmd": GOAL, "results": results });
        Ok(Output { summary, table, pictures: vec![("plot", chart(&figures))], samples, files: vec![] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_samples_have_the_expected_discrepancy_and_a_missing_mode_shows() {
        let [target, part] = Gaussians::with_part(6);
        let mut rng = quickpaw_envs::Stream::new(0).rng();
        let mut draw = |from: &Gaussians| -> Vec<f64> {
            let noise = normals(&mut rng, 2400, 1.0);
            noise
                .iter()
                .enumerate()
                .map(|(at, noise)| from.0[at / 2 % from.0.len()][at % 2] + noise)
                .collect()
        };
        let exact = draw(&target);
        let partial = draw(&part);
        assert!((0.015..0.035).contains(&target.mmd(&exact)) && target.mmd(&partial) > 0.15);
        assert_eq!((target.modes_found(&exact), target.modes_found(&partial)), (6, 3));
        assert_eq!([4, 6, 20].map(|count| Gaussians::with_part(count)[1].0.len()), [2, 3, 14]);
    }
}
