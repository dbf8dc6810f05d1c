//! BRUNO's process with a covariance that depends on the labels.
//!
//! In the plain process every two steps have the same covariance, so a step counts the same whatever was
//! tried in it, and the flow must stretch a few latents over all that rewards can mean. Here a network gives
//! a mean `m`, a noise `s` and features `ψ` of each step's label `h`, which is the transition but for its reward:
//!
//! ```text
//! r = m(h) + ψ(h)·w + s(h) ε        w ~ N(0, I) for each task
//! ```
//!
//! The steps are still exchangeable, and the posterior of `w` is exact and recursive. It is the belief.

mod likelihood;
mod posterior;

use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Activation, Layout, Mlp};

use self::likelihood::Likelihood;
use self::posterior::Kernel;
use super::BrunoSettings;
use crate::data::{Archive, Digest, Kept, transition_size};
use crate::learner::{Lesson, PARAMETER, TaskModel, Workload};
use crate::models::{Fit, Fitted};
use crate::optim::{Diagnostics, Loss, draw_weights};
use crate::rollout::Episode;
use crate::tensors::{Loader, Saver};

/// Trials in a minibatch, and in the archive.
const TRIALS: usize = 16;
const ARCHIVE: usize = 1024;
/// How many times `model_steps` the first iterations take.
const WARM_UP: usize = 10;

fn network(layout: &mut Layout, width: usize, features: usize, spaces: &Spaces) -> Mlp {
    Mlp::new(
        layout,
        "kernel.",
        vec![transition_size(spaces) - 1, width, width, 2 + features],
        Activation::Relu,
    )
}

/// An estimate of the bytes that the model takes.
pub(super) fn memory(settings: &BrunoSettings, features: usize, workload: &Workload) -> f64 {
    let mut layout = Layout::default();
    let units: usize = network(&mut layout, settings.width, features, workload.spaces).widths.iter().sum();
    let trials = workload.tasks * workload.episodes;
    PARAMETER * layout.size() as f64
        + (12 * TRIALS * Kept::FEW.rows() * units) as f64
        + 16.0 * workload.rounds * trials * (features * features) as f64
        + Archive::new(ARCHIVE, workload.spaces, Kept::FEW).memory(trials)
}

pub(crate) struct Model {
    spaces: Spaces,
    network: Mlp,
    layout: Layout,
    fit: Fit,
    pub fitted: Fitted,
    archive: Archive,
}

impl Model {
    pub fn new(settings: &BrunoSettings, features: usize, spaces: &Spaces, stream: Stream) -> Self {
        let mut layout = Layout::default();
        let network = network(&mut layout, settings.width, features, spaces);
        let mut values = vec![0.0; layout.size()];
        draw_weights(&network, &layout, 0.2, &mut stream.rng(), &mut values);
        Self {
            spaces: spaces.clone(),
            fit: Fit { steps: settings.model_steps, lr: settings.model_lr, warm_up: WARM_UP },
            fitted: Fitted::new(&layout, &values, spaces, Digest::row_size(spaces)),
            archive: Archive::new(ARCHIVE, spaces, Kept::FEW),
            network,
            layout,
        }
    }

    /// The loss on two trials of `numbers`, which gives as many as it is asked for, for checks.
    pub fn loss(&self, numbers: impl FnOnce(usize) -> Vec<f32>) -> impl Loss {
        let mut loss = Likelihood::new(&self.network, &self.layout, 2, 9);
        loss.rows = numbers(2 * 9 * Digest::row_size(&self.spaces));
        loss
    }
}

impl TaskModel for Model {
    type Filter = Kernel;
    type Digest = Digest;

    fn filter(&self) -> Kernel {
        Kernel {
            network: self.network.clone(),
            params: self.fitted.descent.params.clone(),
            scales: self.fitted.scales(true),
            spaces: self.spaces.clone(),
        }
    }

    fn digest(&self, trial: &[&Episode], stream: Stream) -> Digest {
        Digest::new(&self.spaces, trial, Kept::FEW, stream)
    }

    fn train(&mut self, digests: Vec<Digest>, Lesson { device, share, stream, .. }: Lesson) -> Diagnostics {
        let mut rng = stream.rng();
        digests.iter().for_each(|digest| self.archive.offer(digest, &mut rng));
        self.fitted.measure(digests.iter().map(|digest| &digest.rows[..]));
        let (steps, rate) = self.fitted.plan(self.fit, share);
        let scales = self.fitted.scales(true);
        let mut loss = Likelihood::new(&self.network, &self.layout, TRIALS, Kept::FEW.rows());
        let mut total = 0.0;
        for _ in 0..steps {
            loss.rows.clear();
            (0..TRIALS)
                .for_each(|place| loss.rows.extend(&self.archive.draw(&digests, place, &mut rng).rows));
            scales.apply(&mut loss.rows);
            total += self.fitted.descent.step(&mut loss, device, rate);
        }
        vec![("model_log_likelihood", -total / steps as f64)]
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
