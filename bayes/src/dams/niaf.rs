//! The meta sampler: a neural inverse-autoregressive flow, `z_k = G(ε_k; T(ε_<k, Γ))` (eq. 2).
//!
//! `T` is a MADE that emits a few features per dimension, which one shared linear map turns into
//! the parameters of `G`. `G` is a deep sigmoidal flow: each layer is `logit(Σ w σ(a·x + b))`.

use std::ops::Range;

use rand::{Rng, RngExt};

use crate::graph::{Graph, Var, parameter_count};

// The place of each block in `Niaf::shapes`.
const HIDDEN_WEIGHTS: usize = 0;
const HIDDEN_BIASES: usize = 1;
const FEATURE_WEIGHTS: usize = 2;
const FEATURE_BIASES: usize = 3;
const FLOW_WEIGHTS: usize = 4;
const FLOW_BIASES: usize = 5;

/// The shape of a flow. Its parameters are a flat vector, laid out as [`Niaf::shapes`] says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Niaf {
    dimensions: usize,
    context: usize,
    /// Whether a hidden unit's share of the dimensions is rounded up.
    rounds_up: bool,
}

impl Niaf {
    /// Units in the MADE.
    pub const HIDDEN: usize = 64;
    /// What the MADE emits for each dimension.
    pub const FEATURES: usize = 8;
    /// Layers of `G`.
    pub const LAYERS: usize = 2;
    /// Sigmoids in each layer.
    pub const SIGMOIDS: usize = 16;
    /// Parameters of `G` for one dimension: layer by layer, all `ln a`, all `b`, all logits of `w`.
    pub const FLOW_PARAMETERS: usize = Self::LAYERS * 3 * Self::SIGMOIDS;

    /// A flow over `dimensions` that is conditioned on `context` numbers, the paper's Γ.
    pub fn new(dimensions: usize, context: usize) -> Self {
        Self { dimensions, context, rounds_up: false }
    }

    /// The same flow, for few dimensions: of two, rounding down would show the first to only one
    /// hidden unit. Saved policies depend on the mask of [`Self::new`].
    #[doc(hidden)]
    pub fn rounding_up(self) -> Self {
        Self { rounds_up: true, ..self }
    }

    /// Numbers in one sample.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Numbers in Γ.
    pub fn context(&self) -> usize {
        self.context
    }

    /// Weights, then biases, of: `[ε, Γ]` to the hidden units; those to the features, with all
    /// dimensions of a feature side by side; and one dimension's features to its flow parameters.
    pub fn shapes(&self) -> [[usize; 2]; 6] {
        let features = Self::FEATURES * self.dimensions;
        [
            [self.dimensions + self.context, Self::HIDDEN],
            [1, Self::HIDDEN],
            [Self::HIDDEN, features],
            [1, features],
            [Self::FEATURES, Self::FLOW_PARAMETERS],
            [1, Self::FLOW_PARAMETERS],
        ]
    }

    /// Where a block of [`Self::shapes`] lies among the parameters.
    fn range(&self, block: usize) -> Range<usize> {
        let shapes = self.shapes();
        parameter_count(&shapes[..block])..parameter_count(&shapes[..=block])
    }

    /// For each parameter, 0 if it would let `ε_k` reach the flow of a dimension up to `k`, else 1.
    pub fn mask(&self) -> Vec<f64> {
        let mut mask = vec![1.0; parameter_count(&self.shapes())];
        for (block, part) in self.masks() {
            mask[self.range(block)].copy_from_slice(&part);
        }
        mask
    }

    /// The two blocks that are masked, each with its mask.
    fn masks(&self) -> [(usize, Vec<f64>); 2] {
        // A hidden unit sees this many leading dimensions. A quarter see only Γ, so that even the
        // first dimension is well conditioned on it.
        let blind = Self::HIDDEN / 4;
        let seen = |unit: usize| {
            let share = (unit + 1).saturating_sub(blind) * (self.dimensions - 1);
            let others = Self::HIDDEN - blind;
            if self.rounds_up { share.div_ceil(others) } else { share / others }
        };
        let mut inward = vec![1.0; (self.dimensions + self.context) * Self::HIDDEN];
        let mut outward = vec![1.0; Self::HIDDEN * Self::FEATURES * self.dimensions];
        for (unit, row) in outward.chunks_exact_mut(Self::FEATURES * self.dimensions).enumerate() {
            let seen = seen(unit);
            (seen..self.dimensions).for_each(|dimension| inward[dimension * Self::HIDDEN + unit] = 0.0);
            row.chunks_exact_mut(self.dimensions).for_each(|feature| feature[..seen].fill(0.0));
        }
        [(HIDDEN_WEIGHTS, inward), (FEATURE_WEIGHTS, outward)]
    }

