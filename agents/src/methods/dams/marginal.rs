//! One step of the NIAF: the monotone map between a value `u` and its noise `ε`, both in [0, 1].
//!
//! ```text
//! S(u) = Σ_c w_c clamp(32u − c, 0, 1) + Σ_k w_k [σ((u − m_k)/s_k) − σ(−m_k/s_k)]        ε = S(u)/S(1)
//! ```
//!
//! The cells hold gaps and the prior, and the sigmoids hold sharp modes. Its slope is the density, which training needs.
//! A particle needs the inverse, which is found by bisection.

use std::f64::consts::TAU;

use quickpaw_nn::pulp::Simd;
use quickpaw_nn::{Register, Var, with_simd};

use crate::belief::{MAX_CHOICES, Prior, cell};

pub(super) const CELLS: usize = MAX_CHOICES;
const SIGMOIDS: usize = 8;
/// What the conditioner gives: a logit for each cell and each sigmoid, and each sigmoid's place and log-scale.
pub(super) const PARAMETERS: usize = CELLS + 3 * SIGMOIDS;
const PLACES: usize = CELLS + SIGMOIDS;
const LOG_SCALES: usize = PLACES + SIGMOIDS;
const PLACE_STEP: f32 = 0.25;
const MIN_SCALE: f32 = 1e-3;
const LOG_SCALE_LIMITS: [f32; 2] = [-12.0, 3.0];
/// A log-scale above this is penalised. Before there is anything to infer, one flat sigmoid could take all the weight,
/// and at its limit it would never narrow again.
const WIDEST: f64 = 2.0;
/// Under `S(1)`, so that no sigmoid gains by leaving the range.
const MIN_MASS: f64 = 1e-4;
/// `σ(az + bz³)` is within 0.00015 of the normal CDF (Bowling et al. 2009).
const NORMAL_WARP: [f32; 2] = [1.5976, 0.070_566];
const HALVINGS: i32 = 11;
/// The points that are mapped at a time.
pub(super) const LANES: usize = 16;

/// The normal CDF.
pub(super) fn uniform(normal: f32) -> f32 {
    1.0 / (1.0 + (-normal * (NORMAL_WARP[0] + NORMAL_WARP[1] * normal * normal)).exp())
}

/// The same on the tape.
pub(super) fn define_uniform(normal: Var<'_>) -> Var<'_> {
    (normal * (normal.square() * f64::from(NORMAL_WARP[1]) + f64::from(NORMAL_WARP[0]))).sigmoid()
}

/// Which parts a value's map has.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    cells: usize,
    sigmoids: usize,
    is_gaussian: bool,
}

/// How likely the truth is in each row, and the noise that it belongs to.
pub(super) struct Scored<'g> {
    pub log_density: Var<'g>,
    pub noise: Var<'g>,
    /// What the loss adds to keep the map able to learn.
    pub penalty: Var<'g>,
}

impl Shape {
    /// A Gaussian that is cut off at 0 and 1.
    pub const GAUSSIAN: Self = Self { cells: 0, sigmoids: 1, is_gaussian: true };

    /// A few choices have a cell each, which makes a softmax.
    pub fn of(prior: &Prior) -> Self {
        let (cells, sigmoids) = prior.choices().map_or((CELLS, SIGMOIDS), |choices| (choices.len(), 0));
        Self { cells, sigmoids, is_gaussian: false }
    }

    /// Where the sigmoids start, and how wide.
    fn first_places(self) -> impl Iterator<Item = f32> {
        (0..self.sigmoids).map(move |at| (at as f32 + 0.5) / self.sigmoids as f32)
    }

    fn first_scale(self) -> f32 {
        0.5 / self.sigmoids as f32
    }

