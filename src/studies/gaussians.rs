//! The DAMS paper's mixtures of Gaussians in the plane.

use std::f64::consts::PI;

use quickpaw_bayes::Target;
use rand::Rng;

use super::convergence::{Core, ExactTarget, squared_distance};
use super::nnsghmc::Energy;
use crate::statistics::mean;

/// A sample this close to a mean, in deviations, is at that mode.
pub(super) const CORE_RADIUS: f64 = 1.5;

/// Equal shares of unit Gaussians around these means.
pub(super) struct Gaussians(pub Vec<[f64; 2]>);

impl Gaussians {
    /// The mixture, and the part of it that meta-training sees.
    pub fn with_part(components: usize) -> [Self; 2] {
        let ring = |radius: f64| {
            (0..components)
                .map(move |at| 2.0 * PI * at as f64 / components as f64)
                .map(move |angle| [radius * angle.cos(), radius * angle.sin()])
        };
        let means: Vec<_> = match components {
            4 => ring(3.0).collect(),
            6 => ring(4.0).collect(),
            _ => [-6.0, -2.0, 2.0, 6.0]
                .into_iter()
                .flat_map(|x| [-8.0, -4.0, 0.0, 4.0, 8.0].map(|y| [x, y]))
                .collect(),
        };
        let is_seen = |(at, [x, y]): &(usize, [f64; 2])| {
            if components == 20 { x.abs() == 6.0 || y.abs() == 8.0 } else { at % 2 == 0 }
        };
        let part = means.iter().copied().enumerate().filter(is_seen).map(|(_, mean)| mean).collect();
        [Self(means), Self(part)]
    }
}

impl Target for Gaussians {
    fn dimensions(&self) -> usize {
        2
    }

    fn scores(&self, particles: &[f64], _: &mut dyn Rng) -> Vec<f64> {
        let score = |z: &[f64]| {
            let nearest = self.0.iter().map(|mean| squared_distance(z, mean)).fold(f64::INFINITY, f64::min);
            let [x, y, total] = self.0.iter().fold([0.0; 3], |[x, y, total], mean| {
                let weight = (0.5 * (nearest - squared_distance(z, mean))).exp();
                [x + weight * mean[0], y + weight * mean[1], total + weight]
            });
            [x / total - z[0], y / total - z[1]]
        };
        particles.chunks(2).flat_map(score).collect()
    }
}

impl Energy for Gaussians {
    fn unit(&self) -> f64 {
        4.0
    }

    fn energies_and_scores(&self, particles: &[f64], rng: &mut dyn Rng) -> [Vec<f64>; 2] {
        let energy = |z: &[f64]| {
            let density: f64 = self.0.iter().map(|mean| (-0.5 * squared_distance(z, mean)).exp()).sum();
            -density.max(f64::MIN_POSITIVE).ln() / self.unit()
        };
        [particles.chunks(2).map(energy).collect(), self.scores(particles, rng)]
    }
}

impl ExactTarget for Gaussians {
    fn cores(&self, samples: &[f64]) -> Vec<Core> {
        let exact = (1.0 - (-CORE_RADIUS.powi(2) / 2.0).exp()) / self.0.len() as f64;
        let near = |centre: &[f64; 2]| {
            mean(
                samples
                    .chunks(2)
                    .map(|point| f64::from(squared_distance(point, centre) < CORE_RADIUS.powi(2))),
            )
        };
        self.0.iter().map(|centre| Core { sampled: near(centre), exact }).collect()
    }

    fn kernel_width(&self) -> f64 {
        1.0
    }

    fn constrained(&self, samples: &[f64]) -> Vec<f64> {
        samples.to_vec()
    }

    fn mean_embedding(&self, point: &[f64]) -> f64 {
        mean(self.0.iter().map(|centre| (-squared_distance(point, centre) / 4.0).exp() / 2.0))
    }

    fn embedding_square_norm(&self) -> f64 {
        mean(self.0.iter().flat_map(|a| self.0.iter().map(|b| (-squared_distance(a, b) / 6.0).exp() / 3.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::studies::numerics::normals;

    #[test]
    fn exact_samples_have_the_expected_discrepancy_and_a_missing_mode_shows() {
        let [target, part] = Gaussians::with_part(6);
        let mut rng = quickpaw_envs::Stream::new(0).rng();
        let mut draw = |from: &Gaussians| -> Vec<f64> {
            let noise = normals(&mut rng, 2400, 1.0);
            noise
                .iter()
                .enumerate()
                .map(|(at, noise)| from.0[at / 2 % from.0.len()][at % 2] + noise)
                .collect()
        };
        let exact = draw(&target);
        let partial = draw(&part);
        assert!((0.015..0.035).contains(&target.mmd(&exact)) && target.mmd(&partial) > 0.15);
        assert!(target.has_every_mode(&exact) && !target.has_every_mode(&partial));
        for (components, deviation) in
            [4, 6, 20].into_iter().flat_map(|count| (1..8).map(move |size| (count, size)))
        {
            let blob = normals(&mut rng, 2000, deviation.into());
            assert!(!Gaussians::with_part(components)[0].has_every_mode(&blob), "{components}, {deviation}");
        }
        assert_eq!([4, 6, 20].map(|count| Gaussians::with_part(count)[1].0.len()), [2, 3, 14]);
    }
}
