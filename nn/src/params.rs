//! A model's parameters, or their gradient, as the products read them.

use std::ops::{Index, IndexMut};
use std::sync::OnceLock;

use crate::{Layout, Matrix, Register, with_simd};

/// A padded matrix for each block of a [`Layout`], indexed alike.
#[derive(Clone)]
pub struct Params {
    blocks: Vec<Matrix>,
    /// Made when a backward pass asks, and dropped when the block changes.
    transposes: Vec<OnceLock<Matrix>>,
}

impl Params {
    /// All zeros.
    pub fn zeros(layout: &Layout) -> Self {
        let blocks: Vec<_> =
            layout.block_shapes().map(|[rows, columns]| Matrix::zeros(rows, columns)).collect();
        Self { transposes: vec![OnceLock::new(); blocks.len()], blocks }
    }

    /// The leading numbers of a flat vector that `layout` describes, rounded to `f32`.
    pub fn new(layout: &Layout, values: &[f64]) -> Self {
        let mut params = Self::zeros(layout);
        for (index, block) in params.blocks.iter_mut().enumerate() {
            block.load(&values[layout.range(index)]);
        }
        params
    }

    /// The flat vector: the inverse of [`Self::new`].
    pub fn to_vec(&self) -> Vec<f64> {
        let mut values = Vec::new();
        for block in &self.blocks {
            let start = values.len();
            values.resize(start + block.rows * block.columns, 0.0);
            block.store(&mut values[start..]);
        }
        values
    }

    /// The transpose of an affine block without its biases.
    pub fn transposed(&self, block: usize) -> &Matrix {
        self.transposes[block].get_or_init(|| {
            let mut transpose = Matrix::zeros(self[block].columns, self[block].rows - 1);
            transpose.transpose(&self[block]);
            transpose
        })
    }

    /// Every block, in order.
    pub fn blocks(&self) -> &[Matrix] {
        &self.blocks
    }

    /// Every block, in order.
    pub fn blocks_mut(&mut self) -> &mut [Matrix] {
        self.transposes.fill(OnceLock::new());
        &mut self.blocks
    }

    /// Sets every number to 0.
    pub fn clear(&mut self) {
        self.blocks_mut().iter_mut().for_each(Matrix::clear);
    }

    /// Moves every number `share` of the way to that of `other`.
    pub fn approach(&mut self, other: &Self, share: f32) {
        with_simd!(|_simd| for (block, goal) in self.blocks_mut().iter_mut().zip(&other.blocks) {
            for (value, goal) in block.padded_mut().iter_mut().zip(goal.padded()) {
                *value += share * (goal - *value);
            }
        });
    }

    /// The Euclidean norm of all blocks together.
    pub fn norm(&self) -> f32 {
        with_simd!(|simd| {
            let mut squares = Register::splat(simd, 0.0);
            for block in &self.blocks {
                for &cell in block.cells(simd, 0..block.rows) {
                    squares = Register(simd, cell).fma(Register(simd, cell), squares);
                }
            }
            squares.sum().sqrt()
        })
    }
}

impl Index<usize> for Params {
    type Output = Matrix;

    #[inline]
    fn index(&self, block: usize) -> &Matrix {
        &self.blocks[block]
    }
}

impl IndexMut<usize> for Params {
    #[inline]
    fn index_mut(&mut self, block: usize) -> &mut Matrix {
        self.transposes[block].take();
        &mut self.blocks[block]
    }
}
