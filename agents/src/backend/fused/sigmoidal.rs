//! The deep sigmoidal flow `G` with one dimension of one sample in each lane.
//!
//! A layer is `y = ln(P / Q)` with `P = Σ w σ(t)`, `Q = Σ w σ(−t)` and `t = a·x + b`, in which the
//! weights' normalisation cancels. Matrices have a row for each of [`Niaf::FLOW_PARAMETERS`].

use quickpaw_bayes::Niaf;
use quickpaw_nn::pulp::Simd;
use quickpaw_nn::{Matrix, Register, with_simd};

const COUNT: usize = Niaf::SIGMOIDS;

/// Moves the one row of `x` through the flow.
pub(crate) fn transform(parameters: &Matrix, x: &mut Matrix) {
    with_simd!(|simd| for register in 0..x.width(simd) {
        let mut value = x.get(simd, 0, register);
        for index in 0..Niaf::LAYERS {
            value = Mixture::new(parameters, index, register, value).output();
        }
        x.set(0, register, value);
    });
}

/// Overwrites `parameters` with the derivative of each dimension's output with respect to them.
pub(super) fn differentiate(parameters: &mut Matrix, x: &Matrix) {
    const { assert!(Niaf::LAYERS == 2) };
    with_simd!(|simd| for register in 0..x.width(simd) {
        let first = Mixture::new(parameters, 0, register, x.get(simd, 0, register));
        let second = Mixture::new(parameters, 1, register, first.output());
        let scale = second.differentiate(parameters, 1, register, Register::splat(simd, 1.0));
        first.differentiate(parameters, 0, register, scale);
    });
}

/// Overwrites `parameters` with their gradient, and `x` with `J = ln ∂G/∂x`. The two rows of
/// `cotangents` are the gradients of `G` and of `J`.
pub(crate) fn pull_back(parameters: &mut Matrix, x: &mut Matrix, cotangents: &Matrix) {
    with_simd!(|simd| for register in 0..x.width(simd) {
        let first = Mixture::new(parameters, 0, register, x.get(simd, 0, register));
        let second = Mixture::new(parameters, 1, register, first.output());
        let by_log_slope = cotangents.get(simd, 1, register);
        let by_middle =
            second.pull_back(parameters, 1, register, cotangents.get(simd, 0, register), by_log_slope);
        first.pull_back(parameters, 0, register, by_middle, by_log_slope);
        x.set(0, register, first.log_slope() + second.log_slope());
    });
}

struct Mixture<S: Simd> {
    x: Register<S>,
    /// For each sigmoid: `a`, `w σ(t)`, `w σ(−t)` and `σ(−t)`.
    parts: [[S::f32s; 4]; COUNT],
    on: Register<S>,
    off: Register<S>,
}

impl<S: Simd> Mixture<S> {
    #[inline(always)]
    fn new(parameters: &Matrix, layer: usize, register: usize, x: Register<S>) -> Self {
        let simd = x.0;
        let first = 3 * COUNT * layer;
        let mut largest = parameters.get(simd, first + 2 * COUNT, register);
        for index in 1..COUNT {
            largest = largest.max(parameters.get(simd, first + 2 * COUNT + index, register));
        }
        let mut mixture = Self { x, parts: [[x.1; 4]; COUNT], on: x.all(0.0), off: x.all(0.0) };
        for (index, part) in mixture.parts.iter_mut().enumerate() {
            let slope = parameters.get(simd, first + index, register).exp();
            let weight = (parameters.get(simd, first + 2 * COUNT + index, register) - largest).exp();
            let odds = slope.fma(x, parameters.get(simd, first + COUNT + index, register)).exp();
            let off = x.all(1.0) / (odds + 1.0);
            let weighted_on = weight * off * odds;
            let weighted_off = weight * off;
            *part = [slope.1, weighted_on.1, weighted_off.1, off.1];
            (mixture.on, mixture.off) = (mixture.on + weighted_on, mixture.off + weighted_off);
        }
        mixture
    }

    #[inline(always)]
    fn output(&self) -> Register<S> {
        (self.on / self.off).ln()
    }

    /// `D = Σ w a σ(t) σ(−t)`, the slope of `P`.
    #[inline(always)]
    fn rise(&self) -> Register<S> {
        let simd = self.x.0;
        let mut rise = self.x.all(f32::MIN_POSITIVE);
        for &[slope, weighted_on, _, off] in &self.parts {
            rise = (Register(simd, slope) * Register(simd, weighted_on)).fma(Register(simd, off), rise);
        }
        rise
    }

    /// `ln ∂y/∂x = ln(D (1/P + 1/Q))`.
    #[inline(always)]
    fn log_slope(&self) -> Register<S> {
        (self.rise() / self.on + self.rise() / self.off).ln()
    }

    /// Writes the gradient of `(ln a, b, logit)` for these gradients of `y` and of [`Self::log_slope`],
    /// and returns that of `x`.
    #[inline(always)]
    fn pull_back(
        &self,
        gradient: &mut Matrix,
        layer: usize,
        register: usize,
        by_output: Register<S>,
        by_log_slope: Register<S>,
    ) -> Register<S> {
        let simd = self.x.0;
        let first = 3 * COUNT * layer;
        let by_total = by_log_slope / (self.on + self.off);
        let by_on = by_total + (by_output - by_log_slope) / self.on;
        let by_off = by_total - (by_output + by_log_slope) / self.off;
        let by_rise = by_log_slope / self.rise();
        let mut by_input = self.x.all(0.0);
        for (index, &[slope, weighted_on, weighted_off, off]) in self.parts.iter().enumerate() {
            let slope = Register(simd, slope);
            let bump = Register(simd, weighted_on) * Register(simd, off);
            let through_rise = by_rise * slope * bump;
            let by_bias = through_rise.fma(Register(simd, off) * 2.0 - 1.0, bump * (by_on - by_off));
            let by_logit = Register(simd, weighted_on)
                .fma(by_on, Register(simd, weighted_off).fma(by_off, through_rise));
            gradient.set(first + index, register, (by_bias * slope).fma(self.x, through_rise));
            gradient.set(first + COUNT + index, register, by_bias);
            gradient.set(first + 2 * COUNT + index, register, by_logit);
            by_input = by_bias.fma(slope, by_input);
        }
        by_input
    }

    /// Writes `scale · ∂y/∂(ln a, b, logit)`, and returns `scale · ∂y/∂x`.
    #[inline(always)]
    fn differentiate(
        &self,
        derivatives: &mut Matrix,
        layer: usize,
        register: usize,
        scale: Register<S>,
    ) -> Register<S> {
        let simd = scale.0;
        let first = 3 * COUNT * layer;
        let mut by_input = scale.all(0.0);
        let by_on = scale / self.on;
        let by_off = scale / self.off;
        for (index, &[slope, weighted_on, weighted_off, off]) in self.parts.iter().enumerate() {
            let by_bias = Register(simd, weighted_on) * Register(simd, off) * (by_on + by_off);
            let through_slope = by_bias * Register(simd, slope);
            derivatives.set(first + index, register, through_slope * self.x);
            derivatives.set(first + COUNT + index, register, by_bias);
            let by_logit = Register(simd, weighted_on) * by_on - Register(simd, weighted_off) * by_off;
            derivatives.set(first + 2 * COUNT + index, register, by_logit);
            by_input = by_input + through_slope;
        }
        by_input
    }
}