    /// Maps the `truth` of each row of `parameters`.
    pub fn score<'g>(self, parameters: Var<'g>, truth: &[f32]) -> Scored<'g> {
        let Self { cells, sigmoids, is_gaussian } = self;
        let graph = parameters.graph();
        let log_weights = parameters.columns(0..cells + sigmoids).log_softmax_rows();
        let weights = log_weights.exp();
        let mut log_slopes = Vec::new();
        let mut below = graph.input(&[0.0], 1);
        let mut total = below + MIN_MASS;
        if cells > 0 {
            let table = |entry: &dyn Fn(f32, usize) -> f32| {
                graph.input(
                    &Vec::from_iter(truth.iter().flat_map(|&u| (0..cells).map(move |at| entry(u, at)))),
                    cells,
                )
            };
            let own = log_weights.columns(0..cells) * table(&|u, at| f32::from(at == cell(u, cells)));
            log_slopes.push(own.row_sums() + (cells as f64).ln());
            let weights = weights.columns(0..cells);
            below = (weights * table(&|u, at| (u * cells as f32 - at as f32).clamp(0.0, 1.0))).row_sums();
            total = total + weights.row_sums();
        }
        if sigmoids > 0 {
            let [low, high] = LOG_SCALE_LIMITS.map(f64::from);
            let scales = parameters.columns(LOG_SCALES..LOG_SCALES + sigmoids).clamp(low, high).exp();
            let scales = scales * f64::from(self.first_scale()) + f64::from(MIN_SCALE);
            let places = parameters.columns(PLACES..PLACES + sigmoids) * f64::from(PLACE_STEP)
                + graph.input(&Vec::from_iter(self.first_places()), sigmoids);
            // A sharp mode's place has a steep gradient, which would drown that of the gaps.
            let places =
                places.detach() + (places - places.detach()) * (scales.detach() * 20.0).clamp(0.0, 1.0);
            let [start, own, end] =
                [-places, graph.input(truth, 1) - places, -places + 1.0].map(|gap| gap / scales);
            let log_slope = match is_gaussian {
                true => own.square() * -0.5 - 0.5 * TAU.ln(),
                false => own.log_sigmoid() * 2.0 - own,
            };
            log_slopes.push(log_weights.columns(cells..cells + sigmoids) + log_slope - scales.ln());
            let [linear, cubic] = self.warp().map(f64::from);
            let [start, own, end] = [start, own, end].map(|z| (z * (z.square() * cubic + linear)).sigmoid());
            let weights = weights.columns(cells..cells + sigmoids);
            below = below + (weights * (own - start)).row_sums();
            total = total + (weights * (end - start)).row_sums();
        }
        Scored {
            log_density: Var::concat(&log_slopes).log_sum_exp_rows() - total.ln(),
            noise: below / total,
            penalty: (parameters.columns(LOG_SCALES..PARAMETERS) - WIDEST).relu().square().row_sums(),
        }
    }

    fn warp(self) -> [f32; 2] {
        if self.is_gaussian { NORMAL_WARP } else { [1.0, 0.0] }
    }

    /// The map that a row of `parameters` stands for.
    pub fn marginal(self, parameters: &[f32]) -> Marginal {
        let mut weights = [0.0; PLACES];
        let logits = &parameters[..self.cells + self.sigmoids];
        let largest = logits.iter().copied().fold(f32::MIN, f32::max);
        weights.iter_mut().zip(logits).for_each(|(weight, logit)| *weight = (logit - largest).exp());
        let mut edges = [0.0; CELLS + 1];
        (0..self.cells).for_each(|at| edges[at + 1] = edges[at] + weights[at]);
        let mut sigmoids = [Sigmoid::default(); SIGMOIDS];
        for (at, first) in self.first_places().enumerate() {
            let log_scale = parameters[LOG_SCALES + at].clamp(LOG_SCALE_LIMITS[0], LOG_SCALE_LIMITS[1]);
            sigmoids[at] = Sigmoid {
                weight: weights[self.cells + at],
                place: first + PLACE_STEP * parameters[PLACES + at],
                sharpness: (MIN_SCALE + self.first_scale() * log_scale.exp()).recip(),
            };
        }
        Marginal { shape: self, edges, sigmoids }
    }
}

#[derive(Clone, Copy, Default)]
struct Sigmoid {
    weight: f32,
    place: f32,
    sharpness: f32,
}

/// One map, off the tape.
pub(super) struct Marginal {
    shape: Shape,
    /// The mass of the cells below each of their edges.
    edges: [f32; CELLS + 1],
    sigmoids: [Sigmoid; SIGMOIDS],
}

