//! The model of tasks: the encoder, the flow and the decoders, and their training.

use quickpaw_bayes::Device;
use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Layout, Mlp, Params};
use rand::{Rng, RngExt};

use super::super::settings::{DamsSettings, SamplerKind};
use super::decoder::Decoder;
use super::elbo::Elbo;
use super::encoder::{encoder, row_size};
use super::flow::{Flow, FlowTrace};
use super::trials::{Archive, Digest, Minibatch, SEQUENCE, SEQUENCES};

use crate::learner::PARAMETER;
use crate::optim::{Descent, Diagnostics, Loss, draw_weights};
use crate::rollout::{ColumnSums, Standardiser};
use crate::tensors::{Loader, Saver};

/// Deviations beyond which a transition's numbers are cut off.
const LIMIT: f32 = 10.0;
/// The first iterations take many more steps, at a higher rate. That settles what a belief means
/// before the policy learns to read it.
const WARM_UP_ITERATIONS: f32 = 8.0;

const WARM_UP_RATE: f64 = 2.0;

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
}

impl Networks {
    fn new(settings: &DamsSettings, spaces: &Spaces) -> Self {
        let &DamsSettings { latents, width, sampler, kl_weight, dynamics_weight, .. } = settings;
        let size = row_size(spaces);
        // The decoders must not see `Δr`, which gives the reward away.
        let end = size - 1;
        let change = end - spaces.observation_size;
        let mut layout = Layout::default();
        let encoder = encoder(&mut layout, size, width, latents);
        let flow = Flow::new(&mut layout, latents);
        let mut decoders = vec![Decoder::new(&mut layout, "reward", [1..end, 0..1], [width, latents], 1.0)];
        if dynamics_weight > 0.0 {
            let columns = [1..change, change..end];
            decoders.push(Decoder::new(&mut layout, "dynamics", columns, [width, latents], dynamics_weight));
        }
        Self { layout, encoder, flow, decoders, sampler, kl_weight }
    }

    fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        let mut values = vec![0.0; self.layout.size()];
        draw_weights(&self.encoder, &self.layout, 0.1, rng, &mut values);
        values[self.flow.range(&self.layout)].copy_from_slice(&self.flow.niaf.initial(rng));
        self.decoders
            .iter()
            .for_each(|decoder| draw_weights(&decoder.mlp, &self.layout, 0.3, rng, &mut values));
        values
    }

    pub fn latents(&self) -> usize {
        self.flow.niaf.dimensions()
    }

    pub fn has_flow(&self) -> bool {
        self.sampler == SamplerKind::Niaf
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

/// An estimate of the bytes that the model takes, in an iteration of `trials`.
pub(crate) fn memory(settings: &DamsSettings, spaces: &Spaces, trials: f64) -> f64 {
    let networks = Networks::new(settings, spaces);
    let mlps = [&networks.encoder, &networks.flow.made]
        .into_iter()
        .chain(networks.decoders.iter().map(|own| &own.mlp));
    let units: usize = mlps.flat_map(|mlp| &mlp.widths).map(|width| width + 16).sum();
    PARAMETER * networks.layout.size() as f64
        + (6 * SEQUENCES * SEQUENCE * units) as f64
        + Archive::new(settings.archive).memory(spaces, trials)
}

/// The model at fixed parameters, for acting.
pub(super) struct Posterior {
    pub networks: Networks,
    pub params: Params,
    pub spaces: Spaces,
    pub scales: Scales,
}

/// The `(mean, factor)` of each number of a transition.
pub(super) struct Scales(Vec<(f32, f32)>);

impl Scales {
    /// Standardises rows of transitions.
    pub fn apply(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.0.len()) {
            for (value, (mean, factor)) in row.iter_mut().zip(&self.0) {
                *value = ((*value - mean) * factor).clamp(-LIMIT, LIMIT);
            }
        }
    }
}

