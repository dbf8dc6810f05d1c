use nalgebra::{Matrix2, Vector2};

use super::*;
use crate::dams::Adapter;
use crate::random::{normals, seeded};
use quickpaw_nn::Device;

const MEAN: Vector2<f64> = Vector2::new(1.0, -2.0);
const COVARIANCE: Matrix2<f64> = Matrix2::new(1.5, 0.6, 0.6, 0.8);

struct Gaussian;

impl Target for Gaussian {
    fn dimensions(&self) -> usize {
        2
    }

    fn scores(&self, particles: &[f64], _: &mut dyn Rng) -> Vec<f64> {
        let precision = COVARIANCE.try_inverse().unwrap();
        particles
            .chunks(2)
            .flat_map(|z| (precision * (MEAN - Vector2::from_row_slice(z))).data.0[0])
            .collect()
    }
}

#[test]
fn every_sampler_recovers_a_gaussians_mean_and_covariance() {
    let mut rng = seeded(0);
    let count = 150;
    let start = normals(&mut rng, 2 * count);
    let samplers: [(&str, Box<dyn Sampler>); 4] = [
        (
            "dams",
            Box::new(Dams::new([count, 2], 1.0, Adapter::new(1.0, 1e-4), 0.005, &Device::cpu(), &mut rng)),
        ),
        ("svgd", Box::new(Svgd::new(start.clone(), 1.0, 0.05))),
        ("sgld", Box::new(Sgld::new(start.clone(), 0.05))),
        ("sghmc", Box::new(Sghmc::new(start, 0.02, 0.1))),
    ];
    for (name, mut sampler) in samplers {
        let mut kept = Vec::new();
        for step in 0..2000 {
            assert!(sampler.step(&Gaussian, &mut rng).score_size.is_finite());
            kept.extend(sampler.samples().chunks(2).map(Vector2::from_row_slice).filter(|_| step >= 400));
        }
        let mean = kept.iter().sum::<Vector2<f64>>() / kept.len() as f64;
        let covariance = kept.iter().map(|z| (z - mean) * (z - mean).transpose()).sum::<Matrix2<f64>>()
            / kept.len() as f64;
        assert!(
            (mean - MEAN).amax() < 0.1 && (covariance - COVARIANCE).amax() < 0.15,
            "{name}: {mean} {covariance}"
        );
    }
}
