//! A Bayesian CNN learns five classes and adapts to five others (the DAMS paper's table 2).

use std::path::PathBuf;

use clap::Args;
use quickpaw_bayes::{Adam, Batch, Classifier, Cnn, PosteriorDraw, Sampler, Sghmc, Target};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use serde_json::json;

use super::context::Context;
use super::data::Classes;
use super::flags::{parse_rate, up_to};
use super::metrics::{Metrics, Predictions};
use super::output::{Output, row};
use crate::picture::{Figure, Marks, Series, chart};
use crate::{Error, machine};

const WAYS: usize = 5;
const MINIBATCH: usize = 64;
const CHECKS: [usize; 4] = [20, 50, 100, 200];
const METHODS: [&str; 3] = ["DAMS, adapted", "DAMS, from scratch", "SGHMC, from scratch"];
/// The most images of a class that are tested on, and that go through the network at once.
const MAX_TESTED: usize = 200;
/// SGHMC predicts with this many samples from the last third of its chain.
const KEPT: usize = 5;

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
    #[arg(long, default_value_t = 300, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// Of the multiplicative layer
    #[arg(long, default_value_t = 20, value_parser = up_to(1000))]
    particles: usize,
    /// Random choices of the five classes
    #[arg(long, default_value_t = 5, value_parser = up_to(100))]
    repeats: usize,
    /// Adam's rate, and SGHMC's per example
    #[arg(long, num_args = 2, default_values = ["0.003", "0.03"], value_parser = parse_rate)]
    rates: Vec<f64>,
}

/// Five classes, of which the last fifth of each is held out.
struct Task<'a> {
    data: &'a Classes,
    classes: &'a [usize],
}

impl Task<'_> {
    fn for_training(&self, class: usize) -> usize {
        self.data.count(class) - self.data.count(class) / 5
    }

    fn examples(&self) -> f64 {
        self.classes.iter().map(|&class| self.for_training(class) as f64).sum()
    }

    fn minibatch(&self, rng: &mut dyn Rng) -> Batch {
        let labels: Vec<_> = (0..MINIBATCH).map(|_| rng.random_range(0..WAYS)).collect();
        let image = |&label: &usize| {
            self.data.image(self.classes[label], rng.random_range(0..self.for_training(self.classes[label])))
        };
        Batch { images: labels.iter().flat_map(image).collect(), labels }
    }

    /// The mean prediction of `members` on the held-out images, and their labels.
    fn test(&self, model: &Classifier, members: &[(&[f64], &PosteriorDraw)]) -> Predictions {
        let mut probabilities = Vec::new();
        let mut labels = Vec::new();
        for (label, &class) in self.classes.iter().enumerate() {
            let held_out = (self.for_training(class)..self.data.count(class)).take(MAX_TESTED);
            let images: Vec<_> = held_out.clone().flat_map(|index| self.data.image(class, index)).collect();
            let each: Vec<_> =
                members.iter().map(|(parameters, draw)| model.predict(parameters, draw, &images)).collect();
            probabilities
                .extend((0..each[0].len()).map(|at| crate::statistics::mean(each.iter().map(|one| one[at]))));
            labels.extend(held_out.map(|_| label));
        }
        Predictions { probabilities, labels }
    }
}

/// The posterior of a plain network's weights, under the prior N(0, 1).
struct Weights<'a> {
    task: &'a Task<'a>,
    model: &'a Classifier,
    dimensions: usize,
}

impl Target for Weights<'_> {
    fn dimensions(&self) -> usize {
        self.dimensions
    }

    fn scores(&self, weights: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let gradient =
            self.model.gradient(weights, &mut PosteriorDraw::default(), &self.task.minibatch(rng)).0;
        let examples = self.task.examples();
        gradient.iter().zip(weights).map(|(slope, weight)| examples * slope - weight).collect()
    }
}

