//! A policy on its own, outside any training run.

use quickpaw_envs::{Error, Spaces};
use quickpaw_nn::{Activation, Init, Layout, Params, Trace, View};

use super::{ActionKind, Network, Port, Program, categorical, deliver_on_tape};
use crate::tensors::{Loader, Saver, Tensor, Tensors};
use crate::vector::{add_scaled, narrow, storable};

/// A plain network for one task, with everything that it needs to act.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    network: Network,
    weights: Vec<f64>,
    action_bounds: Vec<(f32, f32)>,
    /// Whether tanh takes its outputs to within the bounds. Its log-std then means nothing.
    is_squashed: bool,
}

/// The tensors that a squashed policy has in place of `log_std`.
const STRETCH: [&str; 2] = ["action_offset", "action_scale"];

impl Policy {
    /// The plain part of `network`, with no bounds yet, and with its last inputs held at `memory`.
    pub(crate) fn holding(network: &Network, mut weights: Vec<f64>, memory: &[f64]) -> Self {
        let [inputs, width] = network.layer_shape(0);
        let observation_size = network.input_size() - memory.len();
        if let Some(gate) = &network.mlp.gate {
            let mut particle = vec![1.0; width];
            for (row, &latent) in weights[network.layout.range(gate.block)].chunks_exact(width).zip(memory) {
                add_scaled(&mut particle, latent, row);
            }
            network.fold_particle(&particle, &mut weights);
        }
        weights.truncate(network.with_inputs(inputs).parameter_count());
        let held: Vec<_> = weights.drain(observation_size * width..inputs * width).collect();
        for (row, &value) in held.chunks_exact(width).zip(memory) {
            add_scaled(&mut weights[observation_size * width..], value, row);
        }
        Self {
            network: network.with_inputs(observation_size),
            weights,
            action_bounds: vec![],
            is_squashed: false,
        }
    }

    pub(crate) fn squashed(self) -> Self {
        Self { is_squashed: true, ..self }
    }

    /// For each dimension, the middle of the bounds and half their distance.
    fn stretches(&self) -> impl Iterator<Item = [f32; 2]> {
        self.action_bounds.iter().map(|(low, high)| [low / 2.0 + high / 2.0, high / 2.0 - low / 2.0])
    }

    /// The same policy in the environment's own units: it takes in the `(mean, factor)` that
    /// standardised each observation, and the scales and bounds of the actions.
    pub(crate) fn in_units(mut self, maps: impl Iterator<Item = (f32, f32)>, spaces: &Spaces) -> Self {
        let [inputs, width] = self.network.layer_shape(0);
        let (rows, biases) = self.weights.split_at_mut(inputs * width);
        for (row, (mean, factor)) in rows.chunks_exact_mut(width).zip(maps) {
            row.iter_mut().for_each(|weight| *weight *= f64::from(factor));
            add_scaled(biases, -f64::from(mean), row);
        }
        let last = self.network.layer(self.network.layers() - 1);
        let size = self.network.output_size();
        for ((action, log_std), (offset, factor)) in self
            .network
            .range(self.network.log_std)
            .enumerate()
            .zip(spaces.action_scales())
            .filter(|_| !self.is_squashed)
        {
            let column = self.weights[last.clone()][action..].iter_mut().step_by(size);
            column.for_each(|weight| *weight *= f64::from(factor));
            self.weights[last.end - size + action] += f64::from(offset);
            self.weights[log_std] += f64::from(factor.max(f32::MIN_POSITIVE)).ln();
        }
        Self { weights: storable(&self.weights), action_bounds: spaces.action_bounds.clone(), ..self }
    }

    /// The most likely action, clipped to the bounds. A discrete action is one whole number.
    ///
    /// # Errors
    /// If the observation has the wrong length, or it or the network's output is not finite.
    pub fn act(&self, observation: &[f32]) -> Result<Vec<f32>, Error> {
        let Network { mlp, actions, layout, .. } = &self.network;
        let expected = self.network.input_size();
        if observation.len() != expected {
            return Err(Error::Input(format!(
                "the observation has {} numbers: expected {expected}",
                observation.len()
            )));
        }
        let params = Params::new(layout, &self.weights);
        let mut trace = mlp.trace(1);
        let outputs = mlp.run(&params, View::dense(observation, expected), &mut trace).row(0);
        if !observation.iter().chain(outputs).all(|value| value.is_finite()) {
            return Err(Error::Input(format!(
                "the observation {observation:?} is too large, or not a number"
            )));
        }
        if *actions == ActionKind::Discrete {
            return Ok(vec![self.action_bounds[0].0 + categorical::mode(outputs)]);
        }
        let squash = |(output, [offset, scale]): (&f32, [f32; 2])| match self.is_squashed {
            true => offset + scale * output.tanh(),
            false => *output,
        };
        let clip = |(action, &(low, high)): (f32, &(f32, f32))| action.max(low).min(high);
        Ok(outputs.iter().zip(self.stretches()).map(squash).zip(&self.action_bounds).map(clip).collect())
    }

