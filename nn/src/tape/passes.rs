//! The loops behind the [CPU](super::cpu)'s operations, on flat slices.

use pulp::Simd;

use super::recorder::{Binary, Unary};
use crate::matrix::add;
use crate::{Matrix, Register, Start, View, with_simd};

/// Within ±this, the series of [`Register::exp`] is not cut off.
const EXP_RANGE: f32 = 41.0;

/// Sets each `y` to `rule(x)`.
#[inline(always)]
fn map(x: &[f32], y: &mut [f32], rule: impl Fn(f32) -> f32) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = rule(x);
    }
}

/// Sets each `y` to `rule(y, a, b)`.
#[inline(always)]
fn update(y: &mut [f32], a: &[f32], b: &[f32], rule: impl Fn(f32, f32, f32) -> f32) {
    for ((y, &a), &b) in y.iter_mut().zip(a).zip(b) {
        *y = rule(*y, a, b);
    }
}

#[inline(always)]
fn series<S: Simd>(operation: Unary, x: Register<S>) -> S::f32s {
    match operation {
        Unary::Exp => x.exp().1,
        Unary::Ln => x.ln().1,
        _ => x.tanh().1,
    }
}

/// `exp`, `ln` or `tanh` by its series, and by the `exact` function where the series does not `hold`.
#[inline(always)]
fn transcendental<S: Simd>(
    simd: S,
    operation: Unary,
    x: &[f32],
    y: &mut [f32],
    holds: impl Fn(f32) -> bool,
    exact: fn(f32) -> f32,
) {
    let (whole, rest) = S::as_simd_f32s(x);
    let (results, last) = S::as_mut_simd_f32s(y);
    for (y, &x) in results.iter_mut().zip(whole) {
        *y = series(operation, Register(simd, x));
    }
    simd.partial_store_f32s(last, series(operation, Register(simd, simd.partial_load_f32s(rest))));
    if !x.iter().fold(true, |all, &x| all & holds(x)) {
        x.iter().zip(y).filter(|(x, _)| !holds(**x)).for_each(|(x, y)| *y = exact(*x));
    }
}

/// Sets `y` to an elementwise `operation` of `x`.
pub(super) fn unary(operation: Unary, x: &[f32], y: &mut [f32]) {
    with_simd!(|simd| match operation {
        Unary::Scale(factor) => map(x, y, |x| x * factor as f32),
        Unary::Shift(term) => map(x, y, |x| x + term as f32),
        Unary::Abs => map(x, y, f32::abs),
        Unary::Relu => map(x, y, |x| if x < 0.0 { 0.0 } else { x }),
        Unary::Square => map(x, y, |x| x * x),
        Unary::Step => map(x, y, |x| f32::from(x > 0.0)),
        Unary::Exp => transcendental(simd, operation, x, y, |x| x.abs() < EXP_RANGE, f32::exp),
        Unary::Ln => transcendental(simd, operation, x, y, |x| (1e-37..1e37).contains(&x), f32::ln),
        Unary::Tanh => transcendental(simd, operation, x, y, |x| !x.is_nan(), f32::tanh),
        _ => unreachable!("it is not elementwise"),
    });
}

/// Adds to `dx` what the gradient `dy` of `y = operation(x)` gives it.
pub(super) fn unary_back(operation: Unary, [x, y, dy]: [&[f32]; 3], dx: &mut [f32]) {
    with_simd!(|_simd| match operation {
        Unary::Scale(factor) => update(dx, dy, dy, |dx, dy, _| dx + dy * factor as f32),
        Unary::Shift(_) => update(dx, dy, dy, |dx, dy, _| dx + dy),
        Unary::Abs => update(dx, dy, x, |dx, dy, x| dx + dy * (f32::from(x > 0.0) - f32::from(x < 0.0))),
        Unary::Relu => update(dx, dy, x, |dx, dy, x| dx + if x > 0.0 { dy } else { 0.0 }),
        Unary::Square => update(dx, dy, x, |dx, dy, x| dx + 2.0 * dy * x),
        Unary::Exp => update(dx, dy, y, |dx, dy, y| dx + dy * y),
        Unary::Ln => update(dx, dy, x, |dx, dy, x| dx + dy / x),
        Unary::Tanh => update(dx, dy, y, |dx, dy, y| dx + dy * (1.0 - y * y)),
        _ => unreachable!("it is not elementwise, or has no gradient"),
    });
}

/// Sets `y` to an elementwise `operation` of `a` and `b`.
pub(super) fn binary(operation: Binary, a: &[f32], b: &[f32], y: &mut [f32]) {
    with_simd!(|_simd| match operation {
        Binary::Add => update(y, a, b, |_, a, b| a + b),
        Binary::Sub => update(y, a, b, |_, a, b| a - b),
        Binary::Mul => update(y, a, b, |_, a, b| a * b),
        Binary::Div => update(y, a, b, |_, a, b| a / b),
        Binary::Matmul | Binary::Concat => unreachable!("it is not elementwise"),
    });
}

