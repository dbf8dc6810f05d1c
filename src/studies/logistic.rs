//! Bayesian logistic regression (the DAMS paper's table 1), with the prior `w ~ N(0, 1/α)` and
//! `α ~ Gamma(1, 0.01)`. A particle is the weights, the bias, and `ln α`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use quickpaw_bayes::{Adam, Adapter, Dams, Sampler, Sghmc, Sgld, Svgd, Target};
use quickpaw_envs::Stream;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use serde_json::json;

use super::data::Table;
use super::measures::Quality;
use super::{Lab, Outcome, normals, row, up_to, with_margin};
use crate::picture::{Figure, Series, chart};
use crate::statistics::{Estimate, mean};
use crate::{Error, files, machine};

const MINIBATCH: usize = 256;
const SPREAD: f64 = 0.3;
/// With many dimensions, the paper's 0.1 leaves the particles without neighbours.
const BANDWIDTH_FACTOR: f64 = 5.0;
/// Times in a run that the test set is scored.
const CHECKS: usize = 10;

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

/// Rows of standardised features, each with a 1 at its end.
struct Examples {
    rows: Vec<Vec<f64>>,
    labels: Vec<usize>,
}

fn probability(weights: &[f64], row: &[f64]) -> f64 {
    1.0 / (1.0 + (-weights.iter().zip(row).map(|(w, x)| w * x).sum::<f64>()).exp())
}

impl Examples {
    /// The chosen rows of each table, both standardised by the first's.
    fn standardised(sets: [(&Table, &[usize]); 2]) -> [Self; 2] {
        let ((training, chosen), width) = (sets[0], sets[0].0.names.len());
        let moments = |column: usize| {
            let values = || chosen.iter().map(|row| training.features[row * width + column]);
            let centre = mean(values());
            let deviation = mean(values().map(|value| (value - centre).powi(2))).sqrt();
            (centre, if deviation > 1e-12 * centre.abs() { 1.0 / deviation } else { 0.0 })
        };
        let moments: Vec<_> = (0..width).map(moments).collect();
        sets.map(|(table, chosen)| {
            let features = |row: &usize| {
                table.features[row * width..]
                    .iter()
                    .zip(&moments)
                    .map(|(x, (centre, scale))| (x - centre) * scale)
                    .chain([1.0])
                    .collect()
            };
            Self {
                rows: chosen.iter().map(features).collect(),
                labels: chosen.iter().map(|&row| table.labels[row]).collect(),
            }
        })
    }

    /// The gradient of the log-likelihood, estimated from the `chosen` rows.
    fn slope(&self, weights: &[f64], chosen: &[usize]) -> Vec<f64> {
        let (mut slope, scale) = (vec![0.0; weights.len()], self.rows.len() as f64 / chosen.len() as f64);
        for &row in chosen {
            let miss = scale * (self.labels[row] as f64 - probability(weights, &self.rows[row]));
            slope.iter_mut().zip(&self.rows[row]).for_each(|(slope, x)| *slope += miss * x);
        }
        slope
    }

    /// Of the mean prediction of `particles`.
    fn quality(&self, particles: &[f64]) -> Quality<f64> {
        let predict = |row: &Vec<f64>| {
            mean(particles.chunks(self.dimensions()).map(|weights| probability(weights, row)))
        };
        Quality::of(
            &self.rows.iter().map(predict).flat_map(|p| [1.0 - p, p]).collect::<Vec<_>>(),
            &self.labels,
        )
    }

    /// Plain logistic regression with the penalty `‖w‖²/2`, as one particle.
    fn plain_fit(&self) -> Vec<f64> {
        let (mut weights, all) = (vec![0.0; self.dimensions()], Vec::from_iter(0..self.rows.len()));
        let mut adam = Adam::new(weights.len());
        for step in 0..300 {
            let mut slope = self.slope(&weights, &all);
            slope.iter_mut().zip(&weights[..weights.len() - 2]).for_each(|(slope, w)| *slope -= w);
            adam.ascend(&mut weights, &slope, 0.1 * super::decay(step, 300));
        }
        weights
    }
}

impl Target for Examples {
    fn dimensions(&self) -> usize {
        self.rows[0].len() + 1
    }

    fn scores(&self, particles: &[f64], rng: &mut dyn Rng) -> Vec<f64> {
        let count = self.rows.len();
        let chosen: Vec<_> = (0..count.min(MINIBATCH))
            .map(|at| if count > MINIBATCH { rng.random_range(0..count) } else { at })
            .collect();
        let score = |particle: &[f64]| {
            let (weights, precision) = (&particle[..particle.len() - 1], particle[particle.len() - 1].exp());
            let mut score = self.slope(weights, &chosen);
            score.iter_mut().zip(weights).for_each(|(slope, w)| *slope -= precision * w);
            score.push(
                1.0 + weights.len() as f64 / 2.0
                    - precision * (0.01 + weights.iter().map(|w| w * w).sum::<f64>() / 2.0),
            );
            score
        };
        particles.chunks(self.dimensions()).flat_map(score).collect()
    }
}

/// What one split gave.
struct Fit {
    /// By iteration.
    qualities: Vec<(usize, Quality<f64>)>,
    plain_accuracy: f64,
    samples: Vec<f64>,
}

