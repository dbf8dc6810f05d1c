//! A model's parameters, or their gradient, as the products read them.

use std::ops::{Index, IndexMut};
use std::sync::{Arc, OnceLock};

use crate::layout::Entry;
use crate::{Block, Device, Graph, Layout, Matrix, Register, Stored, Var, with_simd};

/// A padded matrix for each block of a [`Layout`]. Clones share their numbers until one changes.
///
/// The numbers may be on the host, on one of dfdx's devices, or on both. They are copied to where they are read, and a
/// change drops the other copy. So those that only a device reads and changes stay there.
#[derive(Clone)]
pub struct Params {
    layout: Layout,
    copies: Arc<Copies>,
}

/// With neither, every number is 0.
#[derive(Default)]
struct Copies {
    host: OnceLock<Vec<Weights>>,
    /// The flat vector, as a row.
    device: OnceLock<Stored>,
}

impl Clone for Copies {
    /// A clone is made only to be changed on the host.
    fn clone(&self) -> Self {
        Self { host: self.host.clone(), device: OnceLock::new() }
    }
}

#[derive(Clone)]
struct Weights {
    matrix: Matrix,
    /// Made when a backward pass asks, and dropped when the matrix changes.
    transpose: OnceLock<Matrix>,
}

impl Params {
    /// All zeros.
    pub fn zeros(layout: &Layout) -> Self {
        Self { layout: layout.clone(), copies: Arc::default() }
    }

    #[inline]
    fn blocks(&self) -> &[Weights] {
        self.copies.host.get().unwrap_or_else(|| self.fetch())
    }

    #[cold]
    fn fetch(&self) -> &Vec<Weights> {
        // No lock is held while the device is waited for.
        let values = self.copies.device.get().map(Stored::download);
        let block = |(index, entry): (usize, &Entry)| {
            let mut matrix = Matrix::zeros(entry.rows(), entry.shape[1]);
            values.iter().for_each(|values| matrix.load(&values[self.layout.range(Block(index))]));
            Weights { matrix, transpose: OnceLock::new() }
        };
        self.copies.host.get_or_init(|| self.layout.0.iter().enumerate().map(block).collect())
    }

    #[inline]
    fn blocks_mut(&mut self) -> &mut [Weights] {
        self.blocks();
        let Copies { host, device } = Arc::make_mut(&mut self.copies);
        device.take();
        host.get_mut().expect("it was just fetched")
    }

    /// The device that has the only copy, if any has.
    pub(crate) fn device(&self) -> Option<&Device> {
        self.copies.device.get().filter(|_| self.copies.host.get().is_none()).map(Stored::device)
    }

    /// Whether these are zeros that nothing has read or changed.
    pub(crate) fn is_untouched(&self) -> bool {
        self.copies.host.get().is_none() && self.copies.device.get().is_none()
    }

    /// The flat vector, as a constant row on a graph of one of dfdx's devices.
    pub(crate) fn row_on<'g>(&self, graph: &'g Graph) -> Var<'g> {
        graph.kept(&self.copies.device, [1, self.layout.size()], || self.to_vec())
    }

    /// Becomes such a `row`, which stays on its device.
    pub(crate) fn keep(&mut self, row: Var) {
        self.copies = Arc::new(Copies { host: OnceLock::new(), device: row.graph().store(row).into() });
    }

    /// The leading numbers of a flat vector that `layout` describes, rounded to `f32`.
    pub fn new(layout: &Layout, values: &[f64]) -> Self {
        let mut params = Self::zeros(layout);
        params.load(values);
        params
    }

    /// The blocks that these are the values of.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Takes the leading numbers of a flat vector.
    pub fn load(&mut self, mut values: &[f64]) {
        for matrix in self.matrices_mut() {
            matrix.load(values.split_off(..matrix.rows * matrix.columns).expect("they fill the layout"));
        }
        self.apply_masks();
    }

    /// The flat vector: the inverse of [`Self::new`].
    pub fn to_vec(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.layout.size()];
        let mut start = 0;
        for matrix in self.matrices() {
            matrix.store(&mut values[start..][..matrix.rows * matrix.columns]);
            start += matrix.rows * matrix.columns;
        }
        values
    }

    /// Sets to 0 the weights that the layout holds there.
    pub(crate) fn apply_masks(&mut self) {
        for (index, entry) in self.layout.clone().0.iter().enumerate() {
            let Some(mask) = &entry.mask else { continue };
            let matrix = &mut self[Block(index)];
            for (row, mask) in mask.chunks_exact(matrix.columns).enumerate() {
                matrix.row_mut(row).iter_mut().zip(mask).for_each(|(weight, kept)| *weight *= kept);
            }
        }
    }

    /// The transpose of a block without its biases.
    pub fn transposed(&self, block: Block) -> &Matrix {
        self.blocks()[block.0].transpose.get_or_init(|| {
            let [rows, columns] = self.layout.0[block.0].shape;
            let mut transpose = Matrix::zeros(columns, rows);
            transpose.transpose(&self[block]);
            transpose
        })
    }

    /// A block and its transpose, for a caller who writes both.
    pub fn with_transpose_mut(&mut self, block: Block) -> (&mut Matrix, &mut Matrix) {
        self.transposed(block);
        let Weights { matrix, transpose } = &mut self.blocks_mut()[block.0];
        (matrix, transpose.get_mut().expect("it was just made"))
    }

    pub(crate) fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.blocks().iter().map(|block| &block.matrix)
    }

    pub(crate) fn matrices_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.blocks_mut().iter_mut().map(|block| {
            block.transpose.take();
            &mut block.matrix
        })
    }

    /// Sets every number to 0.
    pub fn clear(&mut self) {
        self.matrices_mut().for_each(Matrix::clear);
    }

    /// Moves every number `share` of the way to that of `other`.
    pub fn polyak_update(&mut self, other: &Self, share: f32) {
        if let Some(device) = other.device() {
            return device.run(|graph| {
                let own = self.row_on(graph);
                self.keep(own + (other.row_on(graph) - own) * f64::from(share));
            });
        }
        with_simd!(|_simd| for (block, goal) in self.matrices_mut().zip(other.matrices()) {
            for (value, goal) in block.padded_mut().iter_mut().zip(goal.padded()) {
                *value += share * (goal - *value);
            }
        });
    }

    /// The Euclidean norm of all blocks together.
    pub fn norm(&self) -> f32 {
        if let Some(device) = self.device() {
            return device.run(|graph| self.row_on(graph).square().sum().values()[0].sqrt() as f32);
        }
        with_simd!(|simd| {
            let mut squares = Register::splat(simd, 0.0);
            for block in self.matrices() {
                for &cell in block.cells(simd, 0..block.rows) {
                    squares = Register(simd, cell).fma(Register(simd, cell), squares);
                }
            }
            squares.sum().sqrt()
        })
    }
}

impl std::fmt::Debug for Params {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.to_vec().fmt(f)
    }
}

impl Index<Block> for Params {
    type Output = Matrix;

    #[inline]
    fn index(&self, block: Block) -> &Matrix {
        &self.blocks()[block.0].matrix
    }
}

impl IndexMut<Block> for Params {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut Matrix {
        let Weights { matrix, transpose } = &mut self.blocks_mut()[block.0];
        transpose.take();
        matrix
    }
}
