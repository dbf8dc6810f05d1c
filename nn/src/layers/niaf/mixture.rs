//! The deep sigmoidal flow `G` with one dimension of one sample in each lane.
//!
//! A layer is `y = ln(P / Q)` with `P = Σ w σ(t)`, `Q = Σ w σ(−t)` and `t = a·x + b`, in which the
//! weights' normalisation cancels. `parameters` have a row for each parameter of `G`.

use pulp::Simd;

use super::{LAYERS, SIGMOIDS};
use crate::{Matrix, Register, with_simd};

/// Moves the first row of `values` through the flow. `with_slopes` writes `J = ln ∂G/∂x` to the second.
pub(super) fn transform(parameters: &Matrix, values: &mut Matrix, with_slopes: bool) {
    with_simd!(|simd| for register in 0..values.width(simd) {
        let mut value = values.get(simd, 0, register);
        let mut log_slope = value.all(0.0);
        for index in 0..LAYERS {
            let mixture = Mixture::new(parameters, index, register, value);
            value = mixture.output();
            if with_slopes {
                log_slope = log_slope + mixture.log_slope();
            }
        }
        values.set(0, register, value);
        values.set(1, register, log_slope);
    });
}

/// Overwrites `parameters` and the first row of `values` with their gradients. The two rows of `cotangents` are
/// the gradients of `G` and of `J`.
pub(super) fn pull_back(parameters: &mut Matrix, values: &mut Matrix, cotangents: &Matrix) {
    const { assert!(LAYERS == 2) };
    with_simd!(|simd| for register in 0..values.width(simd) {
        let first = Mixture::new(parameters, 0, register, values.get(simd, 0, register));
        let second = Mixture::new(parameters, 1, register, first.output());
        let grad_log_slope = cotangents.get(simd, 1, register);
        let grad_middle =
            second.pull_back(parameters, 1, register, cotangents.get(simd, 0, register), grad_log_slope);
        values.set(0, register, first.pull_back(parameters, 0, register, grad_middle, grad_log_slope));
    });
}

struct Mixture<S: Simd> {
    x: Register<S>,
    /// For each sigmoid: `a`, `w σ(t)`, `w σ(−t)` and `σ(−t)`.
    parts: [[S::f32s; 4]; SIGMOIDS],
    on: Register<S>,
    off: Register<S>,
}

impl<S: Simd> Mixture<S> {
    #[inline(always)]
    fn new(parameters: &Matrix, layer: usize, register: usize, x: Register<S>) -> Self {
        let simd = x.0;
        let first = 3 * SIGMOIDS * layer;
        let mut largest = parameters.get(simd, first + 2 * SIGMOIDS, register);
        for index in 1..SIGMOIDS {
            largest = largest.max(parameters.get(simd, first + 2 * SIGMOIDS + index, register));
        }
        let mut mixture = Self { x, parts: [[x.1; 4]; SIGMOIDS], on: x.all(0.0), off: x.all(0.0) };
        for (index, part) in mixture.parts.iter_mut().enumerate() {
            let slope = parameters.get(simd, first + index, register).exp();
            let weight = (parameters.get(simd, first + 2 * SIGMOIDS + index, register) - largest).exp();
            let odds = slope.fma(x, parameters.get(simd, first + SIGMOIDS + index, register)).exp();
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
        grad_output: Register<S>,
        grad_log_slope: Register<S>,
    ) -> Register<S> {
        let simd = self.x.0;
        let first = 3 * SIGMOIDS * layer;
        let grad_total = grad_log_slope / (self.on + self.off);
        let grad_on = grad_total + (grad_output - grad_log_slope) / self.on;
        let grad_off = grad_total - (grad_output + grad_log_slope) / self.off;
        let grad_rise = grad_log_slope / self.rise();
        let mut grad_input = self.x.all(0.0);
        for (index, &[slope, weighted_on, weighted_off, off]) in self.parts.iter().enumerate() {
            let slope = Register(simd, slope);
            let bump = Register(simd, weighted_on) * Register(simd, off);
            let through_rise = grad_rise * slope * bump;
            let grad_bias = through_rise.fma(Register(simd, off) * 2.0 - 1.0, bump * (grad_on - grad_off));
            let grad_logit = Register(simd, weighted_on)
                .fma(grad_on, Register(simd, weighted_off).fma(grad_off, through_rise));
            gradient.set(first + index, register, (grad_bias * slope).fma(self.x, through_rise));
            gradient.set(first + SIGMOIDS + index, register, grad_bias);
            gradient.set(first + 2 * SIGMOIDS + index, register, grad_logit);
            grad_input = grad_bias.fma(slope, grad_input);
        }
        grad_input
    }
}
