//! The model of tasks: the encoder, the flow and the decoders, and their training.

use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Layout, Mlp, Params, View};
use rand::Rng;

use super::super::settings::{DamsSettings, SamplerKind};
use super::acting::{Particles, Posterior};
use super::elbo::Elbo;
use super::encoder::{Vote, encoder};
use super::flow::{Flow, FlowTrace};
use super::minibatch::{Goal, Minibatch};
use crate::data::{Archive, Digest, Kept};
use crate::learner::{Lesson, PARAMETER, ReplayModel, TaskModel, Workload};
use crate::models::{Decoder, Fitted};
use crate::optim::{Diagnostics, Loss, draw_weights};
use crate::rollout::{Episode, Slot};
use crate::tensors::{Loader, Saver};

/// The shapes of the model's networks.
#[derive(Clone)]
pub(super) struct Networks {
    pub layout: Layout,
    pub encoder: Mlp,
    pub flow: Flow,
    /// That of the reward, and that of the change of the observation unless it has no weight.
    pub decoders: Vec<Decoder>,
    pub sampler: SamplerKind,
    pub kl_weight: f64,
    pub goal: Goal,
}

impl Networks {
    fn new(settings: &DamsSettings, spaces: &Spaces, episodes: usize) -> Self {
        let &DamsSettings { latents, features, width, sampler, kl_weight, dynamics_weight, .. } = settings;
        let channels = latents + if sampler == SamplerKind::Niaf { features } else { 0 };
        let mut layout = Layout::default();
        let encoder = encoder(&mut layout, Digest::row_size(spaces), width, channels);
        let flow = Flow::new(&mut layout, latents, channels);
        let decoders = Decoder::all(&mut layout, spaces, [width, latents], dynamics_weight);
        Self {
            layout,
            encoder,
            flow,
            decoders,
            sampler,
            kl_weight,
            goal: Goal::new(settings, spaces, episodes),
        }
    }

    fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        let mut values = vec![0.0; self.layout.size()];
        draw_weights(&self.encoder, &self.layout, 0.1, rng, &mut values);
        values[self.flow.range(&self.layout)].copy_from_slice(&match self.goal {
            Goal::Predictive => self.flow.niaf.initial(rng),
            Goal::Posterior { .. } => self.flow.niaf.initial_for_modes(rng),
        });
        self.decoders
            .iter()
            .for_each(|decoder| draw_weights(&decoder.mlp, &self.layout, 0.3, rng, &mut values));
        values
    }

    pub fn latents(&self) -> usize {
        self.flow.niaf.dimensions()
    }

    /// The latents and the features.
    pub fn channels(&self) -> usize {
        self.flow.niaf.context() / 2
    }

    pub fn has_flow(&self) -> bool {
        self.sampler == SamplerKind::Niaf
    }

    /// Whether the energy score trains the flow. Its particles are then `Γ + G(ε)`, whatever `σ` is.
    pub fn is_scored(&self) -> bool {
        self.has_flow() && matches!(self.goal, Goal::Posterior { .. })
    }

    /// Shapes the noise of the trace's inputs: by the flow, or not at all for a Gaussian posterior.
    pub fn draw(&self, params: &Params, trace: &mut FlowTrace) {
        if self.has_flow() {
            return self.flow.forward(params, trace);
        }
        for (row, outputs) in trace.outputs.chunks_exact_mut(self.latents()).enumerate() {
            outputs.copy_from_slice(&trace.inputs.row(row)[..self.latents()]);
        }
    }
}

/// An estimate of the bytes that the model takes.
pub(crate) fn memory(settings: &DamsSettings, workload: &Workload) -> f64 {
    let networks = Networks::new(settings, workload.spaces, workload.settings.shared.inner_steps + 1);
    let mlps = [&networks.encoder, &networks.flow.made]
        .into_iter()
        .chain(networks.decoders.iter().map(|own| &own.mlp));
    let units: usize = mlps.flat_map(|mlp| &mlp.widths).map(|width| width + 16).sum();
    let [sequences, length] = networks.goal.shape();
    let archive = Archive::new(settings.archive, workload.spaces, networks.goal.kept());
    PARAMETER * networks.layout.size() as f64
        + (6 * sequences * length * units) as f64
        + archive.memory(workload.tasks * workload.episodes)
}

pub(crate) struct Model {
    settings: DamsSettings,
    spaces: Spaces,
    networks: Networks,
    pub fitted: Fitted,
    archive: Archive,
}

