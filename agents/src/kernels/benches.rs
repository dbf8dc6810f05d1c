//! The hot kernels as closures, for benchmarks.

use std::hint::black_box;

use quickpaw_envs::{Spaces, Stream};
use quickpaw_nn::{Activation, Device, View};

use super::{Inputs, normals};
use crate::acting::TaskPolicies;
use crate::backend::fused::Fused;
use crate::backend::{Backend, Objective, TaskBatch};
use crate::methods::dams::score::flow::{Draws, Flow};
use crate::policy::{ActionKind, Network};
use crate::vector::widen;

/// Hands `measure` each kernel by name, on one task's batch of `cheetah-dir-v1` or `cheetah-dir-gym-v1`.
pub fn each(mut measure: impl FnMut(&str, &mut dyn FnMut())) {
    for (width, activation, horizon, has_particles) in [
        (64, Activation::Tanh, 100, false),
        (100, Activation::Relu, 200, false),
        (64, Activation::Tanh, 100, true),
    ] {
        let plain = Network::new(vec![20, width, width, 6], activation, ActionKind::Continuous);
        let network = if has_particles { plain.with_weight_noise() } else { plain };
        let inputs = Inputs::random(network, &[horizon; 20], has_particles);
        let network = &inputs.network;
        let backend = Fused::new(inputs.network.clone());
        let batch = inputs.batch();
        let objective = Objective::LogLikelihood;
        let name = |pass| {
            format!("{pass}/{width}-{activation:?}{}", if has_particles { "-particles" } else { "" })
                .to_lowercase()
        };
        measure(&name("change"), &mut || _ = black_box(backend.surrogate(batch)));
        measure(&name("gradient"), &mut || _ = black_box(backend.gradient(batch, objective)));
        let caches = [backend.cache(), backend.cache()];
        let [after, before] = caches.each_ref().map(|cache| TaskBatch { cache: cache.as_ref(), ..batch });
        measure(&name("fisher"), &mut || _ = black_box(backend.fisher_product(after, &inputs.tangent)));
        measure(&name("hessian"), &mut || {
            _ = black_box(backend.hessian_product(before, objective, &inputs.tangent))
        });
        let mut policies =
            TaskPolicies::new(network, &Spaces::new(20, vec![(-1.0, 1.0); 6], horizon), vec![vec![]]);
        policies.params[0] = inputs.params.clone();
        policies.noise[0] = batch.noise.to_vec();
        let (params, mut trace) = policies.ready(0, 0..20);
        let observations = View::dense(&batch.samples.inputs[..20 * 20], 20);
        measure(&name("act"), &mut || _ = black_box(network.mlp.run(&params, observations, &mut trace)));
        if has_particles {
            let flow = Flow::new(false, width, width + 1);
            let parameters = flow.layout.initial(&mut Stream::new(0).rng());
            let device = Device::cpu();
            let sampler = flow.sampler(&device, &parameters);
            let rows = widen(&normals(0, 100 * (2 * width + 1), 1.0));
            let draws = Draws::new(rows.clone());
            measure("flow/sample", &mut || _ = black_box(sampler.sample(&rows)));
            measure("flow/push-forward", &mut || _ = black_box(sampler.push_forward(&draws, &parameters)));
            measure("flow/pull-back", &mut || _ = black_box(sampler.pull_back(&draws, &rows[..100 * width])));
        }
    }
}
