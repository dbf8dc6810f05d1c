//! PEARL (Rakelly et al. 2019). An encoder turns each transition into a Gaussian factor, and their product
//! is the posterior of the task's latents `z`. An episode acts on one `z`, which is drawn as it begins. SAC
//! trains the policy, and the encoder learns from the loss of SAC's Q networks.

mod acting;
mod encoder;

use quickpaw_bayes::Device;
use quickpaw_envs::{Error, Settings, Spaces, Stream};
use quickpaw_nn::{Activation, Layout, Mlp, Params};

use self::acting::Posterior;
use self::encoder::Encoding;
use crate::data::{Digest, Kept, transition_size};
use crate::learner::{
    Agent, Learner, Lesson, Method, OffPolicy, OptimizerKind, PARAMETER, Recipe, ReplayModel, Shared,
    TaskModel, Workload,
};
use crate::models::Fitted;
use crate::optim::{Diagnostics, Loss, draw_weights};
use crate::policy::Network;
use crate::rollout::Episode;
use crate::tensors::{Loader, Saver};
use crate::vector::standard_normals;

pub(super) fn method() -> Method {
    Method::of_recipe("pearl", PearlSettings::read)
}

/// The keys of `[agent.pearl]` that no other method has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct PearlSettings {
    latents: usize,
    /// The encoder's hidden layers, and the units in each.
    depth: usize,
    width: usize,
    /// The transitions that a task is inferred from in an update.
    context: usize,
    /// Whether the encoder reads the change of the observation too.
    sees_change: bool,
    kl_weight: f64,
    model_lr: f64,
}

impl PearlSettings {
    pub fn read(table: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            latents: table.count("latents", 5, 1..=64)?,
            depth: table.count("depth", 2, 1..=16)?,
            width: table.count("width", 64, 1..=1024)?,
            context: table.count("context", 32, 1..=10_000)?,
            sees_change: table.flag("sees_change", true)?,
            kl_weight: table.number("kl_weight", 0.001, 0.0..=100.0)?,
            model_lr: table.number("model_lr", 1e-3, 0.0..=0.1)?,
        })
    }

    fn encoder(&self, layout: &mut Layout, spaces: &Spaces) -> Mlp {
        let inputs = transition_size(spaces) - if self.sees_change { 0 } else { spaces.observation_size };
        let widths = [vec![inputs], vec![self.width; self.depth], vec![2 * self.latents]].concat();
        Mlp::new(layout, "encoder.", widths, Activation::Relu)
    }
}

impl Recipe for PearlSettings {
    fn agent(&self, learner: Learner) -> Box<dyn Agent> {
        let model = Model::new(*self, &learner.spaces, learner.stream.named("model"));
        Box::new(OffPolicy::new(learner, model))
    }

    fn network(&self, plain: Network) -> Network {
        plain.with_inputs(plain.input_size() + self.latents)
    }

    fn optimizers(&self) -> &'static [OptimizerKind] {
        &[OptimizerKind::Sac]
    }

    fn inner_steps(&self, shared: &Shared) -> usize {
        shared.inner_steps
    }

    fn memory(&self, workload: &Workload) -> f64 {
        let mut layout = Layout::default();
        let units: usize = self.encoder(&mut layout, workload.spaces).widths.iter().sum();
        PARAMETER * layout.size() as f64 + (12 * units * self.context * workload.settings.sac.tasks) as f64
    }
}

pub(crate) struct Model {
    settings: PearlSettings,
    spaces: Spaces,
    pub fitted: Fitted,
    encoder: Mlp,
}

impl Model {
    pub fn new(settings: PearlSettings, spaces: &Spaces, stream: Stream) -> Self {
        let mut layout = Layout::default();
        let encoder = settings.encoder(&mut layout, spaces);
        let mut values = vec![0.0; layout.size()];
        draw_weights(&encoder, &layout, 0.3, &mut stream.rng(), &mut values);
        Self {
            settings,
            spaces: spaces.clone(),
            fitted: Fitted::new(&layout, &values, spaces, Digest::row_size(spaces)),
            encoder,
        }
    }

    /// The loss on `numbers`, which gives as many as it is asked for, for checks.
    pub fn loss(&self, tasks: usize, mut numbers: impl FnMut(usize) -> Vec<f32>) -> impl Loss {
        let mut encoding = self.inference(1, tasks);
        encoding.rows = numbers(tasks * self.settings.context * Digest::row_size(&self.spaces));
        encoding.noise = numbers(tasks * self.settings.latents);
        encoding.by_latents = numbers(tasks * self.settings.latents);
        encoding
    }
}

impl TaskModel for Model {
    type Filter = Posterior;
    type Digest = Digest;

    fn filter(&self) -> Posterior {
        Posterior {
            encoder: self.encoder.clone(),
            params: self.fitted.descent.params.clone(),
            scales: self.fitted.scales(false),
            spaces: self.spaces.clone(),
        }
    }

    fn digest(&self, trial: &[&Episode], stream: Stream) -> Digest {
        Digest::new(&self.spaces, trial, Kept { early: 0, later: self.settings.context }, stream)
    }

    /// It learns in SAC's updates, so here it only measures its inputs.
    fn train(&mut self, digests: Vec<Digest>, _lesson: Lesson) -> Diagnostics {
        self.fitted.measure(digests.iter().map(|digest| &digest.rows[..]));
        vec![]
    }

    fn save(&self, saver: &mut Saver) {
        self.fitted.save(saver);
    }

    fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        self.fitted.load(loader)
    }
}

impl ReplayModel for Model {
    type Inference = Encoding;

    /// The KL is a sum over all tasks of an update, whose loss is the mean of its shards'.
    fn inference(&self, shards: usize, tasks: usize) -> Encoding {
        let PearlSettings { context, kl_weight, .. } = self.settings;
        let layout = self.fitted.descent.layout.clone();
        Encoding::new(self.encoder.clone(), layout, [tasks, context], shards as f64 * kl_weight)
    }

    fn infer(&self, encoding: &mut Encoding, contexts: &[&[Episode]], stream: Stream) -> Vec<f32> {
        encoding.rows.clear();
        for (task, context) in contexts.iter().enumerate() {
            encoding.rows.extend(self.digest(&Vec::from_iter(*context), stream.at(task)).rows);
        }
        self.fitted.scales(false).apply(&mut encoding.rows);
        encoding.noise = standard_normals(contexts.len() * self.settings.latents, &mut stream.rng());
        encoding.draw(&self.fitted.descent.params)
    }

    fn gradient(
        &self,
        encoding: &mut Encoding,
        by_latents: impl FnOnce() -> Vec<f32>,
        device: Option<&Device>,
    ) -> Option<(f64, Params)> {
        encoding.by_latents = by_latents();
        Some(self.fitted.descent.gradient(encoding, device))
    }

    fn follow(&mut self, gradient: &Params, share: f64) {
        self.fitted.descent.follow(gradient, share * self.settings.model_lr);
    }
}
