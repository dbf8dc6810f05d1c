//! A Bayesian CNN learns five classes and adapts to five others (the DAMS paper's table 2).

mod task;

use std::path::PathBuf;

use clap::Args;
use quickpaw_bayes::{Classifier, Cnn, PosteriorDraw, Sampler, Sghmc};
use quickpaw_nn::Adam;
use rand::Rng;
use rand::seq::SliceRandom;
use serde_json::json;

use self::task::{MAX_TESTED, Task, WAYS, Weights};
use super::context::Context;
use super::data::Classes;
use super::flags::{parse_rate, up_to};
use super::metrics::{Metrics, Predictions};
use super::nnsghmc::{Chains, FRICTION, Nnsghmc};
use super::output::{Output, row};
use crate::picture::{Figure, Marks, Series, chart};
use crate::{Error, machine};

const CHECKS: [usize; 4] = [20, 50, 100, 200];
const METHODS: [&str; 4] = ["DAMS, adapted", "DAMS, from scratch", "SGHMC, from scratch", "NNSGHMC"];
/// A chain predicts with this many samples from its last third.
const KEPT: usize = 5;
/// The chains that NNSGHMC trains with. Together they see as many images as DAMS's meta-training does.
const TRAINING_CHAINS: usize = 4;
/// With fewer examples than this, the noise of a chain's steps would make it diverge.
const FEWEST_EXAMPLES: f64 = 500.0;

/// For each method, its predictions at each of the checks.
type Race = [Vec<Predictions>; 4];

/// Train a Bayesian CNN on five classes of images, and adapt it to five others
#[derive(Args)]
pub(crate) struct Bnn {
    /// An IDX file of images, such as MNIST's train-images-idx3-ubyte.gz
    #[arg(long, value_name = "FILE", alias = "data")]
    images: Option<PathBuf>,
    /// The IDX file of their labels, with at least ten classes
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Steps of meta-training
    #[arg(long, default_value_t = 4500, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// Images of each new class to learn from, at most. Each number gives its own rows
    #[arg(long, value_delimiter = ',', default_value = "100,20,5", value_parser = up_to(1_000_000_000))]
    examples: Vec<usize>,
    /// Of the multiplicative layers
    #[arg(long, default_value_t = 4, value_parser = up_to(1000))]
    particles: usize,
    /// Random choices of the five classes
    #[arg(long, default_value_t = 6, value_parser = up_to(100))]
    repeats: usize,
    /// Adam's rate, of which new classes get a quarter; and SGHMC's per example, from which NNSGHMC starts its training
    #[arg(long, num_args = 2, default_values = ["0.002", "0.01"], value_parser = parse_rate)]
    rates: Vec<f64>,
}

/// A chain's predictions at each of the checks. `step` moves it, and gives its weights.
fn chain_predictions(
    task: &Task,
    plain: &Classifier,
    mut step: impl FnMut() -> Vec<f64>,
) -> Vec<Predictions> {
    let is_kept = |step: usize, check: usize| (0..KEPT).any(|back| step + back * (check / 3 / KEPT) == check);
    let path = (1..=CHECKS[3]).map(|at| (at, step()));
    let path: Vec<_> = path.filter(|(at, _)| CHECKS.iter().any(|&check| is_kept(*at, check))).collect();
    let none = PosteriorDraw::default();
    let at_check = |check| {
        let kept = path.iter().filter(|(at, _)| is_kept(*at, check));
        task.test(plain, &kept.map(|(_, weights)| (&weights[..], &none)).collect::<Vec<_>>())
    };
    CHECKS.map(at_check).into()
}