impl Bnn {
    /// Runs one repeat, and gives each method's predictions at each of the checks.
    fn repeat(&self, data: &Classes, repeat: usize, context: &Context) -> [Vec<Predictions>; 3] {
        let mut rng = context.stream.at(repeat).rng();
        let mut order = Vec::from_iter(0..data.images.len());
        let device = context.device.another();
        order.shuffle(&mut rng);
        let [old, new] = [0, WAYS].map(|first| Task { data, classes: &order[first..first + WAYS] });
        let [model, plain] = [self.particles, 0].map(|particles| {
            Classifier::new(
                Cnn::new(data.shape, vec![16, 16], vec![100], WAYS),
                particles,
                new.examples(),
                &device,
            )
        });
        let fresh = |model: &Classifier| model.initial(&mut context.stream.at(repeat).named("weights").rng());

        let mut train = |mut parameters: Vec<f64>, task: &Task, steps: usize, checks: &[usize]| {
            let mut adam = Adam::new(parameters.len());
            let mut draw = PosteriorDraw::default();
            let mut predictions = Vec::new();
            for step in 1..=steps {
                draw = model.draw(&parameters, Some(&draw), &mut rng);
                let gradient = model.gradient(&parameters, &mut draw, &task.minibatch(&mut rng)).0;
                adam.ascend(&mut parameters, &gradient, self.rates[0]);
                if checks.contains(&step) {
                    predictions.push(
                        task.test(&model, &[(&parameters, &model.draw(&parameters, Some(&draw), &mut rng))]),
                    );
                }
                (context.tick)();
            }
            (parameters, predictions)
        };
        let meta = train(fresh(&model), &old, self.iterations, &[]).0;
        let [adapted, scratch] = [meta, fresh(&model)].map(|start| train(start, &new, CHECKS[3], &CHECKS).1);

        // With few examples, the noise of a larger step would make it diverge.
        let mut chain = Sghmc::new(fresh(&plain), self.rates[1] / new.examples().max(500.0), 0.1);
        let mut path = Vec::new();
        let is_kept =
            |step: usize, check: usize| (0..KEPT).any(|back| step + back * (check / 3 / KEPT) == check);
        for step in 1..=CHECKS[3] {
            chain.step(&Weights { task: &new, model: &plain, dimensions: chain.samples().len() }, &mut rng);
            path.extend(
                CHECKS.iter().any(|&check| is_kept(step, check)).then(|| (step, chain.samples().to_vec())),
            );
            (context.tick)();
        }
        let none = PosteriorDraw::default();
        let members = |check| {
            path.iter()
                .filter(|(step, _)| is_kept(*step, check))
                .map(|(_, weights)| (&weights[..], &none))
                .collect::<Vec<_>>()
        };
        [adapted, scratch, CHECKS.map(|check| new.test(&plain, &members(check))).into()]
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let (Some(images), Some(labels)) = (&self.images, &self.labels) else {
            return Err(Error::Input("supply --images and --labels: the IDX files of a set with ten classes, such as MNIST or CIFAR-10".into()));
        };
        let data = Classes::from_idx(images, Some(labels))?;
        data.require(labels, 2 * WAYS, 5)?;
        machine::require_memory(
            (context.threads * MAX_TESTED * (1000 * data.size() + 8000 * self.particles)) as f64,
            "--threads, or the size of the images",
        )?;
        (context.begin)(self.repeats * (self.iterations + 3 * CHECKS[3]));
        let repeats = context.workers.map(self.repeats, |repeat| self.repeat(&data, repeat, context));

        let mut table = vec![[row!["method", "steps"], Metrics::HEADER.map(String::from).into()].concat()];
        let mut results = Vec::new();
        let mut figures = ["test accuracy", "test log-likelihood"].map(|y_label| Figure {
            marks: Marks::DottedLine,
            ..Figure::new("Five new classes", "steps", y_label, vec![])
        });
        for (method, name) in METHODS.into_iter().enumerate() {
            figures.iter_mut().for_each(|figure| figure.series.push(Series::new(method, name, vec![])));
            for (check, steps) in CHECKS.into_iter().enumerate() {
                let metrics = Metrics::of_repeats(repeats.iter().map(|repeat| &repeat[method][check]), name)?;
                table.push([row![name, steps], metrics.cells()].concat());
                results.push(json!({ "method": name, "steps": steps, "quality": metrics }));
                for (figure, y) in figures.iter_mut().zip([metrics.accuracy, metrics.log_likelihood]) {
                    figure.series[method].points.push((steps as f64, y));
                }
            }
        }
        let summary = json!({ "particles": self.particles, "repeats": self.repeats, "results": results });
        Ok(Output {
            summary,
            table,
            pictures: vec![("plot", chart(&figures))],
            samples: repeats[0][0][3].rows(),
            files: vec![],
        })
    }
}
