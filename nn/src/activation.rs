//! What follows a product while its rows are still in cache: the nonlinearity, or its derivatives
//! as functions of its output `h`.

use std::ops::Range;

use pulp::Simd;

use crate::Var;
use crate::matrix::Matrix;
use crate::simd::Register;

/// The nonlinearity of hidden layers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// The hyperbolic tangent.
    Tanh,
    /// `n · sigmoid(n)` of `n = x / rms(x)`: RMSNorm without a gain, and then SiLU. A layer's scale then changes
    /// nothing, so it cannot saturate.
    RmsSilu,
}

impl Activation {
    /// Each activation with its name in configs and files.
    pub const NAMES: [(&str, Self); 3] =
        [("relu", Self::Relu), ("tanh", Self::Tanh), ("rms-silu", Self::RmsSilu)];

    /// What [`Self::RmsSilu`] adds to the mean square.
    pub const EPSILON: f32 = 1e-5;

    /// The definition.
    pub(crate) fn define(self, x: Var<'_>) -> Var<'_> {
        match self {
            Self::Relu => x.relu(),
            Self::Tanh => x.tanh(),
            Self::RmsSilu => {
                let normed = x
                    / (x.square().row_sums() * (1.0 / x.shape()[1] as f64) + f64::from(Self::EPSILON)).sqrt();
                normed * normed.sigmoid()
            }
        }
    }
}

/// The last part of a product, applied to each number of the result.
#[derive(Clone, Copy)]
pub(crate) enum Finish<'a> {
    /// Leaves the sum as it is.
    Nothing,
    /// Applies the nonlinearity.
    Apply(Activation),
    /// Multiplies a tangent or a gradient by the slope at `h`.
    Chain(Activation, &'a Matrix),
    /// Multiplies by `−2h`: the slope of tanh, `1 − h²`, has the tangent `−2h · ḣ`.
    Curve(&'a Matrix),
    /// The tangent of `Chain` for tanh: `Chain`, plus what `Curve` gave times `ḣ`.
    ChainTangent {
        /// `h`.
        outputs: &'a Matrix,
        /// What `Curve` gave.
        curves: &'a Matrix,
        /// `ḣ`.
        tangents: &'a Matrix,
    },
}

impl Finish<'_> {
    #[inline(always)]
    pub(crate) fn run<S: Simd>(self, simd: S, values: &mut Matrix, rows: Range<usize>) {
        let cells = values.cells_mut(simd, rows.clone()).iter_mut();
        match self {
            // That has passes of its own, over whole rows.
            Self::Nothing | Self::Apply(Activation::RmsSilu) | Self::Chain(Activation::RmsSilu, _) => {}
            Self::Apply(Activation::Relu) => {
                for cell in cells {
                    *cell = Register::splat(simd, 0.0).max(Register(simd, *cell)).1;
                }
            }
            Self::Apply(Activation::Tanh) => {
                for cell in cells {
                    *cell = Register(simd, *cell).tanh().1;
                }
            }
            Self::Chain(activation, outputs) => {
                for (cell, &h) in cells.zip(outputs.cells(simd, rows)) {
                    let x = Register(simd, *cell);
                    let h = Register(simd, h);
                    *cell = match activation {
                        Activation::Relu => h.where_positive(x, x.all(0.0)).1,
                        _ => (x * h.tanh_slope()).1,
                    };
                }
            }
            Self::Curve(outputs) => {
                for (cell, &h) in cells.zip(outputs.cells(simd, rows)) {
                    *cell = (Register(simd, *cell) * Register(simd, h) * -2.0).1;
                }
            }
            Self::ChainTangent { outputs, curves, tangents } => {
                let bends = curves.cells(simd, rows.clone()).iter().zip(tangents.cells(simd, rows.clone()));
                for ((cell, &h), (&curve, &tangent)) in cells.zip(outputs.cells(simd, rows)).zip(bends) {
                    let bend = Register(simd, curve) * Register(simd, tangent);
                    *cell = Register(simd, *cell).fma(Register(simd, h).tanh_slope(), bend).1;
                }
            }
        }
    }
}
