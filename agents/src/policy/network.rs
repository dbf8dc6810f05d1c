//! The shape of a policy network, and where its parameters lie in a flat vector.

use std::ops::Range;

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::{Activation, Block, Bound, Init, Layout, Mlp, Var};

use super::Distribution;

const MAX_WIDTH: usize = 4096;
const MAX_LAYERS: usize = 16;

/// Reads `hidden`, the widths of at least `least` layers.
pub(crate) fn read_widths(
    table: &mut Settings,
    default: Vec<usize>,
    least: usize,
) -> Result<Vec<usize>, Error> {
    let expected = format!("a list of {least} to {MAX_LAYERS} layer widths, each from 1 to {MAX_WIDTH}");
    table.network().checked("hidden", default, &expected, |hidden| {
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
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Network {
    pub mlp: Mlp,
    pub actions: ActionKind,
    pub layout: Layout,
    /// That of continuous actions.
    pub log_std: Option<Block>,
    /// `ln σ` of the multiplicative layer, if its weights have noise.
    pub log_sigma: Option<Block>,
}

impl Network {
    /// `widths` are those of the input, each hidden layer and the output. The weights start as Xavier's.
    pub fn new(widths: Vec<usize>, activation: Activation, actions: ActionKind) -> Self {
        let mut layout = Layout::default();
        let add = |(index, pair): (usize, &[usize])| {
            let weights = Init::Uniform((6.0 / (pair[0] + pair[1]) as f64).sqrt());
            // Without biases, RMSNorm would hide how large an observation is.
            let biases = if index == 0 && activation == Activation::RmsSilu {
                weights.clone()
            } else {
                Init::Constant(0.0)
            };
            layout.affine(&format!("layer{index}"), [pair[0], pair[1]], weights, biases)
        };
        let layers = widths.windows(2).enumerate().map(add).collect();
        let mlp = Mlp::of_layers(&layout, layers, activation);
        let log_std = (actions == ActionKind::Continuous)
            .then(|| layout.add("log_std", [1, mlp.output_size()], Init::Constant(0.0)));
        Self { mlp, actions, layout, log_std, log_sigma: None }
    }

    /// A network from the observations of `spaces` to its actions.
    pub fn for_spaces(spaces: &Spaces, hidden: &[usize], activation: Activation) -> Self {
        let outputs = spaces.choices.unwrap_or(spaces.action_size());
        let actions = if spaces.choices.is_some() { ActionKind::Discrete } else { ActionKind::Continuous };
        Self::new([&[spaces.observation_size], hidden, &[outputs]].concat(), activation, actions)
    }

    /// The same layers, with `size` inputs to the first and no added blocks.
    pub fn with_inputs(&self, size: usize) -> Self {
        Self::new([&[size], &self.mlp.widths[1..]].concat(), self.mlp.activation, self.actions)
    }

    /// The distribution that some `outputs` of the perceptron stand for.
    pub fn distribution<'g>(&self, params: Bound<'g>, outputs: Var<'g>) -> Distribution<'g> {
        Distribution::new(outputs, self.log_std.map(|block| params.weights(block)))
    }

    pub fn layers(&self) -> usize {
        self.mlp.layers.len()
    }

    /// The numbers in a row of input: an observation, and what the agent remembers.
    pub fn input_size(&self) -> usize {
        self.mlp.gate.as_ref().map_or(self.mlp.widths[0], |gate| gate.columns.end)
    }

    /// The outputs: one for each action dimension, or for each discrete action.
    pub fn output_size(&self) -> usize {
        self.mlp.output_size()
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
        self.layout.range(self.mlp.layers[layer])
    }

    /// Where a block lies. Without it the range is empty.
    pub fn range(&self, block: Option<Block>) -> Range<usize> {
        block.map_or(0..0, |block| self.layout.range(block))
    }

    pub fn parameter_count(&self) -> usize {
        self.layout.size()
    }
}
