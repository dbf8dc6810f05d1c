//! N-way K-shot classification by the DAMS paper's Algorithm 1, beside MAML on the same network.

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::Args;
use quickpaw_bayes::{Batch, Classifier, Cnn, PosteriorDraw};
use quickpaw_envs::Stream;
use quickpaw_nn::Adam;
use rand::seq::index::sample;
use rand::{Rng, RngExt};
use serde_json::json;

use super::context::Context;
use super::data::Classes;
use super::flags::{parse_rate, parse_share, up_to};
use super::metrics::{Metrics, Predictions};
use super::numerics::cosine_decay;
use super::output::{Output, row};
use crate::picture::{Figure, Series, chart};
use crate::statistics::{Estimate, mean};
use crate::{Error, machine};

/// Tasks in a step of meta-training.
const META_BATCH: usize = 4;
/// Images of each class that a task is tested on.
const QUERIES: usize = 2;
/// Groups of tasks that the intervals are over: a single task is too small to show its calibration.
const GROUPS: usize = 10;

/// Learn to tell new classes apart from a few images of each, with DAMS and with MAML
#[derive(Args)]
pub(crate) struct FewShot {
    /// A folder with a folder of images for each class, or an IDX file of [classes, images, height, width]
    #[arg(long, value_name = "PATH", alias = "data")]
    images: Option<PathBuf>,
    /// For an IDX file of [images, height, width], the IDX file of its labels
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Other classes to test on, in the same form [default: the last fifth of the classes]
    #[arg(long, value_name = "PATH", conflicts_with = "labels")]
    test: Option<PathBuf>,
    /// Classes in a task
    #[arg(long, default_value_t = 5, value_parser = up_to(100))]
    ways: usize,
    /// Images of each that a task learns from
    #[arg(long, default_value_t = 1, value_parser = up_to(100))]
    shots: usize,
    /// Steps of meta-training, of four tasks each
    #[arg(long, default_value_t = 4000, value_parser = up_to(10_000_000))]
    iterations: usize,
    /// Tasks to test on, in ten groups
    #[arg(long, default_value_t = 1000, value_parser = up_to(1_000_000))]
    tasks: usize,
    /// Of DAMS
    #[arg(long, default_value_t = 5, value_parser = up_to(1000))]
    particles: usize,
    /// Of each of the four convolutions
    #[arg(long, default_value_t = 32, value_parser = up_to(512))]
    filters: usize,
    /// The rate of adaptation, and Adam's in meta-training [default: 0.8 0.01 with one shot, else 0.3 0.01]
    #[arg(long, num_args = 2, value_parser = parse_rate)]
    rates: Option<Vec<f64>>,
    /// The same for MAML [default: as --rates]
    #[arg(long, num_args = 2, value_parser = parse_rate)]
    maml_rates: Option<Vec<f64>>,
    /// The share of both rates that DAMS's flow and weight noise get. At the full rates the flow can diverge
    #[arg(long, default_value_t = 0.1, value_parser = parse_share)]
    flow_share: f64,
    /// Steps of adaptation in the test, where training takes one. Several give a row each
    #[arg(long, value_delimiter = ',', default_value = "5", value_parser = up_to(100))]
    steps: Vec<usize>,
    /// The ELBO's prior counts as if a task had this many examples: with its true handful, it would drown them
    #[arg(long, default_value_t = 100_000, value_parser = up_to(1_000_000_000))]
    prior_examples: usize,
    /// For tuning: leave the test classes alone, and test on as many of the training classes, which are then not trained on
    #[arg(long)]
    validate: bool,
    /// Leave the adaptation's Hessian out of the meta-gradient
    #[arg(long)]
    first_order: bool,
    /// Pixels across, that a folder's images are scaled to; 84 for Mini-ImageNet
    #[arg(long, default_value_t = 28, value_parser = up_to(512))]
    size: usize,
    /// Keep a folder's colours. Grey, square images are also trained on in all four rotations
    #[arg(long, alias = "color")]
    colour: bool,
}

/// Classes that tasks are drawn from.
struct Pool<'a> {
    data: &'a Classes,
    classes: Range<usize>,
    /// Whether each class of a task is turned by a random number of right angles.
    turns: bool,
}

/// A classifier, with its rates.
struct Learner {
    model: Classifier,
    /// The parameters in order, as some ranges, each with its share of the rates.
    parts: [(Range<usize>, f64); 2],
    inner_rate: f64,
    outer_rate: f64,
}

impl Learner {
    fn inner_step(&self, gradient: &[f64]) -> Vec<f64> {
        let of_part = |(range, share): (Range<usize>, f64)| {
            gradient[range].iter().map(move |slope| share * self.inner_rate * slope)
        };
        self.parts.clone().into_iter().flat_map(of_part).collect()
    }

