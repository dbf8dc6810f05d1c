//! A belief under training: its parameters, the statistics of its inputs, and the trials that it learns from.

use std::sync::Arc;

use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Bound, Device, Layout, TrainState};
use rand::{Rng, RngExt};

use super::batch::Source;
use super::filter::{Believing, Filter};
use super::spec::WARM_UP_ITERATIONS;
use super::{Belief, BeliefSpec, Memory, Posterior, Replay, Steps, TrainedBy, TrialBatch, Updates};
use crate::data::{
    Archive, Column, Labelled, Queue, ReplayBuffer, RowFormat, Sampling, StoredTrial, TrialSample,
};
use crate::rollout::{Behaviour, ColumnSums, Episode, Standardiser};
use crate::tensors::{Loader, Saver};
use crate::vector::standard_normals;
use crate::workers::UpdateContext;

/// The whole trials of an iteration that measure the scales of the inputs.
const MEASURED_TRIALS: usize = 8;
/// The most that a posterior is checked on.
const CHECKED_TRIALS: usize = 32;
/// The steps that stand for a trial in SAC's updates, unless the critics train the belief.
const CONTEXT: Sampling = Sampling { early: 4, later: 12 };

/// The trials of this iteration, and earlier ones.
enum Store {
    Samples { sampling: Sampling, latest: Vec<TrialSample>, archive: Archive },
    Whole { keep_share: f64, latest: Vec<StoredTrial>, buffer: ReplayBuffer },
    Labelled { latest: Vec<Labelled>, queue: Queue },
}

impl Store {
    /// The trial for `place` in a minibatch: a latest one and an earlier one in turn.
    fn draw(&self, place: usize, rng: &mut impl Rng) -> Source<'_> {
        match (self, place % 2) {
            // A posterior that met the latest trials more often would learn them by heart.
            (Self::Labelled { queue, .. }, _) => Source::Labelled(queue.draw(rng)),
            (Self::Samples { archive, .. }, 1) => Source::Sample(archive.draw(rng)),
            (Self::Samples { latest, .. }, _) => Source::Sample(&latest[rng.random_range(0..latest.len())]),
            (Self::Whole { buffer, .. }, 1) if buffer.steps() > 0 => {
                Source::Whole(&buffer.draw(rng).episodes)
            }
            (Self::Whole { latest, .. }, _) => {
                Source::Whole(&latest[rng.random_range(0..latest.len())].episodes)
            }
        }
    }
}

pub(crate) struct Model {
    belief: Arc<dyn Belief>,
    pub spec: BeliefSpec,
    pub state: TrainState,
    standardiser: Standardiser,
    /// As the standardiser has it now.
    pub format: Arc<RowFormat>,
    store: Store,
}

impl Model {
    pub fn new(
        belief: Arc<dyn Belief>,
        layout: &Layout,
        spaces: &Spaces,
        sees_reward: bool,
        stream: Stream,
    ) -> Self {
        let spec = belief.spec();
        // What the first steps of a trial earn says most, and lies near the first batch's mean however good the policy
        // gets. A mean that followed the policy would keep moving what those rewards look like.
        let is_pinned = |&column: &Column| {
            vec![
                column != Column::Observation && spec.statistics_rate == 0.0;
                Column::size(&[column], spaces)
            ]
        };
        let standardiser = Standardiser::pinning(spec.columns.iter().flat_map(is_pinned).collect());
        let format = Arc::new(RowFormat::new(spaces, &spec.columns, sees_reward, &standardiser));
        let store = match spec.replay {
            Replay::Samples { sampling, archive } => Store::Samples {
                sampling,
                latest: vec![],
                archive: Archive::new(archive, sampling.rows() * format.size()),
            },
            Replay::Labelled => {
                let truths = if let Memory::Pools(pools) = spec.memory { pools.truths() } else { 1 };
                Store::Labelled {
                    latest: vec![],
                    queue: Queue::new(truths * spec.priors.len(), format.size()),
                }
            }
            Replay::Whole { capacity, keep_share } => {
                Store::Whole { keep_share, latest: vec![], buffer: ReplayBuffer::new(spaces, capacity) }
            }
        };
        Self {
            state: TrainState::new(layout, &layout.initial(&mut stream.rng())),
            belief,
            spec,
            standardiser,
            format,
            store,
        }
    }

    fn filter(&self) -> Filter {
        Filter {
            belief: self.belief.clone(),
            spec: self.spec.clone(),
            params: self.state.params.clone(),
            format: self.format.clone(),
        }
    }

    /// `policy`, seeing the latents after each observation.
    pub fn behaviour(&self, policy: Arc<dyn Behaviour>) -> Arc<dyn Behaviour> {
        Arc::new(Believing { policy, filter: self.filter() })
    }

