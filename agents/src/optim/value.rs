//! The value network: a baseline for all tasks, with an optimiser of its own.

use quickpaw_bayes::{Graph, Var};
use quickpaw_envs::{Error, Spaces, Stream};
use quickpaw_nn::{Layout, Mlp, MlpTrace, Params, View};

use super::critic::{Critic, TILE, Targets, ValueSettings};
use super::descent::{Descent, Loss, draw_weights, forward_on_graph, minibatches, rows_on_graph, shard};
use crate::backend::Executor;
use crate::tensors::{Loader, Saver, VALUE};
use crate::vector::mean;

/// What the agent remembers also gates its first layer.
#[derive(Clone)]
pub(crate) struct ValueNetwork {
    pub critic: Critic,
    pub descent: Descent,
}

impl ValueNetwork {
    /// The network for a policy of `input_size` inputs, if the settings ask for one.
    pub fn new(settings: &ValueSettings, spaces: &Spaces, input_size: usize, stream: Stream) -> Option<Self> {
        let mut layout = Layout::default();
        let mut critic = Critic::new(settings, spaces, input_size, &mut layout, "")?;
        if input_size > spaces.observation_size {
            critic.mlp = critic.mlp.gated(&mut layout, "gate", spaces.observation_size..input_size);
        }
        let mut values = vec![0.0; layout.size()];
        draw_weights(&critic.mlp, &layout, 0.3, &mut stream.rng(), &mut values);
        Some(Self { critic, descent: Descent::new(layout, &values) })
    }

    /// Lowers the squared error on `targets`, at `share` of the rate. Returns its mean in the last epoch.
    pub fn fit(&mut self, targets: &Targets, executor: &Executor, share: f64, stream: Stream) -> f64 {
        let ValueSettings { epochs, minibatch, lr, .. } = self.critic.settings;
        let width = self.critic.mlp.widths[0];
        let mut rng = stream.rng();
        let layout = self.descent.layout.clone();
        let count = executor.shards(minibatch.min(targets.returns.len()), 256);
        let mut shards =
            Vec::from_iter((0..count).map(|_| SquaredError::new(&self.critic.mlp, &layout, vec![], vec![])));
        let mut errors = Vec::new();
        for _ in 0..epochs {
            errors.clear();
            for rows in minibatches(targets.returns.len(), minibatch, &mut rng) {
                let gradients = executor.workers.map_mut(&mut shards, |index, loss| {
                    let own = shard(&rows, index, count);
                    loss.inputs.clear();
                    own.iter().for_each(|row| {
                        loss.inputs.extend_from_slice(&targets.inputs[row * width..][..width])
                    });
                    loss.returns = own.iter().map(|&row| targets.returns[row]).collect();
                    self.descent.gradient(loss, executor.twin.as_ref())
                });
                errors.push(self.descent.follow_shards(gradients, share * lr));
            }
        }
        mean(errors.into_iter())
    }

    /// The loss on these rows, for checks.
    pub fn loss(&self, inputs: Vec<f32>, returns: Vec<f32>) -> impl Loss {
        SquaredError::new(&self.critic.mlp, &self.descent.layout, inputs, returns)
    }

    pub fn save(&self, saver: &mut Saver) {
        self.descent.save(VALUE, saver);
        self.critic.returns.save(&format!("{VALUE}.returns"), saver);
    }

    /// A state without a value network leaves this one as it is.
    pub fn load(&mut self, loader: &mut Loader) -> Result<(), Error> {
        if !loader.has(&format!("{VALUE}.returns.updates")) {
            return Ok(());
        }
        self.descent.load(VALUE, loader)?;
        self.critic.returns.load(&format!("{VALUE}.returns"), loader)
    }
}

/// The mean of `(V − return)²` over a minibatch.
struct SquaredError<'a> {
    mlp: &'a Mlp,
    layout: &'a Layout,
    trace: MlpTrace,
    inputs: Vec<f32>,
    returns: Vec<f32>,
}

impl<'a> SquaredError<'a> {
    fn new(mlp: &'a Mlp, layout: &'a Layout, inputs: Vec<f32>, returns: Vec<f32>) -> Self {
        Self { mlp, layout, trace: mlp.trace(TILE), inputs, returns }
    }
}

impl Loss for SquaredError<'_> {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let width = self.mlp.widths[0];
        let share = 1.0 / self.returns.len() as f32;
        let mut loss = 0.0;
        for (inputs, returns) in self.inputs.chunks(TILE * width).zip(self.returns.chunks(TILE)) {
            let inputs = View::dense(inputs, width);
            self.mlp.forward(params, inputs, &mut self.trace);
            let (values, _, pulled) = self.trace.head();
            for (row, target) in returns.iter().enumerate() {
                let error = values.row(row)[0] - target;
                pulled.row_mut(row)[0] = 2.0 * share * error;
                loss += f64::from(share * error * error);
            }
            self.mlp.backward(params, inputs, &mut self.trace, gradient);
        }
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let rows = self.returns.len();
        let constant = |values: &[f32]| rows_on_graph(graph, values, rows);
        let values = forward_on_graph(self.mlp, self.layout, leaves, constant(&self.inputs));
        (values - constant(&self.returns)).square().sum() * (1.0 / rows as f64)
    }
}