    /// The parameters after one step, and its draw.
    fn adapt(
        &self,
        parameters: &[f64],
        last: Option<&PosteriorDraw>,
        support: &Batch,
        rng: &mut dyn Rng,
    ) -> (Vec<f64>, PosteriorDraw) {
        let mut draw = self.model.draw(parameters, last, rng);
        let step = self.inner_step(&self.model.gradient(parameters, &mut draw, support).0);
        (parameters.iter().zip(step).map(|(parameter, change)| parameter + change).collect(), draw)
    }
}

impl FewShot {
    /// The images to learn from, and those to be tested on.
    fn task(&self, Pool { data, classes, turns }: &Pool, rng: &mut dyn Rng) -> [Batch; 2] {
        let mut batches = [Batch::default(), Batch::default()];
        for (label, class) in
            sample(rng, classes.len(), self.ways).into_iter().map(|at| classes.start + at).enumerate()
        {
            let side = data.shape[0];
            let quarters = if *turns { rng.random_range(0..4) } else { 0 };
            for (at, index) in sample(rng, data.count(class), self.shots + QUERIES).into_iter().enumerate() {
                let turn = |image: Vec<f64>, _| {
                    (0..side * side).map(|at| image[at % side * side + side - 1 - at / side]).collect()
                };
                let batch = &mut batches[usize::from(at >= self.shots)];
                batch.images.extend((0..quarters).fold(data.image(class, index).collect(), turn));
                batch.labels.push(label);
            }
        }
        batches
    }

    /// The meta-trained parameters, and the objective after adaptation in each iteration.
    fn train(&self, learner: &Learner, pool: &Pool, context: &Context) -> (Vec<f64>, Vec<f64>) {
        let model = &learner.model;
        let mut parameters = model.initial(&mut context.stream.named("weights").rng());
        // Both methods meet the same tasks.
        let [mut tasks, mut rng] = ["training", "noise"].map(|name| context.stream.named(name).rng());
        let mut adams = learner.parts.clone().map(|(range, _)| Adam::for_vector(range.len()));
        let mut objectives = Vec::new();
        for iteration in 0..self.iterations {
            let mut sum = vec![0.0; parameters.len()];
            let mut objective = 0.0;
            for _ in 0..META_BATCH {
                let [support, query] = self.task(pool, &mut tasks);
                let (adapted, draw) = learner.adapt(&parameters, None, &support, &mut rng);
                let (gradient, value) =
                    model.gradient(&adapted, &mut model.draw(&adapted, Some(&draw), &mut rng), &query);
                if !self.first_order {
                    let product =
                        model.hessian_product(&parameters, &draw, &support, &learner.inner_step(&gradient));
                    sum.iter_mut().zip(product).for_each(|(sum, part)| *sum += part);
                }
                sum.iter_mut().zip(gradient).for_each(|(sum, slope)| *sum += slope);
                objective += value / META_BATCH as f64;
            }
            let rate = learner.outer_rate * cosine_decay(iteration, self.iterations);
            for (adam, (range, share)) in adams.iter_mut().zip(&learner.parts) {
                adam.ascend(&mut parameters[range.clone()], &sum[range.clone()], share * rate);
            }
            objectives.push(objective);
            (context.tick)();
        }
        (parameters, objectives)
    }

    /// The predictions for a group of test tasks, after `steps` steps of adaptation.
    fn test(
        &self,
        learner: &Learner,
        parameters: &[f64],
        steps: usize,
        pool: &Pool,
        stream: Stream,
    ) -> Predictions {
        let [mut tasks, mut rng] = ["tasks", "noise"].map(|name| stream.named(name).rng());
        let mut found = Predictions::default();
        for _ in 0..self.tasks.div_ceil(GROUPS) {
            let [support, query] = self.task(pool, &mut tasks);
            let (mut adapted, mut draw) = learner.adapt(parameters, None, &support, &mut rng);
            for _ in 1..steps {
                (adapted, draw) = learner.adapt(&adapted, Some(&draw), &support, &mut rng);
            }
            let draw = learner.model.draw(&adapted, Some(&draw), &mut rng);
            found.probabilities.extend(learner.model.predict(&adapted, &draw, &query.images));
            found.labels.extend(query.labels);
        }
        found
    }

