//! Seeded inputs for the hot kernels, and the kernels as closures over them.

use std::hint::black_box;

use quickpaw_bayes::{Device, Niaf};
use quickpaw_envs::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::backend::{Backend, Draws, Job, Objective, Point};
use crate::batched::Batched;
use crate::fused::{Fused, Inference};
use crate::network::{Activation, Network};
use crate::samples::Samples;
use crate::vector::{add_scaled, dot, storable, widen};

pub(crate) fn normals(seed: u64, count: usize, deviation: f32) -> Vec<f32> {
    let mut rng = Stream::new(seed).rng();
    (0..count).map(|_| deviation * rng.sample::<f32, _>(StandardNormal)).collect()
}

/// A job, and a tangent of its parameters.
pub(crate) struct Inputs {
    pub network: Network,
    pub samples: Samples,
    pub tangent: Point,
    point: Point,
    noise: Vec<f32>,
}

impl Inputs {
    pub fn random(network: Network, lengths: &[usize], has_particles: bool) -> Self {
        let rows = lengths.iter().sum::<usize>();
        let actions = network.action_size();
        let starts = (0..lengths.len()).map(|episode| lengths[..episode].iter().sum::<usize>());
        let samples = Samples {
            observations: normals(1, rows * network.observation_size(), 1.0),
            actions: match network.is_categorical {
                true => (0..rows).map(|row| (row * 7 % actions) as f32).collect(),
                false => normals(2, rows * actions, 0.5),
            },
            means: normals(3, rows * actions, 0.3),
            log_std: vec![0.1; network.log_std().len()],
            advantages: normals(4, rows, 1.0),
            episodes: starts.zip(lengths).map(|(start, length)| start..start + length).collect(),
            ..Samples::default()
        };
        let count = if has_particles { lengths.len() * network.particle_size() } else { 0 };
        let random = |seed, deviation| Point {
            weights: widen(&normals(seed, network.parameter_count(), deviation)),
            particles: widen(&normals(seed + 1, count, 4.0 * deviation)),
        };
        let mut point = random(5, 0.03);
        add_scaled(&mut point.weights, 1.0, &network.initial(&mut Stream::new(0).rng()));
        point.weights[network.log_sigma()].iter_mut().for_each(|log_sigma| *log_sigma += 5.0);
        point.particles.iter_mut().for_each(|z| *z += 1.0);
        point.weights = storable(&point.weights);
        Self {
            samples,
            point,
            tangent: random(7, 0.1),
            noise: normals(9, network.log_sigma().len(), 1.0),
            network,
        }
    }

    pub fn job(&self) -> Job<'_> {
        Job {
            weights: &self.point.weights,
            particles: &self.point.particles,
            noise: &self.noise,
            samples: &self.samples,
            memo: None,
        }
    }
}

/// Hands `measure` each kernel by name, on one task's batch of `cheetah-dir-v1` or `cheetah-dir-gym-v1`.
pub fn each(mut measure: impl FnMut(&str, &mut dyn FnMut())) {
    for (width, activation, horizon, has_particles) in [
        (64, Activation::Tanh, 100, false),
        (100, Activation::Relu, 200, false),
        (64, Activation::Tanh, 100, true),
    ] {
        let network = Network {
            widths: vec![20, width, width, 6],
            activation,
            weight_noise: has_particles,
            is_categorical: false,
        };
        let inputs = Inputs::random(network, &[horizon; 20], has_particles);
        let network = &inputs.network;
        let backend = Fused::new(inputs.network.clone());
        let job = inputs.job();
        let objective = Objective::LogLikelihood;
        let name = |pass| {
            format!("{pass}/{width}-{activation:?}{}", if has_particles { "-particles" } else { "" })
                .to_lowercase()
        };
        measure(&name("change"), &mut || _ = black_box(backend.change(job)));
        measure(&name("gradient"), &mut || _ = black_box(backend.gradient(job, objective)));
        let memos = [backend.memo(), backend.memo()];
        let [after, before] = memos.each_ref().map(|memo| Job { memo: memo.as_ref(), ..job });
        measure(&name("fisher"), &mut || _ = black_box(backend.fisher_product(after, &inputs.tangent)));
        measure(&name("hessian"), &mut || {
            _ = black_box(backend.hessian_product(before, objective, &inputs.tangent))
        });
        let mut inference = Inference::new(network, job.weights, job.particles, job.noise, 20);
        let mut means = [0.0; 20 * 6];
        measure(&name("act"), &mut || {
            inference.means(&job.samples.observations[..20 * 20], black_box(&mut means))
        });
        if has_particles {
            let flow = Niaf::new(width, width + 1);
            let parameters = flow.initial(&mut Stream::new(0).rng());
            let sampler = backend.sampler(flow, &parameters);
            let rows = widen(&normals(0, 100 * (2 * width + 1), 1.0));
            let draws = Draws::new(rows.clone());
            measure("flow/sample", &mut || _ = black_box(sampler.sample(&rows)));
            measure("flow/push-forward", &mut || _ = black_box(sampler.push_forward(&draws, &parameters)));
            measure("flow/pull-back", &mut || _ = black_box(sampler.pull_back(&draws, &rows[..100 * width])));
        }
    }
}