impl Marginal {
    /// `S` at each of `points`, plus a constant.
    #[inline(always)]
    fn masses<S: Simd>(&self, simd: S, points: &[f32; LANES]) -> [f32; LANES] {
        let cells = self.shape.cells.max(1);
        let mut masses = [0.0; LANES];
        for (mass, &u) in masses.iter_mut().zip(points) {
            let at = cell(u, cells);
            *mass = self.edges[at] + (u * cells as f32 - at as f32) * (self.edges[at + 1] - self.edges[at]);
        }
        let [linear, cubic] = self.shape.warp();
        for (mass, &u) in S::as_mut_simd_f32s(&mut masses).0.iter_mut().zip(S::as_simd_f32s(points).0) {
            for Sigmoid { weight, place, sharpness } in &self.sigmoids[..self.shape.sigmoids] {
                let z = (Register(simd, u) - *place) * *sharpness;
                *mass = (Register(simd, *mass) + (z * (z * z * cubic + linear)).sigmoid() * *weight).1;
            }
        }
        masses
    }

    /// The masses at 0 and at 1.
    #[inline(always)]
    fn ends<S: Simd>(&self, simd: S) -> [f32; 2] {
        let masses = self.masses(simd, &std::array::from_fn(|lane| f32::from(lane > 0)));
        [masses[0], masses[1]]
    }

    /// The `u` of each `noise`.
    pub fn quantiles(&self, noise: [f32; LANES]) -> [f32; LANES] {
        with_simd!(|simd| {
            let [start, end] = self.ends(simd);
            let mut points = [0.5; LANES];
            for halving in 0..HALVINGS {
                let step = 0.25 / (1 << halving) as f32;
                let masses = self.masses(simd, &points);
                for lane in 0..LANES {
                    points[lane] += step.copysign(start + noise[lane] * (end - start) - masses[lane]);
                }
            }
            points
        })
    }

    /// The probability of each of so many even `cells`.
    pub fn probabilities(&self, cells: usize) -> Vec<f32> {
        let mut masses = Vec::new();
        for first in (0..=cells).step_by(LANES) {
            let points = std::array::from_fn(|lane| ((first + lane) as f32 / cells as f32).min(1.0));
            masses.extend(with_simd!(|simd| self.masses(simd, &points)));
        }
        let total = (masses[cells] - masses[0]).max(f32::MIN_POSITIVE);
        masses[..=cells].windows(2).map(|pair| (pair[1] - pair[0]) / total).collect()
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;
    use quickpaw_nn::Device;

    use super::*;
    use crate::vector::standard_normals;

    #[test]
    fn the_density_is_the_slope_of_the_noise_and_bisection_inverts_it() {
        const POINTS: usize = 4000;
        let grid = Vec::from_iter((0..POINTS).map(|at| (at as f32 + 0.5) / POINTS as f32));
        let shapes = [(CELLS, SIGMOIDS), (5, 0)].map(|(cells, sigmoids)| Shape {
            cells,
            sigmoids,
            is_gaussian: false,
        });
        for (seed, shape) in shapes.into_iter().chain([Shape::GAUSSIAN]).cycle().take(12).enumerate() {
            let parameters = standard_normals(PARAMETERS, &mut Stream::new(seed as u64).rng());
            let [densities, noise] = Device::cpu().run(|graph| {
                let scored = shape.score(graph.input(&parameters.repeat(POINTS), PARAMETERS), &grid);
                [scored.log_density.exp().to_vec(), scored.noise.to_vec()]
            });
            let mut integral = 0.0;
            for (density, noise) in densities.iter().zip(&noise) {
                integral += density / POINTS as f32;
                assert!((integral - noise).abs() < 0.005, "seed {seed}");
            }
            assert!((integral - 1.0).abs() < 0.005, "seed {seed}");

            let marginal = shape.marginal(&parameters);
            let levels = std::array::from_fn(|lane| (lane as f32 + 0.5) / LANES as f32);
            for (u, level) in marginal.quantiles(levels).into_iter().zip(levels) {
                assert!((noise[cell(u, POINTS)] - level).abs() < 0.005, "seed {seed}");
            }
            assert!((marginal.probabilities(20)[..10].iter().sum::<f32>() - noise[POINTS / 2]).abs() < 0.005);
        }
    }
}