impl Logistic {
    fn fit(&self, [training, test]: [Examples; 2], stream: Stream, lab: &Lab) -> Fit {
        let (size, mut rng) = (training.dimensions(), stream.rng());
        // The log-likelihood's curvature is at most a quarter of rows times dimensions.
        let (start, safe_step) = (
            normals(&mut rng, self.particles * size, SPREAD),
            4.0 / (training.rows.len() * size + 4000) as f64,
        );
        let mut sampler: Box<dyn Sampler> = match self.sampler {
            SamplerName::Dams => Box::new(Dams::new(
                [self.particles, size],
                SPREAD,
                Adapter::new(BANDWIDTH_FACTOR, 1e-4),
                0.005,
                &lab.device.another(),
                &mut rng,
            )),
            SamplerName::Svgd => Box::new(Svgd::new(start, BANDWIDTH_FACTOR, 0.03)),
            SamplerName::Sgld => Box::new(Sgld::new(start, safe_step)),
            SamplerName::Sghmc => Box::new(Sghmc::new(start, safe_step / 8.0, 0.2)),
        };
        let mut qualities = vec![(0, test.quality(sampler.samples()))];
        for iteration in 1..=self.iterations {
            sampler.step(&training, &mut rng);
            if iteration.is_multiple_of(self.iterations.div_ceil(CHECKS)) || iteration == self.iterations {
                qualities.push((iteration, test.quality(sampler.samples())));
            }
            (lab.tick)();
        }
        Fit {
            qualities,
            plain_accuracy: test.quality(&training.plain_fit()).accuracy,
            samples: sampler.samples().to_vec(),
        }
    }

    pub fn run(&self, lab: &Lab) -> Result<Outcome, Error> {
        let missing = "supply --data FILE.csv: a row for each example, with numeric features and a last column that has two values";
        let path = self.data.as_ref().ok_or_else(|| Error::Input(missing.into()))?;
        let data = Table::read(path, self.label.as_deref(), None)?;
        let held_out = self
            .test
            .as_ref()
            .map(|test| Table::read(test, self.label.as_deref(), Some(&data)))
            .transpose()?;
        let (rows, splits) = (data.labels.len(), if held_out.is_some() { 1 } else { self.splits });
        if held_out.is_none() && rows < 5 {
            return Err(files::bad_input(path)(format!(
                "it has {rows} rows: expected at least 5 to split, or --test"
            )));
        }
        let per_thread = 10_000 * self.particles * (data.names.len() + 2)
            + 24 * self.particles.pow(2)
            + 8 * data.features.len();
        machine::require_memory((lab.threads.min(splits) * per_thread) as f64, "--particles or --threads")?;

        (lab.begin)(splits * self.iterations);
        let fits = lab.workers.map(splits, |split| {
            let (stream, mut order) = (lab.stream.at(split), Vec::from_iter(0..rows));
            let sets = match &held_out {
                Some(test) => {
                    Examples::standardised([(&data, &order), (test, &Vec::from_iter(0..test.labels.len()))])
                }
                None => {
                    order.shuffle(&mut stream.named("split").rng());
                    Examples::standardised([(&data, &order[rows / 5..]), (&data, &order[..rows / 5])])
                }
            };
            self.fit(sets, stream, lab)
        });
        let name = format!("{:?}", self.sampler).to_uppercase();
        fits.iter().try_for_each(|fit| super::require_finite(&fit.samples, &name))?;

        let at = |check: usize| {
            (
                fits[0].qualities[check].0 as f64,
                Quality::pooled(&fits.iter().map(|fit| fit.qualities[check].1).collect::<Vec<_>>()),
            )
        };
        let curve: Vec<_> = (0..fits[0].qualities.len()).map(at).collect();
        let (last, plain) = (
            curve[curve.len() - 1].1,
            Estimate::student(&fits.iter().map(|fit| fit.plain_accuracy).collect::<Vec<_>>()),
        );
        let figure = |y_label, field: fn(&Quality<Estimate>) -> Estimate| {
            let series = Series::new(
                0,
                &name,
                curve.iter().map(|(iteration, quality)| (*iteration, field(quality))).collect(),
            );
            Figure::new(
                &path.file_name().unwrap_or_default().to_string_lossy(),
                "iterations",
                y_label,
                vec![series],
            )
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
        Ok(Outcome {
            summary: json!({
                "sampler": name.to_lowercase(), "accuracy": last.accuracy.value, "log_likelihood": last.log_likelihood.value,
                "calibration_error": last.calibration_error.value, "intervals": last, "plain_accuracy": plain.value,
                "rows": rows, "features": data.names.len(), "classes": data.classes, "splits": splits,
            }),
            table: vec![
                [row![""], Quality::HEADER.map(String::from).into()].concat(),
                [row![name], last.cells()].concat(),
                row!["plain logistic regression", with_margin(plain, 100.0, 1), "", ""],
            ],
            pictures: vec![(
                "plot",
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_score_is_the_slope_of_the_log_posterior() {
        let examples = Examples { rows: vec![vec![0.5, 1.0], vec![-2.0, 1.0]], labels: vec![1, 0] };
        let log_posterior = |[w, b, log_alpha]: [f64; 3]| {
            let likelihood = probability(&[w, b], &[0.5, 1.0]) * (1.0 - probability(&[w, b], &[-2.0, 1.0]));
            likelihood.ln() + 2.0 * log_alpha - log_alpha.exp() * (0.01 + (w * w + b * b) / 2.0)
        };
        let at = [0.7, -0.3, 0.4];
        for (index, score) in examples.scores(&at, &mut Stream::new(0).rng()).iter().enumerate() {
            let mut moved = at;
            moved[index] += 1e-7;
            assert!((score - (log_posterior(moved) - log_posterior(at)) / 1e-7).abs() < 1e-5);
        }
    }
}
