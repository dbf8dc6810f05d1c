//! The case that a meta sampler is for: it trains on many posteriors of one family, with their data as Γ,
//! and then meets new ones. Every sampler is tuned on a grid of the same size.

use clap::Args;
use quickpaw_bayes::{Adapter, Dams, Sampler, Sghmc, Svgd, Target};
use quickpaw_envs::Stream;
use rand::{Rng, RngExt};
use serde_json::json;

use super::context::Context;
use super::convergence::{self, Trace};
use super::flags::{parse_rate, up_to};
use super::nnsghmc::FRICTION;
use super::numerics::cosine_decay;
use super::output::{Output, row, with_margin};
use super::tempering::Tempered;
use super::wave::{self, GOAL, Posterior, SPREAD};
use crate::Error;
use crate::picture::{Figure, Series, chart};
use crate::statistics::mean;

const BANDWIDTH_FACTOR: f64 = 0.05;
/// The grid of settings: a sampler's lowest rate times each factor, by each share of the iterations annealed.
const FACTORS: [f64; 4] = [1.0, 3.0, 10.0, 30.0];
const ANNEALS: [f64; 3] = [0.0, 0.1, 0.4];
/// The posteriors that each setting is tried on.
const VALIDATION: usize = 12;

#[derive(Clone, Copy)]
enum Method {
    Meta,
    Cold,
    Svgd,
    Sghmc,
}

impl Method {
    const ALL: [Self; 4] = [Self::Meta, Self::Cold, Self::Svgd, Self::Sghmc];

    fn name(self) -> &'static str {
        ["DAMS, meta-trained", "DAMS, cold", "SVGD", "SGHMC"][self as usize]
    }

    fn grid(self) -> Vec<Setting> {
        let lowest = [0.0001, 0.001, 0.03, 0.001][self as usize];
        // Flattening the target would undo what meta-training has given.
        let anneals = if matches!(self, Self::Meta) { &ANNEALS[..1] } else { &ANNEALS };
        let at = |factor: f64| {
            anneals.iter().map(move |&anneal| Setting { method: self, rate: lowest * factor, anneal })
        };
        FACTORS.into_iter().flat_map(at).collect()
    }
}

#[derive(Clone, Copy)]
struct Setting {
    method: Method,
    rate: f64,
    anneal: f64,
}

/// A setting on one posterior.
struct Race<'a> {
    target: &'a Posterior,
    setting: Setting,
    iterations: usize,
    tick: &'a dyn Fn(),
}

impl Race<'_> {
    /// Follows a `sampler`, whose `rate` falls to 0. At a constant one, the noise of its steps would go on moving it.
    fn run<S: Sampler>(&self, mut sampler: S, rate: fn(&mut S) -> &mut f64, rng: &mut dyn Rng) -> Trace {
        let Self { target, setting, iterations, tick } = *self;
        let anneal = (setting.anneal * iterations as f64) as usize;
        let start = sampler.samples().to_vec();
        let mut done = 0;
        Trace::run(&start, target, iterations, || {
            *rate(&mut sampler) = setting.rate * cosine_decay(done, iterations);
            sampler.step(&Tempered::after(done, anneal, target, wave::prior), rng);
            done += 1;
            tick();
            sampler.samples().to_vec()
        })
    }
}

/// Meta-train DAMS on a family of sine posteriors, and race it against cold samplers on new ones
#[derive(Args)]
pub(crate) struct Family {
    /// Steps of meta-training, each on a new posterior
    #[arg(long, default_value_t = 100_000, value_parser = up_to(10_000_000))]
    meta_iterations: usize,
    /// Adam's rate in meta-training
    #[arg(long, default_value_t = 0.003, value_parser = parse_rate)]
    rate: f64,
    /// Of each sampler on a new posterior
    #[arg(long, default_value_t = 300, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// Samples
    #[arg(long, default_value_t = 300, value_parser = up_to(5000))]
    particles: usize,
    /// New posteriors to test on
    #[arg(long, default_value_t = 50, value_parser = up_to(1000))]
    posteriors: usize,
}

impl Family {
    fn cold(&self, stream: Stream, context: &Context) -> Dams {
        let adapter = Adapter::new(BANDWIDTH_FACTOR, 1e-5);
        Dams::new(
            [self.particles, 1],
            SPREAD,
            adapter,
            self.rate,
            &context.device.another(),
            &mut stream.rng(),
        )
    }

    fn meta_train(&self, context: &Context) -> Dams {
        let stream = context.stream.named("meta");
        let mut rng = stream.named("steps").rng();
        let size = Posterior::random(&mut rng).context().len();
        let mut dams = self.cold(stream, context).conditioned(size, &mut rng);
        for done in 0..self.meta_iterations {
            let target = Posterior::random(&mut rng);
            dams.rate = self.rate * cosine_decay(done, self.meta_iterations);
            dams.step(&Tempered::after(done, self.meta_iterations, &target, wave::prior), &mut rng);
            (context.tick)();
        }
        dams
    }