/// Every pass of `backend` on two tasks with unequal episodes, by name.
pub(crate) fn passes(backend: &dyn Backend, tasks: &[Inputs; 2]) -> Vec<(&'static str, Vec<f64>)> {
    let jobs = tasks.each_ref().map(Inputs::job);
    let tangents = tasks.each_ref().map(|task| task.tangent.clone());
    let mut all = vec![("Fisher product", backend.fisher_products(&jobs, &tangents))];
    for objective in [Objective::LogLikelihood, Objective::Ratio] {
        all.push(("gradient", backend.gradients(&jobs, objective)));
        all.push(("Hessian product", backend.hessian_products(&jobs, objective, &tangents)));
    }
    // The blocks are of very different sizes, so each is compared on its own.
    let spread = tasks[0].network.log_std().end;
    let blocks = |mut point: Point| [point.weights.split_off(spread), point.weights, point.particles];
    let all = all
        .into_iter()
        .flat_map(|(name, points)| points.into_iter().flat_map(blocks).map(move |block| (name, block)));
    all.chain(backend.changes(&jobs).into_iter().map(|change| ("gain and KL", vec![change.gain, change.kl])))
        .collect()
}

/// Networks of each kind, with inputs for two tasks.
pub(crate) fn cases() -> Vec<[Inputs; 2]> {
    let mut cases = Vec::new();
    for widths in [vec![20, 100, 64, 6], vec![1, 1, 1], vec![3, 17, 33, 81, 19]] {
        for activation in [Activation::Relu, Activation::Tanh] {
            for (particles, weight_noise, is_categorical) in
                [(false, false, false), (true, false, false), (true, true, false), (true, true, true)]
            {
                let network = Network { widths: widths.clone(), activation, weight_noise, is_categorical };
                let mut tasks = [&[1, 131, 8, 23][..], &[40, 3]]
                    .map(|lengths| Inputs::random(network.clone(), lengths, particles));
                tasks[1].point.weights.iter_mut().for_each(|weight| *weight = (0.9 * *weight as f32).into());
                cases.push(tasks);
            }
        }
    }
    cases
}

/// The NIAF's passes on `backend`, by name.
pub(crate) fn sampler_passes(backend: &dyn Backend, dimensions: usize) -> Vec<(&'static str, Vec<f64>)> {
    let flow = Niaf::new(dimensions, 3);
    let mut parameters = flow.initial(&mut Stream::new(0).rng());
    let [change, tangent] = [1, 2].map(|seed| widen(&normals(seed, parameters.len(), 0.15)));
    add_scaled(&mut parameters, 1.0, &change);
    let sampler = backend.sampler(flow, &parameters);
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
    for tasks in cases() {
        let network = &tasks[0].network;
        let backends: [&dyn Backend; 2] =
            [&Batched::on(network.clone(), device), &Fused::new(network.clone())];
        let [found, expected] = backends.map(|backend| {
            [passes(backend, &tasks), sampler_passes(backend, network.particle_size())].concat()
        });
        for ((name, found), (_, expected)) in found.into_iter().zip(expected) {
            let worst = errors.entry(name).or_insert(0.0);
            *worst = relative_error(&found, &expected).max(*worst);
        }
    }
    errors.into_iter().collect()
}
