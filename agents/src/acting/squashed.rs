//! SAC's policy. Like [`super::SharedPolicy`], it acts on rows of an observation and what the agent remembers.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Mlp, MlpTrace, Params, View};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::policy::squashed::{Draw, stretches};
use crate::policy::{Network, Policy};
use crate::rollout::{Acting, Behaviour, Slot};

pub(crate) struct SquashedPolicy {
    /// The network of the means alone.
    pub network: Network,
    /// That network with twice the outputs, and without a log-std.
    pub mlp: Mlp,
    pub params: Params,
    pub spaces: Spaces,
}

impl Behaviour for SquashedPolicy {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let rng = |slot: &Slot| (!slot.mean_actions).then(|| slot.stream.named("actions").rng());
        Box::new(Episodes {
            policy: self,
            trace: self.mlp.trace(slots.len()),
            stretches: stretches(&self.spaces),
            rngs: slots.iter().map(rng).collect(),
        })
    }

    fn export(&self, _task: usize, memory: &[f64]) -> Option<Policy> {
        let size = self.network.output_size();
        let last = self.network.layer(self.network.layers() - 1);
        let mut weights = self.params.to_vec();
        let both = last.start..last.start + 2 * last.len();
        let means = weights[both.clone()].chunks_exact(size).step_by(2).flatten();
        let with_log_std: Vec<_> = means.copied().chain(vec![0.0; size]).collect();
        weights.splice(both, with_log_std);
        Some(Policy::holding(&self.network, weights, memory).squashed())
    }
}

struct Episodes<'a, R> {
    policy: &'a SquashedPolicy,
    trace: MlpTrace,
    stretches: Vec<(f32, f32)>,
    /// For each slot, `None` to take the mean.
    rngs: Vec<Option<R>>,
}

impl<R: Rng> Acting for Episodes<'_, R> {
    fn act(&mut self, inputs: &[f32], actions: &mut [f32]) {
        let SquashedPolicy { network, mlp, params, .. } = self.policy;
        let outputs = mlp.forward(params, View::dense(inputs, network.input_size()), &mut self.trace);
        for (slot, (action, rng)) in
            actions.chunks_exact_mut(self.stretches.len()).zip(&mut self.rngs).enumerate()
        {
            for (index, (value, (offset, factor))) in action.iter_mut().zip(&self.stretches).enumerate() {
                let noise = rng.as_mut().map_or(0.0, |rng| rng.sample(StandardNormal));
                *value = offset + factor * Draw::new(outputs.row(slot), index, noise).action;
            }
        }
    }
}