    /// The mean deviation of the belief as some episodes ended, if it has moments.
    pub fn spread<'a>(&self, episodes: impl Iterator<Item = &'a Episode>) -> Option<f64> {
        self.filter().spread(episodes)
    }

    /// Keeps of an iteration's `trials` what [`Self::train`] needs.
    pub fn take(&mut self, trials: &[Vec<&Episode>], stream: Stream) {
        let mut rng = stream.rng();
        match &mut self.store {
            Store::Samples { sampling, latest, .. } => {
                let sample = |trial: &Vec<_>| {
                    TrialSample::new(&self.format, trial, *sampling, self.spec.step_decay(), &mut rng)
                };
                *latest = trials.iter().map(sample).collect();
            }
            Store::Whole { latest, .. } => {
                *latest = trials.iter().map(|trial| StoredTrial::new(0, trial)).collect()
            }
            Store::Labelled { latest, .. } => {
                let Memory::Pools(pools) = self.spec.memory else { return };
                *latest = trials.iter().flat_map(|trial| pools.labelled(trial, &mut rng)).collect();
            }
        }
    }

    /// Measures the scales of the inputs, and lowers the belief's own loss if it has one. Returns its figures.
    pub fn train(&mut self, context: UpdateContext) -> Vec<(&'static str, f64)> {
        let mut rng = context.stream.rng();
        let has_loss = self.spec.trained_by == TrainedBy::Loss;
        let mut sums = ColumnSums::default();
        match &mut self.store {
            Store::Samples { latest, archive, .. } => {
                latest.iter().for_each(|sample| sums.add_rows(&sample.rows, self.format.size()));
                latest.iter().filter(|_| has_loss).for_each(|sample| archive.offer(sample, &mut rng));
            }
            Store::Labelled { latest, queue } => {
                latest.iter().for_each(|trial| sums.add_rows(&trial.rows, self.format.size()));
                queue.extend(latest);
            }
            Store::Whole { latest, .. } => {
                let measured = latest.iter().step_by(latest.len().div_ceil(MEASURED_TRIALS));
                sums.add_rows(
                    &self.format.rows_of(measured.flat_map(|trial| &trial.episodes)),
                    self.format.size(),
                );
            }
        }
        self.standardiser.update(&sums, self.spec.statistics_rate);
        self.rescale();
        if !has_loss {
            return vec![];
        }
        let rows = self.spec.trials * self.store.draw(0, &mut context.stream.rng()).length(&self.format);
        let device = context.device_for(rows, &self.state.params);
        let checked = self.check(device, &mut rng);

        let iteration = self.standardiser.updates() as usize;
        let Updates { steps, lr } = self.belief.updates(iteration);
        let mut total = 0.0;
        for _ in 0..steps {
            let trials = (0..self.spec.trials).map(|place| self.store.draw(place, &mut rng)).collect();
            let gradient = device.gradient(&self.state.params, |params| {
                let padding = self.spec.padding();
                let mut batch = TrialBatch {
                    graph: params.graph(),
                    format: &self.format,
                    trials,
                    padding,
                    rng: &mut rng,
                };
                self.belief.loss(params, &mut batch)
            });
            total += self.state.apply_gradients(&gradient, context.lr_scale * lr);
        }
        if let Store::Whole { keep_share, latest, buffer } = &mut self.store {
            // The first trials are all kept. They are the ones that do not give their task away by their states.
            let share = if iteration <= WARM_UP_ITERATIONS { 1.0 } else { *keep_share };
            for _ in 0..(share * latest.len() as f64).ceil() as usize {
                buffer.push(latest.swap_remove(rng.random_range(0..latest.len())));
            }
        }
        checked.unwrap_or_else(|| vec![(self.spec.figure, -total / steps.max(1) as f64)])
    }

    /// How a posterior does on the latest trials.
    fn check(&self, device: &Device, rng: &mut (impl Rng + Send)) -> Option<Vec<(&'static str, f64)>> {
        let Store::Labelled { latest, .. } = &self.store else { return None };
        let trials = latest.iter().take(CHECKED_TRIALS).map(Source::Labelled).collect();
        Some(device.run(|graph| {
            let mut batch = TrialBatch { graph, format: &self.format, trials, padding: 0, rng };
            self.belief.check(graph.bind_frozen(&self.state.params), &mut batch)
        }))
    }

    fn rescale(&mut self) {
        let RowFormat { spaces, sees_reward, .. } = &*self.format;
        self.format = Arc::new(RowFormat::new(spaces, &self.spec.columns, *sees_reward, &self.standardiser));
    }

    /// A row of the posterior for each of `contexts`, from a few of their steps. The memory must be a sum.
    pub fn infer<'g>(&self, params: Bound<'g>, contexts: &[&[Episode]], rng: &mut impl Rng) -> Posterior<'g> {
        let graph = params.graph();
        // A belief that learns from a context of one size is asked for no other.
        let fixed = match (self.spec.trained_by, &self.store) {
            (TrainedBy::Critics { .. }, Store::Samples { sampling, .. }) => Some(*sampling),
            _ => None,
        };
        let sampling = fixed.unwrap_or(CONTEXT);
        let mut rows = Vec::new();
        let mut counts = Vec::new();
        for context in contexts {
            let sample = TrialSample::new(&self.format, &Vec::from_iter(*context), sampling, 1.0, rng);
            counts.extend((0..sampling.rows()).map(|row| fixed.map_or(sample.count(sampling, row), |_| 1.0)));
            rows.extend(sample.rows);
        }
        let evidence = self.belief.evidence(params, Steps::new(graph, &self.format, &mut rows))
            * graph.input(&counts, 1);
        let noise = standard_normals(contexts.len() * self.spec.latents, rng);
        self.belief.infer(params, evidence.sum_every(sampling.rows()), graph.input(&noise, self.spec.latents))
    }

    pub fn save(&self, saver: &mut Saver) {
        saver.train_state("model", &self.state);
        self.standardiser.save("model.inputs", saver);
        match (&self.store, self.spec.trained_by, saver.is_lean) {
            (Store::Samples { archive, .. }, TrainedBy::Loss, false) => archive.save(saver),
            (Store::Labelled { queue, .. }, _, false) => queue.save(saver),
            _ => {}
        }
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        loader.train_state("model", &mut self.state)?;
        self.standardiser.load("model.inputs", loader)?;
        self.rescale();
        match &mut self.store {
            Store::Samples { archive, .. } => archive.load(loader),
            Store::Labelled { queue, .. } => queue.load(loader),
            Store::Whole { .. } => Ok(()),
        }
    }

    pub fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        match (&mut self.store, self.spec.trained_by) {
            (Store::Whole { buffer, .. }, TrainedBy::Loss) => Some(buffer),
            _ => None,
        }
    }
}
