//! SAC's policy. Like [`super::TaskPolicies`], it acts on rows of an observation and what the agent remembers.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Device, Mlp, Params, Var};
use rand::Rng;

use crate::policy::squashed::{Draws, stretches};
use crate::policy::{Network, Policy};
use crate::rollout::{Acting, Behaviour, Slot};
use crate::vector::standard_normals;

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
            stretches: stretches(&self.spaces),
            rngs: slots.iter().map(rng).collect(),
        })
    }

    fn define<'g>(&self, inputs: Var<'g>) -> Option<Var<'g>> {
        let graph = inputs.graph();
        let (offsets, factors): (Vec<_>, Vec<_>) = stretches(&self.spaces).into_iter().unzip();
        let [offsets, factors] = [offsets, factors].map(|row| graph.input(&row, row.len()));
        let outputs = self.mlp.apply(graph.bind_frozen(&self.params), inputs);
        Some(Draws::new(outputs, offsets * 0.0).actions * factors + offsets)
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
    stretches: Vec<(f32, f32)>,
    /// For each slot, `None` to take the mean.
    rngs: Vec<Option<R>>,
}

impl<R: Rng + Send> Acting for Episodes<'_, R> {
    fn act(&mut self, inputs: &[f32], actions: &mut [f32]) {
        let SquashedPolicy { network, mlp, params, .. } = self.policy;
        let size = self.stretches.len();
        let noise =
            |rng: &mut Option<R>| rng.as_mut().map_or(vec![0.0; size], |rng| standard_normals(size, rng));
        let noise: Vec<_> = self.rngs.iter_mut().flat_map(noise).collect();
        let drawn = Device::cpu().run(|graph| {
            let outputs = mlp.apply(graph.bind_frozen(params), graph.input(inputs, network.input_size()));
            Draws::new(outputs, graph.input(&noise, size)).actions.to_vec()
        });
        for ((action, drawn), (offset, factor)) in
            actions.iter_mut().zip(drawn).zip(self.stretches.iter().cycle())
        {
            *action = offset + factor * drawn;
        }
    }
}
