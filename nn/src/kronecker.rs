//! The Kronecker-factored approximation of a perceptron's Fisher matrix (K-FAC; Martens and Grosse 2015).
//!
//! A block's gradient is `xᵀ d`, for its inputs `x` and the errors `d` at its outputs. Its part of the matrix is taken to
//! be `A ⊗ G`, with `A = E[xᵀx]` and `G = E[dᵀd]`, whose inverse takes a gradient `g` to `A⁻¹ g G⁻¹`.

use nalgebra::DMatrix;

use crate::{Block, Layout, Matrix, Mlp, Params, View};

/// What is added to the diagonal of `A` and of `G`, as a share of its mean.
const INPUT_DAMPING: f32 = 0.03;
const ERROR_DAMPING: f32 = 0.5;
/// What is added to that of their product. Without it, a block that has no effect yet would take any step.
const LEAST_CURVATURE: f32 = 1e-3;

/// Running means of `A` and `G`, for each block of a perceptron.
pub struct KroneckerFactors(Vec<Factors>);

struct Factors {
    block: Block,
    inputs: Matrix,
    errors: Matrix,
}

impl KroneckerFactors {
    /// Zeros, for the blocks that `mlp` has in `layout`.
    pub fn new(mlp: &Mlp, layout: &Layout) -> Self {
        let factors = |&block: &Block| {
            let entry = &layout.0[block.0];
            let [inputs, errors] = [entry.rows(), entry.shape[1]].map(|size| Matrix::zeros(size, size));
            Factors { block, inputs, errors }
        };
        Self(mlp.layers.iter().chain(mlp.gate.as_ref().map(|gate| &gate.block)).map(factors).collect())
    }

    /// Moves the means `share` of the way to those over `inputs`. For each row of the outputs, `draw_error` writes a
    /// draw whose second moment is the Fisher information of those.
    pub fn update(
        &mut self,
        mlp: &Mlp,
        params: &Params,
        inputs: View,
        share: f32,
        mut draw_error: impl FnMut(&[f32], &mut [f32]),
    ) {
        let rows = inputs.shape[0];
        let mut trace = mlp.trace(rows);
        let outputs = mlp.run(params, inputs, &mut trace).clone();
        (0..rows).for_each(|row| draw_error(outputs.row(row), trace.grad_outputs().row_mut(row)));
        mlp.pull_back(params, None, inputs, &mut trace, None);
        for (factors, (_, x, errors)) in self.0.iter_mut().zip(mlp.gradient_factors(inputs, &trace)) {
            // Biases are the weights of one more input, which is 1.
            let mut extended = Matrix::zeros(rows, factors.inputs.rows);
            extended.copy_from(x);
            (0..rows).for_each(|row| extended.row_mut(row)[x.shape[1]..].fill(1.0));
            factors.inputs.add_gram(1.0 - share, share / rows as f32, &extended);
            factors.errors.add_gram(1.0 - share, share / rows as f32, errors);
        }
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.0.len()
    }

    /// One block, and its `A⁻¹ g G⁻¹` with damping, row after row. It is not finite if a factor is not.
    pub fn solve(&self, index: usize, gradient: &Params) -> (Block, Vec<f64>) {
        let Factors { block, inputs, errors } = &self.0[index];
        let [inputs, errors] = [inputs, errors].map(Matrix::to_dense);
        let mean = |factor: &DMatrix<f32>| factor.trace() / factor.nrows() as f32 + 1e-12;
        let least = (LEAST_CURVATURE / mean(&inputs) / mean(&errors)).sqrt();
        let solve = |mut factor: DMatrix<f32>, damping: f32, mut target: DMatrix<f32>| {
            factor.set_diagonal(&factor.diagonal().add_scalar((damping + least) * mean(&factor)));
            match factor.cholesky() {
                Some(cholesky) => cholesky.solve_mut(&mut target),
                None => target.fill(f32::NAN),
            }
            target
        };
        let left = solve(inputs, INPUT_DAMPING, gradient[*block].to_dense());
        // nalgebra keeps the columns of this transpose together, and those are the rows.
        (*block, solve(errors, ERROR_DAMPING, left.transpose()).iter().map(|&value| value.into()).collect())
    }

    /// All factors, end to end.
    pub fn to_vec(&self) -> Vec<f64> {
        self.0.iter().flat_map(|own| [&own.inputs, &own.errors]).flat_map(Matrix::to_vec).collect()
    }

    /// Takes what [`Self::to_vec`] gave.
    pub fn load(&mut self, mut values: &[f64]) {
        for factor in self.0.iter_mut().flat_map(|own| [&mut own.inputs, &mut own.errors]) {
            factor.load(values.split_off(..factor.rows * factor.columns).expect("they fill the factors"));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::Device;

    /// With one row, the product of the factors is exactly the outer product of that row's gradient.
    #[test]
    fn the_solution_is_that_of_the_damped_product_of_the_factors_of_a_gradient() {
        let mut rng = rand_xoshiro::SplitMix64::seed_from_u64(0);
        let mut layout = Layout::default();
        let mlp = Mlp::new(&mut layout, "", &[3, 5, 4, 2], 1.0).gated(&mut layout, "gate", 3..5);
        let params = Params::new(&layout, &layout.initial(&mut rng));
        let row = [0.5, -1.0, 2.0, 0.7, -0.4];
        let error = [1.0, -2.0];
        let mut factors = KroneckerFactors::new(&mlp, &layout);
        factors.update(&mlp, &params, View::dense(&row, 5), 1.0, |_, target| target.copy_from_slice(&error));
        let own = Device::exact().gradient(&params, |bound| {
            mlp.apply(bound, bound.graph().input(&row, 5)) * bound.graph().input(&error, 2)
        });
        let target = Vec::from_iter((0..layout.size()).map(|_| rng.random_range(-1.0..1.0)));

        for (index, Factors { block, inputs, errors }) in factors.0.iter().enumerate() {
            let [inputs, errors] = [inputs, errors].map(|factor| factor.to_dense().cast::<f64>());
            let gradient = nalgebra::DVector::from_vec(own.params[*block].to_vec());
            assert!(
                gradient.norm() > 0.1
                    && (inputs.kronecker(&errors) - &gradient * gradient.transpose()).norm() < 1e-4
            );

            let mean = |factor: &DMatrix<f64>| factor.diagonal().mean();
            let least = (1e-3 / mean(&inputs) / mean(&errors)).sqrt();
            let damped = |factor: &DMatrix<f64>, share: f64| {
                factor + DMatrix::identity(factor.nrows(), factor.nrows()) * (share + least) * mean(factor)
            };
            let solution =
                nalgebra::DVector::from_vec(factors.solve(index, &Params::new(&layout, &target)).1);
            let found = damped(&inputs, 0.03).kronecker(&damped(&errors, 0.5)) * solution;
            assert!(
                found
                    .iter()
                    .zip(&target[layout.range(*block)])
                    .all(|(found, target)| (found - target).abs() < 1e-3)
            );
        }
    }
}
