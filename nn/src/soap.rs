//! SOAP (Vyas et al. 2024): Adam in the eigenbases of the running means of `g gᵀ` and `gᵀ g`, for each block's gradient `g`.

use crate::optimizer::{EPSILON, MAX_STEPS, flushed};
use crate::{Layout, Matrix, Optimizer, Params, with_simd};

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.99;
const GRAM_DECAY: f32 = 0.95;
const WEIGHT_DECAY: f32 = 0.01;
/// Steps from one eigendecomposition to the next, after the first few.
const ROTATE_EVERY: u32 = 128;
/// A longer side of a block keeps its own basis, since a decomposition is cubic in it.
const MAX_SIDE: usize = 512;

/// SOAP's running means, and its bases.
pub struct Soap {
    blocks: Vec<Moments>,
    steps: u32,
}

struct Moments {
    /// For the block's rows, and for its columns.
    left: Option<Side>,
    right: Option<Side>,
    /// Adam's, in the two bases.
    mean: Matrix,
    square: Matrix,
}

struct Side {
    gram: Matrix,
    /// Its eigenvectors as columns, and as rows.
    basis: Matrix,
    inverse: Matrix,
}

impl Side {
    fn new(size: usize) -> Option<Self> {
        let zeros = || Matrix::zeros(size, size);
        (2..=MAX_SIDE).contains(&size).then(|| Self { gram: zeros(), basis: zeros(), inverse: zeros() })
    }

    /// Takes the present eigenvectors, if they can be found. Returns the matrix from coordinates in the old ones, its rows, to those.
    fn rotate(&mut self) -> Matrix {
        let gram = self.gram.to_dense().cast::<f64>();
        let vectors = gram.try_symmetric_eigen(1e-7, 100 * self.gram.rows).map(|found| found.eigenvectors);
        // nalgebra can give NaN where some rows are zero and others nearly so, as those of constant inputs are.
        let vectors = vectors.filter(|vectors| vectors.iter().all(|value| value.is_finite()));
        let kept =
            || Some(self.basis.to_dense().cast()).filter(|basis: &nalgebra::DMatrix<f64>| basis.norm() > 0.0);
        let vectors = vectors
            .or_else(kept)
            .unwrap_or_else(|| nalgebra::DMatrix::identity(self.gram.rows, self.gram.rows));
        let old = std::mem::replace(&mut self.inverse, Matrix::from_rows(vectors.as_slice(), self.gram.rows));
        self.basis = self.inverse.transposed();
        Matrix::product(old.all(), &self.basis)
    }
}

/// `leftᵀ · middle · right`, where a missing factor is the identity.
fn between(left: Option<&Matrix>, middle: &Matrix, right: Option<&Matrix>) -> Matrix {
    let half = left.map_or_else(|| middle.clone(), |left| Matrix::product(left.all().transposed(), middle));
    match right {
        Some(right) => Matrix::product(half.all(), right),
        None => half,
    }
}

impl Moments {
    /// Moves to new bases, and carries the moments over.
    fn rotate(&mut self) {
        let mut changes = [&mut self.left, &mut self.right].map(|side| side.as_mut().map(Side::rotate));
        self.mean = between(changes[0].as_ref(), &self.mean, changes[1].as_ref());
        changes
            .iter_mut()
            .flatten()
            .flat_map(Matrix::padded_mut)
            .for_each(|cell| *cell = flushed(*cell * *cell));
        self.square = between(changes[0].as_ref(), &self.square, changes[1].as_ref());
    }

    fn parts(&self) -> impl Iterator<Item = &Matrix> {
        let sides = [&self.left, &self.right].into_iter().flatten();
        sides.flat_map(|side| [&side.gram, &side.basis]).chain([&self.mean, &self.square])
    }
}

impl Soap {
    /// The state before any step.
    pub fn new(layout: &Layout) -> Self {
        let of_block = |block: &Matrix| Moments {
            left: Side::new(block.rows),
            right: Side::new(block.columns),
            mean: block.clone(),
            square: block.clone(),
        };
        Self { blocks: Params::zeros(layout).matrices().map(of_block).collect(), steps: 0 }
    }
}

