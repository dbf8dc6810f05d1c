//! Samples a posterior of your own with DAMS: the slope and the intercept of a line through noisy
//! points. Then more points arrive, and the same sampler adapts.

use quickpaw::bayes::{Adapter, Dams, Device, Sampler, Target};
use quickpaw::envs::Stream;

const NOISE: f64 = 0.5;
const POINTS: [(f64, f64); 6] = [(-1.0, -0.9), (0.0, 0.6), (1.0, 2.4), (2.0, 3.3), (3.0, 5.4), (4.0, 6.3)];

/// Both numbers have the prior N(0, 10²).
struct Line<'a>(&'a [(f64, f64)]);

impl Target for Line<'_> {
    fn dimensions(&self) -> usize {
        2
    }

    fn scores(&self, particles: &[f64], _: &mut dyn rand::Rng) -> Vec<f64> {
        let score = |z: &[f64]| {
            self.0.iter().fold([-z[0] / 100.0, -z[1] / 100.0], |sum, (x, y)| {
                let pull = (y - z[0] * x - z[1]) / (NOISE * NOISE);
                [sum[0] + pull * x, sum[1] + pull]
            })
        };
        particles.chunks(2).flat_map(score).collect()
    }
}

fn main() {
    let mut rng = Stream::new(0).rng();
    let mut sampler = Dams::new([200, 2], 1.0, Adapter::new(1.0, 1e-4), 0.005, &Device::cpu(), &mut rng);
    for (points, steps) in [(3, 600), (6, 300)] {
        for _ in 0..steps {
            sampler.step(&Line(&POINTS[..points]), &mut rng);
        }
        let slopes: Vec<_> = sampler.samples().iter().step_by(2).collect();
        let mean = slopes.iter().copied().sum::<f64>() / 200.0;
        let deviation = (slopes.iter().map(|slope| (*slope - mean).powi(2)).sum::<f64>() / 200.0).sqrt();
        println!("{points} points: the slope is {mean:.2} ± {deviation:.2}");
    }
}
