//! A neural inverse-autoregressive flow, `z_k = G(ε_k; T(ε_<k, Γ))`: eq. 2 of "Bayesian Meta Sampling".
//!
//! `T` is a MADE that emits a few features per dimension, which one shared linear map turns into
//! the parameters of `G`. `G` is a deep sigmoidal flow: each layer is `logit(Σ w σ(a·x + b))`.

mod linearised;
mod mixture;
mod sigmoidal;

pub use self::linearised::Linearised;
use self::sigmoidal::Sigmoidal;
use crate::{Activation, Block, Bound, Init, Layout, Mlp, Var};

/// Units in the MADE.
const HIDDEN: usize = 64;
/// What the MADE emits for each dimension.
const FEATURES: usize = 8;
/// Layers of `G`, and sigmoids in each.
const LAYERS: usize = 2;
const SIGMOIDS: usize = 16;
/// Parameters of `G` for one dimension: layer by layer, all `ln a`, all `b`, all logits of `w`.
const FLOW_PARAMETERS: usize = LAYERS * 3 * SIGMOIDS;
/// Of the steep sigmoids of [`NiafStart::Modes`].
const SLOPE: f64 = 3.0;

/// How a flow starts. Either is close to the identity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NiafStart {
    /// With shallow sigmoids that differ.
    Smooth,
    /// With steep sigmoids at the quantiles of the logistic distribution. Each then shapes its own stretch of
    /// the noise, so separate modes form quickly.
    Modes,
}

/// The shape of a flow, and the blocks of a [`Layout`] that are its parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Niaf {
    dimensions: usize,
    /// From `[ε, Γ]` to the features, with all dimensions of a feature side by side.
    made: Mlp,
    /// From one dimension's features to its parameters of `G`.
    sigmoids: Block,
}

impl Niaf {
    /// Adds a flow over `dimensions`, conditioned on `context` numbers, under names that start with `prefix`.
    ///
    /// Each hidden unit sees a share of the leading dimensions. A flow over few of them `rounds_up` that share: of
    /// two, it would otherwise show the first to only one unit.
    pub fn new(
        layout: &mut Layout,
        prefix: &str,
        dimensions: usize,
        context: usize,
        rounds_up: bool,
        start: NiafStart,
    ) -> Self {
        let is_steep = start == NiafStart::Modes;
        let inputs = dimensions + context;
        let limit =
            |row| (3.0 / inputs as f64).sqrt() * if is_steep && row < dimensions { SLOPE } else { 1.0 };
        let zeros = Init::Constant(0.0);
        // Without biases every hidden unit is odd in the noise, and a symmetric target is a saddle.
        let biases = if is_steep { Init::Uniform(2.0) } else { zeros.clone() };
        let weights = Init::ScaledRows(Init::Uniform(1.0).into(), (0..inputs).map(limit).collect());
        let hidden = layout.affine(&format!("{prefix}layer0"), [inputs, HIDDEN], weights, biases);
        let weights = Init::Uniform((3.0 / HIDDEN as f64).sqrt());
        let features =
            layout.affine(&format!("{prefix}layer1"), [HIDDEN, FEATURES * dimensions], weights, zeros);
        let bias = |column: usize| {
            let quantile = ((column % SIGMOIDS) as f64 + 0.5) / SIGMOIDS as f64;
            match (column / SIGMOIDS % 3, start) {
                (0, NiafStart::Modes) => SLOPE.ln(),
                (1, NiafStart::Modes) => SLOPE * (quantile / (1.0 - quantile)).ln(),
                (1, NiafStart::Smooth) => quantile - 0.5,
                _ => 0.0,
            }
        };
        let biases = Init::Row((0..FLOW_PARAMETERS).map(bias).collect());
        let shape = [FEATURES, FLOW_PARAMETERS];
        let sigmoids = layout.affine(&format!("{prefix}sigmoids"), shape, Init::Uniform(0.02), biases);

        // A quarter of the units see only Γ, so that even the first dimension is well conditioned on it.
        let blind = HIDDEN / 4;
        let seen = |unit: usize| {
            let share = (unit + 1).saturating_sub(blind) * (dimensions - 1);
            if rounds_up { share.div_ceil(HIDDEN - blind) } else { share / (HIDDEN - blind) }
        };
        layout.mask(hidden, |input, unit| input < seen(unit) || input >= dimensions);
        layout.mask(features, |unit, feature| feature % dimensions >= seen(unit));
        Self { dimensions, made: Mlp::of_layers(layout, vec![hidden, features], Activation::Tanh), sigmoids }
    }

    /// Numbers in one sample.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Numbers in Γ.
    pub fn context(&self) -> usize {
        self.made.widths[0] - self.dimensions
    }

    fn flow<'g>(&self, params: Bound<'g>, inputs: Var<'g>, with_slopes: bool) -> Var<'g> {
        let layer = Sigmoidal { block: self.sigmoids, with_slopes };
        params.apply(&layer, &[self.made.apply(params, inputs), inputs.columns(0..self.dimensions)])
    }

    /// A sample `z` for each row `[ε, Γ]` of `inputs`.
    pub fn transform<'g>(&self, params: Bound<'g>, inputs: Var<'g>) -> Var<'g> {
        self.flow(params, inputs, false)
    }

    /// The samples of [`Self::transform`], and their `ln q(z)` as a column.
    pub fn sample<'g>(&self, params: Bound<'g>, inputs: Var<'g>) -> (Var<'g>, Var<'g>) {
        let size = self.dimensions;
        let both = self.flow(params, inputs, true);
        let log_normal = inputs.columns(0..size).square() * -0.5 - 0.5 * std::f64::consts::TAU.ln();
        (both.columns(0..size), (log_normal - both.columns(size..2 * size)).row_sums())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::Device;

    /// The samples and the densities of a flow whose first parameters are shaken by `spread`.
    fn sample(seed: u64, spread: f64, inputs: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut layout = Layout::default();
        let flow = Niaf::new(&mut layout, "", 4, 2, false, NiafStart::Smooth);
        let mut parameters = layout.initial(&mut rng);
        parameters.iter_mut().for_each(|value| *value += spread * rng.random_range(-1.0..1.0));
        Device::exact().run(|graph| {
            let (params, _) = graph.bind_vector(&layout, &parameters, None);
            let (z, log_density) = flow.sample(params, graph.matrix(inputs, [inputs.len() / 6, 6]));
            (z.values(), log_density.values())
        })
    }

    #[test]
    fn it_starts_near_the_identity() {
        let (z, _) = sample(0, 0.0, &[-2.0, -0.3, 0.5, 2.0, 0.0, 0.0]);
        assert!(z.iter().zip([-2.0, -0.3, 0.5, 2.0]).all(|(z, noise)| (z - noise).abs() < 0.1), "{z:?}");
    }

    #[test]
    fn the_jacobian_is_triangular_and_gives_the_density() {
        for seed in 0..5 {
            let start = [0.4, -1.2, 0.1, 2.0, 0.7, -0.5];
            // The start, then the start with each input in turn moved.
            let inputs: Vec<_> =
                (0..42).map(|at| start[at % 6] + 1e-7 * f64::from(at / 6 == at % 6 + 1)).collect();
            let (z, log_density) = sample(seed, 0.3, &inputs);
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
        let (z, log_density) = sample(1, 0.3, &inputs);
        assert!(z.iter().skip(3).step_by(4).is_sorted_by(|a, b| a < b));
        assert!(z.iter().chain(&log_density).all(|value| value.is_finite()));
    }
}
