//! Matrix products of the sizes that policies have, where packing the factors would cost more than
//! it saves: a block of the result stays in registers while the factors stream from cache.

use std::cell::Cell;
use std::ops::Range;

use pulp::Simd;

use crate::activation::Finish;
use crate::matrix::{Matrix, View};
use crate::prefetch;
use crate::simd::vectorize;
use crate::with_simd;

/// Rows that are finished together, in the first-level cache: a multiple of every block's height.
const PANEL: usize = 24;

/// A deeper product is taken in slices of this depth, so that the factors of a strip stay in cache.
const DEPTH: usize = 128;

/// Lines asked for before each block: about what a core can have on their way at once.
const PREFETCH: usize = 12;

thread_local!(static FLOPS: Cell<u64> = const { Cell::new(0) });

/// Floating-point operations in this thread's products so far, without padding.
pub fn flops_on_this_thread() -> u64 {
    FLOPS.get()
}

/// What products are added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// Nothing.
    Zero,
    /// The last row of this matrix, in every row.
    Bias(&'a Matrix),
    /// What the result holds.
    Keep,
}

/// A left factor, and a matrix whose leading rows are the right one.
pub type Term<'a> = (View<'a>, &'a Matrix);

impl Matrix {
    /// Sets the leading rows to `start + Σ left · right`.
    pub fn multiply(&mut self, start: Start, terms: &[Term]) {
        self.multiply_then(start, terms, Finish::Nothing);
    }

    /// Sets the leading rows to `finish` of `start + Σ left · right`.
    ///
    /// # Panics
    /// If the shapes do not fit, or a factor is empty.
    pub(crate) fn multiply_then(&mut self, start: Start, terms: &[Term], finish: Finish) {
        let rows = terms[0].0.shape[0];
        // The kernel's reads and writes rely on these.
        assert!(rows <= self.rows && !matches!(start, Start::Bias(bias) if bias.columns != self.columns));
        for (View { values, shape, strides }, right) in terms {
            assert!(shape[0] == rows && shape[1] <= right.rows && right.columns == self.columns);
            assert!(
                rows > 0
                    && shape[1] > 0
                    && (rows - 1) * strides[0] + (shape[1] - 1) * strides[1] < values.len()
            );
            FLOPS.set(FLOPS.get() + 2 * (rows * shape[1] * self.columns) as u64);
        }
        if let [(left, right)] = terms
            && left.shape[1] > DEPTH
            && matches!(finish, Finish::Nothing)
        {
            return with_simd!(|simd| for first in (0..left.shape[1]).step_by(DEPTH) {
                let terms = &[(left.columns(first..left.shape[1].min(first + DEPTH)), *right)];
                let start = if first == 0 { start } else { Start::Keep };
                Kernel { simd, result: self, start, terms, first_step: first }.run(&(0..rows));
            });
        }
        let panel = if matches!(finish, Finish::Nothing) { rows } else { PANEL };
        with_simd!(|simd| for first in (0..rows).step_by(panel) {
            let rows = first..rows.min(first + panel);
            Kernel { simd, result: self, start, terms, first_step: 0 }.run(&rows);
            finish.run(simd, self, rows);
        });
    }
}

struct Kernel<'a, S> {
    simd: S,
    result: &'a mut Matrix,
    start: Start<'a>,
    terms: &'a [Term<'a>],
    /// The row of each right factor that meets the left one's first column.
    first_step: usize,
}

