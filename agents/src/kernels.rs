//! Seeded inputs for the hot kernels, and the kernels as closures over them.

use std::hint::black_box;

use quickpaw_bayes::Niaf;
use quickpaw_envs::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::backend::{Backend, Draws, Job, Objective, Point};
use crate::fused::{Fused, Inference};
use crate::network::{Activation, Network};
use crate::samples::Samples;
use crate::vector::{add_scaled, storable, widen};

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
        let (rows, actions) = (lengths.iter().sum::<usize>(), network.action_size());
        let starts = (0..lengths.len()).map(|episode| lengths[..episode].iter().sum::<usize>());
        let samples = Samples {
            observations: normals(1, rows * network.observation_size(), 1.0),
            actions: normals(2, rows * actions, 0.5),
            means: normals(3, rows * actions, 0.3),
            log_std: vec![0.1; actions],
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
        let network = Network { widths: vec![20, width, width, 6], activation, weight_noise: has_particles };
        let inputs = Inputs::random(network, &[horizon; 20], has_particles);
        let (network, backend) = (&inputs.network, Fused::new(inputs.network.clone()));
        let (job, objective) = (inputs.job(), Objective::LogLikelihood);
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
        let (mut inference, mut means) =
            (Inference::new(network, job.weights, job.particles, job.noise, 20), [0.0; 20 * 6]);
        measure(&name("act"), &mut || {
            inference.means(&job.samples.observations[..20 * 20], black_box(&mut means))
        });
        if has_particles {
            let flow = Niaf::new(width, width + 1);
            let parameters = flow.initial(&mut Stream::new(0).rng());
            let (sampler, rows) =
                (backend.sampler(flow, &parameters), widen(&normals(0, 100 * (2 * width + 1), 1.0)));
            let draws = Draws::new(rows.clone());
            measure("flow/sample", &mut || _ = black_box(sampler.sample(&rows)));
            measure("flow/push-forward", &mut || _ = black_box(sampler.push_forward(&draws, &parameters)));
            measure("flow/pull-back", &mut || _ = black_box(sampler.pull_back(&draws, &rows[..100 * width])));
        }
    }
}
