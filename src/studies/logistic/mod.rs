//! Bayesian logistic regression on a user's table (the DAMS paper's table 1).

mod model;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use quickpaw_bayes::{Adapter, Dams, Sampler, Sghmc, Sgld, Svgd, Target};
use quickpaw_envs::Stream;
use rand::seq::SliceRandom;

use serde_json::json;

use self::model::Examples;
use super::context::Context;
use super::data::Table;
use super::flags::up_to;
use super::metrics::Metrics;
use super::numerics::{normals, require_finite};
use super::output::{Output, row, with_margin};
use crate::picture::{Figure, Series, chart};
use crate::statistics::Estimate;
use crate::{Error, files, machine};

const SPREAD: f64 = 0.3;
/// With many dimensions, the paper's 0.1 leaves the particles without neighbours.
const BANDWIDTH_FACTOR: f64 = 5.0;
/// Times in a run that the test set is scored.
const CHECKS: usize = 10;
/// What a split keeps for a row beside its features.
const ROW_BYTES: usize = 96;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SamplerName {
    Dams,
    Svgd,
    Sgld,
    Sghmc,
}

/// Bayesian logistic regression on a CSV file
#[derive(Args)]
pub(crate) struct Logistic {
    /// A CSV file of numeric features and a label with two values
    #[arg(long, value_name = "TRAIN.csv")]
    data: Option<PathBuf>,
    /// Rows to test on [default: random fifths of --data]
    #[arg(long, value_name = "TEST.csv")]
    test: Option<PathBuf>,
    /// The name or the number of the label's column [default: "label", or else the last]
    #[arg(long)]
    label: Option<String>,
    /// The method
    #[arg(long, default_value = "dams", ignore_case = true)]
    sampler: SamplerName,
    /// Random splits to average over
    #[arg(long, default_value_t = 20, value_parser = up_to(10_000), conflicts_with = "test")]
    splits: usize,
    /// Steps of the sampler
    #[arg(long, default_value_t = 200, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// Samples
    #[arg(long, default_value_t = 100, value_parser = up_to(5000))]
    particles: usize,
}

/// What one split gave.
struct Fit {
    /// Iterations, and the metrics on the test set after each.
    metrics: Vec<(usize, Metrics<f64>)>,
    plain_accuracy: f64,
    samples: Vec<f64>,
}

impl Logistic {
    fn fit(&self, [training, test]: [Examples; 2], stream: Stream, context: &Context) -> Fit {
        let size = training.dimensions();
        let mut rng = stream.rng();
        // The log-likelihood's curvature is at most a quarter of rows times dimensions.
        let start = normals(&mut rng, self.particles * size, SPREAD);
        let safe_step = 4.0 / (training.rows.len() * size + 4000) as f64;
        let mut sampler: Box<dyn Sampler> = match self.sampler {
            SamplerName::Dams => Box::new(Dams::new(
                [self.particles, size],
                SPREAD,
                Adapter::new(BANDWIDTH_FACTOR, 1e-4),
                0.005,
                &context.device.another(),
                &mut rng,
            )),
            SamplerName::Svgd => Box::new(Svgd::new(start, BANDWIDTH_FACTOR, 0.03)),
            SamplerName::Sgld => Box::new(Sgld::new(start, safe_step)),
            SamplerName::Sghmc => Box::new(Sghmc::new(start, safe_step / 8.0, 0.2)),
        };
        let mut metrics = vec![(0, test.metrics(sampler.samples()))];
        for iteration in 1..=self.iterations {
            sampler.step(&training, &mut rng);
            if iteration.is_multiple_of(self.iterations.div_ceil(CHECKS)) || iteration == self.iterations {
                metrics.push((iteration, test.metrics(sampler.samples())));
            }
            (context.tick)();
        }
        Fit {
            metrics,
            plain_accuracy: test.metrics(&training.plain_fit()).accuracy,
            samples: sampler.samples().to_vec(),
        }
    }