impl<S: Simd> Kernel<'_, S> {
    /// Covers the result with strips, each as wide as the registers allow.
    #[inline(always)]
    fn run(mut self, rows: &Range<usize>) {
        let registers = self.result.columns.div_ceil(S::F32_LANES);
        let mut first = 0;
        while first < registers {
            first += match (registers - first, S::REGISTER_COUNT >= 32) {
                (1, _) => self.strip::<8, 1>(rows, first),
                (2, true) => self.strip::<8, 2>(rows, first),
                (3 | 5 | 6, true) => self.strip::<8, 3>(rows, first),
                (_, true) => self.strip::<6, 4>(rows, first),
                // A fourth row would leave one of the sums in memory.
                (3, false) => self.strip::<3, 3>(rows, first),
                (_, false) => self.strip::<6, 2>(rows, first),
            };
        }
    }

    /// A function of its own for each shape: within one for all, the compiler shuffles the sums among registers.
    #[inline(never)]
    fn strip<const ROWS: usize, const WIDTH: usize>(&mut self, rows: &Range<usize>, first: usize) -> usize {
        vectorize(
            self.simd,
            #[inline(always)]
            || {
                let mut row = rows.start;
                while row < rows.end {
                    row += match rows.end - row {
                        left if left >= ROWS && (left != ROWS + 2 || ROWS != 6) => {
                            self.block::<ROWS, WIDTH>(row, first)
                        }
                        4.. => self.block::<4, WIDTH>(row, first),
                        2.. => self.block::<2, WIDTH>(row, first),
                        _ => self.block::<1, WIDTH>(row, first),
                    };
                }
            },
        );
        WIDTH
    }

    /// Each number is summed in the same order whatever block it falls in.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn block<const ROWS: usize, const WIDTH: usize>(&mut self, row: usize, first: usize) -> usize {
        let simd = self.simd;
        let pitch = self.result.pitch(self.simd);
        let result =
            self.result.cells_mut(simd, row..row + ROWS)[first..][..(ROWS - 1) * pitch + WIDTH].as_mut_ptr();
        let mut sums = [[simd.splat_f32s(0.0); WIDTH]; ROWS];
        let start = match self.start {
            Start::Zero => None,
            Start::Bias(bias) => {
                Some((bias.cells(simd, bias.rows - 1..bias.rows)[first..][..WIDTH].as_ptr(), 0))
            }
            Start::Keep => Some((result.cast_const(), pitch)),
        };
        // SAFETY: `result` and `start` were just cut to size. `multiply` checked that every left
        // factor holds its shape, and that every right one is as wide as the result and deep enough.
        unsafe {
            if let Some((start, stride)) = start {
                for i in 0..ROWS {
                    sums[i] = *start.add(i * stride).cast();
                }
            }
            for (View { values, shape, strides }, right) in self.terms {
                let left = values.as_ptr().add(row * strides[0]);
                let right =
                    right.cells(simd, self.first_step..self.first_step + shape[1]).as_ptr().add(first);
                prefetch::advance(PREFETCH);
                // With a stride that the compiler knows, a step needs no arithmetic for the left addresses.
                match *strides {
                    [1, across] => accumulate(simd, &mut sums, left, [1, across], right, pitch, shape[1]),
                    [down, 1] => accumulate(simd, &mut sums, left, [down, 1], right, pitch, shape[1]),
                    _ => unreachable!("a view has adjacent rows or adjacent columns"),
                }
            }
            for i in 0..ROWS {
                *result.add(i * pitch).cast() = sums[i];
            }
        }
        ROWS
    }
}

/// Adds the products of `depth` steps to `sums`. Rows of `right` are `pitch` registers apart.
///
/// # Safety
/// Both factors must hold that much.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
unsafe fn accumulate<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    sums: &mut [[S::f32s; WIDTH]; ROWS],
    left: *const f32,
    strides: [usize; 2],
    right: *const S::f32s,
    pitch: usize,
    depth: usize,
) {
    for k in 0..depth {
        // SAFETY: the caller's promise.
        let right: [S::f32s; WIDTH] = unsafe { *right.add(k * pitch).cast() };
        for i in 0..ROWS {
            // SAFETY: the same.
            let left = simd.splat_f32s(unsafe { *left.add(k * strides[1] + i * strides[0]) });
            for j in 0..WIDTH {
                sums[i][j] = simd.mul_add_e_f32s(left, right[j], sums[i][j]);
            }
        }
    }
}