    fn read(&self, path: &Path, classes_needed: usize) -> Result<Classes, Error> {
        let data = if path.is_dir() {
            Classes::from_folder(path, self.size, self.colour)
        } else {
            Classes::from_idx(path, self.labels.as_deref())
        }?;
        data.require(path, classes_needed, self.shots + QUERIES)?;
        Ok(data)
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let missing = "supply --images: a folder with a folder of images for each class, as Omniglot and Mini-ImageNet come, \
                       or an IDX file of [classes, images, height, width]";
        let data = self.read(
            self.images.as_ref().ok_or_else(|| Error::Input(missing.into()))?,
            (1 + usize::from(self.test.is_none()) + usize::from(self.validate)) * self.ways,
        )?;
        let other = self.test.as_ref().map(|path| self.read(path, self.ways)).transpose()?;
        if let Some(other) = other.as_ref().filter(|other| other.shape != data.shape) {
            return Err(Error::Input(format!(
                "--test has images of {:?}: expected {:?}, as --images has",
                other.shape, data.shape
            )));
        }
        let count = data.images.len();
        let [height, width, channels] = data.shape;
        let fifth = (count / 5).max(self.ways);
        let held_out = usize::from(other.is_none()) + usize::from(self.validate);
        let first_tested = count - held_out * fifth;
        let training =
            Pool { data: &data, classes: 0..first_tested, turns: height == width && channels == 1 };
        let tested = match other.as_ref().filter(|_| !self.validate) {
            Some(other) => Pool { data: other, classes: 0..other.images.len(), turns: false },
            None => Pool { data: &data, classes: first_tested..first_tested + fifth, turns: false },
        };
        let numbers = self.ways * (self.shots + QUERIES) * height * width * (self.filters + self.particles)
            + 100 * self.filters.pow(2);
        machine::require_memory(500.0 * numbers as f64, "--size, --filters, --ways or --shots")?;

        (context.begin)(2 * (self.iterations + GROUPS * self.steps.len()));
        let methods = ["DAMS", "MAML"];
        let tuned = [if self.shots == 1 { 0.8 } else { 0.3 }, 0.01];
        let rates = self.rates.as_deref().unwrap_or(&tuned);
        let runs = context.workers.map(methods.len(), |method| {
            let mut cnn = Cnn::new(data.shape, vec![self.filters; 4], vec![], self.ways);
            cnn.normalises = true;
            let device = context.device.another();
            let [model, plain] = [[self.particles, 0][method], 0].map(|particles| {
                Classifier::new(cnn.clone(), particles, self.prior_examples as f64, &device)
            });
            let size = |model: &Classifier| model.initial(&mut context.stream.rng()).len();
            let rates = [rates, self.maml_rates.as_deref().unwrap_or(rates)][method];
            let parts = [(0..size(&plain), 1.0), (size(&plain)..size(&model), self.flow_share)];
            let learner = Learner { model, parts, inner_rate: rates[0], outer_rate: rates[1] };
            let (parameters, objectives) = self.train(&learner, &training, context);
            let after = |&steps: &usize| {
                let streams = (0..GROUPS).map(|group| context.stream.named("test").at(group));
                let groups = streams.map(|stream| self.test(&learner, &parameters, steps, &tested, stream));
                groups.inspect(|_| (context.tick)()).collect::<Vec<_>>()
            };
            (objectives, self.steps.iter().map(after).collect::<Vec<_>>())
        });

        let mut table = vec![[row!["method", "steps"], Metrics::HEADER.map(String::from).into()].concat()];
        let mut results = Vec::new();
        let mut leads = Vec::new();
        for (index, steps) in self.steps.iter().enumerate() {
            let groups = [0, 1].map(|method| &runs[method].1[index]);
            for (name, groups) in methods.iter().zip(groups) {
                let metrics = Metrics::of_repeats(groups, name)?;
                table.push([row![name, steps], metrics.cells()].concat());
                results.push(json!({ "method": name.to_lowercase(), "steps": steps, "quality": metrics }));
            }
            let lead = Metrics::paired(groups[0].iter().zip(groups[1]).map(Into::into));
            table.push([row!["DAMS − MAML", steps], lead.cells()].concat());
            leads.push(json!({ "steps": steps, "quality": lead }));
        }
        let mut series = Vec::new();
        for (index, (name, (objectives, _))) in methods.iter().zip(&runs).enumerate() {
            let window = self.iterations.div_ceil(50);
            let points = objectives.chunks(window).enumerate().map(|(at, part)| {
                ((at * window + part.len()) as f64, Estimate::alone(mean(part.iter().copied())))
            });
            series.push(Series::new(index, name, points.collect()));
        }
        let figure = Figure::new(
            &format!("{}-way {}-shot", self.ways, self.shots),
            "iterations",
            "objective on training tasks, after adapting",
            series,
        );
        let summary = json!({
            "ways": self.ways, "shots": self.shots, "training_classes": training.classes.len(), "test_classes": tested.classes.len(),
            "test_tasks": GROUPS * self.tasks.div_ceil(GROUPS), "results": results, "dams_minus_maml": leads,
        });
        Ok(Output {
            summary,
            table,
            pictures: vec![("plot".into(), chart(&[figure]))],
            samples: runs[0].1[0][0].rows(),
            files: vec![],
        })
    }
}
