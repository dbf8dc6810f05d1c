//! Prints the GFLOP/s of the core's peak, and then of our product, gemm's and faer's, for `ROWS DEPTH COLUMNS`.

use std::hint::black_box;
use std::time::Instant;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use quickpaw_nn::pulp::Simd;
use quickpaw_nn::{Matrix, Register, Start, with_simd};

/// The best of many short rounds, which other programs are least likely to have disturbed.
fn gflops(flops: usize, mut work: impl FnMut()) -> f64 {
    let calls = 100_000_000usize.div_ceil(flops);
    let round = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        (calls * flops) as f64 / start.elapsed().as_secs_f64() / 1e9
    };
    (0..50).map(round).fold(0.0, f64::max)
}

const CHAINS: usize = 12;
const LINKS: usize = 10_000;

/// Independent chains of multiply-adds in registers. Returns the operations.
#[inline(always)]
fn multiply_add<S: Simd>(simd: S) -> usize {
    let factor = Register::splat(simd, black_box(0.5));
    let mut sums = black_box([factor; CHAINS]);
    for _ in 0..LINKS {
        for sum in &mut sums {
            *sum = sum.fma(factor, factor);
        }
    }
    let mut total = factor;
    for sum in sums {
        total = total + sum;
    }
    black_box(total);
    2 * S::F32_LANES * CHAINS * LINKS
}

fn main() {
    let sizes: Vec<usize> = std::env::args().skip(1).map(|size| size.parse().expect("a number")).collect();
    let [rows, depth, columns] = sizes[..] else { panic!("expected ROWS DEPTH COLUMNS") };
    let flops = 2 * rows * depth * columns;
    let spin = || with_simd!(|simd| multiply_add(simd));
    let peak = gflops(spin(), || _ = spin());

    let [left, right, mut result] = [[rows, depth], [depth, columns], [rows, columns]]
        .map(|[rows, columns]| Matrix::from_rows(&vec![0.5; rows * columns], columns));
    let ours = gflops(flops, || black_box(&mut result).multiply(Start::Zero, &[(left.view(rows), &right)]));

    let [x, a, b] = [&result, &left, &right].map(|matrix| matrix.view(1).strides[0] as isize);
    // SAFETY: each matrix has the rows and the stride that are passed with it.
    let gemm = gflops(flops, || unsafe {
        let to = result.padded_mut().as_mut_ptr();
        let [left, right] = [&left, &right].map(|matrix| matrix.padded().as_ptr());
        let alone = gemm::Parallelism::None;
        gemm::gemm(
            rows, columns, depth, to, 1, x, false, left, 1, a, right, 1, b, 0.0, 1.0, false, false, false,
            alone,
        );
    });

    // faer keeps columns together, so the same layout is the transposed product.
    let [left, right, mut result] = [[depth, rows], [columns, depth], [columns, rows]]
        .map(|[rows, columns]| Mat::full(rows, columns, 0.5f32));
    let faer = gflops(flops, || matmul(black_box(&mut result), Accum::Replace, &right, &left, 1.0, Par::Seq));
    println!("{peak} {ours} {gemm} {faer}");
}
