//! Row-major matrices whose rows are whole, aligned registers.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nalgebra::DMatrix;
use pulp::Simd;

use crate::{Register, with_simd};

/// The lanes of the widest register, which is also a cache line.
const LINE: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LINE]);

/// A matrix whose rows are padded to whole cache lines. Sums across a row include the padding, so
/// weights keep theirs at 0.
#[derive(Clone, Default)]
pub struct Matrix {
    lines: Vec<Line>,
    /// The number of rows.
    pub rows: usize,
    /// The numbers in a row, without its padding.
    pub columns: usize,
}

/// The left factor of a product, in any layout.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The numbers, from the first one on.
    pub values: &'a [f32],
    /// `[rows, columns]`.
    pub shape: [usize; 2],
    /// How far apart in `values` two rows are, and two columns.
    pub strides: [usize; 2],
}

impl<'a> View<'a> {
    /// The `chosen` rows, end to end.
    pub fn gather(&self, chosen: &[usize]) -> Vec<f32> {
        if self.shape[1] == 1 {
            return chosen.iter().map(|&row| self.row(row)[0]).collect();
        }
        let mut values = Vec::with_capacity(chosen.len() * self.shape[1]);
        chosen.iter().for_each(|&row| values.extend_from_slice(self.row(row)));
        values
    }

    /// Rows of `columns` numbers, without padding.
    #[inline]
    pub fn dense(values: &'a [f32], columns: usize) -> Self {
        Self { values, shape: [values.len() / columns, columns], strides: [columns, 1] }
    }

    /// One row of a view whose columns are adjacent.
    #[inline]
    pub fn row(self, row: usize) -> &'a [f32] {
        debug_assert_eq!(self.strides[1], 1);
        &self.values[row * self.strides[0]..][..self.shape[1]]
    }

    /// Some of the rows.
    #[inline]
    pub fn rows(self, rows: Range<usize>) -> Self {
        let values = &self.values[rows.start * self.strides[0]..];
        Self { values, shape: [rows.len(), self.shape[1]], ..self }
    }

    /// Some of the columns.
    #[inline]
    pub fn columns(self, columns: Range<usize>) -> Self {
        let values = &self.values[columns.start * self.strides[1]..];
        Self { values, shape: [self.shape[0], columns.len()], ..self }
    }

    /// The same numbers, with rows for columns.
    #[inline]
    pub fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }
}

/// The cache lines of a row. Rows that are a large power of two apart would share a few sets of the cache,
/// and a product, which walks down them, would lose them before it came back.
#[inline(always)]
fn lines(columns: usize) -> usize {
    let lines = columns.div_ceil(LINE);
    lines + usize::from(lines > 0 && lines.is_multiple_of(8))
}

