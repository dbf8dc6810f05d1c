//! The passes of [`Activation::RmsSilu`]. With `n = u / r` and `s = silu′(n) / r`, a row's Jacobian is `s ∘ (I − nᵀn / width)`.

use crate::{Activation, Matrix, Register, with_simd};

/// What the forward pass of one layer leaves for the others.
pub struct Normed {
    /// `n`.
    pub values: Matrix,
    /// `s`.
    pub slopes: Matrix,
}

impl Normed {
    /// Takes some `rows` of `u` to `h`.
    pub(super) fn forward(&mut self, layer: &mut Matrix, rows: usize) {
        with_simd!(|simd| for row in 0..rows {
            let mut squares = Register::splat(simd, 0.0);
            for register in 0..layer.width(simd) {
                let u = layer.get(simd, row, register);
                squares = u.fma(u, squares);
            }
            let inverse = (squares.sum() / layer.columns as f32 + Activation::EPSILON).sqrt().recip();
            for register in 0..layer.width(simd) {
                let n = layer.get(simd, row, register) * inverse;
                let gate = n.sigmoid();
                let h = n * gate;
                layer.set(row, register, h);
                self.values.set(row, register, n);
                self.slopes.set(row, register, (gate + h - h * gate) * inverse);
            }
        });
    }

    /// Takes the gradient of `h` to that of `u`.
    pub(super) fn pull_back(&self, gradient: &mut Matrix, rows: usize) {
        gradient.scale_cells(&self.slopes, rows);
        self.project(gradient, rows);
    }

    /// Takes the tangent of `u` to that of `h`.
    pub(super) fn push_forward(&self, tangent: &mut Matrix, rows: usize) {
        self.project(tangent, rows);
        tangent.scale_cells(&self.slopes, rows);
    }

    fn project(&self, vectors: &mut Matrix, rows: usize) {
        with_simd!(|simd| for row in 0..rows {
            let mut dot = Register::splat(simd, 0.0);
            for register in 0..vectors.width(simd) {
                dot = vectors.get(simd, row, register).fma(self.values.get(simd, row, register), dot);
            }
            let share = dot.all(-dot.sum() / vectors.columns as f32);
            for register in 0..vectors.width(simd) {
                vectors.set(
                    row,
                    register,
                    self.values.get(simd, row, register).fma(share, vectors.get(simd, row, register)),
                );
            }
        });
    }
}