    /// What [`Self::act`] does.
    #[doc(hidden)]
    pub fn program(&self) -> Program {
        let Network { mlp, actions, layout, .. } = &self.network;
        let is_discrete = *actions == ActionKind::Discrete;
        let size = self.network.input_size();
        let trace = Trace::record(&[size], |inputs| {
            let graph = inputs[0].graph();
            let mut outputs = mlp.apply(graph.bind_frozen(&Params::new(layout, &self.weights)), inputs[0]);
            if self.is_squashed {
                let [offset, scale] =
                    [0, 1].map(|part| Vec::from_iter(self.stretches().map(|own| own[part])));
                outputs =
                    outputs.tanh() * graph.input(&scale, scale.len()) + graph.input(&offset, offset.len());
            }
            vec![deliver_on_tape(outputs, &self.action_bounds, is_discrete).action]
        });
        Program {
            trace: trace.expect("a perceptron stays on the tape"),
            inputs: vec![Port::Row("observation", size)],
            outputs: vec![Port::action(self.network.action_size(), is_discrete)],
        }
    }

    /// The nonlinearity after every layer but the last.
    pub fn activation(&self) -> Activation {
        self.network.mlp.activation
    }

    /// The policy as `layerN.weight`, `layerN.bias`, `log_std`, `action_low` and `action_high`. With
    /// discrete actions there is no `log_std`. A policy of SAC has `action_offset` and `action_scale` in its
    /// place, and its action is `offset + scale · tanh(output)`.
    pub fn tensors(&self) -> Tensors {
        let (low, high): (Vec<_>, Vec<_>) =
            self.action_bounds.iter().map(|&(low, high)| (f64::from(low), f64::from(high))).unzip();
        let mut saver = Saver::default();
        saver.blocks("", &layout(&self.network), &[&self.weights[..], &low, &high].concat());
        if self.is_squashed {
            saver.tensors.remove("log_std");
            for (part, name) in STRETCH.into_iter().enumerate() {
                saver.matrix(name, low.len(), &Vec::from_iter(self.stretches().map(|stretch| stretch[part])));
            }
        }
        saver.tensors
    }

    /// The policy whose [`Self::tensors`] these are.
    ///
    /// # Errors
    /// If a tensor is missing, is not finite, has the wrong shape or has no place in a policy.
    pub fn from_tensors(tensors: &Tensors, activation: Activation) -> Result<Self, Error> {
        if !tensors.contains_key("log_std")
            && let Some(scale) = tensors.get(STRETCH[1])
        {
            // The stretches follow from the bounds.
            let mut plain = tensors.clone();
            plain.retain(|name, _| !STRETCH.contains(&&**name));
            plain.insert("log_std".into(), Tensor { values: vec![0.0; scale.values.len()], ..*scale });
            return Self::from_tensors(&plain, activation).map(Self::squashed);
        }
        let layers: Vec<&Tensor> =
            (0..).map_while(|layer| tensors.get(&format!("layer{layer}.weight"))).collect();
        if layers.len() < 2 || layers.iter().any(|layer| layer.values.is_empty() || layer.shape.contains(&0))
        {
            return Err(Error::Input("`layer0.weight` and `layer1.weight` are missing or empty".to_owned()));
        }
        let widths =
            [layers[0].shape[0]].into_iter().chain(layers.iter().map(|layer| layer.shape[1])).collect();
        let actions =
            if tensors.contains_key("log_std") { ActionKind::Continuous } else { ActionKind::Discrete };
        let network = Network::new(widths, activation, actions);
        let mut loader = Loader::new(tensors);
        let mut weights = loader.blocks("", &layout(&network))?;
        loader.finish()?;
        let bounds = narrow(&weights.split_off(network.parameter_count()));
        let (low, high) = bounds.split_at(bounds.len() / 2);
        let action_bounds = low.iter().copied().zip(high.iter().copied()).collect();
        Ok(Self { network, weights, action_bounds, is_squashed: false })
    }
}

/// The network's parameters, and then the bounds.
fn layout(network: &Network) -> Layout {
    let mut layout = network.layout.clone();
    for name in ["action_low", "action_high"] {
        layout.add(name, [1, network.action_size()], Init::Constant(0.0));
    }
    layout
}
