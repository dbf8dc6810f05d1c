//! The Conditional BRUNO poster's experiment: from a few views of a new object, draw its others.

mod objects;
mod sheet;
mod solids;
mod viewer;

use std::path::PathBuf;

use clap::Args;
use quickpaw_bayes::{Bruno, RealNvp, Sequences};
use quickpaw_nn::Adam;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use serde_json::json;

use self::objects::{Dequantiser, LABEL_SIZE, Object, View};
use self::viewer::Viewer;
use super::context::Context;
use super::flags::{parse_rate, up_to};
use super::numerics::{cosine_decay, require_finite};
use super::output::{Output, row, with_margin};
use crate::picture::{Figure, Marks, Series, chart};
use crate::statistics::Estimate;
use crate::{Error, files, machine};

/// Objects in a minibatch.
const MINIBATCH_OBJECTS: usize = 12;
/// The most views of each object in a minibatch.
const MINIBATCH_VIEWS: usize = 8;
const MAX_TESTED: usize = 200;
/// The most views that a prediction is given.
const MAX_GIVEN: usize = 6;
/// Conditional BRUNO learns objects from many sides, then draws a new one's views from a few
#[derive(Args)]
pub(crate) struct Views {
    /// A folder with a folder for each object, whose images end in their angle in degrees, such as
    /// chair_030.png [default: chairs and airplanes made of boxes]
    #[arg(long, value_name = "DIR", alias = "data")]
    images: Option<PathBuf>,
    /// Pixels across, that the images are scaled to
    #[arg(long, default_value_t = 16, value_parser = clap::builder::RangedU64ValueParser::<usize>::from(2..=128))]
    size: usize,
    /// Steps of training
    #[arg(long, default_value_t = 4000, value_parser = up_to(10_000_000))]
    iterations: usize,
    /// Of the flow
    #[arg(long, default_value_t = 6, value_parser = up_to(64))]
    couplings: usize,
    /// Units in each of its hidden layers
    #[arg(long, default_value_t = 128, value_parser = up_to(4096))]
    width: usize,
    /// Adam's rate
    #[arg(long, default_value_t = 0.002, value_parser = parse_rate)]
    rate: f64,
}

fn shuffled<'a>(object: &'a Object, rng: &mut dyn Rng) -> Vec<&'a View> {
    let mut views: Vec<_> = object.iter().collect();
    views.shuffle(rng);
    views
}

impl Views {
    /// Without recurrence no view is ever given, which leaves a flow that is conditioned on the angle alone.
    fn train(&self, objects: &[Object], length: usize, is_recurrent: bool, context: &Context) -> Viewer {
        let mut rng = context.stream.named("training").rng();
        let dequantiser = Dequantiser::new(self.size);
        let mut flow = RealNvp::new(self.size * self.size, LABEL_SIZE, self.couplings, self.width);
        flow.depth = 2;
        flow.features = 32;
        let mut model = Bruno::new(flow, &context.device.another(), &mut rng);
        let mut adam = Adam::for_vector(model.parameters.len());
        for iteration in 0..self.iterations {
            let mut sequences = Sequences::default();
            for _ in 0..MINIBATCH_OBJECTS {
                let views = shuffled(&objects[rng.random_range(0..objects.len())], &mut rng);
                let [observations, labels] = dequantiser.encode(&views[..length], &mut rng);
                sequences.observations.extend(observations);
                sequences.labels.extend(labels);
                sequences.given.push(rng.random_range(0..=length / 2) * usize::from(is_recurrent));
            }
            model.train(&sequences, &mut adam, self.rate * cosine_decay(iteration, self.iterations));
            (context.tick)();
        }
        Viewer { model, dequantiser }
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let pixels = self.size * self.size;
        machine::require_memory(
            (200 * self.couplings * (self.width + 200) * (2 * pixels + self.width) + 50_000 * pixels) as f64,
            "--size, --width or --couplings",
        )?;
        let mut objects = match &self.images {
            Some(path) => objects::read(path, self.size)?,
            None => objects::built_in(self.size, context),
        };
        let fewest = objects.iter().map(Vec::len).min().unwrap_or(0);
        if let Some(path) = self.images.as_ref().filter(|_| objects.len() < 4 || fewest < 2) {
            let found = format!("it has {} objects, one with only {fewest} view(s)", objects.len());
            return Err(files::bad_input(path)(format!(
                "{found}: expected at least 4 folders of at least 2 images"
            )));
        }
        let mut rng = context.stream.named("test").rng();
        objects.shuffle(&mut rng);
        let (held_out, training) = objects.split_at((objects.len() / 5).clamp(2, MAX_TESTED));
        (context.begin)(2 * self.iterations);
        let models =
            context.workers.map(2, |at| self.train(training, fewest.min(MINIBATCH_VIEWS), at == 0, context));
        let [viewer, baseline] = [&models[0], &models[1]];

        let given = MAX_GIVEN.min(fewest / 2);
        let of_object = |index: usize| {
            let [own, other] =
                [index, (index + 1) % held_out.len()].map(|at| shuffled(&held_out[at], &mut rng));
            let bits = |model: &Viewer, source: &[&View]| {
                model.bits(&source[..given], &own[given..], &mut context.stream.at(index).rng())
            };
            [bits(viewer, &own), bits(viewer, &other), vec![bits(baseline, &own)[0]; given + 1]]
        };
        let bits: Vec<_> = (0..held_out.len()).map(of_object).collect();
        require_finite(&bits.iter().flatten().flatten().copied().collect::<Vec<_>>(), "training")?;
        let curves = [0, 1, 2].map(|source| {
            (0..=given)
                .map(|count| {
                    (
                        count as f64,
                        Estimate::student(&bits.iter().map(|one| one[source][count]).collect::<Vec<_>>()),
                    )
                })
                .collect::<Vec<_>>()
        });

        let names = ["of the same object", "of another object", "no recurrence"];
        let rows = (0..=given).map(|count| {
            [row![count], curves.iter().map(|curve| with_margin(curve[count].1, 1.0, 3)).collect()].concat()
        });
        let table = std::iter::once(row![
            "views given",
            format!("bits per dimension, {}", names[0]),
            names[1],
            names[2]
        ])
        .chain(rows)
        .collect();
        let results: Vec<_> = (0..=given).map(|count| json!({ "views": count, "same_object": curves[0][count].1, "other_object": curves[1][count].1, "no_recurrence": curves[2][count].1 })).collect();
        let series = curves
            .into_iter()
            .enumerate()
            .map(|(index, curve)| Series::new(index, names[index], curve))
            .collect();
        let figure = Figure {
            marks: Marks::DottedLine,
            counts: true,
            sample: "objects",
            ..Figure::new("Held-out objects", "views given", "bits per dimension", series)
        };
        let strips = viewer.strips(baseline, held_out, &mut rng);
        Ok(Output {
            summary: json!({ "training_objects": training.len(), "held_out_objects": held_out.len(), "grey_levels": objects::LEVELS, "bits_per_dimension": results }),
            table,
            pictures: vec![
                ("plot".into(), chart(&[figure])),
                ("views".into(), sheet::svg(&strips, self.size)),
            ],
            samples: sheet::rows(&strips),
            files: vec![("model.safetensors", viewer.model.save())],
        })
    }
}
