//! Every pass of a backend on the same inputs, so that backends can be compared.

use quickpaw_envs::Stream;
use quickpaw_nn::{Activation, Device};

use super::{Inputs, losses, normals};
use crate::backend::batched::Batched;
use crate::backend::fused::Fused;
use crate::backend::{Backend, Objective};
use crate::methods::dams::score::flow::{Draws, Flow};
use crate::policy::{ActionKind, Network, TaskParams};
use crate::vector::{add_scaled, dot, widen};

/// Every pass of `backend` on two tasks with unequal episodes, by name.
pub(crate) fn passes(backend: &dyn Backend, tasks: &[Inputs; 2]) -> Vec<(&'static str, Vec<f64>)> {
    let batches = tasks.each_ref().map(Inputs::batch);
    let tangents = tasks.each_ref().map(|task| task.tangent.clone());
    let mut all = vec![("Fisher product", backend.fisher_products(&batches, &tangents))];
    for objective in [Objective::LogLikelihood, Objective::Ratio] {
        all.push(("gradient", backend.gradients(&batches, objective)));
        if tasks[0].network.mlp.gate.is_none() && tasks[0].network.mlp.activation != Activation::RmsSilu {
            all.push(("Hessian product", backend.hessian_products(&batches, objective, &tangents)));
        }
    }
    all.push(("clipped gradient", backend.gradients(&batches, Objective::Clipped(0.2))));
    // The blocks are of very different sizes, so each is compared on its own.
    let spread = tasks[0].network.with_inputs(tasks[0].network.mlp.widths[0]).parameter_count();
    let blocks = |mut point: TaskParams| [point.weights.split_off(spread), point.weights, point.particles];
    let all = all
        .into_iter()
        .flat_map(|(name, params)| params.into_iter().flat_map(blocks).map(move |block| (name, block)));
    all.chain(
        backend.surrogates(&batches).into_iter().map(|change| ("gain and KL", vec![change.gain, change.kl])),
    )
    .collect()
}

/// Networks of each kind, with inputs for two tasks.
pub(crate) fn cases() -> Vec<[Inputs; 2]> {
    let mut cases = Vec::new();
    for widths in [vec![20, 100, 64, 6], vec![1, 1, 1], vec![3, 17, 33, 81, 19]] {
        for activation in [Activation::Relu, Activation::Tanh, Activation::RmsSilu] {
            for (particles, weight_noise, actions) in [
                (false, false, ActionKind::Continuous),
                (true, false, ActionKind::Continuous),
                (true, true, ActionKind::Continuous),
                (true, true, ActionKind::Discrete),
            ] {
                let plain = Network::new(widths.clone(), activation, actions);
                let network = if weight_noise { plain.with_weight_noise() } else { plain };
                let mut tasks = [&[1, 131, 8, 23][..], &[40, 3]]
                    .map(|lengths| Inputs::random(network.clone(), lengths, particles));
                tasks[1].params.weights.iter_mut().for_each(|weight| *weight = (0.9 * *weight as f32).into());
                cases.push(tasks);
            }
        }
    }
    cases
}

/// Networks whose particle comes from their input, with inputs for two tasks.
pub(crate) fn gated_cases() -> [[Inputs; 2]; 2] {
    [(Activation::RmsSilu, ActionKind::Continuous), (Activation::Relu, ActionKind::Discrete)].map(
        |(activation, actions)| {
            let network = Network::new(vec![5, 40, 17, 3], activation, actions).with_latents(3, 1.0);
            [&[131, 8][..], &[40]].map(|lengths| Inputs::random(network.clone(), lengths, false))
        },
    )
}

/// The NIAF's passes on `device`, by name.
pub(crate) fn sampler_passes(device: &Device, dimensions: usize) -> Vec<(&'static str, Vec<f64>)> {
    let flow = Flow::new(false, dimensions, 3);
    let mut parameters = flow.layout.initial(&mut Stream::new(0).rng());
    let [change, tangent] = [1, 2].map(|seed| widen(&normals(seed, parameters.len(), 0.15)));
    add_scaled(&mut parameters, 1.0, &change);
    let sampler = flow.sampler(device, &parameters);
    let draws = Draws::new(widen(&normals(3, 11 * (dimensions + 3), 1.5)));
    vec![
        ("NIAF samples", sampler.sample(&draws.inputs)),
        ("NIAF tangent", sampler.push_forward(&draws, &tangent)),
        ("NIAF gradient", sampler.pull_back(&draws, &widen(&normals(4, 11 * dimensions, 1.0)))),
    ]
}

/// The distance between the vectors over the length of `expected`, or infinity if that is not a number.
pub fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    let error: Vec<_> = found.iter().zip(expected).map(|(found, expected)| found - expected).collect();
    let error = (dot(&error, &error) / dot(expected, expected).max(f64::MIN_POSITIVE)).sqrt();
    if error.is_nan() || found.len() != expected.len() { f64::INFINITY } else { error }
}

/// For each kind of pass, the largest [`relative_error`] of `device` against the fused backend.
pub fn device_errors(device: &Device) -> Vec<(&'static str, f64)> {
    let mut errors = std::collections::BTreeMap::new();
    let mut pairs = vec![[Some(device), None].map(losses)];
    pairs
        .extend([1, 17, 100].map(|size| [device, &Device::cpu()].map(|device| sampler_passes(device, size))));
    for tasks in cases().into_iter().chain(gated_cases()) {
        let network = &tasks[0].network;
        let backends: [&dyn Backend; 2] =
            [&Batched::on(network.clone(), device), &Fused::new(network.clone())];
        pairs.push(backends.map(|backend| passes(backend, &tasks)));
    }
    for [found, expected] in pairs {
        for ((name, found), (_, expected)) in found.into_iter().zip(expected) {
            let worst = errors.entry(name).or_insert(0.0);
            *worst = relative_error(&found, &expected).max(*worst);
        }
    }
    errors.into_iter().collect()
}