    /// Parameters of a flow that is close to the identity, with sigmoids that differ.
    pub fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        let shapes = self.shapes();
        let values = self.each_parameter(|block, _, column| match block {
            HIDDEN_WEIGHTS | FEATURE_WEIGHTS => {
                rng.random_range(-1.0..1.0) * (3.0 / shapes[block][0] as f64).sqrt()
            }
            FLOW_WEIGHTS => rng.random_range(-0.02..0.02),
            FLOW_BIASES if column / Self::SIGMOIDS % 3 == 1 => {
                ((column % Self::SIGMOIDS) as f64 + 0.5) / Self::SIGMOIDS as f64 - 0.5
            }
            _ => 0.0,
        });
        values.iter().zip(self.mask()).map(|(value, mask)| value * mask).collect()
    }

    /// Parameters of a flow that is close to the identity, from steep sigmoids that stand at the
    /// quantiles of the logistic distribution. Each then shapes its own stretch of the noise, so separate
    /// modes form quickly.
    #[doc(hidden)]
    pub fn initial_for_modes(&self, rng: &mut impl Rng) -> Vec<f64> {
        const SLOPE: f64 = 3.0;
        let mut values = self.initial(rng);
        // Without biases every hidden unit is odd in the noise, and a symmetric target is a saddle.
        let weights = &mut values[self.range(HIDDEN_WEIGHTS)];
        weights[..self.dimensions * Self::HIDDEN].iter_mut().for_each(|weight| *weight *= SLOPE);
        values[self.range(HIDDEN_BIASES)].fill_with(|| rng.random_range(-2.0..2.0));
        for layer in values[self.range(FLOW_BIASES)].chunks_exact_mut(3 * Self::SIGMOIDS) {
            for at in 0..Self::SIGMOIDS {
                let share = (at as f64 + 0.5) / Self::SIGMOIDS as f64;
                layer[at] = SLOPE.ln();
                layer[Self::SIGMOIDS + at] = SLOPE * (share / (1.0 - share)).ln();
            }
        }
        values
    }

    fn each_parameter(&self, mut value: impl FnMut(usize, usize, usize) -> f64) -> Vec<f64> {
        let mut values = Vec::new();
        for (block, [rows, columns]) in self.shapes().into_iter().enumerate() {
            for row in 0..rows {
                values.extend((0..columns).map(|column| value(block, row, column)));
            }
        }
        values
    }

    /// Samples `z`, a row for each row `[ε, Γ]` of `inputs`, and their `ln q(z)` as a column.
    /// `parameters` are matrices of [`Niaf::shapes`].
    ///
    /// # Panics
    /// If `parameters` do not have those shapes, or `inputs` not `dimensions + context` columns.
    pub fn sample<'a>(
        &self,
        graph: &'a Graph,
        parameters: &[Var<'a>],
        inputs: Var<'a>,
    ) -> (Var<'a>, Var<'a>) {
        let (samples, log_density) = self.flow(graph, parameters, inputs, true);
        (samples, log_density.expect("it was asked for"))
    }

    /// Gives the samples of [`Self::sample`] without their density, which costs less.
    ///
    /// # Panics
    /// As [`Self::sample`] does.
    pub fn transform<'a>(&self, graph: &'a Graph, parameters: &[Var<'a>], inputs: Var<'a>) -> Var<'a> {
        self.flow(graph, parameters, inputs, false).0
    }

    pub(crate) fn flow<'a>(
        &self,
        graph: &'a Graph,
        parameters: &[Var<'a>],
        inputs: Var<'a>,
        with_density: bool,
    ) -> (Var<'a>, Option<Var<'a>>) {
        let [count, _] = inputs.shape();
        let dimensions = self.dimensions;
        let masks = self.masks().map(|(block, mask)| graph.constant(&mask, self.shapes()[block]));
        let hidden =
            (inputs.matmul(parameters[HIDDEN_WEIGHTS] * masks[0]) + parameters[HIDDEN_BIASES]).tanh();
        let features = hidden.matmul(parameters[FEATURE_WEIGHTS] * masks[1]) + parameters[FEATURE_BIASES];

        // From here on there is a row for each dimension and sample, samples changing fastest.
        let features = features.transpose().reshape([Self::FEATURES, dimensions * count]).transpose();
        let mut x = inputs.columns(0..dimensions).transpose().reshape([dimensions * count, 1]);
        let mut log_density = with_density.then(|| x.square() * -0.5 + -0.5 * std::f64::consts::TAU.ln());
        for layer in 0..Self::LAYERS {
            let [log_slopes, biases, logits] = [0, 1, 2]
                .map(|part| (3 * layer + part) * Self::SIGMOIDS)
                .map(|at| {
                    [FLOW_WEIGHTS, FLOW_BIASES]
                        .map(|block| parameters[block].columns(at..at + Self::SIGMOIDS))
                })
                .map(|[weights, biases]| features.matmul(weights) + biases);
            let (y, log_derivative) = sigmoidal_layer(x, log_slopes, biases, logits);
            x = y;
            log_density = log_density.map(|so_far| so_far - log_derivative());
        }
        let by_sample = |column: Var<'a>| column.reshape([dimensions, count]).transpose();
        (by_sample(x), log_density.map(|log_density| by_sample(log_density).row_sums()))
    }
}

