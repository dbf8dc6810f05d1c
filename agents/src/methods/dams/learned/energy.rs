//! The energy score of the particles, against the belief `Γ*` that their trial ends with:
//!
//! ```text
//! ‖y − Γ*‖ − ½ ‖y − y′‖
//! ```
//!
//! It is least when `y` and `y′` are drawn as `Γ*` is distributed, given the transitions so far. It needs no
//! density, and unlike the ELBO it covers every mode. `y′` is the particle of one transition earlier.

use quickpaw_bayes::{Graph, Var};

use crate::optim::rows_on_graph;

/// Under each square root, so that a distance of 0 has a gradient.
const SOFTNESS: f32 = 1e-6;

/// Sequences of `length` rows end to end, each of which counts by its weight.
pub(super) struct EnergyScore<'a> {
    pub weights: &'a [f32],
    pub length: usize,
}

impl EnergyScore<'_> {
    fn last(&self, row: usize) -> usize {
        row - row % self.length + self.length - 1
    }

    fn earlier(&self, row: usize) -> usize {
        row - usize::from(!row.is_multiple_of(self.length))
    }

    /// The mean score of the particles `means + shifts`, and its gradient by the `shifts`.
    pub fn gradient(&self, means: &[f32], shifts: &[f32]) -> (f64, Vec<f32>) {
        let rows = self.weights.len();
        let latents = means.len() / rows;
        let particles: Vec<_> = means.iter().zip(shifts).map(|(mean, shift)| mean + shift).collect();
        let mut gradient = vec![0.0; particles.len()];
        let mut score = 0.0;
        for (row, weight) in self.weights.iter().enumerate() {
            let own = &particles[row * latents..][..latents];
            for (others, other, factor) in
                [(means, self.last(row), 1.0), (&particles, self.earlier(row), -0.5)]
            {
                let offsets = || own.iter().zip(&others[other * latents..]).map(|(own, other)| own - other);
                let distance = (SOFTNESS + offsets().map(|offset| offset * offset).sum::<f32>()).sqrt();
                let share = factor * weight / rows as f32;
                score += f64::from(share * distance);
                for (latent, offset) in offsets().enumerate() {
                    gradient[row * latents + latent] += share * offset / distance;
                    if factor < 0.0 {
                        gradient[other * latents + latent] -= share * offset / distance;
                    }
                }
            }
        }
        (score, gradient)
    }

    pub fn on_graph<'a>(&self, graph: &'a Graph, means: Var<'a>, shifts: Var<'a>) -> Var<'a> {
        let rows = self.weights.len();
        let means = means.detach();
        let particles = means + shifts;
        let distances = |others: Var<'a>, other: fn(&Self, usize) -> usize| {
            let picks =
                Vec::from_iter((0..rows * rows).map(|at| f64::from(at % rows == other(self, at / rows))));
            let offsets = particles - graph.constant(&picks, [rows, rows]).matmul(others);
            ((offsets.square().row_sums() + f64::from(SOFTNESS)).ln() * 0.5).exp()
        };
        let scores = distances(means, Self::last) + distances(particles, Self::earlier) * -0.5;
        (scores * rows_on_graph(graph, self.weights, rows)).sum() * (1.0 / rows as f64)
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;
    use rand::RngExt;

    use super::*;

    #[test]
    fn particles_on_both_modes_score_better_than_on_one_between_them_or_spread_over_the_gap() {
        const LENGTH: usize = 50;
        let rows = 400 * LENGTH;
        let means = Vec::from_iter((0..rows).map(|row| match row % LENGTH == LENGTH - 1 {
            true => [-1.0, 1.0][row / LENGTH % 2],
            false => 0.0,
        }));
        let weights = Vec::from_iter(means.iter().map(|&mean| f32::from(mean == 0.0)));
        let score = |shape: fn(f32) -> f32| {
            let mut rng = Stream::new(0).rng();
            let shifts = Vec::from_iter((0..rows).map(|_| shape(rng.random_range(-1.0..1.0))));
            EnergyScore { weights: &weights, length: LENGTH }.gradient(&means, &shifts).0
        };
        let both = score(f32::signum);
        assert!((both - 0.5).abs() < 0.02, "{both}");
        assert!(
            [|_| 1.0, |_| 0.0, |even| even]
                .into_iter()
                .all(|shape: fn(f32) -> f32| score(shape) > both + 0.1)
        );
    }
}
