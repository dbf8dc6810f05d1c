//! The sample adapter (eq. 4–8): the velocity that carries particles toward a target.
//!
//! The paper prints the kernel terms of eq. 6 with the sign that attracts. Here they repel.

/// Below this squared distance particles count as coinciding.
const MIN_BANDWIDTH: f64 = 1e-12;
/// Pairs this many bandwidths apart are left out: their kernel is below the rounding of an `f64`.
const REACH: f64 = 40.0;

/// The optimal-transport step, as SVGD plus a share of the blob method.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Adapter {
    bandwidth_factor: f64,
    blob_weight: f64,
}

impl Adapter {
    /// The kernel's bandwidth is `bandwidth_factor · median² / ln(M + 1)` for `M` particles, and
    /// `blob_weight` is the paper's λ.
    pub fn new(bandwidth_factor: f64, blob_weight: f64) -> Self {
        Self { bandwidth_factor, blob_weight }
    }

    /// The velocity of each particle `z_i`, given the scores `s_i = ∇ ln p(z_i)`. Both have a row
    /// of `dimensions` numbers per particle. With `K_ij = exp(−‖z_i − z_j‖² / b)` and `S_i = Σ_j K_ij`:
    ///
    /// ```text
    /// v_i = (1/M) Σ_j K_ij [s_j + (2/b)(z_i − z_j)] + λ [s_i + (2/b) Σ_j K_ij (z_i − z_j)(1/S_i + 1/S_j)]
    /// ```
    ///
    /// # Panics
    /// If `dimensions` is 0, or if `scores` is shorter than `particles`.
    pub fn velocities(&self, particles: &[f64], scores: &[f64], dimensions: usize) -> Vec<f64> {
        let rows: Vec<_> = particles.chunks_exact(dimensions).collect();
        let count = rows.len();
        let squared = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
        let distances: Vec<_> = (0..count)
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .map(|(i, j)| squared(rows[i], rows[j]))
            .collect();
        let bandwidth = self.bandwidth(distances.clone(), count);
        // Each particle's neighbours and their kernels, in order, itself among them.
        let mut kernel = vec![Vec::new(); count];
        for i in 0..count {
            let row = distances[i * i.saturating_sub(1) / 2..][..i].iter().enumerate();
            for (j, distance) in row.filter(|(_, distance)| **distance < REACH * bandwidth) {
                let k = (-distance / bandwidth).exp();
                kernel[i].push((j, k));
                kernel[j].push((i, k));
            }
            kernel[i].push((i, 1.0));
        }
        let inverse_sums: Vec<_> =
            kernel.iter().map(|row| 1.0 / row.iter().map(|entry| entry.1).sum::<f64>()).collect();

        let mut velocities: Vec<_> = scores.iter().map(|score| self.blob_weight * score).collect();
        for (i, velocity) in velocities.chunks_exact_mut(dimensions).enumerate() {
            for &(j, k) in &kernel[i] {
                let score = &scores[j * dimensions..][..dimensions];
                let share = 1.0 / count as f64;
                let push =
                    2.0 / bandwidth * k * (share + self.blob_weight * (inverse_sums[i] + inverse_sums[j]));
                for ((velocity, score), (own, other)) in
                    velocity.iter_mut().zip(score).zip(rows[i].iter().zip(rows[j]))
                {
                    *velocity += share * k * score + push * (own - other);
                }
            }
        }
        velocities
    }

    /// The kernel's bandwidth by the median heuristic, from the squared distance of each pair.
    fn bandwidth(&self, mut pairs: Vec<f64>, count: usize) -> f64 {
        if pairs.is_empty() {
            return 1.0;
        }
        let middle = pairs.len() / 2;
        let median = *pairs.select_nth_unstable_by(middle, f64::total_cmp).1;
        (self.bandwidth_factor * median / (count as f64 + 1.0).ln()).max(MIN_BANDWIDTH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_particles_repel_as_the_formula_says() {
        // b = 4 / ln 3, so K₁₂ = 1/3 and S = 4/3.
        let push = 2.0 * 3f64.ln() / 4.0 / 3.0 * (0.5 + 0.1 * 1.5) * 2.0;
        let velocities = Adapter::new(1.0, 0.1).velocities(&[1.0, -1.0], &[0.0; 2], 1);
        assert!((velocities[0] - push).abs() < 1e-12 && (velocities[1] + push).abs() < 1e-12);
    }

    #[test]
    fn lone_and_coinciding_particles_follow_their_score() {
        assert_eq!(Adapter::new(1.0, 0.5).velocities(&[3.0], &[2.0], 1), [3.0]);
        assert_eq!(Adapter::new(1.0, 0.5).velocities(&[3.0; 2], &[2.0; 2], 1), [3.0; 2]);
    }

    #[test]
    fn particles_settle_on_a_gaussian() {
        let mut particles: Vec<_> = (0..40).map(|index| f64::from(index) / 40.0).collect();
        for _ in 0..2000 {
            let scores: Vec<_> = particles.iter().map(|z| (3.0 - z) / 4.0).collect();
            let velocities = Adapter::new(1.0, 0.01).velocities(&particles, &scores, 1);
            particles.iter_mut().zip(velocities).for_each(|(z, velocity)| *z += 0.5 * velocity);
        }
        let mean = particles.iter().sum::<f64>() / 40.0;
        let variance = particles.iter().map(|z| (z - mean).powi(2)).sum::<f64>() / 40.0;
        assert!((mean - 3.0).abs() < 0.05 && (variance - 4.0).abs() < 0.3, "{mean}, {variance}");
    }
}