impl Optimizer for Soap {
    fn step(&mut self, params: &mut Params, gradient: &Params, scale: f32, rate: f32) {
        // The count keeps its place in the cycle of rotations.
        self.steps = if self.steps == MAX_STEPS { MAX_STEPS - ROTATE_EVERY } else { self.steps } + 1;
        let steps = self.steps;
        let bias = |decay: f32| 1.0 - decay.powi(steps as i32);
        let length = rate * bias(SQUARE_DECAY).sqrt() / bias(MEAN_DECAY);
        for ((own, values), gradient) in
            self.blocks.iter_mut().zip(params.matrices_mut()).zip(gradient.matrices())
        {
            if steps <= 16 || steps.is_multiple_of(4) {
                own.left
                    .iter_mut()
                    .for_each(|side| side.gram.add_gram(GRAM_DECAY, scale * scale, &gradient.transposed()));
                own.right.iter_mut().for_each(|side| side.gram.add_gram(GRAM_DECAY, scale * scale, gradient));
            }
            if steps.is_power_of_two() || steps.is_multiple_of(ROTATE_EVERY) {
                own.rotate();
            }
            let [left, right] = [&own.left, &own.right].map(Option::as_ref);
            let mut update = between(left.map(|side| &side.basis), gradient, right.map(|side| &side.basis));
            let moments = own.mean.padded_mut().iter_mut().zip(own.square.padded_mut());
            with_simd!(|_simd| for (cell, (mean, square)) in update.padded_mut().iter_mut().zip(moments) {
                let slope = scale * *cell;
                *mean = flushed(*mean + (1.0 - MEAN_DECAY) * (slope - *mean));
                *square = flushed(*square + (1.0 - SQUARE_DECAY) * (slope * slope - *square));
                *cell = *mean / (square.sqrt() + EPSILON);
            });
            let update = between(left.map(|side| &side.inverse), &update, right.map(|side| &side.inverse));
            with_simd!(|_simd| for (value, update) in values.padded_mut().iter_mut().zip(update.padded()) {
                *value = flushed(*value - rate * WEIGHT_DECAY * *value - length * update);
            });
        }
    }

    fn state(&self) -> Vec<(&'static str, Vec<f64>)> {
        let moments = self.blocks.iter().flat_map(Moments::parts).flat_map(Matrix::to_vec).collect();
        vec![("moments", moments), ("steps", vec![self.steps.into()])]
    }

    fn restore(&mut self, state: &[Vec<f64>]) {
        let mut values = &state[0][..];
        let mut fill = |part: &mut Matrix| {
            part.load(values.split_off(..part.rows * part.columns).expect("they fill the parts"))
        };
        for own in &mut self.blocks {
            for side in [&mut own.left, &mut own.right].into_iter().flatten() {
                fill(&mut side.gram);
                fill(&mut side.basis);
                side.inverse = side.basis.transposed();
            }
            fill(&mut own.mean);
            fill(&mut own.square);
        }
        self.steps = state[1][0] as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Adam, Device, Init, TrainState};

    #[test]
    fn constant_inputs_leave_a_basis() {
        use rand::{RngExt, SeedableRng};

        let mut rng = rand_xoshiro::SplitMix64::seed_from_u64(0);
        let mut side = Side::new(41).unwrap();
        for _ in 0..300 {
            let scales = Vec::from_iter((0..41).map(|_| [1e-2, 1e-9, 0.0, 0.0][rng.random_range(0..4)]));
            let rows = scales.iter().cycle().take(41 * 8).map(|scale| scale * rng.random_range(-1.0..1.0));
            side.gram.add_gram(0.0, 1.0, &Matrix::from_rows(&Vec::from_iter(rows), 41));
            side.rotate();
            let basis = side.basis.to_dense();
            assert!((basis.transpose() * basis).is_identity(1e-4));
        }
    }

    #[test]
    fn it_fits_inputs_that_are_nearly_the_same_far_sooner_than_adam_and_goes_on_from_its_state() {
        let mut layout = Layout::default();
        let block = layout.add("weights", [3, 2], Init::Constant(0.0));
        let inputs = [1.0, 1.0, 1.0, 1.0, 1.05, 1.0, 1.0, 1.0, 0.95];
        let targets = [1.0, -1.0, 1.1, -1.0, 1.0, -1.1];
        let train = |state: &mut TrainState, steps: std::ops::Range<u32>| {
            let step = |step: u32| {
                let gradient = Device::cpu().gradient(&state.params, |params| {
                    let graph = params.graph();
                    (graph.input(&inputs, 3).matmul(params.weights(block)) - graph.input(&targets, 2))
                        .square()
                });
                state.apply_gradients(&gradient, 0.05 * f64::from(300 - step) / 300.0)
            };
            steps.map(step).fold(0.0, |_, loss| loss)
        };
        let start =
            |optimizer: Box<dyn Optimizer>| TrainState { optimizer, ..TrainState::new(&layout, &[0.0; 6]) };
        let [mut whole, mut first, mut second] = [(); 3].map(|()| start(Box::new(Soap::new(&layout))));
        let [soap, adam] =
            [&mut whole, &mut start(Box::new(Adam::new(&layout)))].map(|state| train(state, 0..300));
        assert!(soap < adam / 100.0, "{soap} {adam}");

        train(&mut first, 0..70);
        second.params = first.params.clone();
        second.optimizer.restore(&Vec::from_iter(first.optimizer.state().into_iter().map(|part| part.1)));
        train(&mut second, 70..300);
        assert_eq!(second.params.to_vec(), whole.params.to_vec());
    }
}