    pub fn run(&self, context: &Context) -> Result<Output, Error> {
        let missing = "supply --data FILE.csv: a row for each example, with numeric features and a last column that has two values";
        let path = self.data.as_ref().ok_or_else(|| Error::Input(missing.into()))?;
        let data = Table::read(path, self.label.as_deref(), None)?;
        let held_out = self
            .test
            .as_ref()
            .map(|test| Table::read(test, self.label.as_deref(), Some(&data)))
            .transpose()?;
        let rows = data.labels.len();
        let splits = if held_out.is_some() { 1 } else { self.splits };
        if held_out.is_none() && rows < 5 {
            return Err(files::bad_input(path)(format!(
                "it has {rows} rows: expected at least 5 to split, or --test"
            )));
        }
        let tables = || [&data].into_iter().chain(&held_out);
        let particles = 8 * self.particles * (data.names.len() + 2);
        // A split has its own standardised copy of each row.
        let copies: usize =
            tables().map(|table| 8 * table.features.len() + ROW_BYTES * table.labels.len()).sum();
        let per_thread = 1250 * particles + 24 * self.particles.pow(2) + copies;
        let shared = tables().map(Table::memory).sum::<usize>() + splits * particles;
        machine::require_memory(
            (shared + context.threads.min(splits) * per_thread) as f64,
            "--particles, --threads or the number of rows",
        )?;

        (context.begin)(splits * self.iterations);
        let fits = context.workers.map(splits, |split| {
            let stream = context.stream.at(split);
            let mut order = Vec::from_iter(0..rows);
            let sets = match &held_out {
                Some(test) => {
                    Examples::standardised([(&data, &order), (test, &Vec::from_iter(0..test.labels.len()))])
                }
                None => {
                    order.shuffle(&mut stream.named("split").rng());
                    Examples::standardised([(&data, &order[rows / 5..]), (&data, &order[..rows / 5])])
                }
            };
            self.fit(sets, stream, context)
        });
        let name = format!("{:?}", self.sampler).to_uppercase();
        fits.iter().try_for_each(|fit| require_finite(&fit.samples, &name))?;

        let at = |check: usize| {
            (
                fits[0].metrics[check].0 as f64,
                Metrics::pooled(&fits.iter().map(|fit| fit.metrics[check].1).collect::<Vec<_>>()),
            )
        };
        let curve: Vec<_> = (0..fits[0].metrics.len()).map(at).collect();
        let last = curve[curve.len() - 1].1;
        let plain = Estimate::student(&fits.iter().map(|fit| fit.plain_accuracy).collect::<Vec<_>>());
        let best = |fit: &Fit| fit.metrics.iter().map(|check| check.1.accuracy).fold(0.0, f64::max);
        let best = Estimate::student(&fits.iter().map(best).collect::<Vec<_>>());
        let figure = |y_label, field: fn(&Metrics<Estimate>) -> Estimate| {
            let series = Series::new(
                0,
                &name,
                curve.iter().map(|(iteration, metrics)| (*iteration, field(metrics))).collect(),
            );
            let title = path.file_name().unwrap_or_default().to_string_lossy();
            Figure { sample: "splits", ..Figure::new(&title, "iterations", y_label, vec![series]) }
        };
        let header = data
            .names
            .iter()
            .map(|name| files::escape_formula(name))
            .chain(row!["bias", "log_precision"])
            .collect();
        let particles = fits[0]
            .samples
            .chunks(data.names.len() + 2)
            .map(|particle| particle.iter().map(f64::to_string).collect());
        Ok(Output {
            summary: json!({
                "sampler": name.to_lowercase(), "accuracy": last.accuracy.value, "log_likelihood": last.log_likelihood.value,
                "calibration_error": last.calibration_error.value, "intervals": last, "plain_accuracy": plain.value, "best_accuracy": best.value,
                "rows": rows, "features": data.names.len(), "classes": data.classes, "splits": splits,
            }),
            table: vec![
                [row![""], Metrics::HEADER.map(String::from).into()].concat(),
                [row![name], last.cells()].concat(),
                row!["its best check, chosen on the test set", with_margin(best, 100.0, 1), "", ""],
                row!["plain logistic regression", with_margin(plain, 100.0, 1), "", ""],
            ],
            pictures: vec![(
                "plot".into(),
                chart(&[
                    figure("test accuracy", |one| one.accuracy),
                    figure("test log-likelihood", |one| one.log_likelihood),
                ]),
            )],
            samples: std::iter::once(header).chain(particles).collect(),
            files: vec![],
        })
    }
}