impl Bnn {
    /// Runs one repeat, and gives a race for each number of examples.
    fn repeat(&self, data: &Classes, repeat: usize, context: &Context) -> Vec<Race> {
        let stream = context.stream.at(repeat);
        let mut order = Vec::from_iter(0..data.images.len());
        order.shuffle(&mut stream.rng());
        let [old, new] =
            [0, WAYS].map(|first| Task { data, classes: &order[first..first + WAYS], shots: usize::MAX });
        let device = context.device.another();
        // For every method the prior keeps its weight from meta-training: against a few images it would wipe out the layers.
        let examples = old.examples();
        let [model, plain] = [self.particles, 0].map(|particles| {
            let cnn = Cnn::new(data.shape, vec![16, 16], vec![100], WAYS);
            Classifier::new(cnn, particles, examples, &device).on_every_layer()
        });
        let fresh = |model: &Classifier| model.initial(&mut stream.named("weights").rng());
        let train = |mut parameters: Vec<f64>, task: &Task, rate: f64, steps: usize, checks: &[usize]| {
            // Adapted and from scratch meet the same minibatches.
            let [mut batches, mut rng] = ["batches", "noise"].map(|name| stream.named(name).at(steps).rng());
            let mut adam = Adam::for_vector(parameters.len());
            let mut draw = model.draw(&parameters, None, &mut rng);
            let mut predictions = Vec::new();
            for step in 1..=steps {
                let gradient = model.gradient(&parameters, &mut draw, &task.minibatch(&mut batches)).0;
                adam.ascend(&mut parameters, &gradient, rate);
                draw = model.draw(&parameters, Some(&draw), &mut rng);
                predictions
                    .extend(checks.contains(&step).then(|| task.test(&model, &[(&parameters, &draw)])));
                (context.tick)();
            }
            (parameters, predictions)
        };
        let mut meta = train(fresh(&model), &old, self.rates[0], self.iterations, &[]).0;
        model.reset_dense_layers(&mut meta, &mut stream.named("weights").rng());

        let mut rng = stream.named("chains").rng();
        let dimensions = fresh(&plain).len();
        let weights = |task| Weights { task, model: &plain, dimensions, examples };
        let rate = self.rates[1] / examples.max(FEWEST_EXAMPLES);
        let mut learned = Nnsghmc::new(rate, &device, &mut rng);
        let mut start = |rng: &mut dyn Rng| (0..TRAINING_CHAINS).flat_map(|_| plain.initial(rng)).collect();
        let steps = [self.iterations / TRAINING_CHAINS, CHECKS[3]];
        learned.train(&weights(old), &mut start, steps, &mut rng, context.tick);

        let race = |&shots: &usize| {
            let task = Task { shots, ..new };
            let [adapted, scratch] = [meta.clone(), fresh(&model)]
                .map(|start| train(start, &task, self.rates[0] / 4.0, CHECKS[3], &CHECKS).1);
            let mut chain = Sghmc::new(fresh(&plain), rate, FRICTION);
            let sghmc = chain_predictions(&task, &plain, || {
                chain.step(&weights(task), &mut rng);
                (context.tick)();
                chain.samples().to_vec()
            });
            let mut chain = Chains::at_rest(fresh(&plain));
            let nnsghmc = chain_predictions(&task, &plain, || {
                learned.step(&mut chain, &weights(task), &mut rng);
                (context.tick)();
                chain.positions.clone()
            });
            [adapted, scratch, sghmc, nnsghmc]
        };
        self.examples.iter().map(race).collect()
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let (Some(images), Some(labels)) = (&self.images, &self.labels) else {
            return Err(Error::Input("supply --images and --labels: the IDX files of a set with ten classes, such as MNIST or CIFAR-10".into()));
        };
        let data = Classes::from_idx(images, Some(labels))?;
        data.require(labels, 2 * WAYS, 5)?;
        machine::require_memory(
            (context.threads * data.size() * (1000 * MAX_TESTED + 20_000 * self.particles)) as f64,
            "--threads, --particles, or the size of the images",
        )?;
        let races = self.examples.len() * METHODS.len() * CHECKS[3];
        (context.begin)(self.repeats * (self.iterations + self.iterations / TRAINING_CHAINS + races));
        let repeats = context.workers.map(self.repeats, |repeat| self.repeat(&data, repeat, context));

        let header = row!["method", "examples", "steps"];
        let mut table = vec![[header, Metrics::HEADER.map(String::from).into()].concat()];
        let mut results = Vec::new();
        let mut leads = Vec::new();
        let mut figures = Vec::new();
        for (size, examples) in self.examples.iter().enumerate() {
            let races = || repeats.iter().map(|repeat| &repeat[size]);
            let mut pair = ["test accuracy", "test log-likelihood"].map(|y_label| Figure {
                marks: Marks::DottedLine,
                ..Figure::new(
                    &format!("Five new classes, {examples} images of each"),
                    "steps",
                    y_label,
                    vec![],
                )
            });
            for (method, name) in METHODS.into_iter().enumerate() {
                pair.iter_mut().for_each(|figure| figure.series.push(Series::new(method, name, vec![])));
                for (check, steps) in CHECKS.into_iter().enumerate() {
                    let metrics = Metrics::of_repeats(races().map(|race| &race[method][check]), name)?;
                    table.push([row![name, examples, steps], metrics.cells()].concat());
                    results.push(
                        json!({ "method": name, "examples": examples, "steps": steps, "quality": metrics }),
                    );
                    for (figure, y) in pair.iter_mut().zip([metrics.accuracy, metrics.log_likelihood]) {
                        figure.series[method].points.push((steps as f64, y));
                    }
                }
            }
            for (check, steps) in CHECKS.into_iter().enumerate() {
                let lead = Metrics::paired(races().map(|race| [&race[0][check], &race[1][check]]));
                table.push([row!["adapted − from scratch", examples, steps], lead.cells()].concat());
                leads.push(json!({ "examples": examples, "steps": steps, "quality": lead }));
            }
            figures.extend(pair);
        }
        let summary = json!({
            "particles": self.particles, "repeats": self.repeats, "results": results, "adapted_minus_scratch": leads,
        });
        Ok(Output {
            summary,
            table,
            pictures: vec![("plot".into(), chart(&figures))],
            samples: repeats[0][0][0][3].rows(),
            files: vec![],
        })
    }
}
