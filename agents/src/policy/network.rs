//! The shape of a policy network, and where its parameters lie in a flat vector.

use std::ops::Range;

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::{Activation, Layout, Mlp};
use rand::{Rng, RngExt};

const MAX_WIDTH: usize = 4096;
const MAX_LAYERS: usize = 16;

/// Reads `hidden`, the widths of at least `least` layers.
pub(crate) fn read_widths(
    table: &mut Settings,
    default: Vec<usize>,
    least: usize,
) -> Result<Vec<usize>, Error> {
    let expected = format!("a list of {least} to {MAX_LAYERS} layer widths, each from 1 to {MAX_WIDTH}");
    table.checked("hidden", default, &expected, |hidden| {
        (least..=MAX_LAYERS).contains(&hidden.len())
            && hidden.iter().all(|width| (1..=MAX_WIDTH).contains(width))
    })
}

/// What a network's outputs stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ActionKind {
    /// The mean of a Gaussian, whose log-std is a parameter.
    Continuous,
    /// Logits.
    Discrete,
}

/// A perceptron that gives a distribution over actions.
///
/// Its parameters are each layer's weights and biases, then the log-std of continuous actions, and
/// then any blocks that a method adds to the layout.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Network {
    pub mlp: Mlp,
    pub actions: ActionKind,
    /// Whether its actions lie within ±1, and are stretched to the environment's bounds.
    pub scales_actions: bool,
    pub layout: Layout,
}

impl Network {
    /// `widths` are those of the input, each hidden layer and the output.
    pub fn new(widths: Vec<usize>, activation: Activation, actions: ActionKind) -> Self {
        let mut layout = Layout::default();
        let outputs = widths[widths.len() - 1];
        let mlp = Mlp::new(&mut layout, "", widths, activation);
        if actions == ActionKind::Continuous {
            layout.matrix("log_std", [1, outputs]);
        }
        Self { mlp, actions, scales_actions: false, layout }
    }

    /// A network from the observations of `spaces` to its actions.
    pub fn for_spaces(spaces: &Spaces, hidden: &[usize], activation: Activation) -> Self {
        let outputs = spaces.choices.unwrap_or(spaces.action_size());
        let actions = if spaces.choices.is_some() { ActionKind::Discrete } else { ActionKind::Continuous };
        let widths = [&[spaces.observation_size], hidden, &[outputs]].concat();
        Self { scales_actions: spaces.scales_actions, ..Self::new(widths, activation, actions) }
    }

    /// The same layers, with `size` inputs to the first and no added blocks.
    pub fn with_inputs(&self, size: usize) -> Self {
        let widths = [&[size], &self.mlp.widths[1..]].concat();
        Self { scales_actions: self.scales_actions, ..Self::new(widths, self.mlp.activation, self.actions) }
    }

    pub fn layers(&self) -> usize {
        self.mlp.layers.len()
    }

    /// The numbers in a row of input: an observation, and what the agent remembers.
    pub fn input_size(&self) -> usize {
        self.mlp.gate.as_ref().map_or(self.mlp.widths[0], |(_, columns)| columns.end)
    }

    /// The outputs: one for each action dimension, or for each discrete action.
    pub fn output_size(&self) -> usize {
        self.mlp.widths[self.layers()]
    }

    /// The numbers in an action.
    pub fn action_size(&self) -> usize {
        if self.actions == ActionKind::Discrete { 1 } else { self.output_size() }
    }

    pub fn layer_shape(&self, layer: usize) -> [usize; 2] {
        [self.mlp.widths[layer], self.mlp.widths[layer + 1]]
    }

    /// Where a layer's weights and then its biases lie, which makes `inputs + 1` rows.
    pub fn layer(&self, layer: usize) -> Range<usize> {
        self.layout.range(layer)
    }

    /// Where the log-std lies. With discrete actions the range is empty.
    pub fn log_std(&self) -> Range<usize> {
        let start = self.layer(self.layers() - 1).end;
        start..start + if self.actions == ActionKind::Discrete { 0 } else { self.output_size() }
    }

    pub fn parameter_count(&self) -> usize {
        self.layout.size()
    }

    /// Xavier-uniform weights, and zeros for everything else.
    pub fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        let mut parameters = vec![0.0; self.parameter_count()];
        for layer in 0..self.layers() {
            let [inputs, outputs] = self.layer_shape(layer);
            let limit = (6.0 / (inputs + outputs) as f64).sqrt();
            parameters[self.layer(layer)][..inputs * outputs].fill_with(|| rng.random_range(-limit..limit));
        }
        parameters
    }
}
