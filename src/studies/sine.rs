//! The posterior of a sine wave's frequency (the DAMS paper's figure 4): three points at height 0
//! leave several frequencies possible, and other points leave others.

use clap::Args;
use quickpaw_bayes::{Adapter, Dams, Sampler};
use serde_json::json;

use super::context::Context;
use super::convergence::{self, Trace};
use super::flags::{parse_rate, up_to};
use super::numerics::require_finite;
use super::output::{Output, row};
use super::tempering::Schedule;
use super::wave::{self, GOAL, Posterior, SPREAD};
use crate::Error;
use crate::picture::{Figure, Series, chart};
use crate::statistics::mean;

/// The times are 0, this, and twice this: in training, and in the two tests.
const SPACINGS: [f64; 3] = [0.4, 0.6, 0.8];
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
            Trace::of(sampler, &Posterior::new(spacing, [0.0; 2]), self.iterations, &mut rng, context.tick)
        };
        let begin =
            |schedule: Schedule, dams: &Dams| schedule.start(dams, wave::prior, self.rate, self.iterations);
        let mut warm = begin(self.schedule, &cold);
        let mut traces = vec![run(&mut warm, SPACINGS[0])];
        for &spacing in &SPACINGS[1..] {
            traces.push(run(&mut begin(self.schedule, &cold), spacing));
            traces.push(run(&mut begin(self.schedule.adapted(), &warm.dams), spacing));
        }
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
            "to every mode",
            "worst error of a mass"
        ]];
        let mut samples = vec![row!["data", "start", "frequency"]];
        let mut results = Vec::new();
        let mut figures = Vec::new();
        for (name, spacing, indices) in
            [("test 1", SPACINGS[1], 1..3), ("test 2", SPACINGS[2], 3..5), ("training", SPACINGS[0], 0..1)]
        {
            let target = Posterior::new(spacing, [0.0; 2]);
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
                let to_modes = convergence::median(traces.iter().map(|trace| trace.found));
                let listed = |masses: &[f64]| {
                    masses.iter().map(|mass| format!("{mass:.3}")).collect::<Vec<_>>().join(" ")
                };
                table.push(row![
                    name,
                    start,
                    listed(&found),
                    listed(&exact),
                    convergence::arrival_text(arrival),
                    convergence::arrival_text(to_modes),
                    format!("{worst:.3}")
                ]);
                results.push(json!({
                    "data": name, "start": start, "modes": modes, "masses": found, "exact_masses": exact, "worst_mass_error": worst,
                    "iterations_to_goal": arrival, "iterations_to_modes": to_modes, "iterations_to_modes_by_repeat": Vec::from_iter(traces.iter().map(|trace| trace.found)),
                    "mmd": curve[curve.len() - 1].1,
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
        Ok(Output {
            summary,
            table,
            pictures: vec![("plot".into(), chart(&figures))],
            samples,
            files: vec![],
        })
    }
}
