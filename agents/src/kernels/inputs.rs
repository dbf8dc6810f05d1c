//! Seeded inputs for the kernels.

use quickpaw_envs::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::backend::TaskBatch;
use crate::data::Samples;
use crate::policy::{ActionKind, Network, TaskParams};
use crate::vector::{add_scaled, storable, widen};

pub(crate) fn normals(seed: u64, count: usize, deviation: f32) -> Vec<f32> {
    let mut rng = Stream::new(seed).rng();
    (0..count).map(|_| deviation * rng.sample::<f32, _>(StandardNormal)).collect()
}

/// A batch, and a tangent of its parameters.
pub(crate) struct Inputs {
    pub network: Network,
    pub samples: Samples,
    pub tangent: TaskParams,
    pub params: TaskParams,
    noise: Vec<f32>,
}

impl Inputs {
    pub fn random(network: Network, lengths: &[usize], has_particles: bool) -> Self {
        let rows = lengths.iter().sum::<usize>();
        let actions = network.output_size();
        let starts = (0..lengths.len()).map(|episode| lengths[..episode].iter().sum::<usize>());
        let samples = Samples {
            inputs: normals(1, rows * network.input_size(), 1.0),
            actions: match network.actions == ActionKind::Discrete {
                true => (0..rows).map(|row| (row * 7 % actions) as f32).collect(),
                false => normals(2, rows * actions, 0.5),
            },
            outputs: normals(3, rows * actions, 0.3),
            log_std: vec![0.1; network.range(network.log_std).len()],
            advantages: normals(4, rows, 1.0),
            episodes: starts.zip(lengths).map(|(start, length)| start..start + length).collect(),
            ..Samples::default()
        };
        let count = if has_particles { lengths.len() * network.particle_size() } else { 0 };
        let random = |seed, deviation| TaskParams {
            weights: widen(&normals(seed, network.parameter_count(), deviation)),
            particles: widen(&normals(seed + 1, count, 4.0 * deviation)),
        };
        let mut params = random(5, 0.03);
        add_scaled(&mut params.weights, 1.0, &network.layout.initial(&mut Stream::new(0).rng()));
        params.weights[network.range(network.log_sigma)].iter_mut().for_each(|log_sigma| *log_sigma += 5.0);
        params.particles.iter_mut().for_each(|z| *z += 1.0);
        params.weights = storable(&params.weights);
        Self {
            samples,
            params,
            tangent: random(7, 0.1),
            noise: normals(9, network.range(network.log_sigma).len(), 1.0),
            network,
        }
    }

    pub fn batch(&self) -> TaskBatch<'_> {
        TaskBatch {
            weights: &self.params.weights,
            particles: &self.params.particles,
            noise: &self.noise,
            samples: &self.samples,
            cache: None,
        }
    }
}