/// Adds to `dx`, the gradient of the operand on `side`, what the gradient `dy` of `y = operation(a, b)` gives it.
pub(super) fn binary_back(operation: Binary, side: usize, [a, b, y, dy]: [&[f32]; 4], dx: &mut [f32]) {
    with_simd!(|_simd| match (operation, side) {
        (Binary::Sub, 1) => update(dx, dy, dy, |dx, dy, _| dx - dy),
        (Binary::Add | Binary::Sub, _) => update(dx, dy, dy, |dx, dy, _| dx + dy),
        (Binary::Mul, _) => update(dx, dy, [b, a][side], |dx, dy, other| dx + dy * other),
        (Binary::Div, 0) => update(dx, dy, b, |dx, dy, b| dx + dy / b),
        (Binary::Div, _) => {
            for (((dx, dy), y), b) in dx.iter_mut().zip(dy).zip(y).zip(b) {
                *dx -= dy * y / b;
            }
        }
        (Binary::Matmul | Binary::Concat, _) => unreachable!("it is not elementwise"),
    });
}

/// An axis of length `times`, with `inner` numbers in each of its places.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub times: usize,
    pub inner: usize,
}

impl Axis {
    /// Adds `short`, which lacks this axis, all along it in `long`.
    pub fn spread(self, short: &[f32], long: &mut [f32]) {
        let blocks = long.chunks_exact_mut(self.times * self.inner).zip(short.chunks_exact(self.inner));
        with_simd!(|_simd| for (block, part) in blocks {
            if let &[value] = part {
                let (whole, rest) = block.as_chunks_mut::<8>();
                whole.iter_mut().for_each(|lanes| lanes.iter_mut().for_each(|y| *y += value));
                rest.iter_mut().for_each(|y| *y += value);
            } else {
                for place in block.chunks_exact_mut(self.inner) {
                    add(place, part);
                }
            }
        });
    }

    /// Adds to `short` the sums of `long` along this axis.
    pub fn sum(self, long: &[f32], short: &mut [f32]) {
        let blocks = long.chunks_exact(self.times * self.inner).zip(short.chunks_exact_mut(self.inner));
        with_simd!(|simd| for (block, part) in blocks {
            if let [total] = part {
                *total += total_of(simd, block);
            } else {
                for place in block.chunks_exact(self.inner) {
                    add(part, place);
                }
            }
        });
    }

    /// Adds to `y` the running sums of `x` along this axis: from its start, or from its end.
    pub fn accumulate(self, x: &[f32], y: &mut [f32], is_reversed: bool) {
        let size = self.times * self.inner;
        let mut sums = vec![0.0; self.inner];
        with_simd!(|_simd| for (x, y) in x.chunks_exact(size).zip(y.chunks_exact_mut(size)) {
            sums.fill(0.0);
            for step in 0..self.times {
                let at = self.inner * if is_reversed { self.times - 1 - step } else { step };
                add(&mut sums, &x[at..at + self.inner]);
                add(&mut y[at..at + self.inner], &sums);
            }
        });
    }
}

/// Adds `width` numbers of each row of `x` to those of `y`. Each starts at its first, and has rows of its stride.
pub(super) fn add_columns(x: &[f32], x_stride: usize, y: &mut [f32], y_stride: usize, width: usize) {
    with_simd!(|_simd| for (x, y) in x.chunks(x_stride).zip(y.chunks_mut(y_stride)) {
        add(&mut y[..width], &x[..width]);
    });
}

#[inline(always)]
fn total_of<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (whole, rest) = S::as_simd_f32s(values);
    let mut sums = Register(simd, simd.partial_load_f32s(rest));
    for &register in whole {
        sums = sums + Register(simd, register);
    }
    sums.sum()
}

/// Adds to `y` the transposes of the matrices in `x`, which have the shape `[rows, columns]`.
pub(super) fn add_transposed(x: &[f32], [rows, columns]: [usize; 2], y: &mut [f32]) {
    for (x, y) in x.chunks_exact(rows * columns).zip(y.chunks_exact_mut(rows * columns)) {
        for (column, line) in y.chunks_exact_mut(rows).enumerate() {
            line.iter_mut().zip(x[column..].iter().step_by(columns)).for_each(|(y, x)| *y += x);
        }
    }
}

/// The padded copies that a product needs.
#[derive(Default)]
pub(super) struct Products {
    right: Matrix,
    result: Matrix,
}

impl Products {
    /// Adds `left · right` to `y`.
    pub fn add_product(&mut self, left: View, right: View, y: &mut [f32]) {
        let [depth, columns] = right.shape;
        self.right.resize(depth, columns);
        self.result.resize(left.shape[0], columns);
        for row in 0..depth {
            let source = &right.values[row * right.strides[0]..];
            let target = self.right.row_mut(row);
            match right.strides[1] {
                1 => target.copy_from_slice(&source[..columns]),
                stride => target.iter_mut().zip(source.iter().step_by(stride)).for_each(|(to, x)| *to = *x),
            }
        }
        self.result.multiply(Start::Zero, &[(left, &self.right)]);
        self.result.add_to(y);
    }
}
