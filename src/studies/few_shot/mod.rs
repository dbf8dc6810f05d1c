//! N-way K-shot classification by DAMS, as in its paper's Algorithm 1 and with an encoder, beside MAML on the same
//! network.

mod learners;
mod outcome;

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use quickpaw_bayes::{Batch, Classifier, Cnn, EncodedClassifier};
use quickpaw_envs::Stream;
use rand::seq::index::sample;
use rand::{Rng, RngExt};

use self::learners::{ByGradient, Learner};
use self::outcome::Outcome;
use super::context::Context;
use super::data::Classes;
use super::flags::{parse_rate, parse_share, up_to};
use super::metrics::Predictions;
use super::numerics::cosine_decay;
use super::output::Output;
use crate::picture::chart;
use crate::{Error, machine};

/// Tasks in a step of meta-training.
const META_BATCH: usize = 4;
/// Images of each class that a task is tested on.
const QUERIES: usize = 2;
/// Groups of tasks that the intervals are over: a single task is too small to show its calibration.
const GROUPS: usize = 10;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// DAMS as in its paper, which adapts by gradient steps
    Dams,
    Maml,
    /// DAMS with a Γ that an encoder forms
    Encoder,
}

impl Method {
    fn name(self) -> &'static str {
        ["DAMS", "MAML", "DAMS, encoder"][self as usize]
    }

    fn key(self) -> &'static str {
        ["dams", "maml", "encoder"][self as usize]
    }
}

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
    /// The methods to train
    #[arg(long, value_delimiter = ',', default_value = "dams,maml,encoder")]
    methods: Vec<Method>,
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
    /// Adam's rate for DAMS with an encoder
    #[arg(long, default_value_t = 0.01, value_parser = parse_rate)]
    encoder_rate: f64,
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

    /// An untrained learner for images of this `shape`, and its rate in meta-training.
    fn learner(&self, method: Method, shape: [usize; 3], context: &Context) -> (Box<dyn Learner>, f64) {
        let mut cnn = Cnn::new(shape, vec![self.filters; 4], vec![], self.ways);
        cnn.normalises = true;
        let device = context.device.another();
        let first = || context.stream.named("weights").rng();
        // With more shots, 0.8 overshoots.
        let tuned = [if self.shots == 1 { 0.8 } else { 0.3 }, 0.01];
        let rates = self.rates.as_deref().unwrap_or(&tuned);
        let (particles, rates) = match method {
            Method::Dams => (self.particles, rates),
            Method::Maml => (0, self.maml_rates.as_deref().unwrap_or(rates)),
            Method::Encoder => {
                let learner = EncodedClassifier::new(cnn, self.particles, &device, &mut first());
                return (Box::new(learner), self.encoder_rate);
            }
        };
        let [model, plain] = [particles, 0]
            .map(|particles| Classifier::new(cnn.clone(), particles, self.prior_examples as f64, &device));
        let [parameters, shared] = [&model, &plain].map(|model| model.initial(&mut first()));
        let learner =
            ByGradient::new(model, parameters, shared.len(), self.flow_share, rates[0], self.first_order);
        (Box::new(learner), rates[1])
    }

    /// Trains and tests one method. All meet the same tasks.
    fn outcome(&self, method: Method, training: &Pool, tested: &Pool, context: &Context) -> Outcome {
        let (mut learner, rate) = self.learner(method, training.data.shape, context);
        let [mut tasks, mut rng] = ["training", "noise"].map(|name| context.stream.named(name).rng());
        let step = |iteration: usize| {
            let batch = [(); META_BATCH].map(|()| self.task(training, &mut tasks));
            (context.tick)();
            learner.learn(&batch, rate * cosine_decay(iteration, self.iterations), &mut rng)
        };
        let objectives = (0..self.iterations).map(step).collect();
        let after = |&steps: &usize| {
            let streams = (0..GROUPS).map(|group| context.stream.named("test").at(group));
            (steps, streams.map(|stream| self.test(&*learner, steps, tested, stream)).collect())
        };
        let steps = if method == Method::Encoder { &[0] } else { &self.steps[..] };
        Outcome { method, objectives, tests: steps.iter().map(after).collect() }
    }

    /// The predictions for a group of test tasks, after `steps` steps of adaptation.
    fn test(&self, learner: &dyn Learner, steps: usize, pool: &Pool, stream: Stream) -> Predictions {
        let [mut tasks, mut rng] = ["tasks", "noise"].map(|name| stream.named(name).rng());
        let mut found = Predictions::default();
        for _ in 0..self.tasks.div_ceil(GROUPS) {
            let [support, query] = self.task(pool, &mut tasks);
            found.probabilities.extend(learner.predict(&support, &query.images, steps, &mut rng));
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

        let methods =
            Vec::from_iter(Method::value_variants().iter().filter(|own| self.methods.contains(own)));
        (context.begin)(methods.len() * self.iterations);
        let outcomes =
            context.workers.map(methods.len(), |at| self.outcome(*methods[at], &training, &tested, context));
        let (table, mut summary) = outcome::tabulate(&outcomes)?;
        for (key, count) in [
            ("ways", self.ways),
            ("shots", self.shots),
            ("training_classes", training.classes.len()),
            ("test_classes", tested.classes.len()),
            ("test_tasks", GROUPS * self.tasks.div_ceil(GROUPS)),
        ] {
            summary[key] = count.into();
        }
        let figure = outcome::figure(&format!("{}-way {}-shot", self.ways, self.shots), &outcomes);
        Ok(Output {
            summary,
            table,
            pictures: vec![("plot".into(), chart(&[figure]))],
            samples: outcomes[0].tests[0].1[0].rows(),
            files: vec![],
        })
    }
}
