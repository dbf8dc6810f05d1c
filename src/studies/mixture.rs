//! Mixtures of Gaussians (the DAMS paper's figure 3): meta-train on some components, and adapt to all.

use clap::Args;
use clap::builder::TypedValueParser;
use quickpaw_bayes::{Adapter, Dams, Sampler, Sghmc, Sgld, Svgd};
use rand::Rng;
use serde_json::json;

use super::context::Context;
use super::convergence::{self, ExactTarget, Trace};
use super::flags::{parse_rate, up_to};
use super::gaussians::{CORE_RADIUS, Gaussians};
use super::nnsghmc::{Chains, FRICTION, Nnsghmc};
use super::numerics::{normals, require_finite};
use super::output::{Output, row};
use super::snapshots;
use super::tempering::Schedule;
use crate::Error;
use crate::picture::{Figure, Marks, Series, Stroke, chart};
use crate::statistics::Estimate;

const SAMPLERS: [&str; 5] = ["DAMS", "SVGD", "SGLD", "SGHMC", "NNSGHMC"];
const STARTS: [&str; 2] = ["cold", "from meta samples"];
/// The deviation of a cold start.
const SPREAD: f64 = 3.0;
const BANDWIDTH_FACTOR: f64 = 0.05;
/// The chains that NNSGHMC trains with, and the steps after which they start anew.
const TRAINING_CHAINS: usize = 200;
const LIFETIME: usize = 50;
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
    /// The step sizes of DAMS, SVGD, SGLD and SGHMC. NNSGHMC starts its training as that SGHMC
    #[arg(long, num_args = 4, default_values = ["0.005", "0.3", "0.2", "0.1"], value_parser = parse_rate)]
    rates: Vec<f64>,
    #[command(flatten)]
    schedule: Schedule,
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
        let start =
            |schedule: Schedule, dams: &Dams| schedule.start(dams, |_| 0.0, self.rates[0], self.iterations);
        let mut warm = start(self.schedule, &cold);
        for _ in 0..self.iterations {
            warm.step(&part, &mut rng);
            (context.tick)();
        }
        let starts = [normals(&mut rng, 2 * self.particles, SPREAD), warm.samples().to_vec()];
        let mut samplers: Vec<Box<dyn Sampler>> =
            vec![Box::new(start(self.schedule, &cold)), Box::new(start(self.schedule.adapted(), &warm.dams))];
        samplers.extend(
            starts.clone().map(|start| Box::new(Svgd::new(start, BANDWIDTH_FACTOR, self.rates[1])) as _),
        );
        samplers.extend(starts.clone().map(|start| Box::new(Sgld::new(start, self.rates[2])) as _));
        samplers
            .extend(starts.clone().map(|start| Box::new(Sghmc::new(start, self.rates[3], FRICTION)) as _));
        let mut traces: Vec<_> = samplers
            .iter_mut()
            .map(|sampler| Trace::of(&mut **sampler, &target, self.iterations, &mut rng, context.tick))
            .collect();

        let mut learned = Nnsghmc::new(self.rates[3], &context.device.another(), &mut rng);
        let mut scattered = |rng: &mut dyn Rng| normals(rng, 2 * TRAINING_CHAINS, SPREAD);
        learned.train(&part, &mut scattered, [self.iterations, LIFETIME], &mut rng, context.tick);
        for start in starts {
            let mut chains = Chains::at_rest(start.clone());
            traces.push(Trace::run(&start, &target, self.iterations, || {
                learned.step(&mut chains, &target, &mut rng);
                (context.tick)();
                chains.positions.clone()
            }));
        }
        traces
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let jobs = self.components.len() * self.repeats;
        (context.begin)(jobs * 12 * self.iterations);
        let repeats = context
            .workers
            .map(jobs, |job| self.repeat(self.components[job / self.repeats], job % self.repeats, context));

        let mut table = vec![row![
            "mixture",
            "sampler",
            "start",
            format!("iterations to MMD {GOAL}"),
            "to every mode",
            "last MMD",
            "modes found"
        ]];
        let mut samples = vec![row!["components", "sampler", "start", "x", "y"]];
        let mut results = Vec::new();
        let mut figures = Vec::new();
        let mut pictures = Vec::new();
        for (&components, repeats) in self.components.iter().zip(repeats.chunks(self.repeats)) {
            let [target, _] = Gaussians::with_part(components);
            let mut series = Vec::new();
            for index in 0..2 * SAMPLERS.len() {
                let sampler = SAMPLERS[index / 2];
                let start = STARTS[index % 2];
                let traces = repeats.iter().map(|repeat| &repeat[index]).collect::<Vec<_>>();
                traces.iter().try_for_each(|trace| require_finite(&trace.samples, sampler))?;
                let curve = convergence::curve(&traces);
                let found = |trace: &&Trace| {
                    target.cores(&trace.samples).iter().filter(|core| core.is_found()).count()
                };
                let modes = traces.iter().map(found).min().unwrap_or(0);
                let to_modes = convergence::median(traces.iter().map(|trace| trace.found));
                let arrival = convergence::iterations_to_goal(&curve, GOAL);
                let last = curve[curve.len() - 1].1;
                table.push(row![
                    components,
                    sampler,
                    start,
                    convergence::arrival_text(arrival),
                    convergence::arrival_text(to_modes),
                    format!("{:.3}", last.value),
                    modes
                ]);
                results.push(json!({
                    "components": components, "sampler": sampler.to_lowercase(), "start": start, "iterations_to_goal": arrival,
                    "iterations_to_modes": to_modes, "modes_found": modes, "mmd": last, "mmd_by_iteration": curve.iter().map(|(at, mmd)| json!([*at as usize, mmd.value])).collect::<Vec<_>>(),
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
            let rows: Vec<_> = SAMPLERS.into_iter().zip(repeats[0].iter().skip(1).step_by(2)).collect();
            let title = format!("{components} Gaussians, {}", STARTS[1]);
            pictures.push((
                format!("samples-{components}"),
                snapshots::svg(&title, &rows, &target.0, CORE_RADIUS),
            ));
        }
        pictures.push(("plot".into(), chart(&figures)));
        let summary = json!({ "particles": self.particles, "repeats": self.repeats, "goal_mmd": GOAL, "results": results });
        Ok(Output { summary, table, pictures, samples, files: vec![] })
    }
}
