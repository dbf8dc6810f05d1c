//! Steps on the tape, and the minibatch of trials that a loss draws them from.

use std::sync::Arc;

use quickpaw_nn::{Graph, Var};
use rand::{Rng, RngExt};

use super::Pools;
use crate::data::{Column, Labelled, RowFormat, TrialSample, step_count};
use crate::rollout::Episode;
use crate::vector::standard_normals;

/// The prefixes of a trial that a posterior learns from: so many at even steps of their length, and of its logarithm.
const STRATA: usize = 8;

/// Some steps, with a standardised row for each.
#[derive(Clone)]
pub struct Steps<'g> {
    rows: Var<'g>,
    format: Arc<RowFormat>,
    /// See [`super::Pooled::padding`].
    pub(crate) padding: Option<Var<'g>>,
}

impl<'g> Steps<'g> {
    /// Standardises `rows`, and puts them on `graph`.
    pub(crate) fn new(graph: &'g Graph, format: &Arc<RowFormat>, rows: &mut [f32]) -> Self {
        format.standardise(rows);
        Self { rows: graph.input(rows, format.size()), format: format.clone(), padding: None }
    }

    /// The same for `rows` that are on the tape.
    pub(super) fn of_rows(format: &Arc<RowFormat>, rows: Var<'g>) -> Self {
        Self { rows: format.standardised(rows), format: format.clone(), padding: None }
    }

    /// Whether the agent reads rewards. If not, those in the rows are all 0.
    pub fn has_rewards(&self) -> bool {
        self.format.sees_reward
    }

    /// All of the belief's columns.
    pub fn all(&self) -> Var<'g> {
        self.rows
    }

    /// These columns, side by side.
    ///
    /// # Panics
    /// If there are none, or one is not among the belief's.
    pub fn get(&self, columns: &[Column]) -> Var<'g> {
        let ranges: Vec<_> = columns.iter().map(|&column| self.format.range(column)).collect();
        let runs = ranges.chunk_by(|left, right| left.end == right.start);
        Var::concat(&Vec::from_iter(runs.map(|run| self.rows.columns(run[0].start..run[run.len() - 1].end))))
    }
}

/// What is kept of a trial.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Sample(&'a TrialSample),
    Whole(&'a [Episode]),
    Labelled(&'a Labelled),
}

impl Source<'_> {
    /// Its steps.
    pub fn length(self, format: &RowFormat) -> usize {
        match self {
            Self::Sample(TrialSample { rows, .. }) | Self::Labelled(Labelled { rows, .. }) => {
                rows.len() / format.size()
            }
            Self::Whole(episodes) => step_count(episodes),
        }
    }
}

/// Some prefixes of trials, with a row of each part for each.
pub(crate) struct Prefixes<'a, 'g> {
    pub summaries: Var<'g>,
    pub truths: Vec<&'a [f32]>,
}

/// A minibatch of trials. Half are from this iteration, and half from earlier ones.
pub struct TrialBatch<'a, 'g> {
    pub(super) graph: &'g Graph,
    pub(crate) format: &'a Arc<RowFormat>,
    pub(super) trials: Vec<Source<'a>>,
    pub(super) padding: usize,
    pub(crate) rng: &'a mut dyn Rng,
}

impl<'a, 'g> TrialBatch<'a, 'g> {
    /// How many trials it has.
    pub fn trials(&self) -> usize {
        self.trials.len()
    }

    /// Standard normal numbers.
    pub fn noise(&mut self, rows: usize, columns: usize) -> Var<'g> {
        self.graph.input(&standard_normals(rows * columns, &mut self.rng), columns)
    }

    /// `count` steps from anywhere in each trial, trial after trial.
    pub fn draw(&mut self, count: usize) -> Steps<'g> {
        let mut rows = Vec::with_capacity(self.trials() * count * self.format.size());
        for &trial in &self.trials {
            let length = trial.length(self.format);
            let mut chosen = rand::seq::index::sample(self.rng, length, count.min(length)).into_vec();
            chosen.resize_with(count, || self.rng.random_range(0..length));
            chosen.into_iter().for_each(|step| self.write(trial, step, &mut rows));
        }
        self.steps(rows)
    }

    /// The first `most` steps as a [`quickpaw_nn::Gru`] reads them: the first of each trial, then the second of each,
    /// and so on. Also returns how many each trial has. A shorter one repeats its last.
    pub fn sequences(&mut self, most: usize) -> (Steps<'g>, Vec<usize>) {
        let lengths: Vec<_> = self.trials.iter().map(|&trial| trial.length(self.format).min(most)).collect();
        let mut rows = Vec::new();
        for step in 0..lengths.iter().copied().max().unwrap_or(0) {
            for (&trial, length) in self.trials.iter().zip(&lengths) {
                self.write(trial, step.min(length - 1), &mut rows);
            }
        }
        (self.steps(rows), lengths)
    }

    /// The trials that are kept as samples.
    pub(crate) fn samples(&self) -> Vec<&'a TrialSample> {
        self.trials
            .iter()
            .filter_map(|trial| if let Source::Sample(own) = *trial { Some(own) } else { None })
            .collect()
    }

    /// Γ after some prefixes of each labelled trial, from the `evidence` of its steps.
    pub(crate) fn prefixes(
        &mut self,
        pools: &Pools,
        evidence: impl FnOnce(Steps<'g>) -> Var<'g>,
    ) -> Prefixes<'a, 'g> {
        let length = self.trials.iter().map(|&trial| trial.length(self.format)).max().unwrap_or(0);
        let size = self.format.size();
        let mut rows = Vec::with_capacity(self.trials() * length * size);
        let mut prefixes = Vec::new();
        let mut truths = Vec::new();
        for (index, &trial) in self.trials.iter().enumerate() {
            let Source::Labelled(Labelled { truth, rows: own }) = trial else { continue };
            rows.extend_from_slice(own);
            rows.resize((index + 1) * length * size, 0.0);
            let steps = own.len() / size;
            for stratum in 0..STRATA {
                let [even, early] =
                    [(); 2].map(|()| (stratum as f64 + self.rng.random::<f64>()) / STRATA as f64);
                // Some overshoot, since the belief that a trial ends with is the one that stays.
                let mut lengths = [1.1 * even * (steps + 1) as f64, (steps as f64 + 2.0).powf(early) - 1.0];
                if pools.forgets {
                    lengths = [even, early].map(|share| share * (steps + 1) as f64);
                }
                for length in lengths.map(|own| steps.min(own as usize)) {
                    prefixes.push((index, length));
                    truths.push(&truth[length % pools.truths() * truth.len() / pools.truths()..]);
                }
            }
        }
        Prefixes { summaries: pools.summaries(evidence(self.steps(rows)), length, &prefixes), truths }
    }

    /// Puts rows of those on the graph.
    pub(crate) fn steps(&mut self, mut rows: Vec<f32>) -> Steps<'g> {
        let padding = (self.padding > 0).then(|| self.noise(rows.len() / self.format.size(), self.padding));
        let mut steps = Steps::new(self.graph, self.format, &mut rows);
        steps.padding = padding;
        steps
    }

    fn write(&self, trial: Source, step: usize, rows: &mut Vec<f32>) {
        let size = self.format.size();
        match trial {
            Source::Sample(TrialSample { rows: own, .. }) | Source::Labelled(Labelled { rows: own, .. }) => {
                rows.extend_from_slice(&own[step * size..][..size])
            }
            Source::Whole(episodes) => self.format.write_step(episodes, step, rows),
        }
    }
}
