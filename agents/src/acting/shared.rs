//! One network for every task. All that it knows of a task is in its input.

use quickpaw_envs::Spaces;
use quickpaw_nn::{MlpTrace, Params, View};

use super::draws::ActionDraws;
use crate::policy::{Network, Policy};
use crate::rollout::{Acting, Behaviour, Episode, Slot};

/// It acts on rows of an observation and then what the agent remembers, which the agent's own
/// behaviour puts together.
pub(crate) struct SharedPolicy {
    network: Network,
    spaces: Spaces,
    weights: Vec<f64>,
    params: Params,
}

impl SharedPolicy {
    pub fn new(network: &Network, spaces: &Spaces, weights: &[f64]) -> Self {
        let params = Params::new(&network.layout, weights);
        Self { network: network.clone(), spaces: spaces.clone(), weights: weights.to_vec(), params }
    }
}

impl Behaviour for SharedPolicy {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let draws = |slot| ActionDraws::new(&self.network, &self.weights, &self.spaces, slot);
        let trace = self.network.mlp.trace(slots.len());
        Box::new(Episodes { policy: self, trace, draws: slots.iter().map(draws).collect() })
    }

    fn weights(&self, _task: usize) -> &[f64] {
        &self.weights
    }

    fn export(&self, _task: usize, memory: &[f64]) -> Option<Policy> {
        let fits = self.spaces.observation_size + memory.len() == self.network.input_size();
        fits.then(|| Policy::holding(&self.network, self.weights.clone(), memory))
    }
}

struct Episodes<'a> {
    policy: &'a SharedPolicy,
    trace: MlpTrace,
    draws: Vec<ActionDraws>,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, inputs: &[f32], actions: &mut [f32]) {
        let SharedPolicy { network, params, .. } = self.policy;
        let size = network.input_size();
        assert_eq!(inputs.len(), self.draws.len() * size, "the network takes {size} numbers for each slot");
        let outputs = network.mlp.forward(params, View::dense(inputs, size), &mut self.trace);
        let rows = inputs.chunks_exact(size).zip(actions.chunks_exact_mut(network.action_size()));
        for (slot, (draws, (input, action))) in self.draws.iter_mut().zip(rows).enumerate() {
            draws.draw(input, outputs.row(slot), action);
        }
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.draws[slot].finish(episode);
    }
}