/// `y = logit(Σ w σ(a·x + b))` and `ln dy/dx`, in log space throughout.
fn sigmoidal_layer<'a>(
    x: Var<'a>,
    log_slopes: Var<'a>,
    biases: Var<'a>,
    logits: Var<'a>,
) -> (Var<'a>, impl FnOnce() -> Var<'a>) {
    let arguments = log_slopes.exp() * x + biases;
    let log_on = arguments.log_sigmoid();
    let log_off = log_on - arguments;
    // The weights' normaliser cancels in `y`.
    let on = (logits + log_on).log_sum_exp_rows();
    let off = (logits + log_off).log_sum_exp_rows();
    (on - off, move || {
        (logits + log_slopes + log_on + log_off).log_sum_exp_rows() + logits.log_sum_exp_rows() - on - off
    })
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    const FLOW: Niaf = Niaf { dimensions: 4, context: 2, rounds_up: false };

    fn parameters(seed: u64, spread: f64) -> Vec<f64> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        FLOW.initial(&mut rng).iter().map(|value| value + spread * rng.random_range(-1.0..1.0)).collect()
    }

    fn sample(parameters: &[f64], inputs: &[f64]) -> (Vec<f64>, Vec<f64>) {
        Graph::run(|graph| {
            let parameters = graph.matrices(parameters, None, &FLOW.shapes());
            let (z, log_density) =
                FLOW.sample(graph, &parameters, graph.matrix(inputs, [inputs.len() / 6, 6]));
            (z.values(), log_density.values())
        })
    }

    #[test]
    fn it_starts_near_the_identity() {
        let (z, _) = sample(&parameters(0, 0.0), &[-2.0, -0.3, 0.5, 2.0, 0.0, 0.0]);
        assert!(z.iter().zip([-2.0, -0.3, 0.5, 2.0]).all(|(z, noise)| (z - noise).abs() < 0.1), "{z:?}");
    }

    #[test]
    fn the_jacobian_is_triangular_and_gives_the_density() {
        for seed in 0..5 {
            let parameters = parameters(seed, 0.3);
            let start = [0.4, -1.2, 0.1, 2.0, 0.7, -0.5];
            // The start, then the start with each input in turn moved.
            let inputs: Vec<_> =
                (0..42).map(|at| start[at % 6] + 1e-7 * f64::from(at / 6 == at % 6 + 1)).collect();
            let (z, log_density) = sample(&parameters, &inputs);
            let slope = |output: usize, input: usize| (z[4 * (input + 1) + output] - z[output]) / 1e-7;
            let mut expected = 0.0;
            for (output, noise) in start[..4].iter().enumerate() {
                for input in 0..6 {
                    assert_eq!(
                        slope(output, input).abs() > 1e-6,
                        input <= output || input >= 4,
                        "{output}, {input}"
                    );
                }
                expected -= 0.5 * (noise * noise + std::f64::consts::TAU.ln()) + slope(output, output).ln();
            }
            assert!((log_density[0] - expected).abs() < 1e-5);
        }
    }

    #[test]
    fn it_is_monotone_and_finite_far_into_the_tails() {
        let inputs: Vec<_> =
            (-40..=40).flat_map(|k| [0.3, 0.1, -1.0, f64::from(k * k * k) / 64.0, 1.0, 0.0]).collect();
        let (z, log_density) = sample(&parameters(1, 0.3), &inputs);
        assert!(z.iter().skip(3).step_by(4).is_sorted_by(|a, b| a < b));
        assert!(z.iter().chain(&log_density).all(|value| value.is_finite()));
    }
}