    /// Runs one sampler on the posterior that `stream` decides.
    fn race(&self, setting: Setting, meta: &Dams, stream: Stream, context: &Context) -> Trace {
        let mut rng = stream.rng();
        let target = Posterior::random(&mut rng);
        let logit = |share: f64| (share / (1.0 - share)).ln();
        let from_prior = (0..self.particles).map(|_| logit(rng.random_range(1e-9..1.0))).collect();
        let race = Race { target: &target, setting, iterations: self.iterations, tick: context.tick };
        let mut trace = match setting.method {
            Method::Meta => race.run(meta.clone(), |own| &mut own.rate, &mut rng),
            Method::Cold => race.run(self.cold(stream.named("flow"), context), |own| &mut own.rate, &mut rng),
            Method::Svgd => {
                race.run(Svgd::new(from_prior, BANDWIDTH_FACTOR, 0.0), |own| &mut own.rate, &mut rng)
            }
            Method::Sghmc => race.run(Sghmc::new(from_prior, 0.0, FRICTION), |own| &mut own.rate, &mut rng),
        };
        // The meta sampler has not read the new data before its first step, so no one's start counts.
        trace.mmds.remove(0);
        trace
    }

    /// The setting with the least product of its steps to the goal, in the geometric mean, and the square of its mean
    /// last MMD. Never counts as ten times the run.
    fn tuned(&self, method: Method, meta: &Dams, context: &Context) -> Setting {
        let grid = method.grid();
        let costs = context.workers.map(grid.len(), |index| {
            let race = |at| self.race(grid[index], meta, context.stream.named("validation").at(at), context);
            let traces = Vec::from_iter((0..VALIDATION).map(race));
            let steps = |trace: &Trace| (trace.arrival(GOAL).unwrap_or(10 * self.iterations) as f64).ln();
            let last = mean(traces.iter().map(|trace| trace.mmds[trace.mmds.len() - 1].1));
            mean(traces.iter().map(steps)) + 2.0 * last.ln()
        });
        grid[(0..grid.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0)]
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let races: usize =
            Method::ALL.map(|method| method.grid().len() * VALIDATION + self.posteriors).iter().sum();
        (context.begin)(self.meta_iterations + races * self.iterations);
        let meta = self.meta_train(context);

        let mut table = vec![row![
            "sampler",
            "rate",
            "anneal",
            format!("median iterations to MMD {GOAL}"),
            "arrived",
            "first MMD",
            "last MMD"
        ]];
        let mut samples = vec![row!["sampler", "frequency"]];
        let mut results = Vec::new();
        let mut curves = Vec::new();
        let test = context.stream.named("test");
        let shown = Posterior::random(&mut test.at(0).rng());
        let mut densities = vec![Series::new(6, "exact", Posterior::histogram(shown.grid.iter().copied()))];
        for (index, method) in Method::ALL.into_iter().enumerate() {
            let setting = self.tuned(method, &meta, context);
            let traces =
                context.workers.map(self.posteriors, |at| self.race(setting, &meta, test.at(at), context));
            let arrivals: Vec<_> = traces.iter().map(|trace| trace.arrival(GOAL)).collect();
            let median = convergence::median(arrivals.iter().copied());
            let curve = convergence::curve(&Vec::from_iter(&traces));
            let [first, last] = [0, curve.len() - 1].map(|at| curve[at].1);
            table.push(row![
                method.name(),
                format!("{:.4}", setting.rate),
                setting.anneal,
                convergence::arrival_text(median),
                format!("{} of {}", arrivals.iter().flatten().count(), self.posteriors),
                with_margin(first, 1.0, 3),
                with_margin(last, 1.0, 3)
            ]);
            results.push(json!({
                "sampler": method.name(), "rate": setting.rate, "anneal": setting.anneal, "iterations_to_goal": median,
                "iterations_to_goal_by_posterior": arrivals, "first_mmd": first, "mmd": last,
            }));
            samples.extend(traces[0].samples.iter().map(|f| row![method.name(), f]));
            densities.push(Series::new(
                index,
                method.name(),
                Posterior::histogram(traces[0].samples.iter().map(|&f| (f, 1.0))),
            ));
            curves.push(Series::new(index, method.name(), curve));
        }
        let figures = [
            Figure {
                sample: "posteriors",
                ..Figure::new("New posteriors", "iterations", "MMD from the posterior", curves)
            },
            Figure::new("The first of them, at the end", "frequency", "density", densities),
        ];
        let summary = json!({ "particles": self.particles, "posteriors": self.posteriors, "goal_mmd": GOAL, "results": results });
        Ok(Output {
            summary,
            table,
            pictures: vec![("plot".into(), chart(&figures))],
            samples,
            files: vec![],
        })
    }
}
