//! What training changes of a model that reads transitions: its parameters, and the scales of its inputs.

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::Layout;

use crate::optim::Descent;
use crate::rollout::{ColumnSums, Standardiser};
use crate::tensors::{Loader, Saver};

/// Deviations beyond which a transition's numbers are cut off.
const LIMIT: f32 = 10.0;
/// The first iterations take many more steps, at a higher rate. That settles what a belief means
/// before the policy learns to read it.
const WARM_UP_ITERATIONS: f32 = 8.0;
const WARM_UP_RATE: f64 = 2.0;

/// How much a model learns in an iteration.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Fit {
    pub steps: usize,
    pub lr: f64,
    /// How many times `steps` the first iterations take.
    pub warm_up: usize,
}

impl Fit {
    /// This, overridden by what `table` gives.
    pub fn overridden(self, table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            steps: table.count("model_steps", self.steps, 1..=100_000)?,
            lr: table.number("model_lr", self.lr, 0.0..=0.1)?,
            warm_up: table.count("warm_up", self.warm_up, 1..=1000)?,
        })
    }
}

/// The `(mean, factor)` of each number of a row.
pub(crate) struct Scales(Vec<(f32, f32)>);

impl Scales {
    /// Standardises rows.
    pub fn apply(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.0.len()) {
            for (value, (mean, factor)) in row.iter_mut().zip(&self.0) {
                *value = ((*value - mean) * factor).clamp(-LIMIT, LIMIT);
            }
        }
    }

    /// What rewards are multiplied by.
    pub fn of_rewards(&self) -> f32 {
        self.0[0].1
    }
}

pub(crate) struct Fitted {
    pub descent: Descent,
    standardiser: Standardiser,
    /// The numbers in a row, which starts with a transition.
    row_size: usize,
    observation_size: usize,
}

impl Fitted {
    pub fn new(layout: &Layout, values: &[f64], spaces: &Spaces, row_size: usize) -> Self {
        Self {
            descent: Descent::new(layout.clone(), values),
            standardiser: Standardiser::new(row_size),
            row_size,
            observation_size: spaces.observation_size,
        }
    }

    /// Takes an iteration's rows into the statistics.
    pub fn measure<'a>(&mut self, parts: impl IntoIterator<Item = &'a [f32]>) {
        let mut sums = ColumnSums::default();
        parts.into_iter().for_each(|rows| sums.add_rows(rows, self.row_size));
        self.standardiser.update(&sums, 0.0);
    }

    /// The observation is centred, and perhaps the reward. The sign of an action or a change has a meaning.
    pub fn scales(&self, centre_rewards: bool) -> Scales {
        let mut maps: Vec<_> = self.standardiser.uncentred_maps().collect();
        let first = usize::from(!centre_rewards);
        let end = 1 + self.observation_size;
        maps.splice(first..end, self.standardiser.maps().take(end).skip(first));
        Scales(maps)
    }

    pub fn is_warming_up(&self) -> bool {
        self.standardiser.updates() <= WARM_UP_ITERATIONS
    }

    /// Adam's steps and its rate in the iteration just measured, of whose rates the schedule leaves `share`.
    pub fn plan(&self, fit: Fit, share: f64) -> (usize, f64) {
        match self.is_warming_up() {
            true => (fit.steps * fit.warm_up, share * fit.lr * WARM_UP_RATE),
            false => (fit.steps, share * fit.lr),
        }
    }

    pub fn save(&self, saver: &mut Saver) {
        self.descent.save("model", saver);
        self.standardiser.save("model.inputs", saver);
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.descent.load("model", loader)?;
        self.standardiser.load("model.inputs", loader)
    }
}
