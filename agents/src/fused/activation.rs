//! The nonlinearity and its first two derivatives, in place, as functions of its output `h`.

use pulp::Simd;

use super::matrix::Matrix;
use super::simd::{Register, with_simd};
use crate::Activation;

impl Activation {
    pub(super) fn apply(self, values: &mut Matrix, rows: usize) {
        with_simd!(|simd| for cell in values.cells_mut(simd, 0..rows) {
            let x = Register(simd, *cell);
            *cell = match self {
                Self::Relu => x.all(0.0).max(x).1,
                Self::Tanh => x.tanh().1,
            };
        });
    }

    #[inline(always)]
    fn times_slope<S: Simd>(self, output: Register<S>, value: Register<S>) -> Register<S> {
        match self {
            Self::Relu => output.where_positive(value, value.all(0.0)),
            Self::Tanh => value - value * output * output,
        }
    }

    /// Multiplies tangents or gradients by the slope.
    pub(super) fn chain(self, outputs: &Matrix, values: &mut Matrix, rows: usize) {
        with_simd!(|simd| for (cell, &output) in
            values.cells_mut(simd, 0..rows).iter_mut().zip(outputs.cells(simd, 0..rows))
        {
            *cell = self.times_slope(Register(simd, output), Register(simd, *cell)).1;
        });
    }

    /// [`Self::chain`] on a gradient `g` and its tangent `ġ`, given `[h, ḣ]`. The slope of tanh,
    /// `1 − h²`, has the tangent `−2hḣ`.
    pub(super) fn chain_twice(
        self,
        [outputs, tangents]: [&Matrix; 2],
        [gradient, moved]: [&mut Matrix; 2],
        rows: usize,
    ) {
        if self == Self::Relu {
            self.chain(outputs, gradient, rows);
            return self.chain(outputs, moved, rows);
        }
        with_simd!(|simd| {
            let forward = outputs.cells(simd, 0..rows).iter().zip(tangents.cells(simd, 0..rows));
            let backward = gradient.cells_mut(simd, 0..rows).iter_mut().zip(moved.cells_mut(simd, 0..rows));
            for ((&h, &dh), (g, dg)) in forward.zip(backward) {
                let (h, dh, old) = (Register(simd, h), Register(simd, dh), Register(simd, *g));
                let slope = h.all(1.0) - h * h;
                *g = (old * slope).1;
                *dg = (h * dh * -2.0).fma(old, Register(simd, *dg) * slope).1;
            }
        });
    }
}
