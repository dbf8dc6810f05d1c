//! A policy on its own, outside any training run.

use quickpaw_envs::Error;

use crate::agent::{Tensor, Tensors, gather, scatter};
use crate::fused::Inference;
use crate::network::{Activation, Network};
use crate::vector;

/// A plain network for one task, with everything that it needs to act.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    network: Network,
    weights: Vec<f64>,
    action_bounds: Vec<(f32, f32)>,
}

impl Policy {
    pub(crate) fn new(network: Network, weights: Vec<f64>, action_bounds: Vec<(f32, f32)>) -> Self {
        Self { network, weights, action_bounds }
    }

    /// The most likely action, clipped to the bounds. A discrete action is one number: its index.
    pub fn act(&self, observation: &[f32]) -> Result<Vec<f32>, Error> {
        let expected = self.network.observation_size();
        if observation.len() != expected {
            return Err(Error::Input(format!(
                "the observation has {} numbers: expected {expected}",
                observation.len()
            )));
        }
        let mut action = vec![0.0; self.network.action_size()];
        Inference::new(&self.network, &self.weights, &[], &[], 1).means(observation, &mut action);
        if self.network.is_categorical {
            let best = (0..action.len()).rev().max_by(|&a, &b| action[a].total_cmp(&action[b]));
            return Ok(vec![best.unwrap_or(0) as f32]);
        }
        Ok(action
            .iter()
            .zip(&self.action_bounds)
            .map(|(action, &(low, high))| action.max(low).min(high))
            .collect())
    }

    /// The nonlinearity after every layer but the last.
    pub fn activation(&self) -> Activation {
        self.network.activation
    }

    /// `layerN.weight`, `layerN.bias`, `log_std`, `action_low` and `action_high`. With discrete
    /// actions there is no `log_std`.
    pub fn tensors(&self) -> Tensors {
        let (low, high): (Vec<_>, Vec<_>) = self.action_bounds.iter().copied().unzip();
        scatter(
            &blocks(&self.network),
            &[self.weights.clone(), vector::widen(&low), vector::widen(&high)].concat(),
        )
    }

    /// The inverse of [`Self::tensors`].
    pub fn from_tensors(tensors: &Tensors, activation: Activation) -> Result<Self, Error> {
        let layers: Vec<&Tensor> =
            (0..).map_while(|layer| tensors.get(&format!("layer{layer}.weight"))).collect();
        if layers.len() < 2 || layers.iter().any(|layer| layer.values.is_empty()) {
            return Err(Error::Input("`layer0.weight` and `layer1.weight` are missing or empty".to_owned()));
        }
        let widths =
            [layers[0].shape[0]].into_iter().chain(layers.iter().map(|layer| layer.shape[1])).collect();
        let network = Network {
            widths,
            activation,
            weight_noise: false,
            is_categorical: !tensors.contains_key("log_std"),
        };
        let mut weights = gather(&blocks(&network), tensors)?;
        let bounds = vector::narrow(&weights.split_off(network.parameter_count()));
        let (low, high) = bounds.split_at(bounds.len() / 2);
        Ok(Self::new(network, weights, low.iter().copied().zip(high.iter().copied()).collect()))
    }
}

fn blocks(network: &Network) -> Vec<(String, [usize; 2])> {
    let size = if network.is_categorical { 1 } else { network.action_size() };
    let bounds = ["action_low", "action_high"].map(|name| (name.to_owned(), [1, size]));
    network.blocks().into_iter().chain(bounds).collect()
}