/// Adds `x` to `y`, with little to set up, since rows are often short.
#[inline(always)]
pub(crate) fn add(y: &mut [f32], x: &[f32]) {
    let (whole, rest) = y.as_chunks_mut::<8>();
    let (others, last) = x.as_chunks::<8>();
    for (y, x) in whole.iter_mut().zip(others) {
        *y = std::array::from_fn(|lane| y[lane] + x[lane]);
    }
    rest.iter_mut().zip(last).for_each(|(y, x)| *y += x);
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { lines: vec![Line::zeroed(); rows * lines(columns)], rows, columns }
    }

    /// A matrix of `values`, which are rows of `columns` numbers.
    pub fn from_rows(values: &[f64], columns: usize) -> Self {
        let mut matrix = Self::zeros(values.len() / columns, columns);
        matrix.load(values);
        matrix
    }

    /// Takes another shape as a factor or the result of a product, and keeps all its memory. Its numbers
    /// are then arbitrary.
    pub fn resize(&mut self, rows: usize, columns: usize) {
        self.lines.resize(self.lines.len().max(rows * lines(columns)), Line::zeroed());
        self.rows = rows;
        self.columns = columns;
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        lines(self.columns) * LINE
    }

    /// One row, without its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[row * self.stride()..][..self.columns]
    }

    /// One row, without its padding.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let start = row * self.stride();
        &mut bytemuck::cast_slice_mut(&mut self.lines)[start..][..self.columns]
    }

    /// The first `rows` rows.
    #[inline]
    pub fn view(&self, rows: usize) -> View<'_> {
        View {
            values: bytemuck::cast_slice(&self.lines),
            shape: [rows, self.columns],
            strides: [self.stride(), 1],
        }
    }

    /// Registers in a row.
    #[inline(always)]
    pub fn width<S: Simd>(&self, _: S) -> usize {
        self.columns.next_multiple_of(LINE) / S::F32_LANES
    }

    /// Registers from one row to the next.
    #[inline(always)]
    pub(crate) fn pitch<S: Simd>(&self, _: S) -> usize {
        self.stride() / S::F32_LANES
    }

    /// The registers of some rows, padding included.
    #[inline(always)]
    pub fn cells<S: Simd>(&self, simd: S, rows: Range<usize>) -> &[S::f32s] {
        &bytemuck::cast_slice(&self.lines)[rows.start * self.pitch(simd)..rows.end * self.pitch(simd)]
    }

    /// The registers of some rows, padding included.
    #[inline(always)]
    pub fn cells_mut<S: Simd>(&mut self, simd: S, rows: Range<usize>) -> &mut [S::f32s] {
        let pitch = self.pitch(simd);
        &mut bytemuck::cast_slice_mut(&mut self.lines)[rows.start * pitch..rows.end * pitch]
    }

    /// One register of a row.
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, row: usize, register: usize) -> Register<S> {
        Register(simd, bytemuck::cast_slice(&self.lines)[row * self.pitch(simd) + register])
    }

    /// Overwrites one register of a row.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, row: usize, register: usize, Register(simd, value): Register<S>) {
        let pitch = self.pitch(simd);
        bytemuck::cast_slice_mut(&mut self.lines)[row * pitch + register] = value;
    }

    /// Every number, row after row, with the padding.
    #[inline(always)]
    pub fn padded(&self) -> &[f32] {
        bytemuck::cast_slice(&self.lines)
    }

    /// Every number, row after row, with the padding.
    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// Sets every number to 0.
    pub fn clear(&mut self) {
        self.lines.fill(Line::zeroed());
    }

    /// Sets the padding of one row to 0.
    #[inline(always)]
    pub fn clear_padding(&mut self, row: usize) {
        let stride = self.stride();
        let cells = bytemuck::cast_slice_mut(&mut self.lines);
        cells[row * stride..][self.columns..stride].fill(0.0f32);
    }

    /// Overwrites the leading rows, with their padding: a job that overflowed may have left NaN there.
    pub fn load(&mut self, values: &[f64]) {
        with_simd!(|_simd| for (row, values) in values.chunks_exact(self.columns.max(1)).enumerate() {
            self.row_mut(row).iter_mut().zip(values).for_each(|(cell, &value)| *cell = value as f32);
            self.clear_padding(row);
        });
    }

    /// Overwrites the leading rows with those of a view, and their padding with 0.
    pub fn copy_from(&mut self, source: View) {
        let stride = self.stride();
        let cells = &mut self.padded_mut()[..source.shape[0] * stride];
        cells.fill(0.0);
        with_simd!(|_simd| for (row, target) in cells.chunks_exact_mut(stride).enumerate() {
            add(&mut target[..source.shape[1]], source.row(row));
        });
    }

    /// Adds as many leading rows to `values` as it holds.
    pub fn add_to(&self, values: &mut [f32]) {
        with_simd!(|_simd| for (row, values) in values.chunks_exact_mut(self.columns).enumerate() {
            add(values, self.row(row));
        });
    }

    /// Reads as many leading rows as `values` holds.
    pub fn store(&self, values: &mut [f64]) {
        with_simd!(|_simd| for (row, values) in values.chunks_exact_mut(self.columns.max(1)).enumerate() {
            values.iter_mut().zip(self.row(row)).for_each(|(value, &cell)| *value = cell.into());
        });
    }

    /// Becomes the transpose of the leading rows of `other`.
    pub fn transpose(&mut self, other: &Self) {
        let source = other.view(self.columns);
        for row in 0..self.rows {
            let column = source.values[row..].iter().step_by(source.strides[0]);
            self.row_mut(row).iter_mut().zip(column).for_each(|(cell, &value)| *cell = value);
        }
    }

    /// Multiplies the first `rows` rows by `other`, cell by cell.
    pub fn scale_cells(&mut self, other: &Self, rows: usize) {
        with_simd!(|simd| for (cell, &factor) in
            self.cells_mut(simd, 0..rows).iter_mut().zip(other.cells(simd, 0..rows))
        {
            *cell = simd.mul_f32s(*cell, factor);
        });
    }

    /// Adds the transpose of `other` to the leading rows.
    pub fn add_transposed(&mut self, other: &Self) {
        let stride = self.stride();
        let cells: &mut [f32] = bytemuck::cast_slice_mut(&mut self.lines);
        for column in 0..other.rows {
            let targets = cells.chunks_exact_mut(stride).zip(other.row(column));
            targets.for_each(|(row, value)| row[column] += value);
        }
    }

    /// Adds the sum of the first `rows` rows of `other` to the last row.
    pub fn add_to_last_row(&mut self, other: &Self, rows: usize) {
        with_simd!(|simd| {
            let pitch = other.pitch(simd);
            let cells = other.cells(simd, 0..rows);
            for register in 0..other.width(simd) {
                // Four sums, so that an addition need not wait for the one before.
                let mut sums = [Register::splat(simd, 0.0); 4];
                let fours = cells.chunks_exact(4 * pitch);
                for row in fours.remainder().chunks_exact(pitch) {
                    sums[0] = sums[0] + Register(simd, row[register]);
                }
                for four in fours {
                    for (row, sum) in sums.iter_mut().enumerate() {
                        *sum = *sum + Register(simd, four[row * pitch + register]);
                    }
                }
                let old = self.get(simd, self.rows - 1, register);
                self.set(self.rows - 1, register, old + (sums[0] + sums[1]) + (sums[2] + sums[3]));
            }
        });
    }

    /// The numbers, row after row.
    pub fn to_vec(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.rows * self.columns];
        self.store(&mut values);
        values
    }

    /// `left · right`.
    pub(crate) fn product(left: View, right: &Self) -> Self {
        let mut product = Self::zeros(left.shape[0], right.columns);
        product.multiply(crate::Start::Zero, &[(left, right)]);
        product
    }

    /// All rows.
    pub(crate) fn all(&self) -> View<'_> {
        self.view(self.rows)
    }

    pub(crate) fn transposed(&self) -> Self {
        let mut transpose = Self::zeros(self.columns, self.rows);
        transpose.transpose(self);
        transpose
    }

    /// Becomes `decay · self + weight · xᵀx`.
    pub(crate) fn add_gram(&mut self, decay: f32, weight: f32, x: &Self) {
        let gram = Self::product(x.all().transposed(), x);
        with_simd!(|_simd| for (sum, new) in self.padded_mut().iter_mut().zip(gram.padded()) {
            *sum = crate::optimizer::flushed(decay * *sum + weight * new);
        });
    }

    /// The same numbers, for nalgebra's decompositions.
    pub(crate) fn to_dense(&self) -> DMatrix<f32> {
        DMatrix::from_fn(self.rows, self.columns, |row, column| self.row(row)[column])
    }

    /// Where in memory the matrix lies.
    pub fn addresses(&self) -> Range<usize> {
        let pointers = self.lines.as_ptr_range();
        pointers.start.addr()..pointers.end.addr()
    }
}
