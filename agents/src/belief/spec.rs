//! What a belief says of itself.

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::{Gru, Layout};

use super::{Pools, Prior};
use crate::data::{Column, Sampling};

/// The first iterations take many more steps, at a higher rate. That settles what a belief means before the policy
/// learns to read it.
pub(super) const WARM_UP_ITERATIONS: usize = 8;
const WARM_UP_RATE: f64 = 2.0;

/// How the evidence of a trial's steps adds up. It starts as zeros, and lasts from one episode to the next.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Memory {
    /// The sum of rows of so many numbers. Episodes that ran side by side are pooled, and SAC can use it.
    Sums(usize),
    /// The state of this unit, which reads the rows in turn.
    Gru(Gru),
    /// The posterior of so many weights `w ~ N(0, I)`, as its means and then its variances. A row is `z` and then
    /// `φ`, and says that `z ~ N(φ·w, 1)`.
    Kalman(usize),
    /// Means and maxima, of some of the steps.
    #[doc(hidden)]
    Pools(Pools),
}

/// The sizes of a belief, and how an agent uses it.
#[derive(Debug, Clone)]
pub struct BeliefSpec {
    /// How evidence adds up.
    pub memory: Memory,
    /// The numbers that the policy sees.
    pub latents: usize,
    /// What it reads of a step: [`Column::TRANSITION`] at first. Each number is standardised.
    pub columns: Vec<Column>,
    /// Whether the latents multiply a layer of the policy. At first they follow its observation.
    pub gates: bool,
    /// Whether the latents follow every step, as at first, or stay as their episode began.
    pub within_episode: bool,
    /// Whether returns span a whole trial, so that an episode may explore for the sake of the next. Not at first.
    pub explores: bool,
    /// Trials in a minibatch: 16 at first.
    pub trials: usize,
    pub(crate) replay: Replay,
    pub(crate) trained_by: TrainedBy,
    /// The name in `progress.csv` of the loss's negative.
    pub(crate) figure: &'static str,
    /// The least weight of an iteration in the statistics of the columns.
    pub(crate) statistics_rate: f64,
    pub(crate) pooled: Option<Pooled>,
    /// Those of the values that it is a posterior over.
    pub(crate) priors: Vec<Prior>,
}

/// What a belief keeps of trials.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Replay {
    /// Some steps of each, and an `archive` of so many earlier ones.
    Samples { sampling: Sampling, archive: usize },
    /// All steps. `keep_share` of the trials enter a buffer that holds `capacity` steps.
    Whole { capacity: usize, keep_share: f64 },
    /// The steps that were read, with the truth about the task.
    Labelled,
}

/// What moves a belief's parameters.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TrainedBy {
    /// Its own loss.
    Loss,
    /// PPO, through at most `span` steps of a GRU whose state is the latents.
    Policy { span: usize, value_weight: f64 },
    /// The loss of SAC's Q networks, and the KL of its moments.
    Critics { kl_weight: f64, lr: f64 },
}

/// The protocol of the paper's BRUNO, in which all episodes of a task are one trial.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pooled {
    /// See [`crate::Collector::run_pooled`].
    pub misled_share: f64,
    /// A step counts this times as much as the one before it in its episode.
    pub step_decay: f64,
    /// The standard normal numbers that go with each step.
    pub padding: usize,
}

impl BeliefSpec {
    /// A belief that gives the policy so many `latents`.
    pub fn new(memory: Memory, latents: usize) -> Self {
        let replay = match memory {
            Memory::Gru(_) => Replay::Whole { capacity: 1_000_000, keep_share: 0.1 },
            Memory::Sums(_) | Memory::Kalman(_) => Replay::Samples { sampling: Sampling::FEW, archive: 256 },
            Memory::Pools(_) => Replay::Labelled,
        };
        Self {
            memory,
            latents,
            columns: Column::TRANSITION.into(),
            gates: false,
            within_episode: true,
            explores: false,
            trials: 16,
            replay,
            trained_by: TrainedBy::Loss,
            figure: "model_objective",
            statistics_rate: 0.0,
            pooled: None,
            priors: vec![],
        }
    }

    /// The numbers in the codes of a task's true values, which a value network reads.
    pub(crate) fn truth_size(&self) -> usize {
        self.priors.iter().map(Prior::code_size).sum()
    }

    /// What the first weights of the policy's gate are multiplied by. A posterior's many codes share them.
    pub(crate) fn gate_scale(&self) -> f64 {
        if self.priors.is_empty() { 1.0 } else { 1.0 / (self.latents as f64).sqrt() }
    }

    pub(super) fn step_decay(&self) -> f64 {
        self.pooled.map_or(1.0, |pooled| pooled.step_decay)
    }

    pub(super) fn padding(&self) -> usize {
        self.pooled.map_or(0, |pooled| pooled.padding)
    }
}

/// How much a belief learns in one iteration.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Updates {
    /// Minibatches.
    pub steps: usize,
    /// Adam's rate, before the config's `schedule`.
    pub lr: f64,
}

/// The [`Updates`] of every iteration.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct ModelSchedule {
    pub steps: usize,
    pub lr: f64,
    /// How many times `steps` the first iterations take.
    pub warm_up: usize,
}

impl ModelSchedule {
    pub const USUAL: Self = Self { steps: 8, lr: 1e-3, warm_up: 30 };

    /// This, overridden by what `table` gives.
    pub fn overridden(self, table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            steps: table.count("model_steps", self.steps, 1..=100_000)?,
            lr: table.number("model_lr", self.lr, 0.0..=0.1)?,
            warm_up: table.count("warm_up", self.warm_up, 1..=1000)?,
        })
    }

    pub fn at(self, iteration: usize) -> Updates {
        match iteration <= WARM_UP_ITERATIONS {
            true => Updates { steps: self.steps * self.warm_up, lr: self.lr * WARM_UP_RATE },
            false => Updates { steps: self.steps, lr: self.lr },
        }
    }
}

/// Adds to `layout` the GRU that `table` describes, and returns it with the columns that it reads.
pub(crate) fn read_gru(
    table: &mut Settings,
    spaces: &Spaces,
    layout: &mut Layout,
) -> Result<(Gru, Vec<Column>), Error> {
    let expected = format!("a multiple of {}, up to 1024", Gru::ALIGNMENT);
    let is_valid = |size: &usize| (1..=1024).contains(size) && size.is_multiple_of(Gru::ALIGNMENT);
    let width = table.network().checked("memory", 64, &expected, is_valid)?;
    let embedding = table.network().count("embedding", 64, 1..=1024)?;
    let columns = [&Column::TRANSITION[..], &[Column::Done]].concat();
    Ok((Gru::new(layout, "memory.", Column::size(&columns, spaces), embedding, width), columns))
}