impl Model {
    /// The model for trials of so many `episodes`.
    pub fn new(settings: DamsSettings, spaces: &Spaces, episodes: usize, stream: Stream) -> Self {
        let networks = Networks::new(&settings, spaces, episodes);
        let values = networks.initial(&mut stream.rng());
        Self {
            settings,
            spaces: spaces.clone(),
            fitted: Fitted::new(&networks.layout, &values, spaces, Digest::row_size(spaces)),
            archive: Archive::new(settings.archive, spaces, networks.goal.kept()),
            networks,
        }
    }

    /// The loss on three sequences of `numbers`, which gives as many as it is asked for, for checks.
    pub fn loss(&self, mut numbers: impl FnMut(usize) -> Vec<f32>) -> impl Loss {
        let rows = 3 * self.networks.goal.shape()[1];
        let size = Digest::row_size(&self.spaces);
        let positive = |numbers: Vec<f32>| numbers.into_iter().map(f32::abs).collect();
        let batch = Minibatch {
            context: numbers(rows * size),
            counts: positive(numbers(rows)),
            targets: numbers(rows * size),
            noise: numbers(rows * self.settings.latents),
            scored: positive(numbers(rows)),
        };
        Elbo::new(&self.networks, batch)
    }
}

impl TaskModel for Model {
    type Filter = Posterior;
    type Digest = Digest;

    fn filter(&self) -> Posterior {
        Posterior {
            networks: self.networks.clone(),
            params: self.fitted.descent.params.clone(),
            spaces: self.spaces.clone(),
            scales: self.fitted.scales(self.settings.centre_rewards),
            within_episode: self.settings.within_episode,
        }
    }

    fn digest(&self, trial: &[&Episode], stream: Stream) -> Digest {
        Digest::new(&self.spaces, trial, self.networks.goal.kept(), stream)
    }

    fn train(&mut self, digests: Vec<Digest>, Lesson { device, share, stream, .. }: Lesson) -> Diagnostics {
        let mut rng = stream.rng();
        digests.iter().for_each(|digest| self.archive.offer(digest, &mut rng));
        self.fitted.measure(digests.iter().map(|digest| &digest.rows[..]));
        let (steps, rate) = self.fitted.plan(self.settings.fit, share);
        let scales = self.fitted.scales(self.settings.centre_rewards);
        let goal = self.networks.goal;
        let mut minibatch = || {
            let mut batch = Minibatch::default();
            for sequence in 0..goal.shape()[0] {
                batch.push(
                    goal,
                    self.archive.draw(&digests, sequence, &mut rng),
                    self.settings.latents,
                    &mut rng,
                );
            }
            scales.apply(&mut batch.context);
            scales.apply(&mut batch.targets);
            batch
        };
        let mut elbo = Elbo::new(&self.networks, minibatch());
        let mut total = self.fitted.descent.step(&mut elbo, device, rate);
        for _ in 1..steps {
            elbo.batch = minibatch();
            total += self.fitted.descent.step(&mut elbo, device, rate);
        }
        vec![("elbo", -total / steps as f64)]
    }

    fn save(&self, saver: &mut Saver) {
        self.fitted.save(saver);
    }

    fn save_archive(&self, saver: &mut Saver) {
        self.archive.save(saver);
    }

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.fitted.load(loader)?;
        self.archive.load(loader)
    }
}

impl ReplayModel for Model {
    type Inference = ();

    fn inference(&self, _shards: usize, _tasks: usize) {}

    fn infer(&self, (): &mut (), contexts: &[&[Episode]], stream: Stream) -> Vec<f32> {
        const KEPT: Kept = Kept { early: 4, later: 12 };
        let Networks { encoder, .. } = &self.networks;
        let params = &self.fitted.descent.params;
        let scales = self.fitted.scales(self.settings.centre_rewards);
        let mut trace = encoder.trace(KEPT.rows());
        let memory = |(task, context): (usize, &&[Episode])| {
            let mut digest = Digest::new(&self.spaces, &Vec::from_iter(*context), KEPT, stream.at(task));
            scales.apply(&mut digest.rows);
            let rows = View::dense(&digest.rows, encoder.widths[0]);
            let outputs = encoder.forward(params, rows, &mut trace);
            let mut sums = vec![[0.0; 2]; self.networks.channels()];
            for (channel, sums) in sums.iter_mut().enumerate() {
                for row in 0..KEPT.rows() {
                    let vote = Vote::new(outputs.row(row), channel, rows.row(row));
                    Vote { weight: vote.weight * digest.count(KEPT, row), ..vote }.add_to(sums);
                }
            }
            sums.concat()
        };
        let memories: Vec<_> = contexts.iter().enumerate().map(memory).collect();
        let slots =
            memories.iter().enumerate().map(|(task, memory)| Slot::new(task, 0, stream.at(task), memory));
        let particles = Particles::new(&self.networks, params, &Vec::from_iter(slots));
        (0..contexts.len()).flat_map(|task| particles.latents(task)).collect()
    }
}
