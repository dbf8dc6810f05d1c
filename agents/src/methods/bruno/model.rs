//! Trains the model of rewards, on this iteration's steps and on the first ones of the run.

use quickpaw_bayes::{Adam, Bruno, Device, RealNvp, Sequences};
use quickpaw_envs::{Error, Spaces, Stream};
use rand::{Rng, RngExt};

use super::belief::Filter;
use super::settings::BrunoSettings;
use crate::data::{transition_size, write_step};
use crate::rollout::{ColumnSums, Episode, Standardiser};
use crate::tensors::{Loader, Saver};
use crate::vector::{storable, widen};

/// Steps that the model may see of each batch of a task.
const POOL: usize = 256;
/// Tasks in the archive, and steps of each.
const ARCHIVE_TASKS: usize = 64;
const ARCHIVE_STEPS: usize = 48;
/// Sequences in a minibatch, and steps in each. The first two come from the archive.
const SEQUENCES: usize = 8;
const SEQUENCE_STEPS: usize = 32;
/// The most steps that the rest of a sequence is predicted from.
const MOST_GIVEN: usize = 16;
/// The least weight of an iteration in the statistics of the model's inputs.
const STATISTICS_RATE: f64 = 0.02;
/// Times the usual steps, in the first iteration. With the falling rate, this settles what a belief
/// means before the policy learns to read it.
const WARM_UP: usize = 20;
/// The step of Adam at which its rate has halved.
const HALF_RATE_STEP: f64 = 3000.0;

pub(super) struct Model {
    settings: BrunoSettings,
    bruno: Bruno,
    adam: Adam,
    standardiser: Standardiser,
    /// Steps of the nearly random first policies. A good policy gives its task away by its states,
    /// and with those alone the model would stop reading the reward.
    archive: Vec<f32>,
    archived: usize,
}

/// Transitions drawn from one batch of one task, a row each, as often as they weigh in a belief.
pub(super) fn pool(spaces: &Spaces, episodes: &[Episode], decay: f64, stream: Stream) -> Vec<f32> {
    let mut rng = stream.rng();
    let mut rows = Vec::new();
    for episode in episodes.iter().cycle().take(POOL) {
        let step = draw_step(episode.rewards.len(), decay, &mut rng);
        write_step(spaces, episode, step, &mut rows);
    }
    rows
}

/// One of `steps`, each `decay` times as likely as the one before.
fn draw_step(steps: usize, decay: f64, rng: &mut impl Rng) -> usize {
    if decay == 1.0 {
        return rng.random_range(0..steps);
    }
    let left = 1.0 - rng.random::<f64>() * (1.0 - decay.powf(steps as f64));
    (left.log(decay) as usize).min(steps - 1)
}

impl Model {
    pub fn new(settings: BrunoSettings, spaces: &Spaces, device: &Device, stream: Stream) -> Self {
        let width = transition_size(spaces);
        let flow = RealNvp::new(settings.latents(), width - 1, settings.couplings, settings.width);
        let mut bruno = Bruno::new(flow, device, &mut stream.rng());
        bruno.parameters = storable(&bruno.parameters);
        let adam = Adam::new(bruno.parameters.len());
        let archive = vec![0.0; ARCHIVE_TASKS * ARCHIVE_STEPS * width];
        Self { settings, bruno, adam, standardiser: Standardiser::new(width), archive, archived: 0 }
    }

    /// An estimate of the bytes that it takes, with the pools of `tasks`.
    pub fn memory(settings: BrunoSettings, spaces: &Spaces, tasks: f64) -> f64 {
        let size = transition_size(spaces) as f64;
        let width = settings.width as f64;
        let layers = (settings.couplings + 1) as f64 * (width + 3.0 * settings.latents() as f64) + size;
        size * (12.0 * POOL as f64 * tasks + 40.0 * (ARCHIVE_TASKS * ARCHIVE_STEPS) as f64)
            + layers * (100.0 * width + 1e4)
    }