pub(crate) struct Model {
    settings: DamsSettings,
    spaces: Spaces,
    networks: Networks,
    pub descent: Descent,
    standardiser: Standardiser,
    archive: Archive,
}

impl Model {
    pub fn new(settings: DamsSettings, spaces: &Spaces, stream: Stream) -> Self {
        let networks = Networks::new(&settings, spaces);
        Self {
            settings,
            spaces: spaces.clone(),
            descent: Descent::new(networks.layout.clone(), &networks.initial(&mut stream.rng())),
            networks,
            standardiser: Standardiser::new(row_size(spaces)),
            archive: Archive::new(settings.archive),
        }
    }

    /// The observation is centred, and perhaps the reward. The sign of an action or a change has a meaning.
    fn scales(&self) -> Scales {
        let mut maps: Vec<_> = self.standardiser.uncentred_maps().collect();
        let first = usize::from(!self.settings.centre_rewards);
        let end = 1 + self.spaces.observation_size;
        maps.splice(first..end, self.standardiser.maps().take(end).skip(first));
        Scales(maps)
    }

    pub(super) fn posterior(&self) -> Posterior {
        let params = self.descent.params.clone();
        Posterior {
            networks: self.networks.clone(),
            params,
            spaces: self.spaces.clone(),
            scales: self.scales(),
        }
    }

    /// Takes Adam's steps at `share` of the rate, on an iteration's trials and on the archive.
    pub(super) fn train(
        &mut self,
        digests: &[Digest],
        device: Option<&Device>,
        share: f64,
        stream: Stream,
    ) -> Diagnostics {
        let mut rng = stream.rng();
        let mut sums = ColumnSums::default();
        for digest in digests {
            sums.add_rows(&digest.rows, row_size(&self.spaces));
            self.archive.offer(digest, &mut rng);
        }
        self.standardiser.update(&sums, 0.0);
        let is_warming_up = self.standardiser.updates() <= WARM_UP_ITERATIONS;
        let steps = self.settings.model_steps * if is_warming_up { self.settings.warm_up } else { 1 };
        let rate = share * self.settings.model_lr * if is_warming_up { WARM_UP_RATE } else { 1.0 };
        let scales = self.scales();
        let mut minibatch = || {
            let mut batch = Minibatch::default();
            for sequence in 0..SEQUENCES {
                let source = if sequence % 2 == 0 { digests } else { &self.archive.digests };
                batch.push(&source[rng.random_range(0..source.len())], self.settings.latents, &mut rng);
            }
            scales.apply(&mut batch.context);
            scales.apply(&mut batch.targets);
            batch
        };
        let mut elbo = Elbo::new(&self.networks, minibatch());
        let mut total = self.descent.step(&mut elbo, device, rate);
        for _ in 1..steps {
            elbo.batch = minibatch();
            total += self.descent.step(&mut elbo, device, rate);
        }
        vec![("elbo", -total / steps as f64)]
    }

    /// The loss on three sequences of `numbers`, which gives as many as it is asked for, for checks.
    pub fn loss(&self, mut numbers: impl FnMut(usize) -> Vec<f32>) -> impl Loss {
        let rows = 3 * SEQUENCE;
        let batch = Minibatch {
            context: numbers(rows * row_size(&self.spaces)),
            counts: numbers(rows).iter().map(|number| number.abs()).collect(),
            targets: numbers(rows * row_size(&self.spaces)),
            noise: numbers(rows * self.settings.latents),
        };
        Elbo::new(&self.networks, batch)
    }

    pub fn save(&self, saver: &mut Saver) {
        self.descent.save("model", saver);
        self.standardiser.save("model.inputs", saver);
    }

    pub fn save_archive(&self, saver: &mut Saver) {
        self.archive.save(&self.spaces, saver);
    }

    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.descent.load("model", loader)?;
        self.standardiser.load("model.inputs", loader)?;
        self.archive.load(&self.spaces, loader)
    }
}