    fn width(&self) -> usize {
        1 + self.bruno.flow().label_size
    }

    pub fn filter(&self) -> Filter {
        Filter::new(&self.bruno, &self.standardiser, self.settings.step_decay)
    }

    /// Takes each task's pools, of which the first is from the prior belief. Returns the mean
    /// log-likelihood of a step, per dimension.
    pub fn train(&mut self, tasks: &[Vec<Vec<f32>>], stream: Stream) -> f64 {
        let width = self.width();
        let mut sums = ColumnSums::default();
        let mut rng = stream.rng();
        tasks.iter().flatten().for_each(|pool| sums.add_rows(pool, width));
        self.standardiser.update(&sums, STATISTICS_RATE);
        for (room, pools) in
            self.archive.chunks_exact_mut(ARCHIVE_STEPS * width).skip(self.archived).zip(tasks)
        {
            room.copy_from_slice(&pools[0][..room.len()]);
            self.archived += 1;
        }
        let filter = self.filter();
        let mut total = 0.0;
        let steps = self.settings.model_steps * if self.adam.steps == 0 { WARM_UP } else { 1 };
        for _ in 0..steps {
            let rate = self.settings.model_lr / (1.0 + (f64::from(self.adam.steps) / HALF_RATE_STEP).powi(2));
            let sequences = self.minibatch(&filter, tasks, &mut rng);
            total += self.bruno.train(&sequences, &mut self.adam, rate);
        }
        self.bruno.parameters = storable(&self.bruno.parameters);
        self.adam.moments = self.adam.moments.each_ref().map(|moment| storable(moment));
        // Beyond this the count no longer matters, and an `f32` still holds it.
        self.adam.steps = self.adam.steps.min(1 << 20);
        total / steps as f64
    }

    fn minibatch(&self, filter: &Filter, tasks: &[Vec<Vec<f32>>], rng: &mut impl Rng) -> Sequences {
        let width = self.width();
        let mut values = Vec::new();
        let mut labels = Vec::new();
        for sequence in 0..SEQUENCES {
            let pools: Vec<&[f32]> = match sequence {
                0 | 1 => Vec::from_iter(
                    self.archive.chunks(ARCHIVE_STEPS * width).nth(rng.random_range(0..self.archived)),
                ),
                _ => tasks[rng.random_range(0..tasks.len())].iter().map(Vec::as_slice).collect(),
            };
            // Without repeats: a step that is given must not be predicted too.
            let size = pools[0].len() / width;
            for index in rand::seq::index::sample(rng, pools.len() * size, SEQUENCE_STEPS) {
                filter.split(
                    &pools[index / size][index % size * width..][..width],
                    rng,
                    [&mut values, &mut labels],
                );
            }
        }
        let given = (0..SEQUENCES).map(|_| rng.random_range(0..=MOST_GIVEN)).collect();
        Sequences { observations: widen(&values), labels: widen(&labels), given }
    }

    pub fn save(&self, saver: &mut Saver) {
        saver.row("model.parameters", &self.bruno.parameters);
        saver.row("model.adam.mean", &self.adam.moments[0]);
        saver.row("model.adam.square", &self.adam.moments[1]);
        saver.matrix("model.archive", self.width(), &self.archive);
        saver.row("model.counts", &[self.adam.steps.into(), self.archived as f64]);
        self.standardiser.save("model.inputs", saver);
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        let size = self.bruno.parameters.len();
        self.bruno.parameters = loader.row("model.parameters", size)?;
        self.adam.moments = [loader.row("model.adam.mean", size)?, loader.row("model.adam.square", size)?];
        self.archive =
            loader.matrix("model.archive", [ARCHIVE_TASKS * ARCHIVE_STEPS, self.width()])?.to_vec();
        let counts = loader.row("model.counts", 2)?;
        self.adam.steps = counts[0] as u32;
        self.archived = (counts[1] as usize).min(ARCHIVE_TASKS);
        self.standardiser.load("model.inputs", loader)
    }
}
